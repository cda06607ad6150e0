/* What SQL does to whole columns at once, against the same done a row at a time. */
#include <unicode/ucasemap.h>

#include "common/json.h"
#include "tests/unit/worker_query.h"
#include "worker/arrow/gather.h"
#include "worker/sql/statement.h"

/* More than DuckDB takes in one vector. */
#define ROWS 2200

static bool keep(void *kept, struct batch *result, struct error *err)
{
    (void)err;
    ck_assert_ptr_null(*(struct batch **)kept);
    *(struct batch **)kept = batch_retain(result);
    return true;
}

/* The result, which must come in one batch. */
static struct batch *select_from(struct batch *input, const char *sql, struct error *err)
{
    struct sql_statement *statement = sql_parse(doc_string(test_arena(), sql), err);
    struct batch_builder output;
    struct batch *result = NULL;
    struct field columns;

    ck_assert(statement && sql_prepare(statement, &input->schema, test_arena(), &columns, err));
    batch_builder_init(&output, schema_with_op(test_arena(), &columns, err), SIZE_MAX);
    bool ok = sql_run(statement, 0, input, &output, keep, &result, err);
    ck_assert_int_eq(ok, result != NULL);
    batch_builder_destroy(&output);
    sql_free(statement);
    return result;
}

/* Holds DuckDB open from one query to the next. */
static struct sql_statement *open_duckdb(void)
{
    return assert_ok(sql_parse(doc_string(test_arena(), "SELECT * FROM t"), &err));
}

TEST(columns_that_pass_through_are_as_if_duckdb_had_copied_them)
{
    static const struct {
        const char *from;
        bool shares;
    } cases[] = {
        {"t", true},
        {"(WITH c AS (SELECT * FROM t) SELECT *, id + 1 AS unused FROM c)", true},
        {"t WHERE id >= 0", true},
        {"t WHERE id < 2100", false},
        {"t WHERE id <> 2100", false},
        {"t WHERE big % 3 = 0", false},
        {"t, UNNEST(range(CASE id WHEN 2100 THEN 2 WHEN 2101 THEN 0 ELSE 1 END))", false},
        {"(SELECT * FROM t WHERE id % 2 = 0 UNION ALL SELECT * FROM t WHERE id % 3 = 0)", false},
    };
    static const char passed[] = "text AS renamed, id, items, big, text",
                      copied[] = "[text][1] AS renamed, [id][1] AS id, [items][1] AS items,"
                                 " [big][1] AS big, [text][1] AS text, [_gs_op][1] AS _gs_op";
    struct sql_statement *keeper = open_duckdb();
    const char *lines = rows_random(ROWS);
    struct batch *input = rows_parse(rows_infer(lines), lines);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct batch *result = assert_ok(
            select_from(input, test_printf("SELECT %s FROM %s", passed, cases[i].from), &err));
        struct batch *expected = assert_ok(
            select_from(input, test_printf("SELECT %s FROM %s", copied, cases[i].from), &err));

        assert_text(rows_text(result), rows_text(expected));
        ck_assert_mem_eq(result->ops, expected->ops, batch_rows(expected));
        ck_assert_ptr_null(expected->lender);
        ck_assert_int_eq(result->lender == input, cases[i].shares);
        batch_release(expected);
        batch_release(result);
    }
    batch_release(input);
    sql_free(keeper);
}

TEST(a_result_holds_and_counts_what_it_shares_and_has_its_ops_checked)
{
    struct sql_statement *keeper = open_duckdb();
    struct batch *input = rows_parse(rows_schema("{id: int32, op: string, bad: string}"),
                                     "{\"id\":1,\"op\":\"d\",\"bad\":\"ii\"}\n"
                                     "{\"id\":2,\"op\":\"u\",\"bad\":\"\"}\n");
    struct batch *result =
        assert_ok(select_from(input, "SELECT id, id * 2 AS twice, op AS _gs_op FROM t", &err));

    assert_fails(select_from(input, "SELECT id, bad AS _gs_op FROM t", &err), "not \"ii\"");
    ck_assert_ptr_eq(batch_column(result, 0)->buffers[1],
                     batch_column(input, field_find(input->schema, str_from("id")))->buffers[1]);
    ck_assert_uint_gt(result->bytes, input->bytes);
    batch_release(input);
    ck_assert_mem_eq(result->ops, "du", 2);
    assert_text(rows_text(result), "{\"id\":1,\"twice\":2,\"_gs_op\":\"d\"}\n"
                                   "{\"id\":2,\"twice\":4,\"_gs_op\":\"u\"}\n");
    batch_release(result);
    sql_free(keeper);
}

static bool count_part(void *parts, struct batch *part, struct error *err)
{
    (void)err;
    ck_assert_uint_lt(part->bytes, 4 * BATCH_FULL_BYTES);
    ++*(size_t *)parts;
    return true;
}

TEST(a_column_that_unnest_repeats_still_comes_in_parts)
{
    const char *sql = "SELECT text, unnest(range(20000)) AS n FROM t";
    struct sql_statement *statement = assert_ok(sql_parse(doc_string(test_arena(), sql), &err));
    struct batch *input =
        rows_parse(rows_schema("{text: string}"), test_printf("{\"text\":\"%500d\"}\n", 0));
    struct batch_builder output;
    struct field columns;
    size_t parts = 0;

    assert_ok(sql_prepare(statement, &input->schema, test_arena(), &columns, &err));
    batch_builder_init(&output, assert_ok(schema_with_op(test_arena(), &columns, &err)), SIZE_MAX);
    assert_ok(sql_run(statement, 0, input, &output, count_part, &parts, &err));
    ck_assert_uint_ge(parts, 3);
    batch_builder_destroy(&output);
    batch_release(input);
    sql_free(statement);
}

static void check_gathering(const struct field *schema, const char *lines)
{
    struct batch *batch = rows_parse(schema, lines);
    struct batch_builder gathered, copied;
    uint32_t rows[100];

    batch_builder_init(&gathered, schema, SIZE_MAX);
    batch_builder_init(&copied, schema, SIZE_MAX);
    for (size_t round = 0; round < 10; round++) {
        size_t count = round == 1 ? 0 : test_random() % COUNT_OF(rows);

        for (size_t i = 0; i < count; i++) {
            rows[i] = (i > 0 && round % 2 ? rows[i - 1] + 1 : test_random()) % batch_rows(batch);
            column_add_rows(&copied.root, &batch->array, rows[i], 1);
        }
        column_gather(&gathered.root, &batch->array, rows, count);
    }
    assert_text(rows_finish(&gathered), rows_finish(&copied));
    batch_builder_destroy(&gathered);
    batch_builder_destroy(&copied);
    batch_release(batch);
}

TEST(gathering_rows_is_copying_them_one_by_one)
{
    const char *lines = rows_random(200);

    check_gathering(rows_infer(lines), lines);
    check_gathering(rows_schema("{a: int8, b: int32, c: decimal, d: boolean}"),
                    "{\"a\":1,\"b\":2,\"c\":3.5,\"d\":true}\n{}\n"
                    "{\"a\":-4,\"b\":-5,\"c\":-6.5,\"d\":false}\n");
}

/* Mostly ASCII, of every length around those where the copying changes. */
static const char *random_words(void)
{
    char *text = arena_alloc(test_arena(), 40);

    for (size_t i = test_random() % 40; i-- > 0;)
        text[i] = (char)test_random_between(1, 127);
    return test_random() % 8 ? text : test_printf("%sÉß%s", text, test_random_text(5));
}

TEST(letter_case_is_what_icu_makes_of_each_row)
{
    UErrorCode code = U_ZERO_ERROR;
    UCaseMap *map = ucasemap_open("", 0, &code);
    struct buf *lines = test_buf(), *expected = test_buf();
    char mapped[256];

    for (size_t row = 0; row < ROWS; row++) {
        const char *text = random_words();

        if (test_random() % 10 == 0) {
            buf_add_text(lines, "{}\n");
            buf_add_text(expected, "{\"l\":null,\"u\":null,\"_gs_op\":\"i\"}\n");
            continue;
        }
        buf_add_text(lines, "{\"s\":");
        json_write_string(lines, str_from(text));
        buf_add_text(lines, "}\n");
        for (int is_upper = 0; is_upper < 2; is_upper++) {
            (is_upper ? ucasemap_utf8ToUpper : ucasemap_utf8ToLower)(map, mapped, sizeof(mapped),
                                                                     text, -1, &code);
            buf_add_text(expected, is_upper ? ",\"u\":" : "{\"l\":");
            json_write_string(expected, str_from(mapped));
        }
        buf_add_text(expected, ",\"_gs_op\":\"i\"}\n");
    }
    ucasemap_close(map);
    ck_assert(U_SUCCESS(code));

    /* DuckDB compares short strings with their padding, so the WHERE checks that. */
    assert_text(assert_ok(query_run_on("SELECT lower(s) AS l, upper(s) AS u FROM t"
                                       " WHERE s IS NULL OR s = concat(s, '')",
                                       rows_schema("{s: string}"), buf_text(lines), &err)),
                buf_text(expected));
}
