/* The `functions` block and calls in SQL. Each backend's own suite tests that backend. */
#include "tests/support/worker.h"

#define JS "type: script, language: js"

static struct process *start(const char *functions, const char *select, const char *keys)
{
    test_write_file("rows.json", json("{'id':1,'name':'a'}\n{'id':300,'name':null}\n"));
    return start_pipeline(test_printf(
        "functions: {%s}\n"
        "sources: {rows: {type: file, path: rows.json, format: json, mode: {type: bounded}}}\n"
        "transforms: {query: {type: sql, primary_key: id, %s sql: \"SELECT id, %s FROM rows\"}}\n"
        "sinks: {out: {type: print, from: query}}",
        functions, keys, select));
}

TEST(arguments_are_converted_and_a_declaration_comes_before_a_builtin)
{
    struct process *worker = start(
        "Half: {" JS ", arguments: [float64], returns: float64, script: 'x => (x ?? -2) / 2'},"
        "lower: {" JS ", arguments: [string], returns: string, script: 'x => `<${x}>`'},"
        "wide: {" JS ", arguments: [u256], returns: u256, script: 'x => BigInt(x) << 200n'},"
        "seven: {" JS ", arguments: [], returns: int8, script: '() => 7'}",
        "half(id) AS a, HALF(NULL) AS b, lower(name) AS c, wide(id) / wide('1') AS d, seven() AS "
        "e, "
        "name ILIKE 'A' AS f",
        "");

    assert_text(process_out(assert_exit(worker, EXIT_DONE)),
                json("{'id':1,'a':0.5,'b':-1.0,'c':'<a>','d':'1','e':7,'f':true,'_gs_op':'i'}\n"
                     "{'id':300,'a':150.0,'b':-1.0,'c':'<null>','d':'300','e':7,'f':null,"
                     "'_gs_op':'i'}\n"));
}

TEST(an_argument_that_does_not_fit_is_a_bad_row)
{
    struct process *worker = start("f: {" JS ", arguments: [int8], returns: int8, script: x => x}",
                                   "f(id) AS v", "on_error: skip,");

    assert_text(process_out(assert_exit(worker, EXIT_DONE)), json("{'id':1,'v':1,'_gs_op':'i'}\n"));
    assert_contains(process_err(worker), "node \"query\": a row is skipped", "f()", "300");
}

TEST(a_mistake_is_named_even_in_a_function_that_nothing_calls)
{
    static const char *const cases[][3] = {
        {"'a b': {type: script}", "1", "SQL cannot call this name"},
        {"f: {type: script}, F: {type: script}", "1", "cannot tell it from \"f\""},
        {"f: {}", "1", "function \"f\": \"type\" is missing"},
        {"f: {type: scrpt}", "1", "did you mean \"script\""},
        {"f: {" JS ", script: x => x, arguments: [int65], returns: int8}", "1",
         "f(): argument 1: unknown type \"int65\""},
        {"f: {" JS ", script: x => x, arguments: int8, returns: int8}", "1", "must be a list"},
        {"f: {" JS ", script: x => x, arguments: [int8], returns: int8}", "f(name)",
         "it takes (int8)"},
        {"f: {" JS ", script: x => x, arguments: [int8], returns: int8}", "f(true)",
         "it takes (int8)"},
        {"f: {" JS ", script: x => x, arguments: [int8], returns: int8}", "f(1, 2)",
         "it takes (int8)"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(process_err(assert_exit(start(cases[i][0], cases[i][1], ""), EXIT_FAILED)),
                        "pipeline.yaml:", cases[i][2]);
}
