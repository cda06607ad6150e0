/*
 * Passes the first row of each key. A key is stored by the checkpoint whose marker follows its row
 * to the sinks, so a crash can repeat a row but cannot lose one.
 */
#include <inttypes.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/log.h"
#include "worker/tables/keyset.h"

#define WARN_EVERY_MS 60000

struct dedup {
    int64_t retention, max_keys;
    struct keyset *seen;
    struct digest signature; /* of the key's names and types */
    struct buf scratch;
    int64_t warn_at;
};

static bool dedup_configure(struct node *node, struct error *err)
{
    return node->options.parallelism == 1 ||
           fail_at(err, node_place(node, "parallelism"), "a dedup transform has only one stream") ||
           with_hint(err, "remove \"parallelism\"");
}

static void add_type(struct buf *out, const struct field *field)
{
    buf_add_quoted(out, field->name, '"');
    buf_printf(out, "%s(", field_type_name(field).text);
    for (size_t i = 0; i < field->child_count; i++)
        add_type(out, &field->children[i]);
    buf_add_char(out, ')');
}

static bool dedup_plan(struct node *node, struct error *err)
{
    (void)err;
    node->schema = node->inputs[0]->schema;
    return true;
}

static bool dedup_keeps(const struct node *node, const char *column)
{
    (void)node, (void)column;
    return true;
}

/* The signature keeps what was seen under another `primary_key` from matching anything. */
static bool dedup_open(struct node *node, struct error *err)
{
    struct dedup *dedup = node->self;

    if (!dedup->seen) {
        dedup->seen = keyset_new(node, dedup->max_keys, true);
        dedup->scratch = BUF(COLUMN_MAX_BYTES);
        for (size_t i = 0; i < node->key.count; i++)
            add_type(&dedup->scratch, &node->schema->children[node->key.columns[i]]);
        dedup->signature = keyset_digest(buf_str(&dedup->scratch));
    }
    return keyset_restore(dedup->seen, err);
}

static void add_size(struct buf *out, uint32_t size)
{
    buf_add(out, &size, sizeof(size));
}

/* No two values of one type are written alike, and none as the start of another. */
static void add_value(struct buf *out, const struct field *field, const struct ArrowArray *array,
                      size_t row)
{
    enum layout layout = field_layout(field);

    buf_add_char(out, (char)array_is_null(array, row));
    if (array_is_null(array, row))
        return;
    if (layout == LAYOUT_BITS) {
        buf_add_char(out, (char)array_bool(array, row));
    } else if (layout == LAYOUT_STRUCT) {
        for (size_t i = 0; i < field->child_count; i++)
            add_value(out, &field->children[i], array->children[i], row);
    } else if (layout == LAYOUT_LIST) {
        add_size(out, array_offset(array, row + 1) - array_offset(array, row));
        for (size_t i = array_offset(array, row); i < array_offset(array, row + 1); i++)
            add_value(out, field->children, array->children[0], i);
    } else {
        struct str bytes = array_bytes(field, array, row);

        add_size(out, bytes.size);
        buf_add(out, bytes.data, bytes.size);
    }
}

static struct digest digest_key(struct node *node, const struct batch *batch, size_t row)
{
    struct dedup *dedup = node->self;

    buf_clear(&dedup->scratch);
    buf_add(&dedup->scratch, &dedup->signature, sizeof(dedup->signature));
    for (size_t i = 0; i < node->key.count; i++)
        add_value(&dedup->scratch, &node->schema->children[node->key.columns[i]],
                  batch_column(batch, node->key.columns[i]), row);
    return keyset_digest(buf_str(&dedup->scratch));
}

/* To drop a delete would keep its row in the destination for ever. The key is then new again. */
static bool admit(struct keyset *seen, struct digest key, enum row_op op, int64_t now)
{
    bool is_seen = keyset_has(seen, key);

    if (op == OP_DELETE && is_seen)
        keyset_remove(seen, key, now);
    else if (op != OP_DELETE && !is_seen)
        keyset_add(seen, key, now);
    return op == OP_DELETE || !is_seen;
}

static void warn_if_full(struct node *node)
{
    struct dedup *dedup = node->self;

    if (!keyset_is_full(dedup->seen) || clock_now() < dedup->warn_at)
        return;
    log_warn("node \"%s\" has reached max_keys (%" PRId64 "), so it forgets keys before their "
             "retention is over",
             node->name, dedup->max_keys);
    dedup->warn_at = clock_now() + WARN_EVERY_MS;
}

/* Whatever can be retried comes before the first key is added. */
static bool dedup_process(struct node *node, size_t input, struct batch *batch, struct error *err)
{
    struct dedup *dedup = node->self;
    int64_t now = clock_wall();
    size_t rows = batch_rows(batch), passed = 0;
    bool ok = true;

    (void)input;
    keyset_expire(dedup->seen, now - dedup->retention);
    if (!keyset_write_ahead(dedup->seen, err))
        return false;

    bool *passes = xcalloc(rows, sizeof(*passes));
    for (size_t row = 0; ok && row < rows; row++) {
        passes[row] = admit(dedup->seen, digest_key(node, batch, row), batch->ops[row], now);
        passed += passes[row];
        ok = !dedup->scratch.overflowed ||
             fail(err, "a key is larger than %zu MiB", dedup->scratch.limit / MIB);
    }
    warn_if_full(node);
    if (ok && passed > 0) {
        struct batch *chosen = passed == rows ? batch_retain(batch) : batch_select(batch, passes);

        ok = node_emit(node, chosen, err);
        batch_release(chosen);
    }
    free(passes);
    return ok;
}

static bool dedup_mark(struct node *node, struct checkpoint *checkpoint, struct error *err)
{
    struct dedup *dedup = node->self;

    keyset_expire(dedup->seen, clock_wall() - dedup->retention);
    return keyset_mark(dedup->seen, checkpoint, err);
}

static void dedup_close(struct node *node)
{
    struct dedup *dedup = node->self;

    keyset_free(dedup->seen);
    buf_free(&dedup->scratch);
}

static const struct option_def options[] = {
    {OPTION(struct dedup, retention, OPTION_DURATION),
     "how long a key is remembered after its first row, such as 24h", .required = true, .min = 1,
     .max = 3650 * (SECONDS_PER_DAY * 1000LL)},
    {OPTION(struct dedup, max_keys, OPTION_INT),
     "the most keys to remember; beyond that the oldest are forgotten early", .fallback = "1000000",
     .min = 1, .max = KEYSET_MAX_KEYS},
    {0},
};

const struct node_type dedup_transform = {
    .name = "dedup",
    .role = ROLE_TRANSFORM,
    .size = sizeof(struct dedup),
    .options = options,
    .needs_primary_key = true,
    .configure = dedup_configure,
    .plan = dedup_plan,
    .keeps = dedup_keeps,
    .open = dedup_open,
    .process = dedup_process,
    .mark = dedup_mark,
    .close = dedup_close,
};
