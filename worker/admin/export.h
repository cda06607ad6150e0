/* The metrics as they leave the worker, whether scraped or pushed. */
#pragma once

#include "worker/engine/metrics.h"
#include "worker/engine/settings.h"

/* As metrics_read(), with prefixed names and the labels that every series has, then `extra`. */
struct metrics_reading export_read(struct metrics *metrics, const struct settings *settings,
                                   const struct metric_label *extra, struct arena *arena);

/* Removes the families that `metric_deny_list` names. */
void export_drop_denied(struct metrics_reading *reading, const struct settings *settings);

/* A copy that is one line of valid UTF-8. One bad byte would have a whole export refused. */
NEVER_NULL const char *export_text(struct arena *arena, const char *text);
