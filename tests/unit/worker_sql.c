#include "tests/unit/worker_query.h"
#include "worker/sql/statement.h"

/* On the rows (1, [10, 20], update) and (2, [], delete). Single quotes stand for double ones. */
static const char *run_on_two(const char *sql, struct error *err)
{
    const char *lines = "{\"id\":1,\"l\":[10,20],\"_gs_op\":\"u\"}\n"
                        "{\"id\":2,\"l\":[],\"_gs_op\":\"d\"}\n";
    char *text = (char *)query_run_on(sql, rows_infer(lines), lines, err);

    for (char *c = text; c && (c = strpbrk(c, "\"\n"));)
        *c = *c == '"' ? '\'' : ' ';
    return text;
}

static const struct {
    const char *sql, *rows;
} queries[] = {
    {"SELECT id FROM t", "{'id':1,'_gs_op':'u'} {'id':2,'_gs_op':'d'} "},
    {"SELECT * FROM t WHERE id > 1", "{'id':2,'l':[],'_gs_op':'d'} "},
    {"SELECT _GS_OP, id FROM t WHERE id = 1", "{'_gs_op':'u','id':1} "},
    {"SELECT *, 'i' AS _gs_op FROM t WHERE id = 2", "{'id':2,'l':[],'_gs_op':'i'} "},
    {"SELECT * EXCLUDE (l, _gs_op) FROM t WHERE id = 2", "{'id':2,'_gs_op':'d'} "},
    {"SELECT _gs_op AS op FROM t WHERE id = 2", "{'op':'d','_gs_op':'d'} "},
    {"SELECT x.* FROM (SELECT id FROM t) x WHERE _gs_op = 'd'", "{'id':2,'_gs_op':'d'} "},
    {"WITH t AS (SELECT id + 1 AS n FROM t) SELECT n FROM t WHERE n = 3", "{'n':3,'_gs_op':'d'} "},
    {"SELECT a.b.c.id FROM a.b.c WHERE c.id = 2", "{'id':2,'_gs_op':'d'} "},
    {"SELECT unnest(l) AS n FROM t", "{'n':10,'_gs_op':'u'} {'n':20,'_gs_op':'u'} "},
    {"SELECT id FROM t WHERE false", ""},
    {"SELECT array_append([0.5::DECIMAL(38, 1)], id::DECIMAL(38, 0))[1] * 2 = 1 AS b FROM t",
     "{'b':true,'_gs_op':'u'} {'b':true,'_gs_op':'d'} "},
    {"SELECT id, 'a' AS b FROM t UNION ALL SELECT _gs_op, -id, NULL FROM t",
     "{'id':1,'b':'a','_gs_op':'u'} {'id':-1,'b':null,'_gs_op':'u'} "
     "{'id':2,'b':'a','_gs_op':'d'} {'id':-2,'b':null,'_gs_op':'d'} "},
    {"SELECT id, _gs_op FROM t WHERE id = 2 UNION ALL SELECT id, 'i' FROM t WHERE id = 1",
     "{'id':1,'_gs_op':'i'} {'id':2,'_gs_op':'d'} "},
    {"WITH c(n) AS (SELECT NULL FROM t WHERE id = 2) FROM c UNION ALL FROM c UNION ALL "
     "SELECT 'x' FROM c",
     "{'n':null,'_gs_op':'d'} {'n':null,'_gs_op':'d'} {'n':'x','_gs_op':'d'} "},
    {"SELECT id, u.n FROM t, UNNEST(t.l) AS u(n) WHERE n > 10", "{'id':1,'n':20,'_gs_op':'u'} "},
    {"SELECT u.* FROM t LEFT JOIN unnest(l) WITH ORDINALITY u(n, i) ON true",
     "{'n':10,'i':1,'_gs_op':'u'} {'n':20,'i':2,'_gs_op':'u'} {'n':null,'i':null,'_gs_op':'d'} "},
    {"SELECT a, b FROM t CROSS JOIN unnest(l) a JOIN LATERAL (SELECT unnest(l) AS b) ON a < b",
     "{'a':10,'b':20,'_gs_op':'u'} "},
    {"SELECT unnest(unnest([l, [id]])) AS n FROM t WHERE id = 1",
     "{'n':10,'_gs_op':'u'} {'n':20,'_gs_op':'u'} {'n':1,'_gs_op':'u'} "},
    {"SELECT s.*, s.b[2] AS c, m['k'] AS d FROM (SELECT {a: id, b: l} AS s, MAP {'k': id} AS m "
     "FROM t) WHERE s.a = 1",
     "{'a':1,'b':[10,20],'c':20,'d':1,'_gs_op':'u'} "},
    {"SELECT * EXCLUDE (t.l) REPLACE ('i' AS _gs_op) RENAME (id AS n) FROM t WHERE id = 2",
     "{'n':2,'_gs_op':'i'} "},
    {"SELECT list_transform(l[2:], (id, i) -> id + i + t.id) AS l FROM t WHERE id = 1",
     "{'l':[22],'_gs_op':'u'} "},
    {"SELECT \"N\", N AS Other FROM (SELECT ID AS \"N\", -Id AS N FROM T) WHERE n = -2 -- IT'S",
     "{'N':2,'other':-2,'_gs_op':'d'} "},
    {"SELECT now() > TIMESTAMP '2026-01-01' AND current_date = now()::DATE AS b FROM t WHERE id = "
     "2",
     "{'b':true,'_gs_op':'d'} "},
    {"SELECT 9007199254740993 AS a, 1e3 AS b, 'it''s' AS c FROM t WHERE id = 2",
     "{'a':9007199254740993,'b':1000.0,'c':'it's','_gs_op':'d'} "},
    {"SELECT MAP {id: l} AS m, '00112233-4455-6677-8899-aabbccddeeff'::UUID AS u FROM t WHERE id = "
     "1",
     "{'m':{'1':[10,20]},'u':'00112233-4455-6677-8899-aabbccddeeff','_gs_op':'u'} "},
};

TEST_EACH(a_query_carries_the_op_exactly_once, queries)
{
    assert_text(assert_ok(run_on_two(row->sql, &err)), row->rows);
}

#define BEYOND_ROW "needs more than the current row"

static const struct {
    const char *sql, *what, *why;
} refusals[] = {
    {"SELECT count(*) FROM t", "count()", BEYOND_ROW},
    {"SELECT max(id) AS id, 'i' AS _gs_op FROM t", "max()", BEYOND_ROW},
    {"SELECT geomean(id) AS id, 'i' AS _gs_op FROM t", "geomean()", BEYOND_ROW},
    {"SELECT id FROM t GROUP BY ALL", "GROUP BY", BEYOND_ROW},
    {"SELECT id FROM t GROUP BY ()", "GROUP BY", BEYOND_ROW},
    {"SELECT * FROM (SELECT DISTINCT id FROM t)", "DISTINCT", BEYOND_ROW},
    {"WITH c AS (SELECT id FROM t ORDER BY id) SELECT * FROM c", "ORDER BY", BEYOND_ROW},
    {"SELECT id FROM t OFFSET 1", "OFFSET", BEYOND_ROW},
    {"SELECT id FROM t USING SAMPLE 1", "sampling", BEYOND_ROW},
    {"SELECT * REPLACE (lag(id) OVER () AS id) FROM t", "window", BEYOND_ROW},
    {"SELECT id FROM t WHERE id = (SELECT min(id) FROM t)", "subquery", BEYOND_ROW},
    {"SELECT a.id FROM t a, t b", "JOIN", BEYOND_ROW},
    {"SELECT id FROM t EXCEPT SELECT id FROM t", "EXCEPT", BEYOND_ROW},
    {"WITH RECURSIVE r AS (FROM t UNION ALL FROM r) FROM r", "recursive", BEYOND_ROW},
    {"SELECT id FROM t UNION SELECT id FROM t", "UNION without ALL", "dedup"},
    {"FROM t UNION ALL FROM (FROM t UNION ALL FROM t LIMIT 1)", "LIMIT", BEYOND_ROW},
    {"SELECT id FROM t UNION ALL SELECT sum(id) FROM t", "sum()", "postgres_aggregate"},
    {"SELECT id FROM t UNION ALL SELECT id, l FROM t", "have 1 and 2 columns", NULL},
    {"SELECT MAP {1: 0.5::DECIMAL(38,18)} FROM t UNION ALL SELECT MAP {1: 1::DECIMAL(38,0)} FROM t",
     "no common type", "CAST"},
    {"SELECT id FROM t UNION ALL SELECT l FROM t", "UNION ALL, column \"id\"", NULL},
    {"FROM t JOIN (SELECT id FROM t) u USING (id)", "JOIN", "dynamic_table"},
    {"FROM t, LATERAL (SELECT id LIMIT 0)", "LIMIT", BEYOND_ROW},
    {"FROM t, LATERAL (SELECT max(id) AS m)", "max()", BEYOND_ROW},
    {"FROM t, unnest([(SELECT 1)])", "subquery", BEYOND_ROW},
    {"FROM t LEFT JOIN unnest(l) u(n) ON n > 1", "lateral join", "ON true"},
    {"FROM t WHERE unnest(l) = 1", "belongs in a select list", NULL},
    {"SELECT unnest(id) FROM t", "takes a list, not BIGINT", NULL},
    {"FROM t WHERE id", "true or false", NULL},
    {"SELECT json_serialize_plan('FROM t') FROM t", "no function", NULL},
    {"SELECT current_setting('threads') FROM t", "no function", NULL},
    {"SELECT unlist(l) FROM t", "no function", NULL},
    {"SELECT a FROM (SELECT id AS a, l AS a FROM t)", "several columns", NULL},
    {"SELECT _gs_op, 'i' AS _gs_op FROM t", "two columns", NULL},
    {"SELECT $1 FROM t", "parameter", "not supported"},
    {"SELECT 1", "must read a node", NULL},
    {"SELECT * FROM read_text('x')", "must read a node", NULL},
    {"SELECT * FROM runnel_input()", "must read a node", NULL},
    {"SELECT id FROM t; SET threads = 4", "exactly one SELECT", NULL},
    {"", "exactly one SELECT", NULL},
    {"SELECT idd FROM t", "no column \"idd\"", "did you mean \"id\""},
    {"SELECT id, id FROM t", "two columns", NULL},
    {"SELECT INTERVAL 1 DAY AS d FROM t", "column \"d\"", "CAST"},
    {"SELECT 1 AS _gs_op FROM t", "must be text", NULL},
    {"SELECT id, NULL::TEXT AS _gs_op FROM t", "not NULL", NULL},
    {"SELECT (id * 200)::TINYINT FROM t", "out of range", NULL},
};

TEST_EACH(a_query_is_refused_with_its_reason, refusals)
{
    assert_fails(run_on_two(row->sql, &err), row->what, row->why);
}

TEST(nested_rows_pass_through_in_order_across_vectors)
{
    const char *lines = rows_random(5000);

    assert_text(assert_ok(query_run_on("SELECT * FROM t", rows_infer(lines), lines, &err)), lines);
}

TEST(a_filter_keeps_nested_rows_whole)
{
    const char *lines = rows_random(5000);
    struct str rest = str_from(lines), line;
    struct buf *expected = test_buf();

    for (size_t id = 0; str_split(&rest, '\n', &line) && line.size > 0; id++)
        if (id % 7 != 0)
            buf_add(expected, line.data, line.size + 1);
    assert_text(assert_ok(query_run_on("FROM t WHERE id % 7 IN (1, 2, 3, 4, 5, 6, 9)",
                                       rows_infer(lines), lines, &err)),
                buf_text(expected));
}

/* Sparse and dense vectors in turn tempt DuckDB to hold the sparse ones back. */
TEST(a_long_in_list_keeps_rows_in_order)
{
    struct buf *lines = test_buf(), *expected = test_buf();

    for (int id = 0; id < 8000; id++) {
        bool matches = id % 100 == 0 || id / 2048 == 1;

        buf_printf(lines, "{\"id\":%d,\"k\":%d}\n", id, matches ? 1 : 99);
        if (matches)
            buf_printf(expected, "{\"id\":%d,\"_gs_op\":\"i\"}\n", id);
    }
    assert_text(
        assert_ok(query_run_on("SELECT id FROM t WHERE k IN (1, 3, 5, 7, 9, 11, 13)",
                               rows_schema("{id: int32, k: int32}"), buf_text(lines), &err)),
        buf_text(expected));
}

static const size_t batch_sizes[] = {1, 7, 2049, 5000};

/* With the padding, the larger batches give a result that has to be made in parts. */
TEST_EACH(branches_keep_the_order_of_their_rows_at_any_batch_size, batch_sizes)
{
    size_t rows = MIN(*row * 50, 5000), count = 0;
    struct buf *lines = test_buf(), *expected = test_buf();
    struct batch *batches[50];

    for (size_t id = 0; id < rows; id++) {
        buf_printf(lines, "{\"id\":%zu}\n", id);
        for (size_t n = id % 3 ? 1 : 0; n < 3 + id % 2; n++)
            buf_printf(expected, "{\"id\":%zu,\"n\":%zu,\"pad\":\"%0*d\",\"_gs_op\":\"i\"}\n", id,
                       n, n == 1 ? 2000 : 1, 0);
    }
    struct batch *all = rows_parse(rows_schema("{id: int32}"), buf_text(lines));
    for (size_t first = 0; first < rows; first += *row)
        batches[count++] = batch_slice(all, first, MIN(*row, rows - first));
    batch_release(all);
    assert_text(assert_ok(query_run(
                    "WITH c AS (SELECT id, 0 AS n FROM t WHERE id % 3 = 0 UNION ALL"
                    "  SELECT id, unnest([1, 2]) FROM t UNION ALL"
                    "  SELECT id, 3 FROM t WHERE id % 2 = 1)"
                    "SELECT id, n, repeat('0', CASE n WHEN 1 THEN 2000 ELSE 1 END) AS pad FROM c",
                    batches, count, &err)),
                buf_text(expected));
}

/* By then much of the result has been fetched, so the error comes from a fetch. */
TEST(an_error_late_in_a_large_result_is_not_taken_for_its_end)
{
    const char *lines = rows_random(5000);

    assert_fails(
        query_run_on("SELECT unnest(range(60)), CASE WHEN id = 4999 THEN error('late') END FROM t",
                     rows_infer(lines), lines, &err),
        "late");
}

TEST(every_flat_type_passes_through)
{
    const struct field *schema =
        rows_schema("{a: int8, b: uint64, c: float32, d: 'decimal(4,1)', e: 'decimal(9,2)',"
                    " f: 'decimal(18,0)', g: decimal, h: binary, i: date32, j: time,"
                    " k: timestamp(s), l: timestamp(ms), m: timestamp(ns), n: boolean}");
    const char *line =
        "{\"a\":-128,\"b\":18446744073709551615,\"c\":0.1,\"d\":-999.9,\"e\":-9999999.99,"
        "\"f\":-999999999999999999,\"g\":-99999999999999999999999999999.999999999,\"h\":\"00ff\","
        "\"i\":\"0001-01-01\",\"j\":\"23:59:59.999999\",\"k\":\"1969-12-31T23:59:59\","
        "\"l\":\"2024-02-29T00:00:00.001\",\"m\":\"2024-02-29T00:00:00.000000001\",\"n\":true,"
        "\"_gs_op\":\"i\"}\n";
    const char *copies = "SELECT [a][1] a, [b][1] b, [c][1] c, [d][1] d, [e][1] e, [f][1] f,"
                         " [g][1] g, [h][1] h, [i][1] i, [j][1] j, [k][1] k, [l][1] l, [m][1] m,"
                         " [n][1] n FROM t";

    assert_text(assert_ok(query_run_on("SELECT * FROM t", schema, line, &err)), line);
    assert_text(assert_ok(query_run_on(copies, schema, line, &err)), line);
}

static bool count_rows(void *total, struct batch *batch, struct error *err)
{
    (void)err;
    *(size_t *)total += batch_rows(batch);
    return true;
}

static const char *const late_faults[] = {
    "CASE WHEN id = 4999 THEN error('late') END",
    "CASE WHEN id = 4999 THEN 'x' ELSE 'i' END AS _gs_op",
};

/* The engine goes on to halve the batch, so whatever had been emitted would come twice. */
TEST_EACH(a_bad_row_leaves_nothing_emitted_however_large_the_result, late_faults)
{
    const char *lines = rows_random(5000);
    const char *sql = test_printf("SELECT repeat('x', 5000) AS big, %s FROM t", *row);
    struct sql_statement *statement = assert_ok(sql_parse(doc_string(test_arena(), sql), &err));
    struct batch *all = rows_parse(rows_infer(lines), lines), *good = batch_slice(all, 0, 4999);
    struct batch_builder output;
    struct field columns;
    size_t total = 0;

    assert_ok(sql_prepare(statement, &all->schema, test_arena(), &columns, &err));
    batch_builder_init(&output, assert_ok(schema_with_op(test_arena(), &columns, &err)), SIZE_MAX);
    struct error fault =
        assert_fails(sql_run(statement, 0, all, &output, count_rows, &total, &err), NULL);
    ck_assert_int_eq(fault.class, ERROR_BAD_ROW);
    ck_assert_uint_eq(total, 0);
    assert_ok(sql_run(statement, 0, good, &output, count_rows, &total, &err));
    ck_assert_uint_eq(total, 4999);

    batch_release(all);
    batch_release(good);
    batch_builder_destroy(&output);
    sql_free(statement);
}

TEST(each_run_sees_only_its_own_batch)
{
    const struct field *schema = rows_schema("{id: int8}");
    struct batch *batches[] = {rows_parse(schema, "{\"id\":1}\n{\"id\":2}\n"),
                               rows_parse(schema, "{}\n"), rows_parse(schema, "{\"id\":3}\n")};

    assert_text(assert_ok(query_run("SELECT id FROM t WHERE id IS DISTINCT FROM 1", batches,
                                    COUNT_OF(batches), &err)),
                "{\"id\":2,\"_gs_op\":\"i\"}\n{\"id\":null,\"_gs_op\":\"i\"}\n"
                "{\"id\":3,\"_gs_op\":\"i\"}\n");
}
