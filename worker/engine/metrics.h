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

struct metrics;
struct node;
struct series;

enum metric_unit {
    UNIT_NONE,
    UNIT_MICROSECONDS, /* kept so, and exported in milliseconds under a name that says it */
};

/*
 * The node's series of that metric with these labels beside its own. The lanes of a node share it.
 * All arguments are copied. Past METRICS_MAX_SERIES it warns, and gives one that nothing reads.
 * A histogram is one of microseconds.
 */
NEVER_NULL struct series *node_series(struct node *node, const struct metric *metric,
                                      const struct metric_label *labels);

/* For names that are not ours: whether node_series() may be given them. */
MUST_CHECK bool node_check_series(struct node *node, const struct metric *metric,
                                  const struct metric_label *labels, struct error *err);

/* The same, for a counter of microseconds or a histogram of sizes. */
NEVER_NULL struct series *node_series_in(struct node *node, const struct metric *metric,
                                         enum metric_unit unit, const struct metric_label *labels);

/* What a gauge starts as. While it is that, it is not exported. */
#define SERIES_UNSET INT64_MIN

void series_add(struct series *counter, int64_t amount);
void series_set(struct series *gauge, int64_t value);
void series_raise(struct series *gauge, int64_t value); /* unless it is higher already */
void series_observe(struct series *histogram, int64_t value);
int64_t series_value(const struct series *series);

/* --- Reading --- */

#define SERIES_BOUNDS 15

struct series_reading {
    size_t id;                         /* the same in every reading, and below METRICS_MAX_SERIES */
    const struct metric_label *labels; /* the node's standing ones and then its own, none twice */
    int64_t value;                     /* of a histogram, the sum */
    int64_t counts[SERIES_BOUNDS + 1]; /* not cumulative; the last is past every bound */
};

struct family_reading {
    struct metric metric; /* its name has no prefix and no suffix, and may hold a dot */
    enum metric_unit unit;
    const int64_t *bounds; /* a histogram's SERIES_BOUNDS inclusive upper bounds, in that unit */
    struct series_reading *series;
    size_t count;
};

struct metrics_reading {
    struct family_reading *families;
    size_t count;
};

/*
 * Every series as it is now, in `arena`. Its texts last as long as `metrics`. Safe on any thread,
 * also while the nodes are planned anew.
 */
struct metrics_reading metrics_read(struct metrics *metrics, struct arena *arena);

/* --- The engine's own --- */

struct metrics {
    void (*settle)(void *context); /* if set, brings series up to date for a reading */
    void *context;

    pthread_mutex_t lock; /* guards the rest, but not the values */
    struct arena arena;
    struct family *families;
    size_t family_count, series_count;
    struct series *unread;
};

void metrics_init(struct metrics *metrics);
void metrics_destroy(struct metrics *metrics);

/* A series with just these labels: for the pipeline as a whole, if there are none. */
NEVER_NULL struct series *metrics_series(struct metrics *metrics, const struct metric *metric,
                                         enum metric_unit unit, const struct metric_label *labels);

MUST_CHECK bool metrics_check_label(const char *name, const char *value, struct error *err);
