/* Scripts that take too much time, memory or stack. */
#include <pthread.h>

#include "tests/unit/worker_scripts.h"

#include "tests/support/worker.h"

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
        map_rows(options_for(LANGUAGE_JS, text), rows_schema("{v: string}"),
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
    struct errand errand = {.script = assert_ok(start_isolated(options, schema, schema, &err)),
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
