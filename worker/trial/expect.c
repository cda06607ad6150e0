/* Reads what a case expects of a node. */
#include "worker/trial/run.h"
#include "worker/trial/values.h"

static const struct option_def options[] = {
    {OPTION(struct expectation, rows, OPTION_DOC), "a list of the rows", .required = true},
    {OPTION(struct expectation, ordered, OPTION_BOOL), "whether their order matters",
     .fallback = "true"},
    {OPTION(struct expectation, ignore, OPTION_DOC), "columns that are not compared"},
    {OPTION(struct expectation, only, OPTION_DOC), "the only columns that are, besides the op"},
    {0},
};

static bool read_expectation(struct expectation *expectation, struct error *err)
{
    const struct doc *value = expectation->entry->value;

    options_reset(options, expectation);
    if (value->kind != DOC_MAP)
        expectation->rows = value;
    else if (!options_apply(options, expectation, value, err))
        return false;
    if (expectation->rows->kind != DOC_LIST)
        return fail(err, "its rows must be a list, not %s", doc_describe(expectation->rows)) ||
               with_hint(err, "start each with \"-\", or write [] for none");
    return !expectation->ignore || !expectation->only ||
           fail(err, "\"ignore\" and \"only\" exclude each other");
}

/* The tap has the node's name, for its errors. It is last, so no reference is resolved to it. */
bool expect_add(struct run *run, const struct doc_entry *entry, struct node_spec *node,
                struct error *err)
{
    struct arena *arena = &run->arena;
    struct expectation *expectation = ARENA_PUSH(arena, run->expectations, run->expectation_count);
    struct node_spec *tap = ARENA_NEW(arena, struct node_spec, 1);

    *tap = (struct node_spec){
        .name = node->name,
        .role = ROLE_SINK,
        .type = tap_type.name,
        .place = entry->place,
        .body = doc_new(arena, DOC_MAP),
        .index = run->spec.node_count,
        .is_side_output = true,
    };
    *ARENA_PUSH(arena, tap->inputs, tap->input_count) =
        node->role == ROLE_SINK ? node->inputs[0] : node;
    *ARENA_PUSH(arena, run->spec.nodes, run->spec.node_count) = tap;
    *expectation = (struct expectation){entry, .tap = tap};
    return read_expectation(expectation, err) || with_place(err, entry->place);
}

static bool choose_columns(struct run *run, struct expectation *expectation, struct error *err)
{
    const struct field *schema = expectation->node->schema;
    const struct doc *names = expectation->only ? expectation->only : expectation->ignore;
    size_t compared = 0;

    expectation->is_compared = ARENA_NEW(&run->arena, bool, schema->child_count);
    memset(expectation->is_compared, !expectation->only, schema->child_count);
    for (size_t i = 0; i < (doc_is(names, DOC_LIST) ? names->count : names != NULL); i++) {
        const struct doc *name = names->kind == DOC_LIST ? doc_item(names, i) : names;

        if (!name->text)
            return fail_at(err, name->place, "expected a column's name, not %s",
                           doc_describe(name));

        size_t column = values_find_column(schema, name->text, name->place, err);
        if (column == NO_FIELD)
            return false;
        expectation->is_compared[column] = expectation->only;
    }
    for (size_t i = 0; i < schema->child_count; i++)
        compared += expectation->is_compared[i];

    /* Nobody thinks of listing the op, and a delete must not pass for an insert. */
    if (expectation->only)
        expectation->is_compared[field_find(schema, str_from(OP_COLUMN))] = true;
    return compared > 0 || fail(err, "no column is left to compare");
}

/* Its author would think that such a value is checked. */
static bool refuse_uncompared(const struct expectation *expectation, struct error *err)
{
    for (size_t i = 0; i < expectation->rows->count; i++) {
        const struct doc *row = doc_item(expectation->rows, i);

        for (size_t j = 0; j < row->count; j++) {
            const struct doc_entry *cell = &row->entries[j];

            if (!expectation
                     ->is_compared[field_find(expectation->node->schema, str_from(cell->key))])
                return fail_at(err, cell->place, "column \"%s\" is not compared", cell->key) ||
                       with_hint(err, "remove it here, or change \"%s\"",
                                 expectation->only ? "only" : "ignore");
        }
    }
    return true;
}

bool expect_bind(struct run *run, struct expectation *expectation, const struct node *tap,
                 struct error *err)
{
    expectation->node = tap;
    batch_builder_init(&expectation->seen, tap->schema, SIZE_MAX);
    return choose_columns(run, expectation, err) &&
           (expectation->wanted = values_read_rows(tap->schema, expectation->rows, err)) &&
           refuse_uncompared(expectation, err);
}
