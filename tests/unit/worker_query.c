#include "tests/unit/worker_query.h"

#include <stdlib.h>

#include "worker/sql/statement.h"

static struct sql_statement *keeper;

static void free_keeper(void)
{
    sql_free(keeper);
}

/* The instance lasts while any statement does, and opening it takes longer than most queries. */
static void keep_duckdb_open(void)
{
    static const struct doc text = {DOC_STRING, .text = "FROM t", .size = 6};

    if (!keeper) {
        keeper = assert_ok(sql_parse(&text, &err));
        atexit(free_keeper);
    }
}

static bool collect(void *out, struct batch *batch, struct error *err)
{
    (void)err;
    rows_write(out, batch);
    return true;
}

const char *query_run(const char *sql, struct batch **batches, size_t count, struct error *err)
{
    keep_duckdb_open();

    struct sql_statement *statement = sql_parse(doc_string(test_arena(), sql), err);
    struct batch_builder output = {0};
    struct buf *out = test_buf();
    const struct field *schema;
    struct field columns;

    bool ok = statement &&
              sql_prepare(statement, &batches[0]->schema, test_arena(), &columns, err) &&
              (schema = schema_with_op(test_arena(), &columns, err));
    if (ok)
        batch_builder_init(&output, schema, SIZE_MAX);
    for (size_t i = 0; i < count; i++) {
        ok = ok && sql_run(statement, 0, batches[i], &output, collect, out, err);
        batch_release(batches[i]);
    }
    batch_builder_destroy(&output);
    sql_free(statement);
    return ok ? buf_text(out) : NULL;
}

const char *query_run_on(const char *sql, const struct field *schema, const char *lines,
                         struct error *err)
{
    return query_run(sql, &(struct batch *){rows_parse(schema, lines)}, 1, err);
}

const char *query_value(const char *expression, const char *type_map, const char *line,
                        struct error *err)
{
    const char *head = "{\"v\":", *tail = ",\"_gs_op\":\"i\"}\n";
    const char *row = query_run_on(test_printf("SELECT %s AS v FROM t", expression),
                                   rows_schema(type_map), line, err);

    return row ? test_printf("%.*s", (int)(strlen(row) - strlen(head) - strlen(tail)),
                             row + strlen(head))
               : NULL;
}
