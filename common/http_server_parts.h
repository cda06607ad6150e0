/* What the files of the HTTP server share. Once it runs, only its thread touches these. */
#pragma once

#include <libwebsockets.h>
#include <pthread.h>

#include "common/http_server.h"

#define MAX_HEADERS_SIZE (8 * KIB)
#define TIMEOUT_S        10 /* to send a request, and again to take its reply */

#define HANG_UP (-1) /* as a callback's result */

struct connection {
    struct lws *wsi; /* NULL while the place is free */
    struct http_server *server;
    uint64_t serial;         /* in order of arrival */
    struct http_reply reply; /* a stream refills its body */
    size_t sent;             /* of that body */
    bool is_websocket;
    bool is_idle; /* a stream that had nothing to send when last asked */
};

struct http_server {
    struct http_server_config config;
    struct lws_context *lws;
    struct lws_vhost *vhost;
    lws_sorted_usec_list_t timer;
    pthread_t thread;
    uint16_t port;
    uint64_t accepted;
    size_t stream_count;
    bool is_stopping, is_out_of_time;
    struct connection connections[HTTP_SERVER_MAX_CONNECTIONS + HTTP_SERVER_MAX_STREAMS];
};

/* http_server.c. The first stream starts the ticks. */
void http_server_count_stream(struct http_server *server);

/* http_server_connection.c */
lws_callback_function http_connection_serve;
void http_connection_wake(struct connection *connection);

/* http_server_socket.c */
MUST_CHECK bool http_listen(const struct http_server_config *config, int *fd, struct error *err);
uint16_t http_bound_port(int fd);
