/* Arrow IPC against itself. tests/integration/ipc.c checks it against pyarrow. */
#include "common/alloc.h"
#include "tests/unit/worker_rows.h"
#include "worker/formats/ipc.h"

static struct buf *stream_of(const struct field *schema, const char *lines)
{
    struct batch *batch = rows_parse(schema, lines);
    struct buf *stream = test_buf();

    ipc_write(stream, schema, &batch->array);
    batch_release(batch);
    return stream;
}

/* From a copy of just that size, so that a sanitizer sees any read beyond it. */
static const char *read_back(struct str stream, const struct field *schema, struct error *err)
{
    char *copy = memcpy(xmalloc(MAX(stream.size, 1)), stream.data, stream.size);
    struct batch_builder builder;
    struct batch *batch = NULL;
    size_t rows;

    batch_builder_init(&builder, schema, SIZE_MAX);
    if (ipc_read((struct str){copy, stream.size}, schema, builder.root.children, &rows, err)) {
        while (builder.op->length < rows)
            column_add_str(builder.op, str_from("i"));
        batch_builder_end_rows(&builder, rows);
        batch = batch_builder_finish(&builder, err);
    }

    const char *text = batch ? rows_text(batch) : NULL;
    batch_release(batch);
    batch_builder_destroy(&builder);
    free(copy);
    return text;
}

TEST(nested_rows_come_back_as_they_went)
{
    const char *lines = rows_random(200);
    const struct field *schema = rows_infer(lines);
    struct batch *batch = rows_parse(schema, lines);

    assert_text(assert_ok(read_back(buf_str(stream_of(schema, lines)), schema, &err)),
                rows_text(batch));
    assert_text(assert_ok(read_back(buf_str(stream_of(schema, "")), schema, &err)), "");
    batch_release(batch);
}

static const struct {
    const char *written, *expected, *message;
} mismatches[] = {
    {"{a: int32}", "{a: int64}", "column \"a\": it is Int32, not Int64"},
    {"{a: uint8}", "{a: int8}", "it is UInt8, not Int8"},
    {"{a: binary}", "{a: string}", "it is Binary, not Utf8"},
    {"{a: 'decimal(9,2)'}", "{a: 'decimal(9,3)'}", "it is Decimal128(9, 2), not Decimal128(9, 3)"},
    {"{a: int8, b: int8}", "{a: int8}", "column \"b\" is not expected"},
    {"{a: int8}", "{a: int8, b: int8}", "column \"b\" is missing"},
};

TEST_EACH(another_schema_is_refused_by_column, mismatches)
{
    struct str stream = buf_str(stream_of(rows_schema(row->written), ""));

    assert_fails(read_back(stream, rows_schema(row->expected), &err), row->message);
}

TEST(a_bad_value_is_a_bad_row)
{
    const struct field *schema = rows_schema("{a: string}");
    struct buf *stream = stream_of(schema, "{\"a\":\"text\"}\n");

    *(char *)memmem(stream->data, stream->size, "text", 4) = '\xff';
    struct error refusal = assert_fails(read_back(buf_str(stream), schema, &err), "\"a\"", "UTF-8");
    ck_assert_int_eq(refusal.class, ERROR_BAD_ROW);
}

TEST(a_damaged_stream_is_read_within_its_bounds)
{
    static const uint8_t bytes[] = {0, 1, 8, 0x7f, 0x80, 0xff};
    const char *lines = rows_random(5);
    const struct field *schema = rows_infer(lines);
    struct buf *stream = stream_of(schema, lines);
    size_t whole = 0, refused = 0;
    struct error problem;

    for (size_t at = 0; at < stream->size; at++) {
        char was = stream->data[at];

        whole += at % 4 == 0 && read_back((struct str){stream->data, at}, schema, &problem);
        stream->data[at] = (char)test_random_item(bytes);
        refused += !read_back(buf_str(stream), schema, &problem);
        stream->data[at] = was;
    }
    ck_assert_uint_eq(whole, 2); /* a stream may end after any message */
    ck_assert_uint_gt(refused, stream->size / 10);
}
