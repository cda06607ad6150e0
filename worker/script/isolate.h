/*
 * A QuickJS runtime that can reach nothing outside itself, under limits.
 *
 * A timer ticks while the thread uses CPU, so a busy machine never makes a row time out. Once a
 * limit is broken, QuickJS throws an uncatchable error at its next poll, which gives us the line.
 * Some of its built-in loops never poll, so after a grace the tick jumps out of them.
 *
 * That jump is sound because we keep a list of all the runtime's memory. A runtime that has broken
 * a limit is never touched again, and its blocks are simply freed.
 */
#pragma once

#include <setjmp.h>
#include <time.h>

#include "worker/script/heap.h"
#include "worker/script/locate.h"
#include "worker/script/script.h"

enum breach {
    BREACH_NONE,
    BREACH_TIME,
    BREACH_MEMORY,
    BREACH_CANCEL,
};

/* Start with `limits` and `cancel`, and zeroes. It must not move while it is open. */
struct isolate {
    struct script_limits limits;
    const struct event *cancel;

    JSContext *js;           /* NULL while it is closed */
    struct script_line line; /* of the last run's error */
    bool was_interrupted;

    struct heap heap;

    bool is_ticking;
    timer_t timer;

    /* Shared with the tick, which is a signal handler on the same thread. */
    volatile enum breach breach;
    volatile bool may_escape;
    volatile int64_t ticks, ticks_in_breach;
    sigjmp_buf escape;
};

/* The first one counts. */
static inline void isolate_note_breach(struct isolate *isolate, enum breach breach)
{
    if (!isolate->breach)
        isolate->breach = breach;
}

void isolate_open(struct isolate *isolate);
void isolate_close(struct isolate *isolate);

/*
 * Calls `work`, with the whole `timeout` before it. A broken limit fails the run whatever `work`
 * returns, and closes the isolate. The timer ticks on until isolate_pause().
 */
MUST_CHECK bool isolate_run(struct isolate *isolate, bool (*work)(void *context, struct error *err),
                            void *context, struct error *err);
void isolate_pause(struct isolate *isolate);

/*
 * Goes around each call into QuickJS that can run a script's code. It may never return, so `work`
 * must hold nothing at that point but the runtime's own memory.
 */
#define ESCAPABLE(isolate, call) WITH_ESCAPE_(isolate, true, call)

/* The reverse, for our code when QuickJS calls it. */
#define SHIELDED(isolate, call) WITH_ESCAPE_(isolate, false, call)

#define WITH_ESCAPE_(isolate, allowed, call)                                                       \
    ({                                                                                             \
        bool before_ = (isolate)->may_escape;                                                      \
        (isolate)->may_escape = (allowed);                                                         \
        atomic_signal_fence(memory_order_seq_cst);                                                 \
        __auto_type value_ = (call);                                                               \
        atomic_signal_fence(memory_order_seq_cst);                                                 \
        (isolate)->may_escape = before_;                                                           \
        value_;                                                                                    \
    })

/* In `work`: turns the pending exception into a bad row, sets `line`, and yields false. */
bool isolate_threw(struct isolate *isolate, struct error *err);
