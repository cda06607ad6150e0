/* The JSON decoder's shortcuts must change no result and no error. */
#include <inttypes.h>

#include "common/alloc.h"
#include "tests/unit/worker_rows.h"
#include "worker/formats/json_decode.h"

/* The row or the error. The text is in a block of its own size, so that ASan sees any overrun. */
static const char *decode(struct json_decoder *decoder, struct batch_builder *rows, struct str text)
{
    char *copy = memcpy(xmalloc(text.size), text.data, text.size);
    struct error err;
    bool ok = json_decode(decoder, (struct str){copy, text.size}, &rows->root, &err) &&
              batch_builder_end_row(rows, OP_INSERT, 0, &err);

    free(copy);
    if (ok)
        return rows_finish(rows);
    batch_builder_abandon_row(rows);
    return test_printf("error: %s", err.message);
}

static bool is_error(const char *result)
{
    return text_starts_with(result, "error");
}

#define LONG_KEY "a key that is longer than any that the decoder would care to remember in full"

static const char *const members[][2] = {
    {"id", "12345"},
    {"name", "\"a name that takes two steps\""},
    {"nested", "{\"id\":1,\"name\":[{\"id\":2},{\"id\":3}]}"},
    {LONG_KEY, "1.5"},
    {"", "true"},
    {"_gs_op", "\"u\""},
    {"n\\u0061me", "\"é\\n\""},
    {"id", "null"},
    {"unknown", "{\"id\":0}"},
    {"ie", "7"},
};

/* Mostly the same members in the same order, with one byte in every third object damaged. */
static struct str random_object(struct buf *out)
{
    static const char damage[] = "{}[],:\" \\0e.-\n\xff";
    const char *space = test_random() % 8 ? "" : " ";

    buf_clear(out);
    for (size_t i = 0, count = test_random_between(5, 7); i < count; i++) {
        const char *const *member = test_random() % 8 ? members[i] : test_random_item(members);

        buf_printf(out, "%c%s\"%s\":%s%s", i ? ',' : '{', space, member[0], space, member[1]);
    }
    buf_add_char(out, '}');
    if (test_random() % 3 == 0)
        out->data[test_random() % out->size] = test_random_item(damage);
    if (test_random() % 10 == 0)
        out->size = test_random_between(1, (int64_t)out->size);
    return buf_str(out);
}

static const bool is_inferred[] = {false, true};

TEST_EACH(earlier_objects_have_no_bearing_on_a_later_one, is_inferred)
{
    const struct field *schema =
        rows_infer("{\"id\":1,\"name\":\"\",\"nested\":{\"id\":1,\"name\":[{\"id\":2}]},\"" LONG_KEY
                   "\":0.5,\"\":true}");
    struct json_decoder *seasoned = json_decoder_new(schema, *row);
    struct buf *out = test_buf();
    struct batch_builder rows;
    int errors = 0;

    batch_builder_init(&rows, schema, SIZE_MAX);
    for (int i = 0; i < 2000; i++) {
        struct json_decoder *fresh = json_decoder_new(schema, *row);
        struct str text = random_object(out);
        const char *expected = decode(fresh, &rows, text);

        assert_text(decode(seasoned, &rows, text), expected);
        assert_text(decode(seasoned, &rows, text), expected);
        errors += is_error(expected);
        json_decoder_free(fresh);
    }
    ck_assert(errors > 300 && errors < 1700);
    batch_builder_destroy(&rows);
    json_decoder_free(seasoned);
}

static const char *random_number(void)
{
    static const uint64_t edges[] = {0, 99999, INT32_MAX, INT64_MAX, 9999999999999999999U};
    uint64_t value = test_random() % 2 ? test_random() >> test_random() % 64
                                       : test_random_item(edges) + test_random() % 3;
    const char *digits = test_printf("%" PRIu64, value), *sign = test_random() % 2 ? "-" : "";
    int whole = (int)test_random_between(1, 2 * (int64_t)strlen(digits));

    return whole >= (int)strlen(digits)
               ? test_printf("%s%s", sign, digits)
               : test_printf("%s%.*s.%s", sign, whole, digits, digits + whole);
}

static const char *const number_types[] = {
    "int32",         "int64",          "float64",        "decimal(5,0)",
    "decimal(20,4)", "decimal(38,19)", "decimal(38,36)",
};

/* An exponent keeps a number off the shortcut. */
TEST_EACH(a_plain_number_means_the_same_with_an_exponent, number_types)
{
    const struct field *schema = rows_schema(test_printf("v: %s", *row));
    struct json_decoder *decoder = json_decoder_new(schema, false);
    struct batch_builder rows;
    int accepted = 0;

    batch_builder_init(&rows, schema, SIZE_MAX);
    for (int i = 0; i < 1000; i++) {
        const char *number = random_number();
        const char *plain = decode(decoder, &rows, str_from(test_printf("{\"v\":%s}", number)));
        const char *other = decode(decoder, &rows, str_from(test_printf("{\"v\":%se0}", number)));

        if (is_error(other))
            assert_contains(plain, "is not a valid");
        else
            assert_text(plain, other);
        accepted += !is_error(other);
    }
    ck_assert_int_gt(accepted, 50);
    batch_builder_destroy(&rows);
    json_decoder_free(decoder);
}
