/* Native plugins: the examples, and the probe in tests/plugins. */
#include <stdlib.h>

#include "tests/support/admin.h"
#include "tests/support/feed.h"

static void use_plugins(void)
{
    configure("PLUGIN__PATH",
              test_printf("%s:%s", built("examples/plugins"), built("tests/plugins/probe.so")));
    configure("STATE_BACKEND__BACKEND_TYPE", "Sqlite");
}

static void shell(const char *script)
{
    assert_exit(process_start((const char *const[]){"/bin/sh", "-ec", script, NULL}, ""), 0);
}

static const char *stored(const char *key)
{
    return process_out(assert_exit(runnel("state", "get", key), EXIT_DONE));
}

/* The probe as source "in", transform "mid" and sink "out", each with some more keys. */
static const char *probes(const char *in, const char *mid, const char *out)
{
    return test_printf("sources: {in: {type: probe, %s}}\n"
                       "transforms: {mid: {type: probe, from: in, %s}}\n"
                       "sinks: {out: {type: probe, from: mid, %s}}",
                       in ? in : "", mid ? mid : "", out ? out : "");
}

/* --- The header and the examples --- */

TEST(the_examples_build_against_the_installed_header_alone)
{
    shell(test_printf("unset MAKEFLAGS MAKELEVEL; cd '%s'\n"
                      "make -C '%s' install-header DESTDIR=\"$PWD\" PREFIX=/usr\n"
                      "cp '%s'/deploy/examples/plugins/* .\n"
                      "make PREFIX=usr CFLAGS='-Wall -Wextra -Werror'\n"
                      "cc -std=c99 -pedantic -Werror -fsyntax-only usr/include/runnel/plugin.h",
                      test_dir(), test_root(), test_root()));
    ck_assert_int_eq(setenv("PIPELINE_REGION", "eu", 1), 0);

    struct process *worker = assert_exit(runnel("run"), EXIT_DONE);
    assert_text(process_out(worker),
                json("{'id':1,'amount':0.5,'words':2,'_gs_op':'i','region':'eu'}\n"
                     "{'id':2,'amount':1,'words':2,'_gs_op':'i','region':'eu'}\n"
                     "{'id':3,'amount':1.5,'words':2,'_gs_op':'i','region':'eu'}\n"));
    assert_contains(process_err(worker), "acme has read 3 rows from \"numbers\"",
                    "3 rows in, 3 rows out");
}

/* The rest of the line that the node logged for its batch of four. */
static const char *buffers_of(const struct process *worker, const char *node)
{
    const char *log = process_err(worker), *start = test_printf("\"%s\": 4 rows at 0x", node);

    assert_contains(log, start);
    const char *addresses = strstr(log, start) + strlen(start);
    return test_printf("%.*s", (int)strcspn(addresses, "\n"), addresses);
}

TEST(buffers_are_not_copied)
{
    use_plugins();
    test_write_file("in.csv", "id,name\n1,a\n2,b\n3,c\n4,d\n");

    struct process *worker =
        start_pipeline("sources:\n"
                       "  in: {type: probe}\n"
                       "  file: {type: file, path: in.csv, format: csv, mode: {type: bounded}}\n"
                       "transforms:\n"
                       "  whole: {type: probe, from: in}\n"
                       "  wider: {type: label, from: whole, value: x}\n"
                       "  built_in: {type: dedup, from: wider, primary_key: id, retention: 1h}\n"
                       "sinks:\n"
                       "  direct: {type: probe, from: wider}\n"
                       "  beyond: {type: probe, from: built_in}\n"
                       "  left: {type: probe, from: file}\n"
                       "  right: {type: probe, from: file}\n"
                       "  regrouped: {type: probe, from: in, batch_size: 4}");
    assert_exit(worker, EXIT_DONE);
    assert_text(buffers_of(worker, "direct"), buffers_of(worker, "in"));
    assert_text(buffers_of(worker, "beyond"), buffers_of(worker, "in"));
    assert_text(buffers_of(worker, "left"), buffers_of(worker, "right"));

    /* Where there is a copy, this test sees it. */
    ck_assert_str_ne(buffers_of(worker, "regrouped"), buffers_of(worker, "in"));
}

static const char *counting(const char *keys)
{
    return test_printf("sources: {in: {type: counter, %s}}\n"
                       "transforms: {mid: {type: label, from: in, value: x}}\n"
                       "sinks: {out: {type: lines, from: mid, path: out.jsonl}}",
                       keys);
}

TEST(a_kill_loses_nothing)
{
    const char *path = test_write_file("out.jsonl", "");

    use_plugins();
    configure("PLUGIN__SIDE_OUTPUT_IDS", "tally");
    configure("CHECKPOINT_INTERVAL_SEC", "1");

    /* The kill comes after a checkpoint that has rows, and after more rows that none covers. */
    struct process *worker = start_pipeline(counting("rows_per_second: 200"));
    wait_on(worker, strstr(process_err(worker), "default has read"));
    size_t written = count_of(test_read_file(path), "\n");
    wait_on(worker, count_of(test_read_file(path), "\n") > written);
    assert_stop(worker, SIGKILL, 128 + SIGKILL);

    size_t last = count_of(test_read_file(path), "\n") + 100;
    test_write_file("out.jsonl", test_printf("%s{\"torn", test_read_file(path)));
    worker = assert_exit(start_pipeline(counting(test_printf("count: %zu", last))), EXIT_DONE);
    assert_contains(process_err(worker), "resuming after id",
                    test_printf("default has read %zu rows", last));

    const char *lines = test_read_file(path);
    for (size_t id = 1; id <= last; id++)
        assert_contains(lines, test_printf("{\"id\":%zu,\"name\":\"row %zu\",", id, id));
    ck_assert_uint_eq(count_of(lines, "{\"id\":1,"), 1);
    assert_lacks(lines, "torn");

    /* It has finished, and so forgets. */
    assert_lacks(process_out(assert_exit(runnel("state", "list"), EXIT_DONE)), "plugin:");
}

/* --- Nodes --- */

TEST(options_come_flat_nested_or_from_a_secret)
{
    use_plugins();
    configure("SECRETS__VAULT__TOKEN", "hunter2");
    configure("PLUGIN__CHANNEL_CAPACITY", "1");
    ck_assert_int_eq(setenv("RUNNEL_LOG", "debug", 1), 0);

    struct process *worker = start_pipeline(
        probes("act: thread, batch_size: 3",
               "number: 1, options: {number: 2, pause: 2s, flag: yes, extra: {a: [1, b]}}",
               "secret_name: vault, token: mine"));
    assert_contains(
        process_err(assert_exit(worker, EXIT_DONE)),
        "\"mid\": reads in by id; number 1, pause 2000, flag 1, extra {\"a\":[1,\"b\"]}, token 0",
        "\"out\": reads mid by id; number -1, pause 0, flag 0, extra [], token 7",
        "\"out\": 3 rows at", "\"out\": 1 rows at", "4 rows in, 4 rows out");
    assert_lacks(process_err(worker), "hunter2");
    assert_contains(process_out(assert_exit(runnel("--describe"), EXIT_DONE)),
                    json("{'type':'label','role':'transform','options':[{'key':'column'"),
                    json("{'type':'tally','role':'side output'"));
}

TEST(a_plugins_metrics_are_served_with_its_nodes_labels)
{
    use_plugins();
    feed(id_rows(1, 4));

    struct process *worker = start_pipeline(
        FED_STREAM "sinks: {out: {type: probe, from: rows, batch_size: 2,"
                   "  batch_flush_interval: 1m, telemetry: {labels: {team: data}}}}");
    wait_on(worker, metric_of(worker, "probe_waits_seconds_sum", "id=out") == 0.0014);
    ck_assert(metric_of(worker, "probe_rows_total", "operator_type=probe team=data") == 4);
    assert_stop(worker, SIGTERM, EXIT_DONE);
}

TEST(errors_are_retried_or_follow_on_error)
{
    use_plugins();

    struct process *worker =
        start_pipeline("sources: {in: {type: probe, act: reject, on_error: dead_letter}}\n"
                       "transforms:\n"
                       "  flaky: {type: probe, from: in, act: flaky}\n"
                       "  held: {type: probe, from: flaky, act: hold}\n"
                       "  picky: {type: probe, from: held, act: picky, on_error: skip}\n"
                       "  called: {type: sql, primary_key: id, on_error: skip,\n"
                       "           sql: 'SELECT same(id + 1) AS id FROM picky'}\n"
                       "sinks:\n"
                       "  out: {type: print, from: called}\n"
                       "  letters: {type: print, from: in.dead_letters}");
    assert_contains(process_err(assert_exit(worker, EXIT_DONE)), "try number 1; retrying",
                    "\"picky\": a row is skipped: {\"id\":3}: three is a crowd",
                    "\"called\": a row is skipped: {\"id\":2}: same(): three is a crowd");
    assert_contains(process_out(worker), printed_ids(2, 2), printed_ids(5, 5),
                    json("'error':'it is no row','position':'line 7','payload':'oops'"));
    ck_assert_uint_eq(count_of(process_out(worker), "\n"), 3);
}

TEST(rows_that_were_held_back_survive_the_failure_of_the_call_that_emits_them)
{
    use_plugins();

    struct process *worker =
        start_pipeline(probes("", "act: delay, batch_size: 2, on_error: skip", ""));
    assert_contains(process_err(assert_exit(worker, EXIT_DONE)), "not now; retrying",
                    "4 rows in, 4 rows out");
}

/* Each of the two epochs puts 600 keys, and deletes all but the first. */
TEST(a_transform_has_state_and_deleted_keys_make_room)
{
    use_plugins();
    configure("JOB_MODE", "true");
    assert_exit(start_pipeline(probes("", "act: churn", "")), EXIT_DONE);

    const char *keys = process_out(assert_exit(runnel("state", "list"), EXIT_DONE));
    assert_contains(keys, "plugin:mid:0:0", "plugin:mid:0:600");
    ck_assert_uint_eq(count_of(keys, "plugin:mid:"), 2);
}

TEST(check_is_called_in_the_place_of_open)
{
    use_plugins();
    test_write_file("pipeline.yaml", probes("", "", "act: unfit"));

    const char *log = process_err(assert_exit(runnel("check"), EXIT_FAILED));
    assert_contains(log, "node \"out\": it would not open", "lane 0 of 1 has no state");
    assert_lacks(log, "opened");
}

TEST(rows_keep_their_op_and_their_nulls)
{
    use_plugins();
    test_write_file("in.jsonl", json("{'id':1,'name':' a  b c','_gs_op':'u'}\n"
                                     "{'id':2,'name':null,'_gs_op':'d'}\n"));
    assert_text(
        run_pipeline(
            "sources: {in: {type: file, path: in.jsonl, format: json, mode: {type: bounded}}}\n"
            "transforms:\n"
            "  words: {type: sql, primary_key: id,\n"
            "          sql: 'SELECT word_count(name) AS n, id FROM \"in\"'}\n"
            "  narrow: {type: probe, from: words, act: first_column}\n"
            "sinks: {out: {type: lines, from: narrow}}"),
        json("{'n':3,'_gs_op':'u'}\n{'n':null,'_gs_op':'d'}\n"));
}

TEST(each_lane_has_state_of_its_own)
{
    const char *pipeline = "sources: {in: {type: probe, parallelism: 2}}\n"
                           "transforms: {mid: {type: label, from: in, value: x, parallelism: 2}}\n"
                           "sinks: {out: {type: blackhole, from: mid}}";

    use_plugins();
    configure("JOB_MODE", "true");

    const char *log = process_err(assert_exit(start_pipeline(pipeline), EXIT_DONE));
    assert_contains(log, "lane 1 of 2 has no state", "8 rows in, 8 rows out");
    assert_lacks(log, "one stream");
    assert_contains(stored("plugin:in:1:done"), json("{'lanes':2,'value':"));
    assert_contains(process_err(assert_exit(runnel("check"), EXIT_DONE)),
                    "lane 0 of 2 has it's \"done\"");
    assert_contains(process_err(assert_exit(start_pipeline(probes("", "", "")), EXIT_FAILED)),
                    "its state was stored under \"parallelism: 2\"");
}

TEST(a_waiting_plugin_notices_cancellation)
{
    use_plugins();
    configure("DRAIN_POLICY", "fast");

    struct process *worker = start_pipeline("sources: {in: {type: counter}}\n"
                                            "sinks: {out: {type: probe, from: in, act: hang}}");
    wait_on(worker, strstr(process_err(worker), "waiting"));
    assert_contains(process_err(assert_stop(worker, SIGTERM, EXIT_DONE)), "cancelled: 1");
}

static const struct {
    const char *in, *mid, *out, *error;
} bad_nodes[] = {
    {.mid = "nubmer: 1", .error = "yaml:2:43: node \"mid\": unknown key \"nubmer\"; did you mean"},
    {.mid = "options: {on_error: skip}", .error = "options: unknown key \"on_error\""},
    {.mid = "options: {number: x}", .error = "\"number\" must be a whole number"},
    {.out = "secret_name: lost", .error = "there is no secret named \"lost\""},
    {"act: no_schema", .error = "node \"in\": the plugin's schema: it is missing"},
    {"act: odd_type", .error = "the plugin's schema: column \"name\""},
    {"act: extra_column", .error = "malformed batch: it has 3 columns, where its schema has 2"},
    {"act: bad_text, on_error: skip", .error = "batch: column \"name\": a value is not UTF-8"},
    {"act: reject", .error = "node \"in\": line 7: it is no row"},
    {.mid = "act: picky", .error = "node \"mid\": three is a crowd"},
    {.mid = "act: delay_and_spoil, batch_size: 2, on_error: skip",
     .error = "malformed batch: _gs_op must be i, u or d, not \"x\""},
    {.mid = "act: first_column, flag: true", .error = "made 0 rows of 4, so it must say what each"},
    {.mid = "act: mute", .error = "the plugin failed, and did not say why"},
    {.out = "act: state", .error = "calls put_state(), but does not declare \"has_state\""},
    {.mid = "act: bad_metric", .error = "\"no spaces\" is not a metric's name"},
    {.out = "act: relapse", .error = "node \"out\": cannot roll back: no reply"},
    {.out = "act: emit", .error = "cannot call emit() from this callback of a sink"},
};

TEST_EACH(a_nodes_mistake_is_named, bad_nodes)
{
    use_plugins();

    struct process *worker = start_pipeline(probes(row->in, row->mid, row->out));
    assert_contains(process_err(assert_exit(worker, EXIT_FAILED)), row->error);
}

static const char *const overlooked[] = {"act: bad_text", "act: reject_and_go_on"};

TEST_EACH(no_checkpoint_passes_a_failure_that_a_source_overlooks, overlooked)
{
    use_plugins();
    assert_exit(start_pipeline(probes(*row, "", "")), EXIT_FAILED);
    assert_lacks(process_out(assert_exit(runnel("state", "list"), EXIT_DONE)), "plugin:");
}

TEST(a_function_must_give_a_value_for_each_row)
{
    use_plugins();

    struct process *worker = start_pipeline("sources: {in: {type: probe}}\n"
                                            "transforms: {q: {type: sql, primary_key: id, sql: "
                                            "'SELECT same(id + 95) AS id FROM \"in\"'}}\n"
                                            "sinks: {out: {type: print, from: q}}");
    assert_contains(process_err(assert_exit(worker, EXIT_FAILED)),
                    "same(): the plugin gave 3 values for 4 rows");
}

/* --- Preprocessors and side outputs --- */

TEST(each_source_gets_a_side_output_that_is_not_output)
{
    use_plugins();
    configure("PLUGIN__SIDE_OUTPUT_IDS", "tally");
    configure("PLUGIN__SIDE_OUTPUT_OPTIONS__TALLY__ACCOUNT", "acme");
    configure("JOB_MODE", "true");
    stop_after(3);

    /* The side outputs pass the limit long before the end, and the sinks never reach it. */
    struct process *worker =
        start_pipeline("sources:\n"
                       "  a: {type: counter, count: 20, rows_per_second: 200}\n"
                       "  b: {type: counter, count: 2}\n"
                       "transforms: {few: {type: sql, primary_key: id,\n"
                       "                   sql: SELECT id FROM a WHERE id = 20}}\n"
                       "sinks: {x: {type: blackhole, from: few}, y: {type: blackhole, from: b}}");
    assert_contains(process_err(assert_exit(worker, EXIT_DONE)), "acme has read 20 rows from \"a\"",
                    "acme has read 2 rows from \"b\"", "22 rows in, 3 rows out");
    assert_contains(stored("plugin:a.tally:0:total"), json("'value':'20'"));
}

TEST(preprocessors_run_in_turn)
{
    use_plugins();
    configure("PLUGIN__PREPROCESSOR_IDS", "variables, variables");
    configure("PLUGIN__PREPROCESSOR_OPTIONS__VARIABLES__PREFIX", "MY_");
    ck_assert_int_eq(setenv("MY_OUTER", "${INNER}", 1) | setenv("MY_INNER", "2", 1), 0);
    assert_contains(run_pipeline("sources: {in: {type: counter, count: ${OUTER}}}\n"
                                 "sinks: {out: {type: lines, from: in}}"),
                    "row 2");
}

/* --- Loading --- */

#define PLAIN "sources: {in: {type: counter, count: 1}}\nsinks: {out: {type: print, from: in}}"

TEST(a_folder_may_be_a_kubernetes_volume)
{
    shell(test_printf("cd '%s' && mkdir -p volume/..2026 && cd volume && cp '%s' ..2026\n"
                      "ln -s ..2026 ..data && ln -s ..data/counter.so . && touch notes .hidden.so",
                      test_dir(), built("examples/plugins/counter.so")));
    test_write_file("config.yaml", "plugin: {path: [volume, volume/counter.so]}");
    assert_contains(run_pipeline(PLAIN), "row 1");
}

static const struct {
    const char *fault, *setting, *value, *pipeline, *error;
} bad_setups[] = {
    {"version", .error = "probe.so: it was built for ABI version 2, but this Runnel has version 1"},
    {"newer", .error = "probe.so: it was built for a newer Runnel"},
    {"small", .error = "its structs are smaller than those of ABI version 1"},
    {"built_in", .error = "the sink \"print\": a built-in one has that name"},
    {"taken", .error = "lines.so has a sink named \"lines\" too"},
    {"stray", .error = "the sink \"probe\": it cannot have \"read\""},
    {"no_plan", .error = "the source \"probe\": it needs \"plan\""},
    {"type", .error = "the function \"same\": returns: "},
    {"option", .error = "the option name \"batch_size\" is taken"},
    {"default", .error = "its default: \"number\" must be a whole number"},
    {"offset", .error = "the option \"pause\": its offset"},
    {NULL, "PLUGIN__PATH", "lost.so",
     .error = "RUNNEL__PLUGIN__PATH: cannot load plugins from lost.so: No such file"},
    {NULL, "PLUGIN__PATH", "pipeline.yaml", .error = "cannot load the plugin ./pipeline.yaml: "},
    {NULL, "PLUGIN__PATH", NULL, .error = "or add its plugin to the setting plugin.path"},
    {NULL, "PLUGIN__PAHT", "x", .error = "unknown key \"paht\"; did you mean \"path\"?"},
    {NULL, "PLUGIN_DRAIN_BUDGET_SECS", "60",
     .error = "\"plugin_drain_budget_secs\" is not supported"},
    {NULL, "PLUGIN__SIDE_OUTPUT_IDS", "taly", .error = "side output named \"taly\"; did you mean"},
    {NULL, "PLUGIN__PREPROCESSOR_OPTIONS__X__Y", "z", .error = "has a preprocessor named \"x\""},
    {NULL, "PLUGIN__PREPROCESSOR_IDS", "variables", "${LOST}",
     "pipeline.yaml: preprocessor \"variables\": the variable PIPELINE_LOST is not set"},
    {NULL, "PLUGIN__SIDE_OUTPUT_IDS", "tally",
     "sources: {a: {type: counter}, b: {type: counter}}\nsinks: {out: {type: print, from: a}}",
     "node \"b\": nothing reads this source"},
    {.pipeline = "sources: {in: {type: counter}}\nsinks: {out: {type: tally, from: in}}",
     .error = "unknown sink type \"tally\""},
    {.pipeline = "sources: {in: {type: conuter}}\nsinks: {out: {type: print, from: in}}",
     .error = "did you mean \"counter\"?"},
    {.pipeline = "{apiVersion: runnel.dev/v1alpha1, kind: Pipeline, metadata: {name: p}, spec: {\n"
                 "configOverride: {plugin: {path: .}},\n"
                 "sources: {in: {type: counter}}, sinks: {out: {type: print, from: in}}}}",
     .error = "configOverride cannot set \"plugin.path\""},
};

TEST_EACH(a_bad_setup_is_named, bad_setups)
{
    use_plugins();
    if (row->fault)
        ck_assert_int_eq(setenv("PROBE_FAULT", row->fault, 1), 0);
    if (row->setting)
        configure(row->setting, row->value);

    struct process *worker = start_pipeline(row->pipeline ? row->pipeline : PLAIN);
    assert_contains(process_err(assert_exit(worker, EXIT_FAILED)), row->error);
}

static const struct {
    const char *code, *error;
} bad_libraries[] = {
    {"int other;", "bad.so: it does not export runnel_plugin_entry"},
    /* The worker has a function of this name, and lends it to nobody. */
    {"int clock_now(void); int runnel_plugin_entry(void) { return clock_now(); }",
     "bad.so: undefined symbol: clock_now"},
};

TEST_EACH(a_library_that_is_no_plugin_is_named, bad_libraries)
{
    shell(test_printf("cc -shared -fPIC -o '%s' '%s'", test_path("bad.so"),
                      test_write_file("bad.c", row->code)));
    configure("PLUGIN__PATH", "bad.so");
    assert_contains(process_err(assert_exit(start_pipeline(PLAIN), EXIT_FAILED)), row->error);
}
