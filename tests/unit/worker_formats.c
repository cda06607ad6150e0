#include <time.h>

#include "tests/unit/worker_rows.h"
#include "worker/formats/calendar.h"
#include "worker/formats/json_decode.h"
#include "worker/formats/scalar.h"

/* `shown` is NULL where the text must be refused. */
static const struct {
    const char *type, *text, *shown;
} scalars[] = {
    {"int8", "-128", "-128"},
    {"int8", "128", NULL},
    {"int32", "1e3", "1000"},
    {"int32", "5.0", "5"},
    {"int32", "5.5", NULL},
    {"int32", "", NULL},
    {"int64", "-9223372036854775808", "-9223372036854775808"},
    {"int64", "9223372036854775808", NULL},
    {"uint8", "-1", NULL},
    {"uint64", "18446744073709551615", "18446744073709551615"},
    {"uint64", "18446744073709551616", NULL},
    {"float32", "0.1", "0.1"},
    {"float32", "1e39", NULL},
    {"float64", "3", "3.0"},
    {"float64", "0.30000000000000004", "0.30000000000000004"},
    {"float64", "-0", "-0.0"},
    {"float64", "0.0009", "0.0009"},
    {"float64", "999999999999999.9", "999999999999999.9"},
    {"float64", "1e15", "1e+15"},
    {"float32", "0.01", "0.01"},
    {"float32", "1.0000001", "1.0000001"},
    {"float32", "1000000", "1e+06"},
    {"float64", "NaN", "null"},
    {"float64", "0x10", NULL},
    {"boolean", "TRUE", "true"},
    {"boolean", "1", NULL},
    {"decimal(5,2)", "-.5", "-0.50"},
    {"decimal(5,2)", "1.2300", "1.23"},
    {"decimal(5,2)", "1.235", NULL},
    {"decimal(5,2)", "1000", NULL},
    {"decimal(5,2)", "12e-2", "0.12"},
    {"decimal(5,2)", "-", NULL},
    {"decimal", "1", "1.000000000"},
    {"binary", "0x00fF", "\"00ff\""},
    {"binary", "abc", NULL},
    {"date32", "2024-02-29", "\"2024-02-29\""},
    {"date32", "2023-02-29", NULL},
    {"time", "23:59:59.25", "\"23:59:59.250\""},
    {"time", "24:00:00", NULL},
    {"timestamp", "1969-12-31 23:59:59.999999", "\"1969-12-31T23:59:59.999999\""},
    {"timestamp", "2024-01-01T00:30:00+01:00", "\"2023-12-31T23:30:00\""},
    {"timestamp(ms)", "1700000000123", "\"2023-11-14T22:13:20.123\""},
    {"timestamp(ms)", "2024-01-01T00:00:00.0001", NULL},
    {"timestamp(ns)", "9999-01-01T00:00:00", NULL},
};

TEST_EACH(a_value_fits_exactly_or_is_refused, scalars)
{
    struct batch_builder builder;

    batch_builder_init(&builder, rows_schema(test_printf("v: %s", row->type)), 1);
    if (row->shown) {
        assert_ok(scalar_parse(builder.root.children, str_from(row->text), &err) &&
                  batch_builder_end_row(&builder, OP_INSERT, 0, &err));
        assert_text(rows_finish(&builder),
                    test_printf("{\"v\":%s,\"_gs_op\":\"i\"}\n", row->shown));
    } else {
        assert_fails(scalar_parse(builder.root.children, str_from(row->text), &err), row->text,
                     row->type);
    }
    batch_builder_destroy(&builder);
}

TEST(timestamps_agree_with_the_c_library)
{
    struct buf *text = test_buf();

    for (int round = 0; round < 5000; round++) {
        time_t seconds = test_random_between(-30610224000, 253402300799); /* years 1000 to 9999 */
        char expected[32];
        struct tm parts;
        int64_t parsed;
        bool has_zone;

        strftime(expected, sizeof(expected), "%FT%T", gmtime_r(&seconds, &parts));
        buf_clear(text);
        timestamp_format(text, seconds * 1000, 3);
        assert_text(buf_text(text), expected);
        ck_assert(timestamp_parse(str_from(expected), 0, &parsed, &has_zone));
        ck_assert_int_eq(parsed, seconds);
    }
}

TEST(json_is_matched_by_name_and_coerced)
{
    const struct field *schema = rows_schema("{n: int32, s: string}");
    struct json_decoder *decoder = json_decoder_new(schema, false);
    static const char *const lines[] = {
        "{\"s\":\"a\\u00e9\",\"n\":\"12\",\"extra\":{\"n\":[1]}}",
        "{\"n\":1,\"n\":2,\"s\":{\"k\": [true]},\"_gs_op\":\"d\"}",
        " {\"s\":1.50} ",
    };
    struct batch_builder builder;

    batch_builder_init(&builder, schema, 10);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_ok(json_decode(decoder, str_from(lines[i]), &builder.root, &err) &&
                  batch_builder_end_row(&builder, OP_UPDATE, 0, &err));
    assert_text(rows_finish(&builder), "{\"n\":12,\"s\":\"a\xc3\xa9\",\"_gs_op\":\"u\"}\n"
                                       "{\"n\":2,\"s\":\"{\\\"k\\\": [true]}\",\"_gs_op\":\"d\"}\n"
                                       "{\"n\":null,\"s\":\"1.50\",\"_gs_op\":\"u\"}\n");

    assert_fails(json_decode(decoder, str_from("{\"n\":[1]}"), &builder.root, &err), "key \"n\"",
                 "an array is not a valid int32");
    batch_builder_abandon_row(&builder);
    assert_ok(json_decode(decoder, str_from("{\"_gs_op\":\"x\"}"), &builder.root, &err));
    assert_fails(batch_builder_end_row(&builder, OP_INSERT, 0, &err), "must be i, u or d");
    batch_builder_destroy(&builder);
    json_decoder_free(decoder);
}

static const struct {
    const char *sampled, *late;
} late_values[] = {
    {"1", "\"00501\""},
    {"1", "1.5"},
    {"0.5", "9007199254740993"},
    {"true", "1"},
};

TEST_EACH(a_late_value_that_an_inferred_type_would_alter_is_refused, late_values)
{
    const struct field *schema = rows_infer(test_printf("{\"v\":%s}", row->sampled));
    struct json_decoder *decoder = json_decoder_new(schema, true);
    struct batch_builder builder;

    batch_builder_init(&builder, schema, 1);
    assert_fails(
        json_decode(decoder, str_from(test_printf("{\"v\":%s}", row->late)), &builder.root, &err),
        "key \"v\"", "is not a valid");
    batch_builder_destroy(&builder);
    json_decoder_free(decoder);
}
