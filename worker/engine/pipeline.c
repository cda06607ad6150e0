#include "worker/engine/pipeline.h"

#include "common/alloc.h"
#include "worker/engine/configure.h"
#include "worker/engine/lanes.h"
#include "worker/engine/monitor.h"
#include "worker/engine/parts.h"
#include "worker/engine/rejects.h"

struct place node_place(const struct node *node, const char *key)
{
    const struct doc *value = doc_get(node->spec->body, key);

    return value ? value->place : node->spec->place;
}

void *node_first_lane(const struct node *node)
{
    return node->lane == 0 ? node->self : node->lanes[0]->self;
}

bool node_is_terminal(const struct node *node)
{
    return node->type->role == ROLE_SINK || (node->input_count > 0 && spec_is_table(node->spec));
}

const struct field *node_shown_schema(const struct node *node)
{
    return node_is_terminal(node) ? node->inputs[0]->schema : node->schema;
}

bool node_is_job(const struct node *node)
{
    return node->pipeline->settings->job_mode;
}

bool node_add_input(struct node *node, const char *name, struct place place, struct error *err)
{
    return spec_link(node->pipeline->spec, node->spec, name, place, err);
}

static bool find_type(struct node *node, const struct node_type *const *types, struct error *err)
{
    const struct node_spec *spec = node->spec;
    struct suggestion suggestion = {.wrong = spec->type};

    if (spec->origin) {
        node->type = &dead_letters_type;
        return true;
    }
    for (; *types; types++) {
        if ((*types)->role != spec->role || (*types)->is_side_output != spec->is_side_output)
            continue;
        if (text_equal((*types)->name, spec->type)) {
            node->type = *types;
            node->self = arena_alloc(&node->arena, node->type->size);
            return true;
        }
        suggestion_offer(&suggestion, (*types)->name);
    }
    error_set(err, ERROR_FATAL, "unknown %s type \"%s\"", role_names[spec->role], spec->type);
    suggestion_hint(&suggestion, err);
    if (!suggestion.best)
        error_hint(err, "choose from: %s; or add its plugin to the setting plugin.path",
                   suggestion.all);
    return with_place(err, node_place(node, "type"));
}

static bool check_role(const struct node *node, const struct settings *settings, struct error *err)
{
    if (node->type->role == ROLE_TRANSFORM && node->spec->input_count == 0 &&
        !spec_is_table(node->spec))
        return fail(err, "\"from\" is missing") ||
               with_hint(err, "add it to name the node that this transform reads");
    if (node->type->role == ROLE_SOURCE && settings->job_mode && !node->is_bounded)
        return fail(err, "a job must end, but a %s source never does", node->type->name) ||
               with_hint(err, "turn job mode off, or read bounded files");
    if (node->type->role == ROLE_SOURCE && node->options.parallelism > 1 && !node->is_divisible &&
        !node->is_parallel)
        return fail_at(err, node_place(node, "parallelism"), "a %s source has only one stream",
                       node->type->name) ||
               with_hint(err, "remove \"parallelism\"");
    return true;
}

/* Puts the nodes in the order that spec_sort() gave their specs, and points each at its inputs. */
static void connect_nodes(struct pipeline *pipeline)
{
    struct node **sorted = xcalloc(pipeline->node_count, sizeof(struct node *));

    for (size_t i = 0; i < pipeline->node_count; i++)
        sorted[pipeline->nodes[i]->spec->index] = pipeline->nodes[i];
    for (size_t i = 0; i < pipeline->node_count; i++) {
        struct node *node = pipeline->nodes[i];

        for (size_t j = 0; j < node->spec->input_count; j++)
            *ARENA_PUSH(&node->arena, node->inputs, node->input_count) =
                sorted[node->spec->inputs[j]->index];
    }
    free(pipeline->nodes);
    pipeline->nodes = sorted;
}

static bool build_nodes(struct pipeline *pipeline, struct error *err)
{
    const struct settings *settings = pipeline->settings;
    struct pipeline_spec *spec = pipeline->spec;

    pipeline->nodes = xcalloc(spec->node_count, sizeof(struct node *));
    for (size_t i = 0; i < spec->node_count; i++) {
        struct node *node = xmalloc(sizeof(*node));

        *node = (struct node){
            .name = spec->nodes[i]->name,
            .cancel = &pipeline->control.cancel,
            .spec = spec->nodes[i],
            .pipeline = pipeline,
        };
        pipeline->nodes[pipeline->node_count++] = node;
        if (!find_type(node, pipeline->types, err) || !configure_node(node, settings, err) ||
            !check_role(node, settings, err))
            return spec_blame(node->spec, err);
    }
    if (!spec_sort(spec, err) || !spec_check_readers(spec, err))
        return false;
    connect_nodes(pipeline);
    return lanes_add(pipeline, err);
}

bool pipeline_init(struct pipeline *pipeline, struct pipeline_spec *spec,
                   const struct settings *settings, const struct node_type *const *types,
                   struct error *err)
{
    *pipeline = (struct pipeline){.settings = settings, .spec = spec, .types = types};
    control_init(&pipeline->control);
    metrics_init(&pipeline->metrics);
    if (!build_nodes(pipeline, err))
        return false;
    pipeline->monitor = monitor_new(pipeline);
    return true;
}

static void destroy_nodes(struct pipeline *pipeline)
{
    /* Readers first, as they may hold batches whose schemas live in their inputs' arenas. */
    for (size_t i = pipeline->node_count; i-- > 0;) {
        struct node *node = pipeline->nodes[i];

        node_close(node);
        for (size_t j = 0; j < node->part_count; j++)
            arena_free(&node->parts[j]->arena);
        arena_free(&node->arena);
        free(node);
    }
    free(pipeline->nodes);
    pipeline->node_count = 0;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    destroy_nodes(pipeline);
    monitor_free(pipeline->monitor);
    metrics_destroy(&pipeline->metrics);
    control_destroy(&pipeline->control);
}

/* The spec is in order by now, so the new nodes come in the order of the old. */
bool pipeline_rebuild(struct pipeline *pipeline, struct error *err)
{
    size_t count = pipeline->node_count;
    int64_t *taken = xcalloc(count, sizeof(*taken));

    for (size_t i = 0; i < count; i++)
        taken[i] = pipeline->nodes[i]->rows_taken;
    destroy_nodes(pipeline);

    bool ok = build_nodes(pipeline, err);
    for (size_t i = 0; ok && i < count; i++)
        pipeline->nodes[i]->rows_taken = taken[i];
    free(taken);
    return ok;
}

static bool resolve_key(struct node *node, struct error *err)
{
    const char *names = node->options.primary_key ? node->options.primary_key : node->default_key;

    if (names)
        return key_resolve(&node->arena, node->schema, names, &node->key, err) ||
               with_place(err, node_place(node, "primary_key"));
    if (node->type->role == ROLE_SINK)
        node->key = node->inputs[0]->key;
    if (node->key.count > 0 || node->lane > 0 || node->type->is_side_output)
        return true;
    if (node->pipeline->settings->enforce_primary_keys)
        return fail(err, "it has no primary key") ||
               with_hint(err, "add \"primary_key\", as enforce_primary_keys demands");
    log_warn("node \"%s\" has no primary key", node->name);
    return true;
}

static bool plan_node(struct node *node, bool patient, struct error *err)
{
    struct retry retry = {.node = node->name, .trouble = &node_meter(node)->trouble};
    bool is_sink = node->type->role == ROLE_SINK;

    if (is_sink) {
        node->schema = node->inputs[0]->schema;
        if (!resolve_key(node, err))
            return false;
    }
    while (node->type->plan && !node->type->plan(node, err))
        if (!patient || !retry_wait(&node->pipeline->control, &retry, err))
            return false;
    retry_end(&node->pipeline->control, &retry);
    return (is_sink || resolve_key(node, err)) && telemetry_plan(node, err);
}

bool pipeline_plan(struct pipeline *pipeline, bool patient, struct error *err)
{
    for (size_t i = 0; i < pipeline->node_count; i++)
        if (!plan_node(pipeline->nodes[i], patient, err))
            return spec_blame(pipeline->nodes[i]->spec, err);
    if (!lanes_route(pipeline, err))
        return false;
    monitor_planned(pipeline->monitor);
    return true;
}

static bool check_nodes(struct pipeline *pipeline, struct error *err)
{
    for (size_t i = 0; i < pipeline->node_count; i++) {
        struct node *node = pipeline->nodes[i];

        if (node->lane == 0 && !node_check(node, err))
            return spec_blame(node->spec, err);
    }
    return true;
}

bool pipeline_check(struct pipeline *pipeline, struct error *err)
{
    pipeline->state = state_new(&pipeline->settings->state_backend, NULL);
    bool ok = state_prepare(pipeline->state, err) && check_nodes(pipeline, err);

    state_free(pipeline->state);
    pipeline->state = NULL;
    return ok;
}
