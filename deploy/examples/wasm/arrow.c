/* The numbers of slots and types are those of Arrow's Message.fbs and Schema.fbs. */
#include "arrow.h"

#include "runnel.h"

enum {
    SCHEMA = 1,
    RECORD_BATCH = 3,
    VERSION_5 = 4
};
enum {
    INT = 2,
    FLOAT = 3,
    BINARY = 4,
    UTF8 = 5,
    STRUCT = 13
};

#define MARKER 0xffffffff
#define ABSENT UINT32_MAX

/* --- Reading FlatBuffers --- */

static uint32_t u32(const uint8_t *at)
{
    return *(const uint32_t *)at;
}

static const uint8_t *follow(const uint8_t *link)
{
    return link + u32(link);
}

static const uint8_t *slot(const uint8_t *table, uint32_t index)
{
    static const uint64_t zero;
    const uint16_t *vtable = (const uint16_t *)(table - (int32_t)u32(table));

    if (2 * (2 + index) >= vtable[0] || vtable[2 + index] == 0)
        return (const uint8_t *)&zero;
    return table + vtable[2 + index];
}

/* A table, or a vector or string: its count and then its items. */
static const uint8_t *child(const uint8_t *table, uint32_t index)
{
    return follow(slot(table, index));
}

static const uint8_t *item(const uint8_t *tables, uint32_t index)
{
    return follow(tables + 4 + 4 * index);
}

/* --- Reading Arrow --- */

/* An array's length and nulls, or a buffer's offset and size. */
struct pair {
    int64_t first, second;
};

static bool is_named(const uint8_t *field, const char *name)
{
    const uint8_t *text = child(field, 0) + 4;

    while (*name && *text == (uint8_t)*name)
        text++, name++;
    return *text == (uint8_t)*name;
}

static enum arrow_type type_of(const uint8_t *field)
{
    const uint8_t tag = *slot(field, 2), *type = child(field, 3);

    if (tag == INT && *slot(type, 0) == 64 && *slot(type, 1))
        return ARROW_INT64;
    if (tag == FLOAT && *slot(type, 0) == 2)
        return ARROW_FLOAT64;
    return tag == UTF8 ? ARROW_UTF8 : ARROW_OTHER;
}

static void skip(const uint8_t *field, const struct pair **node, const struct pair **buffer)
{
    const uint8_t tag = *slot(field, 2), *children = child(field, 5);

    *node += 1;
    *buffer += tag == STRUCT ? 1 : tag == BINARY || tag == UTF8 ? 3 : 2;
    for (uint32_t i = 0; i < u32(children); i++)
        skip(item(children, i), node, buffer);
}

bool arrow_find(uint8_t *stream, const char *name, struct arrow_column *column)
{
    uint8_t *second = stream + 8 + u32(stream + 4), *body = second + 8 + u32(second + 4);
    const uint8_t *fields = child(child(follow(stream + 8), 2), 1);
    const uint8_t *batch = child(follow(second + 8), 2);
    const struct pair *node = (const void *)(child(batch, 1) + 4);
    const struct pair *buffer = (const void *)(child(batch, 2) + 4);
    uint32_t i = 0;

    while (i < u32(fields) && !is_named(item(fields, i), name))
        skip(item(fields, i++), &node, &buffer);
    if (i == u32(fields))
        return false;
    *column = (struct arrow_column){
        .type = type_of(item(fields, i)),
        .rows = node->first,
        .nulls = node->second,
        .validity = body + buffer++->first,
    };
    if (column->type == ARROW_UTF8)
        column->offsets = (const void *)(body + buffer++->first);
    if (column->type != ARROW_OTHER)
        column->values = body + buffer->first;
    return true;
}

/* --- Writing FlatBuffers, front to back, in words of 4 bytes --- */

static _Alignas(8) uint32_t words[1024];
static uint32_t used;

static void add(uint32_t word)
{
    if (used == sizeof(words) / 4)
        __builtin_trap();
    words[used++] = word;
}

static void add_u64(uint32_t value)
{
    add(value);
    add(0);
}

/* Starts a table or vector that the word `from` points to. What follows is aligned to 8 bytes. */
static uint32_t begin(uint32_t from, uint32_t first_word)
{
    if (used % 2 == 0)
        add(0);
    words[from] = 4 * (used - from);
    add(first_word);
    return used;
}

/* Returns the word of slot 0. Each slot takes two. */
static uint32_t add_table(uint32_t from, uint32_t count, const uint32_t *values)
{
    uint32_t vtable = used;

    add((4 + 2 * count) | (4 + 8 * count) << 16);
    for (uint32_t i = 0; i < count; i++) {
        if (i % 2 == 0)
            add(0);
        if (values[i] != ABSENT)
            words[used - 1] |= (4 + 8 * i) << 16 * (i % 2);
    }

    uint32_t slots = begin(from, 0);
    words[slots - 1] = 4 * (slots - 1 - vtable);
    for (uint32_t i = 0; i < count; i++)
        add_u64(values[i]);
    return slots;
}

static void add_string(uint32_t from, const char *text)
{
    uint32_t start = begin(from, 0), size = 0;

    do {
        if (size % 4 == 0)
            add(0);
        ((char *)&words[start])[size] = text[size];
    } while (text[size++]);
    words[start - 1] = size - 1;
}

/* --- Writing Arrow --- */

/* Returns the word that is to point to the header. */
static uint32_t begin_message(uint32_t kind, uint32_t body_size)
{
    used = 0;
    add(MARKER);
    add_u64(0); /* the size, and the link to the root */
    return add_table(2, 4, (uint32_t[]){VERSION_5, kind, 0, body_size}) + 4;
}

static uint32_t padded(uint32_t size)
{
    return (size + 7) & ~7U;
}

static void write_padded(const void *data, uint32_t size)
{
    runnel_write(data, size);
    runnel_write(&(uint64_t){0}, padded(size) - size);
}

static void end_message(void)
{
    words[1] = padded(4 * used) - 8;
    write_padded(words, 4 * used);
}

static void write_schema(const char *const *names, const struct arrow_column *columns,
                         uint32_t count)
{
    uint32_t schema = add_table(begin_message(SCHEMA, 0), 2, (uint32_t[]){ABSENT, 0});
    uint32_t links = begin(schema + 2, count);

    for (uint32_t i = 0; i < count; i++)
        add(0);
    for (uint32_t i = 0; i < count; i++) {
        bool is_int = columns[i].type == ARROW_INT64;
        uint32_t field =
            add_table(links + i, 6, (uint32_t[]){0, true, is_int ? INT : FLOAT, 0, ABSENT, 0});

        add_string(field, names[i]);
        add_table(field + 6, is_int ? 2 : 1, (uint32_t[]){is_int ? 64 : 2, true});
        begin(field + 10, 0);
    }
    end_message();
}

static uint32_t validity_size(const struct arrow_column *column)
{
    return column->nulls ? (column->rows + 7) / 8 : 0;
}

void arrow_write(const char *const *names, const struct arrow_column *columns, uint32_t count)
{
    uint32_t rows = columns[0].rows, body_size = 0, offset = 0;

    write_schema(names, columns, count);
    for (uint32_t i = 0; i < count; i++)
        body_size += padded(validity_size(&columns[i])) + 8 * rows;

    uint32_t batch = add_table(begin_message(RECORD_BATCH, body_size), 3, (uint32_t[]){rows, 0, 0});
    begin(batch + 2, count);
    for (uint32_t i = 0; i < count; i++) {
        add_u64(rows);
        add_u64(columns[i].nulls);
    }
    begin(batch + 4, 2 * count);
    for (uint32_t i = 0; i < 2 * count; i++) {
        uint32_t size = i % 2 ? 8 * rows : validity_size(&columns[i / 2]);

        add_u64(offset);
        add_u64(size);
        offset += padded(size);
    }
    end_message();

    for (uint32_t i = 0; i < count; i++) {
        write_padded(columns[i].validity, validity_size(&columns[i]));
        runnel_write(columns[i].values, 8 * rows);
    }
    runnel_write((uint32_t[]){MARKER, 0}, 8);
}
