/* `runnel test`. No service is started for any of these. */
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/doc.h"
#include "tests/support/worker.h"

/* Runs the cases on the pipeline, and yields what is printed. */
static const char *trial(const char *pipeline, const char *cases, int status)
{
    test_write_file("pipeline.yaml", pipeline);
    test_write_file("pipeline.test.yaml", cases);
    return process_out(assert_exit(runnel("test"), status));
}

#define SOURCE "sources: {a: {type: kafka, topic: t, secret_name: none, primary_key: id}}\n"
#define SINK(from)                                                                                 \
    "sinks: {z: {type: postgres, from: " from ", schema: s, table: t, secret_name: none}}\n"

/* --- The examples --- */

static bool has_transform(const char *path)
{
    const struct doc *root = assert_ok(doc_load_yaml(test_arena(), path, &err));

    return doc_get(root, "transforms") || doc_get(doc_get(root, "spec"), "transforms");
}

TEST(every_example_that_has_a_transform_has_cases_that_pass)
{
    const char **arguments = NULL;
    size_t count = 0;
    glob_t found;

    ck_assert_int_eq(symlink(test_printf("%s/deploy", test_root()), test_path("deploy")), 0);
    ck_assert_int_eq(symlink(test_printf("%s/build", test_root()), test_path("build")), 0);
    ck_assert_int_eq(glob(test_path("deploy/examples/{*,*/*}.yaml"), GLOB_BRACE, NULL, &found), 0);
    *ARENA_PUSH(test_arena(), arguments, count) = "test";
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (has_transform(found.gl_pathv[i]) && !strstr(found.gl_pathv[i], "/plugins/pipeline."))
            *ARENA_PUSH(test_arena(), arguments, count) = found.gl_pathv[i];
    ck_assert_int_gt(count, 10);
    *ARENA_PUSH(test_arena(), arguments, count) = NULL;
    configure("PLUGIN__PATH", built("examples/plugins"));
    assert_exit(runnel_start(arguments), EXIT_DONE);
    globfree(&found);

    /* This one has settings of its own. */
    ck_assert_int_eq(setenv("PIPELINE_REGION", "eu", 1), 0);
    assert_exit(runnel("test", "deploy/examples/plugins/pipeline.yaml", "--config",
                       "deploy/examples/plugins/config.yaml"),
                EXIT_DONE);
}

/* --- What runs --- */

TEST(lanes_and_unions_give_one_order_and_nothing_is_left_behind)
{
    struct buf *cases = test_buf();
    glob_t left;

    buf_add_text(cases, "given: {a: [{id: 1}, {id: 2}, {id: 3}], b: [{id: 4}]}\ncases:\n");
    for (int i = 0; i < 5; i++)
        buf_printf(cases,
                   "- {name: run %d, expect: {z: [{id: 4}, {id: 10}, {id: 20}, {id: 30}, "
                   "{id: 1}, {id: 2}, {id: 3}]}}\n",
                   i);
    configure("STATE_BACKEND__BACKEND_TYPE", "postgres");
    configure("RECORD_BATCH_SIZE", "1");
    assert_contains(
        trial("sources: {a: {type: kafka, topic: t, parallelism: 3}, b: {type: kafka, topic: u}}\n"
              "transforms:\n"
              "  slow: {type: script, from: a, primary_key: id, parallelism: 4, language: js,\n"
              "         batch_size: 1, script: 'row => ({id: row.id * 10})'}\n"
              "  once: {type: dedup, from: a, primary_key: id, retention: 1h}\n"
              "  every: {type: sql, primary_key: id, sql: SELECT id FROM b UNION ALL\n"
              "          SELECT id FROM slow UNION ALL SELECT id FROM once}\n" SINK("every"),
              buf_text(cases), EXIT_DONE),
        "5 passed, 0 failed");
    ck_assert_int_eq(glob(test_path("*.{db,sqlite}*"), GLOB_BRACE, NULL, &left), GLOB_NOMATCH);
    globfree(&left);
}

TEST(a_source_has_its_schema_and_its_filter)
{
    test_write_file("b.avsc", json("{'type':'record','name':'r','fields':["
                                   "{'name':'id','type':'int'},"
                                   "{'name':'m','type':{'type':'map','values':'double'}}]}"));
    assert_contains(
        trial("sources:\n"
              "  a: {type: kafka, topic: t, data_format: json, primary_key: id, filter: n > 1,\n"
              "      schema: {id: u256, n: 'decimal(5,2)', at: timestamp}}\n"
              "  b: {type: kafka, topic: u}\n"
              "sinks: {y: {type: print, from: a}, z: {type: print, from: b}}",
              "schemas: {b: b.avsc}\n"
              "cases:\n"
              "- name: types\n"
              "  given:\n"
              "    a: [{id: 1, n: 1}, {id: 2, n: 1.5, at: '2026-01-01T01:00:00+01:00'},\n"
              "        {id: 3, _gs_op: d}]\n"
              "    b: [{id: 1, m: {x: NaN}}]\n"
              "  expect:\n"
              "    a: [{id: 2, n: 1.50, at: 2026-01-01T00:00:00Z}, {id: 3, _gs_op: d}]\n"
              "    z: [{id: 1, m: {x: NaN}}]\n"
              "- {name: nan, given: {a: [], b: [{id: 1, m: {x: NaN}}]},\n"
              "   expect: {b: [{id: 1, m: {x: null}}]}}\n"
              "- {name: needed, given: {a: [], b: [{id: 1}]}, expect: {b: []}}\n",
              EXIT_FAILED),
        "ok    types", "m: expected {\"x\": null}, got {\"x\": nan}",
        "column \"m\" cannot be null");
}

TEST(a_table_has_what_is_given_and_what_fills_it)
{
    trial(
        "sources: {a: {type: kafka, topic: t}}\n"
        "transforms:\n"
        "  seen: {type: dynamic_table, backend_type: Postgres, backend_entity_name: seen,\n"
        "         secret_name: none, sql: SELECT name FROM a WHERE id = 2}\n"
        "  t: {type: sql, primary_key: id, sql: \"SELECT id, dynamic_table_get('seen', name,\n"
        "      'tags') AS tags, dynamic_table_get('seen', name, 'value') AS k\n"
        "      FROM a WHERE dynamic_table_check('seen', name)\"}\n" SINK("t"),
        "cases:\n"
        "- name: both\n"
        "  given:\n"
        "    a: [{id: 1, name: p}, {id: 2, name: q}, {id: 3, name: r}, {id: 4, name: s}, {id: 5}]\n"
        "    seen: [p, {value: s, tags: [1, 2]}]\n"
        "  expect: {t: [{id: 1, k: p}, {id: 2, k: q}, {id: 4, k: s, tags: [1, 2]}]}\n",
        EXIT_DONE);
}

TEST(a_table_cannot_be_given_what_it_could_not_hold)
{
    configure("TERMINATION_LOG", test_path("last-words"));
    assert_contains(
        trial(SOURCE
              "transforms:\n"
              "  p: {type: dynamic_table, backend_type: Postgres, backend_entity_name: p}\n"
              "  m: {type: dynamic_table, backend_type: InMemory, backend_entity_name: m}\n" SINK(
                  "a"),
              "given: {a: [{id: 1}], p: []}\n"
              "cases:\n"
              "- {name: twice, given: {p: [k, {value: k, n: 1}]}, expect: &all {z: [{id: 1}]}}\n"
              "- {name: op, given: {p: [{value: k, _gs_op: d}]}, expect: *all}\n"
              "- {name: unfilled, given: {m: [k]}, expect: *all}\n",
              EXIT_FAILED),
        "has this key already", "rows have no _gs_op", "always empty", "0 passed");
    ck_assert_int_ne(access(test_path("last-words"), F_OK), 0);
}

TEST(replies_go_through_the_real_decoding)
{
    assert_contains(
        trial(SOURCE
              "transforms: {h: {type: handler, from: a, primary_key: id, secret_name: none,\n"
              "  payload_version: 1, one_row_per_request: true,\n"
              "  schema_override: {n: Int8}}}\n" SINK("h"),
              "given: {a: [{id: 1}, {id: 2, _gs_op: u}]}\n"
              "cases:\n"
              "- name: shapes\n"
              "  replies: {h: [{when: {id: 1}, reply: []}, {reply: [{id: 7, n: '5'}, {id: 8}]}]}\n"
              "  expect: {z: [{id: 7, n: 5, _gs_op: u}, {id: 8, _gs_op: u}]}\n"
              "- {name: range, replies: {h: [{set: {n: 300}}]}, error: 'key \"n\"'}\n"
              "- {name: keyless, replies: {h: [{reply: {ok: true}}]}, error: lacks \"id\"}\n"
              "- {name: other, replies: {h: [{status: 404}]}, error: pipeline.yaml}\n"
              "- {name: none, replies: {h: [{set: {}}]}, error: anything}\n"
              "- {name: unforeseen, replies: {h: [{status: 403}]}, expect: {h: []}}\n"
              "- {name: no reply, error: no reply}\n",
              EXIT_FAILED),
        "ok    shapes", "ok    range", "ok    keyless", "but got: ", "but the pipeline finished",
        "the pipeline failed: ", "\"h\" has no reply for {\"id\":1,", "3 passed, 4 failed");
}

TEST(a_module_from_elsewhere_needs_a_file)
{
    const char *pipeline = SOURCE "transforms: {w: {type: wasm, from: a, primary_key: id,\n"
                                  "  module: {config_map: m, key: k}}}\n" SINK("w");
    const char *cases = "cases: [{name: n, given: {a: [{id: 1, email: a@b}]}, expect: {w: [{id: 1, "
                        "email: '*@b'}]}}]";

    assert_contains(trial(pipeline, cases, EXIT_FAILED), "a test cannot fetch a module",
                    "modules: {w: PATH}");
    trial(pipeline,
          test_printf("modules: {w: %s/build/examples/example.wasm}\n%s", test_root(), cases),
          EXIT_DONE);
}

TEST(a_case_has_a_time_limit_and_shows_warnings_if_it_fails)
{
    assert_contains(
        trial(
            SOURCE
            "transforms: {s: {type: script, from: a, primary_key: id, language: js,\n"
            "  on_error: skip, script: 'r => { while (r.id); throw Error(`zero`) }'}}\n" SINK("s"),
            "cases:\n"
            "- {name: loops, timeout: 50ms, given: {a: [{id: 1}]}, error: took}\n"
            "- {name: skips, given: {a: [{id: 0}]}, expect: {s: [{id: 0}]}}\n",
            EXIT_FAILED),
        "the case took more than 50 ms", "warning: node \"s\": a row is skipped", "zero",
        "0 passed, 2 failed");
}

/* --- What is printed --- */

TEST(a_failure_shows_the_difference)
{
    assert_text(
        trial(SOURCE SINK("a"),
              "given:\n"
              "  a: [{id: 1, n: 9007199254740993, s: x}, {id: 2, n: 2}, {id: 3, _gs_op: d}]\n"
              "cases:\n"
              "- name: rows\n"
              "  expect:\n"
              "    z:\n"
              "    - {id: 1, n: 9007199254740992}\n"
              "    - {id: 2, n: 2}\n"
              "    - {id: 2, n: 2}\n"
              "- name: order\n"
              "  expect: {a: {ignore: [n, s, _gs_op], rows: &ids [{id: 1}, {id: 3}, {id: 2}]}}\n"
              "- name: any order\n"
              "  expect: {a: {ignore: [n, s, _gs_op], ordered: false, rows: *ids}}\n"
              "- name: op\n"
              "  expect: {a: {only: id, ordered: false, rows: *ids}}\n",
              EXIT_FAILED),
        "./pipeline.test.yaml\n"
        "  FAIL  rows\n"
        "        node \"z\": expected 3 rows, got 3  (./pipeline.test.yaml:6:5)\n"
        "          ~ changed    {id: 1, n: 9007199254740992, s: null}  (./pipeline.test.yaml:7:7)\n"
        "                         n: expected 9007199254740992, got 9007199254740993\n"
        "                         s: expected null, got \"x\"\n"
        "          - missing    {id: 2, n: 2, s: null}  (./pipeline.test.yaml:9:7)\n"
        "          + unexpected {id: 3, n: null, s: null, _gs_op: \"d\"}  (row 3)\n"
        "  FAIL  order\n"
        "        node \"a\": expected 3 rows, got 3  (./pipeline.test.yaml:11:12)\n"
        "          out of order {id: 3}  (./pipeline.test.yaml:11:61)\n"
        "                         expected as row 2, but came as row 3; if that is fine, set "
        "\"ordered: false\"\n"
        "  ok    any order\n"
        "  FAIL  op\n"
        "        node \"a\": expected 3 rows, got 3  (./pipeline.test.yaml:15:12)\n"
        "          ~ changed    {id: 3}  (./pipeline.test.yaml:11:61)\n"
        "                         _gs_op: expected \"i\", got \"d\"\n"
        "\n1 passed, 3 failed\n");
}

TEST(files_and_cases_can_be_chosen)
{
    test_write_file("p.yml", SOURCE SINK("a"));
    test_write_file("p.test.yml", "given: {a: [{id: 1}]}\n"
                                  "cases: [{name: good one, expect: {z: [{id: 1}]}},\n"
                                  "        {name: bad one, expect: {z: []}}]");
    test_write_file("more/q.test.yaml", "pipeline: ../p.yml\n"
                                        "cases: [{name: good too, given: {A: [{id: 1}]},\n"
                                        "         expect: {Z: [{id: 1}]}}]");
    assert_text(process_out(assert_exit(
                    runnel("test", "p.yml", "p.test.yml", "--case", "good", "more/q.test.yaml"),
                    EXIT_DONE)),
                "p.test.yml\n  ok    good one\nmore/q.test.yaml\n  ok    good too\n"
                "\n2 passed, 0 failed\n");
    assert_contains(
        process_err(assert_exit(runnel("test", "p.yml", "--case=bad on3"), EXIT_FAILED)),
        "did you mean \"bad one\"?");
    assert_contains(
        process_out(assert_exit(runnel("test", "more/q.test.yaml", "r.yaml"), EXIT_FAILED)),
        "1 passed", "there is no test file r.test.yaml");
    assert_exit(runnel("run", "--case", "good"), EXIT_USAGE);
}

#define CASE(keys) "cases: [{name: n, " keys "}]"
#define ROWS       "given: {a: [{id: 1, name: x}]}, "
#define EXPECT     "expect: {a: []}"

static const struct {
    const char *cases, *error, *hint;
} mistakes[] = {
    {"", "\"cases\" is missing", NULL},
    {"cases: []", "a list of at least one", NULL},
    {CASE(ROWS), ":1:9: the case expects nothing", "add \"expect\""},
    {CASE(ROWS "expects: {}"), "unknown key", "did you mean \"expect\"?"},
    {CASE(ROWS EXPECT ", error: e"), "both \"expect\" and \"error\"", NULL},
    {"cases: [{name: n, error: e}, {name: n, error: e}]", "has this name already", NULL},
    {"pipeline: other.yaml\n" CASE(EXPECT), "there is no pipeline file", NULL},
    {CASE(EXPECT), "node \"a\": the case gives it no rows", "a: []"},
    {CASE("given: {a: []}, " EXPECT), "no case has a row to infer", "schemas"},
    {CASE("given: {a: {id: 1}}, " EXPECT), "must be a list", NULL},
    {CASE("given: {a: [{id: 1}, 2]}, " EXPECT), "a row must be a map", NULL},
    {CASE("given: {a: [{id: 1, _gs_op: x}]}, " EXPECT), "_gs_op", NULL},
    {CASE("given: {z: []}, " EXPECT), "no source or dynamic table named \"z\"", NULL},
    {CASE(ROWS "expect: {taged: []}"), "named \"taged\"", "did you mean \"tagged\"?"},
    {CASE(ROWS "expect: {tagged.dead_letters: []}"), "on_error: dead_letter", NULL},
    {CASE(ROWS "expect: {a: }"), "must be a list", "write [] for none"},
    {CASE(ROWS "expect: {a: [{nmae: x}]}"), "no column \"nmae\"", "did you mean \"name\"?"},
    {CASE(ROWS "expect: {a: [{id: '1'}]}"), "its type is int64, but this is text", NULL},
    {CASE(ROWS "expect: {a: [{name: 1}]}"), "its type is string", "quote it"},
    {CASE(ROWS "expect: {a: [{id: 1.5}]}"), "column \"id\"", "int64"},
    {CASE(ROWS "expect: {a: {rows: [], ignore: nam}}"), "no column \"nam\"", NULL},
    {CASE(ROWS "expect: {a: {rows: [], only: []}}"), "no column is left", NULL},
    {CASE(ROWS "expect: {a: {rows: [{id: 1}], ignore: id}}"), "\"id\" is not compared", NULL},
    {CASE(ROWS EXPECT), "\"tagged\" has no reply for", "add one under \"replies\""},
    {CASE(ROWS "replies: {tagged: [{}]}, " EXPECT), "exactly one of", NULL},
    {CASE(ROWS "replies: {tagged: [{set: {}}, {status: 400}]}, " EXPECT), "never apply", NULL},
    {CASE(ROWS "replies: {tagged: [{status: 503}]}, " EXPECT), "retried for ever", NULL},
    {CASE(ROWS "replies: {tagged: [{set: {nam: y}}]}, error: nam"), "set: there is no col", NULL},
    {CASE(ROWS "replies: {tagged: [{when: {ix: 1}, set: {}}]}, " EXPECT), "when: there is", NULL},
    {CASE(ROWS "replies: {f: [{when: [1, 2], reply: 1}]}, " EXPECT), "list 1 argument", NULL},
};

TEST(a_mistake_in_a_case_is_an_error)
{
    const char *pipeline =
        SOURCE "functions: {f: {type: http, arguments: [int64], returns: int64, secret_name: s}}\n"
               "transforms: {tagged: {type: handler, from: a, primary_key: id}}\n" SINK("tagged");

    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_contains(trial(pipeline, mistakes[i].cases, EXIT_FAILED), "FAIL", mistakes[i].error,
                        mistakes[i].hint);
    assert_contains(trial("sources: {a: {type: kafka, topic: t, filtr: x}}\n" SINK("a"),
                          CASE(ROWS EXPECT), EXIT_FAILED),
                    "did you mean \"filter\"?");
}
