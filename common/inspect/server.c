#include "common/inspect/server.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/inspect/web.h"
#include "common/json.h"

#define KEEP_ALIVE_MS  15000
#define BATCH_SIZE     (4 * KIB) /* an event stream gathers messages until it has this much */
#define MAX_NODES_SIZE (16 * KIB)

/* With Trusted Types and no policy, the page could not turn text into markup if it tried. */
#define HEADERS                                                                                    \
    "content-security-policy: default-src 'none'; script-src 'self'; style-src 'self'; "           \
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "                    \
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'\r\n"         \
    "cross-origin-resource-policy: same-origin\r\n"                                                \
    "x-content-type-options: nosniff\r\n"                                                          \
    "x-frame-options: DENY\r\n"                                                                    \
    "referrer-policy: no-referrer\r\n"                                                             \
    "cache-control: no-store\r\n"

struct inspect_server {
    struct inspect_server_config config;
    struct http_server *http;
    struct event doorbell;
    bool is_on_loopback;
};

/* --- Streams --- */

struct feed {
    const char *path;
    const char *filter; /* the query parameter that names nodes */
    bool is_websocket;
    void (*write)(const struct board_message *message, struct buf *out);
};

struct client {
    struct http_stream stream;
    const struct feed *feed;
    struct board_reader *reader;
    int64_t keep_alive_ms, last_sent;
};

static void write_bare(const struct board_message *message, struct buf *out)
{
    buf_add(out, message->text.data, message->text.size);
}

static void write_event(const struct board_message *message, struct buf *out)
{
    buf_add_text(out, "data: ");
    write_bare(message, out);
    buf_add_text(out, "\n\n");
}

static void write_live_data(const struct board_message *message, struct buf *out)
{
    if (message->kind != BOARD_ROW || message->data.size == 0)
        return;
    buf_add_text(out, "data: {\"topology_node_key\":");
    json_write_string(out, message->node);
    buf_add_text(out, ",\"data\":");
    buf_add(out, message->data.data, message->data.size);
    buf_add_text(out, "}\n\n");
}

static const struct feed feeds[] = {
    {"/admin/ws", "nodes", true, write_bare},
    {"/admin/events", "nodes", false, write_event},
    {"/admin/live-data", "topology_node_keys", false, write_live_data},
};

static const struct feed *find_feed(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(feeds); i++)
        if (text_equal(feeds[i].path, path))
            return &feeds[i];
    return NULL;
}

static bool client_next(struct http_stream *stream, struct buf *out)
{
    struct client *client = (struct client *)stream;
    size_t enough = client->feed->is_websocket ? 1 : BATCH_SIZE;
    const struct board_message *message;
    int64_t now = clock_now();

    while (out->size < enough && (message = board_read(client->reader)))
        client->feed->write(message, out);
    if (out->size == 0 && !client->feed->is_websocket &&
        now - client->last_sent >= client->keep_alive_ms)
        buf_add_text(out, ":\n\n");
    if (out->size > 0)
        client->last_sent = now;
    return !board_is_cut_off(client->reader);
}

static void client_close(struct http_stream *stream)
{
    struct client *client = (struct client *)stream;

    board_leave(client->reader);
    free(client);
}

static void refresh(void *context)
{
    const struct inspect_server *server = context;

    if (server->config.refresh)
        server->config.refresh(server->config.context);
}

static void open_feed(struct inspect_server *server, const struct feed *feed,
                      const struct http_call *call, struct http_reply *reply)
{
    if (feed->is_websocket != call->is_websocket) {
        http_reply_refuse(reply, 400,
                          "/admin/ws is a WebSocket, and the other streams are server-sent events");
        return;
    }
    struct client *client = xmalloc(sizeof(*client));
    struct buf nodes = BUF(MAX_NODES_SIZE);

    http_call_query(call, feed->filter, &nodes);
    refresh(server);
    *client = (struct client){
        .stream = {client_next, client_close},
        .feed = feed,
        .reader = board_join(server->config.board, buf_text(&nodes), &server->doorbell),
        .keep_alive_ms =
            server->config.keep_alive_ms ? server->config.keep_alive_ms : KEEP_ALIVE_MS,
        .last_sent = clock_now(),
    };
    buf_free(&nodes);
    reply->content_type = "text/event-stream";
    reply->body = BUF(2 * BOARD_MAX_MESSAGE_SIZE);
    reply->stream = &client->stream;
}

/* --- Who is let in --- */

static bool is_loopback(const char *address)
{
    struct in_addr v4;
    struct in6_addr v6;

    if (inet_pton(AF_INET, address, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, address, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

/* Any port will do, since a port-forward has one of its own. */
static bool is_local_host(const char *host)
{
    bool is_bracketed = host[0] == '[';
    const char *start = host + is_bracketed, *end = strchrnul(start, is_bracketed ? ']' : ':');
    const char *port = end + (*end == ']');
    char name[INET6_ADDRSTRLEN + 1];
    uint64_t number;

    snprintf(name, sizeof(name), "%.*s", (int)(end - start), start);
    return (str_is_nocase(str_from(name), "localhost") || is_loopback(name)) &&
           (!*port || (*port == ':' && parse_uint64(str_from(port + 1), &number)));
}

/* It is https behind a proxy that adds TLS. */
static bool is_own_origin(const struct http_call *call)
{
    const char *authority = strstr(call->origin, "://");

    return (text_starts_with(call->origin, "http://") ||
            text_starts_with(call->origin, "https://")) &&
           str_is_nocase(str_from(authority + strlen("://")), call->host);
}

/*
 * Keeps foreign pages out. One whose DNS name is pointed at 127.0.0.1 counts as our own origin,
 * but sends that name as the host. Off loopback any name may be ours, and the token stops it.
 */
static bool check_site(const struct inspect_server *server, const struct http_call *call,
                       struct http_reply *reply)
{
    if (server->is_on_loopback && *call->host && !is_local_host(call->host))
        http_reply_refuse(reply, 403, "the host must be localhost or a loopback address");
    else if (*call->origin && !is_own_origin(call))
        http_reply_refuse(reply, 403, "pages of other origins are not served");
    else
        return true;
    return false;
}

/* The time that it takes depends on the length of the guess alone. */
static bool is_token(struct str guess, struct str token)
{
    volatile size_t difference = guess.size ^ token.size;

    for (size_t i = 0; i < guess.size; i++)
        difference |= (uint8_t)(guess.data[i] ^ token.data[i % token.size]);
    return difference == 0;
}

static bool has_token(const struct http_call *call, const char *token)
{
    struct str credentials = str_from(call->authorization), scheme;

    return str_split(&credentials, ' ', &scheme) && str_is_nocase(scheme, "Bearer") &&
           credentials.size > 0 && is_token(str_trim(credentials), str_from(token));
}

static bool check_access(const struct inspect_server *server, const struct http_call *call,
                         struct http_reply *reply)
{
    const char *token = server->config.token;

    if (token && *token) {
        if (has_token(call, token))
            return true;
        reply->headers = HEADERS "www-authenticate: Bearer\r\n";
        http_reply_refuse(reply, 401, "send admin_api_token as \"Authorization: Bearer TOKEN\"");
        return false;
    }
    if (!server->is_on_loopback)
        http_reply_refuse(reply, 403,
                          "on an address other than loopback, rows and errors need a token; "
                          "set admin_api_token");
    return server->is_on_loopback;
}

/* --- The server --- */

static bool answer(void *context, const struct http_call *call, struct http_reply *reply)
{
    struct inspect_server *server = context;
    const struct inspect_server_config *config = &server->config;
    const struct feed *feed = find_feed(call->path);
    const struct http_route *private = http_route_find(config->private_routes, call->path);
    const struct http_route *route =
        private ? private : http_route_find(config->public_routes, call->path);

    reply->headers = HEADERS;
    if (!check_site(server, call, reply) ||
        ((feed || private) && !check_access(server, call, reply)))
        return true;
    if (feed)
        open_feed(server, feed, call, reply);
    else if (route)
        route->handle(config->context, reply);
    return feed || route || web_serve(call->path, reply);
}

struct inspect_server *inspect_server_start(struct inspect_server_config config, struct error *err)
{
    struct inspect_server *server = xcalloc(1, sizeof(*server));
    struct http_server_config http = {
        .address = config.address,
        .port = config.port,
        .context = server,
        .max_reply_size = config.max_reply_size,
        .stop = config.stop,
        .answer = answer,
        .tick = refresh,
        .doorbell = &server->doorbell,
    };

    server->config = config;
    server->is_on_loopback = is_loopback(config.address);
    event_init(&server->doorbell);
    server->http = http_server_start(http, err);
    if (!server->http && config.may_move) {
        http.port = 0;
        server->http = http_server_start(http, err);
    }
    if (server->http)
        return server;
    inspect_server_join(server);
    return NULL;
}

uint16_t inspect_server_port(const struct inspect_server *server)
{
    return http_server_port(server->http);
}

void inspect_server_join(struct inspect_server *server)
{
    if (!server)
        return;
    http_server_join(server->http);
    event_destroy(&server->doorbell);
    free(server);
}
