/*
 * Keeps a Postgres table equal to a stream, with one transaction a batch. Both sinks are built on
 * it: a writer is the first member of their `self`, so the callbacks and settings here serve both.
 */
#pragma once

#include "worker/engine/node.h"
#include "worker/sinks/postgres/direct.h"

struct writer {
    const char *schema, *table_name;
    enum on_conflict on_conflict;
    bool deduplicate;

    struct pg_address address;
    int64_t statement_timeout_secs, pool_acquire_timeout_secs;
    int64_t pool_idle_timeout_secs, pool_max_lifetime_secs;

    struct pg pg;
    struct target target;
    struct statements statements;
    struct direct direct;
};

extern const struct option_def writer_settings[];

/* `table_key` is the option that has filled `table_name`. */
MUST_CHECK bool writer_configure(struct node *node, const char *table_key, struct error *err);
MUST_CHECK bool writer_plan(struct node *node, struct error *err);

/* Opens a transaction for changing tables. It gives up on a lock that others would queue behind. */
MUST_CHECK bool writer_begin_ddl(struct writer *writer, struct error *err);

/* In that transaction, creates the table or adds the columns that it lacks. */
MUST_CHECK bool writer_prepare_table(struct writer *writer, bool dry_run, struct error *err);

/*
 * Writes no rows, so that Postgres checks columns, types, index and rights. Then it rolls back,
 * along with any transaction that was open.
 */
MUST_CHECK bool writer_rehearse(struct writer *writer, struct error *err);

/* Ends any transaction, adds the table's name to the error, and returns false. */
bool writer_fail(struct writer *writer, struct error *err);

MUST_CHECK bool writer_process(struct node *node, size_t input, struct batch *batch,
                               struct error *err);
MUST_CHECK bool writer_mark(struct node *node, struct checkpoint *checkpoint, struct error *err);
void writer_close(struct node *node);
