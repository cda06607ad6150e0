#include "worker/engine/parts.h"

#include "worker/engine/configure.h"
#include "worker/engine/pipeline.h"

const struct node_type *part_type(const struct node *owner, const char *name)
{
    for (const struct node_type *const *type = owner->pipeline->types; *type; type++)
        if ((*type)->role == ROLE_SOURCE && text_equal((*type)->name, name))
            return *type;
    return NULL;
}

struct node *part_add(struct node *owner, const struct node_type *type, const char *name,
                      const struct doc *body, struct error *err)
{
    struct node *part = ARENA_NEW(&owner->arena, struct node, 1);
    struct node_spec *spec = ARENA_NEW(&owner->arena, struct node_spec, 1);

    *spec = (struct node_spec){name, ROLE_SOURCE, type->name, body->place, .body = body};
    *part = (struct node){
        .name = name,
        .type = type,
        .self = arena_alloc(&owner->arena, type->size),
        .cancel = owner->cancel,
        .options = {.primary_key = owner->options.primary_key,
                    .telemetry = owner->options.telemetry,
                    .parallelism = 1,
                    .on_error = owner->options.on_error},
        .lane_count = 1,
        .spec = spec,
        .pipeline = owner->pipeline,
    };
    *ARENA_PUSH(&owner->arena, owner->parts, owner->part_count) = part;
    part->lanes = ARENA_NEW(&owner->arena, struct node *, 1);
    part->lanes[0] = part;
    if (configure_part(part, err))
        return part;
    error_locate(err, body->place);
    return NULL;
}

bool part_plan(struct node *part, struct error *err)
{
    if (part->type->plan && !part->type->plan(part, err))
        return with_place(err, part->spec->place);

    const char *key = part->options.primary_key ? part->options.primary_key : part->default_key;
    return !key || key_resolve(&part->arena, part->schema, key, &part->key, err);
}

bool node_check(struct node *node, struct error *err)
{
    const struct node_type *type = node->type;

    return type->check ? type->check(node, err) : !type->open || type->open(node, err);
}

void node_close(struct node *node)
{
    if (node->self && node->type->close)
        node->type->close(node);
    node->self = NULL;
    for (size_t i = 0; i < node->part_count; i++)
        node_close(node->parts[i]);
}
