/*
 * The SQL that writes a batch. It is copied into a temporary staging table, with a column cINDEX
 * for each of the stream's. From there one statement deletes and one upserts.
 *
 * Those two can touch a key only once. Where one key has several rows that all matter, the server
 * numbers them, and the statements run in rounds: for each key's first row, then its second, and
 * so on. That gives what applying the rows one by one would, by Postgres's own idea of equal keys.
 */
#pragma once

#include "worker/formats/change.h"
#include "worker/sinks/postgres/target.h"

#define ALL_ROUNDS (-1)

enum on_conflict {
    ON_CONFLICT_UPDATE,
    ON_CONFLICT_NOTHING,
};

struct statements {
    const struct target *target;
    enum on_conflict on_conflict;
    const char *staging;

    const char *begin; /* opens a transaction, with the settings that every write needs */

    /* Opens the transaction and the COPY. A row is is_delete, position, 0, and then its columns. */
    const char *begin_and_copy;
};

#define STAGING_OWN_COLUMNS 3

void statements_init(struct statements *statements, struct arena *arena,
                     const struct target *target, enum on_conflict on_conflict, int64_t timeout_ms);

enum rounds {
    ROUNDS_NONE,
    ROUNDS_FEW,  /* a key's rows take turns, though no key is known to have several */
    ROUNDS_MANY, /* the same, with an index on the round */
    ROUNDS_EACH, /* every row has a round to itself */
};

/* Gives each staged row its round, and selects the last one. */
void statements_add_ranking(const struct statements *statements, struct buf *sql,
                            enum rounds rounds);

/* Selects 1 if the table has the key of any staged row. */
void statements_add_lookup(const struct statements *statements, struct buf *sql);

void statements_add_delete(const struct statements *statements, struct buf *sql, int64_t round);

/* `has_gaps` says for each of the target's columns whether a row has UNAVAILABLE_VALUE there. */
void statements_add_upsert(const struct statements *statements, struct buf *sql, int64_t round,
                           const bool *has_gaps);
