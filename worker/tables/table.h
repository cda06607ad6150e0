/* A dynamic table: the `self` of its node, which fills it while other nodes' threads read it. */
#pragma once

#include <pthread.h>

#include "worker/tables/keyset.h"
#include "worker/tables/remote.h"
#include "worker/udf/calls.h"

struct table {
    struct remote remote; /* first, so that `connection` can fill it as it would the node */
    const char *backend_type;
    const struct doc *sql;
    int64_t max_keys;
    bool is_cached;

    /* In memory, these take the place of `remote`. Only the node's own thread writes. */
    struct keyset *keys;
    pthread_rwlock_t lock;

    /* In `runnel test`: the keys that it starts with and, if it plays Postgres, a row for each. */
    const struct ArrowArray *given_keys;
    const struct batch *given_rows;

    _Atomic int64_t fills; /* how often values have been added, for caches to notice */

    struct sql_statement *statement;
    struct udf_calls calls;
    struct batch_builder values;
};
