/*
 * A small HTTP server on libwebsockets, for probes, metrics and the like. One thread answers GET
 * and HEAD from a table of routes, one request to a connection, without TLS.
 *
 * Slow clients cannot lock others out: when every place is taken, the oldest connection goes.
 * Streams have places of their own, so they neither go that way nor crowd out other requests.
 */
#pragma once

#include "common/buf.h"
#include "common/event.h"

#define HTTP_SERVER_MAX_CONNECTIONS 32
#define HTTP_SERVER_MAX_STREAMS     16

/* A reply that goes on. Its maker embeds this, and both calls run on the server's thread. */
struct http_stream {
    /*
     * Appends what there is to send now, if anything; on a WebSocket, that is one text message.
     * False ends the stream. So does a client that takes nothing for 10 s.
     */
    bool (*next)(struct http_stream *stream, struct buf *out);

    void (*close)(struct http_stream *stream);
};

/* A handler finds it set to 200, plain text and no body. A body that overflows becomes a 500. */
struct http_reply {
    unsigned status;
    const char *content_type;
    struct buf body;
    const char *headers;        /* more of them, each ending in "\r\n", or NULL */
    struct http_stream *stream; /* follows the body; it alone accepts a WebSocket */
};

/* Makes it a reply of one line of plain text. */
void http_reply_refuse(struct http_reply *reply, unsigned status, const char *reason);

/* A request, as the server has it. A header that was not sent is "". */
struct http_call {
    const char *path, *host, *origin, *authorization;
    bool is_websocket;
    struct lws *wsi;
};

/* Appends the decoded value of each query parameter of that name, with commas between. */
void http_call_query(const struct http_call *call, const char *name, struct buf *out);

struct http_route {
    const char *path; /* matched whole, without the query */

    /* Runs on the server's thread, so it must not block. */
    void (*handle)(void *context, struct http_reply *reply);
};

/* NULL if there is no such route, or no table. */
const struct http_route *http_route_find(const struct http_route *routes, const char *path);

/* What it points to must outlive the server. */
struct http_server_config {
    const char *address;             /* IPv4, IPv6, or "*" for every address of both */
    uint16_t port;                   /* 0 picks a free one */
    const struct http_route *routes; /* ends with a NULL path */
    void *context;
    size_t max_reply_size;
    const struct event *stop;

    /* For a server that needs more than routes. Each may be NULL, and neither call may block. */
    bool (*answer)(void *context, const struct http_call *call,
                   struct http_reply *reply); /* false leaves it to the routes */
    void (*tick)(void *context);              /* each second, while there is a stream */
    struct event *doorbell; /* has the streams asked for more, as each tick does */
};

struct http_server;

/* It is listening when this returns, and serves until `stop` is set. */
MUST_CHECK struct http_server *http_server_start(struct http_server_config config,
                                                 struct error *err);

uint16_t http_server_port(const struct http_server *server);

/*
 * Once `stop` is set, gives the streams a moment to send what they have, drops every connection
 * and frees the server. NULL is ignored.
 */
void http_server_join(struct http_server *server);
