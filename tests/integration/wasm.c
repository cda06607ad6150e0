/* WebAssembly modules in pipelines. tests/unit/worker_wasm.c has those that do not load. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/files.h"
#include "tests/support/guest.h"
#include "worker/formats/ipc.h"

#define EXAMPLE "build/examples/example.wasm"
#define SOURCE                                                                                     \
    "sources: {rows: {type: file, path: rows.json, format: json, mode: {type: bounded},"           \
    " primary_key: id}}\n"
#define PRINT_FROM(node) "sinks: {out: {type: print, from: " node "}}"
#define LIMITS           "timeout: 50ms, max_memory_mb: 1, max_stack_kb: 64"

static void link_checkout(void)
{
    ck_assert_int_eq(symlink(test_printf("%s/deploy", test_root()), test_path("deploy")), 0);
    ck_assert_int_eq(symlink(test_printf("%s/build", test_root()), test_path("build")), 0);
}

static struct process *start_transform(const char *keys)
{
    return start_pipeline(test_printf(
        SOURCE
        "transforms: {guest: {type: wasm, from: rows, primary_key: id, %s}}\n" PRINT_FROM("guest"),
        keys));
}

TEST(the_example_runs_on_one_compilation)
{
    link_checkout();
    setenv("RUNNEL_LOG", "debug", true);
    struct process *worker = assert_exit(runnel("deploy/examples/wasm/pipeline.yaml"), EXIT_DONE);

    assert_text(process_out(worker),
                json("{'id':1,'email':'***@example.com','score':26.0,'_gs_op':'i'}\n"
                     "{'id':2,'email':'****@example.org','score':null,'_gs_op':'i'}\n"
                     "{'id':3,'email':null,'score':201.0,'_gs_op':'i'}\n"));
    ck_assert_uint_eq(count_of(process_err(worker), "compiling the module"), 1);
}

TEST(a_module_from_a_config_map_makes_new_columns_and_the_rows_keep_their_ops)
{
    link_checkout();
    configure("WASM__CONFIG_MAPS_PATH", "build");
    test_write_file("rows.json", json("{'id':1,'amount':12.5,'_gs_op':'u'}\n"
                                      "{'id':2,'amount':null,'_gs_op':'d'}\n"));
    struct process *worker = start_transform("module: {config_map: examples, key: example.wasm},"
                                             " export: fees, schema: {id: int64, fee: float64}");

    assert_text(process_out(assert_exit(worker, EXIT_DONE)),
                json("{'fee':0.25,'id':1,'_gs_op':'u'}\n{'fee':null,'id':2,'_gs_op':'d'}\n"));
}

TEST(output_that_is_not_as_declared_is_never_skipped)
{
    link_checkout();
    test_write_file("rows.json", json("{'id':1,'amount':12.5}\n"));
    struct process *worker = start_transform("module: " EXAMPLE ", export: fees, on_error: skip,"
                                             " schema: {id: int64, fee: string}");

    assert_contains(process_err(assert_exit(worker, EXIT_FAILED)), "node \"guest\"",
                    "the module's output: column \"fee\": it is Float64, not Utf8");
}

TEST(a_download_is_retried_and_its_url_stays_secret)
{
    const char *module = guest_write("echo.wasm", GUEST_BASICS GUEST_TRANSFORM(GUEST_ECHO));
    const char *script = test_printf("%s/tests/support/download_server.py", test_root());
    struct process *server = process_start((const char *[]){script, module, NULL}, "");
    const char *sum = process_out(
        assert_exit(process_start((const char *[]){"/usr/bin/sha256sum", module, NULL}, ""), 0));

    wait_on(server, strchr(process_out(server), '\n'));
    const char *origin = test_printf("http://127.0.0.1:%ld", strtol(process_out(server), NULL, 10));
    test_write_file("rows.json", id_rows(1, 2));
    struct process *worker = start_transform(test_printf(
        "parallelism: 2, module: {url: '%s/latest?hunter2', sha256: '%.64s'}", origin, sum));

    assert_each_id_once(process_out(assert_exit(worker, EXIT_DONE)), 2);
    assert_contains(process_err(worker), "HTTP status 503");
    assert_lacks(process_err(worker), "hunter2");
    ck_assert_uint_eq(count_of(process_err(server), "GET /file"), 1);

    worker =
        start_transform(test_printf("module: {url: '%s/hunter2', sha256: '%.64s'}", origin, sum));
    assert_contains(process_err(assert_exit(worker, EXIT_FAILED)), origin, "HTTP status 404");
    assert_lacks(process_err(worker), "hunter2");
}

/* clang-format off */
#define PRINTING                                                                                   \
    "(import 'wasi_snapshot_preview1' 'fd_write' (func $fd_write (param i32 i32 i32 i32) "         \
    "(result i32)))" GUEST_BASICS                                                                  \
    "(data (i32.const 0) '\\08\\00\\00\\00\\06\\00\\00\\00hello\\n')"                              \
    "(func $hello (drop (call $fd_write (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 16))))"

TEST(each_lane_gets_rows_and_has_a_bounded_log)
{
    guest_write("loud.wasm", PRINTING GUEST_TRANSFORM("(local $i i32)"
        "(loop (call $hello) (local.tee $i (i32.add (local.get $i) (i32.const 1)))"
        "      (br_if 0 (i32.lt_u (i32.const 500))))" GUEST_ECHO));
    test_write_file("rows.json", id_rows(1, 300));
    struct process *worker = start_transform("module: loud.wasm, parallelism: 3");

    assert_each_id_once(process_out(assert_exit(worker, EXIT_DONE)), 300);
    ck_assert_uint_eq(count_of(process_err(worker), "\"guest\": the module printed: hello"), 300);
    ck_assert_uint_eq(count_of(process_err(worker), "the rest are left out"), 3);
}

/*
 * Passes its input on, unless that has "!!!" and the letter of a fault in it. An instance that has
 * trapped would trap from then on.
 */
#define ON(letter, fault)                                                                          \
    "(if (i32.eq (i32.load (local.get $at)) (i32.const 0x" letter "212121)) (then " fault "))"
static const char unruly[] =
    "(import 'wasi_snapshot_preview1' 'proc_exit' (func $exit (param i32)))"
    GUEST_BASICS "(data (i32.const 0) 'no thanks') (global $is_busy (mut i32) (i32.const 0))"
    "(func $dive (call $dive))"
    "(func $misbehave (param $at i32)"
        ON("61", "(loop (br 0))")
        ON("62", "(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) unreachable")
        ON("63", "(call $dive)")
        ON("64", "(loop (call $write (i32.const 0) (i32.const 65536)) (br 0))")
        ON("65", "(call $fail (i32.const 0) (i32.const 9))")
        ON("66", "(call $exit (i32.const 3))")
        ON("67", "(i32.store (i32.const 0x7fffffff) (i32.const 0))")
        ON("68", "(call $write (i32.const 131000) (i32.const 100))") ")"
    GUEST_TRANSFORM("(local $i i32)"
        "(if (global.get $is_busy) (then unreachable)) (global.set $is_busy (i32.const 1))"
        "(loop (call $misbehave (i32.add (local.get 0) (local.get $i)))"
        "      (local.tee $i (i32.add (local.get $i) (i32.const 1)))"
        "      (br_if 0 (i32.lt_u (local.get 1))))"
        "(global.set $is_busy (i32.const 0))" GUEST_ECHO);
/* clang-format on */

static const struct {
    const char *trigger, *message;
} runaways[] = {
    {"!!!a", "the module ran for more than 50 ms; look for an endless loop"},
    {"!!!b", "the module needs more than 1 MiB of memory"},
    {"!!!c", "in dive: it needs more than 64 KiB of stack; look for endless recursion"},
};

TEST_EACH(a_runaway_stops_the_pipeline_and_names_the_node, runaways)
{
    guest_write("unruly.wasm", unruly);
    test_write_file("rows.json", json(test_printf("{'id':1,'text':'%s'}\n", row->trigger)));
    struct process *worker = start_transform("module: unruly.wasm, " LIMITS);

    assert_contains(process_err(assert_exit(worker, EXIT_FAILED)), "node \"guest\"", row->message);
    assert_text(process_out(worker), "");
}

TEST(each_fault_becomes_a_dead_letter_and_the_other_rows_pass)
{
    struct buf *rows = test_buf();

    guest_write("unruly.wasm", unruly);
    for (int i = 0; i < 8; i++)
        buf_printf(rows, "{'id':%d,'text':'!!!%c'}\n{'id':%d,'text':'fine'}\n", -i, 'a' + i, i + 1);
    test_write_file("rows.json", json(buf_text(rows)));
    const char *printed = run_pipeline(
        SOURCE "transforms: {guest: {type: wasm, from: rows, primary_key: id, module: unruly.wasm,"
               " on_error: dead_letter, " LIMITS "}}\n"
               "sinks: {out: {type: print, from: guest},"
               " dead: {type: print, from: guest.dead_letters}}");

    ck_assert_uint_eq(count_of(printed, json("'text':'fine'")), 8);
    ck_assert_uint_eq(count_of(printed, json("'node':'guest'")), 8);
    assert_contains(printed, "ran for more than 50 ms", "needs more than 1 MiB of memory",
                    "needs more than 64 KiB of stack", "output is larger than 1 MiB",
                    "the module failed: no thanks", "exited with status 3",
                    "out of bounds memory access", "runnel.write bytes from outside its memory");
}

TEST(a_function_that_fails_follows_its_callers_on_error)
{
    guest_write("unruly.wasm", unruly);
    test_write_file("rows.json", json("{'id':1,'text':'!!!c'}\n"));
    const char *printed = run_pipeline(
        "functions: {risky: {type: wasm, arguments: [string], returns: string, export: transform,"
        " module: unruly.wasm, " LIMITS "}}\n" SOURCE
        "transforms: {query: {type: sql, primary_key: id, on_error: dead_letter,"
        " sql: 'SELECT id, risky(text) FROM rows'}}\n"
        "sinks: {out: {type: print, from: query}, dead: {type: print, from: query.dead_letters}}");

    assert_contains(printed, json("'node':'query'"), "risky", "needs more than 64 KiB of stack");
}

/* A module that answers any input with this stream of a column `id` that has two rows. */
static void write_constant_guest(void)
{
    struct field schema = {.type = TYPE_STRUCT};
    struct buf *stream = test_buf(), *escaped = test_buf();
    struct ArrowArray array;
    struct column rows;

    field_add(test_arena(), &schema, "id", TYPE_INT64);
    column_init(&rows, &schema);
    column_add_many(rows.children, (int64_t[]){1, 2}, rows.length = 2);
    column_finish(&rows, &array);
    ipc_write(stream, &schema, &array);
    array.release(&array);
    column_destroy(&rows);
    for (size_t i = 0; i < stream->size; i++)
        buf_printf(escaped, "\\%02x", (uint8_t)stream->data[i]);
    guest_write("constant.wasm",
                test_printf(GUEST_BASICS "(data (i32.const 0) '%s')" GUEST_TRANSFORM(
                                "(call $write (i32.const 0) (i32.const %zu))"),
                            buf_text(escaped), stream->size));
}

TEST(a_module_that_changes_the_number_of_rows_must_give_their_ops)
{
    write_constant_guest();
    test_write_file("rows.json", id_rows(1, 3));
    struct process *worker = start_transform("module: constant.wasm, on_error: skip");

    assert_contains(process_err(assert_exit(worker, EXIT_FAILED)),
                    "the module made 2 rows of 3, and gave them no _gs_op");
}
