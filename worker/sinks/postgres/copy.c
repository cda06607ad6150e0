#include "worker/sinks/postgres/copy.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

#include "worker/arrow/decimal.h"
#include "worker/formats/calendar.h"
#include "worker/formats/json_encode.h"
#include "worker/formats/scalar.h"

#define DAYS_FROM_1970_TO_2000 10957
#define JSONB_VERSION          1
#define MAX_DECLARED_PRECISION 1000 /* a numeric that declares none holds far more */

static const struct {
    const char *name;
    size_t width; /* on the wire, for an integer */
} types[TYPE_STRUCT + 1] = {
    [TYPE_BOOL] = {"boolean", 0},
    [TYPE_INT8] = {"smallint", 2},
    [TYPE_INT16] = {"smallint", 2},
    [TYPE_INT32] = {"integer", 4},
    [TYPE_INT64] = {"bigint", 8},
    [TYPE_UINT8] = {"integer", 4},
    [TYPE_UINT16] = {"integer", 4},
    [TYPE_UINT32] = {"bigint", 8},
    [TYPE_UINT64] = {"numeric(20,0)", 0},
    [TYPE_FLOAT32] = {"real", 0},
    [TYPE_FLOAT64] = {"double precision", 0},
    [TYPE_UTF8] = {"text", 0},
    [TYPE_BINARY] = {"bytea", 0},
    [TYPE_FIXED_BINARY] = {"bytea", 0},
    [TYPE_DATE32] = {"date", 0},
    [TYPE_TIME32] = {"time without time zone", 0},
    [TYPE_TIME64] = {"time without time zone", 0},
    [TYPE_TIMESTAMP] = {"timestamp without time zone", 0},
    [TYPE_LIST] = {"jsonb", 0},
    [TYPE_MAP] = {"jsonb", 0},
    [TYPE_STRUCT] = {"jsonb", 0},
};

const char *copy_type(struct arena *arena, const struct field *field)
{
    if (field->precision > MAX_DECLARED_PRECISION)
        return "numeric";
    if (field->precision > 0)
        return arena_printf(arena, "numeric(%d,%d)", field->precision, field->scale);
    return field->is_union ? "text" : types[field->type].name;
}

/* Writes eight bytes, whatever the width, which spares a call. Returns the end of the value. */
static inline char *store_big_endian(char *at, uint64_t value, size_t width)
{
    value = htobe64(value << (64 - 8 * width));
    memcpy(at, &value, sizeof(value));
    return at + width;
}

static inline void put_big_endian(struct buf *out, uint64_t value, size_t width)
{
    if (!buf_reserve(out, sizeof(value)))
        return;
    store_big_endian(out->data + out->size, value, width);
    out->size += width;
}

static inline void put_integer(struct buf *out, uint64_t value, size_t width)
{
    if (!buf_reserve(out, 4 + sizeof(value)))
        return;
    store_big_endian(store_big_endian(out->data + out->size, width, 4), value, width);
    out->size += 4 + width;
}

static inline void put_bytes(struct buf *out, struct str bytes)
{
    put_big_endian(out, bytes.size, 4);
    buf_add(out, bytes.data, bytes.size);
}

void copy_begin(struct buf *out)
{
    static const char signature[] = "PGCOPY\n\xff\r\n"; /* its NUL counts */

    buf_add(out, signature, sizeof(signature));
    put_big_endian(out, 0, 8); /* no flags, no header extension */
}

void copy_begin_row(struct buf *out, size_t columns)
{
    put_big_endian(out, columns, 2);
}

void copy_end(struct buf *out)
{
    put_big_endian(out, UINT16_MAX, 2);
}

void copy_add_null(struct buf *out)
{
    put_big_endian(out, UINT32_MAX, 4);
}

void copy_add_bool(struct buf *out, bool value)
{
    put_integer(out, value, 1);
}

void copy_add_int32(struct buf *out, int32_t value)
{
    put_integer(out, value, sizeof(value));
}

/* A numeric is base-10000 digits, aligned on the point. The server trims needless zeros. */
static inline void begin_numeric(struct buf *out, size_t groups, bool is_negative, int scale)
{
    put_big_endian(out, 8 + 2 * groups, 4);
    put_big_endian(out, groups, 2);
    put_big_endian(out, groups - (scale + 3) / 4 - 1, 2); /* the first group's power of 10000 */
    put_big_endian(out, is_negative ? 0x4000 : 0, 2);
    put_big_endian(out, scale, 2);
}

static void put_numeric(struct buf *out, struct str text, int scale)
{
    bool is_negative = text.size > 0 && text.data[0] == '-';
    const char *digit = text.data + is_negative, *end = text.data + text.size;
    const char *point = memchr(digit, '.', end - digit);
    size_t whole_digits = (point ? point : end) - digit;
    size_t whole_groups = (whole_digits + 3) / 4, groups = whole_groups + (scale + 3) / 4;
    size_t padding = whole_groups * 4 - whole_digits;

    begin_numeric(out, groups, is_negative, scale);
    for (; groups > 0; groups--, padding = 0) {
        unsigned group = 0;

        for (size_t i = padding; i < 4; i++) {
            digit += digit == point;
            group = group * 10 + (digit < end ? *digit++ - '0' : 0);
        }
        put_big_endian(out, group, 2);
    }
}

static void put_decimal128(struct buf *out, __int128_t value, int scale)
{
    __uint128_t rest = value < 0 ? -(__uint128_t)value : (__uint128_t)value;
    uint16_t groups[11], *end = groups + COUNT_OF(groups), *first = end;

    if (scale % 4 != 0) { /* the last group is padded with zeros */
        unsigned unit = (const unsigned[]){1, 10, 100, 1000}[scale % 4];

        *--first = htobe16(rest % unit * (10000 / unit));
        rest /= unit;
    }
    for (; rest > UINT64_MAX; rest /= 10000)
        *--first = htobe16(rest % 10000);
    for (uint64_t low = rest; low > 0; low /= 10000)
        *--first = htobe16(low % 10000);
    begin_numeric(out, end - first, value < 0, scale);
    buf_add(out, first, (end - first) * sizeof(*first));
}

/* Postgres counts days and microseconds from 2000, and has no finer unit. */
static bool encode_temporal(struct buf *out, const struct field *field,
                            const struct ArrowArray *array, size_t row, struct error *err)
{
    int64_t value = array_int(field, array, row);
    int64_t micros = floor_divide(value, ticks_per_second(MAX(field->scale - 6, 0)));
    int64_t epoch = field->type == TYPE_TIMESTAMP ? DAYS_FROM_1970_TO_2000 : 0;
    int32_t days;
    bool overflows;

    if (field->type == TYPE_DATE32) {
        overflows = __builtin_sub_overflow(value, DAYS_FROM_1970_TO_2000, &days);
        put_integer(out, days, sizeof(days));
    } else {
        overflows = __builtin_mul_overflow(micros, ticks_per_second(6 - field->scale), &micros) ||
                    __builtin_sub_overflow(micros, epoch * SECONDS_PER_DAY * 1000000, &micros);
        put_integer(out, micros, sizeof(micros));
    }
    return !overflows ||
           fail_row(err, "%" PRId64 " is out of range for a %s", value, types[field->type].name);
}

/* For a value whose size is known only once it is written. Returns where its bytes start. */
static size_t begin_value(struct buf *out)
{
    put_big_endian(out, 0, 4);
    return out->size;
}

static void end_value(struct buf *out, size_t start)
{
    uint32_t size = htobe32(out->size - start);

    if (!out->overflowed)
        memcpy(out->data + start - sizeof(size), &size, sizeof(size));
}

static bool encode_jsonb(struct buf *out, const struct field *field, const struct ArrowArray *array,
                         size_t row, struct error *err)
{
    size_t start = begin_value(out);

    (void)err;
    buf_add_char(out, JSONB_VERSION);
    json_encode(out, field, array, row);
    end_value(out, start);
    return true;
}

static bool check_text(struct str text, struct error *err)
{
    return !memchr(text.data, '\0', text.size) ||
           fail_row(err, "Postgres text cannot hold a NUL character") ||
           with_hint(err, "remove it in SQL, with replace(COLUMN, chr(0), ''), or set on_error");
}

/* The text of the branch that is set, which for a nested one is its JSON. */
static bool encode_union(struct buf *out, const struct field *field, const struct ArrowArray *array,
                         size_t row, struct error *err)
{
    for (size_t i = 0; i < field->child_count; i++) {
        if (array_is_null(array->children[i], row))
            continue;
        size_t start = begin_value(out);

        if (field->children[i].type >= TYPE_LIST)
            json_encode(out, &field->children[i], array->children[i], row);
        else
            scalar_format(out, &field->children[i], array->children[i], row);
        end_value(out, start);
        return check_text((struct str){out->data + start, out->size - start}, err);
    }
    copy_add_null(out);
    return true;
}

static bool encode_bool(struct buf *out, const struct field *field, const struct ArrowArray *array,
                        size_t row, struct error *err)
{
    (void)field, (void)err;
    copy_add_bool(out, array_bool(array, row));
    return true;
}

static bool encode_integer(struct buf *out, const struct field *field,
                           const struct ArrowArray *array, size_t row, struct error *err)
{
    (void)err;
    put_integer(out, array_int(field, array, row), types[field->type].width);
    return true;
}

static bool encode_uint64(struct buf *out, const struct field *field,
                          const struct ArrowArray *array, size_t row, struct error *err)
{
    (void)field, (void)err;
    put_decimal128(out, ARRAY_AT(array, uint64_t, row), 0);
    return true;
}

static bool encode_float32(struct buf *out, const struct field *field,
                           const struct ArrowArray *array, size_t row, struct error *err)
{
    uint32_t bits;

    (void)field, (void)err;
    memcpy(&bits, array_fixed(array, sizeof(bits), row), sizeof(bits));
    put_integer(out, bits, sizeof(bits));
    return true;
}

static bool encode_64_bits(struct buf *out, const struct field *field,
                           const struct ArrowArray *array, size_t row, struct error *err)
{
    uint64_t bits;

    (void)field, (void)err;
    memcpy(&bits, array_fixed(array, sizeof(bits), row), sizeof(bits));
    put_integer(out, bits, sizeof(bits));
    return true;
}

static bool encode_decimal128(struct buf *out, const struct field *field,
                              const struct ArrowArray *array, size_t row, struct error *err)
{
    __int128_t value;

    (void)err;
    memcpy(&value, array_fixed(array, sizeof(value), row), sizeof(value));
    put_decimal128(out, value, field->scale);
    return true;
}

static bool encode_decimal256(struct buf *out, const struct field *field,
                              const struct ArrowArray *array, size_t row, struct error *err)
{
    struct str bytes = array_bytes(field, array, row);
    struct decimal_text text = decimal_format(decimal_load(bytes.data, bytes.size), field->scale);

    (void)err;
    put_numeric(out, str_from(text.text), field->scale);
    return true;
}

static bool encode_wide_decimal(struct buf *out, const struct field *field,
                                const struct ArrowArray *array, size_t row, struct error *err)
{
    put_numeric(out, array_str(array, row), field->scale);
    return check_text(array_str(array, row), err);
}

static bool encode_text(struct buf *out, const struct field *field, const struct ArrowArray *array,
                        size_t row, struct error *err)
{
    struct str text = array_str(array, row);

    (void)field;
    put_bytes(out, text);
    return check_text(text, err);
}

static bool encode_binary(struct buf *out, const struct field *field,
                          const struct ArrowArray *array, size_t row, struct error *err)
{
    (void)err;
    put_bytes(out, array_bytes(field, array, row));
    return true;
}

copy_encoder *copy_find_encoder(const struct field *field)
{
    switch (field->type) {
    case TYPE_BOOL:
        return encode_bool;
    case TYPE_INT8 ... TYPE_INT32:
    case TYPE_UINT8 ... TYPE_UINT32:
        return encode_integer;
    case TYPE_UINT64:
        return encode_uint64;
    case TYPE_FLOAT32:
        return encode_float32;
    case TYPE_INT64:
    case TYPE_FLOAT64:
        return encode_64_bits;
    case TYPE_DECIMAL128:
        return encode_decimal128;
    case TYPE_DECIMAL256:
        return encode_decimal256;
    case TYPE_UTF8:
        return field_is_wide_decimal(field) ? encode_wide_decimal : encode_text;
    case TYPE_BINARY:
    case TYPE_FIXED_BINARY:
        return encode_binary;
    case TYPE_DATE32 ... TYPE_TIMESTAMP:
        return encode_temporal;
    default:
        return field->is_union ? encode_union : encode_jsonb;
    }
}
