#include "common/inspect/taps.h"

#include "common/alloc.h"
#include "common/thread.h"

struct tap {
    struct tap *next;
    const struct taps *taps;
    char name[TAP_NAME_SIZE];
    pthread_t thread;
    atomic_bool has_ended;

    /* The thread's, until it has ended. */
    bool is_troubled;
    struct error err;
};

static void *run(void *context)
{
    struct tap *tap = context;
    const struct taps *taps = tap->taps;
    struct follow_stream stream = follow_stream_begin(taps->follower);

    if (taps->read(taps->context, tap->name, &stream, &tap->err))
        error_set(&tap->err, ERROR_TRANSIENT, "%s sent no message", tap->name);
    if (tap->err.class == ERROR_FATAL)
        follow_fail(taps->follower, &tap->err);
    tap->is_troubled = !follow_stream_end(&stream);
    atomic_store(&tap->has_ended, true);
    return NULL;
}

void taps_open(struct taps *taps, const char *name)
{
    for (const struct tap *tap = taps->first; tap; tap = tap->next)
        if (text_equal(tap->name, name))
            return;
    if (taps->count == FOLLOW_MAX_WORKERS)
        return;

    struct tap *tap = xmalloc(sizeof(*tap));
    *tap = (struct tap){.next = taps->first, .taps = taps};
    text_copy(tap->name, sizeof(tap->name), name);
    tap->thread = thread_start("tap", run, tap);
    taps->first = tap;
    taps->count++;
}

static void remove_tap(struct taps *taps, struct tap **link)
{
    struct tap *tap = *link;

    pthread_join(tap->thread, NULL);
    if (tap->is_troubled) {
        text_copy(taps->troubled, sizeof(taps->troubled), tap->name);
        taps->trouble = tap->err;
    }
    *link = tap->next;
    taps->count--;
    free(tap);
}

void taps_sweep(struct taps *taps)
{
    taps->troubled[0] = '\0';
    for (struct tap **link = &taps->first; *link;) {
        if (atomic_load(&(*link)->has_ended))
            remove_tap(taps, link);
        else
            link = &(*link)->next;
    }
}

void taps_join(struct taps *taps)
{
    while (taps->first)
        remove_tap(taps, &taps->first);
}
