/*
 * Compiled code stops to ask whether it may go on each time its engine's epoch changes. A ticker is
 * the thread that changes it: every few milliseconds while any call runs, and otherwise never.
 */
#pragma once

#include <pthread.h>

#include "common/event.h"
#include "worker/wasm/wasmtime.h"

struct ticker {
    struct wt_engine *engine;
    pthread_t thread;
    struct event doorbell, stop;
    atomic_uint calls;
};

void ticker_start(struct ticker *ticker, struct wt_engine *engine);
void ticker_stop(struct ticker *ticker);

/* Around each call, on any thread. */
void ticker_enter(struct ticker *ticker);
void ticker_leave(struct ticker *ticker);
