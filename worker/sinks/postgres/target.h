/* The table that a stream is written to, and how each of the stream's columns gets into it. */
#pragma once

#include "common/pg.h"
#include "worker/arrow/key.h"
#include "worker/sinks/postgres/copy.h"

struct target_column {
    const struct field *field;
    size_t index;     /* in the stream's schema */
    const char *name; /* quoted */
    bool is_key;
    const char *staged_type; /* what the stream sends, and what a new column is given */
    copy_encoder *encode;
    const char *guard; /* the operator of `update_where`, or NULL */

    /* From target_inspect(). */
    bool is_missing;
    const char *stored_type;
    const char *value; /* SQL that turns the staged column, s.cINDEX, into that type */
};

struct target {
    struct pg_table table;
    struct target_column *columns; /* all but `_gs_op` */
    size_t column_count;
    struct target_column **key; /* in the key's order */
    size_t key_count;

    /* From target_inspect(). */
    bool has_loose_key; /* keys that differ in the stream may be equal in the table */
    struct arena found;
};

MUST_CHECK bool target_plan(struct target *target, struct arena *arena, const struct field *schema,
                            const struct key *key, struct error *err);
void target_destroy(struct target *target);

/* The column that an option names. */
MUST_CHECK struct target_column *target_find(const struct target *target, const char *name,
                                             struct error *err);

/* These three want the transaction of pg_begin_ddl(). First: creates the table if it is missing. */
MUST_CHECK bool target_create(const struct target *target, struct pg *pg, struct error *err);
MUST_CHECK bool target_inspect(struct target *target, struct pg *pg, struct error *err);

/* With `dry_run` it only asks whether it could, since even a brief ALTER stalls other writers. */
MUST_CHECK bool target_add_columns(struct target *target, struct pg *pg, bool dry_run,
                                   struct error *err);

/* Fails unless the role could alter the table. One that does not exist passes. */
MUST_CHECK bool target_check_owner(struct pg *pg, struct pg_table table, struct error *err);
