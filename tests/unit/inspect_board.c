#include "common/inspect/board.h"
#include "common/thread.h"
#include "tests/support/worker.h"

static struct board *board;
static struct event doorbell;

static void start(size_t rows_per_node)
{
    event_init(&doorbell);
    board = board_create(rows_per_node);
}

static void finish(void)
{
    board_destroy(board);
    event_destroy(&doorbell);
}

/* `label` stands for the message in what take() returns. */
static void post(const char *type, const char *worker, const char *node, const char *label)
{
    const char *text = test_printf("{'data':'%s','type':'%s','worker':'%s','node':'%s'}", label,
                                   type, worker, node);

    ck_assert(board_post(board, str_from(json(text))));
}

static const char *take(struct board_reader *reader)
{
    struct buf *labels = test_buf();

    for (const struct board_message *message; (message = board_read(reader));)
        buf_printf(labels, "%s%.*s", labels->size ? " " : "", (int)MIN(message->data.size - 2, 2),
                   message->data.data + 1);
    return buf_text(labels);
}

static const char *kept(const char *nodes)
{
    struct board_reader *reader = board_join(board, nodes, &doorbell);
    const char *labels = take(reader);

    board_leave(reader);
    return labels;
}

TEST(the_latest_of_each_worker_and_node_is_kept)
{
    start(2);
    post("row", "v", "a", "a1");
    post("stats", "v", "", "s1");
    post("row", "v", "b", "b1");
    post("pipeline", "v", "", "p1");
    post("row", "v", "a", "a2");
    post("row", "w", "a", "a3");
    post("stats", "w", "", "s2");
    post("news", "v", "", "n1");
    post("row", "v", "\\u0061", "a4");
    post("stats", "v", "", "s3");
    assert_text(kept(NULL), "p1 s2 s3 b1 a2 a3 a4");
    assert_text(kept("ab, b"), "p1 s2 s3 b1");
    post("gone", "v", "", "g1");
    assert_text(kept(""), "s2 a3");
    finish();
}

TEST(a_reader_misses_nothing_that_is_posted_after_it_joins)
{
    start(0);
    struct board_reader *reader = board_join(board, "a", &doorbell);
    post("row", "v", "b", "b1");
    ck_assert(!event_is_set(&doorbell));
    post("row", "v", "a", "a1");
    ck_assert(event_is_set(&doorbell));
    post("row", "v", "a", "a2");
    post("news", "v", "", "n1");
    assert_text(kept(NULL), "");
    post("gone", "v", "", "g1");
    assert_text(take(reader), "a1 a2 n1 g1");
    board_leave(reader);
    finish();
}

TEST(what_would_break_a_stream_is_refused)
{
    const char *const texts[] = {
        "",
        "[1]",
        "{'type':'row'",
        "{'type':'row'} {}",
        "{'type':\n'row'}",
        "{'type':\r'row'}",
        "{'type':'row','data':'\xff'}",
        test_printf("{'type':'row','data':'%0*d'}", (int)BOARD_MAX_MESSAGE_SIZE, 0),
    };

    start(1);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(!board_post(board, str_from(json(texts[i]))), "text %zu was taken", i);
    assert_text(kept(NULL), "");
    finish();
}

TEST(memory_is_bounded_and_only_the_slow_reader_suffers)
{
    start(100);
    struct board_reader *slow = board_join(board, NULL, &doorbell);
    struct board_reader *quick = board_join(board, NULL, &doorbell);
    post("pipeline", "v", "", "p1");
    assert_text(take(quick), "p1");
    for (int i = 10; i < 21; i++) {
        post("row", "v", i % 2 ? "a" : "b", test_printf("%d%01000000d", i, 0));
        assert_text(take(quick), test_printf("%d", i));
    }
    ck_assert(board_is_cut_off(slow) && !board_is_cut_off(quick));
    assert_text(take(slow), "");
    assert_text(kept(NULL), "p1 13 14 15 16 17 18 19 20");
    board_leave(slow);
    board_leave(quick);
    finish();
}

#define POSTS 500

static void *post_many(void *context)
{
    for (int i = 0; i < POSTS; i++)
        board_post(board, str_from(context));
    return NULL;
}

TEST(writers_and_readers_work_side_by_side)
{
    static char text[] = "{\"type\":\"row\",\"worker\":\"v\",\"node\":\"a\",\"data\":\"r\"}";

    start(3);
    struct board_reader *reader = board_join(board, NULL, &doorbell);
    pthread_t writers[] = {thread_start("a", post_many, text), thread_start("b", post_many, text)};
    for (size_t seen = 0; seen < COUNT_OF(writers) * POSTS; seen += count_of(take(reader), "r")) {
        ck_assert(event_wait(&doorbell, test_deadline()));
        event_clear(&doorbell);
    }
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        pthread_join(writers[i], NULL);
    assert_text(kept(NULL), "r r r");
    board_leave(reader);
    finish();
}
