/*
 * Copies a batch of new rows straight into the table, for a fraction of what the upsert costs.
 *
 * That leaves what the upsert would if no key is stored yet, and if the table is plain: nothing in
 * it tells COPY from INSERT, and no value needs a cast. Neither is taken on trust. The unique index
 * refuses a stored key, and the catalog is asked after each COPY, while its lock keeps the table as
 * it is. A batch that fails either way is rolled back and left to the upsert.
 *
 * A refusal leaves dead rows and an ERROR in the server's log, so it has to be rare. Copying starts
 * only once a *probe* has looked up a batch's keys and found none, and each refusal puts the next
 * probe off for longer.
 */
#pragma once

#include "worker/sinks/postgres/stage.h"
#include "worker/sinks/postgres/statements.h"

struct direct {
    const struct statements *statements;
    const char *is_plain, *copy; /* SQL */

    /* The counts are of batches that look new. */
    bool is_on;
    unsigned copied;  /* since it came on */
    unsigned pause;   /* until the next probe */
    unsigned penalty; /* the pause that the last refusal brought */
};

void direct_init(struct direct *direct, struct arena *arena, const struct statements *statements);

/*
 * If it sets `*is_written`, the batch is in the table and its transaction is open. If not, nothing
 * has happened. It fails only where the upsert would fare no better.
 */
MUST_CHECK bool direct_write(struct direct *direct, struct pg *pg, struct staged *staged,
                             bool *is_written, struct error *err);
