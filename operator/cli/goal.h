/* What --wait waits for. Pure. */
#pragma once

#include "operator/kube/object.h"

/*
 * Says whether an object, which is NULL once it has gone, is as wanted. If it is not, a transient
 * error says what it still lacks, and a fatal one why it never will be.
 */
typedef bool goal_fn(const cJSON *object, struct error *err);

/* The worker runs the current spec and the latest restart, or has no reason to run. */
bool goal_current(const cJSON *pipeline, struct error *err);

/* No update is being held. */
bool goal_up_to_date(const cJSON *pipeline, struct error *err);

/* These two pay no heed to an update that is being held. */
bool goal_paused(const cJSON *pipeline, struct error *err);
bool goal_resumed(const cJSON *pipeline, struct error *err);

bool goal_gone(const cJSON *pipeline, struct error *err);

/* What in the Pipeline's spec keeps its worker stopped, or NULL. */
const char *goal_find_hold(const cJSON *pipeline);

/* Whether no worker will ever start: the Pipeline, which may be NULL, is gone or a finished job. */
bool goal_is_over(const cJSON *pipeline);
