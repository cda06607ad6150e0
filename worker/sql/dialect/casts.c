/* CAST and TRY_CAST: by DuckDB where it agrees with DataFusion, and otherwise by conversions.c. */
#include "worker/sql/dialect/dialect.h"
#include "worker/sql/translator.h"

struct cast {
    struct translator *translator;
    bool is_try;
    struct error *err;
};

static bool cast_to(const struct cast *cast, struct expr *value, const struct field *type);

/* `operand` is a pattern, in which $1 is the value. */
static bool cast_natively(const struct cast *cast, const char *operand, struct expr *value,
                          const struct field *type)
{
    struct translator *translator = cast->translator;
    struct expr model = expr_typed(translator, NULL, type);
    const char *pattern =
        arena_printf(translator->arena, "%sCAST(%s AS ", cast->is_try ? "TRY_" : "", operand);
    struct buf sql = BUF(SQL_MAX_SIZE);

    /* A member's name may have a dollar sign, which a pattern doubles. */
    buf_add_text(&sql, pattern);
    for (const char *at = expr_type_name(translator, &model); *at; at++)
        buf_printf(&sql, *at == '$' ? "$%c" : "%c", *at);
    buf_add_char(&sql, ')');

    bool ok = expr_make(translator, buf_text(&sql), value, 1, value, cast->err);
    buf_free(&sql);
    value->type.is_utc = type->is_utc;
    return ok;
}

static bool cast_items(const struct cast *cast, struct expr *list, const struct field *type)
{
    struct translator *translator = cast->translator;
    const char *name = translator_new_name(translator);
    struct expr item = expr_typed(translator, name, list->type.children);

    if (!cast_to(cast, &item, type))
        return false;
    item.lambda = arena_printf(translator->arena, "lambda %s: ", name);
    return expr_make(translator, "list_transform($1, $2)", OPERANDS(*list, item), list, cast->err);
}

/* Members pair up by name. */
static bool has_members_for(const struct field *from, const struct field *to)
{
    bool has = from->type == TYPE_STRUCT && to->type == TYPE_STRUCT && !from->is_union;

    for (size_t i = 0; has && i < to->child_count; i++)
        has = field_find(from, str_from(to->children[i].name)) != NO_FIELD;
    return has && to->child_count > 0;
}

static bool cast_members(const struct cast *cast, struct expr *value, const struct field *type)
{
    struct translator *translator = cast->translator;
    struct expr *members = ARENA_NEW(translator->arena, struct expr, type->child_count), packed;

    for (size_t i = 0; i < type->child_count; i++) {
        struct expr args[] = {*value, expr_text(translator, type->children[i].name)};

        if (!translate_call(translator, ".", args, 2, &members[i], cast->err) ||
            !cast_to(cast, &members[i], &type->children[i]))
            return false;
        members[i].label = type->children[i].name;
    }
    return expr_make(translator, "struct_pack($*)", members, type->child_count, &packed,
                     cast->err) &&
           expr_make(translator, "CASE WHEN $1 IS NOT NULL THEN $2 END", OPERANDS(*value, packed),
                     value, cast->err);
}

static bool cast_to_text(const struct cast *cast, struct expr *value, const struct field *type)
{
    const struct field *from = &value->type;

    if (expr_is_binary(value))
        return cast_natively(cast, cast->is_try ? "TRY(decode($1))" : "decode($1)", value, type);
    if (from->type == TYPE_LIST)
        return cast_items(cast, value, type) &&
               cast_natively(cast,
                             "'[' || list_reduce(list_transform($1, lambda x, i: "
                             "if(i > 1, ', ', '') || coalesce(x, '')), lambda a, b: a || b, '') "
                             "|| ']'",
                             value, type);

    /* DuckDB would leave out the zero before a decimal's point. */
    if (type_is_float(from) || type_is_temporal(from) ||
        (from->type == TYPE_DECIMAL128 && from->precision == from->scale))
        return conversion_make(cast->translator, value, type, cast->is_try, cast->err);
    return cast_natively(cast, "$1", value, type);
}

static bool cast_number(const struct cast *cast, struct expr *value, const struct field *type)
{
    const struct field *from = &value->type;

    if (type_is_integer(type) && !type_is_integer(from))
        return cast_natively(cast, "trunc($1)", value, type);
    if (type_is_float(from) ? type->type != TYPE_FLOAT64
                            : from->type == TYPE_DECIMAL128 && type_is_float(type))
        return conversion_make(cast->translator, value, type, cast->is_try, cast->err);
    return cast_natively(cast, "$1", value, type);
}

/* A number is a count of the time's own unit. */
static bool cast_time(const struct cast *cast, struct expr *value, const struct field *type)
{
    bool has_number = type_is_number(&value->type) || type_is_number(type);

    if (has_number && value->type.type != TYPE_INT64 && type->type != TYPE_INT64)
        return cast_to(cast, value, &TYPE_OF(TYPE_INT64)) && cast_to(cast, value, type);
    return conversion_make(cast->translator, value, type, cast->is_try, cast->err);
}

static bool is_time_of_day(const struct field *type)
{
    return type->type == TYPE_TIME32 || type->type == TYPE_TIME64;
}

static bool are_times(const struct field *from, const struct field *to)
{
    if (!type_is_temporal(from))
        return type_is_number(from) && type_is_temporal(to);
    return type_is_number(to) ||
           (type_is_temporal(to) &&
            (from->type == TYPE_TIMESTAMP || is_time_of_day(from) == is_time_of_day(to)));
}

static bool is_same(const struct field *a, const struct field *b)
{
    if (a->type == TYPE_LIST && b->type == TYPE_LIST)
        return is_same(a->children, b->children);
    if (a->type == TYPE_FIXED_BINARY)
        return b->type == TYPE_BINARY || b->type == TYPE_FIXED_BINARY;
    if (a->type > TYPE_LIST) {
        bool is_alike = a->type == b->type && a->child_count == b->child_count;

        for (size_t i = 0; is_alike && i < a->child_count; i++)
            is_alike = text_equal(a->children[i].name, b->children[i].name) &&
                       is_same(&a->children[i], &b->children[i]);
        return is_alike;
    }
    return a->type == b->type && a->precision == b->precision && a->scale == b->scale &&
           a->is_utc == b->is_utc;
}

static bool cast_to(const struct cast *cast, struct expr *value, const struct field *type)
{
    const struct field *from = &value->type;

    if (value->literal == LITERAL_NULL || is_same(from, type))
        return cast_natively(cast, "$1", value, type);
    if (field_is_text(type))
        return cast_to_text(cast, value, type);
    if (field_is_text(from) && type->type == TYPE_BINARY)
        return cast_natively(cast, "encode($1)", value, type);
    if (field_is_text(from) &&
        (type->type == TYPE_BOOL || type_is_number(type) || type_is_temporal(type)))
        return conversion_make(cast->translator, value, type, cast->is_try, cast->err);
    if (type_is_number(from) && type_is_number(type))
        return cast_number(cast, value, type);
    if (are_times(from, type))
        return cast_time(cast, value, type);
    if (from->type == TYPE_LIST && type->type == TYPE_LIST)
        return cast_items(cast, value, type->children);
    if (has_members_for(from, type))
        return cast_members(cast, value, type);
    if (type_is_integer(from) && type->type == TYPE_BINARY)
        return conversion_make(cast->translator, value, type, cast->is_try, cast->err);
    return cast_natively(cast, "$1", value, type);
}

bool dialect_convert(struct translator *translator, struct expr *value, const struct field *type,
                     struct error *err)
{
    return (value->literal != LITERAL_NULL && is_same(&value->type, type)) ||
           type->type == TYPE_MAP || cast_to(&(struct cast){translator, false, err}, value, type);
}

/* --- Rules --- */

/* The parser writes TRUE as CAST('t' AS BOOLEAN). */
static bool is_truth_value(const struct call *call)
{
    return call->args->literal == LITERAL_TEXT && text_equal(call->target, "BOOLEAN") &&
           (text_equal(call->args->text, "t") || text_equal(call->args->text, "f"));
}

static bool translate_cast(struct call *call, struct expr *result, struct error *err)
{
    struct cast cast = {call->translator, text_equal(call->name, "try_cast"), err};
    struct expr value = call->args[0], none = expr_null(call->translator), target;
    struct call model = *call;

    model.args = &none;
    if (!call_natively(&model, &target, err))
        return false;
    if (!value.is_carried || !target.is_carried || target.type.type == TYPE_MAP ||
        is_truth_value(call) || text_equal(call->target, "UUID"))
        return true;

    /* DataFusion makes an exception of just this cast, and counts seconds. */
    if (!cast.is_try && value.type.type == TYPE_INT64 && target.type.type == TYPE_TIMESTAMP &&
        target.type.scale == 9 && !cast_to(&cast, &value, &TYPE_OF(TYPE_TIMESTAMP)))
        return false;
    if (!cast_to(&cast, &value, &target.type))
        return false;
    *result = value;
    return true;
}

/* What follows `prefix` in a type such as Timestamp(Millisecond, Some("UTC")) or Timestamp(ms). */
static bool read_timestamp(const char *text, struct field *type)
{
    static const char *const units[][2] = {
        {"Second", "s"}, {"Millisecond", "ms"}, {"Microsecond", "µs"}, {"Nanosecond", "ns"}};
    struct str unit = str_trim((struct str){text, strcspn(text, ",)")});
    const char *zone = strchr(text, '"');

    if (zone && !text_starts_with(zone, "\"UTC\"") && !text_starts_with(zone, "\"+00:00\""))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        *type = TYPE_OF(TYPE_TIMESTAMP, .scale = 3 * (int)i, .is_utc = zone != NULL);
        if (str_is(unit, units[i][0]) || str_is(unit, units[i][1]) ||
            (i == 2 && str_is(unit, "us")))
            return true;
    }
    return false;
}

static bool read_arrow_type(const char *text, struct field *type)
{
    static const char *const names[] = {
        [TYPE_BOOL] = "Boolean",
        [TYPE_INT8] = "Int8",
        [TYPE_INT16] = "Int16",
        [TYPE_INT32] = "Int32",
        [TYPE_INT64] = "Int64",
        [TYPE_UINT8] = "UInt8",
        [TYPE_UINT16] = "UInt16",
        [TYPE_UINT32] = "UInt32",
        [TYPE_UINT64] = "UInt64",
        [TYPE_FLOAT32] = "Float32",
        [TYPE_FLOAT64] = "Float64",
        [TYPE_UTF8] = "Utf8 LargeUtf8 Utf8View",
        [TYPE_BINARY] = "Binary LargeBinary BinaryView",
        [TYPE_DATE32] = "Date32",
    };

    for (size_t id = 0; id < COUNT_OF(names); id++) {
        *type = TYPE_OF(id);
        for (struct str rest = str_from(names[id] ? names[id] : ""), one;
             names[id] && str_split(&rest, ' ', &one);)
            if (str_is(one, text))
                return true;
    }
    return text_starts_with(text, "Timestamp(") && read_timestamp(strchr(text, '(') + 1, type);
}

/* It goes by way of a CAST, which the rules for wide numbers may take. */
static bool translate_arrow_cast(struct call *call, struct expr *result, struct error *err)
{
    struct cast cast = {call->translator, text_equal(call->name, "arrow_try_cast"), err};
    struct expr value = call->args[0];
    const char *name = call->args[1].text;
    struct field type;

    if (call->args[1].literal != LITERAL_TEXT)
        return fail(err, "%s() takes its type as a string literal", call->name);
    if (text_starts_with(name, "Decimal128(") || text_starts_with(name, "Decimal256(")) {
        const char *digits = strchr(name, '(');

        if (!text_equal(digits + 1 + strspn(digits + 1, "0123456789, "), ")"))
            return fail(err, "\"%s\" is not a type", name);
        call->target = arena_printf(call->translator->arena, "DECIMAL%s", digits);
    } else if (!read_arrow_type(name, &type)) {
        return fail(err, "%s() does not support the type \"%s\"", call->name, name) ||
               with_hint(err, "use CAST");
    } else if (type.type == TYPE_TIMESTAMP) {
        *result = value;
        return cast_to(&cast, result, &type);
    } else {
        struct expr model = expr_typed(call->translator, NULL, &type);

        call->target = expr_type_name(call->translator, &model);
    }
    return call_as(call, cast.is_try ? "try_cast" : "cast", &value, 1, result, err);
}

const struct function cast_rules[] = {
    {"cast,try_cast", .translate = translate_cast},
    {"arrow_cast,arrow_try_cast", "as", .translate = translate_arrow_cast},
    {0},
};
