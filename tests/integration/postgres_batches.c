/* A batch has the effect of its rows applied one by one, or none at all. */
#include "tests/support/postgres.h"

#define KEYED       "type: postgres, schema: public, table: t, primary_key: id, "
#define UNAVAILABLE "__debezium_unavailable_value"

static const char *load(const char *lines, const char *keys)
{
    assert_exit(start_rows(lines, test_printf(KEYED "%s", keys)), EXIT_DONE);
    return sql("SELECT * FROM t ORDER BY id");
}

struct stored {
    bool exists;
    int a, b, text; /* `text` is the number of the change that set it, or 0 for NULL */
};

static bool always(struct stored new, struct stored old)
{
    return (void)new, (void)old, true;
}

static bool never(struct stored new, struct stored old)
{
    return !always(new, old);
}

static bool a_rises(struct stored new, struct stored old)
{
    return new.a > old.a;
}

static bool a_holds_and_b_moves(struct stored new, struct stored old)
{
    return new.a >= old.a &&new.b != old.b;
}

static const struct {
    const char *keys;
    bool (*replaces)(struct stored new, struct stored old);
} policies[] = {
    {"on_conflict: update", always},
    {"on_conflict: nothing", never},
    {"update_where: {a: '>'}", a_rises},
    {"update_where: {a: '>=', b: '!='}", a_holds_and_b_moves},
};

TEST_EACH(random_changes_match_a_model, policies)
{
    struct buf *changes = test_buf(), *expected = test_buf();
    struct stored model[40] = {0};

    for (int change = 1; change <= 1000; change++) {
        struct stored *old = &model[test_random() % COUNT_OF(model)];
        struct stored new = {true, (int)(test_random() % 9), (int)(test_random() % 3), change};
        char op = "iuuuuuud"[test_random() % 8];
        bool has_gap = test_random() % 3 == 0;

        buf_printf(changes, "{'id':%td,'a':%d,'b':%d,'text':'%s','_gs_op':'%c'}\n", old - model,
                   new.a, new.b, has_gap ? UNAVAILABLE : pg_number(change).text, op);
        new.text = has_gap ? old->text : change;
        if (op == 'd')
            *old = (struct stored){0};
        else if (!old->exists || row->replaces(new, *old))
            *old = new;
    }
    for (size_t id = 0; id < COUNT_OF(model); id++)
        if (model[id].exists)
            buf_printf(expected, "%zu|%d|%d|%s\n", id, model[id].a, model[id].b,
                       model[id].text ? pg_number(model[id].text).text : "NULL");
    assert_text(load(buf_text(changes), test_printf("batch_size: 170, %s", row->keys)),
                buf_text(expected));
}

TEST(on_conflict_nothing_keeps_the_first_row_of_a_batch)
{
    assert_text(load("{'id':2,'v':1}\n{'id':1,'v':2}\n{'id':2,'v':3}", "on_conflict: nothing"),
                "1|2\n2|1\n");
}

TEST(an_unavailable_value_is_never_cast_or_checked)
{
    sql("CREATE TABLE t (id int PRIMARY KEY, v int, doc jsonb NOT NULL, tags text[]);"
        "INSERT INTO t VALUES (1, 1, '[1]', '{a}')");
    assert_text(load("{'id':1,'v':2,'doc':'" UNAVAILABLE "','tags':['" UNAVAILABLE "']}", ""),
                "1|2|[1]|{a}\n");
}

static const struct {
    const char *type, *one, *other;
} equal_keys[] = {
    {"double precision", "0.0", "-0.0"},
    {"timestamp", "'2026-01-01 00:00:00.0000001'", "'2026-01-01 00:00:00.0000002'"},
    {"numeric(3,1)", "1.01", "1.02"},
};

TEST_EACH(keys_that_only_postgres_finds_equal_keep_their_order, equal_keys)
{
    sql("CREATE TABLE t (id %s PRIMARY KEY, v int)", row->type);
    load(test_printf("{'id':%s,'v':1}\n{'id':%s,'v':2}", row->one, row->other), "");
    assert_text(sql("SELECT v FROM t"), "2\n");
    assert_text(
        load(test_printf("{'id':%s,'v':3}\n{'id':%s,'_gs_op':'d'}", row->one, row->other), ""), "");
}

static const struct {
    const char *keys, *written;
} orders[] = {
    {"deduplicate: true", "1c 2b 3d\n"},
    {"deduplicate: false", "1c 2b 3a 3d\n"},
};

TEST_EACH(rows_are_written_in_key_order_in_one_transaction, orders)
{
    sql("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE seen (n serial, what text);"
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql"
        " AS 'BEGIN INSERT INTO seen (what) VALUES (NEW.id || NEW.v); RETURN NEW; END';"
        "CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()");
    load("{'id':3,'v':'a'}\n{'id':2,'v':'b'}\n{'id':1,'v':'c'}\n{'id':3,'v':'d'}", row->keys);
    assert_text(sql("SELECT string_agg(what, ' ' ORDER BY n) FROM seen GROUP BY xmin::text"),
                row->written);
}

TEST(a_backlog_is_joined_unless_the_table_is_slow)
{
    sql("CREATE TABLE t (id bigint PRIMARY KEY);"
        "CREATE TABLE slow (id bigint PRIMARY KEY CHECK (pg_sleep(0.21) IS NOT NULL))");
    use_postgres();
    configure("RECORD_BATCH_SIZE", "1");
    test_write_file("many.json", id_rows(1, 200));
    test_write_file("few.json", id_rows(1, 3));
    run_pipeline("sources:\n"
                 "  many: {type: file, path: many.json, format: json, mode: {type: bounded}}\n"
                 "  few: {type: file, path: few.json, format: json, mode: {type: bounded}}\n"
                 "sinks:\n"
                 "  quick: {from: many, " KEYED "}\n"
                 "  slow: {from: few, type: postgres, schema: public, table: slow}");
    assert_text(sql("SELECT count(*), count(DISTINCT xmin::text) < 200 FROM t"), "200|t\n");
    assert_text(sql("SELECT count(DISTINCT xmin::text) FROM slow"), "3\n");
}

static const char *const error_policies[] = {"on_error: fail", "on_error: skip"};

TEST_EACH(rows_may_swap_a_unique_value, error_policies)
{
    sql("CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE); INSERT INTO t VALUES (1, 'a'), (2, "
        "'b')");
    assert_text(load("{'id':2,'v':'c'}\n{'id':1,'v':'b'}\n{'id':2,'v':'a'}", *row), "1|b\n2|a\n");
}

TEST(a_refused_batch_takes_its_deletes_back)
{
    sql("CREATE TABLE t (id int PRIMARY KEY CHECK (id < 5)); INSERT INTO t VALUES (1)");
    assert_exit(start_rows("{'id':1,'_gs_op':'d'}\n{'id':5,'_gs_op':'i'}", KEYED), EXIT_FAILED);
    assert_text(sql("TABLE t"), "1\n");
}

TEST(refused_rows_are_isolated_on_one_connection)
{
    sql("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3), (4);"
        "CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v > 0) REFERENCES parent"
        "  INITIALLY DEFERRED, session int DEFAULT pg_backend_pid());"
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN"
        "  IF NEW.v = 2 THEN RAISE 'no twos'; END IF;"
        "  IF NEW.v = 3 THEN RAISE 'no threes' USING errcode = 'ZZ123'; END IF; RETURN NEW; END$$;"
        "CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()");

    const char *values[] = {"1", "0", "1", "x", "2", "3", "4", "9", "a\\u0000b", "1"};
    struct buf *rows = test_buf();
    for (size_t id = 0; id < COUNT_OF(values); id++)
        buf_printf(rows, "{'id':%zu,'v':'%s'}\n", id, values[id]);
    buf_add_text(rows, "{'id':null,'v':'1'}");

    const char *letters = process_out(assert_exit(
        start_rows(buf_text(rows),
                   KEYED "on_error: dead_letter}, letters: {type: print, from: pg.dead_letters"),
        EXIT_DONE));
    assert_text(sql("SELECT array_agg(id ORDER BY id) FROM t GROUP BY session"), "{0,2,6,9}\n");
    ck_assert_uint_eq(count_of(letters, "\n"), 7);
    assert_contains(letters, "check constraint", "invalid input syntax", "no twos", "no threes",
                    "foreign key", "NUL", "is null");
}

/* A trigger holds the sink between its two rows until the test is waiting for the first. */
TEST(a_deadlock_is_retried)
{
    sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0);"
        "CREATE SEQUENCE attempts; CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$"
        "BEGIN IF nextval('attempts') = 1 THEN"
        "  WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted"
        "    AND transactionid = pg_current_xact_id()::xid) LOOP PERFORM pg_sleep(0.01); END LOOP;"
        "END IF; RETURN NEW; END$$;"
        "CREATE TRIGGER hold BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 2)"
        "  EXECUTE FUNCTION hold()");
    sql("BEGIN; SET LOCAL deadlock_timeout = '1h'; UPDATE t SET v = 1 WHERE id = 2");

    struct process *worker = start_rows("{'id':2,'v':2}\n{'id':1,'v':2}", KEYED);
    wait_on(worker, sql_int("SELECT is_called::int FROM attempts") == 1);
    sql("UPDATE t SET v = 1 WHERE id = 1; COMMIT");
    assert_contains(process_err(assert_exit(worker, EXIT_DONE)), "40P01");
    assert_text(sql("TABLE t ORDER BY id"), "1|2\n2|2\n");
}

static const struct {
    const char *keys, *cause;
} mistakes[] = {
    {KEYED "update_where: {v: 'IS NULL OR 1 ='}", "no valid operator"},
    {KEYED "update_where: {vv: '>'}", "no column \"vv\""},
    {KEYED "update_where: [v]", "must be a map"},
    {KEYED "update_where: {v: '>'}, on_conflict: nothing", "needs \"on_conflict: update\""},
    {"type: postgres, schema: s, table: t, update_where: {v: '>'}", "needs a primary key"},
};

TEST(a_faulty_update_where_is_refused)
{
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_contains(
            process_err(assert_exit(start_rows("{'id':1,'v':1}", mistakes[i].keys), EXIT_FAILED)),
            "pipeline.yaml:2:", mistakes[i].cause);
}
