/*
 * Posts the first few rows of each period from each node. A node's period begins with its first
 * batch after the last one ended. Any other batch costs a reading of the clock.
 */
#pragma once

#include "common/inspect/board.h"
#include "worker/engine/settings.h"

/* The most JSON in a sample's `data`. A row that is larger has its long values cut. */
#define SAMPLE_MAX_SIZE (32 * KIB)

struct sampler;

/* The board and the worker's name must outlive it. */
NEVER_NULL struct sampler *sampler_new(struct board *board, const char *worker, size_t node_count,
                                       struct inspect_settings budget);
void sampler_free(struct sampler *sampler);

/* Safe on any thread. A node's lanes share its budget. */
void sampler_offer(struct sampler *sampler, const struct node_spec *node,
                   const struct batch *batch);
