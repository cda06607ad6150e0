/*
 * Pushes a pipeline's metrics to an OpenTelemetry collector, over HTTP and from a thread of its
 * own. A collector that is slow or gone costs a warning and nothing else.
 */
#pragma once

#include "worker/engine/metrics.h"
#include "worker/engine/settings.h"

/* The longest that otlp_stop() takes. */
#define OTLP_LAST_PUSH_MS 3000

struct otlp;

/* NULL if the settings name no endpoint. Both arguments must last until otlp_stop(). */
struct otlp *otlp_start(struct metrics *metrics, const struct settings *settings);

/*
 * Pushes a last time, unless `deadline` passes first, and frees the exporter. The deadline is the
 * end of the shutdown budget, or NEVER. NULL is ignored.
 */
void otlp_stop(struct otlp *otlp, int64_t deadline);
