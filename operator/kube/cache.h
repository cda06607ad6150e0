/*
 * The last known objects of one kind. A watch writes it, and any thread may read it.
 *
 * It keeps each object's JSON text: that is far smaller than a tree, keeps the numbers in a user's
 * spec exact, and gives each reader a copy of its own with nothing to share.
 */
#pragma once

#include <cJSON.h>

#include "common/arena.h"
#include "common/error.h"
#include "common/text.h"

#define CACHE_MAX_OBJECTS 100000

struct cached {
    const char *namespace, *name;
    const char *owner; /* the value of the cache's `owner_label`, or NULL */
    struct str json;
};

struct cache_config {
    const char *owner_label;

    /*
     * Told of each object that came, went or changed, once readers can see that. When an object
     * changes, it is told of the old and the new. It runs on the writer's thread, holding no lock.
     */
    void (*on_change)(void *context, const struct cached *object);
    void *context;

    /* If set, it may take from an object what is too large to keep, and says whether it did. */
    bool (*abridge)(cJSON *object);
};

struct cache;

NEVER_NULL struct cache *cache_new(struct cache_config config);
void cache_free(struct cache *cache);

/* --- Reading. Results are copies, in `arena`. --- */

/* `key` is a `struct key`'s text. NULL if there is no such object. */
const struct cached *cache_get(struct cache *cache, struct arena *arena, const char *key);

/* The objects in a namespace that have this owner. Returns how many. */
size_t cache_owned(struct cache *cache, struct arena *arena, const char *namespace,
                   const char *owner, struct cached **objects);

/* Calls `visit` for each key in a namespace. It holds the lock, so it must not use this cache. */
void cache_each_key(struct cache *cache, const char *namespace,
                    void (*visit)(void *context, const char *key), void *context);

/* --- Writing, from one thread --- */

MUST_CHECK bool cache_put(struct cache *cache, struct str json, struct error *err);
MUST_CHECK bool cache_delete(struct cache *cache, struct str json, struct error *err);

/* Around a full list: the sweep deletes whatever has not been put since the mark. */
void cache_mark(struct cache *cache);
void cache_sweep(struct cache *cache);
