/* What the terminal view makes of messages and rows, short of drawing them. */
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/inspect/digest.h"
#include "common/inspect/follow.h"
#include "common/inspect/glyph.h"
#include "common/inspect/layout.h"
#include "tests/support/worker.h"

static struct digest digest = {.max_rows = 100};
static size_t new_rows;

/* Sends an event stream's worth of text through a board, a byte at a time. */
static bool feed(const char *text, bool ends, struct error *err)
{
    struct follow_stream stream = {board_create(10), .line = BUF(KIB)};
    struct event doorbell;
    bool ok = true, is_new;

    event_init(&doorbell);
    struct board_reader *reader = board_join(stream.board, NULL, &doorbell);
    for (text = json(text); *text; text++)
        follow_stream_add(&stream, (struct str){text, 1});
    if (!ends)
        stream.worker_count = 0;
    follow_stream_end(&stream);
    for (const struct board_message *message; ok && (message = board_read(reader));) {
        ok = digest_take(&digest, message, &is_new, err);
        new_rows += is_new;
    }
    board_leave(reader);
    board_destroy(stream.board);
    event_destroy(&doorbell);
    return ok;
}

static const char *hello(const char *worker, int64_t time, const char *state, int rows)
{
    return test_printf(
        ": a comment\n\ndata: "
        "{'type':'pipeline','worker':'%s','name':'p','nodes':[{'name':'orders'}]}\r\n\r\n"
        "data: {'type':'news','worker':'%s'}\n\n"
        "data: {'type':'stats','worker':'%s','time':%" PRId64 ",'state':'%s','epoch':%d,"
        "'nodes':{'orders':{'rows_out':%d,'lag':3}}}\n\n",
        worker, worker, worker, time, state, rows / 10, rows);
}

static const char *sample(const char *worker, int seq, int64_t time)
{
    return test_printf("data: {'type':'row','worker':'%s','node':'orders','seq':%d,'time':%" PRId64
                       ",'data':{'a,b':'\\',:','n':%d}}\n\n",
                       worker, seq, time, seq);
}

#define CONNECTION(...) assert_ok(feed(test_printf("%s%s%s", __VA_ARGS__), true, &err))

TEST(replicas_add_up_and_the_last_to_go_is_remembered)
{
    assert_ok(feed(hello("a", 1000, "running", 100), false, &err));
    assert_ok(feed(hello("b", 90000, "starting", 20), false, &err));
    assert_ok(feed(hello("a", 3000, "running", 160), false, &err));

    struct digest_status status = digest_status(&digest);
    struct digest_figures figures = digest_figures(&digest, digest.tabs);
    ck_assert(status.workers == 2 && status.epoch == 2);
    assert_text(status.state, "starting");
    ck_assert(figures.rows_out == 180 && figures.lag == 6 && figures.rate == 30);

    assert_ok(feed(hello("a", 4000, "stopped", 170), true, &err));
    ck_assert_int_eq(digest_figures(&digest, digest.tabs).rows_out, 20);
    assert_ok(feed(hello("b", 91000, "failed", 25), true, &err));
    status = digest_status(&digest);
    figures = digest_figures(&digest, digest.tabs);
    assert_text(status.state, "failed");
    ck_assert(status.workers == 0 && figures.rows_out == 25 && figures.rate == 0);
    digest_free(&digest);
}

TEST(a_replay_adds_no_row_but_a_restart_under_the_same_name_does)
{
    digest.max_rows = 3;
    CONNECTION(hello("a", 9000, "running", 2), sample("a", 1, 4000), sample("a", 2, 4000));
    ck_assert_int_lt(llabs(clock_wall() - 5000 - digest.tabs->last_record), 2000);
    CONNECTION(hello("a", 9000, "running", 3), sample("a", 2, 4000), sample("a", 3, 4000));
    ck_assert_uint_eq(new_rows, 3);
    CONNECTION(hello("a", 9000, "running", 1), sample("a", 1, 8000), "");
    ck_assert_uint_eq(new_rows, 4);
    ck_assert_uint_eq(digest.tabs->row_count, 3);
    assert_text(digest.tabs->rows[2]->text, json("{'a,b': '\\',:', 'n': 1}"));
    digest_free(&digest);
}

TEST(any_number_of_workers_can_come_and_go)
{
    for (int i = 0; i < FOLLOW_MAX_WORKERS + 5; i++) {
        const char *worker = test_printf("w%d", i);

        CONNECTION(hello(worker, 1000, "running", i), sample(worker, 1, 1000), "");
    }
    ck_assert_uint_eq(new_rows, FOLLOW_MAX_WORKERS + 5);
    ck_assert_int_eq(digest_figures(&digest, digest.tabs).rows_out, FOLLOW_MAX_WORKERS + 4);
    digest_free(&digest);
}

static const char *escaped(const char *text, enum glyph_set set)
{
    struct buf *out = test_buf();

    glyph_escape(out, str_from(text), set);
    return buf_text(out);
}

TEST(nothing_that_steers_a_terminal_is_let_through)
{
    setlocale(LC_CTYPE, "C");
    assert_text(escaped("\033[2J\x7f\xc2\x9b\xd8\x9c\xff é", GLYPH_ANY),
                "\\u001b[2J\\u007f\\u009b\\u061c\\ufffd é");
    assert_text(escaped("é😀", GLYPH_SIZED), "\\u00e9\\ud83d\\ude00");
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    assert_text(escaped("é😀", GLYPH_SIZED), "é😀");
}

struct sheet {
    struct buf *text;
    int line, column, width;
};

static void put(void *context, int line, int column, struct str piece, enum ink ink)
{
    struct sheet *sheet = context;

    (void)ink;
    for (; sheet->line < line; sheet->line++, sheet->column = 0)
        buf_add_char(sheet->text, '\n');
    buf_printf(sheet->text, "%*s%.*s", column - sheet->column, "", (int)piece.size, piece.data);
    sheet->column = column + glyph_width(piece);
    ck_assert_int_le(sheet->column, sheet->width);
}

static const struct {
    int width;
    bool is_expanded;
    const char *row, *lines;
} layouts[] = {
    {20, false, "{'a': 1, 'b': 2, 'c': 'x, y'}", "{'a': 1, 'b': 2,\n 'c': 'x, y'}"},
    {16, false, "{'a': 1, 'b': 2}", "{'a': 1, 'b': 2}"},
    {10, false, "{'k': '日本語の文'}", "{'k': '日\n 本語の文'\n }"},
    {24, false, "{'a': 1, 'list': ['first', 2]}", "{'a': 1,\n 'list': ['first', 2]}"},
    {12, false, "{'key': 123456789}", "{'key': \n 123456789}"},
    {2, false, "['日']", "['\n日\n']"},
    {20, true, "{'a': [1, {'b': null}], 'c': {}}",
     "{\n  'a': [\n    1,\n    {\n      'b': null\n    }\n  ],\n  'c': {}\n}"},
};

TEST_EACH(a_row_is_broken_into_lines, layouts)
{
    struct sheet sheet = {test_buf(), .width = row->width};

    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    int count =
        layout_row(&(struct layout){row->width, row->is_expanded, put, &sheet}, json(row->row));
    assert_text(buf_text(sheet.text), json(row->lines));
    ck_assert_int_eq(count, sheet.line + 1);
}
