#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/http_server_parts.h"
#include "common/log.h"
#include "common/thread.h"

#define ACCEPT_PAUSE_MS 100
#define TICK_MS         1000
#define FAREWELL_MS     500 /* for the streams to end, once the server is to stop */
#define SPARE_FDS       8   /* the listener, the events and the library's own */

static struct http_server *server_of(struct lws *wsi)
{
    return lws_context_user(lws_get_context(wsi));
}

/* --- Streams --- */

static void wake_streams(struct http_server *server)
{
    for (size_t i = 0; i < COUNT_OF(server->connections); i++)
        http_connection_wake(&server->connections[i]);
}

static void set_timer(struct http_server *server, sul_cb_t callback, lws_usec_t ms)
{
    lws_sul_schedule(server->lws, 0, &server->timer, callback, ms * LWS_US_PER_MS);
}

static void on_tick(lws_sorted_usec_list_t *timer)
{
    struct http_server *server = lws_container_of(timer, struct http_server, timer);

    if (server->stream_count == 0)
        return;
    if (server->config.tick)
        server->config.tick(server->config.context);
    wake_streams(server);
    set_timer(server, on_tick, TICK_MS);
}

void http_server_count_stream(struct http_server *server)
{
    if (server->stream_count++ == 0)
        set_timer(server, on_tick, TICK_MS);
}

static int on_doorbell(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                       size_t size)
{
    (void)user, (void)in, (void)size;
    if (reason == LWS_CALLBACK_RAW_RX_FILE) {
        event_clear(server_of(wsi)->config.doorbell);
        wake_streams(server_of(wsi));
    }
    return 0;
}

/* --- Connections --- */

/* A free place, or else that of the oldest connection that is not a stream. */
static struct connection *pick_place(struct http_server *server)
{
    struct connection *vacant = NULL, *oldest = NULL;
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(server->connections); i++) {
        struct connection *place = &server->connections[i];

        if (!place->wsi) {
            vacant = place;
        } else if (!place->reply.stream) {
            count++;
            oldest = oldest && oldest->serial < place->serial ? oldest : place;
        }
    }
    return count < HTTP_SERVER_MAX_CONNECTIONS ? vacant : oldest;
}

static void admit(struct http_server *server, int listener)
{
    struct connection *place = pick_place(server);

    if (place->wsi) {
        /* The loop sees it hang up and frees the place, and the newcomer is still waiting then. */
        shutdown(lws_get_socket_fd(place->wsi), SHUT_RDWR);
        return;
    }
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE) /* the listener stays readable, so do not spin */
            event_wait(server->config.stop, clock_now() + ACCEPT_PAUSE_MS);
        return;
    }
    place->wsi = lws_adopt_socket_vhost(server->vhost, fd);
    if (place->wsi) {
        place->server = server;
        place->serial = ++server->accepted;
        lws_set_opaque_user_data(place->wsi, place);
    }
}

static int on_listener(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                       size_t size)
{
    (void)user, (void)in, (void)size;
    if (reason == LWS_CALLBACK_RAW_RX_FILE)
        admit(server_of(wsi), lws_get_socket_fd(wsi));
    return 0;
}

/* --- The server --- */

/* What the library calls an error is mostly a client's, and no stranger should fill our log. */
static void forward_log(int level, const char *line)
{
    (void)level;
    log_debug("http server: %.*s", (int)strcspn(line, "\n"), line);
}

static void route_logs(void)
{
    lws_set_log_level(LLL_ERR | LLL_WARN, forward_log);
}

/* Has the loop poll a copy of `fd`, which the library closes. */
static bool watch_fd(struct http_server *server, int fd, const char *protocol)
{
    lws_sock_file_fd_type copy = {.filefd = fcntl(fd, F_DUPFD_CLOEXEC, 0)};

    return copy.filefd >= 0 &&
           lws_adopt_descriptor_vhost(server->vhost, LWS_ADOPT_RAW_FILE_DESC, copy, protocol, NULL);
}

/* The event has woken the loop. It stays set, so it must be polled no more. */
static int on_stop(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                   size_t size)
{
    (void)wsi, (void)user, (void)in, (void)size;
    return reason == LWS_CALLBACK_RAW_RX_FILE ? HANG_UP : 0;
}

static bool create_loop(struct http_server *server, int listener)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const struct lws_protocols protocols[] = {
        {.name = "http", .callback = http_connection_serve},
        {.name = "listener", .callback = on_listener},
        {.name = "doorbell", .callback = on_doorbell},
        {.name = "stop", .callback = on_stop},
        {0},
    };
    const struct lws_context_creation_info info = {
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .user = server,
        .uid = -1,
        .gid = -1,
        .max_http_header_data = MAX_HEADERS_SIZE,
        .timeout_secs = TIMEOUT_S,
        .timeout_secs_ah_idle = TIMEOUT_S,
        /* Otherwise its tables are sized by "ulimit -n", which in a container can be a billion. */
        .fd_limit_per_thread = COUNT_OF(server->connections) + SPARE_FDS,
    };
    const struct event *doorbell = server->config.doorbell;

    pthread_once(&once, route_logs);
    server->lws = lws_create_context(&info);
    server->vhost = server->lws ? lws_create_vhost(server->lws, &info) : NULL;
    return server->vhost && watch_fd(server, listener, "listener") &&
           watch_fd(server, server->config.stop->fd, "stop") &&
           (!doorbell || watch_fd(server, doorbell->fd, "doorbell"));
}

static void on_farewell_over(lws_sorted_usec_list_t *timer)
{
    struct http_server *server = lws_container_of(timer, struct http_server, timer);

    server->is_out_of_time = true;
    lws_cancel_service(server->lws); /* or the loop would go on to sleep */
}

static void end_streams(struct http_server *server)
{
    server->is_stopping = true;
    wake_streams(server);
    set_timer(server, on_farewell_over, FAREWELL_MS);
    while (server->stream_count > 0 && !server->is_out_of_time && lws_service(server->lws, 0) >= 0)
        continue;
    lws_sul_cancel(&server->timer);

    /* One more turn, without sleeping, sends the WebSockets' closing frames. */
    lws_cancel_service(server->lws);
    lws_service(server->lws, 0);
}

static void *serve(void *context)
{
    struct http_server *server = context;

    while (!event_is_set(server->config.stop)) {
        if (lws_service(server->lws, 0) < 0) {
            log_error("the HTTP server on port %u has failed", server->port);
            break;
        }
    }
    end_streams(server);
    return NULL;
}

static void destroy(struct http_server *server)
{
    if (server->lws)
        lws_context_destroy(server->lws);
    free(server);
}

struct http_server *http_server_start(struct http_server_config config, struct error *err)
{
    int listener;

    if (!http_listen(&config, &listener, err))
        return NULL;

    struct http_server *server = xcalloc(1, sizeof(*server));
    server->config = config;
    server->port = http_bound_port(listener);
    bool ok = create_loop(server, listener);
    close(listener);
    if (!ok) {
        error_set(err, ERROR_FATAL, "cannot start the HTTP server");
        error_hint(err, "RUNNEL_LOG=debug shows why");
        destroy(server);
        return NULL;
    }
    server->thread = thread_start("http-server", serve, server);
    return server;
}

uint16_t http_server_port(const struct http_server *server)
{
    return server->port;
}

void http_server_join(struct http_server *server)
{
    if (!server)
        return;
    pthread_join(server->thread, NULL);
    destroy(server);
}
