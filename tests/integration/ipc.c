/* Arrow IPC, to and from pyarrow. */
#include <sys/stat.h>

#include "tests/support/files.h"
#include "worker/formats/ipc.h"
#include "worker/formats/json_encode.h"

/* That of the table in ipc_peer.py. */
static struct field peer_schema(void)
{
    static const struct field scalars[] = {
        {.type = TYPE_BOOL},
        {.type = TYPE_INT16},
        {.type = TYPE_UINT64},
        {.type = TYPE_FLOAT32},
        {.type = TYPE_DECIMAL128, .precision = 9, .scale = 2},
        {.type = TYPE_DECIMAL256, .precision = 50},
        {.type = TYPE_UTF8},
        {.type = TYPE_BINARY},
        {.type = TYPE_DATE32},
        {.type = TYPE_TIME32, .scale = 3},
        {.type = TYPE_TIME64, .scale = 6},
        {.type = TYPE_TIMESTAMP, .scale = 6, .is_utc = true},
        {.type = TYPE_TIMESTAMP},
        {.type = TYPE_FIXED_BINARY, .size = 2},
    };
    struct arena *arena = test_arena();
    struct field schema = {.name = "", .type = TYPE_STRUCT};

    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        struct field *field = ARENA_PUSH(arena, schema.children, schema.child_count);

        *field = scalars[i];
        field->name = test_printf("%c", (int)('a' + i));
        field->nullable = true;
    }

    struct field *item = field_make_list(arena, field_add(arena, &schema, "o", TYPE_LIST));
    item->type = TYPE_STRUCT;
    field_add(arena, item, "x", TYPE_INT64);
    field_make_map(arena, field_add(arena, &schema, "p", TYPE_MAP))->children[1].type =
        TYPE_FLOAT64;
    return schema;
}

TEST(pyarrow_and_the_worker_read_each_other)
{
    const char *const argv[] = {test_printf("%s/.deps/datafusion/python/bin/python", test_root()),
                                test_printf("%s/tests/support/ipc_peer.py", test_root()),
                                test_path("theirs"), test_path("ours"), NULL};
    struct field schema = peer_schema();
    struct buf *theirs = test_buf(), *ours = test_buf(), *text = test_buf();
    struct ArrowArray array;
    struct column table;

    ck_assert_int_eq(mkfifo(test_path("ours"), 0600), 0);
    struct process *peer = process_start(argv, "");
    wait_on(peer, strstr(process_out(peer), "written"));
    assert_ok(buf_add_file(theirs, test_path("theirs"), &err));

    column_init(&table, &schema);
    assert_ok(ipc_read(buf_str(theirs), &schema, table.children, &table.length, &err));
    column_finish(&table, &array);
    ck_assert_int_eq(array.length, 3);
    json_encode(text, &schema, &array, 2);
    assert_contains(buf_text(text), json("{'a':true,'b':-2,'c':18446744073709551615,'d':0.5,"),
                    json("'e':-1.25,"), json("'g':'zoë','h':'00ff','i':'1970-01-02',"),
                    json("'n':'6162','o':[{'x':1},null],'p':{'k':1.5}}"));

    ipc_write(ours, &schema, &array);
    append_bytes("ours", buf_str(ours));
    assert_exit(peer, 0);
    array.release(&array);
    column_destroy(&table);
}
