/* Writes values in the types that describe.c gives their columns. */
#include "worker/formats/avro/encode.h"

#include <endian.h>
#include <inttypes.h>

#include "worker/arrow/decimal.h"
#include "worker/arrow/wide.h"
#include "worker/formats/avro/schema.h"
#include "worker/formats/avro/wire.h"

struct output {
    struct buf *buf;
    struct error *err;
};

static bool put_nested(struct output *out, const struct field *field,
                       const struct ArrowArray *array, size_t row);

/* In as few bytes as hold its sign. */
static void put_decimal(struct buf *buf, const uint64_t *limbs, size_t count)
{
    uint64_t big[sizeof(struct decimal) / sizeof(uint64_t)];

    while (count > 1 && (int64_t)limbs[count - 1] == (int64_t)limbs[count - 2] >> 63)
        count--;
    for (size_t i = 0; i < count; i++)
        big[i] = htobe64(limbs[count - 1 - i]);

    size_t spare = __builtin_clrsbll((int64_t)limbs[count - 1]) / 8;
    size_t size = count * sizeof(*big) - spare;
    avro_put_long(buf, (int64_t)size);
    buf_add(buf, (char *)big + spare, size);
}

/* Not inlined, so that its room is not in every frame of a deep value. */
__attribute__((noinline)) static void put_wide_decimal(struct buf *buf, struct str text)
{
    struct wide_bytes room;

    avro_put_bytes(buf, wide_to_big_endian(text, &room));
}

static ALWAYS_INLINE bool put_integer(struct output *out, const struct field *field,
                                      const struct ArrowArray *array, size_t row)
{
    int64_t value = array_int(field, array, row);

    if (UNLIKELY(field->type == TYPE_UINT64 && value < 0))
        return fail_row(out->err, "%" PRIu64 " is too large for Avro's long", (uint64_t)value) ||
               with_hint(out->err, "CAST the column to DECIMAL(20,0)");
    if (field->type == TYPE_TIMESTAMP && field->scale == 0 &&
        __builtin_mul_overflow(value, 1000, &value))
        return fail_row(out->err, "the timestamp is out of Avro's range");
    avro_put_long(out->buf, value);
    return true;
}

static ALWAYS_INLINE bool put_present(struct output *out, const struct field *field,
                                      const struct ArrowArray *array, size_t row)
{
    switch (field->type) {
    case TYPE_BOOL:
        buf_add_char(out->buf, (char)array_bool(array, row));
        return true;
    case TYPE_INT32:
        avro_put_long(out->buf, ARRAY_AT(array, int32_t, row));
        return true;
    case TYPE_INT64:
        avro_put_long(out->buf, ARRAY_AT(array, int64_t, row));
        return true;
    case TYPE_FLOAT32:
        buf_add(out->buf, &ARRAY_AT(array, float, row), sizeof(float));
        return true;
    case TYPE_FLOAT64:
        buf_add(out->buf, &ARRAY_AT(array, double, row), sizeof(double));
        return true;
    case TYPE_DECIMAL128:
        put_decimal(out->buf, &ARRAY_AT(array, uint64_t, 2 * row), 2);
        return true;
    case TYPE_DECIMAL256:
        put_decimal(out->buf, &ARRAY_AT(array, uint64_t, 4 * row), 4);
        return true;
    case TYPE_UTF8:
    case TYPE_BINARY:
        if (field_is_wide_decimal(field))
            put_wide_decimal(out->buf, array_str(array, row));
        else
            avro_put_bytes(out->buf, array_str(array, row));
        return true;
    case TYPE_FIXED_BINARY:
        avro_put_bytes(out->buf, array_bytes(field, array, row));
        return true;
    case TYPE_LIST:
    case TYPE_MAP:
    case TYPE_STRUCT:
        return put_nested(out, field, array, row);
    default:
        return put_integer(out, field, array, row);
    }
}

static bool put_null(struct output *out, const struct field *field)
{
    avro_put_long(out->buf, 0);
    return field->nullable || fail_row(out->err, "it is NULL, which its Avro type forbids");
}

/* A union's own null is among its branches, so it writes the index itself. */
static ALWAYS_INLINE bool put_value(struct output *out, const struct field *field,
                                    const struct ArrowArray *array, size_t row)
{
    if (array_is_null(array, row))
        return put_null(out, field);
    if (field->nullable && !field->is_union)
        avro_put_long(out->buf, 1);
    return put_present(out, field, array, row);
}

static bool put_fields(struct output *out, const struct field *field,
                       const struct ArrowArray *array, size_t row)
{
    const struct field *member = field->children;
    struct ArrowArray **values = array->children;

    for (size_t left = field->child_count; left > 0; left--, member++, values++)
        if (!put_value(out, member, *values, row))
            return with_context(out->err, "column \"%s\"", member->name);
    return true;
}

static bool put_duration(struct output *out, const struct ArrowArray *array, size_t row)
{
    for (int64_t i = 0; i < array->n_children; i++) {
        if (array_is_null(array->children[i], row))
            return fail_row(out->err, "a part of a duration is NULL");
        buf_add(out->buf, &ARRAY_AT(array->children[i], uint32_t, row), sizeof(uint32_t));
    }
    return true;
}

static bool put_block(struct output *out, const struct field *field, const struct ArrowArray *array,
                      size_t row)
{
    size_t first = array_offset(array, row), end = array_offset(array, row + 1);

    if (end > first)
        avro_put_long(out->buf, (int64_t)(end - first));
    for (size_t i = first; i < end; i++) /* a map's entry is a struct that is never null */
        if (!put_value(out, field->children, array->children[0], i))
            return false;
    avro_put_long(out->buf, 0);
    return true;
}

static bool put_union(struct output *out, const struct field *field, const struct ArrowArray *array,
                      size_t row)
{
    size_t branch = array_branch(array, row);

    if (branch == NO_FIELD)
        return put_null(out, field);
    avro_put_long(out->buf, (int64_t)branch + field->nullable);
    return put_present(out, &field->children[branch], array->children[branch], row);
}

static bool put_nested(struct output *out, const struct field *field,
                       const struct ArrowArray *array, size_t row)
{
    if (field->type != TYPE_STRUCT)
        return put_block(out, field, array, row);
    if (field->is_union)
        return put_union(out, field, array, row);
    return avro_is_duration(field) ? put_duration(out, array, row)
                                   : put_fields(out, field, array, row);
}

bool avro_encode(const struct avro_encoder *encoder, uint32_t schema_id, const struct batch *batch,
                 size_t row, struct buf *out, struct error *err)
{
    buf_add_char(out, 0);
    buf_add(out, &(uint32_t){htobe32(schema_id)}, sizeof(uint32_t));
    avro_put_long(out, 1); /* the record, not the null before it */
    return put_fields(&(struct output){out, err}, encoder->columns, &batch->array, row) &&
           (!out->overflowed ||
            fail_row(err, "as Avro, the row is larger than %zu bytes", out->limit));
}
