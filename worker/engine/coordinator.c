#include "worker/engine/coordinator.h"

#include <inttypes.h>
#include <poll.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "worker/engine/lease.h"
#include "worker/engine/monitor.h"
#include "worker/engine/reporter.h"
#include "worker/engine/task.h"

struct coordinator {
    struct pipeline *pipeline;
    struct control *control;
    struct run_summary *summary;
    struct lease_keeper keeper;
    struct task *tasks;
    size_t task_count, ack_count;
    struct epoch_record record;               /* of the last epoch */
    int64_t rows_in, rows_out, rows_rejected; /* in this run */
};

static void broadcast(struct coordinator *co, enum message_kind kind)
{
    for (size_t i = 0; i < co->task_count; i++)
        if (kind != MESSAGE_MARKER || co->tasks[i].node->type->role == ROLE_SOURCE)
            queue_push(&co->tasks[i].inbox, (struct message){.kind = kind});
}

static void tally_epoch(struct coordinator *co, int64_t started_at)
{
    struct epoch_record *record = &co->record;

    record->epoch++;
    record->finished_at = clock_wall();
    record->duration_ms = clock_now() - started_at;
    record->rows_in = record->rows_out = record->rows_rejected = 0;
    record->lag = LAG_UNKNOWN;
    for (size_t i = 0; i < co->task_count; i++) {
        const struct checkpoint *checkpoint = &co->tasks[i].checkpoint;
        enum node_role role = co->tasks[i].node->type->role;

        if (co->tasks[i].node->type->is_side_output)
            continue;
        record->rows_in += role == ROLE_SOURCE ? checkpoint->rows_seen : 0;
        record->rows_out +=
            role == ROLE_SINK ? MAX(checkpoint->rows_seen - checkpoint->rows_rejected, 0) : 0;
        record->rows_rejected += checkpoint->rows_rejected;
        if (checkpoint->lag != LAG_UNKNOWN)
            record->lag = MAX(record->lag, 0) + checkpoint->lag;
    }
    record->total_rows_in += record->rows_in;
    record->total_rows_out += record->rows_out;
    record->total_rows_rejected += record->rows_rejected;
    co->rows_rejected += record->rows_rejected;
    co->rows_in += record->rows_in;
    co->rows_out += record->rows_out;
}

/* With `forget`, the nodes' rows are deleted instead. */
static bool store_epoch(struct coordinator *co, bool forget, struct error *err)
{
    struct arena arena = {0};
    struct state_row *rows = NULL;
    struct retry retry = {0};
    size_t count = 0;
    bool ok;

    for (size_t i = 0; i < co->task_count; i++) {
        const struct checkpoint *checkpoint = &co->tasks[i].checkpoint;

        for (size_t j = 0; j < checkpoint->row_count; j++)
            *ARENA_PUSH(&arena, rows, count) = (struct state_row){
                checkpoint->rows[j].key, forget ? NULL : checkpoint->rows[j].data};
        for (size_t j = 0; forget && j < checkpoint->kept_count; j++)
            *ARENA_PUSH(&arena, rows, count) = (struct state_row){checkpoint->kept[j], NULL};
    }
    do
        ok = state_commit(co->pipeline->state, &co->keeper.lease, rows, count, &co->record, err);
    while (!ok && retry_wait(co->control, &retry, err));
    arena_free(&arena);
    return ok;
}

/* `is_last` must have been true before the marker is sent, so that no source reads after it. */
static bool run_epoch(struct coordinator *co, bool is_last, struct error *err)
{
    int64_t started_at = clock_now();

    monitor_open_epoch(co->pipeline->monitor, co->ack_count);
    control_expect(co->control, co->ack_count);
    broadcast(co, MESSAGE_MARKER);
    if (!control_await(co->control, err))
        return false;

    /* Outside job mode a finished run leaves no position, so that the next one reads again. */
    bool has_finished = is_last && atomic_load(&co->control->sources_left) == 0;
    int64_t acked_us = meter_clock();
    tally_epoch(co, started_at);
    if (!store_epoch(co, has_finished && !co->pipeline->settings->job_mode, err))
        return false;
    co->summary->has_finished = has_finished;
    monitor_finish_epoch(co->pipeline->monitor, &co->record, acked_us);
    log_debug("epoch %" PRId64 " finished in %" PRId64 " ms", co->record.epoch,
              co->record.duration_ms);
    broadcast(co, MESSAGE_FINALIZER);
    return true;
}

/* The first epoch comes at once. It pins down a start such as "latest", and shows signs of life. */
static bool run_epochs(struct coordinator *co, struct error *err)
{
    struct control *control = co->control;
    int64_t interval_ms = co->pipeline->settings->checkpoint_interval_sec * 1000;
    const struct event *events[] = {&control->cancel, &control->draining, &control->hurry};

    for (;;) {
        int64_t next = clock_now() + interval_ms;

        event_clear(&control->hurry);
        bool is_last = event_is_set(&control->draining) || atomic_load(&control->wants_replan);
        if (!run_epoch(co, is_last, err)) {
            monitor_fail_epoch(co->pipeline->monitor);
            return false;
        }
        if (is_last)
            return true;
        if (event_wait_any(events, COUNT_OF(events), next) == &control->cancel)
            return fail(err, "interrupted");
    }
}

static void start_tasks(struct coordinator *co)
{
    co->task_count = co->pipeline->node_count;
    co->ack_count = co->control->sources_left = 0;
    co->tasks = xcalloc(co->task_count, sizeof(*co->tasks));
    for (size_t i = 0; i < co->task_count; i++) {
        struct node *node = co->pipeline->nodes[i];

        task_init(&co->tasks[i], node);
        co->ack_count += node_is_terminal(node);
        co->control->sources_left += node->type->role == ROLE_SOURCE;
    }
    control_expect(co->control, co->task_count);
    for (size_t i = 0; i < co->task_count; i++)
        task_start(&co->tasks[i]);
}

static void run_tasks(struct coordinator *co)
{
    struct error err;

    start_tasks(co);
    bool ok = control_await(co->control, &err);
    if (ok) {
        atomic_store(&co->summary->has_started, true);
        monitor_set_tasks(co->pipeline->monitor, co->tasks, co->task_count);
        log_info("running \"%s\" from epoch %" PRId64, co->pipeline->settings->application_id,
                 co->record.epoch + 1);
        ok = run_epochs(co, &err);
    }
    if (ok) {
        broadcast(co, MESSAGE_STOP);
        log_info("stopped at epoch %" PRId64 ": %" PRId64 " rows in, %" PRId64 " rows out",
                 co->record.epoch, co->rows_in, co->rows_out);
        if (co->rows_rejected > 0)
            log_warn("%" PRId64 " %s left out", co->rows_rejected,
                     co->rows_rejected == 1 ? "row was" : "rows were");
    } else {
        control_abort(co->control, &err);
        for (size_t i = 0; i < co->task_count; i++)
            queue_close(&co->tasks[i].inbox);
    }

    for (size_t i = 0; i < co->task_count; i++)
        task_join(&co->tasks[i]);
    progress_end();
    monitor_set_tasks(co->pipeline->monitor, NULL, 0);
    for (size_t i = 0; i < co->task_count; i++)
        task_destroy(&co->tasks[i]);
    free(co->tasks);
}

static bool run_under_lease(struct coordinator *co, struct error *err)
{
    struct pipeline *pipeline = co->pipeline;
    struct retry retry = {0};
    bool ok;

    while (!state_prepare(pipeline->state, err))
        if (!retry_wait(co->control, &retry, err))
            return false;
    if (!lease_keeper_start(&co->keeper, pipeline, err))
        return false;
    event_set(&co->control->problem_changed); /* to wipe what this worker's last run reported */
    do
        ok =
            state_last_epoch(pipeline->state, pipeline->settings->application_id, &co->record, err);
    while (!ok && retry_wait(co->control, &retry, err));
    while (ok) {
        run_tasks(co);
        if (!atomic_exchange(&co->control->wants_replan, false) ||
            event_is_set(&co->control->draining) || event_is_set(&co->control->cancel))
            break;
        log_info("planning again, since a source's columns have changed");
        ok = pipeline_rebuild(pipeline, err) && pipeline_plan(pipeline, true, err);
    }
    lease_keeper_stop(&co->keeper);
    return ok;
}

void coordinator_run(struct pipeline *pipeline, struct run_summary *summary)
{
    struct coordinator co = {pipeline, &pipeline->control, .summary = summary};
    struct reporter reporter;
    struct error err;

    /*
     * The store is not cancellable, so that the lease can be released after a failure. Each of
     * its calls has a short timeout instead.
     */
    pipeline->state = state_new(&pipeline->settings->state_backend, NULL);
    reporter_start(&reporter, pipeline);
    if (!pipeline_plan(pipeline, true, &err) || !run_under_lease(&co, &err))
        control_abort(co.control, &err);
    reporter_stop(&reporter);
    monitor_end(pipeline->monitor);
    state_free(pipeline->state);
    pipeline->state = NULL;
}
