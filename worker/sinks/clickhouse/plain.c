#include "worker/sinks/clickhouse/plain.h"

#include "worker/arrow/batch.h"

#define SHORT_TEXT 32

static bool is_plain(const struct value_writer *writer)
{
    const struct clickhouse_type *type = writer->type;
    enum layout layout = field_layout(writer->from);

    switch (type->kind) {
    case KIND_STRING:
        return layout == LAYOUT_BYTES;
    case KIND_BOOL:
    case KIND_INTEGER:
    case KIND_FLOAT:
    case KIND_DECIMAL:
        return layout == LAYOUT_BITS
                   ? writer->via.type == TYPE_BOOL || writer->via.type == TYPE_UINT8
                   : layout == LAYOUT_FIXED && !writer->converter;
    case KIND_DATE:
        return !writer->converter;
    case KIND_DATETIME:
        return !writer->converter && writer->from->scale == type->scale;
    default:
        return false;
    }
}

static bool nulls_fit(const struct clickhouse_type *type, const struct ArrowArray *array,
                      const struct selection *chosen)
{
    for (size_t i = 0; !type->nullable && array->null_count != 0 && i < chosen->count; i++)
        if (array_is_null(array, chosen->rows[i]) && chosen->ops[chosen->rows[i]] != OP_DELETE)
            return false;
    return true;
}

/* If the earliest and the latest fit, all do. */
static bool times_fit(const struct value_writer *writer, const struct ArrowArray *array,
                      const struct selection *chosen)
{
    bool is_date = writer->type->kind == KIND_DATE;
    int64_t least = 0, most = 0;

    if (!is_date && writer->type->kind != KIND_DATETIME)
        return true;
    for (size_t i = 0; i < chosen->count; i++) {
        size_t row = chosen->rows[i];
        int64_t value = is_date ? ARRAY_AT(array, int32_t, row) : ARRAY_AT(array, int64_t, row);

        value = array_is_null(array, row) ? 0 : value;
        least = MIN(least, value);
        most = MAX(most, value);
    }
    return value_time_fits(writer->type, least) && value_time_fits(writer->type, most);
}

/* --- Each takes its arguments by value, so that no store to `to` makes it load them again --- */

/* A byte for each bit. Where `valid` is given, a NULL is 0. */
static void put_flags(char *to, const void *bits, bool inverts, const void *valid,
                      struct selection chosen)
{
    for (size_t i = 0; i < chosen.count; i++)
        to[i] = (char)(bit_get(bits, chosen.rows[i]) ^ inverts);
    for (size_t i = 0; valid && i < chosen.count; i++)
        to[i] = (char)(to[i] & bit_get(valid, chosen.rows[i]));
}

/* The first `width` bytes of each value. */
static ALWAYS_INLINE void gather(char *to, size_t width, const char *from, size_t stride,
                                 const void *valid, struct selection chosen)
{
    static const char zeros[32];

    for (size_t i = 0; !valid && i < chosen.count; i++)
        memcpy(to + i * width, from + chosen.rows[i] * stride, width);
    for (size_t i = 0; valid && i < chosen.count; i++) {
        const char *either[] = {zeros, from + chosen.rows[i] * stride}; /* not a branch */

        memcpy(to + i * width, either[bit_get(valid, chosen.rows[i])], width);
    }
}

/* A constant width makes each copy one move. */
static void put_fixed(char *to, size_t width, const char *from, size_t stride, const void *valid,
                      struct selection chosen)
{
    if (width == 4)
        gather(to, 4, from, stride, valid, chosen);
    else if (width == 8)
        gather(to, 8, from, stride, valid, chosen);
    else if (width == 16)
        gather(to, 16, from, stride, valid, chosen);
    else
        gather(to, width, from, stride, valid, chosen);
}

/* Returns where they end, after which `to` needs room for SHORT_TEXT more. */
static char *put_strings(char *to, const struct ArrowArray *array, const void *valid,
                         struct selection chosen)
{
    const int32_t *offsets = array->buffers[1];
    const char *bytes = array->buffers[2];
    size_t total = offsets[array->length];

    for (size_t i = 0; i < chosen.count; i++) {
        size_t row = chosen.rows[i], start = offsets[row], size = offsets[row + 1] - start;

        if (valid)
            size *= bit_get(valid, row);
        to = varint_write(to, size);
        if (size <= SHORT_TEXT && start + SHORT_TEXT <= total)
            memcpy(to, bytes + start, SHORT_TEXT);
        else if (size > 0)
            memcpy(to, bytes + start, size);
        to += size;
    }
    return to;
}

bool plain_write(const struct value_writer *writer, const struct ArrowArray *array,
                 const struct selection *chosen, struct buf *out)
{
    const struct clickhouse_type *type = writer->type;
    const void *valid = array->null_count != 0 ? array->buffers[0] : NULL;
    size_t count = chosen->count;

    if (!is_plain(writer) || !nulls_fit(type, array, chosen) || !times_fit(writer, array, chosen))
        return false;

    size_t size = type->width > 0 ? count * type->width
                                  : array_offset(array, array->length) + count * VARINT_MAX_SIZE;
    if (!buf_reserve(out, count + size + SHORT_TEXT))
        return true;

    char *to = out->data + out->size;
    if (type->nullable && valid)
        put_flags(to, valid, true, NULL, *chosen);
    else if (type->nullable)
        memset(to, 0, count);
    to += type->nullable ? count : 0;

    if (type->width == 0)
        size = put_strings(to, array, valid, *chosen) - to;
    else if (writer->from->type == TYPE_BOOL)
        put_flags(to, array->buffers[1], false, valid, *chosen);
    else
        put_fixed(to, type->width, array->buffers[1], field_width(writer->from), valid, *chosen);
    out->size = to + size - out->data;
    return true;
}
