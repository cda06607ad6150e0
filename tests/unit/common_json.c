#include "common/alloc.h"
#include "common/doc.h"
#include "common/json.h"
#include "tests/support/test.h"

/* In a block of exactly that size, so that ASan sees a read past the end. */
static bool is_json(const char *text, size_t size, struct error *err)
{
    char *copy = memcpy(xmalloc(size), text, size);
    struct buf scratch = BUF(KIB);
    struct json_reader json = json_reader((struct str){copy, size}, &scratch);
    bool ok = json_skip(&json) && json_finish(&json);

    if (!ok)
        json_report(&json, ERROR_BAD_ROW, err);
    buf_free(&scratch);
    free(copy);
    return ok;
}

TEST(numbers_keep_every_digit)
{
    const char *text = "{\"a\":[18446744073709551617,-0.10,1E+400],\"b\":{},\"c\":[null,true]}";
    struct buf *out = test_buf();

    doc_write_json(out, assert_ok(doc_parse_json(test_arena(), str_from(text), &err)));
    assert_text(buf_text(out), text);
}

TEST(escapes_are_undone)
{
    static const char expected[] = "a\0/\né🌊";
    struct json_reader json =
        json_reader(str_from("\"a\\u0000\\/\\n\\u00E9\\ud83c\\udf0a\""), test_buf());
    struct str text;

    ck_assert(json_read_scalar(&json, &text));
    ck_assert(str_equal(text, (struct str){expected, sizeof(expected) - 1}));
}

TEST(written_strings_read_back)
{
    for (int i = 0; i < 500; i++) {
        const char *text = test_random_text(30);
        struct buf *out = test_buf();

        json_write_string(out, str_from(text));
        assert_text(assert_ok(doc_parse_json(test_arena(), buf_str(out), &err))->text, text);
    }
}

static const struct {
    const char *text, *problem;
} mistakes[] = {
    {"[1,]", "byte 4: expected a value"},
    {"[1 2]", "byte 4: expected , or ]"},
    {"{\"a\":1,}", "expected a quoted key"},
    {"{\"a\" 1}", "expected :"},
    {"01", "more text follows"},
    {"[1.]", "expected a digit"},
    {"NaN", "expected a value"},
    {"\"\\x\"", "unknown escape"},
    {"\"\\ud83c \"", "surrogate"},
    {"\"\\udf0a \"", "surrogate"},
    {"\"a\tb\"", "control character"},
    {"\"\xff\"", "not UTF-8"},
};

TEST_EACH(a_mistake_is_described, mistakes)
{
    assert_fails(is_json(row->text, strlen(row->text), &err), row->problem);
}

TEST(every_truncation_is_refused)
{
    const char *text = "{\"k\\n\": [true, false, null, -1.5e+3, \"é\\ud83c\\udf0a\", {}]}";

    assert_ok(is_json(text, strlen(text), &err));
    for (size_t size = 1; size < strlen(text); size++)
        assert_fails(is_json(text, size, &err), "invalid JSON");
}

TEST(nesting_is_bounded)
{
    char text[2 * (JSON_MAX_DEPTH + 1)];

    memset(text, '[', sizeof(text) / 2);
    memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
    assert_ok(is_json(text + 1, sizeof(text) - 2, &err));
    assert_fails(is_json(text, sizeof(text), &err), "nests too deeply");
}

/* Strings are scanned 16 bytes at a time, except in a text that is shorter than that. */
TEST(every_byte_is_judged_alike_wherever_it_stands_in_a_string)
{
    static const size_t sizes[] = {3, 15, 16, 17, 18, 35};
    char text[35];
    struct error err;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size = sizes[i];

        for (size_t at = 1; at < size - 1; at++) {
            for (int byte = 0; byte < 256; byte++) {
                memset(text, 'x', size);
                text[0] = text[size - 1] = '"';
                text[at] = (char)byte;
                if (is_json(text, size, &err) !=
                    (byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\'))
                    test_fail(HERE, "byte %d at %zu of %zu", byte, at, size);
            }
        }
    }
}
