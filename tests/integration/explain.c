/* What the worker says about pipelines before they run: `validate --explain` and `schema`. */
#include <glob.h>

#include "tests/support/worker.h"

TEST(explain_draws_the_graph_and_lists_the_columns)
{
    test_write_file("in.json", "{\"id\": 1, \"tags\": [{\"zoë\": 1.5}]}\n");
    test_write_file(
        "pipeline.yaml",
        "sources: {in: {type: file, path: in.json, format: json, primary_key: id}}\n"
        "transforms:\n"
        "  a: {type: handler, from: in, primary_key: id, url: 'http://me:hush@127.0.0.1/?hush',\n"
        "      parallelism: 2, on_error: skip, schema_override: {tags: null}}\n"
        "  both: {type: sql, primary_key: id, sql: SELECT id FROM a UNION ALL SELECT id FROM "
        "\"in\"}\n"
        "sinks: {out: {type: blackhole, from: both}}");

    const char *out = process_out(assert_exit(runnel("validate", "--explain"), EXIT_DONE));
    assert_contains(out,
                    "in (file source)\n"
                    "├─ a (handler transform, 1 of 2 lanes in use)\n"
                    "│  └─ both (sql transform)\n"
                    "│     └─ out (blackhole sink)\n"
                    "└─ both (see above)\n",
                    "in (file source)\n"
                    "  key: id\n"
                    "  columns:\n"
                    "    id       int64\n"
                    "    tags     list\n"
                    "      item   struct\n"
                    "        zoë  float64\n"
                    "    _gs_op   string   not null\n",
                    "both (sql transform)\n  from: a, in\n");
    assert_lacks(out, "hush");
    assert_exit(runnel("run", "--explain"), EXIT_USAGE);
}

#define SOURCE(keys) "sources: {a: {type: kafka, topic: t, " keys "}}\n"
#define SINK(keys)   "sinks: {z: {type: print, from: a, " keys "}}\n"
#define MANIFEST     "apiVersion: runnel.dev/v1alpha1\nkind: Pipeline\nmetadata: {name: p}\nspec:\n"

static const struct {
    const char *yaml, *verdict;
} files[] = {
    {"name: turbo\njob: true\nanchors: [1]\n" SOURCE("data_format: JSON, batch_size: '5'")
         SINK("batch_flush_interval: 1m 30s, on_error: null"),
     "valid"},
    {SOURCE("connection: {brokers: b}") SINK(""), "valid"},
    {"sources: {a: {type: counter, options: {count: 1}}}\n" SINK(""), "valid"},
    {SOURCE(""), "'sinks' is a required"},
    {SOURCE("topics: t") SINK(""), "'topics' was unexpected"},
    {SOURCE("data_format: xml") SINK(""), "'xml' is not valid"},
    {SOURCE("include_metadata: maybe") SINK(""), "'maybe' is not valid"},
    {SOURCE("parallelism: 65") SINK(""), "greater than the maximum of 64"},
    {SOURCE("connection: {broker: b}") SINK(""), "'broker' was unexpected"},
    {SOURCE("from: z") SINK(""), "does not allow 'z'"},
    {SOURCE("") SINK("batch_flush_interval: 5"), "5 is not of type"},
    {SOURCE("") "sinks: {z: {type: print}}", "'from' is a required"},
    {SOURCE("") "sinks: {z: {type: postgress, from: a}}", "'postgress' is not one of"},
    {SOURCE("") SINK("") "transform: {}", "'transforms' is a dependency"},
    {SOURCE("") SINK("") "transforms: {t: {type: sql, sql: s}}", "'primary_key' is a required"},
    {SOURCE("") SINK("") "functions: {f: {type: http, arguments: []}}", "'returns' is a required"},
    {"sources: {a: {type: counter, cuont: 1}}\n" SINK(""), "'cuont' was unexpected"},
    {MANIFEST "  " SOURCE("") "  " SINK("") "  configOverride:\nanchors: {}", "valid"},
    {SOURCE("") SINK("") "transforms: {h: {type: handler, from: a, primary_key: id,\n"
                         "  one_row_per_request: 'Yes'}}",
     "valid"},
    {MANIFEST "  " SOURCE("") "  " SINK("") "  job: true", "'job' was unexpected"},
    {MANIFEST "  sources: {a: {type: kafka}}\n  " SINK(""), "'topic' is a required"},
};

static const char *verdict_on(const char *verdicts, const char *path)
{
    const char *line = strstr(verdicts, test_printf("%s: ", path));

    ck_assert_ptr_nonnull(line);
    line += strlen(path) + 2;
    return arena_strndup(test_arena(), line, strcspn(line, "\n"));
}

TEST(the_schema_accepts_every_example_and_refuses_mistakes)
{
    const char **argv = NULL;
    size_t count = 0;
    glob_t examples;

    configure("PLUGIN__PATH", built("examples/plugins"));
    const char *start[] = {
        test_printf("%s/.deps/jsonschema/python/bin/python", test_root()),
        test_printf("%s/tests/support/schema_judge.py", test_root()),
        test_write_file("schema.json", process_out(assert_exit(runnel("schema"), EXIT_DONE))),
        test_printf("%s/crds/pipelines.yaml", test_root()),
    };
    for (size_t i = 0; i < COUNT_OF(start); i++)
        *ARENA_PUSH(test_arena(), argv, count) = start[i];
    for (size_t i = 0; i < COUNT_OF(files); i++)
        *ARENA_PUSH(test_arena(), argv, count) =
            test_write_file(test_printf("%zu.yaml", i), files[i].yaml);
    ck_assert_int_eq(glob(test_printf("%s/deploy/examples/{*,*/pipeline}.yaml", test_root()),
                          GLOB_BRACE, NULL, &examples),
                     0);
    for (size_t i = 0; i < examples.gl_pathc; i++)
        if (!strstr(examples.gl_pathv[i], ".test."))
            *ARENA_PUSH(test_arena(), argv, count) = examples.gl_pathv[i];
    *ARENA_PUSH(test_arena(), argv, count) = NULL;

    const char *verdicts = process_out(assert_exit(process_start(argv, ""), EXIT_DONE));
    const char **path = argv + COUNT_OF(start);
    for (size_t i = 0; *path; i++, path++)
        if (i < COUNT_OF(files) && !text_equal(files[i].verdict, "valid"))
            assert_contains(verdict_on(verdicts, *path), files[i].verdict);
        else
            assert_text(verdict_on(verdicts, *path), "valid");
    globfree(&examples);
}
