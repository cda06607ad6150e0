/* Reads the file's shape. spec_graph.c has the links between nodes. */
#include "common/spec.h"

#include <ctype.h>
#include <strings.h>

#include "common/suggest.h"

const char *const role_names[ROLE_COUNT] = {"source", "transform", "sink"};
const char *const role_blocks[ROLE_COUNT] = {"sources", "transforms", "sinks"};

bool spec_blame(const struct node_spec *node, struct error *err)
{
    error_blame(err, node->name);
    return with_place(err, node->place);
}

bool spec_is_table(const struct node_spec *node)
{
    return node->role == ROLE_TRANSFORM && text_equal(node->type, "dynamic_table");
}

bool spec_has_backend(const struct node_spec *node, const char *lower_case)
{
    for (const char *at = doc_get_text(node->body, "backend_type"); at && *at; at++)
        if (isalnum((unsigned char)*at) && tolower((unsigned char)*at) != *lower_case++)
            return false;
    return !*lower_case;
}

bool spec_is_solitary(const struct node_spec *node)
{
    if (spec_is_table(node))
        return spec_has_backend(node, "inmemory") && doc_is_set(doc_get(node->body, "sql"));
    return node->role == ROLE_TRANSFORM && text_equal(node->type, "dedup");
}

static bool check_node(const struct pipeline_spec *spec, const struct node_spec *node,
                       struct error *err)
{
    if (!node->name[0] || strlen(node->name) > SPEC_MAX_NAME_SIZE)
        return fail(err, "a node's name must be 1 to %d bytes long", SPEC_MAX_NAME_SIZE);
    if (spec->node_count == SPEC_MAX_NODES)
        return fail(err, "a pipeline cannot have more than %d nodes", SPEC_MAX_NODES);

    /* SQL does not tell names apart by case. */
    for (size_t i = 0; i < spec->node_count; i++)
        if (strcasecmp(spec->nodes[i]->name, node->name) == 0)
            return fail(err, "the %s \"%s\" has this name already",
                        role_names[spec->nodes[i]->role], spec->nodes[i]->name) ||
                   with_hint(err, "rename one of them");

    if (node->body->kind != DOC_MAP)
        return fail(err, "a node must be a map, not %s", doc_describe(node->body)) ||
               with_hint(err, "indent its keys below its name");
    if (!node->type)
        return fail(err, "\"type\" is missing") ||
               with_hint(err, "add it to say what kind of %s this is", role_names[node->role]);
    return true;
}

/* Other top-level keys are free, as a home for anchors, so a slip shows only as a near miss. */
static const struct doc_entry *find_misspelt(const struct doc *root, const char *key)
{
    for (size_t i = 0; i < root->count; i++) {
        struct suggestion suggestion = {.wrong = root->entries[i].key};

        suggestion_offer(&suggestion, key);
        if (suggestion.best && !text_equal(root->entries[i].key, key))
            return &root->entries[i];
    }
    return NULL;
}

static bool parse_block(struct pipeline_spec *spec, const struct doc *root, enum node_role role,
                        struct error *err)
{
    const char *key = role_blocks[role];
    const struct doc *block = doc_get(root, key);
    const struct doc_entry *misspelt = block ? NULL : find_misspelt(root, key);

    if (misspelt)
        return fail_at(err, misspelt->place, "unknown key \"%s\"", misspelt->key) ||
               with_hint(err, "did you mean \"%s\"?", key);
    if (doc_is_set(block) && block->kind != DOC_MAP)
        return fail_at(err, block->place, "\"%s\" must be a map of names to nodes, not %s", key,
                       doc_describe(block));
    if (doc_count(block) == 0 && role != ROLE_TRANSFORM)
        return fail_at(err, block ? block->place : root->place, "the pipeline has no %s", key) ||
               with_hint(err, "add at least one under \"%s:\"", key);

    for (size_t i = 0; i < doc_count(block); i++) {
        const struct doc_entry *entry = &block->entries[i];
        struct node_spec *node = ARENA_NEW(spec->arena, struct node_spec, 1);

        *node = (struct node_spec){
            .name = entry->key,
            .role = role,
            .type = doc_get_text(entry->value, "type"),
            .place = entry->place,
            .body = entry->value,
            .index = spec->node_count,
        };
        if (!check_node(spec, node, err))
            return spec_blame(node, err);
        *ARENA_PUSH(spec->arena, spec->nodes, spec->node_count) = node;
    }
    return true;
}

static bool check_function(const struct doc *block, size_t index, struct error *err)
{
    const struct doc_entry *entry = &block->entries[index];
    const char *name = entry->key;
    bool is_name = name[0] && !is_digit(name[0]) && strlen(name) <= SPEC_MAX_NAME_SIZE;

    for (const char *c = name; *c; c++)
        is_name &= isalnum((unsigned char)*c) || *c == '_';
    if (!is_name)
        return fail(err, "SQL cannot call this name") ||
               with_hint(err, "use up to %d letters, digits and _, and start with no digit",
                         SPEC_MAX_NAME_SIZE);
    for (size_t i = 0; i < index; i++)
        if (strcasecmp(block->entries[i].key, name) == 0)
            return fail(err, "SQL cannot tell it from \"%s\"", block->entries[i].key) ||
                   with_hint(err, "rename one of them");
    return doc_get_text(entry->value, "type") || fail(err, "\"type\" is missing") ||
           with_hint(err, "add it to say what backs the function");
}

static bool parse_functions(struct pipeline_spec *spec, const struct doc *root, struct error *err)
{
    const struct doc *block = doc_get(root, "functions");

    if (!doc_is_set(block))
        return true;
    if (block->kind != DOC_MAP || block->count > SPEC_MAX_FUNCTIONS)
        return fail_at(err, block->place, "\"functions\" must map up to %d names to declarations",
                       SPEC_MAX_FUNCTIONS);
    for (size_t i = 0; i < block->count; i++)
        if (!check_function(block, i, err))
            return with_context(err, "function \"%s\"", block->entries[i].key) ||
                   with_place(err, block->entries[i].place);
    spec->functions = block;
    return true;
}

static bool add_dead_letters(struct pipeline_spec *spec, struct node_spec *origin,
                             struct error *err)
{
    const char *policy = doc_get_text(origin->body, "on_error");
    struct node_spec *node;

    if (!policy || strcasecmp(policy, "dead_letter") != 0)
        return true;
    node = ARENA_NEW(spec->arena, struct node_spec, 1);
    *node = (struct node_spec){
        .name = arena_printf(spec->arena, "%s" DEAD_LETTERS_SUFFIX, origin->name),
        .role = ROLE_TRANSFORM,
        .type = "dead_letters",
        .place = doc_get(origin->body, "on_error")->place,
        .body = doc_new(spec->arena, DOC_MAP),
        .index = spec->node_count,
        .origin = origin,
    };
    if (!check_node(spec, node, err))
        return spec_blame(node, err);
    *ARENA_PUSH(spec->arena, node->inputs, node->input_count) = origin;
    *ARENA_PUSH(spec->arena, spec->nodes, spec->node_count) = node;
    return true;
}

bool spec_add_side_output(struct pipeline_spec *spec, const char *type, const struct doc *body,
                          struct error *err)
{
    for (size_t i = 0; i < spec->node_count; i++) {
        struct node_spec *source = spec->nodes[i], *node;

        if (source->role != ROLE_SOURCE)
            continue;
        node = ARENA_NEW(spec->arena, struct node_spec, 1);
        *node = (struct node_spec){
            .name = arena_printf(spec->arena, "%s.%s", source->name, type),
            .role = ROLE_SINK,
            .type = type,
            .place = body->place,
            .body = body,
            .index = spec->node_count,
            .is_side_output = true,
        };
        if (!check_node(spec, node, err))
            return spec_blame(node, err);
        *ARENA_PUSH(spec->arena, node->inputs, node->input_count) = source;
        *ARENA_PUSH(spec->arena, spec->nodes, spec->node_count) = node;
    }
    return true;
}

static bool link_from(struct pipeline_spec *spec, struct node_spec *node, struct error *err)
{
    const struct doc *from = doc_get(node->body, "from");

    if (!doc_is_set(from))
        return node->role != ROLE_SINK || fail(err, "\"from\" is missing") ||
               with_hint(err, "add it to name the source or transform that this sink reads");
    if (node->role == ROLE_SOURCE)
        return fail_at(err, from->place, "a source cannot have \"from\"");
    if (!from->text)
        return fail_at(err, from->place, "\"from\" must be one node's name, not %s",
                       doc_describe(from));
    return spec_link(spec, node, from->text, from->place, err);
}

static void imply_setting(struct pipeline_spec *spec, const char *key, struct doc *value)
{
    struct doc *layer = doc_new(spec->arena, DOC_MAP);

    if (value)
        doc_add(spec->arena, layer, key, value);
    spec->settings = doc_merge(spec->arena, spec->settings, layer);
}

/* Gives a manifest that is run by hand the settings that the operator would give it. */
static bool read_manifest(struct pipeline_spec *spec, const struct doc *root, struct error *err)
{
    const struct doc *body = doc_get(root, "spec"), *metadata = doc_get(root, "metadata");
    const char *name = doc_get_text(metadata, "name");
    const char *project = doc_get_text(body, "project");
    struct doc *overrides = doc_get(body, "configOverride");

    if (!doc_text_is(root, "kind", "Pipeline"))
        return fail_at(err, doc_find(root, "kind")->place, "this manifest is not a Pipeline");
    if (!name || !doc_is(body, DOC_MAP))
        return fail_at(err, root->place, "a Pipeline needs \"metadata.name\" and \"spec\"");
    if (doc_is_set(overrides) && overrides->kind != DOC_MAP)
        return fail_at(err, overrides->place, "\"configOverride\" must be a map");
    if (!project)
        project = doc_get_text(metadata, "namespace");

    spec->settings = doc_merge(spec->arena, spec->settings, overrides);
    const char *identity = arena_printf(spec->arena, "%s-%s", project ? project : "default", name);
    imply_setting(spec, "application_id", doc_string(spec->arena, identity));
    imply_setting(spec, "job_mode", doc_get(body, "jobMode"));
    return true;
}

bool spec_parse(struct arena *arena, const struct doc *root, struct pipeline_spec *spec,
                struct error *err)
{
    *spec = (struct pipeline_spec){.arena = arena, .settings = doc_new(arena, DOC_MAP)};
    if (root->kind != DOC_MAP)
        return fail_at(err, root->place, "expected a pipeline, but found %s", doc_describe(root)) ||
               with_hint(err, "a pipeline is a map with \"sources\", \"transforms\" and \"sinks\"");

    if (doc_find(root, "apiVersion") && doc_find(root, "kind")) {
        if (!read_manifest(spec, root, err))
            return false;
        root = doc_get(root, "spec");
    } else {
        imply_setting(spec, "job_mode", doc_get(root, "job"));
    }

    for (enum node_role role = 0; role < ROLE_COUNT; role++)
        if (!parse_block(spec, root, role, err))
            return false;
    for (size_t i = 0; i < spec->node_count; i++)
        if (!add_dead_letters(spec, spec->nodes[i], err))
            return false;
    for (size_t i = 0; i < spec->node_count; i++)
        if (!link_from(spec, spec->nodes[i], err))
            return spec_blame(spec->nodes[i], err);
    return parse_functions(spec, root, err);
}
