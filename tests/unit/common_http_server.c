#include <unistd.h>

#include "common/clock.h"
#include "common/http.h"
#include "common/http_server.h"
#include "tests/support/wire.h"

#define LARGE_SIZE (8 * MIB) /* more than the sockets between the two ends can hold */

static struct event stop;
static struct http_server *server;

static void greet(void *context, struct http_reply *reply)
{
    reply->status = 202;
    reply->content_type = "text/x-greeting";
    buf_printf(&reply->body, "hello, %s", (const char *)context);
}

static void say_much(void *context, struct http_reply *reply)
{
    (void)context;
    for (uint64_t i = 0; i < LARGE_SIZE / sizeof(i); i++)
        buf_add(&reply->body, &i, sizeof(i));
}

static void say_too_much(void *context, struct http_reply *reply)
{
    say_much(context, reply);
    buf_add_text(&reply->body, "and more");
}

static struct http_server_config config_for(const char *address, uint16_t port)
{
    static const struct http_route routes[] = {
        {"/greet", greet}, {"/much", say_much}, {"/too-much", say_too_much}, {0}};
    static char name[] = "you";

    return (struct http_server_config){address, port, routes, name, LARGE_SIZE + 1, .stop = &stop};
}

static void start(const char *address)
{
    event_init(&stop);
    server = assert_ok(http_server_start(config_for(address, 0), &err));
}

static void finish(void)
{
    event_set(&stop);
    http_server_join(server);
    event_destroy(&stop);
}

/* Returns the connection. */
static int send_text(const char *text)
{
    return wire_send(http_server_port(server), text);
}

static void assert_serving(void)
{
    assert_contains(wire_read_to_end(send_text("GET /greet HTTP/1.1\r\n\r\n")), "hello, you");
}

static const struct {
    const char *request, *status, *part, *absent;
} exchanges[] = {
    {"GET /greet HTTP/1.1\r\nConnection: close\r\n\r\n", " 202 ", "text/x-greeting\r\n", NULL},
    {"GET /greet?verbose=1 HTTP/1.0\r\n\r\n", " 202 ", "\r\n\r\nhello, you", NULL},
    {"HEAD /greet HTTP/1.1\r\n\r\n", " 202 ", "content-length: 10\r\n", "hello"},
    {"GET /greet/more HTTP/1.1\r\n\r\n", " 404 ", "no such path", "hello"},
    {"GET /too-much HTTP/1.1\r\n\r\n", " 500 ", "too large", NULL},
    {"DELETE /greet HTTP/1.1\r\n\r\n", " 405 ", "allow: GET, HEAD", "hello"},
    {"POST /greet HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", " 405 ", "only GET", "hello"},
    {"GET /greet HTTP/1.1\r\n\r\nGET /other HTTP/1.1\r\n\r\n", " 202 ", "hello, you", " 404 "},
};

TEST_EACH(a_request_gets_one_reply, exchanges)
{
    start("127.0.0.1");
    const char *reply = wire_read_to_end(send_text(row->request));
    assert_contains(reply, row->status, row->part);
    assert_lacks(reply, row->absent);
    finish();
}

TEST(a_large_reply_arrives_whole)
{
    struct http_client *client = http_client_new(NULL);
    struct http_response response = {.body = BUF(2 * LARGE_SIZE)};
    struct http_reply expected = {.body = BUF(2 * LARGE_SIZE)};

    start("127.0.0.1");
    struct http_request request = {
        .url = test_printf("http://127.0.0.1:%u/much", http_server_port(server))};
    assert_ok(http_send(client, &request, &response, &err));
    say_much(NULL, &expected);
    ck_assert(str_equal(buf_str(&response.body), buf_str(&expected.body)));
    buf_free(&response.body);
    buf_free(&expected.body);
    http_client_free(client);
    finish();
}

TEST(a_bad_request_ends_only_its_own_connection)
{
    const char *const requests[] = {
        "no request at all\r\n\r\n",
        test_printf("GET /greet HTTP/1.1\r\nCookie: %020000d\r\n\r\n", 0),
        "GET /greet HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
    };

    start("127.0.0.1");
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        assert_lacks(wire_read_to_end(send_text(requests[i])), "hello", " 101 ");
        assert_serving();
    }
    finish();
}

static const char *const stalls[] = {"", "GET /gre", "GET /much HTTP/1.1\r\n\r\n",
                                     "GET /much HTTP/1.1\r\n\r\nGET /much HTTP/1.1\r\n\r\n",
                                     "POST /greet HTTP/1.1\r\nContent-Length: 9\r\n\r\n"};

TEST_EACH(the_oldest_connection_makes_way, stalls)
{
    int waiting[HTTP_SERVER_MAX_CONNECTIONS - 1];

    start("127.0.0.1");
    int oldest = send_text(*row);
    if (strstr(*row, "\r\n"))
        wire_await(oldest);
    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        waiting[i] = send_text("GET /greet HTTP/1.1\r\n");
    assert_serving();
    wire_read_to_end(oldest);
    for (size_t i = 0; i < COUNT_OF(waiting); i++) {
        ck_assert_int_eq(write(waiting[i], "\r\n", 2), 2);
        assert_contains(wire_read_to_end(waiting[i]), "hello");
    }
    finish();
}

TEST(stopping_does_not_wait_for_clients)
{
    start("127.0.0.1");
    int silent = send_text(""), deaf = send_text("GET /much HTTP/1.1\r\n\r\n");
    wire_await(deaf);

    int64_t began = clock_now();
    finish();
    ck_assert_int_lt(clock_now() - began, 1000);
    assert_text(wire_read_to_end(silent), "");
    close(deaf);
}

TEST(a_star_includes_ipv4)
{
    start("*");
    assert_serving();
    finish();
}

TEST(an_address_that_cannot_be_had_is_explained)
{
    start("127.0.0.1");
    assert_fails(http_server_start(config_for("127.0.0.1", http_server_port(server)), &err),
                 "cannot listen on 127.0.0.1 port", "in use");
    assert_fails(http_server_start(config_for("eth0", 0), &err), "\"eth0\" is not an IP address");
    finish();
}
