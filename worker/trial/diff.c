/*
 * Compares a node's rows with those that are expected. Equal rows pair off first. Of the others,
 * two that have the same key, or without a key most of their values, are one row that has changed.
 */
#include "worker/trial/run.h"
#include "worker/trial/values.h"

#define MAX_SHOWN 20 /* differences of one node */

#define UNPAIRED SIZE_MAX

struct row {
    const char **cells; /* "" where a column is not compared */
    uint64_t hash;
    size_t twin; /* on the other side */
};

struct side {
    struct row *rows;
    size_t count;
};

struct diff {
    const struct expectation *expectation;
    const struct field *schema;
    struct arena arena;
    struct side wanted, seen;
    struct buf *out;
    size_t found;
};

static struct side spell_rows(struct diff *diff, const struct batch *batch)
{
    struct side side = {ARENA_NEW(&diff->arena, struct row, batch_rows(batch)), batch_rows(batch)};

    for (size_t i = 0; i < side.count; i++) {
        struct row *row = &side.rows[i];

        row->cells = ARENA_NEW(&diff->arena, const char *, diff->schema->child_count);
        row->twin = UNPAIRED;
        for (size_t j = 0; j < diff->schema->child_count; j++) {
            row->cells[j] = diff->expectation->is_compared[j]
                                ? values_spell(&diff->arena, &diff->schema->children[j],
                                               batch_column(batch, j), i)
                                : "";
            row->hash = row->hash * 31 + text_hash(str_from(row->cells[j]));
        }
    }
    return side;
}

/* --- Pairing --- */

static size_t count_changes(const struct diff *diff, const struct row *a, const struct row *b)
{
    size_t changes = 0;

    for (size_t i = 0; i < diff->schema->child_count; i++)
        changes += !text_equal(a->cells[i], b->cells[i]);
    return changes;
}

static bool are_equal(const struct diff *diff, const struct row *a, const struct row *b)
{
    return a->hash == b->hash && count_changes(diff, a, b) == 0;
}

static bool is_key(const struct diff *diff, size_t column)
{
    return diff->expectation->is_compared[column] &&
           key_has_column(&diff->expectation->node->key, column);
}

static bool has_key(const struct diff *diff)
{
    for (size_t i = 0; i < diff->schema->child_count; i++)
        if (is_key(diff, i))
            return true;
    return false;
}

static bool have_one_key(const struct diff *diff, const struct row *a, const struct row *b)
{
    for (size_t i = 0; i < diff->schema->child_count; i++)
        if (is_key(diff, i) && !text_equal(a->cells[i], b->cells[i]))
            return false;
    return true;
}

static bool are_alike(const struct diff *diff, const struct row *a, const struct row *b)
{
    size_t compared = 0;

    for (size_t i = 0; i < diff->schema->child_count; i++)
        compared += diff->expectation->is_compared[i];
    return 2 * count_changes(diff, a, b) < compared;
}

static void pair(struct diff *diff,
                 bool (*belong)(const struct diff *, const struct row *, const struct row *))
{
    struct row *seen = diff->seen.rows;
    size_t first = 0; /* those before it are taken, which keeps rows that are in order linear */

    for (size_t i = 0; i < diff->wanted.count; i++) {
        struct row *wanted = &diff->wanted.rows[i];

        while (first < diff->seen.count && seen[first].twin != UNPAIRED)
            first++;
        for (size_t j = first; wanted->twin == UNPAIRED && j < diff->seen.count; j++)
            if (seen[j].twin == UNPAIRED && belong(diff, wanted, &seen[j])) {
                wanted->twin = j;
                seen[j].twin = i;
            }
    }
}

/* --- Reporting --- */

static void add_row(struct diff *diff, const struct row *row)
{
    const char *separator = "";

    buf_add_char(diff->out, '{');
    for (size_t i = 0; i < diff->schema->child_count; i++) {
        const char *name = diff->schema->children[i].name, *cell = row->cells[i];

        if (!*cell || (text_equal(name, OP_COLUMN) && text_equal(cell, "\"i\"")))
            continue;
        buf_printf(diff->out, "%s%s: %s", separator, name, cell);
        separator = ", ";
    }
    buf_add_char(diff->out, '}');
}

static void add_place(struct diff *diff, struct place place)
{
    buf_printf(diff->out, "  (%s:%u:%u)\n", place.file, place.line, place.column);
}

/* Starts the line about a difference, unless enough have been shown. */
static bool begin_line(struct diff *diff, const char *what, const struct row *row)
{
    if (diff->found++ == 0) {
        buf_printf(diff->out, "node \"%s\": expected %zu row%s, got %zu",
                   diff->expectation->node->name, diff->wanted.count,
                   diff->wanted.count == 1 ? "" : "s", diff->seen.count);
        add_place(diff, diff->expectation->entry->place);
    }
    if (diff->found > MAX_SHOWN)
        return false;
    buf_printf(diff->out, "  %-12s ", what);
    add_row(diff, row);
    return true;
}

static void report_wanted(struct diff *diff, size_t index)
{
    const struct row *wanted = &diff->wanted.rows[index];
    const struct row *seen = wanted->twin == UNPAIRED ? NULL : &diff->seen.rows[wanted->twin];
    const struct doc *written = doc_item(diff->expectation->rows, index);

    if ((seen && are_equal(diff, wanted, seen)) ||
        !begin_line(diff, seen ? "~ changed" : "- missing", wanted))
        return;
    add_place(diff, written->place);
    for (size_t i = 0; seen && i < diff->schema->child_count; i++)
        if (!text_equal(wanted->cells[i], seen->cells[i]))
            buf_printf(diff->out, "%17s%s: expected %s, got %s\n", "",
                       diff->schema->children[i].name, wanted->cells[i], seen->cells[i]);
}

static void report_order(struct diff *diff)
{
    size_t i = 0;

    while (i < diff->wanted.count && diff->wanted.rows[i].twin == i)
        i++;
    if (i == diff->wanted.count || !begin_line(diff, "out of order", &diff->wanted.rows[i]))
        return;
    add_place(diff, doc_item(diff->expectation->rows, i)->place);
    buf_printf(diff->out,
               "%17sexpected as row %zu, but came as row %zu; if that is fine, set \"ordered: "
               "false\"\n",
               "", i + 1, diff->wanted.rows[i].twin + 1);
}

bool diff_rows(const struct expectation *expectation, const struct batch *seen, struct buf *report)
{
    struct diff diff = {expectation, seen->schema, .out = report};

    diff.wanted = spell_rows(&diff, expectation->wanted);
    diff.seen = spell_rows(&diff, seen);
    pair(&diff, are_equal);
    pair(&diff, has_key(&diff) ? have_one_key : are_alike);

    for (size_t i = 0; i < diff.wanted.count; i++)
        report_wanted(&diff, i);
    for (size_t i = 0; i < diff.seen.count; i++)
        if (diff.seen.rows[i].twin == UNPAIRED &&
            begin_line(&diff, "+ unexpected", &diff.seen.rows[i]))
            buf_printf(report, "  (row %zu)\n", i + 1);
    if (diff.found == 0 && expectation->ordered)
        report_order(&diff);
    if (diff.found > MAX_SHOWN)
        buf_printf(report, "  and %zu more\n", diff.found - MAX_SHOWN);
    arena_free(&diff.arena);
    return diff.found == 0;
}
