/* The body of /metrics. */
#pragma once

#include "worker/engine/metrics.h"
#include "worker/engine/settings.h"

#define PROMETHEUS_MAX_SIZE (64 * MIB)

/* Appends every series in Prometheus's text format and base units. Safe on any thread. */
void prometheus_export(struct buf *out, struct metrics *metrics, const struct settings *settings);
