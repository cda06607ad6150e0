/*
 * The metadata is written front to back: a table first, and then what it points to. Every slot
 * takes 8 bytes whatever its type, which wastes a little and settles all questions of alignment.
 */
#include "worker/formats/ipc.h"

#include "worker/formats/ipc_wire.h"

#define SLOT_SIZE 8
#define ABSENT    INT64_MIN
#define LINK      0 /* for link_here() to fill */

/* --- FlatBuffers --- */

/* Pads until `ahead` more bytes would end at a multiple of 8. */
static void align(struct buf *out, size_t ahead)
{
    buf_add(out, (char[IPC_ALIGNMENT]){0}, -(out->size + ahead) % IPC_ALIGNMENT);
}

static void add_u16(struct buf *out, size_t value)
{
    buf_add(out, &(uint16_t){value}, sizeof(uint16_t));
}

static void add_u32(struct buf *out, size_t value)
{
    buf_add(out, &(uint32_t){value}, sizeof(uint32_t));
}

static void put_u32(struct buf *out, size_t at, size_t value)
{
    if (!out->overflowed)
        memcpy(out->data + at, &(uint32_t){value}, sizeof(uint32_t));
}

/* Makes the offset at `from` point to what is written next. */
static void link_here(struct buf *out, size_t from)
{
    put_u32(out, from, out->size - from);
}

static size_t slot(size_t table, size_t index)
{
    return table + SLOT_SIZE * (1 + index);
}

static size_t add_table(struct buf *out, size_t from, const int64_t *values, size_t count)
{
    size_t vtable_size = (2 + count) * sizeof(uint16_t);

    align(out, vtable_size);
    add_u16(out, vtable_size);
    add_u16(out, slot(0, count));
    for (size_t i = 0; i < count; i++)
        add_u16(out, values[i] == ABSENT ? 0 : slot(0, i));

    size_t table = out->size;
    link_here(out, from);
    add_u32(out, vtable_size);
    align(out, 0);
    buf_add(out, values, count * SLOT_SIZE);
    return table;
}

static void begin_vector(struct buf *out, size_t from, size_t count)
{
    align(out, sizeof(uint32_t));
    link_here(out, from);
    add_u32(out, count);
}

static void add_string(struct buf *out, size_t from, const char *text)
{
    begin_vector(out, from, strlen(text));
    buf_add(out, text, strlen(text) + 1);
}

/* --- Messages --- */

/* Returns where the link to the header is. */
static size_t begin_message(struct buf *out, int kind, size_t body_size)
{
    const int64_t message[MESSAGE_SLOTS] = {IPC_V5, kind, LINK, (int64_t)body_size};

    add_u32(out, IPC_MARKER);
    add_u32(out, 0);

    size_t root = out->size;
    add_u32(out, LINK);
    return slot(add_table(out, root, message, MESSAGE_SLOTS), MESSAGE_HEADER);
}

static void end_metadata(struct buf *out, size_t start)
{
    align(out, 0);
    put_u32(out, start + sizeof(uint32_t), out->size - start - 2 * sizeof(uint32_t));
}

static void add_type(struct buf *out, size_t from, struct ipc_type type)
{
    int64_t values[TYPE_SLOTS] = {type.slots[0], type.slots[1], type.slots[2]};
    bool is_timestamp = type.tag == IPC_TIMESTAMP, has_zone = type.slots[TIMESTAMP_ZONE];

    if (is_timestamp)
        values[TIMESTAMP_ZONE] = has_zone ? LINK : ABSENT;

    size_t table = add_table(out, from, values, TYPE_SLOTS);
    if (is_timestamp && has_zone)
        add_string(out, slot(table, TIMESTAMP_ZONE), "UTC");
}

static void add_fields(struct buf *out, size_t from, const struct field *parent)
{
    begin_vector(out, from, parent->child_count);

    size_t links = out->size;
    for (size_t i = 0; i < parent->child_count; i++)
        add_u32(out, LINK);
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *field = &parent->children[i];
        struct ipc_type type = ipc_type_of(field);
        const int64_t values[FIELD_SLOTS] = {LINK, field->nullable, type.tag, LINK, ABSENT, LINK};
        size_t table = add_table(out, links + i * sizeof(uint32_t), values, FIELD_SLOTS);

        add_string(out, slot(table, FIELD_NAME), field->name);
        add_type(out, slot(table, FIELD_TYPE), type);
        add_fields(out, slot(table, FIELD_CHILDREN), field);
    }
}

static void add_schema(struct buf *out, const struct field *schema)
{
    const int64_t values[SCHEMA_SLOTS] = {ABSENT, LINK};
    size_t start = out->size;
    size_t table = add_table(out, begin_message(out, IPC_SCHEMA, 0), values, SCHEMA_SLOTS);

    add_fields(out, slot(table, SCHEMA_FIELDS), schema);
    end_metadata(out, start);
}

/* A batch's arrays and their buffers, each before those of its children. */
struct parts {
    struct arena arena;
    struct ipc_node *nodes;
    struct str *buffers;
    size_t node_count, buffer_count, body_size;
};

static size_t padded(size_t size)
{
    return size + -size % IPC_ALIGNMENT;
}

static void note_buffer(struct parts *parts, const void *data, size_t size)
{
    *ARENA_PUSH(&parts->arena, parts->buffers, parts->buffer_count) = (struct str){data, size};
    parts->body_size += padded(size);
}

static void note_children(struct parts *parts, const struct field *parent,
                          const struct ArrowArray *arrays)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *field = &parent->children[i];
        const struct ArrowArray *array = arrays->children[i];
        size_t length = array->length, bitmap_size = (length + 7) / 8;
        enum layout layout = field_layout(field);

        *ARENA_PUSH(&parts->arena, parts->nodes, parts->node_count) =
            (struct ipc_node){array->length, array->null_count};
        note_buffer(parts, array->buffers[0], array->null_count ? bitmap_size : 0);
        if (layout == LAYOUT_BITS)
            note_buffer(parts, array->buffers[1], bitmap_size);
        if (layout == LAYOUT_FIXED)
            note_buffer(parts, array->buffers[1], length * field_width(field));
        if (layout == LAYOUT_BYTES || layout == LAYOUT_LIST)
            note_buffer(parts, array->buffers[1], (length + 1) * sizeof(int32_t));
        if (layout == LAYOUT_BYTES)
            note_buffer(parts, array->buffers[2], array_offset(array, length));
        note_children(parts, field, array);
    }
}

static void add_record(struct buf *out, const struct parts *parts, int64_t rows)
{
    const int64_t values[RECORD_SLOTS] = {rows, LINK, LINK, ABSENT};
    size_t start = out->size, offset = 0;
    size_t header = begin_message(out, IPC_RECORD_BATCH, parts->body_size);
    size_t table = add_table(out, header, values, RECORD_SLOTS);

    begin_vector(out, slot(table, RECORD_NODES), parts->node_count);
    buf_add(out, parts->nodes, parts->node_count * sizeof(*parts->nodes));
    begin_vector(out, slot(table, RECORD_BUFFERS), parts->buffer_count);
    for (size_t i = 0; i < parts->buffer_count; i++) {
        struct ipc_buffer buffer = {(int64_t)offset, (int64_t)parts->buffers[i].size};

        buf_add(out, &buffer, sizeof(buffer));
        offset += padded(parts->buffers[i].size);
    }
    end_metadata(out, start);
    for (size_t i = 0; i < parts->buffer_count; i++) {
        buf_add(out, parts->buffers[i].data, parts->buffers[i].size);
        align(out, 0);
    }
}

void ipc_write(struct buf *out, const struct field *schema, const struct ArrowArray *rows)
{
    struct parts parts = {0};

    note_children(&parts, schema, rows);
    add_schema(out, schema);
    add_record(out, &parts, rows->length);
    add_u32(out, IPC_MARKER);
    add_u32(out, 0);
    arena_free(&parts.arena);
}
