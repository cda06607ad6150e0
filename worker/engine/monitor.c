#include "worker/engine/monitor.h"

#include "common/alloc.h"
#include "worker/engine/task.h"

/* Some scrapes come while a lane is blocked, and must not wait for it to count that time. */
static void settle(void *context)
{
    struct monitor *monitor = context;

    for (size_t i = 0; i < monitor->meter_count; i++)
        meter_spent_us(&monitor->meters[i], ACTIVITY_BLOCKED);
}

static struct series *add(struct metrics *metrics, const char *name, enum metric_type type,
                          const char *help)
{
    return metrics_series(metrics, &(struct metric){name, type, help},
                          type == METRIC_HISTOGRAM ? UNIT_MICROSECONDS : UNIT_NONE, NULL);
}

static void add_epoch_series(struct monitor *monitor, struct metrics *metrics)
{
    static const struct metric epoch_time = {"checkpoint_epoch_time", METRIC_GAUGE,
                                             "When the last stored epoch ended, since 1970."};

    monitor->succeeded =
        add(metrics, "checkpoint_epochs_succeeded", METRIC_COUNTER, "Epochs that are stored.");
    monitor->failed = add(metrics, "checkpoint_epochs_failed", METRIC_COUNTER,
                          "Epochs that were opened and never stored.");
    monitor->markers = add(metrics, "checkpoint_markers_sent", METRIC_COUNTER,
                           "Markers sent to the sources, one for each epoch.");
    monitor->acks = add(metrics, "checkpoint_acks_received", METRIC_COUNTER,
                        "Acknowledgements of markers, one from each lane of each sink.");
    monitor->finalizers = add(metrics, "checkpoint_finalizers_sent", METRIC_COUNTER,
                              "Finalizers sent to the nodes, one for each stored epoch.");
    monitor->in_flight =
        add(metrics, "checkpoint_epochs_in_flight", METRIC_GAUGE, "1 while an epoch is open.");
    monitor->acks_pending = add(metrics, "checkpoint_acks_pending", METRIC_GAUGE,
                                "Acknowledgements that the open epoch still waits for.");
    monitor->epoch =
        add(metrics, "checkpoint_epoch", METRIC_GAUGE, "The number of the last stored epoch.");
    monitor->epoch_time = metrics_series(metrics, &epoch_time, UNIT_MICROSECONDS, NULL);
    monitor->duration = add(metrics, "checkpoint_epoch_duration", METRIC_HISTOGRAM,
                            "The time from an epoch's marker until it is stored.");
    monitor->finalization =
        add(metrics, "checkpoint_finalization_wait", METRIC_HISTOGRAM,
            "The time from an epoch's last acknowledgement until it is stored.");
    series_set(monitor->in_flight, 0);
    series_set(monitor->acks_pending, 0);
}

struct monitor *monitor_new(struct pipeline *pipeline)
{
    struct monitor *monitor = xcalloc(1, sizeof(*monitor));

    pthread_mutex_init(&monitor->lock, NULL);
    monitor->meter_count = pipeline->spec->node_count;
    monitor->meters = xcalloc(monitor->meter_count, sizeof(*monitor->meters));
    for (size_t i = 0; i < pipeline->node_count; i++)
        if (pipeline->nodes[i]->lane == 0)
            meter_init(&monitor->meters[pipeline->nodes[i]->spec->index], pipeline->nodes[i]);
    add_epoch_series(monitor, &pipeline->metrics);
    pipeline->metrics.settle = settle;
    pipeline->metrics.context = monitor;
    return monitor;
}

void monitor_free(struct monitor *monitor)
{
    if (!monitor)
        return;
    for (size_t i = 0; i < monitor->meter_count; i++)
        meter_destroy(&monitor->meters[i]);
    free(monitor->meters);
    pthread_mutex_destroy(&monitor->lock);
    free(monitor);
}

struct meter *node_meter(const struct node *node)
{
    return &node->pipeline->monitor->meters[node->spec->index];
}

/* --- What the engine tells it --- */

void monitor_planned(struct monitor *monitor)
{
    if (monitor->observer.planned)
        monitor->observer.planned(monitor->observer.context);
}

void monitor_show(const struct node *node, const struct batch *batch)
{
    const struct observer *observer = &node->pipeline->monitor->observer;

    if (observer->rows)
        observer->rows(observer->context, node, batch);
}

void monitor_set_tasks(struct monitor *monitor, struct task *tasks, size_t count)
{
    pthread_mutex_lock(&monitor->lock);
    monitor->tasks = tasks;
    monitor->task_count = count;
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_end(struct monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
    monitor->has_ended = true;
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_open_epoch(struct monitor *monitor, size_t acks)
{
    monitor->opened_us = meter_clock();
    series_set(monitor->in_flight, 1);
    series_set(monitor->acks_pending, (int64_t)acks);
    series_add(monitor->markers, 1);
}

void monitor_count_ack(struct monitor *monitor)
{
    series_add(monitor->acks, 1);
    series_add(monitor->acks_pending, -1);
}

void monitor_fail_epoch(struct monitor *monitor)
{
    series_add(monitor->failed, 1);
    series_set(monitor->in_flight, 0);
}

void monitor_finish_epoch(struct monitor *monitor, const struct epoch_record *record,
                          int64_t acked_us)
{
    int64_t now = meter_clock();

    series_observe(monitor->duration, now - monitor->opened_us);
    series_observe(monitor->finalization, now - acked_us);
    series_set(monitor->epoch_time, record->finished_at * 1000);
    series_set(monitor->epoch, record->epoch);
    series_add(monitor->succeeded, 1);
    series_add(monitor->finalizers, 1);
    series_set(monitor->in_flight, 0);
}

/* --- What it tells others --- */

enum pipeline_state monitor_state(struct pipeline *pipeline)
{
    struct monitor *monitor = pipeline->monitor;
    struct error err;

    pthread_mutex_lock(&monitor->lock);
    bool has_ended = monitor->has_ended, is_running = monitor->tasks;
    pthread_mutex_unlock(&monitor->lock);

    if (control_failed(&pipeline->control, &err))
        return PIPELINE_FAILED;
    if (has_ended)
        return PIPELINE_STOPPED;
    if (event_is_set(&pipeline->control.draining) || event_is_set(&pipeline->control.cancel))
        return PIPELINE_DRAINING;
    return is_running ? PIPELINE_RUNNING : PIPELINE_STARTING;
}

static void read_lanes(struct monitor *monitor, const struct meter *meter,
                       struct node_status *status)
{
    pthread_mutex_lock(&monitor->lock);
    for (size_t i = 0; i < monitor->task_count; i++) {
        struct task *task = &monitor->tasks[i];

        if (task->meter.shared != meter)
            continue;

        double queued = queue_fullness(&task->inbox);
        int64_t lag = task->lag;
        status->queued = MAX(status->queued, queued);
        if (lag != LAG_UNKNOWN)
            status->lag = MAX(status->lag, 0) + lag;
    }
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_read_node(struct pipeline *pipeline, size_t index, struct node_status *status)
{
    struct meter *meter = &pipeline->monitor->meters[index];

    *status = (struct node_status){
        .rows_in = meter->rows_in ? series_value(meter->rows_in) : 0,
        .rows_out = series_value(meter->rows_out),
        .rejected = series_value(meter->rejected),
        .retries = series_value(meter->trouble.retries),
        .busy_ms = meter_spent_us(meter, ACTIVITY_BUSY) / 1000,
        .blocked_ms = meter_spent_us(meter, ACTIVITY_BLOCKED) / 1000,
        .lag = SERIES_UNSET,
        .event_time = meter->watermark ? series_value(meter->watermark) : SERIES_UNSET,
        .problem = control_describe(&pipeline->control, &meter->trouble),
    };
    read_lanes(pipeline->monitor, meter, status);
}
