#include "worker/inspect.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/doc.h"
#include "common/http.h"
#include "common/inspect/local.h"
#include "common/inspect/taps.h"
#include "common/settings.h"

/* How often to look for a worker that has started. */
#define LOOK_MS 250

#define MAX_REFUSAL_SIZE (4 * KIB)

struct inspector {
    struct arena arena;
    const char *url;              /* from --url, or else */
    struct local_worker pipeline; /* one of the workers to follow */
    const char *authorization;    /* a header, or NULL */
    struct event *stop;
    atomic_bool has_connected;
};

/* --- Choosing a pipeline --- */

/* Every bare file has the same application id by default, so that alone tells none apart. */
static bool is_same_pipeline(const struct local_worker *a, const struct local_worker *b)
{
    return text_equal(a->application_id, b->application_id) && text_equal(a->file, b->file);
}

/* Counts 0, 1, or 2 for several, of the pipelines that `target` names. NULL names them all. */
static int match(const struct local_worker *workers, size_t count, const char *target,
                 struct local_worker *found)
{
    char path[PATH_MAX];
    bool is_file = target && realpath(target, path);
    int matches = 0;

    for (const struct local_worker *worker = workers; worker < workers + count; worker++) {
        if (target && !text_equal(target, worker->application_id) &&
            !(is_file && text_equal(path, worker->file)))
            continue;
        if (matches > 0 && !is_same_pipeline(worker, found))
            return 2;
        *found = *worker;
        matches = 1;
    }
    return matches;
}

static bool hint_at_workers(const struct local_worker *workers, size_t count, struct error *err)
{
    struct buf list = BUF(sizeof(err->hint));

    for (size_t i = 0; i < count; i++)
        buf_printf(&list, "%s%s (%s at %s)", i ? ", " : "", workers[i].file,
                   workers[i].application_id, workers[i].url);
    error_hint(err, "name the file, application id or --url of one of these: %s", buf_text(&list));
    buf_free(&list);
    return false;
}

static bool choose_pipeline(struct inspector *inspector, const char *target, struct error *err)
{
    struct local_worker *workers;
    size_t count = local_workers(&inspector->arena, &workers);

    if (count == 0)
        return fail(err, "no pipeline of yours is running on this machine") ||
               with_hint(err, "start one, give a worker's --url, or for a cluster use "
                              "\"kubectl runnel inspect\"");

    int matches = match(workers, count, target, &inspector->pipeline);
    if (matches > 1 && !target && match(workers, count, "pipeline.yaml", &inspector->pipeline) == 1)
        return true;
    if (matches == 0)
        error_set(err, ERROR_FATAL, "\"%s\" is not running", target);
    if (matches > 1)
        error_set(err, ERROR_FATAL, "several pipelines are running");
    return matches == 1 || hint_at_workers(workers, count, err);
}

static bool choose_url(struct inspector *inspector, const char *text, struct error *err)
{
    struct http_url url;
    size_t size = strcspn(text, "#");

    if (!http_url_parse(&inspector->arena, text, &url, err))
        return with_context(err, "--url");
    if (url.has_credentials || url.query || size >= TAP_NAME_SIZE)
        return fail(err, "--url must be only the address of a worker's admin server") ||
               with_hint(err, "a token goes in RUNNEL__ADMIN_API_TOKEN");
    while (text[size - 1] == '/')
        size--;
    inspector->url = arena_strndup(&inspector->arena, text, size);
    return true;
}

/* --- Following it --- */

static bool on_data(void *stream, struct str data, struct error *err)
{
    (void)err;
    follow_stream_add(stream, data);
    return true;
}

static bool read_worker(void *context, const char *url, struct follow_stream *stream,
                        struct error *err)
{
    struct inspector *inspector = context;
    struct arena scratch = {0};
    struct http_client *client = http_client_new(inspector->stop);
    struct http_response response = {.body = BUF(MAX_REFUSAL_SIZE)};
    struct http_request request = {
        .url = arena_printf(&scratch, "%s/admin/events", url),
        .headers = (const char *const[]){inspector->authorization, NULL},
        .skips_proxy = !inspector->url || strstr(url, "://127.") || strstr(url, "://localhost"),
        .idle_timeout_ms = FOLLOW_IDLE_TIMEOUT_MS,
        .on_data = on_data,
        .context = stream,
    };
    bool ok =
        http_send(client, &request, &response, err) &&
        (response.status == 200 || follow_refused(response.status, buf_str(&response.body), err));

    if (stream->worker_count > 0)
        atomic_store(&inspector->has_connected, true);
    else if (ok)
        ok = fail_transient(err, "the answer is not a worker's event stream");
    if (!ok)
        error_prefix(err, "cannot read %s", url);
    if (!ok && response.status == 401)
        error_hint(err, "set RUNNEL__ADMIN_API_TOKEN to the worker's token");
    if (!ok && inspector->url && !atomic_load(&inspector->has_connected))
        err->class = ERROR_FATAL; /* an address that has never worked is a mistake */
    buf_free(&response.body);
    http_client_free(client);
    arena_free(&scratch);
    return ok;
}

static void open_taps(const struct inspector *inspector, struct taps *taps)
{
    struct arena scratch = {0};
    struct local_worker *workers;
    size_t count = inspector->url ? 0 : local_workers(&scratch, &workers);

    if (inspector->url)
        taps_open(taps, inspector->url);
    for (size_t i = 0; i < count; i++)
        if (is_same_pipeline(&workers[i], &inspector->pipeline))
            taps_open(taps, workers[i].url);
    arena_free(&scratch);
}

static bool find_workers(void *context, struct follower *follower, struct error *err)
{
    struct inspector *inspector = context;
    struct taps taps = {follower, read_worker, .context = inspector};

    (void)err;
    do {
        taps_sweep(&taps);
        open_taps(inspector, &taps);
        if (taps.count == 0 || (inspector->url && taps.troubled[0]))
            follow_say(follower, "the worker is gone; waiting for it to come back");
        else
            follow_say(follower, "%s", taps.troubled[0] ? taps.trouble.message : "");
    } while (!event_wait(inspector->stop, clock_now() + LOOK_MS));
    taps_join(&taps);
    return true;
}

bool inspect_run(const struct inspect_arguments *arguments, struct error *err)
{
    static struct event stop;
    struct inspector inspector = {.stop = &stop};
    const char *token =
        doc_get_text(settings_from_environment(&inspector.arena, environ), "admin_api_token");
    bool ok = arguments->url ? choose_url(&inspector, arguments->url, err)
                             : choose_pipeline(&inspector, arguments->target, err);
    struct follow_options options = {
        .title = inspector.url ? inspector.url : inspector.pipeline.application_id,
        .nodes = arguments->nodes,
        .prints = arguments->prints,
        .buffer_size = arguments->buffer_size,
        .find_workers = find_workers,
        .context = &inspector,
        .stop = &stop,
    };

    if (token && token[0])
        inspector.authorization = arena_printf(&inspector.arena, "Authorization: Bearer %s", token);
    event_init(&stop);
    event_set_on_signals(&stop);
    ok = ok && follow_run(&options, err);
    arena_free(&inspector.arena);
    return ok;
}
