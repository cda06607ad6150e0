/*
 * Random schemas and rows, both ways against Apache's Python library. Each case is decoded, perhaps
 * under another reader's schema, and encoded again: as it is, and after SELECT *.
 */
#include <inttypes.h>

#include "common/json.h"
#include "tests/support/process.h"
#include "worker/formats/avro/encode.h"
#include "worker/formats/avro/plan.h"
#include "worker/formats/json_encode.h"
#include "worker/sql/statement.h"

#define CASES "300"

static const char *peer(const char *command, const char *seed, const char *input)
{
    const char *argv[] = {test_printf("%s/.deps/services/python/bin/python", test_root()),
                          "-B",
                          test_printf("%s/tests/support/avro_peer.py", test_root()),
                          command,
                          seed,
                          CASES,
                          NULL};

    return process_out(assert_exit(process_start(argv, input), 0));
}

static const struct avro_type *schema_of(const struct doc *example, const char *key)
{
    return assert_ok(avro_parse(test_arena(), str_from(doc_get_text(example, key)), &err));
}

static struct str from_hex(const struct doc *hex)
{
    char *bytes = arena_alloc(test_arena(), hex->size / 2 + 1);

    for (size_t i = 0; i < hex->size; i++)
        bytes[i / 2] = (char)((uint8_t)bytes[i / 2] << 4 | hex_digit(hex->text[i]));
    return (struct str){bytes, hex->size / 2};
}

/* Neither a message that is cut short nor one with a wrong byte leaves a trace in the rows. */
static void try_damaged(const struct avro_step *steps, struct str datum, struct batch_builder *rows)
{
    char *copy = memcpy(arena_alloc(test_arena(), datum.size), datum.data, datum.size);
    size_t at = test_random() % datum.size;
    struct error problem;

    assert_fails(avro_decode(steps, (struct str){copy, at}, &rows->root, &err), "ends too early");
    batch_builder_abandon_row(rows);

    copy[at] = (char)test_random();
    ck_assert(avro_decode(steps, (struct str){copy, datum.size}, &rows->root, &problem) ||
              problem.class == ERROR_BAD_ROW);
    batch_builder_abandon_row(rows);
}

static struct batch *decode(const struct doc *example)
{
    const struct avro_type *reader = schema_of(example, "reader");
    const struct doc *data = doc_get(example, "data");
    struct batch_builder rows;
    struct avro_plan plan;
    struct field columns;

    assert_ok(avro_columns(test_arena(), reader, &columns, &err));
    assert_ok(avro_compile(test_arena(), schema_of(example, "writer"), reader, &plan, &err));
    batch_builder_init(&rows, assert_ok(schema_with_op(test_arena(), &columns, &err)), SIZE_MAX);
    for (size_t i = 0; i < data->count; i++) {
        struct str datum = from_hex(doc_item(data, i));

        if (datum.size > 0)
            try_damaged(plan.steps, datum, &rows);
        assert_ok(avro_decode(plan.steps, datum, &rows.root, &err) &&
                  batch_builder_end_row(&rows, OP_INSERT, datum.size, &err));
    }
    struct batch *batch = assert_ok(batch_builder_finish(&rows, &err));
    batch_builder_destroy(&rows);
    return batch;
}

static void report(struct buf *out, const struct batch *batch)
{
    const struct avro_encoder *encoder =
        assert_ok(avro_encoder_new(test_arena(), batch->schema, "t", &(struct key){0}, &err));
    struct buf *message = test_buf();

    buf_add_text(out, "{\"schema\":");
    json_write_string(out, str_from(encoder->schema));
    buf_add_text(out, ",\"rows\":[");
    for (size_t row = 0; row < batch_rows(batch); row++) {
        buf_add_text(out, row > 0 ? "," : "");
        json_encode(out, batch->schema, &batch->array, row);
    }
    buf_add_text(out, "],\"data\":[\"");
    for (size_t row = 0; row < batch_rows(batch); row++) {
        buf_clear(message);
        assert_ok(avro_encode(encoder, 7, batch, row, message, &err));
        buf_add_text(out, row > 0 ? "\",\"" : "");
        for (size_t i = 0; i < message->size; i++)
            buf_printf(out, "%02x", (uint8_t)message->data[i]);
    }
    buf_add_text(out, "\"]}");
}

static bool report_rows(void *out, struct batch *batch, struct error *err)
{
    (void)err;
    report(out, batch);
    return true;
}

static void report_selected(struct buf *out, const struct doc *query, struct batch *batch)
{
    struct sql_statement *statement = assert_ok(sql_parse(query, &err));
    struct batch_builder rows;
    struct field columns;

    assert_ok(sql_prepare(statement, (const struct field *[]){batch->schema, batch->schema},
                          test_arena(), &columns, &err));
    batch_builder_init(&rows, assert_ok(schema_with_op(test_arena(), &columns, &err)), SIZE_MAX);
    assert_ok(sql_run(statement, 0, batch, &rows, report_rows, out, &err));
    batch_builder_destroy(&rows);
    sql_free(statement);
}

TEST(random_schemas_and_rows_go_both_ways_and_resolve)
{
    const char *seed = test_printf("%" PRIu64, test_random());

    /* With only one input, the columns would pass DuckDB by. */
    const struct doc *query = doc_string(test_arena(), "SELECT * FROM t UNION ALL SELECT * FROM u");
    struct sql_statement *keeps_duckdb_open = assert_ok(sql_parse(query, &err));
    struct str rest = str_from(peer("write", seed, "")), line;
    struct buf *results = test_buf();

    while (str_split(&rest, '\n', &line) && line.size > 0) {
        struct batch *batch = decode(assert_ok(doc_parse_json(test_arena(), line, &err)));

        buf_add_char(results, '[');
        report(results, batch);
        buf_add_char(results, ',');
        report_selected(results, query, batch);
        buf_add_text(results, "]\n");
        batch_release(batch);
    }
    sql_free(keeps_duckdb_open);
    peer("check", seed, buf_text(results));
}
