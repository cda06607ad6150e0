#include "worker/script/values.h"

#include <math.h>

/* Beyond so many, pinned layouts would take too much memory. */
#define MAX_PINNED_KEYS 64

static void build_shape(struct values *values, const struct field *field, struct shape *shape)
{
    enum layout layout = field_layout(field);

    *shape = (struct shape){
        .field = field,
        .children = ARENA_NEW(&values->arena, struct shape, field->child_count),
        .least_bytes = layout == LAYOUT_FIXED ? field_width(field) : sizeof(int32_t),
        .unit = field->scale >= 0 && field->scale <= EXACT_SCALE ? pow(10, field->scale) : 0,
        .taken = BUF(COLUMN_MAX_BYTES),
    };
    if (field->is_union)
        *ARENA_PUSH(&values->arena, values->unions, values->union_count) = shape;
    for (size_t i = 0; i < field->child_count; i++) {
        build_shape(values, &field->children[i], &shape->children[i]);
        if (layout == LAYOUT_STRUCT)
            shape->least_bytes += shape->children[i].least_bytes;
    }
}

static struct shape *new_shape(struct values *values, const struct field *field)
{
    struct shape *shape = ARENA_NEW(&values->arena, struct shape, 1);

    build_shape(values, field, shape);
    return shape;
}

void values_init(struct values *values, struct isolate *isolate, const struct field *input,
                 const struct field *output)
{
    *values = (struct values){.isolate = isolate, .scratch = BUF(COLUMN_MAX_BYTES)};
    values->input = new_shape(values, input);
    values->output = output == input ? values->input : new_shape(values, output);
}

void values_destroy(struct values *values)
{
    for (size_t i = 0; i < values->union_count; i++)
        buf_free(&values->unions[i]->taken);
    buf_free(&values->scratch);
    arena_free(&values->arena);
}

void values_pin_layouts(struct values *values, JSValue model)
{
    JSContext *js = values->isolate->js;
    JSPropertyEnum *keys;
    uint32_t count;

    if (JS_GetOwnPropertyNames(js, &keys, &count, model, JS_GPN_STRING_MASK) < 0)
        return;
    for (size_t size = 1; size <= MIN(count, MAX_PINNED_KEYS); size++) {
        JSValue object = JS_NewObject(js); /* never freed */

        for (size_t i = 0; i < size && !JS_IsException(object); i++)
            JS_DefinePropertyValue(js, object, keys[i].atom, JS_NULL, JS_PROP_C_W_E);
    }
    JS_FreePropertyEnum(js, keys, count);
}

static bool bind_shape(JSContext *js, struct shape *shape, JSValue empty)
{
    if (!(shape->name = JS_NewAtom(js, shape->field->name)))
        return false;
    shape->is_inherited = JS_HasProperty(js, empty, shape->name);
    buf_clear(&shape->taken);
    for (size_t i = 0; i < shape->field->child_count; i++)
        if (!bind_shape(js, &shape->children[i], empty))
            return false;
    return true;
}

bool values_bind(struct values *values, struct error *err)
{
    /* Without the first, JSON.stringify() would throw at a row only once its integers grew. */
    static const char prelude[] =
        "Object.defineProperty(BigInt.prototype, 'toJSON',"
        "    {value() { return this.toString() }, writable: true, configurable: true});"
        "Symbol('keys')";
    JSContext *js = values->isolate->js;
    JSValue symbol = JS_Eval(js, prelude, strlen(prelude), "", JS_EVAL_TYPE_GLOBAL);
    JSValue empty = JS_NewObject(js);

    values->plain_class = JS_GetClassID(empty);
    values->length = JS_NewAtom(js, "length");
    values->to_json = JS_NewAtom(js, "toJSON");
    values->key_order = JS_ValueToAtom(js, symbol);
    if (!bind_shape(js, values->input, empty) || !bind_shape(js, values->output, empty))
        return isolate_threw(values->isolate, err);

    JSValue model = JS_NewObject(js);
    for (size_t i = 0; i < values->input->field->child_count && !JS_IsException(model); i++)
        JS_DefinePropertyValue(js, model, values->input->children[i].name, JS_NULL, JS_PROP_C_W_E);
    values_pin_layouts(values, model);
    values->has_pinned_output = false;
    return true;
}

void values_reset(struct values *values)
{
    values->written = 0;
    for (size_t i = 0; i < values->union_count; i++) {
        struct shape *shape = values->unions[i];
        const struct branch_taken *taken = (const void *)shape->taken.data;

        for (size_t j = 0; j < shape->taken.size / sizeof(*taken); j++)
            JS_FreeValue(values->isolate->js, taken[j].value);
        buf_clear(&shape->taken);
        shape->next_taken = 0;
    }
}

static const char *plain_kind(const struct values *values, JSValue value)
{
    JSContext *js = values->isolate->js;

    if (JS_IsObject(value))
        return JS_GetClassID(value) == values->plain_class ? "an object"
               : JS_IsFunction(js, value)                  ? "a function"
               : JS_IsArray(js, value) > 0                 ? "an array"
                                                           : NULL;
    return JS_IsUndefined(value)    ? "undefined"
           : JS_IsBool(value)       ? "a boolean"
           : JS_IsNumber(value)     ? "a number"
           : JS_IsBigInt(js, value) ? "a BigInt"
           : JS_IsString(value)     ? "a string"
                                    : "a symbol";
}

static void name_class(JSContext *js, JSValue value, struct value_kind *kind)
{
    JSValue class = JS_GetPropertyStr(js, value, "constructor");
    JSValue name = JS_IsObject(class) ? JS_GetPropertyStr(js, class, "name") : JS_UNDEFINED;
    const char *text = JS_IsString(name) ? JS_ToCString(js, name) : NULL;

    if (text && text[0] && !text_equal(text, "Object"))
        snprintf(kind->text, sizeof(kind->text), "%s %s", strchr("AEIO", text[0]) ? "an" : "a",
                 text);
    text_make_printable(kind->text);
    JS_FreeCString(js, text);
    JS_FreeValue(js, name);
    JS_FreeValue(js, class);
}

struct value_kind value_kind(struct values *values, JSValue value)
{
    const char *plain = plain_kind(values, value);
    struct value_kind kind;

    text_copy(kind.text, sizeof(kind.text), plain ? plain : "an exotic object");
    if (!plain)
        ESCAPABLE(values->isolate, (name_class(values->isolate->js, value, &kind), true));
    return kind;
}

bool values_refuse(struct values *values, JSValue value, const struct field *field,
                   struct error *err)
{
    return fail_row(err, "%s is not a valid %s", value_kind(values, value).text,
                    field_type_name(field).text);
}
