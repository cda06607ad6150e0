#include <pthread.h>
#include <stdlib.h>

#include "tests/unit/worker_rows.h"
#include "worker/script/script.h"

#include "tests/support/worker.h"

static struct script_options *options_for(enum script_language language, const char *text)
{
    struct script_options *options = ARENA_NEW(test_arena(), struct script_options, 1);

    *options = (struct script_options){doc_string(test_arena(), text), language, {5000, 128, 1024}};
    return options;
}

static struct script *start(const struct script_options *options, const struct field *input,
                            const struct field *output, struct error *err)
{
    static const struct event never; /* polling it is when ThreadSanitizer lets a tick through */

    return script_new((struct script_setup){options, "n", NULL, &never, input, output}, err);
}

/* The output's rows, and then a line for each error. */
static const char *map(const struct script_options *options, const struct field *output,
                       struct batch *batch)
{
    struct buf *problems = test_buf();
    struct batch_builder rows;
    struct error err;
    struct script *script = start(options, batch->schema, output, &err);

    if (!script) {
        ck_assert_int_eq(err.class, ERROR_FATAL);
        buf_printf(problems, "at start: %s\n", error_format(&err).text);
    }
    batch_builder_init(&rows, output, SIZE_MAX);
    for (size_t row = 0; script && row < batch_rows(batch); row++) {
        if (script_map_row(script, batch, row, &rows, &err))
            continue;
        ck_assert_int_eq(err.class, ERROR_BAD_ROW);
        buf_printf(problems, "%s\n", error_format(&err).text);
    }
    script_free(script);
    batch_release(batch);

    const char *text = test_printf("%s%s", rows_finish(&rows), buf_text(problems));
    batch_builder_destroy(&rows);
    return text;
}

static const char *map_ids(const struct script_options *options, int count)
{
    const struct field *schema = rows_schema("{id: int64}");

    return map(options, schema, rows_parse(schema, id_rows(1, count)));
}

/* --- Ways to write a script --- */

static const char *const forms[] = {
    "function process(input) { return {id: input.id + 1} }",
    "function anyName(r) { return {id: r.id + 1} };",
    "// first\nfunction (r) { return {id: r.id + 1} }; /* last */ // very last",
    "(function (r) { sloppy = 1; return {id: r.id + sloppy} })",
    "r => ({id: r.id + 1});",
    "function process(r) { return {id: next(r.id)} }\nfunction next(n) { return n + 1 }",
    "function helper() { return 1 }\nconst process = r => ({id: r.id + helper()})",
    "const one = 1;\nr => ({id: r.id + one})",
    "export default function (r) { return {id: r.id + 1} }",
    "const one = 1;\nexport default r => ({id: r.id + one});",
    "export function f(n) { return n + 1 }\nexport function process(r) { return {id: f(r.id)} }",
    "export const next = n => n + 1\nfunction process(r) { return {id: next(r.id)} } // end",
    "export function only(r) { return {id: r.id + 1} }",
};

TEST(each_way_to_write_a_function_works_in_both_languages)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_text(map_ids(options_for(LANGUAGE_JS, forms[i]), 1), printed_ids(2, 2));
        assert_text(map_ids(options_for(LANGUAGE_TS, forms[i]), 1), printed_ids(2, 2));
    }
}

TEST(types_are_stripped)
{
    const char *text = "import type {Row} from './row';\n"
                       "export interface In<T> { id: T }\n"
                       "enum Step { None, One }\n"
                       "class Adder { constructor(private by: number) {}\n"
                       "  add(n?: number): number { return (n ?? 0) + this.by } }\n"
                       "function process(r: In<number>): Row | null {\n"
                       "  return {id: new Adder(Step.One).add(r?.id!)} as Row }";

    assert_text(map_ids(options_for(LANGUAGE_TYPESCRIPT, text), 1), printed_ids(2, 2));
    assert_text(map_ids(options_for(LANGUAGE_TS, "function (r: any): any { return r };"), 1),
                printed_ids(1, 1));
}

static const struct {
    enum script_language language;
    const char *text, *message;
} mistakes[] = {
    {LANGUAGE_JS, "function process(r) {\n\n  return r r\n}",
     "at start: script line 3: SyntaxError"},
    {LANGUAGE_JS, "function (r) {\n  return r r\n}", "at start: script line 2: SyntaxError"},
    {LANGUAGE_JS, "export default r => {\n  r r\n}", "at start: script line 2: SyntaxError"},
    {LANGUAGE_JS, "export default r => {\n  return r\n", "at start: script line 2: SyntaxError"},
    {LANGUAGE_TS, "type A = 1\nfunction process(r: A) {\n  r +* 2\n}", "line 3: SyntaxError"},
    {LANGUAGE_TS, "function (r: A) {\n  r +* 2\n}", "line 2: SyntaxError"},
    {LANGUAGE_TS, "interface A {\n a: 1\n}\nenum B {\n b\n}\n(r: A) => {\n return r.a.b\n}",
     "script line 8: TypeError: cannot read property 'b' of undefined"},
    {LANGUAGE_JS, "\nmissing()\nr => r", "at start: script line 2: ReferenceError"},
    {LANGUAGE_JS, "export default r => r\nmissing()", "at start: script line 2: ReferenceError"},
    {LANGUAGE_JS, "r => {\n\n JSON.parse('{')\n}", "script line 3: SyntaxError"},
    {LANGUAGE_JS, "r => {\n throw new Error('no\\nway')\n}", "script line 2: Error: no"},
    {LANGUAGE_JS, "r => { throw {code: 7} }", "the script threw {\"code\":7}"},
    {LANGUAGE_JS, "r => ({\n get id() { throw Error('x') } })", "line 2: column \"id\": Error: x"},
    {LANGUAGE_JS, "function a() {}\nfunction b() {}", "cannot tell which function"},
    {LANGUAGE_JS, "", "cannot tell which function"},
    {LANGUAGE_JS, "r => {}", "the script returned undefined"},
    {LANGUAGE_JS, "r => 'row'", "the script returned a string"},
    {LANGUAGE_JS, "r => new Map()", "the script returned a Map"},
    {LANGUAGE_JS, "r => [r, [r]]",
     "item 1 of the script's result: expected a row or null, not an array"},
    {LANGUAGE_JS, "r => ({_gs_op: 'x'})", "_gs_op must be i, u or d"},
    {LANGUAGE_JS, "async r => r", "at start: an async function is not supported"},
    {LANGUAGE_JS, "r => Promise.resolve(r)", "a Promise is not supported"},
    {LANGUAGE_JS, "r => { Promise.resolve().then(() => {}); return r }", "a Promise is not"},
    {LANGUAGE_JS, "await 1; export default r => r",
     "at start: SyntaxError: await is not supported"},
    {LANGUAGE_JS, "import * as os from 'os'\nexport default r => r", "cannot import \"os\""},
    {LANGUAGE_JS, "r => { import('std'); return r }", "import()"},
    {LANGUAGE_JS, "r => require('fs')", "'require' is not defined"},
};

TEST(a_mistake_is_told_with_its_line_and_adds_no_row)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char *result = map_ids(options_for(mistakes[i].language, mistakes[i].text), 1);

        assert_contains(result, mistakes[i].message);
        assert_lacks(result, "\"_gs_op\":");
    }
}

TEST(nothing_outside_is_in_reach)
{
    const char *text = "r => ({id: ['std', 'os', 'fetch', 'print', 'setTimeout', 'Atomics',"
                       "  '__loadScript', 'console'].filter(name => name in globalThis).length})";

    assert_text(map_ids(options_for(LANGUAGE_JS, text), 1), printed_ids(1, 1));
}

TEST(a_row_gives_none_one_or_many_and_may_choose_its_op)
{
    const struct field *schema = rows_schema("{id: int64}");
    const char *text =
        "r => [null, {id: r._gs_op.length}, [{id: 7}, null, {_gs_op: 'd', x: 1}], []]"
        "[r.id]";
    const char *input = json("{'id':0}\n{'id':1,'_gs_op':'d'}\n{'id':2,'_gs_op':'u'}\n{'id':3}\n");

    assert_text(map(options_for(LANGUAGE_JS, text), schema, rows_parse(schema, input)),
                json("{'id':1,'_gs_op':'d'}\n{'id':7,'_gs_op':'u'}\n{'id':null,'_gs_op':'d'}\n"));
}

/* --- Values --- */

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

    assert_text(map(options_for(LANGUAGE_JS, "r => ({...r})"), batch->schema, batch), before);
}

TEST(a_value_arrives_exactly_and_passes_through_unchanged)
{
    const struct script_options *look =
        options_for(LANGUAGE_JS, "({v}) => ({v: `${typeof v} ${v}`})");

    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        const struct field *schema = rows_schema(test_printf("{v: '%s'}", inputs[i].type));
        const char *line = json(test_printf("{'v':%s}\n", inputs[i].json));

        assert_contains(map(look, rows_schema("{v: string}"), rows_parse(schema, line)),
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
        map(options_for(LANGUAGE_JS, "({m}) => { delete m.b; m.z = m[10]; return {m} }"), schema,
            rows_parse(schema, line)),
        json("{'m':{'2':null,'10':2,'__proto__':3,'z':2},'constructor':null,'_gs_op':'i'}\n"));
    assert_contains(map(options_for(LANGUAGE_JS, "r => r"), schema,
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
    struct script *script =
        assert_ok(start(options_for(LANGUAGE_JS, "r => [r, {u: 6}, {u: 2 ** 40}, {u: '5'}]"),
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
            map(options_for(LANGUAGE_JS, test_printf("r => ({v: %s})", outputs[i].value)),
                rows_schema(test_printf("{v: '%s'}", outputs[i].type)),
                rows_parse(rows_schema("{id: int64}"), id_rows(1, 1))),
            outputs[i].result);
}

/* --- Limits --- */

#define TOO_SLOW  "the script ran for longer than its timeout (30 ms)"
#define TOO_LARGE "the script needs more memory than max_memory_mb (4)"
#define TOO_DEEP  "the script needs more stack than max_stack_kb (256)"

/* Each starts on line 4 of a script. */
static const struct {
    const char *statement, *message;
} excesses[] = {
    {"for (;;) r.id++", "script line 4: " TOO_SLOW},
    {"while (true) {}", "script line 4: " TOO_SLOW},
    {"let n = 0\n\n// why\nwhile (n < 1) n *= 2", "script line 7: " TOO_SLOW},
    {"for (;;) try { for (;;) r.id++ } catch {} finally { continue }", "script line 4: " TOO_SLOW},
    {"/(a+)+$/.test('a'.repeat(50) + 'b')\nfor (;;);", "script line 4: " TOO_SLOW},
    {"(function f() { try { f() } catch { f() } })()", TOO_SLOW},
    {"return {get id() { for (;;) r.id++ }}", "script line 4: " TOO_SLOW},
#ifndef __SANITIZE_THREAD__ /* which holds a signal back until the next call that it intercepts */
    {"Array.prototype.indexOf.call({length: 2 ** 53}, 1)", TOO_SLOW "; look for a slow call"},
#endif
    {"for (;;) kept.push({id: r.id})", "script line 4: " TOO_LARGE},
    {"for (;;) kept.push('x'.repeat(1e6))", "script line 4: " TOO_LARGE},
    {"for (;;) try { kept.push(new Uint8Array(1e5)) } catch {}", TOO_LARGE},
    {"try { new ArrayBuffer(1e9) } catch {}", TOO_LARGE},
    {"(function f() { f() })()", "script line 4: " TOO_DEEP},
};

TEST_EACH(a_row_that_breaks_a_limit_is_bad_and_the_next_one_works, excesses)
{
    struct script_options *options =
        options_for(LANGUAGE_JS, test_printf("const kept = []\n"
                                             "function process(r) {\n"
                                             "  if (r.id == 1) {\n"
                                             "    %s\n"
                                             "  }\n"
                                             "  return {id: new Uint8Array(3e6).length && r.id}\n"
                                             "}",
                                             row->statement));

    options->limits = (struct script_limits){strstr(row->message, TOO_SLOW) ? 30 : 5000, 4, 256};
    assert_contains(map_ids(options, 2), printed_ids(2, 2), row->message);
}

TEST(the_top_level_has_the_same_limits)
{
    struct script_options *options = options_for(LANGUAGE_JS, "let n = 0\nfor (;;) n++\nr => r");

    options->limits.timeout = 30;
    assert_contains(map_ids(options, 1), "at start: script line 2: " TOO_SLOW);
}

TEST(the_output_of_a_row_is_bounded)
{
    const char *text = "r => Array(100).fill({v: 'x'.repeat(2 ** 20)})";

    assert_text(
        map(options_for(LANGUAGE_JS, text), rows_schema("{v: string}"),
            rows_parse(rows_schema("{id: int64}"), id_rows(1, 1))),
        "item 63 of the script's result: column \"v\": the script returned more than 64 MiB "
        "for one row\n");
}

TEST(rows_and_their_cycles_leave_no_memory_behind)
{
    struct script_options *options = options_for(
        LANGUAGE_JS,
        "const kept = new Uint8Array(1.5e6)\n"
        "r => { r.self = r; if (r.id % 2) throw Error('odd'); return [{id: `${r.id}`}] }");

    options->limits.max_memory_mb = 2;

    const char *result = map_ids(options, 10000);
    ck_assert_uint_eq(count_of(result, "_gs_op"), 5000);
    ck_assert_uint_eq(count_of(result, "Error: odd"), 5000);
}

struct errand {
    struct script *script;
    struct batch *batch;
    struct error err;
};

static void *map_first_row(void *context)
{
    struct errand *errand = context;
    struct batch_builder rows;

    batch_builder_init(&rows, errand->batch->schema, SIZE_MAX);
    bool ok = script_map_row(errand->script, errand->batch, 0, &rows, &errand->err);
    script_pause(errand->script);
    batch_builder_destroy(&rows);
    return ok ? errand : NULL;
}

TEST(recursion_stops_within_a_small_stack_on_another_thread)
{
    const struct field *schema = rows_schema("{id: int64}");
    struct script_options *options = options_for(LANGUAGE_JS, "function f(r) { return f(r) }");
    pthread_attr_t attributes;
    pthread_t thread;
    void *result;

    options->limits.max_stack_kb = 4096;
    struct errand errand = {.script = assert_ok(start(options, schema, schema, &err)),
                            .batch = rows_parse(schema, id_rows(1, 1))};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);
    ck_assert_int_eq(pthread_create(&thread, &attributes, map_first_row, &errand), 0);
    pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);

    ck_assert_ptr_null(result);
    assert_contains(errand.err.message, "needs more stack");
    script_free(errand.script);
    batch_release(errand.batch);
}
