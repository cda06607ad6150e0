/*
 * Serves a board: the web view at /, and the messages at /admin/ws, /admin/events and
 * /admin/live-data. docs/inspect.md describes the routes, and who is let in.
 */
#pragma once

#include "common/http_server.h"
#include "common/inspect/board.h"

/* What it points to must outlive the server. */
struct inspect_server_config {
    const char *address; /* IPv4, IPv6, or "*" for every address of both */
    uint16_t port;       /* 0 picks a free one */
    bool may_move;       /* to a free port, if that one cannot be had */

    /* If set, the messages and the private routes need it. If not, they need a loopback address. */
    const char *token;

    struct board *board;
    int64_t keep_alive_ms; /* of a quiet event stream; 0 for 15 s */

    /* More routes. Each table ends with a NULL path, or is NULL. */
    const struct http_route *public_routes;  /* such as /metrics */
    const struct http_route *private_routes; /* whatever may quote a row, such as /admin/error */
    size_t max_reply_size;

    /*
     * Time to post `stats`: just before a client joins the board, and each second while there is
     * one. Runs on the server's thread, so it must not block. May be NULL.
     */
    void (*refresh)(void *context);

    void *context; /* for the routes and `refresh` */
    const struct event *stop;
};

struct inspect_server;

/* It is listening when this returns, and serves until `stop` is set. */
MUST_CHECK struct inspect_server *inspect_server_start(struct inspect_server_config config,
                                                       struct error *err);

uint16_t inspect_server_port(const struct inspect_server *server);

/*
 * Once `stop` is set, gives the clients a moment to take what was posted before that, drops them,
 * and frees the server. NULL is ignored.
 */
void inspect_server_join(struct inspect_server *server);
