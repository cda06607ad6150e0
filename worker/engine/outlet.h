/* Where a node's batches and markers go. It belongs to that node's thread. */
#pragma once

#include "worker/engine/meter.h"
#include "worker/engine/queue.h"

/* One input of a reader, in all of its lanes. */
struct edge {
    const struct node *reader;
    size_t input;
};

struct outlet {
    struct lane_meter *meter;
    bool is_output; /* and not the way out for dead letters */

    struct edge *edges;
    size_t edge_count;

    /* The first edges lead to dynamic tables. A batch goes no further until each has taken it. */
    size_t table_count;
    struct event filled;

    /* While it holds, batches wait here until they are released or dropped. */
    bool is_holding;
    struct batch *held[16];
    size_t held_count;
};

/* An outlet starts with no readers. */
void outlet_connect(struct outlet *outlet, struct arena *arena, const struct node *reader,
                    size_t input);
void outlet_destroy(struct outlet *outlet);

/* Both wait while a reader's queue is full. The caller keeps its reference to `batch`. */
MUST_CHECK bool outlet_send(struct outlet *outlet, struct batch *batch, struct error *err);
MUST_CHECK bool outlet_send_marker(struct outlet *outlet, struct error *err);

/*
 * Keeps back what is sent until one of the next two calls, so that an attempt which fails has
 * emitted nothing. Past its capacity it lets them go, and the next attempt then repeats rows.
 */
void outlet_hold(struct outlet *outlet);
MUST_CHECK bool outlet_release(struct outlet *outlet, struct error *err);
void outlet_drop(struct outlet *outlet);
