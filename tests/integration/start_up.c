/* What a pipeline does not use, it does not pay for. */
#include "tests/support/feed.h"

/* The files that a worker has mapped once its transform has passed a row on. */
static const char *libraries_with(const char *transform)
{
    struct process *worker = start_pipeline(
        test_printf(FED_STREAM "transforms: {step: {from: rows, primary_key: id, %s}}\n"
                               "sinks: {out: {type: print, from: step}}",
                    transform));

    feed_and_read(worker, "{'id':1}\n", 1);
    const char *maps = test_read_file(test_printf("/proc/%d/maps", worker->pid));
    assert_stop(worker, SIGTERM, EXIT_DONE);
    return maps;
}

TEST(no_runtime_or_plugin_is_loaded_unasked)
{
    const char *bin = runnel_path(), *plain = "type: sql, sql: SELECT * FROM rows";

    configure("RECORD_BATCH_INTERVAL_MS", "1");
    feed("");
    assert_lacks(libraries_with(plain), "wasmtime", "/plugins/");
    assert_contains(libraries_with(test_printf(
                        "type: wasm, module: {path: %s/build/examples/example.wasm}", test_root())),
                    "wasmtime");

    configure("PLUGIN__PATH",
              test_printf("%.*s/../examples/plugins", (int)(strrchr(bin, '/') - bin), bin));
    assert_contains(libraries_with("type: label, value: x"), "/plugins/label.so");
}
