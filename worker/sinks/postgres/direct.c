#include "worker/sinks/postgres/direct.h"

#include "common/log.h"

#define MIN_PAUSE 16
#define MAX_PAUSE 4096

/* The stream's columns have the types that it sends. Text and varchar are read alike. */
static void add_type_check(struct buf *sql, struct arena *arena, const struct target *target)
{
    buf_printf(sql,
               " AND %zu = (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid"
               " AND attname || ' ' || format_type(CASE atttypid WHEN 'varchar'::regtype"
               " THEN 'text'::regtype ELSE atttypid END, NULL) IN (",
               target->column_count);
    for (size_t i = 0; i < target->column_count; i++) {
        const struct target_column *column = &target->columns[i];
        const char *type = column->staged_type;
        int unmodified = (int)strcspn(type, "("); /* COPY applies a modifier as a cast does */

        buf_printf(sql, "%s%s", i ? ", " : "",
                   pg_literal(arena, arena_printf(arena, "%s %.*s", column->field->name, unmodified,
                                                  type)));
    }
    buf_add_text(sql, "))");
}

/* Without its index the upsert fails, where COPY would store a key twice. */
static void add_index_check(struct buf *sql, struct arena *arena, const struct target *target)
{
    buf_printf(sql,
               " AND EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique"
               " AND indimmediate AND indisvalid AND indpred IS NULL AND indnkeyatts = %zu"
               " AND indkey[0:%zu] @> ARRAY(SELECT attnum FROM pg_attribute"
               " WHERE attrelid = c.oid AND attname IN (",
               target->key_count, target->key_count - 1);
    for (size_t i = 0; i < target->key_count; i++)
        buf_printf(sql, "%s%s", i ? ", " : "", pg_literal(arena, target->key[i]->field->name));
    buf_add_text(sql, ")))");
}

/* Postgres's own triggers check constraints, and treat both statements alike. */
static const char *plainness_query(struct arena *arena, const struct target *target)
{
    struct buf sql = BUF(MIB);

    buf_printf(
        &sql,
        "SELECT 1 FROM pg_class AS c WHERE oid = to_regclass(%s) AND relkind = 'r'"
        " AND NOT relhasrules AND NOT relrowsecurity"
        " AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)",
        pg_literal(arena, target->table.qualified));
    add_type_check(&sql, arena, target);
    if (target->key_count > 0)
        add_index_check(&sql, arena, target);

    const char *query = arena_strdup(arena, buf_text(&sql));
    buf_free(&sql);
    return query;
}

void direct_init(struct direct *direct, struct arena *arena, const struct statements *statements)
{
    const struct target *target = statements->target;
    const char *is_plain = plainness_query(arena, target);
    struct buf names = BUF(MIB);

    for (size_t i = 0; i < target->column_count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", target->columns[i].name);
    *direct = (struct direct){
        .statements = statements,
        .is_plain = is_plain,
        .copy =
            arena_printf(arena, "%s COPY %s (%s) FROM STDIN (FORMAT binary); %s", statements->begin,
                         target->table.qualified, buf_text(&names), is_plain),
    };
    buf_free(&names);
}

static bool find_stored_key(const struct statements *statements, struct pg *pg,
                            struct staged *staged, int64_t *found, struct error *err)
{
    struct buf sql = BUF(MIB);

    buf_add_text(&sql, statements->begin_and_copy);
    statements_add_lookup(statements, &sql);

    bool ok = pg_copy(pg, buf_text(&sql), staged_feed(staged, FOR_STAGING), found, err) &&
              pg_exec(pg, "ROLLBACK", err);
    buf_free(&sql);
    return ok;
}

static bool probe(struct direct *direct, struct pg *pg, struct staged *staged, struct error *err)
{
    int64_t is_plain, has_stored_key = 0;

    direct->pause = MIN_PAUSE;
    if (!pg_query_int(pg, direct->is_plain, NULL, 0, &is_plain, err))
        return false;
    if (is_plain && staged->target->key_count > 0 &&
        !find_stored_key(direct->statements, pg, staged, &has_stored_key, err))
        return false;
    direct->is_on = is_plain && !has_stored_key;
    direct->copied = 0;
    return true;
}

/* A long run of copies wipes the slate. */
static void back_off(struct direct *direct, const char *reason)
{
    unsigned longer = direct->copied < MAX_PAUSE ? 4 * direct->penalty : 0;

    direct->is_on = false;
    direct->pause = direct->penalty = MIN(MAX(longer, MIN_PAUSE), MAX_PAUSE);
    log_debug("upserting the next %u batches, since COPY failed: %s", direct->pause, reason);
}

static bool copy(struct direct *direct, struct pg *pg, struct staged *staged, struct error *err)
{
    int64_t is_plain;

    return pg_copy(pg, direct->copy, staged_feed(staged, FOR_TABLE), &is_plain, err) &&
           (is_plain || (pg_exec(pg, "ROLLBACK", err) && fail(err, "the table has changed")));
}

bool direct_write(struct direct *direct, struct pg *pg, struct staged *staged, bool *is_written,
                  struct error *err)
{
    *is_written = false;
    if (!staged->looks_new)
        return true;
    if (!direct->is_on && direct->pause > 0) {
        direct->pause--;
        return true;
    }
    if (!direct->is_on && !probe(direct, pg, staged, err))
        return err->class != ERROR_TRANSIENT;
    if (!direct->is_on)
        return true;

    *is_written = copy(direct, pg, staged, err);
    if (*is_written) {
        direct->copied += direct->copied < MAX_PAUSE;
        return true;
    }
    back_off(direct, err->message);
    return err->class != ERROR_TRANSIENT;
}
