/* One connection of the HTTP server, from its request to the end of its reply. */
#include "common/http_server_parts.h"

#define CHUNK_SIZE (4 * KIB)

/* --- For handlers --- */

void http_reply_refuse(struct http_reply *reply, unsigned status, const char *reason)
{
    if (reply->stream)
        reply->stream->close(reply->stream);
    buf_free(&reply->body);
    *reply = (struct http_reply){status, "text/plain", BUF(KIB), .headers = reply->headers};
    buf_printf(&reply->body, "%s\n", reason);
}

const struct http_route *http_route_find(const struct http_route *routes, const char *path)
{
    for (const struct http_route *route = routes; route && route->path; route++)
        if (text_equal(route->path, path))
            return route;
    return NULL;
}

void http_call_query(const struct http_call *call, const char *name, struct buf *out)
{
    char pair[MAX_HEADERS_SIZE];
    size_t size = strlen(name);

    for (int i = 0;
         lws_hdr_copy_fragment(call->wsi, pair, sizeof(pair), WSI_TOKEN_HTTP_URI_ARGS, i) >= 0; i++)
        if (text_starts_with(pair, name) && pair[size] == '=')
            buf_printf(out, "%s%s", out->size > 0 ? "," : "", pair + size + 1);
}

/* --- The request --- */

static bool has_header(struct lws *wsi, enum lws_token_indexes name)
{
    return lws_hdr_total_length(wsi, name) > 0;
}

/* One that is too long to be meant comes as "?", which passes no check. */
static const char *copy_header(struct lws *wsi, enum lws_token_indexes name, char text[KIB])
{
    text[0] = '\0';
    return lws_hdr_copy(wsi, text, KIB, name) < 0 ? "?" : text;
}

static bool answer(const struct http_server_config *config, const struct http_call *call,
                   struct http_reply *reply)
{
    const struct http_route *route = http_route_find(config->routes, call->path);

    if (config->answer && config->answer(config->context, call, reply))
        return true;
    if (route)
        route->handle(config->context, reply);
    return route != NULL;
}

static void dispatch(struct connection *connection, enum lws_token_indexes method)
{
    const struct http_server_config *config = &connection->server->config;
    struct http_reply *reply = &connection->reply;
    struct lws *wsi = connection->wsi;
    char texts[4][KIB];
    const struct http_call call = {
        .path = copy_header(wsi, method, texts[0]),
        .host = copy_header(wsi, WSI_TOKEN_HOST, texts[1]),
        .origin = copy_header(wsi, WSI_TOKEN_ORIGIN, texts[2]),
        .authorization = copy_header(wsi, WSI_TOKEN_HTTP_AUTHORIZATION, texts[3]),
        .is_websocket = connection->is_websocket,
        .wsi = wsi,
    };

    *reply = (struct http_reply){HTTP_STATUS_OK, "text/plain", .body = BUF(config->max_reply_size)};
    if (!answer(config, &call, reply))
        http_reply_refuse(reply, HTTP_STATUS_NOT_FOUND, "there is no such path");
    else if (reply->body.overflowed)
        http_reply_refuse(reply, HTTP_STATUS_INTERNAL_SERVER_ERROR, "the reply is too large");
    else if (call.is_websocket && !reply->stream && reply->status < HTTP_STATUS_BAD_REQUEST)
        http_reply_refuse(reply, HTTP_STATUS_BAD_REQUEST, "this path is not a WebSocket");
}

static void admit_stream(struct connection *connection)
{
    struct http_server *server = connection->server;
    const char *obstacle = server->is_stopping ? "the server is stopping"
                           : server->stream_count == HTTP_SERVER_MAX_STREAMS
                               ? "too many clients are connected"
                               : NULL;

    if (obstacle)
        http_reply_refuse(&connection->reply, HTTP_STATUS_SERVICE_UNAVAILABLE, obstacle);
    else
        http_server_count_stream(server);
}

/* `upgrade` is the protocol that the client asks to switch to, or NULL. */
static void make_reply(struct connection *connection, const char *upgrade)
{
    struct http_reply *reply = &connection->reply;
    struct lws *wsi = connection->wsi;

    connection->is_websocket = upgrade != NULL;
    /* The library would look for a subprotocol among our own, such as "listener". */
    if (upgrade &&
        (!str_is_nocase(str_from(upgrade), "websocket") || has_header(wsi, WSI_TOKEN_PROTOCOL)))
        http_reply_refuse(reply, HTTP_STATUS_BAD_REQUEST,
                          "the only upgrade is to a WebSocket without a subprotocol");
    else if (has_header(wsi, WSI_TOKEN_GET_URI))
        dispatch(connection, WSI_TOKEN_GET_URI);
    else if (has_header(wsi, WSI_TOKEN_HEAD_URI) && !upgrade)
        dispatch(connection, WSI_TOKEN_HEAD_URI);
    else
        http_reply_refuse(reply, HTTP_STATUS_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    if (reply->stream)
        admit_stream(connection);
    if (!reply->stream)
        connection->is_websocket = false;
}

/* --- The reply --- */

static bool add_lines(const char *lines, uint8_t **at, const uint8_t *end)
{
    size_t size = lines ? strlen(lines) : 0;

    if (size >= (size_t)(end - *at))
        return false;
    if (size > 0)
        *at = mempcpy(*at, lines, size);
    return true;
}

static bool send_headers(struct lws *wsi, const struct http_reply *reply)
{
    uint8_t space[LWS_PRE + KIB], *start = space + LWS_PRE, *at = start;
    uint8_t *end = space + sizeof(space);
    lws_filepos_t size = reply->stream ? LWS_ILLEGAL_HTTP_CONTENT_LEN : reply->body.size;

    /* Given no length, the library says "connection: close" itself. */
    return !lws_add_http_common_headers(wsi, reply->status, reply->content_type, size, &at, end) &&
           add_lines("allow: GET, HEAD\r\n", &at, end) &&
           add_lines(reply->stream ? NULL : "connection: close\r\n", &at, end) &&
           add_lines(reply->headers, &at, end) &&
           !lws_finalize_write_http_header(wsi, start, &at, end);
}

/*
 * A chunk is small enough for a writable socket to take whole: the library would keep the rest,
 * but it spins if the client then hangs up.
 */
static bool send_chunk(struct connection *connection)
{
    struct str rest = str_after(buf_str(&connection->reply.body), connection->sent);
    size_t size = MIN(rest.size, CHUNK_SIZE);
    uint8_t space[LWS_PRE + CHUNK_SIZE];
    enum lws_write_protocol how = LWS_WRITE_HTTP;

    if (connection->is_websocket) /* NOLINTNEXTLINE(*EnumCastOutOfRange): it holds flags too */
        how = lws_write_ws_flags(LWS_WRITE_TEXT, connection->sent == 0, size == rest.size);
    memcpy(space + LWS_PRE, rest.data, size);
    connection->sent += size;
    return lws_write(connection->wsi, space + LWS_PRE, size, how) >= 0;
}

/* This and the next two return true if the connection is to stay. */
static bool send_body(struct connection *connection)
{
    return send_chunk(connection) && connection->sent < connection->reply.body.size &&
           lws_callback_on_writable(connection->wsi) >= 0;
}

static bool await_room(struct connection *connection)
{
    connection->is_idle = false;
    lws_set_timeout(connection->wsi, PENDING_TIMEOUT_USER_OK, TIMEOUT_S);
    return lws_callback_on_writable(connection->wsi) >= 0;
}

static bool send_stream(struct connection *connection)
{
    struct http_reply *reply = &connection->reply;

    if (connection->sent == reply->body.size) {
        buf_clear(&reply->body);
        connection->sent = 0;
        if (!reply->stream->next(reply->stream, &reply->body) || reply->body.overflowed)
            return false;
    }
    if (reply->body.size > 0)
        return send_chunk(connection) && await_room(connection);
    connection->is_idle = true;
    lws_set_timeout(connection->wsi, NO_PENDING_TIMEOUT, 0);
    return !connection->server->is_stopping;
}

void http_connection_wake(struct connection *connection)
{
    if (connection->is_idle)
        await_room(connection);
}

static void end_reply(struct connection *connection)
{
    struct http_reply *reply = &connection->reply;

    if (reply->stream) {
        reply->stream->close(reply->stream);
        connection->server->stream_count--;
    }
    reply->stream = NULL;
    buf_free(&reply->body);
    connection->sent = 0;
    connection->is_idle = false;
}

/* --- Events; each returns true if the connection is to stay --- */

static bool on_request(struct connection *connection, const char *upgrade)
{
    struct lws *wsi = connection->wsi;
    struct http_reply *reply = &connection->reply;

    if (reply->status != 0) /* a second request, while the first is being answered */
        return false;
    make_reply(connection, upgrade);
    if (connection->is_websocket) /* the library answers */
        return true;
    lws_set_timeout(wsi, PENDING_TIMEOUT_HTTP_CONTENT, TIMEOUT_S);
    if (!send_headers(wsi, reply) || has_header(wsi, WSI_TOKEN_HEAD_URI))
        return false;
    if (!reply->stream)
        return send_body(connection) && !upgrade;
    lws_http_mark_sse(wsi);
    return await_room(connection);
}

static bool on_event(struct connection *connection, enum lws_callback_reasons reason, void *in)
{
    switch (reason) {
    case LWS_CALLBACK_HTTP:
        return on_request(connection, NULL);
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return on_request(connection, in);
    case LWS_CALLBACK_ESTABLISHED:
        return await_room(connection);
    case LWS_CALLBACK_HTTP_WRITEABLE:
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return connection->reply.stream ? send_stream(connection) : send_body(connection);
    case LWS_CALLBACK_WSI_DESTROY:
        end_reply(connection);
        *connection = (struct connection){0};
        return true;
    default:
        return true;
    }
}

int http_connection_serve(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                          size_t size)
{
    struct connection *connection = wsi ? lws_get_opaque_user_data(wsi) : NULL;

    (void)user, (void)size;
    if (!connection || on_event(connection, reason, in))
        return 0;
    if (connection->is_websocket && reason == LWS_CALLBACK_SERVER_WRITEABLE)
        lws_close_reason(wsi, LWS_CLOSE_STATUS_GOINGAWAY, NULL, 0);
    end_reply(connection);
    return HANG_UP;
}
