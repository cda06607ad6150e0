#include "tests/support/test.h"
#include "worker/arrow/batch.h"
#include "worker/http/override.h"

static struct field input_columns(void)
{
    struct field input = {.name = "", .type = TYPE_STRUCT};

    field_add(test_arena(), &input, "id", TYPE_INT64)->nullable = false;
    field_add(test_arena(), &input, "n", TYPE_INT64)->nullable = false;
    field_add(test_arena(), &input, OP_COLUMN, TYPE_UTF8);
    return input;
}

static bool apply(const char *yaml, struct field input, struct field *columns, struct error *err)
{
    const struct doc *map = doc_parse_yaml(test_arena(), "f", str_from(yaml), err);

    return map && override_apply(test_arena(), map, &input, columns, err);
}

/* NAME:TYPE for each child, with "!" unless it is nullable and "Z" if it has a zone. */
static const char *describe(const struct field *parent)
{
    struct buf *text = test_buf();

    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *child = &parent->children[i];

        buf_printf(text, "%s%s:%s%s%s", i ? " " : "", child->name, field_type_name(child).text,
                   child->is_utc ? "Z" : "", child->nullable ? "" : "!");
        if (child->type == TYPE_FIXED_BINARY || child->type == TYPE_TIME32 ||
            child->type == TYPE_TIME64)
            buf_printf(text, "(%zu)", child->size + child->scale);
        if (child->child_count > 0)
            buf_printf(text, "<%s>", describe(child));
    }
    return buf_text(text);
}

TEST(types_have_arrows_names_and_ours)
{
    static const char *const names[][2] = {
        {"UInt64", "uint64"},
        {"Boolean", "boolean"},
        {"LargeUtf8", "string"},
        {"BinaryView", "binary"},
        {"Decimal128(20, 4)", "decimal(20,4)"},
        {"u256", "u256"},
        {"timestamp", "timestamp(us)"},
        {"timestamp(ms)", "timestamp(ms)"},
        {"Timestamp(Second, None)", "timestamp(s)"},
        {"Timestamp(Nanosecond, Some(\"+00:00\"))", "timestamp(ns)Z"},
        {"Timestamp(µs, \"UTC\")", "timestamp(us)Z"},
        {"Time32(Second)", "time(3)"},
        {"Time64(Microsecond)", "time(6)"},
        {"FixedSizeBinary(32)", "binary(32)"},
        {"List(List(Float32))", "list<item:list<item:float32>>"},
    };
    struct field columns;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(apply(test_printf("x: '%s'", names[i][0]), (struct field){0}, &columns, &err));
        assert_text(describe(&columns), test_printf("x:%s", names[i][1]));
    }
}

TEST(columns_stay_in_place_and_new_ones_go_last_by_name)
{
    struct field columns;

    assert_ok(apply("{z: Utf8, n: Int8, a: Utf8}", input_columns(), &columns, &err));
    assert_text(describe(&columns), "id:int64! n:int8 _gs_op:string a:string z:string");
    assert_ok(apply("{id: null}", input_columns(), &columns, &err));
    assert_text(describe(&columns), "n:int64! _gs_op:string");
}

TEST(nested_values_may_be_null_and_a_union_must_be_overridden)
{
    struct field input = {.name = "", .type = TYPE_STRUCT}, columns;
    struct field *nested = field_add(test_arena(), &input, "s", TYPE_STRUCT);

    field_add(test_arena(), nested, "a", TYPE_INT8)->nullable = false;
    assert_ok(apply("{}", input, &columns, &err));
    assert_text(describe(columns.children), "a:int8");
    assert_text(describe(nested), "a:int8!");

    nested->is_union = true;
    assert_fails(apply("{}", input, &columns, &err), "the column \"s\" has a union");
    assert_ok(apply("{s: Utf8}", input, &columns, &err));
}

TEST(a_mistake_is_refused_with_its_place)
{
    static const char *const mistakes[][2] = {
        {"[id]", "f:1:1: \"schema_override\" must map"},
        {"{nn: null}", "f:1:2: there is no column \"nn\" to remove"},
        {"{_gs_op: null}", "f:1:2: the column _gs_op cannot be removed"},
        {"{n: Int65}", "f:1:5: column \"n\": unknown type \"Int65\""},
        {"{n: Timestamp(Hour)}", "f:1:5: column \"n\": a timestamp's unit"},
        {"{n: Time64(Nanosecond)}", "a time's unit"},
        {"{n: FixedSizeBinary(0)}", "expected FixedSizeBinary(SIZE)"},
        {"{n: List(}", "unknown type \"List(\""},
    };
    struct field columns;

    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_fails(apply(mistakes[i][0], input_columns(), &columns, &err), mistakes[i][1]);
}
