#include "worker/engine/meter.h"

#include <time.h>

#include "common/clock.h"
#include "worker/engine/monitor.h"

static const struct metric
    input_rows = {"input_rows", METRIC_COUNTER, "Rows that have come from the node's inputs."},
    output_rows = {"output_rows", METRIC_COUNTER, "Rows passed on or, by a sink, written."},
    batch_sizes = {"batch_rows", METRIC_HISTOGRAM, "Rows in each batch passed on or written."},
    rejected_rows = {"rejected_rows", METRIC_COUNTER, "Rows left out, dead letters included."},
    dead_letters = {"dead_letters", METRIC_COUNTER, "Rows sent to the node's dead letters."},
    retries = {"retries", METRIC_COUNTER, "Failures that the node is to try again."},
    compute = {"elapsed_compute", METRIC_HISTOGRAM,
               "The work on a batch, without waits for readers or between tries."},
    blocked = {"elapsed_blocked", METRIC_COUNTER, "Time spent waiting for a slower reader."},
    watermark = {"event_time_watermark", METRIC_GAUGE,
                 "The newest event time so far, in milliseconds since 1970."},
    event_lag = {"event_time_lag", METRIC_HISTOGRAM, "The age of the newest row of each batch."},
    marker_arrival = {"checkpoint_marker_arrival", METRIC_HISTOGRAM,
                      "The time from an epoch's start until its marker reaches the node."},
    sink_flush = {"checkpoint_sink_flush", METRIC_HISTOGRAM,
                  "The time that a sink takes to flush for a marker."},
    ack_latency = {"checkpoint_per_sink_ack_latency", METRIC_HISTOGRAM,
                   "The time from an epoch's start until the sink acknowledges it."};

int64_t meter_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct series *series_if(bool is_wanted, struct node *node, const struct metric *metric)
{
    return is_wanted ? node_series(node, metric, NULL) : NULL;
}

void meter_init(struct meter *meter, struct node *node)
{
    bool has_event_time = node->telemetry.column_name;

    *meter = (struct meter){
        .rows_in = series_if(node->input_count > 0, node, &input_rows),
        .rows_out = node_series(node, &output_rows, NULL),
        .batch_rows = node_series_in(node, &batch_sizes, UNIT_NONE, NULL),
        .rejected = node_series(node, &rejected_rows, NULL),
        .letters = series_if(node->options.on_error == ON_ERROR_DEAD_LETTER, node, &dead_letters),
        .compute = node_series(node, &compute, NULL),
        .blocked = node_series_in(node, &blocked, UNIT_MICROSECONDS, NULL),
        .watermark = series_if(has_event_time, node, &watermark),
        .event_lag = series_if(has_event_time, node, &event_lag),
        .marker_arrival = node_series(node, &marker_arrival, NULL),
        .flush = series_if(node_is_terminal(node), node, &sink_flush),
        .ack_latency = series_if(node_is_terminal(node), node, &ack_latency),
        .trouble.retries = node_series(node, &retries, NULL),
    };
    pthread_mutex_init(&meter->lock, NULL);
}

void meter_destroy(struct meter *meter)
{
    pthread_mutex_destroy(&meter->lock);
}

/* --- Time --- */

/* Time counts while it passes, so a lane that is stuck shows as such. Needs the lock. */
static void catch_up(struct meter *meter)
{
    int64_t now = meter_clock();

    for (size_t i = ACTIVITY_BUSY; i < ACTIVITY_COUNT; i++)
        meter->spent_us[i] += meter->lanes[i] * (now - meter->as_of_us);
    meter->as_of_us = now;
}

int64_t meter_spent_us(struct meter *meter, enum activity activity)
{
    pthread_mutex_lock(&meter->lock);
    catch_up(meter);
    series_set(meter->blocked, meter->spent_us[ACTIVITY_BLOCKED]);
    int64_t spent_us = meter->spent_us[activity];
    pthread_mutex_unlock(&meter->lock);
    return spent_us;
}

enum activity meter_switch(struct lane_meter *lane, enum activity activity)
{
    struct meter *meter = lane->shared;
    enum activity before = lane->activity;

    pthread_mutex_lock(&meter->lock);
    catch_up(meter);
    meter->lanes[before]--;
    meter->lanes[activity]++;
    int64_t now = meter->as_of_us;
    pthread_mutex_unlock(&meter->lock);

    if (before == ACTIVITY_BUSY)
        lane->busy_us += now - lane->since_us;
    lane->activity = activity;
    lane->since_us = now;
    return before;
}

void meter_end_turn(struct lane_meter *lane)
{
    meter_switch(lane, ACTIVITY_IDLE);
    if (!lane->has_worked)
        return;
    series_observe(lane->shared->compute, lane->busy_us);
    lane->busy_us = 0;
    lane->has_worked = false;
}

/* --- Rows --- */

void meter_input(struct lane_meter *lane, const struct batch *batch)
{
    lane->has_worked = true;
    series_add(lane->shared->rows_in, (int64_t)batch_rows(batch));
    if (node_is_terminal(lane->node))
        monitor_show(lane->node, batch);
}

void meter_output(struct lane_meter *lane, const struct batch *batch, int64_t left_out)
{
    const struct meter *meter = lane->shared;
    int64_t newest_ms;

    lane->has_worked = true;
    series_add(meter->rows_out, MAX((int64_t)batch_rows(batch) - left_out, 0));
    series_observe(meter->batch_rows, (int64_t)batch_rows(batch));
    if (telemetry_find_newest(&lane->node->telemetry, batch, &newest_ms)) {
        series_raise(meter->watermark, newest_ms);
        series_observe(meter->event_lag, MAX(clock_wall() - newest_ms, 0) * 1000);
    }
    if (!node_is_terminal(lane->node))
        monitor_show(lane->node, batch);
}

struct op_series meter_ops(struct node *node, const struct metric *counter)
{
    return (struct op_series){
        node_series(node, counter, METRIC_LABELS({"kind", "insert"})),
        node_series(node, counter, METRIC_LABELS({"kind", "update"})),
        node_series(node, counter, METRIC_LABELS({"kind", "delete"})),
    };
}

/* Most batches are all of one kind, which memchr() and memcmp() find out at a glance. */
static int64_t count_op(const struct batch *batch, enum row_op op)
{
    const char *at = memchr(batch->ops, op, batch_rows(batch));
    const char *end = batch->ops + batch_rows(batch);
    int64_t count = 0;

    if (at && memcmp(at, at + 1, end - at - 1) == 0)
        return end - at;
    for (; at && at < end; at++)
        count += *at == (char)op;
    return count;
}

void meter_count_ops(const struct op_series *series, const struct batch *batch)
{
    series_add(series->inserts, count_op(batch, OP_INSERT));
    series_add(series->updates, count_op(batch, OP_UPDATE));
    series_add(series->deletes, count_op(batch, OP_DELETE));
}

/* --- Epochs --- */

int64_t meter_marker(struct lane_meter *lane)
{
    int64_t now = meter_clock();

    series_observe(lane->shared->marker_arrival, now - lane->node->pipeline->monitor->opened_us);
    return now;
}

void meter_ack(struct lane_meter *lane, int64_t arrived_us)
{
    struct monitor *monitor = lane->node->pipeline->monitor;
    int64_t now = meter_clock();

    series_observe(lane->shared->flush, now - arrived_us);
    series_observe(lane->shared->ack_latency, now - monitor->opened_us);
    monitor_count_ack(monitor);
}
