/* Writes metrics in Prometheus's text format, version 0.0.4. */
#pragma once

#include "common/buf.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum metric_type {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_HISTOGRAM,
};

struct metric {
    const char *name;
    enum metric_type type;
    const char *help;
};

/* A list of them ends with a NULL name, and NULL is an empty list. A value is any UTF-8. */
struct metric_label {
    const char *name, *value;
};

#define METRIC_LABELS(...) ((const struct metric_label[]){__VA_ARGS__, {0}})

#define HISTOGRAM_BOUNDS 12

/* Durations, in buckets from 1 ms to 30 s. A zeroed struct is empty. Not thread-safe. */
struct histogram {
    int64_t counts[HISTOGRAM_BOUNDS + 1]; /* not cumulative; the last is past every bound */
    int64_t sum_ms;
};

void histogram_observe(struct histogram *histogram, int64_t ms);

/* Opens a metric. All of its samples must follow before the next is opened. */
void prometheus_describe(struct buf *out, const struct metric *metric);

void prometheus_sample(struct buf *out, const struct metric *metric,
                       const struct metric_label *labels, int64_t value);

/* The sample is `value` with the point moved left by `decimals`, at most 18, and so is exact. */
void prometheus_decimal(struct buf *out, const struct metric *metric,
                        const struct metric_label *labels, int64_t value, int decimals);

struct buckets {
    const int64_t *bounds; /* inclusive, and rising */
    const int64_t *counts; /* not cumulative; one more than bounds */
    size_t bound_count;
    int64_t sum;
    int decimals; /* of the bounds and the sum */
};

void prometheus_buckets(struct buf *out, const struct metric *metric,
                        const struct metric_label *labels, const struct buckets *buckets);

/* Its buckets, sum and count, in seconds. */
void prometheus_histogram(struct buf *out, const struct metric *metric,
                          const struct histogram *histogram);
