/* The Arrow C Data Interface, with our own exports standing in for another library's arrays. */
#include <stdlib.h>

#include "tests/support/worker.h"
#include "tests/unit/worker_rows.h"
#include "worker/arrow/foreign.h"

#define EVERY_TYPE                                                                                 \
    "{a: boolean, b: int8, c: uint64, d: float32, e: 'decimal(20,4)', f: 'decimal(50,2)', "        \
    "g: 'decimal(100,3)', h: u256, i: i256, j: binary, k: date32, l: time32, m: time64, "          \
    "n: 'timestamp(ns)', o: string}"

static void assert_type_survives(const struct field *field)
{
    struct ArrowSchema schema;
    struct field back;

    field_export(field, &schema);
    assert_ok(field_import(test_arena(), &schema, &back, &err));
    schema.release(&schema);
    ck_assert(field_equal(field, &back));
}

TEST(every_type_comes_back_as_it_went)
{
    struct field *odd = ARENA_NEW(test_arena(), struct field, 1);

    assert_type_survives(rows_schema(EVERY_TYPE));
    assert_type_survives(rows_infer(rows_random(50)));
    *odd = (struct field){.name = "", .type = TYPE_STRUCT, .is_union = true};
    field_make_map(test_arena(), field_add(test_arena(), odd, "map", TYPE_MAP));
    field_add(test_arena(), odd, "fixed", TYPE_FIXED_BINARY)->size = 20;
    field_add(test_arena(), odd, "zoned", TYPE_TIMESTAMP)->is_utc = true;
    assert_type_survives(odd);
}

TEST(a_type_that_no_stream_carries_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {"U", "LargeUtf8"},           {"tDs", "Duration"},
        {"d:10,-2", "Decimal"},       {"d:5,1,256", "128"},
        {"?", "not an Arrow format"}, {"ts", "not an Arrow format"},
        {"+l", "of children"},        {"w:0", "not an Arrow format"},
    };
    struct field field;
    struct error err;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert(!field_import(test_arena(), &(struct ArrowSchema){cases[i][0], .name = ""},
                                &field, &err));
        assert_contains(error_format(&err).text, cases[i][1]);
    }
}

TEST(a_batch_crosses_both_ways_without_a_copy)
{
    const struct field *schema = rows_schema("{id: int64, name: string}");
    struct batch *batch = rows_parse(schema, json("{'id':1,'name':'a','_gs_op':'d'}\n{'id':2}\n"));
    const void *ids = batch_column(batch, 0)->buffers[1],
               *text = batch_column(batch, 1)->buffers[2];
    const char *before = rows_text(batch);
    struct ArrowArray array;

    batch_export(batch, &array);
    batch_release(batch);
    batch = assert_ok(batch_import(schema, schema, &array, NULL, &err));
    ck_assert_ptr_eq(batch_column(batch, 0)->buffers[1], ids);
    ck_assert_ptr_eq(batch_column(batch, 1)->buffers[2], text);
    assert_text(rows_text(batch), before);
    batch_release(batch);
}

TEST(a_column_that_is_moved_out_outlives_the_rest)
{
    struct batch *batch = rows_parse(rows_schema("{id: int64}"), json("{'id':7}\n"));
    struct ArrowArray array, column;

    batch_export(batch, &array);
    batch_release(batch);
    column = *array.children[0];
    array.children[0]->release = NULL;
    array.release(&array);
    ck_assert_int_eq(ARRAY_AT(&column, int64_t, 0), 7);
    column.release(&column);
}

TEST(any_slice_of_nested_rows_reads_as_those_rows)
{
    const char *lines = rows_random(40);
    const struct field *schema = rows_infer(lines);
    struct batch *batch = rows_parse(schema, lines);

    for (int64_t first = 0; first <= 40; first++) {
        struct batch *expected = batch_slice(batch, first, MIN(13, 40 - first));
        struct ArrowArray array;

        batch_export(batch, &array);
        array.offset = first;
        array.length = expected->array.length;

        struct batch *slice = assert_ok(batch_import(schema, schema, &array, NULL, &err));
        assert_text(rows_text(slice), rows_text(expected));
        batch_release(slice);
        batch_release(expected);
    }
    batch_release(batch);
}

TEST(rows_without_an_op_get_their_inputs_or_are_inserts)
{
    const struct field *schema = rows_schema("{id: int64}");
    struct batch *input = rows_parse(schema, json("{'id':1,'_gs_op':'d'}\n{'id':2}\n"));
    struct field columns = *schema;
    struct ArrowArray array;
    struct error err;

    columns.child_count = 1;
    for (int i = 0; i < 3; i++) {
        batch_export(input, &array);
        array.children[1]->release(array.children[1]);
        free(array.children[1]);
        array.n_children = 1;
        array.length -= i == 2;

        struct batch *batch = batch_import(schema, &columns, &array, i ? input : NULL, &err);
        assert_contains(batch ? test_printf("%.2s", batch->ops) : err.message,
                        ((const char *[]){"ii", "di", "it made 1 rows of 2"})[i]);
        batch_release(batch);
    }
    batch_release(input);
}

TEST(a_union_with_two_values_is_refused)
{
    const struct field *schema = rows_schema("{a: int64, b: int64}");
    struct batch *batch = rows_parse(schema, json("{'a':1}\n{'b':2}\n{'a':3,'b':4}\n"));
    struct field either = *schema;
    struct ArrowArray array, out;

    either.is_union = true;
    either.child_count = 2;
    array = batch->array;
    array.n_children = 2;
    for (array.length = 2; array.length <= 3; array.length++) {
        struct ArrowArray lent;

        array_lend(&array, &lent);
        if (array.length == 2)
            assert_ok(array_import(&either, &lent, &out, &err));
        else
            assert_fails(array_import(&either, &lent, &out, &err), "more than one member");
        if (out.release)
            out.release(&out);
    }
    batch_release(batch);
}

static void count_release(struct ArrowArray *array)
{
    ++*(int *)array->private_data;
    array->release = NULL;
}

TEST(a_malformed_array_is_refused_and_released)
{
    const int32_t offsets[] = {0, 2}, backwards[] = {2, 0};
    const int64_t large[] = {1000, 0};
    const struct {
        struct field field;
        int64_t nulls, buffer_count;
        const void *buffers[3];
        const char *error;
    } cases[] = {
        {{.type = TYPE_UTF8}, 0, 3, {NULL, offsets, "\xff\xfe"}, "not UTF-8"},
        {{.type = TYPE_UTF8}, 0, 3, {NULL, backwards, "ab"}, "out of order"},
        {{.type = TYPE_UTF8}, 0, 3, {NULL, offsets, NULL}, "a buffer is missing"},
        {{.type = TYPE_UTF8}, 0, 2, {NULL, offsets}, "not laid out as a string"},
        {{.type = TYPE_UTF8, .precision = 80}, 0, 3, {NULL, offsets, "01"}, "not a decimal(80,0)"},
        {{.type = TYPE_INT64}, -1, 2, {"", large}, "it is NULL"},
        {{.type = TYPE_INT64}, 1, 2, {NULL, large}, "a buffer is missing"},
        {{.type = TYPE_DECIMAL128, .precision = 3}, 0, 2, {NULL, large}, "not a decimal(3,0)"},
        {{.type = TYPE_TIME32}, 0, 2, {NULL, &(int32_t){-1}}, "not a time"},
    };
    struct ArrowArray out;
    struct error err;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int releases = 0;
        struct ArrowArray array = {1,
                                   cases[i].nulls,
                                   .n_buffers = cases[i].buffer_count,
                                   .buffers = (const void **)cases[i].buffers,
                                   .release = count_release,
                                   .private_data = &releases};

        ck_assert(!array_import(&cases[i].field, &array, &out, &err));
        assert_contains(err.message, cases[i].error);
        ck_assert_int_eq(releases, 1);
    }
}
