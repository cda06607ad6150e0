#include "worker/engine/lanes.h"

#include "common/alloc.h"
#include "worker/engine/configure.h"

static struct node *copy_of(const struct node *first, size_t lane)
{
    struct node *node = xmalloc(sizeof(*node));

    *node = (struct node){
        .name = first->name,
        .type = first->type,
        .cancel = first->cancel,
        .inputs = first->inputs,
        .input_count = first->input_count,
        .lane = lane,
        .lane_count = first->lane_count,
        .spec = first->spec,
        .pipeline = first->pipeline,
        .lanes = first->lanes,
    };
    node->self = arena_alloc(&node->arena, node->type->size);
    return node;
}

bool lanes_add(struct pipeline *pipeline, struct error *err)
{
    size_t total = 0, count = 0;

    for (size_t i = 0; i < pipeline->node_count; i++)
        total += pipeline->nodes[i]->options.parallelism;

    struct node **all = xcalloc(total, sizeof(struct node *));
    for (size_t i = 0; i < pipeline->node_count; i++) {
        struct node *first = pipeline->nodes[i];

        first->lane_count = first->options.parallelism;
        first->lanes = &all[count];
        for (size_t lane = 0; lane < first->lane_count; lane++)
            all[count++] = lane == 0 ? first : copy_of(first, lane);
    }
    free(pipeline->nodes);
    pipeline->nodes = all;
    pipeline->node_count = total;

    for (size_t i = 0; i < total; i++)
        if (all[i]->lane > 0 && !configure_node(all[i], pipeline->settings, err))
            return spec_blame(all[i]->spec, err);
    return true;
}

static bool keeps(const struct node *node, const char *column)
{
    const struct node_type *type = node->type;

    /* To give opaque code lanes is to vouch that it does not merge keys. */
    if (type->is_opaque)
        return node->lane_count > 1;
    return type->role == ROLE_SINK || (type->keeps && type->keeps(node, column));
}

/* Finds `node`'s key in `schema`. False unless each column is there, and unchanged by `by`. */
static bool find_key(struct node *node, const struct field *schema, const struct node *by,
                     struct key *key)
{
    *key = (struct key){0};
    for (size_t i = 0; i < node->key.count; i++) {
        const char *name = node->schema->children[node->key.columns[i]].name;
        size_t column = field_find(schema, str_from(name));

        if (column == NO_FIELD || !keeps(by, name))
            return false;
        *ARENA_PUSH(&node->arena, key->columns, key->count) = column;
    }
    return key->count > 0;
}

static bool key_includes(const struct node *reader, struct node *node)
{
    struct key needed;

    if (!find_key(node, reader->schema, reader, &needed))
        return false;
    for (size_t i = 0; i < needed.count; i++)
        if (!key_has_column(&reader->key, needed.columns[i]))
            return false;
    return true;
}

/* A reader one of whose keys could come through two of `node`'s lanes, and so out of order. */
static const struct node *find_crossing(const struct pipeline *pipeline, struct node *node)
{
    for (size_t i = 0; i < pipeline->node_count; i++) {
        struct node *reader = pipeline->nodes[i];
        const struct node *found = NULL;

        for (size_t j = 0; !found && j < reader->input_count; j++)
            if (reader->inputs[j] == node && reader->lane == 0 && !reader->spec->origin &&
                reader->key.count > 0)
                found = key_includes(reader, node) ? find_crossing(pipeline, reader) : reader;
        if (found)
            return found;
    }
    return NULL;
}

static void choose_route(const struct pipeline *pipeline, struct node *node)
{
    const struct node *crossing = find_crossing(pipeline, node);
    struct key route = node->inputs[0]->key;
    bool has_route = node->type->is_opaque && route.count > 0;

    if (!has_route && !find_key(node, node->inputs[0]->schema, node, &route))
        log_warn("node \"%s\" runs as one stream, since it has no primary key that comes from its "
                 "input unchanged",
                 node->name);
    else if (crossing)
        log_warn("node \"%s\" runs as one stream, to keep the order of the keys of \"%s\"",
                 node->name, crossing->name);
    else
        node->route = route;
}

bool lanes_route(struct pipeline *pipeline, struct error *err)
{
    for (size_t i = 0; i < pipeline->node_count; i++) {
        struct node *node = pipeline->nodes[i];

        if (!field_equal(node->schema, node->lanes[0]->schema))
            return fail(err, "its schema changed while it was being planned") ||
                   with_hint(err, "start the pipeline again") || spec_blame(node->spec, err);
        if (node->lane == 0 && node->lane_count > 1 && node->input_count > 0)
            choose_route(pipeline, node);
    }
    return true;
}
