/*
 * A pipeline as it looks from outside: a meter for each node, the course of its epochs, and a way
 * for one observer to see its plan and its rows. It lasts as long as the pipeline.
 */
#pragma once

#include "worker/engine/meter.h"
#include "worker/engine/pipeline.h"

/* To be set before the pipeline runs. Neither callback may wait for anything slow. */
struct observer {
    /* On the coordinator's thread, each time that the nodes have been planned. */
    void (*planned)(void *context);

    /* On a node's thread: a batch that it emits or, if it is terminal, takes. */
    void (*rows)(void *context, const struct node *node, const struct batch *batch);
    void *context;
};

struct monitor {
    struct meter *meters; /* in the order of the spec's nodes */
    size_t meter_count;
    struct observer observer;

    struct series *succeeded, *failed, *markers, *acks, *finalizers;
    struct series *in_flight, *acks_pending, *epoch, *epoch_time, *duration, *finalization;
    _Atomic int64_t opened_us; /* the latest epoch */

    pthread_mutex_t lock; /* guards the rest */
    struct task *tasks;   /* while they run */
    size_t task_count;
    bool has_ended;
};

NEVER_NULL struct monitor *monitor_new(struct pipeline *pipeline);
void monitor_free(struct monitor *monitor);

struct meter *node_meter(const struct node *node);

/* --- What the engine tells it --- */

void monitor_planned(struct monitor *monitor);
void monitor_show(const struct node *node, const struct batch *batch);

/* Once every node is open; and with no tasks, before they are destroyed. */
void monitor_set_tasks(struct monitor *monitor, struct task *tasks, size_t count);
void monitor_end(struct monitor *monitor);

void monitor_open_epoch(struct monitor *monitor, size_t acks);
void monitor_count_ack(struct monitor *monitor);
void monitor_fail_epoch(struct monitor *monitor);

/* Its last ack came at `acked_us`, and now it is stored. */
void monitor_finish_epoch(struct monitor *monitor, const struct epoch_record *record,
                          int64_t acked_us);

/* --- What it tells others, on any thread --- */

enum pipeline_state {
    PIPELINE_STARTING,
    PIPELINE_RUNNING,
    PIPELINE_DRAINING,
    PIPELINE_STOPPED,
    PIPELINE_FAILED,
};

enum pipeline_state monitor_state(struct pipeline *pipeline);

/* Totals since the start, over all lanes. */
struct node_status {
    int64_t rows_in, rows_out, rejected, retries, busy_ms, blocked_ms;
    double queued;           /* how full the fullest inbox is, from 0 to 1 */
    int64_t lag, event_time; /* or SERIES_UNSET */
    struct error_text problem;
};

/* `index` is the node's in the spec. */
void monitor_read_node(struct pipeline *pipeline, size_t index, struct node_status *status);
