/*
 * What a pipeline counts. A series is looked up once and then updated without a lock, on any
 * thread. It lasts as long as the pipeline, so it keeps its value when the nodes are planned anew.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/arena.h"
#include "common/error.h"
#include "common/prometheus.h"

#define METRICS_MAX_SERIES 50000
#define LABELS_MAX         20
#define LABEL_MAX_SIZE     256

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

/* --- The engine's own --- */

#define SERIES_BOUNDS 15

extern const int64_t series_bounds_us[SERIES_BOUNDS];

struct series {
    const char *node;
    struct metric_label *labels;
    _Atomic int64_t value;                     /* of a histogram, the sum */
    _Atomic int64_t counts[SERIES_BOUNDS + 1]; /* not cumulative; the last is past every bound */
};

struct family {
    struct metric metric;
    struct series **series;
    size_t count;
};

struct metrics {
    pthread_mutex_t lock; /* guards the rest, but not the values */
    struct arena arena;
    struct family *families;
    size_t family_count, series_count;
    struct series unread;
};

void metrics_init(struct metrics *metrics);
void metrics_destroy(struct metrics *metrics);

MUST_CHECK bool metrics_check_label(const char *name, const char *value, struct error *err);

/* A line for each series, at the debug level. */
void metrics_log(struct metrics *metrics);
