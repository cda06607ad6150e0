#include "worker/wasm/ticker.h"

#include "common/clock.h"
#include "common/thread.h"

#define TICK_MS 10

static void *run(void *context)
{
    struct ticker *ticker = context;
    const struct event *const events[] = {&ticker->stop, &ticker->doorbell};

    while (event_wait_any(events, COUNT_OF(events), NEVER) != &ticker->stop) {
        event_wait(&ticker->stop, clock_now() + TICK_MS);
        wt.engine_increment_epoch(ticker->engine);
        event_clear(&ticker->doorbell);
        if (atomic_load(&ticker->calls) > 0)
            event_set(&ticker->doorbell);
    }
    return NULL;
}

void ticker_start(struct ticker *ticker, struct wt_engine *engine)
{
    *ticker = (struct ticker){.engine = engine};
    event_init(&ticker->doorbell);
    event_init(&ticker->stop);
    ticker->thread = thread_start("wasm-ticker", run, ticker);
}

void ticker_stop(struct ticker *ticker)
{
    event_set(&ticker->stop);
    pthread_join(ticker->thread, NULL);
    event_destroy(&ticker->doorbell);
    event_destroy(&ticker->stop);
}

void ticker_enter(struct ticker *ticker)
{
    atomic_fetch_add(&ticker->calls, 1);
    event_set(&ticker->doorbell);
}

void ticker_leave(struct ticker *ticker)
{
    atomic_fetch_sub(&ticker->calls, 1);
}
