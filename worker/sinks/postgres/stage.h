/* Picks the rows of a batch that are to be written, notes what that will take, and encodes them. */
#pragma once

#include "worker/sinks/postgres/target.h"

enum destination {
    FOR_STAGING,
    FOR_TABLE,
};

struct staged {
    const struct target *target;
    const struct batch *batch;
    size_t rows;
    bool *is_chosen; /* for each row */

    size_t deletes, upserts;
    bool has_repeats; /* some key has more than one row */
    bool *has_gaps;   /* for each of the target's columns: some row has UNAVAILABLE_VALUE there */
    bool looks_new;   /* for all that the batch shows, its rows could simply be appended */

    /* The feed's. */
    enum destination destination;
    size_t next_row;
    struct buf piece;
};

/* Starts with no rows, which is all that a rehearsal needs. */
void staged_init(struct staged *staged, const struct target *target);
void staged_destroy(struct staged *staged);

/*
 * With `last_wins`, a row that a later one of its key replaces entirely is left out. So is any
 * delete, if there is no key.
 */
void stage_batch(struct staged *staged, const struct key *key, const struct batch *batch,
                 bool last_wins);

/* The chosen rows in COPY's binary format. It ends any earlier feed of them. */
struct pg_feed staged_feed(struct staged *staged, enum destination destination);
