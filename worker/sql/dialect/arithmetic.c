/* Numeric literals, and the operators on numbers. */
#include <stdlib.h>

#include "worker/sql/dialect/dialect.h"

#define DIVISION_EXTRA_SCALE 4

static bool translate_number(struct call *call, struct expr *result, struct error *err)
{
    struct translator *translator = call->translator;
    const char *text = call->args->text;
    int64_t small;
    uint64_t large;
    bool is_small = parse_int64(str_from(text), &small),
         is_large = parse_uint64(str_from(text), &large);
    const char *sql = arena_printf(translator_arena(translator), "CAST('%s' AS %s)", text,
                                   is_small   ? "BIGINT"
                                   : is_large ? "UBIGINT"
                                              : "DOUBLE");

    (void)err;
    *result = expr_typed(translator, sql,
                         &TYPE_OF(is_small   ? TYPE_INT64
                                  : is_large ? TYPE_UINT64
                                             : TYPE_FLOAT64));
    result->literal = LITERAL_NUMBER;
    result->text = text;
    result->is_constant = true;
    return true;
}

/* --- Division, where DuckDB would give NULL for a zero, and a DOUBLE for decimals --- */

static bool refuse_overflow(struct kernel_call *call, struct error *err)
{
    return fail_row(err, "a division overflows %s", field_type_name(call->result->field).text);
}

/* Reads the operands, with zeros after them. */
static bool read_operands(struct kernel_call *call, size_t row, const int zeros[static 2],
                          __int128_t operands[static 2], struct error *err)
{
    for (size_t i = 0; i < 2; i++) {
        operands[i] = exact_at(call, i, row);
        if (zeros[i] > 0 &&
            (zeros[i] > DECIMAL128_DIGITS ||
             __builtin_mul_overflow(operands[i], power_of_ten(zeros[i]), &operands[i])))
            return refuse_overflow(call, err);
    }
    return operands[1] != 0 || fail_row(err, "division by zero");
}

static bool divide(struct kernel_call *call, size_t row, struct error *err)
{
    int zeros = call->result->field->scale - call->types[0].scale + call->types[1].scale;
    __int128_t operands[2];

    return read_operands(call, row, (int[]){zeros, 0}, operands, err) &&
           (exact_give(call, operands[0] / operands[1]) || refuse_overflow(call, err));
}

static bool take_remainder(struct kernel_call *call, size_t row, struct error *err)
{
    int scale = call->result->field->scale;
    int zeros[] = {scale - call->types[0].scale, scale - call->types[1].scale};
    __int128_t operands[2];

    return read_operands(call, row, zeros, operands, err) &&
           (exact_give(call, operands[0] % operands[1]) || refuse_overflow(call, err));
}

static bool make_division(struct call *call, const struct field *type, struct expr *result,
                          struct error *err)
{
    static const struct kernel quotient = {.row = divide}, remainder = {.row = take_remainder};

    return kernel_make(call->translator, call->name[0] == '/' ? &quotient : &remainder, type, NULL,
                       call->args, 2, result, err);
}

/* --- Operators --- */

static bool convert_both(struct call *call, const struct field *left, const struct field *right,
                         struct error *err)
{
    return dialect_convert(call->translator, &call->args[0], left, err) &&
           dialect_convert(call->translator, &call->args[1], right, err);
}

static struct field decimal_result(char sign, const struct field *a, const struct field *b)
{
    int scale = MAX(a->scale, b->scale);
    int whole_a = a->precision - a->scale, whole_b = b->precision - b->scale;
    int whole = sign == '%' ? MIN(whole_a, whole_b) : MAX(whole_a, whole_b) + 1;

    if (sign == '*') {
        scale = a->scale + b->scale;
        whole = whole_a + whole_b + 1;
    } else if (sign == '/') {
        scale = MIN(a->scale + DIVISION_EXTRA_SCALE, DECIMAL128_DIGITS);
        whole = whole_a + b->scale;
    }
    return TYPE_OF(TYPE_DECIMAL128, .precision = MIN(whole + scale, DECIMAL128_DIGITS),
                   .scale = scale);
}

/* DuckDB's result is no wider than its operands' storage, so they are widened first. */
static bool translate_decimals(struct call *call, struct field a, struct field b,
                               struct expr *result, struct error *err)
{
    char sign = call->name[0];
    struct field type = decimal_result(sign, &a, &b);

    if (type.scale > DECIMAL128_DIGITS)
        return fail(err, "the product would have %d digits after the point", type.scale) ||
               with_hint(err, "CAST an operand to a smaller scale, or to more than 38 digits");
    if (sign == '/' || sign == '%')
        return convert_both(call, &a, &b, err) && make_division(call, &type, result, err);
    a.precision = b.precision = type.precision;
    if (sign != '*')
        a = b = type;
    return convert_both(call, &a, &b, err) && call_natively(call, result, err) &&
           dialect_convert(call->translator, result, &type, err);
}

static bool is_safe_divisor(const struct expr *value)
{
    return value->literal == LITERAL_NUMBER && strtod(value->text, NULL) >= 1;
}

static bool translate_numbers(struct call *call, struct field a, struct field b,
                              struct expr *result, struct error *err)
{
    bool is_division = call->name[0] == '/' || call->name[0] == '%';
    bool is_safe = is_safe_divisor(&call->args[1]);

    if (type_is_float(&a) || type_is_float(&b)) {
        bool is_double = a.type == TYPE_FLOAT64 || b.type == TYPE_FLOAT64;
        struct field type = TYPE_OF(is_double ? TYPE_FLOAT64 : TYPE_FLOAT32);

        return convert_both(call, &type, &type, err) && call_natively(call, result, err);
    }
    if (a.type == TYPE_DECIMAL128 || b.type == TYPE_DECIMAL128)
        return translate_decimals(call, type_as_decimal(&a), type_as_decimal(&b), result, err);

    struct field type = type_of_numbers(&a, &b);
    if (type.type == TYPE_DECIMAL128) {
        /* DataFusion has already taken the two to 20 digits, which a sum does not outgrow. */
        return translate_decimals(call, type, type, result, err);
    }
    if (!convert_both(call, &type, &type, err))
        return false;
    if (is_division && !is_safe)
        return make_division(call, &type, result, err);
    return call->name[0] == '/' ? call_make(call, "$1 // $2", result, err)
                                : call_natively(call, result, err);
}

/* That of the other operand, if this one is NULL. */
static struct field operand_type(const struct call *call, size_t index)
{
    const struct expr *own = &call->args[index], *other = &call->args[!index];

    return own->literal != LITERAL_NULL     ? own->type
           : other->literal != LITERAL_NULL ? other->type
                                            : TYPE_OF(TYPE_INT64);
}

static bool translate_arithmetic(struct call *call, struct expr *result, struct error *err)
{
    /* DuckDB would wrap the negative of an unsigned number around. */
    if (call->count == 1)
        return call->name[0] != '-' || !expr_is_integer(call->args) ||
               type_is_signed(&call->args->type) || call_mismatch(call, err);
    if (call->count != 2)
        return call_mismatch(call, err);

    struct field a = operand_type(call, 0), b = operand_type(call, 1);
    if (type_is_number(&a) && type_is_number(&b))
        return translate_numbers(call, a, b, result, err);
    if (field_is_text(&a) || field_is_text(&b))
        return call_mismatch(call, err);
    return translate_time_arithmetic(call, result, err);
}

/* --- Bits --- */

/* The count wraps around at the type's width, and bits that are shifted out are lost. */
static bool shift(struct kernel_call *call, size_t row, bool is_left)
{
    __int128_t value = exact_at(call, 0, row);
    unsigned count = (unsigned)exact_at(call, 1, row) % (8 * call->result->width);

    return kernel_give_int(
        call, (int64_t)(is_left ? (__uint128_t)value << count : (__uint128_t)(value >> count)));
}

static bool shift_left(struct kernel_call *call, size_t row, struct error *err)
{
    (void)err;
    return shift(call, row, true);
}

static bool shift_right(struct kernel_call *call, size_t row, struct error *err)
{
    (void)err;
    return shift(call, row, false);
}

static bool translate_bitwise(struct call *call, struct expr *result, struct error *err)
{
    static const struct kernel left = {.row = shift_left}, right = {.row = shift_right};
    struct field a = operand_type(call, 0), b = operand_type(call, 1);

    if (!type_is_integer(&a) || !type_is_integer(&b))
        return call_mismatch(call, err);

    struct field type = type_of_numbers(&a, &b);
    if (type.type == TYPE_DECIMAL128)
        type = TYPE_OF(TYPE_UINT64);
    if (!convert_both(call, &type, &type, err))
        return false;
    if (call->name[0] == '<' || call->name[0] == '>')
        return kernel_make(call->translator, call->name[0] == '<' ? &left : &right, &type, NULL,
                           call->args, 2, result, err);
    return call->name[0] != '^' || call_make(call, "xor($1, $2)", result, err);
}

const struct function arithmetic_rules[] = {
    {"$number", .translate = translate_number},
    {"+,-,*,/,%", .translate = translate_arithmetic},
    {"&,|,^,<<,>>", "aa", .translate = translate_bitwise},
    {0},
};
