/*
 * What a pipeline counts. A series is looked up once and then updated without a lock, on any
 * thread. It lasts as long as the pipeline, so it keeps its value when the nodes are planned anew.
 */
#pragma once

#include "common/error.h"
#include "common/prometheus.h"

#define METRICS_MAX_SERIES 50000

struct node;
struct series;

/*
 * The node's series of that metric with these labels beside its own. The lanes of a node share it.
 * All arguments are copied. Past METRICS_MAX_SERIES it warns, and gives one that nothing reads.
 */
NEVER_NULL struct series *node_series(struct node *node, const struct metric *metric,
                                      const struct metric_label *labels);

/* For names that are not ours: whether node_series() may be given them. */
MUST_CHECK bool node_check_series(struct node *node, const struct metric *metric,
                                  const struct metric_label *labels, struct error *err);

void series_add(struct series *counter, int64_t amount);
void series_set(struct series *gauge, int64_t value);
void series_observe(struct series *histogram, int64_t microseconds);
