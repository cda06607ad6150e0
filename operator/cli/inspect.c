/*
 * inspect. One thread watches the Pipeline's pods, and each running worker gets a thread that reads
 * its event stream through a port-forward. Whichever of those has ended is started again.
 */
#include "common/clock.h"
#include "common/inspect/taps.h"
#include "operator/cli/await.h"
#include "operator/cli/commands.h"
#include "operator/kube/forward.h"
#include "operator/observed.h"

/* The operator keeps every worker's admin server here, on the pod's loopback address. */
#define ADMIN_PORT 3000

/* In HTTP/1.0 the body cannot come in chunks. */
#define REQUEST "GET /admin/events HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n"

#define MAX_HEAD_SIZE (16 * KIB)

/* How often to look again while no pod changes. */
#define LOOK_MS 2000

struct inspector {
    struct call *call;
    struct taps taps;
    struct resource pods;
};

/* --- One pod --- */

struct answer {
    struct buf head;
    bool is_in_body;
    struct follow_stream *stream;
};

static bool check_head(struct buf *head, struct str body, struct error *err)
{
    const char *space = strchr(buf_text(head), ' ');
    int64_t status;

    if (head->overflowed || !space || !parse_int64((struct str){space + 1, 3}, &status))
        return fail(err, "the answer is not HTTP");
    return status == 200 || follow_refused(status, body, err);
}

static bool on_data(void *context, struct str data, struct error *err)
{
    struct answer *answer = context;
    struct buf *head = &answer->head;

    while (!answer->is_in_body && data.size > 0) {
        buf_add_char(head, data.data[0]);
        data = str_after(data, 1);
        answer->is_in_body =
            head->size >= 4 && str_is(str_after(buf_str(head), head->size - 4), "\r\n\r\n");
        if ((answer->is_in_body || head->overflowed) && !check_head(head, data, err))
            return false;
    }
    follow_stream_add(answer->stream, data);
    return true;
}

static void explain(const struct call *call, const char *pod, long status, struct error *err)
{
    if (status == KUBE_FORBIDDEN) {
        error_set(err, ERROR_FATAL,
                  "you may not inspect \"%s\": that takes \"get\" and \"create\" on "
                  "pods/portforward in the namespace \"%s\"",
                  call->name, call->namespace);
        error_hint(err, "ask an administrator for the role runnel-inspect");
        return;
    }
    error_prefix(err, "cannot read the pod %s", pod);
    if (status != HTTP_UPGRADED)
        err->class = ERROR_TRANSIENT; /* the pod may have gone since it was listed */
}

/* On a tap's thread, so it uses only the parts of the call that do not change. */
static bool read_pod(void *context, const char *pod, struct follow_stream *stream,
                     struct error *err)
{
    const struct call *call = context;
    struct kube_client *client = kube_client_new(&call->kube, call->interrupt);
    struct answer answer = {.head = BUF(MAX_HEAD_SIZE), .stream = stream};
    struct kube_forward forward = {
        .namespace = call->namespace,
        .pod = pod,
        .port = ADMIN_PORT,
        .request = str_from(REQUEST),
        .on_data = on_data,
        .context = &answer,
        .idle_timeout_ms = FOLLOW_IDLE_TIMEOUT_MS,
    };
    struct kube_reply reply;
    bool ok = kube_forward(client, &forward, &reply, err);

    if (!ok)
        explain(call, pod, reply.status, err);
    buf_free(&answer.head);
    kube_client_free(client);
    return ok;
}

/* --- All of them --- */

static bool is_running(const cJSON *pod)
{
    return object_at(pod_container(pod), "state.running") != NULL;
}

/* It is no news that a pod which is on its way out does not answer. */
static void report_trouble(const struct inspector *inspector)
{
    const struct taps *taps = &inspector->taps;
    const cJSON *pod =
        object_find(inspector->pods.object, "items", "metadata.name", taps->troubled);

    follow_say(taps->follower, "%s",
               is_running(pod) && !object_is_deleting(pod) ? taps->trouble.message : "");
}

/* Says why no worker runs. True if none ever will. */
static bool explain_absence(const struct inspector *inspector)
{
    const struct call *call = inspector->call;
    const cJSON *pipeline = call->pipeline.object;
    const cJSON *ready = object_find(pipeline, "status.conditions", "type", "Ready");
    const char *phase = object_text_or(pipeline, "status.phase", "new");
    const char *message = object_text_or(ready, "message", "");
    bool is_over = goal_is_over(pipeline);

    if (!pipeline)
        follow_say(inspector->taps.follower, "\"%s\" has been deleted", call->name);
    else if (text_equal(phase, "Paused"))
        follow_say(inspector->taps.follower, "\"%s\" is paused; waiting for it to be resumed",
                   call->name);
    else
        follow_say(inspector->taps.follower, "%s\"%s\" is %s%s%s",
                   is_over ? "no worker is left: " : "waiting for a worker: ", call->name, phase,
                   message[0] ? ": " : "", message);
    return is_over;
}

static bool look(struct inspector *inspector, const char *query, bool *is_over, struct error *err)
{
    struct call *call = inspector->call;
    struct kube_request list = {.ref = {&kube_pods, .namespace = call->namespace}, .query = query};

    if (!call_send(call, &list, &inspector->pods, err))
        return false;
    taps_sweep(&inspector->taps);

    const cJSON *pods = object_at(inspector->pods.object, "items");
    bool has_worker = inspector->taps.count > 0;
    for (EACH_ITEM(pod, pods)) {
        if (is_running(pod))
            taps_open(&inspector->taps, object_text_or(pod, "metadata.name", ""));
        has_worker |= is_running(pod);
    }
    if (has_worker)
        report_trouble(inspector);
    else if (call_get(call, call_ref(call, NULL), &call->pipeline, err))
        *is_over = explain_absence(inspector);
    else
        return false;
    return true;
}

static bool find_workers(void *context, struct follower *follower, struct error *err)
{
    struct call *call = context;
    struct inspector inspector = {call, .taps = {follower, read_pod, .context = call}};
    const char *query = call_worker_query(call);

    for (bool is_over = false; !is_over && !event_is_set(call->interrupt);) {
        if (!look(&inspector, query, &is_over, err)) {
            if (err->class == ERROR_TRANSIENT)
                follow_say(follower, "%s", err->message);
            else
                follow_fail(follower, err); /* which stops the other threads too */
        }
        if (!is_over)
            await_change(call, &kube_pods, query, inspector.pods.object, clock_now() + LOOK_MS);
    }
    taps_join(&inspector.taps);
    resource_clear(&inspector.pods);
    return true;
}

bool run_inspect(struct call *call, struct error *err)
{
    const struct line *line = call->line;

    if (!call_open(call, err))
        return false;

    struct follow_options options = {
        .title = call->name,
        .nodes = line->flags[FLAG_NODES],
        .prints = line->flags[FLAG_PRINT],
        .buffer_size = line->flags[FLAG_BUFFER_SIZE] ? line->numbers[FLAG_BUFFER_SIZE]
                                                     : FOLLOW_DEFAULT_BUFFER_SIZE,
        .find_workers = find_workers,
        .context = call,
        .stop = call->interrupt,
    };
    return follow_run(&options, err);
}
