#include "worker/admin/admin.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/inspect/local.h"
#include "common/inspect/server.h"
#include "common/thread.h"
#include "worker/admin/messages.h"
#include "worker/admin/otlp.h"
#include "worker/admin/prometheus.h"
#include "worker/admin/sampler.h"
#include "worker/engine/monitor.h"

struct admin {
    struct arena arena;
    struct pipeline *pipeline;
    struct portrait portrait;
    struct board *board;
    struct sampler *sampler;
    pthread_mutex_t stats_lock; /* so that older stats never land on top of newer ones */
    struct event stop;

    /* The starter's, until it is joined. */
    pthread_t starter;
    struct inspect_server *server;
    struct http_server *metrics_server;
    struct local_entry entry;
    struct otlp *otlp;
};

/* --- Messages --- */

static bool post(struct admin *admin, struct buf *message)
{
    bool ok = !message->overflowed && board_post(admin->board, buf_str(message));

    buf_free(message);
    return ok;
}

static bool post_pipeline(struct admin *admin, bool with_columns)
{
    struct buf message = BUF(BOARD_MAX_MESSAGE_SIZE);

    message_pipeline(&message, &admin->portrait, with_columns);
    return post(admin, &message);
}

static void post_plan(void *context)
{
    if (!post_pipeline(context, true) && post_pipeline(context, false))
        log_info("the nodes have too many columns for inspect to list them");
}

static void post_stats(void *context)
{
    struct admin *admin = context;
    struct buf message = BUF(BOARD_MAX_MESSAGE_SIZE);

    pthread_mutex_lock(&admin->stats_lock);
    message_stats(&message, &admin->portrait);
    post(admin, &message);
    pthread_mutex_unlock(&admin->stats_lock);
}

static void post_rows(void *context, const struct node *node, const struct batch *batch)
{
    sampler_offer(((struct admin *)context)->sampler, node->spec, batch);
}

/* --- Routes --- */

static void serve_metrics(void *context, struct http_reply *reply)
{
    struct pipeline *pipeline = ((struct admin *)context)->pipeline;

    reply->content_type = PROMETHEUS_CONTENT_TYPE;
    prometheus_export(&reply->body, &pipeline->metrics, pipeline->settings);
}

static void serve_error(void *context, struct http_reply *reply)
{
    reply->content_type = "application/json";
    if (!message_error(&reply->body, &((struct admin *)context)->portrait))
        reply->status = 204;
}

static const struct http_route metrics_routes[] = {{"/metrics", serve_metrics}, {0}};
static const struct http_route private_routes[] = {{"/admin/error", serve_error}, {0}};

/* --- Starting and stopping --- */

/* Where a client on this machine finds a server. */
static const char *local_url(struct arena *arena, const char *address, unsigned port)
{
    if (text_equal(address, "*") || text_equal(address, "0.0.0.0"))
        address = "127.0.0.1";
    else if (text_equal(address, "::"))
        address = "::1";
    return arena_printf(arena, strchr(address, ':') ? "http://[%s]:%u" : "http://%s:%u", address,
                        port);
}

static void announce(struct admin *admin, const struct settings *settings)
{
    unsigned port = inspect_server_port(admin->server);
    struct arena arena = {0};
    const char *url = local_url(&arena, settings->admin_api_address, port);
    const char *file = admin->pipeline->spec->nodes[0]->place.file;
    struct error err;

    if (!local_announce(&admin->entry,
                        (struct local_worker){settings->application_id, url, getpid(), file}, &err))
        log_debug("runnel inspect will have to be told the address: %s", error_format(&err).text);
    if (settings->admin_api_port == 0 || settings->admin_api_port == port)
        log_info("inspect at %s", url);
    else
        log_info("inspect at %s, since port %" PRId64 " is taken", url, settings->admin_api_port);
    arena_free(&arena);
}

static void start_admin_server(struct admin *admin, const struct settings *settings)
{
    const char *token = settings->admin_api_token;
    const struct inspect_server_config config = {
        .address = settings->admin_api_address,
        .port = (uint16_t)settings->admin_api_port,
        .may_move = true,
        .token = token && token[0] ? token : NULL,
        .board = admin->board,
        .public_routes = metrics_routes,
        .private_routes = private_routes,
        .max_reply_size = PROMETHEUS_MAX_SIZE,
        .refresh = post_stats,
        .context = admin,
        .stop = &admin->stop,
    };
    struct error err;

    if ((admin->server = inspect_server_start(config, &err)))
        announce(admin, settings);
    else
        log_warn("going on without the admin server: %s", error_format(&err).text);
}

static void start_metrics_server(struct admin *admin, const struct settings *settings)
{
    const struct http_server_config config = {
        .address = settings->metrics_address,
        .port = (uint16_t)settings->metrics_port,
        .routes = metrics_routes,
        .context = admin,
        .max_reply_size = PROMETHEUS_MAX_SIZE,
        .stop = &admin->stop,
    };
    struct error err;

    if (!(admin->metrics_server = http_server_start(config, &err)))
        log_warn("going on without metrics_port: %s", error_format(&err).text);
}

/* The metrics listener goes first, as it cannot move if the two want the same port. */
static void *start_servers(void *context)
{
    struct admin *admin = context;
    const struct settings *settings = admin->pipeline->settings;

    if (settings->metrics_port > 0)
        start_metrics_server(admin, settings);
    start_admin_server(admin, settings);
    admin->otlp = otlp_start(&admin->pipeline->metrics, settings);
    return NULL;
}

static struct portrait portray(struct arena *arena, struct pipeline *pipeline)
{
    struct portrait portrait = {pipeline, .worker = pipeline->settings->worker_id};

    if (!portrait.worker || !portrait.worker[0])
        portrait.worker = arena_printf(arena, "pid-%d", getpid());
    for (size_t i = 0; i < pipeline->spec->node_count; i++)
        *ARENA_PUSH(arena, portrait.names, portrait.count) = pipeline->spec->nodes[i]->name;
    return portrait;
}

struct admin *admin_start(struct pipeline *pipeline)
{
    const struct settings *settings = pipeline->settings;
    struct admin *admin = xcalloc(1, sizeof(*admin));

    admin->pipeline = pipeline;
    admin->portrait = portray(&admin->arena, pipeline);
    admin->board = board_create(settings->live_data_inspect.records_per_topology_node);
    admin->sampler = sampler_new(admin->board, admin->portrait.worker, admin->portrait.count,
                                 settings->live_data_inspect);
    pthread_mutex_init(&admin->stats_lock, NULL);
    event_init(&admin->stop);
    pipeline->monitor->observer = (struct observer){
        .planned = post_plan,
        .rows = settings->live_data_inspect_enabled ? post_rows : NULL,
        .context = admin,
    };
    post_pipeline(admin, false);
    admin->starter = thread_start("admin", start_servers, admin);
    return admin;
}

void admin_stop(struct admin *admin)
{
    const struct control *control = &admin->pipeline->control;

    pthread_join(admin->starter, NULL);
    local_withdraw(&admin->entry);
    post_stats(admin);
    event_set(&admin->stop);
    otlp_stop(admin->otlp, event_is_set(&control->stopping) ? control->stop_by : NEVER);
    inspect_server_join(admin->server);
    http_server_join(admin->metrics_server);
}

void admin_free(struct admin *admin)
{
    admin->pipeline->monitor->observer = (struct observer){0};
    event_destroy(&admin->stop);
    pthread_mutex_destroy(&admin->stats_lock);
    sampler_free(admin->sampler);
    board_destroy(admin->board);
    arena_free(&admin->arena);
    free(admin);
}
