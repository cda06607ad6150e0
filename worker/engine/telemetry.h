/* A node's `telemetry`: the labels of its metrics, and where its rows have their event time. */
#pragma once

#include "common/doc.h"
#include "worker/arrow/batch.h"

struct node;

struct telemetry {
    struct metric_label *labels; /* those of every series of the node */

    const char *column_name; /* of the event time, or NULL */
    int unit;

    /* From planning on. */
    const struct field *time;
    size_t column;
    int scale; /* digits after the seconds' point, in that column */
};

/* Once the node has its options, and once it has its schema. */
MUST_CHECK bool telemetry_configure(struct node *node, struct error *err);
MUST_CHECK bool telemetry_plan(struct node *node, struct error *err);

/* The batch's newest event time, in milliseconds since 1970. False if it has none. */
bool telemetry_find_newest(const struct telemetry *telemetry, const struct batch *batch,
                           int64_t *ms);
