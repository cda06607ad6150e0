/*
 * A set of keys that is kept in the pipeline's state, and forgets the oldest first.
 *
 * It is a log of the keys that were added and removed, each as 128 bits of its SHA-256 and a time.
 * The entries are numbered for ever, and those from `first` up to `next` count. In memory they lie
 * in a ring, and each links to the one before it in its hash bucket. A chain ends at any number
 * below `first`, so to forget a key is only to count on.
 *
 * In the state store, the row NODE:keys holds the two numbers, and each row NODE:keys/N a page of
 * entries. Pages are written ahead of the checkpoint, but the numbers only with it. So an epoch
 * costs what it adds, and a key that was added in an epoch that did not finish is not restored.
 */
#pragma once

#include "worker/engine/node.h"

#define KEYSET_MAX_KEYS 100000000

struct digest {
    uint64_t words[2];
};

struct keyset;

/* With `forgets`, a full set makes room by dropping its oldest entry. Otherwise it has no room. */
NEVER_NULL struct keyset *keyset_new(struct node *node, int64_t max_keys, bool forgets);
void keyset_free(struct keyset *set);

struct digest keyset_digest(struct str key);

/* Safe on any thread, except while one of the three below runs. */
bool keyset_has(const struct keyset *set, struct digest key);
bool keyset_is_full(const struct keyset *set);

/* Each takes an entry. `now` is a reading of clock_wall(). */
void keyset_add(struct keyset *set, struct digest key, int64_t now);
void keyset_remove(struct keyset *set, struct digest key, int64_t now);

/* Forgets the keys that were added at that time or before. */
void keyset_expire(struct keyset *set, int64_t until);

/* For the node's `open`, the start of its `process`, and its `mark`. */
MUST_CHECK bool keyset_restore(struct keyset *set, struct error *err);
MUST_CHECK bool keyset_write_ahead(struct keyset *set, struct error *err);
MUST_CHECK bool keyset_mark(struct keyset *set, struct checkpoint *checkpoint, struct error *err);
