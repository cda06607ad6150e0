/* Rows and nested values. Reading a property may run a getter, so each read is escapable. */
#include "worker/script/values.h"

static bool is_nullish(JSValue value)
{
    return JS_IsNull(value) || JS_IsUndefined(value);
}

static bool is_plain(const struct values *values, JSValue value)
{
    return JS_GetClassID(value) == values->plain_class;
}

static bool is_array(const struct values *values, JSValue value)
{
    return JS_IsArray(values->isolate->js, value) > 0;
}

static JSValue get(struct values *values, JSValue object, JSAtom key)
{
    return ESCAPABLE(values->isolate, JS_GetProperty(values->isolate->js, object, key));
}

static JSValue get_item(struct values *values, JSValue list, uint32_t index)
{
    return ESCAPABLE(values->isolate, JS_GetPropertyUint32(values->isolate->js, list, index));
}

static bool get_length(struct values *values, JSValue list, uint32_t *length, struct error *err)
{
    JSContext *js = values->isolate->js;
    JSValue value = get(values, list, values->length);
    bool ok = ESCAPABLE(values->isolate, JS_ToUint32(js, length, value)) == 0;

    JS_FreeValue(js, value);
    return ok || isolate_threw(values->isolate, err);
}

/* from_script() for what a read has just given, which it frees. */
static bool take(struct values *values, struct shape *shape, JSValue value, struct column *column,
                 struct error *err)
{
    if (JS_IsException(value))
        return isolate_threw(values->isolate, err);

    bool ok = from_script(values, shape, value, column, err);
    JS_FreeValue(values->isolate->js, value);
    return ok;
}

static JSValue get_member(struct values *values, JSValue object, const struct shape *member)
{
    if (UNLIKELY(member->is_inherited) &&
        JS_GetOwnProperty(values->isolate->js, NULL, object, member->name) <= 0)
        return JS_UNDEFINED;
    return get(values, object, member->name);
}

static bool add_struct(struct values *values, struct shape *shape, JSValue object,
                       struct column *column, struct error *err)
{
    for (size_t i = 0; i < shape->field->child_count; i++) {
        struct shape *member = &shape->children[i];

        if (!take(values, member, get_member(values, object, member), &column->children[i], err))
            return with_context(err, "key \"%s\"", member->field->name);
    }
    column_end_struct(column);
    return true;
}

static bool add_list(struct values *values, struct shape *shape, JSValue list,
                     struct column *column, struct error *err)
{
    uint32_t length;

    if (!get_length(values, list, &length, err))
        return false;
    for (uint32_t i = 0; i < length; i++)
        if (!take(values, shape->children, get_item(values, list, i), column->children, err))
            return with_context(err, "item %u", i);
    column_end_list(column);
    return true;
}

/* If `map` came from a column and still has the same keys, puts them back in that order. */
static void restore_order(struct values *values, JSValue map, JSPropertyEnum *keys, uint32_t count)
{
    JSContext *js = values->isolate->js;
    JSValue order = JS_GetProperty(js, map, values->key_order);
    JSValue length = JS_IsObject(order) ? JS_GetProperty(js, order, values->length) : JS_NULL;
    bool is_same = JS_StrictEq(js, length, JS_NewUint32(js, count));

    for (int pass = 0; pass < 2; pass++) { /* to check, and to change */
        for (uint32_t i = 0; is_same && i < count; i++) {
            JSValue key = JS_GetPropertyUint32(js, order, i);
            JSAtom atom = JS_IsString(key) ? JS_ValueToAtom(js, key) : JS_ATOM_NULL;

            is_same = atom && JS_GetOwnProperty(js, NULL, map, atom) > 0;
            if (is_same && pass == 1) {
                JS_FreeAtom(js, keys[i].atom);
                keys[i].atom = JS_DupAtom(js, atom);
            }
            JS_FreeAtom(js, atom);
            JS_FreeValue(js, key);
        }
    }
    JS_FreeValue(js, length);
    JS_FreeValue(js, order);
}

static bool add_map(struct values *values, struct shape *shape, JSValue map, struct column *column,
                    struct error *err)
{
    JSContext *js = values->isolate->js;
    struct shape *entry = shape->children;
    struct column *entries = column->children;
    JSPropertyEnum *keys;
    uint32_t count;
    bool ok = true;

    if (JS_GetOwnPropertyNames(js, &keys, &count, map, JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY) < 0)
        return isolate_threw(values->isolate, err);
    ESCAPABLE(values->isolate, (restore_order(values, map, keys, count), true));
    for (uint32_t i = 0; ok && i < count; i++) {
        JSAtom key = keys[i].atom;

        ok = take(values, &entry->children[0], JS_AtomToString(js, key), &entries->children[0],
                  err) &&
             take(values, &entry->children[1], get(values, map, key), &entries->children[1], err);
        if (ok)
            column_end_struct(entries);
    }
    JS_FreePropertyEnum(js, keys, count);
    if (ok)
        column_end_list(column);
    return ok;
}

/* --- Unions --- */

/* The branch that this very value had on its way in, or NO_FIELD. */
static size_t recall_branch(struct values *values, struct shape *shape, JSValue value)
{
    const struct branch_taken *taken = (const void *)shape->taken.data;
    size_t count = shape->taken.size / sizeof(*taken);

    for (size_t i = 0; i < count; i++) {
        size_t at = (shape->next_taken + i) % count;

        if (JS_SameValue(values->isolate->js, taken[at].value, value)) {
            shape->next_taken = at + 1;
            return taken[at].branch;
        }
    }
    return NO_FIELD;
}

/* Whether a branch holds this kind of value as it is, so that 1 does not turn into "1". */
static bool suits(struct values *values, const struct field *field, JSValue value)
{
    bool is_number = (field->type >= TYPE_INT8 && field->type <= TYPE_DECIMAL256) ||
                     field_is_wide_decimal(field);

    if (JS_IsBool(value))
        return field->type == TYPE_BOOL;
    if (JS_IsString(value))
        return !is_number && field->type != TYPE_BOOL;
    if (JS_IsObject(value))
        return field->type != TYPE_UTF8;
    if (field->type == TYPE_FLOAT32 && JS_VALUE_GET_TAG(value) == JS_TAG_FLOAT64)
        return (float)JS_VALUE_GET_FLOAT64(value) == JS_VALUE_GET_FLOAT64(value);
    if (field->type == TYPE_FLOAT32 || field->type == TYPE_FLOAT64)
        return !JS_IsBigInt(values->isolate->js, value);
    return is_number;
}

static bool try_branch(struct values *values, struct shape *shape, size_t branch, JSValue value,
                       struct column *column, struct error *err)
{
    bool ok = from_script(values, &shape->children[branch], value, &column->children[branch], err);

    if (ok)
        column_end_union(column, branch);
    else
        column_abandon_row(column);
    return ok;
}

static bool add_union(struct values *values, struct shape *shape, JSValue value,
                      struct column *column, struct error *err)
{
    const struct field *field = shape->field;
    size_t recalled = recall_branch(values, shape, value);

    if (recalled != NO_FIELD)
        return try_branch(values, shape, recalled, value, column, err);
    for (int wants_suited = 1; wants_suited >= 0; wants_suited--)
        for (size_t i = 0; i < field->child_count; i++)
            if (suits(values, &field->children[i], value) == wants_suited &&
                try_branch(values, shape, i, value, column, err))
                return true;
    return values_spend(values, 0, err) &&
           fail_row(err, "no branch of the union takes %s", value_kind(values, value).text);
}

/* --- Any value --- */

static bool add_value(struct values *values, struct shape *shape, JSValue value,
                      struct column *column, struct error *err)
{
    const struct field *field = shape->field;

    if (!values_spend(values, shape->least_bytes, err))
        return false;
    if (is_nullish(value)) {
        column_add_null(column);
        return true;
    }
    if (field->type < TYPE_LIST)
        return scalar_from_script(values, shape, value, column, err);
    if (field->is_union)
        return add_union(values, shape, value, column, err);
    if (field->type == TYPE_LIST ? !is_array(values, value) : !is_plain(values, value))
        return values_refuse(values, value, field, err);
    return field->type == TYPE_LIST  ? add_list(values, shape, value, column, err)
           : field->type == TYPE_MAP ? add_map(values, shape, value, column, err)
                                     : add_struct(values, shape, value, column, err);
}

bool from_script(struct values *values, struct shape *shape, JSValue value, struct column *column,
                 struct error *err)
{
    if (is_nullish(value) && !column->field->nullable)
        return fail_row(err, "it cannot be NULL");
    return add_value(values, shape, value, column, err);
}

/* --- Rows --- */

/* Any column may be missing. Without `_gs_op`, the row gets `op`. */
static bool add_row(struct values *values, JSValue object, enum row_op op,
                    struct batch_builder *output, struct error *err)
{
    struct isolate *isolate = values->isolate;
    struct shape *shape = values->output;
    size_t before = values->written;

    if (UNLIKELY(!values->has_pinned_output)) {
        values_pin_layouts(values, object);
        values->has_pinned_output = true;
    }
    for (size_t i = 0; i < shape->field->child_count; i++) {
        struct shape *member = &shape->children[i];
        JSValue value = get_member(values, object, member);
        bool ok = JS_IsException(value)
                      ? isolate_threw(isolate, err)
                      : add_value(values, member, value, &output->root.children[i], err);

        JS_FreeValue(isolate->js, value);
        if (!ok)
            return with_context(err, "column \"%s\"", member->field->name);
    }
    return batch_builder_end_row(output, op, values->written - before, err);
}

static bool add_item(struct values *values, JSValue item, enum row_op op,
                     struct batch_builder *output, struct error *err)
{
    if (JS_IsException(item))
        return isolate_threw(values->isolate, err);
    if (JS_IsNull(item))
        return values_spend(values, 1, err);
    if (!is_plain(values, item))
        return fail_row(err, "expected a row or null, not %s", value_kind(values, item).text);
    return add_row(values, item, op, output, err);
}

bool rows_from_script(struct values *values, JSValue rows, enum row_op op,
                      struct batch_builder *output, struct error *err)
{
    uint32_t length;
    bool ok = true;

    if (JS_IsNull(rows) || is_plain(values, rows))
        return add_item(values, rows, op, output, err);
    if (!is_array(values, rows))
        return fail_row(err, "the script returned %s", value_kind(values, rows).text) ||
               with_hint(err, "return an object for a row, null for none, or an array of them");
    if (!get_length(values, rows, &length, err))
        return false;
    for (uint32_t i = 0; ok && i < length; i++) {
        JSValue item = get_item(values, rows, i);

        ok = add_item(values, item, op, output, err) ||
             with_context(err, "item %u of the script's result", i);
        JS_FreeValue(values->isolate->js, item);
    }
    return ok;
}
