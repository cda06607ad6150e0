/*
 * logs. It prints each pod's log in turn, oldest first. While following, one running worker is
 * streamed, and several are asked in turn for what is new.
 * Every line is fetched with its time, by which a stream that was cut resumes without repeats.
 */
#include <inttypes.h>
#include <unistd.h>

#include "common/clock.h"
#include "operator/cli/await.h"
#include "operator/cli/commands.h"
#include "operator/cli/screen.h"
#include "operator/observed.h"
#include "operator/resources/resources.h"

/* A longer line is printed in pieces. */
#define PIECE_SIZE (64 * KIB)

#define STALL_TIMEOUT_MS 30000
#define RETRY_MS         250

/* A stream is cut after this long, to look whether other workers have started. */
#define STREAM_MS 5000

/* While there is no worker, how often to look whether there will be another. */
#define IDLE_MS 2000

/* How far one pod's log has been printed. The kubelet's times have one width, so they sort. */
struct cursor {
    char uid[64];
    char time[40];
    char finished[128]; /* the container whose log has been read to its end */
    char first[128];    /* the one that was there at the start, which --tail is about */
};

struct reader {
    struct call *call;
    bool follows, streams, cleans;
    const char *query;
    struct cursor *cursors;
    size_t cursor_count;
    char announced[64]; /* the uid of the pod that was printed last */

    /* For the stream that is open. */
    const cJSON *pod;
    struct cursor *cursor;
    int64_t ends_at;
    struct buf piece;
    bool is_repeating, is_within_line, skips_a_line;
};

/* Takes the time off the start of a line. False for a line that an earlier stream has printed. */
static bool begin_line(struct reader *reader, struct str *text)
{
    const char *space = memchr(text->data, ' ', MIN(text->size, sizeof(reader->cursor->time)));
    char time[sizeof(reader->cursor->time)];

    if (!space || !is_digit(text->data[0]))
        return true; /* the kubelet's own remark */
    snprintf(time, sizeof(time), "%.*s", (int)(space - text->data), text->data);
    if (strcmp(time, reader->cursor->time) > 0) {
        text_copy(reader->cursor->time, sizeof(time), time);
        reader->is_repeating = reader->skips_a_line;
        reader->skips_a_line = false;
    }
    if (!reader->call->line->flags[FLAG_TIMESTAMPS])
        *text = (struct str){space + 1, text->size - (space + 1 - text->data)};
    return !reader->is_repeating;
}

static void announce(struct reader *reader)
{
    if (reader->announced[0] && !text_equal(reader->announced, reader->cursor->uid))
        screen_note("--- pod %s", object_text_or(reader->pod, "metadata.name", ""));
    text_copy(reader->announced, sizeof(reader->announced), reader->cursor->uid);
}

static void print_piece(struct reader *reader, bool ends_line)
{
    struct str text = {buf_text(&reader->piece), reader->piece.size};

    if (reader->is_within_line ? !reader->is_repeating : begin_line(reader, &text)) {
        if (reader->cleans && text.size > 0) {
            screen_clean(reader->piece.data + (text.data - reader->piece.data));
            text = str_from(text.data);
        }
        announce(reader);
        fwrite(text.data, 1, text.size, stdout);
        fputs(ends_line ? "\n" : "", stdout);
    }
    reader->is_within_line = !ends_line;
    buf_clear(&reader->piece);
}

static bool on_data(void *context, struct str data, struct error *err)
{
    struct reader *reader = context;

    while (data.size > 0) {
        size_t size = MIN(data.size, PIECE_SIZE - reader->piece.size);
        const char *newline = memchr(data.data, '\n', size);
        size_t taken = newline ? (size_t)(newline - data.data) + 1 : size;

        buf_add(&reader->piece, data.data, newline ? taken - 1 : taken);
        data = (struct str){data.data + taken, data.size - taken};
        if (newline || reader->piece.size == PIECE_SIZE)
            print_piece(reader, newline != NULL);
    }
    if (fflush(stdout) != 0)
        return fail(err, "cannot write the log");
    return reader->is_within_line || clock_now() < reader->ends_at ||
           fail_transient(err, "it is time for another look");
}

/* Even `--tail 0` asks for one line, whose time says where the next request starts. */
static void write_query(struct reader *reader, const cJSON *pod, struct buf *query)
{
    const struct line *line = reader->call->line;
    const struct cursor *cursor = reader->cursor;
    bool is_first = object_text_is(pod_container(pod), "containerID", cursor->first);

    buf_printf(query, "container=" WORKER_CONTAINER "&timestamps=true&follow=%s",
               reader->streams ? "true" : "false");
    if (cursor->time[0]) {
        buf_add_text(query, "&sinceTime=");
        http_add_escaped(query, cursor->time);
        return;
    }
    if (line->flags[FLAG_SINCE])
        buf_printf(query, "&sinceSeconds=%" PRId64, (line->numbers[FLAG_SINCE] + 999) / 1000);
    if (is_first && line->flags[FLAG_TAIL] && line->numbers[FLAG_TAIL] >= 0) {
        reader->skips_a_line = line->numbers[FLAG_TAIL] == 0;
        buf_printf(query, "&tailLines=%" PRId64, MAX(line->numbers[FLAG_TAIL], 1));
    }
}

static bool stream(struct reader *reader, const cJSON *pod, struct cursor *cursor,
                   struct error *err)
{
    struct buf query = BUF(KIB);

    reader->pod = pod;
    reader->cursor = cursor;
    reader->ends_at = reader->streams ? clock_now() + STREAM_MS : NEVER;
    reader->skips_a_line = false;
    reader->is_repeating = cursor->time[0] != '\0';
    write_query(reader, pod, &query);

    struct kube_request request = {
        .ref = {&kube_pods, reader->call->namespace, object_text(pod, "metadata.name"), "log"},
        .query = buf_text(&query),
        .on_data = on_data,
        .context = reader,
        .idle_timeout_ms = reader->streams ? STREAM_MS : STALL_TIMEOUT_MS,
    };
    bool ok = call_send(reader->call, &request, NULL, err);

    /* A line that was cut short comes again, whole, in the next stream. */
    if ((ok && reader->piece.size > 0) || reader->is_within_line)
        print_piece(reader, true);
    buf_clear(&reader->piece);
    buf_free(&query);
    return ok;
}

static struct cursor *cursor_of(struct reader *reader, const cJSON *pod, bool is_first_look)
{
    const char *uid = object_text_or(pod, "metadata.uid", "");

    for (size_t i = 0; i < reader->cursor_count; i++)
        if (text_equal(reader->cursors[i].uid, uid))
            return &reader->cursors[i];

    struct cursor *cursor = ARENA_PUSH(&reader->call->arena, reader->cursors, reader->cursor_count);
    text_copy(cursor->uid, sizeof(cursor->uid), uid);
    if (is_first_look)
        text_copy(cursor->first, sizeof(cursor->first),
                  object_text_or(pod_container(pod), "containerID", ""));
    return cursor;
}

static const char *creation_time(const cJSON *pod)
{
    return object_text_or(pod, "metadata.creationTimestamp", "");
}

/* A pod can go, or its container be replaced, between the list and the read. */
static bool can_go_on(const struct reader *reader, const struct error *err)
{
    long status = reader->call->status;

    return reader->follows && (err->class == ERROR_TRANSIENT || status == KUBE_NOT_FOUND ||
                               status == KUBE_BAD_REQUEST);
}

static bool print_pod(struct reader *reader, const cJSON *pod, struct cursor *cursor,
                      bool *has_read, struct error *err)
{
    const cJSON *worker = pod_container(pod);
    const char *container = object_text_or(worker, "containerID", NULL);

    if (!container || text_equal(container, cursor->finished))
        return true;
    *has_read = true;
    if (!stream(reader, pod, cursor, err))
        return can_go_on(reader, err);
    if (!object_at(worker, "state.running"))
        text_copy(cursor->finished, sizeof(cursor->finished), container);
    return true;
}

/* Prints what is new in each pod. */
static bool print_pods(struct reader *reader, struct resource *list, bool *has_read,
                       struct error *err)
{
    struct kube_request request = {.ref = {&kube_pods, .namespace = reader->call->namespace},
                                   .query = reader->query};
    bool is_first_look = !list->object, ok = true;
    struct arena scratch = {0};
    const cJSON **pods;

    if (!call_send(reader->call, &request, list, err))
        return !is_first_look && can_go_on(reader, err);

    size_t count = resource_sort(&scratch, list, creation_time, &pods), running = 0;
    for (size_t i = 0; i < count; i++)
        running += object_at(pod_container(pods[i]), "state.running") != NULL;
    reader->streams = reader->follows && running <= 1;
    for (size_t i = 0; ok && i < count; i++)
        ok = print_pod(reader, pods[i], cursor_of(reader, pods[i], is_first_look), has_read, err);
    arena_free(&scratch);
    return ok;
}

static bool follow(struct reader *reader, struct resource *list, struct error *err)
{
    struct call *call = reader->call;

    for (bool is_last = false;;) {
        int64_t began = clock_now();
        bool has_read = false;

        if (!print_pods(reader, list, &has_read, err))
            return event_is_set(call->interrupt);
        if (has_read) {
            event_wait(call->interrupt, began + (reader->streams ? RETRY_MS : 4 * RETRY_MS));
            continue;
        }
        if (is_last)
            return true;

        /* A job can start and end between two looks, so its end is followed by one more. */
        is_last = call_get(call, call_ref(call, NULL), &call->pipeline, err) &&
                  goal_is_over(call->pipeline.object);
        if (!is_last)
            await_change(call, &kube_pods, reader->query, list->object, clock_now() + IDLE_MS);
    }
}

bool run_logs(struct call *call, struct error *err)
{
    if (!call_open(call, err))
        return false;

    struct reader reader = {
        .call = call,
        .follows = call->line->flags[FLAG_FOLLOW],
        .cleans = isatty(STDOUT_FILENO),
        .query = call_worker_query(call),
        .piece = BUF(PIECE_SIZE),
    };
    struct resource list = {0};
    bool has_read = false;
    bool ok = reader.follows
                  ? follow(&reader, &list, err)
                  : print_pods(&reader, &list, &has_read, err) &&
                        (has_read ||
                         fail(err, "\"%s\" has no worker with a log, and is %s", call->name,
                              object_text_or(call->pipeline.object, "status.phase", "new")) ||
                         with_hint(err, "--follow waits for one"));

    resource_clear(&list);
    buf_free(&reader.piece);
    return ok || ferror(stdout); /* main() reports that */
}
