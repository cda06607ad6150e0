#include "tests/support/test.h"

TEST(appends_accumulate_and_stay_terminated)
{
    struct buf *buf = test_buf();
    assert_text(buf_text(buf), "");
    buf_add_text(buf, "row ");
    buf_printf(buf, "%d of %s", 3, "nine");
    buf_add_char(buf, '.');
    assert_text(buf_text(buf), "row 3 of nine.");
}

TEST(printf_grows_the_buffer_at_every_boundary)
{
    for (int width = 1; width < 1100; width++) {
        struct buf buf = BUF(MIB);
        buf_add_char(&buf, '>');
        buf_printf(&buf, "%*d", width, 7);
        assert_text(buf_text(&buf), test_printf(">%*d", width, 7));
        buf_free(&buf);
    }
}

TEST(a_varint_needs_only_the_room_that_it_takes)
{
    for (size_t bits = 0; bits < 64; bits++) {
        size_t size = bits / 7 + 1;
        struct buf enough = BUF(size), small = BUF(size - 1);

        buf_add_varint(&enough, (uint64_t)1 << bits);
        buf_add_varint(&small, (uint64_t)1 << bits);
        ck_assert(!enough.overflowed && small.overflowed);
        ck_assert_uint_eq(enough.size, size);
        ck_assert_int_eq(enough.data[size - 1], 1 << bits % 7);
        buf_free(&enough);
    }
}

TEST(an_append_past_the_limit_is_dropped_and_remembered)
{
    struct buf buf = BUF(8);
    buf_add_text(&buf, "12345678");
    ck_assert(!buf.overflowed);
    buf_add_char(&buf, '9');
    buf_printf(&buf, "%d", 10);
    ck_assert(buf.overflowed);
    assert_text(buf_text(&buf), "12345678");

    buf_clear(&buf);
    buf_add_text(&buf, "again");
    ck_assert(!buf.overflowed);
    assert_text(buf_text(&buf), "again");
    buf_free(&buf);
}

TEST(a_huge_reservation_does_not_wrap_around)
{
    struct buf *buf = test_buf();
    buf_add_text(buf, "abc");
    ck_assert(!buf_reserve(buf, SIZE_MAX - 1));
    ck_assert(buf->overflowed);
}

TEST(quoting_doubles_only_the_quote)
{
    struct buf *buf = test_buf();
    buf_add_quoted(buf, "a\"; DROP 'b' \\\"", '"');
    assert_text(buf_text(buf), "\"a\"\"; DROP 'b' \\\"\"\"");
}

TEST(consume_drops_the_front)
{
    struct buf *buf = test_buf();
    buf_add_text(buf, "one\ntwo");
    buf_consume(buf, 4);
    assert_str(buf_str(buf), "two");
    buf_consume(buf, 3);
    assert_str(buf_str(buf), "");
}

TEST(a_file_is_read_whole_or_refused)
{
    const char *path = test_write_file("a/ten", "0123456789");
    struct buf exact = BUF(10), small = BUF(9);

    assert_ok(buf_add_file(&exact, path, &err));
    assert_text(buf_text(&exact), "0123456789");
    assert_fails(buf_add_file(&small, path, &err), path);
    assert_fails(buf_add_file(test_buf(), test_path("none"), &err), "none", "No such file");
    assert_fails(buf_add_file(test_buf(), test_path("a"), &err), "Is a directory");
    buf_free(&exact);
    buf_free(&small);
}
