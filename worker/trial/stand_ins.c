/* The nodes that take the place of sources and sinks, and the taps that collect rows. */
#include "worker/sources/kafka/filter.h"
#include "worker/trial/run.h"

/* A node that makes more rows than any test file could list has run away. */
#define MAX_SEEN_ROWS  YAML_MAX_VALUES
#define MAX_SEEN_BYTES (64 * MIB)

static struct run *run_of(const struct node *node)
{
    return (struct run *)node->pipeline;
}

/* --- Sources --- */

struct source {
    struct filter filter;
    const char *envelope;
    const struct given *given;
    bool may_read;
};

static bool source_configure(struct node *node, struct error *err)
{
    struct source *source = node->self;

    node->is_bounded = true;
    source->given = given_find(run_of(node), node->spec);
    return filter_parse(&source->filter, node, err);
}

static bool source_plan(struct node *node, struct error *err)
{
    struct source *source = node->self;

    node->schema = source->given->rows->schema;
    node->default_key = source->given->default_key;
    source->filter.payload_columns = node->schema->child_count;
    source->filter.distrusts_deletes =
        source->envelope && str_is_nocase(str_from(source->envelope), "debezium");
    return filter_plan(&source->filter, node, err);
}

/* Every node is planned by now, and none has rows yet. */
static bool source_open(struct node *node, struct error *err)
{
    struct run *run = run_of(node);

    return ((struct source *)node->self)->given != &run->given[0] || replies_bind(run, err) ||
           run_refuse(run, err);
}

static bool source_read(struct node *node, struct batch_builder *rows, enum read_status *status,
                        struct error *err)
{
    const struct source *source = node->self;
    struct batch *batch = source->given->rows;

    (void)rows;
    *status = source->may_read ? READ_END : READ_IDLE;
    return !source->may_read || batch_rows(batch) == 0 || node_emit_read(node, batch, err);
}

static bool source_process(struct node *node, size_t input, struct batch *batch, struct error *err)
{
    (void)input;
    return filter_emit(&((struct source *)node->self)->filter, node, batch, err);
}

static bool source_finalize(struct node *node, struct error *err)
{
    (void)err;
    ((struct source *)node->self)->may_read = true;
    atomic_store(&run_of(node)->has_begun, true);
    return true;
}

static void source_close(struct node *node)
{
    filter_destroy(&((struct source *)node->self)->filter);
}

/* Only a Kafka source is left with these. */
static const struct option_def source_options[] = {
    {OPTION_AT(struct source, filter.condition, "filter", OPTION_DOC), "as in the real source"},
    {OPTION(struct source, envelope, OPTION_TEXT), "for what the filter does with deletes"},
    {0},
};

static const struct node_type source_type = {
    .role = ROLE_SOURCE,
    .size = sizeof(struct source),
    .options = source_options,
    .configure = source_configure,
    .plan = source_plan,
    .open = source_open,
    .read = source_read,
    .process = source_process,
    .finalize = source_finalize,
    .close = source_close,
};

/* --- Sinks and taps --- */

static bool sink_process(struct node *node, size_t input, struct batch *batch, struct error *err)
{
    (void)node, (void)input, (void)batch, (void)err;
    return true;
}

static const struct node_type sink_type = {.role = ROLE_SINK, .process = sink_process};

static struct expectation *expectation_of(const struct node *tap)
{
    struct expectation *expectation = run_of(tap)->expectations;

    while (expectation->tap != tap->spec)
        expectation++;
    return expectation;
}

static bool tap_plan(struct node *node, struct error *err)
{
    return expect_bind(run_of(node), expectation_of(node), node, err);
}

static bool tap_process(struct node *node, size_t input, struct batch *batch, struct error *err)
{
    struct batch_builder *seen = &expectation_of(node)->seen;

    (void)input;
    seen->max_rows = MAX_SEEN_ROWS;
    seen->full_bytes = MAX_SEEN_BYTES;
    for (size_t row = 0; row < batch_rows(batch); row += batch_builder_copy(seen, batch, row))
        if (batch_builder_is_full(seen))
            return fail(err, "it has more than %d rows or %zu MiB", MAX_SEEN_ROWS,
                        MAX_SEEN_BYTES / MIB) ||
                   spec_blame(node->spec, err);
    return true;
}

const struct node_type tap_type = {
    .name = "expected rows",
    .role = ROLE_SINK,
    .is_side_output = true,
    .plan = tap_plan,
    .process = tap_process,
};

const struct node_type *const *stand_in_types(struct arena *arena,
                                              const struct node_type *const *types)
{
    const struct node_type **all = NULL;
    size_t count = 0;

    for (; *types; types++) {
        struct node_type *stand_in = ARENA_NEW(arena, struct node_type, 1);

        *stand_in = (*types)->role == ROLE_SOURCE ? source_type : sink_type;
        stand_in->name = (*types)->name;
        if (!(*types)->is_side_output)
            *ARENA_PUSH(arena, all, count) = (*types)->role == ROLE_TRANSFORM ? *types : stand_in;
    }
    *ARENA_PUSH(arena, all, count) = &tap_type;
    *ARENA_PUSH(arena, all, count) = NULL;
    return all;
}
