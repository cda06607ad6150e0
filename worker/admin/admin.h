/*
 * Shows a running pipeline to the outside: the admin server, the metrics listener and the OTLP
 * exporter. None of them can stop or hold up the pipeline; one that cannot start costs a warning.
 */
#pragma once

#include "worker/engine/pipeline.h"

struct admin;

/* Before the pipeline runs. The servers come up in the background. */
NEVER_NULL struct admin *admin_start(struct pipeline *pipeline);

/* Tells the clients and the collector how the run has ended, and stops serving. */
void admin_stop(struct admin *admin);

/* After that, once no node runs. */
void admin_free(struct admin *admin);
