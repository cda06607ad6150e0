/*
 * A plugin's state. Each key is the row `plugin:NODE:LANE:KEY`, which holds
 * `{"lanes":COUNT,"value":TEXT}`.
 */
#pragma once

#include "worker/engine/node.h"

#define SAVED_MAX_KEYS       1000
#define SAVED_MAX_KEY_SIZE   200
#define SAVED_MAX_VALUE_SIZE MIB

/* The keys that this run has touched. Zeroed, it has none. */
struct saved {
    struct saved_entry *entries;
    size_t count;
};

void saved_destroy(struct saved *saved);

MUST_CHECK bool saved_get(struct saved *saved, struct node *node, const char *key,
                          const char **value, struct error *err);
MUST_CHECK bool saved_put(struct saved *saved, struct node *node, const char *key,
                          const char *value, struct error *err);

/* Adds to the checkpoint what has been put since the last. */
void saved_mark(struct saved *saved, const struct node *node, struct checkpoint *checkpoint);

/* Once that checkpoint is stored: keys that have no value there or here make room for others. */
void saved_finalize(struct saved *saved);
