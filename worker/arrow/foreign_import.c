/*
 * Others' arrays, made to look like ours. Values stay where they are. Only a slice can need a
 * bitmap or offsets of its own, and a struct's NULLs are passed down to its members.
 */
#include "worker/arrow/foreign.h"

#include <inttypes.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "worker/arrow/decimal.h"
#include "worker/arrow/wide.h"

/* What the imported array owns. */
struct import {
    struct ArrowArray foreign;
    struct arena arena;
    size_t bytes;
};

/* Some rows of a foreign array. `first` counts from the start of its buffers. */
struct slice {
    const struct ArrowArray *array;
    size_t first, count;
};

/* --- Values --- */

static bool check_text(const struct ArrowArray *array, struct error *err)
{
    if (str_is_ascii((struct str){array->buffers[2], array_offset(array, array->length)}))
        return true;
    for (int64_t row = 0; row < array->length; row++)
        if (!array_is_null(array, row) && !utf8_is_valid(array_str(array, row)))
            return fail_row(err, "a value is not UTF-8");
    return true;
}

static bool is_in_range(const struct field *field, const struct ArrowArray *array, size_t row,
                        struct buf *scratch)
{
    if (field->type == TYPE_TIME32 || field->type == TYPE_TIME64) {
        int64_t time = array_int(field, array, row);

        return time >= 0 &&
               time <= SECONDS_PER_DAY * (int64_t)(field->type == TYPE_TIME32 ? 1000 : 1000000);
    }

    struct str bytes = array_bytes(field, array, row);
    if (field->type != TYPE_UTF8) {
        struct decimal value = decimal_load(bytes.data, bytes.size);

        return decimal_fits(&value, field->precision);
    }
    buf_clear(scratch);
    return wide_parse(bytes, field->precision, field->scale, scratch) &&
           str_equal(buf_str(scratch), bytes) && wide_is_in_range(bytes, field->int256);
}

/* Readers take the first member that is set, so a second would be lost. */
static bool check_union(const struct ArrowArray *array, struct error *err)
{
    for (int64_t row = 0; row < array->length; row++) {
        size_t set = 0;

        for (int64_t i = 0; i < array->n_children; i++)
            set += !array_is_null(array->children[i], row);
        if (set > 1)
            return fail_row(err, "more than one member of a union has a value");
    }
    return true;
}

static bool check_values(const struct field *field, const struct ArrowArray *array,
                         struct error *err)
{
    struct buf scratch = BUF(2 * (size_t)WIDE_DIGITS);
    bool ok = true;

    if (field->is_union)
        return check_union(array, err);
    if (field->precision == 0 && field->type != TYPE_TIME32 && field->type != TYPE_TIME64)
        return field->type != TYPE_UTF8 || check_text(array, err);
    for (int64_t row = 0; ok && row < array->length; row++)
        ok = array_is_null(array, row) || is_in_range(field, array, row, &scratch);
    buf_free(&scratch);
    return ok || fail_row(err, "a value is not a %s", field_type_name(field).text);
}

/* --- Buffers --- */

static const void *take_bytes(struct import *import, const void *buffer, size_t start, size_t size,
                              size_t alignment)
{
    static const max_align_t nothing;

    if (size == 0)
        return &nothing;

    const char *bytes = (const char *)buffer + start;
    import->bytes += size;
    if ((uintptr_t)bytes % alignment == 0)
        return bytes;
    return memcpy(arena_alloc(&import->arena, size), bytes, size);
}

/* With `mask`, a bit that is clear there is cleared. NULL stands for all ones. */
static const void *take_bits(struct import *import, const void *bits, struct slice slice,
                             const void *mask)
{
    size_t size = (slice.count + 7) / 8;

    if (!bits)
        return mask;
    if (slice.first % 8 == 0 && !mask)
        return take_bytes(import, bits, slice.first / 8, size, 1);

    uint8_t *copy = arena_alloc(&import->arena, size);
    for (size_t i = 0; i < slice.count; i++)
        copy[i / 8] |= (bit_get(bits, slice.first + i) && (!mask || bit_get(mask, i))) << i % 8;
    import->bytes += size;
    return copy;
}

/* Gives `out` offsets that start at 0, and says which bytes or items they span. */
static bool take_offsets(struct import *import, struct slice slice, struct ArrowArray *out,
                         struct slice *span, struct error *err)
{
    size_t size = slice.count ? (slice.count + 1) * sizeof(int32_t) : 0;
    const int32_t *offsets = take_bytes(import, slice.array->buffers[1],
                                        slice.first * sizeof(int32_t), size, sizeof(int32_t));
    bool is_sound = offsets[0] >= 0;

    for (size_t row = 0; row < slice.count; row++)
        is_sound &= offsets[row] <= offsets[row + 1];
    if (!is_sound)
        return fail(err, "its offsets are out of order");
    *span = (struct slice){.first = offsets[0], .count = offsets[slice.count] - offsets[0]};
    out->buffers[1] = offsets;
    if (span->first > 0) {
        int32_t *rebased = arena_alloc(&import->arena, size);

        for (size_t i = 0; i <= slice.count; i++)
            rebased[i] = offsets[i] - offsets[0];
        out->buffers[1] = rebased;
    }
    return true;
}

static bool check_size(size_t size, struct error *err)
{
    return size <= COLUMN_MAX_BYTES ||
           fail_row(err, "it is larger than %zu MiB", COLUMN_MAX_BYTES / MIB);
}

/* --- Arrays --- */

static int64_t buffer_count(const struct field *field)
{
    return field_layout(field) == LAYOUT_BYTES ? 3 : field_layout(field) == LAYOUT_STRUCT ? 1 : 2;
}

static bool check_shape(const struct field *field, const struct ArrowArray *array, size_t end,
                        struct error *err)
{
    if (!array || array->n_buffers != buffer_count(field) || !array->buffers || array->dictionary ||
        array->n_children != (int64_t)field->child_count ||
        (array->n_children > 0 && !array->children))
        return field->type == TYPE_STRUCT && array && array->n_buffers == 1
                   ? fail(err, "it has %" PRId64 " columns, where its schema has %zu",
                          array->n_children, field->child_count)
                   : fail(err, "the array is not laid out as a %s", field_type_name(field).text);
    if (array->offset < 0 || array->offset > INT32_MAX || array->length < 0 ||
        array->length > INT32_MAX)
        return fail(err, "its length or offset is out of range");
    if (array->length < (int64_t)end)
        return fail(err, "it has %" PRId64 " values, where %zu are needed", array->length, end);
    return array->length == 0 ||
           ((array->n_buffers == 1 || array->buffers[1]) &&
            (array->null_count <= 0 || array->buffers[0])) ||
           fail(err, "a buffer is missing");
}

static struct ArrowArray *new_array(struct import *import, const struct field *field, size_t rows)
{
    struct ArrowArray *array = ARENA_NEW(&import->arena, struct ArrowArray, 1);

    *array = (struct ArrowArray){
        .length = (int64_t)rows,
        .n_buffers = buffer_count(field),
        .n_children = (int64_t)field->child_count,
        .buffers = ARENA_NEW(&import->arena, const void *, 3),
        .children = ARENA_NEW(&import->arena, struct ArrowArray *, field->child_count + 1),
        .release = array_release_nothing, /* only the root owns anything */
    };
    return array;
}

static struct ArrowArray *take(struct import *import, const struct field *field, struct slice rows,
                               const struct ArrowArray *parent, struct error *err);

static bool take_children(struct import *import, const struct field *field, struct slice slice,
                          struct ArrowArray *out, struct error *err)
{
    const struct ArrowArray *parent = field->type == TYPE_STRUCT ? out : NULL;

    for (size_t i = 0; i < field->child_count; i++) {
        struct slice rows = {slice.array->children[i], slice.first, slice.count};

        if (!(out->children[i] = take(import, &field->children[i], rows, parent, err)))
            return parent && with_context(err, "column \"%s\"", field->children[i].name);
    }
    return true;
}

static bool take_values(struct import *import, const struct field *field, struct slice slice,
                        struct ArrowArray *out, struct error *err)
{
    const void *const *buffers = slice.array->buffers;
    size_t width = field_width(field);
    struct slice span;

    switch (field_layout(field)) {
    case LAYOUT_BITS:
        out->buffers[1] = take_bits(import, slice.count ? buffers[1] : "", slice, NULL);
        return true;
    case LAYOUT_FIXED:
        if (!check_size(slice.count * width, err))
            return false;
        out->buffers[1] = take_bytes(import, buffers[1], slice.first * width, slice.count * width,
                                     field->type == TYPE_FIXED_BINARY ? 1 : MIN(width, 8));
        return true;
    case LAYOUT_BYTES:
        if (!take_offsets(import, slice, out, &span, err) || !check_size(span.count, err))
            return false;
        if (span.count > 0 && !buffers[2])
            return fail(err, "a buffer is missing");
        out->buffers[2] = take_bytes(import, buffers[2], span.first, span.count, 1);
        return true;
    case LAYOUT_LIST:
        return take_offsets(import, slice, out, &span, err) &&
               take_children(import, field, (struct slice){slice.array, span.first, span.count},
                             out, err);
    default:
        return take_children(import, field, slice, out, err);
    }
}

static struct ArrowArray *take(struct import *import, const struct field *field, struct slice rows,
                               const struct ArrowArray *parent, struct error *err)
{
    if (!check_shape(field, rows.array, rows.first + rows.count, err) ||
        !check_size(rows.count, err))
        return NULL;

    struct slice slice = {rows.array, rows.count ? rows.first + rows.array->offset : 0, rows.count};
    struct ArrowArray *out = new_array(import, field, slice.count);
    const void *validity = take_bits(import, rows.array->null_count ? rows.array->buffers[0] : NULL,
                                     slice, parent ? parent->buffers[0] : NULL);

    for (size_t row = 0; validity && row < slice.count; row++)
        out->null_count += !bit_get(validity, row);
    out->buffers[0] = out->null_count ? validity : NULL;
    if (!field->nullable && out->null_count > (parent ? parent->null_count : 0)) {
        error_set(err, ERROR_BAD_ROW, "it is NULL, which its schema does not allow");
        return NULL;
    }
    return take_values(import, field, slice, out, err) && check_values(field, out, err) ? out
                                                                                        : NULL;
}

static void release_import(struct ArrowArray *array)
{
    struct import *import = array->private_data;

    if (import->foreign.release)
        import->foreign.release(&import->foreign);
    arena_free(&import->arena);
    free(import);
    array->release = NULL;
}

bool array_import(const struct field *field, struct ArrowArray *array, struct ArrowArray *out,
                  struct error *err)
{
    if (!array->release)
        return fail(err, "the array has no release callback");

    struct import *import = xmalloc(sizeof(*import));
    *import = (struct import){.foreign = *array};
    array->release = NULL;

    struct slice rows = {&import->foreign, 0, MAX(import->foreign.length, 0)};
    const struct ArrowArray *taken = take(import, field, rows, NULL, err);
    *out = taken ? *taken : (struct ArrowArray){0};
    out->release = release_import;
    out->private_data = import;
    if (!taken)
        release_import(out);
    return taken != NULL;
}

/* --- Batches --- */

static bool add_ops(struct batch *batch, const struct batch *input, struct error *err)
{
    struct import *import = batch->array.private_data;
    size_t rows = batch_rows(batch), index = batch->array.n_children;

    if (input && rows > 0 && rows != batch_rows(input))
        return fail(err, "it made %zu rows of %zu, so it must say what each does", rows,
                    batch_rows(input)) ||
               with_hint(err, "add the column " OP_COLUMN " to its output");
    if (!check_size(rows * sizeof(int32_t), err))
        return false;

    struct ArrowArray *column = new_array(import, &batch->schema->children[index], rows);
    int32_t *offsets = ARENA_NEW(&import->arena, int32_t, rows + 1);
    char *ops = arena_alloc(&import->arena, rows + 1);

    for (size_t row = 0; row <= rows; row++)
        offsets[row] = (int32_t)row;
    column->buffers[1] = offsets;
    column->buffers[2] = input ? memcpy(ops, input->ops, rows) : memset(ops, OP_INSERT, rows);
    import->bytes += rows * (1 + sizeof(int32_t));
    batch->array.children[batch->array.n_children++] = column;
    return true;
}

struct batch *batch_import(const struct field *schema, const struct field *columns,
                           struct ArrowArray *array, const struct batch *input, struct error *err)
{
    struct batch *batch = xcalloc(1, sizeof(*batch));
    struct field root = *columns;

    root.nullable = false;
    if (!array_import(&root, array, &batch->array, err)) {
        free(batch);
        return NULL;
    }
    atomic_init(&batch->references, 1);
    batch->schema = schema;
    if ((schema->child_count > columns->child_count && !add_ops(batch, input, err)) ||
        !batch_find_ops(batch, err)) {
        batch_release(batch);
        return NULL;
    }
    batch->bytes = ((const struct import *)batch->array.private_data)->bytes;
    return batch;
}
