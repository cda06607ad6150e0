#include <math.h>

#include "worker/arrow/decimal.h"
#include "worker/formats/calendar.h"
#include "worker/formats/scalar.h"
#include "worker/script/values.h"

/* 0000-01-01 and 9999-12-31, between which ISO 8601 needs no extension. */
#define FIRST_DAY (-719528)
#define LAST_DAY  2932896

static JSValue new_integer(JSContext *js, int64_t value)
{
    bool is_safe = value >= -MAX_SAFE_INTEGER && value <= MAX_SAFE_INTEGER;

    return is_safe ? JS_NewInt64(js, value) : JS_NewBigInt64(js, value);
}

/* Valid until the next use of `scratch`. */
static struct str spell(struct values *values, const struct field *field,
                        const struct ArrowArray *array, size_t row)
{
    buf_clear(&values->scratch);
    scalar_format(&values->scratch, field, array, row);
    return (struct str){buf_text(&values->scratch), values->scratch.size};
}

static JSValue new_text(struct values *values, const struct field *field,
                        const struct ArrowArray *array, size_t row)
{
    struct str text = spell(values, field, array, row);

    if (values->scratch.overflowed)
        return JS_ThrowRangeError(values->isolate->js, "\"%s\" is too large", field->name);
    return JS_NewStringLen(values->isolate->js, text.data, text.size);
}

/* From the first digit that is not zero to the last. */
static size_t significant_digits(struct str text)
{
    size_t seen = 0, count = 0;

    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || (seen == 0 && text.data[i] == '0'))
            continue;
        seen++;
        if (text.data[i] != '0')
            count = seen;
    }
    return count;
}

/* A number if that reads back as the same decimal, and otherwise a string. */
static JSValue new_decimal(struct values *values, const struct shape *shape,
                           const struct ArrowArray *array, size_t row)
{
    JSContext *js = values->isolate->js;
    __int128_t unscaled;
    double number;

    if (shape->field->type == TYPE_DECIMAL128 && shape->unit > 0) {
        memcpy(&unscaled, array_fixed(array, sizeof(unscaled), row), sizeof(unscaled));
        if (unscaled > -EXACT_UNSCALED && unscaled < EXACT_UNSCALED)
            return JS_NewFloat64(js, (double)(int64_t)unscaled / shape->unit);
    }

    struct str text = spell(values, shape->field, array, row);
    if (significant_digits(text) <= EXACT_DIGITS && parse_double(text, &number) &&
        fabs(number) <= (double)MAX_SAFE_INTEGER)
        return JS_NewFloat64(js, number);
    return JS_NewStringLen(js, text.data, text.size);
}

/* Whether a date, time or timestamp can be read back from its text. */
static bool has_iso_text(const struct field *field, int64_t ticks)
{
    int64_t per_day =
        field->type == TYPE_DATE32 ? 1 : SECONDS_PER_DAY * ticks_per_second(field->scale);
    int64_t day = floor_divide(ticks, per_day), midnight;

    if (field->type == TYPE_TIME32 || field->type == TYPE_TIME64)
        return day == 0;
    return day >= FIRST_DAY && day <= LAST_DAY && !__builtin_mul_overflow(day, per_day, &midnight);
}

/* Frees `container`, which is only half made. */
static JSValue give_up(JSContext *js, JSValue container)
{
    JS_FreeValue(js, container);
    return JS_EXCEPTION;
}

/* Takes `value` over. Unlike an assignment, it runs no setter, even for "__proto__". */
static bool put(JSContext *js, JSValue object, JSAtom key, JSValue value)
{
    return !JS_IsException(value) &&
           JS_DefinePropertyValue(js, object, key, value, JS_PROP_C_W_E) >= 0;
}

static bool put_item(JSContext *js, JSValue list, size_t index, JSValue value)
{
    return !JS_IsException(value) &&
           JS_DefinePropertyValueUint32(js, list, (uint32_t)index, value, JS_PROP_C_W_E) >= 0;
}

static JSValue new_struct(struct values *values, struct shape *shape,
                          const struct ArrowArray *array, size_t row)
{
    JSContext *js = values->isolate->js;
    JSValue object = JS_NewObject(js);

    for (size_t i = 0; !JS_IsException(object) && i < shape->field->child_count; i++) {
        struct shape *member = &shape->children[i];

        if (!put(js, object, member->name, to_script(values, member, array->children[i], row)))
            return give_up(js, object);
    }
    return object;
}

static JSValue new_union(struct values *values, struct shape *shape, const struct ArrowArray *array,
                         size_t row)
{
    size_t branch = array_branch(array, row);

    if (branch == NO_FIELD)
        return JS_NULL;

    JSValue value = to_script(values, &shape->children[branch], array->children[branch], row);
    struct branch_taken taken = {value, branch};
    if (!JS_IsException(value) && buf_reserve(&shape->taken, sizeof(taken))) {
        JS_DupValue(values->isolate->js, value);
        buf_add(&shape->taken, &taken, sizeof(taken));
    }
    return value;
}

static JSValue new_list(struct values *values, struct shape *shape, const struct ArrowArray *array,
                        size_t row)
{
    JSContext *js = values->isolate->js;
    JSValue list = JS_NewArray(js);
    size_t first = array_offset(array, row);

    for (size_t i = first; !JS_IsException(list) && i < array_offset(array, row + 1); i++)
        if (!put_item(js, list, i - first,
                      to_script(values, shape->children, array->children[0], i)))
            return give_up(js, list);
    return list;
}

/* Adds an entry to `map`, and its key to the list `keys`. */
static bool put_entry(struct values *values, struct shape *entry, const struct ArrowArray *entries,
                      size_t at, JSValue map, JSValue keys, size_t index)
{
    JSContext *js = values->isolate->js;
    const struct field *key_field = entry->children[0].field;

    if (key_field->child_count > 0 || array_is_null(entries->children[0], at)) {
        JS_ThrowTypeError(js, "a map with a nested or NULL key cannot become an object");
        return false;
    }

    JSValue key = new_text(values, key_field, entries->children[0], at);
    JSAtom atom = JS_IsException(key) ? JS_ATOM_NULL : JS_ValueToAtom(js, key);
    bool ok = put_item(js, keys, index, key) && atom;

    if (ok && JS_GetOwnProperty(js, NULL, map, atom)) {
        JS_ThrowTypeError(js, "a map that repeats the key \"%s\" cannot become an object",
                          buf_text(&values->scratch));
        ok = false;
    }
    ok = ok && put(js, map, atom, to_script(values, &entry->children[1], entries->children[1], at));
    JS_FreeAtom(js, atom);
    return ok;
}

/* An object lists keys such as "7" before all others, so the map's own order goes along, hidden. */
static JSValue new_map(struct values *values, struct shape *shape, const struct ArrowArray *array,
                       size_t row)
{
    JSContext *js = values->isolate->js;
    JSValue map = JS_NewObject(js), keys = JS_NewArray(js);
    size_t first = array_offset(array, row);
    bool ok = !JS_IsException(map) && !JS_IsException(keys);

    for (size_t i = first; ok && i < array_offset(array, row + 1); i++)
        ok = put_entry(values, shape->children, array->children[0], i, map, keys, i - first);
    ok = ok && JS_DefinePropertyValue(js, map, values->key_order, JS_DupValue(js, keys), 0) >= 0;
    JS_FreeValue(js, keys);
    return ok ? map : give_up(js, map);
}

JSValue to_script(struct values *values, struct shape *shape, const struct ArrowArray *array,
                  size_t row)
{
    JSContext *js = values->isolate->js;
    const struct field *field = shape->field;
    struct str text;
    uint64_t large;

    if (array_is_null(array, row))
        return JS_NULL;
    switch (field->type) {
    case TYPE_BOOL:
        return JS_NewBool(js, array_bool(array, row));
    case TYPE_INT8 ... TYPE_UINT32:
        return new_integer(js, array_int(field, array, row));
    case TYPE_UINT64:
        large = ARRAY_AT(array, uint64_t, row);
        return large > INT64_MAX ? JS_NewBigUint64(js, large) : new_integer(js, (int64_t)large);
    case TYPE_FLOAT32:
        return JS_NewFloat64(js, ARRAY_AT(array, float, row));
    case TYPE_FLOAT64:
        return JS_NewFloat64(js, ARRAY_AT(array, double, row));
    case TYPE_DECIMAL128:
    case TYPE_DECIMAL256:
        return new_decimal(values, shape, array, row);
    case TYPE_UTF8:
        text = array_str(array, row);
        return JS_NewStringLen(js, text.data, text.size);
    case TYPE_DATE32 ... TYPE_TIMESTAMP:
        if (!has_iso_text(field, array_int(field, array, row)))
            return new_integer(js, array_int(field, array, row));
        return new_text(values, field, array, row);
    case TYPE_LIST:
        return new_list(values, shape, array, row);
    case TYPE_MAP:
        return new_map(values, shape, array, row);
    case TYPE_STRUCT:
        return field->is_union ? new_union(values, shape, array, row)
                               : new_struct(values, shape, array, row);
    default:
        return new_text(values, field, array, row);
    }
}
