/* A pipeline's nodes: configured, linked and planned, but not running. engine.h runs them. */
#pragma once

#include "common/http.h"
#include "worker/engine/control.h"
#include "worker/engine/metrics.h"
#include "worker/engine/settings.h"

struct pipeline {
    const struct settings *settings;
    struct pipeline_spec *spec;
    const struct node_type *const *types;
    struct node **nodes; /* every lane of each, after its inputs */
    size_t node_count;
    struct control control;
    struct metrics metrics;
    struct monitor *monitor;
    struct state_store *state; /* while it runs */
    const struct lease *lease; /* while its nodes do */

    struct http_stand_in http_stand_in; /* in `runnel test`: answers for every endpoint */
};

/*
 * Makes every check that needs no I/O. `types` ends with NULL. The spec and the settings must
 * outlive the pipeline, which is to be destroyed even if this fails.
 */
MUST_CHECK bool pipeline_init(struct pipeline *pipeline, struct pipeline_spec *spec,
                              const struct settings *settings, const struct node_type *const *types,
                              struct error *err);
void pipeline_destroy(struct pipeline *pipeline);

/* Replaces the nodes with new ones, as yet unplanned. None may be running. */
MUST_CHECK bool pipeline_rebuild(struct pipeline *pipeline, struct error *err);

/* Works out every node's schema and key. With `patient`, transient errors are retried. */
MUST_CHECK bool pipeline_plan(struct pipeline *pipeline, bool patient, struct error *err);

/*
 * After planning: reaches the state store and every connection, once. It takes no lease and moves
 * no data, so it can run beside a worker. The pipeline cannot be run afterwards.
 */
MUST_CHECK bool pipeline_check(struct pipeline *pipeline, struct error *err);
