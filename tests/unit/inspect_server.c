#include <unistd.h>

#include "common/inspect/server.h"
#include "tests/support/wire.h"
#include "tests/support/worker.h"

#define LOCAL "Host: localhost:3000\r\n"
#define UPGRADE                                                                                    \
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"                   \
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
#define STATS "{\"type\":\"stats\",\"worker\":\"w\"}"

static struct event stop;
static struct board *board;
static struct inspect_server *server;
static atomic_int refreshes;

static void serve_metrics(void *context, struct http_reply *reply)
{
    (void)context;
    buf_add_text(&reply->body, "rows_total 1\n");
}

static void serve_error(void *context, struct http_reply *reply)
{
    (void)context;
    buf_add_text(&reply->body, "a secret row");
}

static void refresh(void *context)
{
    refreshes++;
    board_post(context, str_from(STATS));
}

static const char *post_row(const char *node, const char *data)
{
    const char *text =
        json(test_printf("{'type':'row','worker':'w','node':'%s','data':%s}", node, data));

    ck_assert(board_post(board, str_from(text)));
    return text;
}

static struct inspect_server_config prepare(void)
{
    static const struct http_route public_routes[] = {{"/metrics", serve_metrics}, {0}};
    static const struct http_route private_routes[] = {{"/admin/error", serve_error}, {0}};

    event_init(&stop);
    board = board_create(15);
    return (struct inspect_server_config){
        .address = "127.0.0.1",
        .board = board,
        .public_routes = public_routes,
        .private_routes = private_routes,
        .max_reply_size = KIB,
        .refresh = refresh,
        .context = board,
        .stop = &stop,
    };
}

static void start(struct inspect_server_config config)
{
    server = assert_ok(inspect_server_start(config, &err));
}

static void finish(void)
{
    event_set(&stop);
    inspect_server_join(server);
    board_destroy(board);
    event_destroy(&stop);
}

static int get(const char *path, const char *headers)
{
    return wire_send(inspect_server_port(server),
                     test_printf("GET %s HTTP/1.1\r\n%s\r\n", path, headers));
}

/* Returns a connection whose stream has begun. */
static int follow(const char *path, const char *headers)
{
    int fd = get(path, headers);

    wire_read_until(fd, STATS);
    return fd;
}

static bool is_status(const char *path, const char *headers, const char *status)
{
    int fd = get(path, headers);
    bool is_so = strstr(wire_read_until(fd, "\r\n\r\n"), status);

    close(fd);
    return is_so;
}

/* --- Streams --- */

TEST(an_event_stream_has_what_is_stored_and_then_what_comes)
{
    start(prepare());
    const char *stored = post_row("a", "{'id':1}");
    post_row("b", "{'id':2}");

    int fd = get("/admin/events?x=b&nodes=a%2Cc&nodes=d", LOCAL);
    assert_contains(wire_read_until(fd, "}}\n\n"), " 200 ", "content-type: text/event-stream\r\n",
                    test_printf("\r\n\r\ndata: " STATS "\n\ndata: %s\n\n", stored));
    post_row("b", "{'id':3}");
    const char *first = post_row("c", "{'id':4}"), *last = post_row("d", "{'id':5}");
    finish();

    const char *rest = wire_read_to_end(fd);
    assert_contains(rest, first, last);
    assert_lacks(rest, "\"b\"");
}

TEST(live_data_has_only_rows_and_is_kept_alive)
{
    struct inspect_server_config config = prepare();

    config.keep_alive_ms = 1;
    start(config);
    post_row("a", "{'id':18446744073709551615, 'x':1.10}");
    post_row("b", "{'id':2}");

    int fd = get("/admin/live-data?topology_node_keys=a,c", LOCAL);
    const char *text = wire_read_until(fd, "\n\n:\n\n");
    assert_contains(text, json("\r\n\r\ndata: {'topology_node_key':'a',"
                               "'data':{'id':18446744073709551615, 'x':1.10}}\n\n:\n\n"));
    close(fd);
    finish();
}

/* Takes one message off what a WebSocket has sent, joining its fragments. */
static const char *take_message(const uint8_t **at)
{
    struct buf *text = test_buf();

    for (bool is_final = false; !is_final;) {
        const uint8_t *frame = *at;
        bool is_long = frame[1] == 126;
        size_t size = is_long ? (size_t)frame[2] << 8 | frame[3] : frame[1];

        ck_assert_int_eq(frame[0] & 0x7f, text->size == 0 ? 1 : 0); /* text, or more of it */
        is_final = frame[0] & 0x80;
        *at += (is_long ? 4 : 2) + size;
        buf_add(text, *at - size, size);
    }
    return buf_text(text);
}

TEST(a_websocket_has_a_message_for_each_and_a_proper_end)
{
    start(prepare());
    const char *stored = post_row("a", "{'id':1}");
    post_row("b", "{'id':2}");

    int fd = get("/admin/ws?nodes=a", LOCAL UPGRADE);
    wire_await(fd);
    const char *large = post_row("a", test_printf("{'text':'%010000d'}", 0));
    finish();

    const char *reply = wire_read_to_end(fd);
    const uint8_t *at = (const uint8_t *)strstr(reply, "\r\n\r\n") + 4;
    assert_contains(reply, " 101 ");
    assert_text(take_message(&at), STATS);
    assert_text(take_message(&at), stored);
    assert_text(take_message(&at), large);
    while (*at == 0x81)
        assert_text(take_message(&at), STATS);
    ck_assert_mem_eq(at, "\x88\x02\x03\xe9", 4); /* close: going away */
}

TEST(the_owner_is_asked_for_stats_while_there_is_a_client)
{
    start(prepare());
    ck_assert(is_status("/metrics", LOCAL, " 200 "));
    ck_assert_int_eq(refreshes, 0);

    int fd = follow("/admin/events", LOCAL);
    wire_read_until(fd, STATS);
    ck_assert_int_ge(refreshes, 2);
    close(fd);
    finish();
}

static const struct {
    const char *path, *headers;
} streams[] = {{"/admin/events", LOCAL}, {"/admin/ws", LOCAL UPGRADE}};

TEST_EACH(a_client_that_falls_behind_is_cut_off, streams)
{
    start(prepare());
    int fd = follow(row->path, row->headers);
    const char *large = post_row("a", test_printf("'%01000000d'", 0));

    for (int i = 0; i < 24; i++) /* more than the backlog and the sockets hold */
        ck_assert(board_post(board, str_from(large)));

    struct buf *got = test_buf();
    while (wire_read(fd, got))
        continue;
    ck_assert_uint_lt(got->size, 24 * strlen(large));
    close(fd);
    close(follow(row->path, row->headers));
    finish();
}

TEST_EACH(streams_and_other_requests_have_places_of_their_own, streams)
{
    int followers[HTTP_SERVER_MAX_STREAMS], stalled[2 * HTTP_SERVER_MAX_CONNECTIONS];

    start(prepare());
    for (size_t i = 0; i < COUNT_OF(followers); i++)
        followers[i] = follow(row->path, row->headers);
    assert_contains(wire_read_to_end(get(row->path, row->headers)), " 503 ", "too many clients");
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        stalled[i] = wire_send(inspect_server_port(server), "GET /met");
    assert_contains(wire_read_to_end(get("/metrics", LOCAL)), "rows_total 1");

    post_row("a", "{'still':1}");
    for (size_t i = 0; i < COUNT_OF(followers); i++)
        wire_read_until(followers[i], "still");

    close(followers[0]); /* without a word, which frees its place */
    wait_until(!is_status(row->path, row->headers, " 503 "));
    finish();
    for (size_t i = 0; i < COUNT_OF(stalled); i++)
        close(stalled[i]);
}

/* --- Who is let in --- */

#define BEARER "Authorization: Bearer s3cret\r\n"

static const struct {
    const char *address, *token;
    struct {
        const char *path, *headers, *status, *part;
    } calls[24];
} policies[] = {
    {"127.0.0.1",
     NULL,
     {
         {"/", LOCAL, " 200 ", "frame-ancestors 'none'"},
         {"/nothing", LOCAL, " 404 ", "no such path"},
         {"/admin/error", "Host: 127.0.0.1\r\n", " 200 ", "secret row"},
         {"/admin/error", "Host: [::1]:45678\r\n", " 200 ", "secret row"},
         {"/admin/error", LOCAL "Origin: http://localhost:3000\r\n", " 200 ", "secret row"},
         {"/admin/ws", LOCAL UPGRADE "Origin: http://localhost:3000\r\n", " 101 ", "secret row"},
         {"/admin/events", "Host: evil.test:3000\r\n", " 403 ", "must be localhost"},
         {"/admin/events", "Host: localhost.evil.test\r\n", " 403 ", "must be localhost"},
         {"/admin/events", "Host: 127.0.0.1.evil.test\r\n", " 403 ", "must be localhost"},
         {"/admin/events", "Host: localhost:1@evil.test\r\n", " 403 ", "must be localhost"},
         {"/metrics", "Host: evil.test\r\n", " 403 ", "must be localhost"},
         {"/admin/ws", "Host: evil.test\r\nOrigin: http://evil.test\r\n" UPGRADE, " 403 ", "host"},
         {"/admin/ws", LOCAL UPGRADE "Origin: http://evil.test\r\n", " 403 ", "other origins"},
         {"/admin/live-data", LOCAL "Origin: http://localhost:3001\r\n", " 403 ", "other origins"},
         {"/admin/events", LOCAL "Origin: null\r\n", " 403 ", "other origins"},
         {"/admin/ws", LOCAL, " 400 ", "is a WebSocket"},
         {"/admin/events", LOCAL UPGRADE, " 400 ", "server-sent events"},
         {"/admin/error", LOCAL UPGRADE, " 400 ", "not a WebSocket"},
         {"/admin/ws", LOCAL UPGRADE "Sec-WebSocket-Protocol: stop\r\n", " 400 ", "subprotocol"},
     }},
    {"127.0.0.1",
     "s3cret",
     {
         {"/admin/events", LOCAL, " 401 ", "admin_api_token"},
         {"/admin/events", LOCAL BEARER, " 200 ", "secret row"},
     }},
    {"*",
     "",
     {
         {"/metrics", "Host: worker.test\r\n", " 200 ", "rows_total"},
         {"/admin/events", LOCAL, " 403 ", "set admin_api_token"},
         {"/admin/live-data", LOCAL "Authorization: Bearer \r\n", " 403 ", "set admin_api_token"},
         {"/admin/ws", LOCAL UPGRADE, " 403 ", "set admin_api_token"},
         {"/admin/error", LOCAL, " 403 ", "set admin_api_token"},
     }},
    {"*",
     "s3cret",
     {
         {"/", "Host: worker.test\r\n", " 200 ", "<title>"},
         {"/admin/live-data", "Host: worker.test\r\n" BEARER, " 200 ", "secret row"},
         {"/admin/ws", "Host: w.test\r\nOrigin: https://w.test\r\n" UPGRADE BEARER, " 101 ", "row"},
         {"/admin/error", LOCAL "Authorization: bearer  s3cret\r\n", " 200 ", "secret row"},
         {"/admin/ws", LOCAL UPGRADE, " 401 ", "www-authenticate: Bearer"},
         {"/admin/error", LOCAL "Authorization: Bearer\r\n", " 401 ", "admin_api_token"},
         {"/admin/error", LOCAL "Authorization: Bearer s3cre\r\n", " 401 ", "admin_api_token"},
         {"/admin/error", LOCAL "Authorization: Bearer s3creT\r\n", " 401 ", "admin_api_token"},
         {"/admin/error", LOCAL "Authorization: Bearer s3crets3cret\r\n", " 401 ", "token"},
         {"/admin/error", LOCAL "Authorization: Basic s3cret\r\n", " 401 ", "admin_api_token"},
         {"/admin/events", LOCAL BEARER "Origin: http://evil.test\r\n", " 403 ", "other origins"},
     }},
};

TEST_EACH(rows_go_only_to_those_who_may_see_them, policies)
{
    struct inspect_server_config config = prepare();

    config.address = row->address;
    config.token = row->token;
    start(config);
    post_row("a", "'a secret row'");
    for (__auto_type call = row->calls; call->path; call++) {
        int fd = get(call->path, call->headers);
        bool is_refused = text_starts_with(call->status, " 4");
        const char *reply = is_refused ? wire_read_to_end(fd) : wire_read_until(fd, call->part);

        assert_contains(reply, call->status, call->part);
        assert_lacks(reply, "access-control", "s3cret", is_refused ? "secret row" : NULL);
        if (!is_refused)
            close(fd);
    }
    finish();
}

TEST(a_busy_port_is_given_up_only_if_allowed)
{
    struct inspect_server_config config = prepare();

    start(config);
    config.port = inspect_server_port(server);
    assert_fails(inspect_server_start(config, &err), "in use");
    config.may_move = true;

    struct inspect_server *other = assert_ok(inspect_server_start(config, &err));
    assert_contains(
        wire_read_to_end(wire_send(inspect_server_port(other), "GET / HTTP/1.0\r\n\r\n")), " 200 ");
    ck_assert_int_ne(inspect_server_port(other), config.port);
    event_set(&stop);
    inspect_server_join(other);
    finish();
}
