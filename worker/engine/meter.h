/* What the engine counts and times for each node, a batch at a time. */
#pragma once

#include "worker/engine/control.h"
#include "worker/engine/metrics.h"
#include "worker/engine/node.h"

enum activity {
    ACTIVITY_IDLE, /* waiting for input, or to try again */
    ACTIVITY_BUSY,
    ACTIVITY_BLOCKED, /* waiting for a reader to make room */
    ACTIVITY_COUNT,
};

/* Shared by a node's lanes, and kept when the nodes are planned anew. */
struct meter {
    /* NULL where the node can have no such thing. */
    struct series *rows_in, *rows_out, *batch_rows, *rejected, *letters;
    struct series *compute, *blocked, *watermark, *event_lag;
    struct series *marker_arrival, *flush, *ack_latency;
    struct trouble trouble;

    pthread_mutex_t lock; /* guards the rest */
    int64_t lanes[ACTIVITY_COUNT], spent_us[ACTIVITY_COUNT];
    int64_t as_of_us;
};

/* Microseconds, monotonic. */
int64_t meter_clock(void);

void meter_init(struct meter *meter, struct node *node);
void meter_destroy(struct meter *meter);

/* All that the lanes have spent on that, up to this moment. It also brings `blocked` up to date. */
int64_t meter_spent_us(struct meter *meter, enum activity activity);

/* For a connector that counts rows by their op, under the label `kind`. */
struct op_series {
    struct series *inserts, *updates, *deletes;
};

struct op_series meter_ops(struct node *node, const struct metric *counter);
void meter_count_ops(const struct op_series *series, const struct batch *batch);

/* One lane's use of its node's meter. It belongs to the lane's thread, and starts out idle. */
struct lane_meter {
    struct node *node;
    struct meter *shared;
    enum activity activity;
    int64_t since_us;
    int64_t busy_us; /* that is not yet in `compute` */
    bool has_worked; /* on rows, in that time */
};

/* Returns what the lane was doing before. */
enum activity meter_switch(struct lane_meter *lane, enum activity activity);

/* A turn of the lane's loop is over, and it is idle. If it had rows, that is one `compute`. */
void meter_end_turn(struct lane_meter *lane);

/* A batch has come from an input. */
void meter_input(struct lane_meter *lane, const struct batch *batch);

/* A batch leaves the node: for its readers or, less the rows that are `left_out`, for good. */
void meter_output(struct lane_meter *lane, const struct batch *batch, int64_t left_out);

/* These two are about the open epoch. The lane began to flush for it at `arrived_us`. */
int64_t meter_marker(struct lane_meter *lane);
void meter_ack(struct lane_meter *lane, int64_t arrived_us);
