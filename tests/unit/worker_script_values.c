/* Values on their way into a script and out of it. */
#include <stdlib.h>
#include <time.h>

#include "tests/unit/worker_scripts.h"

#include "tests/support/worker.h"

static const struct {
    const char *type, *json, *seen;
} inputs[] = {
    {"boolean", "true", "boolean true"},
    {"int8", "-128", "number -128"},
    {"uint32", "4294967295", "number 4294967295"},
    {"int64", "-9007199254740991", "number -9007199254740991"},
    {"int64", "9007199254740992", "bigint 9007199254740992"},
    {"int64", "-9223372036854775808", "bigint -9223372036854775808"},
    {"uint64", "18446744073709551615", "bigint 18446744073709551615"},
    {"float32", "0.1", "number 0.10000000149011612"},
    {"float64", "-0.0", "number 0"},
    {"float64", "'-inf'", "number -Infinity"},
    {"float64", "'nan'", "number NaN"},
    {"decimal(5,2)", "-1.10", "number -1.1"},
    {"decimal(20,4)", "99999999999.9999", "number 99999999999.9999"},
    {"decimal(20,4)", "1234567890123456.7891", "string 1234567890123456.7891"},
    {"decimal(38,18)", "1500.25", "number 1500.25"},
    {"decimal(38,0)", "1e20", "string 100000000000000000000"},
    {"decimal(60,40)", "1e-40", "number 1e-40"},
    {"u256", "'12'", "string 12"},
    {"decimal(90,2)", "'-0.50'", "string -0.50"},
    {"string", "'é\U0001F600\uD55C'", "string é\U0001F600\uD55C"},
    {"string", "null", "object null"},
    {"binary", "'00ff'", "string 00ff"},
    {"date32", "'0000-01-01'", "string 0000-01-01"},
    {"time32", "'23:59:59.999'", "string 23:59:59.999"},
    {"time64", "'00:00:00.000001'", "string 00:00:00.000001"},
    {"timestamp(ns)", "'2026-01-31T12:00:00.123456789'", "string 2026-01-31T12:00:00.123456789"},
    {"timestamp(ns)", "-9223372036854775807", "bigint -9223372036854775807"},
    {"timestamp(s)", "300000000000", "number 300000000000"},
};

static void assert_passes_through(struct batch *batch)
{
    const char *before = rows_text(batch);

    assert_text(map_rows(options_for(LANGUAGE_JS, "r => ({...r})"), batch->schema, batch), before);
}

TEST(a_value_arrives_exactly_and_passes_through_unchanged)
{
    const struct script_options *look =
        options_for(LANGUAGE_JS, "({v}) => ({v: `${typeof v} ${v}`})");

    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        const struct field *schema = rows_schema(test_printf("{v: '%s'}", inputs[i].type));
        const char *line = json(test_printf("{'v':%s}\n", inputs[i].json));

        assert_contains(map_rows(look, rows_schema("{v: string}"), rows_parse(schema, line)),
                        test_printf("\"%s\"", inputs[i].seen));
        assert_passes_through(rows_parse(schema, line));
    }
}

TEST(random_rows_and_decimals_pass_through_unchanged)
{
    const char *lines = rows_random(300);
    struct buf *decimals = test_buf();

    assert_passes_through(rows_parse(rows_infer(lines), lines));
    for (int i = 0; i < 2000; i++) {
        int64_t digits = (int64_t)test_random() >> test_random_between(0, 63);
        const char *text = test_printf("%llde-%d", (long long)digits, (int)(test_random() % 10));

        buf_printf(decimals, "{\"a\":%s,\"b\":%s,\"c\":%s}\n", text, text, text);
    }
    assert_passes_through(
        rows_parse(rows_schema("{a: 'decimal(30,9)', b: 'decimal(38,18)', c: 'decimal(70,30)'}"),
                   buf_text(decimals)));
}

static const struct field *with_op(const struct field *columns)
{
    return assert_ok(schema_with_op(test_arena(), columns, &err));
}

TEST(a_map_keeps_its_order_and_odd_keys)
{
    struct field columns = {.name = "", .type = TYPE_STRUCT};
    struct field *entry = field_make_map(test_arena(), field_add(test_arena(), &columns, "m", 0));

    entry->children[1].type = TYPE_INT32;
    field_add(test_arena(), &columns, "constructor", TYPE_UTF8);

    const struct field *schema = with_op(&columns);
    const char *line = json("{'m':{'b':1,'10':2,'__proto__':3,'2':null},'constructor':'c'}\n");

    assert_passes_through(rows_parse(schema, line));
    assert_text(
        map_rows(options_for(LANGUAGE_JS, "({m}) => { delete m.b; m.z = m[10]; return {m} }"),
                 schema, rows_parse(schema, line)),
        json("{'m':{'2':null,'10':2,'__proto__':3,'z':2},'constructor':null,'_gs_op':'i'}\n"));
    assert_contains(map_rows(options_for(LANGUAGE_JS, "r => r"), schema,
                             rows_parse(schema, json("{'m':{'a':1,'a':2}}\n"))),
                    "repeats the key \"a\"");
}

TEST(a_union_keeps_its_branch_and_a_new_value_finds_one)
{
    struct field columns = {.name = "", .type = TYPE_STRUCT};
    struct field *either = field_add(test_arena(), &columns, "u", TYPE_STRUCT);
    struct batch_builder rows;

    either->is_union = true;
    field_add(test_arena(), either, "string", TYPE_UTF8);
    field_add(test_arena(), either, "int", TYPE_INT32);
    field_add(test_arena(), either, "long", TYPE_INT64);
    batch_builder_init(&rows, with_op(&columns), SIZE_MAX);
    column_add_fixed(&rows.root.children[0].children[2], &(int64_t){5}, sizeof(int64_t));
    column_end_union(&rows.root.children[0], 2);
    assert_ok(batch_builder_end_row(&rows, OP_INSERT, 0, &err));

    struct batch *input = assert_ok(batch_builder_finish(&rows, &err));
    struct script *script = assert_ok(
        start_isolated(options_for(LANGUAGE_JS, "r => [r, {u: 6}, {u: 2 ** 40}, {u: '5'}]"),
                       input->schema, input->schema, &err));
    assert_ok(script_map_row(script, input, 0, &rows, &err));

    struct batch *output = assert_ok(batch_builder_finish(&rows, &err));
    const size_t branches[] = {2, 1, 2, 0};
    for (size_t row = 0; row < COUNT_OF(branches); row++)
        ck_assert_uint_eq(array_branch(batch_column(output, 0), row), branches[row]);
    script_free(script);
    batch_release(input);
    batch_release(output);
    batch_builder_destroy(&rows);
}

static const struct {
    const char *type, *value, *result;
} outputs[] = {
    {"int64", "2n ** 63n - 1n", ":9223372036854775807,"},
    {"int64", "'12'", ":12,"},
    {"int64", "undefined", ":null,"},
    {"int64", "2n ** 63n", "column \"v\": \"9223372036854775808\" is not a valid int64"},
    {"int64", "2 ** 53", "column \"v\": the number 9007199254740992 is beyond 2^53"},
    {"int64", "1.5", "\"1.5\" is not a valid int64; nothing is rounded for you"},
    {"int64", "NaN", "\"NaN\" is not a valid int64"},
    {"int64", "true", "\"true\" is not a valid int64"},
    {"int64", "[1]", "an array is not a valid int64"},
    {"int8", "128", "\"128\" is not a valid int8"},
    {"uint8", "255", ":255,"},
    {"uint64", "-1", "\"-1\" is not a valid uint64"},
    {"float32", "1e39", "is not a valid float32"},
    {"float64", "'1.5'", ":1.5,"},
    {"boolean", "1", "\"1\" is not a valid boolean"},
    {"decimal(20,4)", "12n", ":12.0000,"},
    {"decimal(20,4)", "0.1 + 0.2", "use toFixed()"},
    {"decimal(4,2)", "100", "is not a valid decimal"},
    {"u256", "2n ** 255n",
     "\"578960446186580977117854925043439539266349923328202820197287920039565"},
    {"u256", "1e18", "is beyond 2^53"},
    {"u256", "-1n", "is not a valid"},
    {"string", "10n ** 20n", ":\"100000000000000000000\","},
    {"string", "1.5", ":\"1.5\","},
    {"string", "'a\\ud800b\\0'", ":\"a\uFFFDb\\u0000\","},
    {"string", "{a: [1n]}", ":\"{\\\"a\\\":[\\\"1\\\"]}\","},
    {"string", "new Date(2026, 0, 31)", ":\"2026-01-31T00:00:00.000Z\","},
    {"string", "() => 1", "a function is not a valid string"},
    {"string", "new Set([1])", "a Set is not a valid string"},
    {"binary", "new Uint8Array([1, 2, 255]).subarray(1)", ":\"02ff\","},
    {"binary", "new Uint8Array([1]).buffer", ":\"01\","},
    {"binary", "new Uint8Array()", ":\"\","},
    {"binary", "10", "a number is not a valid binary"},
    {"date32", "new Date('2026-01-31')", ":\"2026-01-31\","},
    {"date32", "new Date(1)", "is not a valid date32"},
    {"timestamp", "new Date(1500)", ":\"1970-01-01T00:00:01.500\","},
    {"timestamp", "new Date(NaN)", "it is a Date that has no value"},
};

TEST(a_result_takes_its_columns_type_or_is_refused)
{
    setenv("TZ", "EAST-9", true);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_contains(
            map_rows(options_for(LANGUAGE_JS, test_printf("r => ({v: %s})", outputs[i].value)),
                     rows_schema(test_printf("{v: '%s'}", outputs[i].type)),
                     rows_parse(rows_schema("{id: int64}"), id_rows(1, 1))),
            outputs[i].result);
}

TEST(only_a_script_has_utc_for_its_local_time)
{
    struct tm local;

    setenv("TZ", "EAST-9", true);
    tzset();
    ck_assert_int_eq(localtime_r(&(time_t){0}, &local)->tm_hour, 9);
}
