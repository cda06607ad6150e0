/* Cuts a pipeline off from the world, and checks the names that the case uses. */
#include <strings.h>

#include "worker/engine/configure.h"
#include "worker/trial/run.h"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Those that still mean something in a source or sink that is replaced. */
#define ENGINE_KEYS "type", "from", "primary_key", "on_error", "telemetry"

/* --- Names --- */

static bool is_given(const struct node_spec *node)
{
    return node->role == ROLE_SOURCE || spec_is_table(node);
}

static bool has_rows(const struct node_spec *node)
{
    return !spec_is_table(node);
}

static bool is_handler(const struct node_spec *node)
{
    return node->role == ROLE_TRANSFORM && text_equal(node->type, "handler");
}

static bool has_module(const struct node_spec *node)
{
    return node->role == ROLE_TRANSFORM && text_equal(node->type, "wasm");
}

/* What the keys of one of the test file's maps may name. */
struct kind {
    const char *words;
    bool (*fits)(const struct node_spec *node);
    const char *function_type; /* or NULL */
};

static bool check_name(const struct pipeline_spec *spec, const struct doc_entry *entry,
                       struct kind kind, struct error *err)
{
    struct suggestion suggestion = {.wrong = entry->key};

    for (size_t i = 0; i < spec->node_count; i++) {
        if (!kind.fits(spec->nodes[i]))
            continue;
        if (strcasecmp(spec->nodes[i]->name, entry->key) == 0)
            return true;
        suggestion_offer(&suggestion, spec->nodes[i]->name);
    }
    for (size_t i = 0; kind.function_type && i < doc_count(spec->functions); i++) {
        const struct doc_entry *function = &spec->functions->entries[i];

        if (!doc_text_is(function->value, "type", kind.function_type))
            continue;
        if (strcasecmp(function->key, entry->key) == 0)
            return true;
        suggestion_offer(&suggestion, function->key);
    }
    error_set(err, ERROR_FATAL, "there is no %s named \"%s\"", kind.words, entry->key);
    if (!suggestion.best && strcasestr(entry->key, DEAD_LETTERS_SUFFIX))
        error_hint(err, "a node has dead letters only with \"on_error: dead_letter\"");
    else if (suggestion.all[0])
        suggestion_hint(&suggestion, err);
    return with_place(err, entry->place);
}

static bool check_names(const struct run *run, struct error *err)
{
    const struct {
        const struct doc *map;
        struct kind kind;
    } maps[] = {
        {run->suite->schemas, {"source or dynamic table", is_given, NULL}},
        {run->suite->modules, {"wasm transform or function", has_module, "wasm"}},
        {run->item->given, {"source or dynamic table", is_given, NULL}},
        {run->item->replies, {"handler or HTTP function", is_handler, "http"}},
        {run->item->expect, {"stream of rows", has_rows, NULL}},
    };

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        for (size_t j = 0; j < doc_count(maps[i].map); j++)
            if (!check_name(&run->spec, &maps[i].map->entries[j], maps[i].kind, err))
                return false;
    return true;
}

/* --- Bodies --- */

/* A copy with only the listed keys, or with only the others. Anchors may share the original. */
static struct doc *sift(struct arena *arena, const struct doc *body, bool keeps_listed,
                        const char *const *keys)
{
    struct doc *copy = doc_new(arena, DOC_MAP);

    copy->place = body->place;
    for (size_t i = 0; i < body->count; i++) {
        bool is_listed = false;

        for (const char *const *key = keys; *key; key++)
            is_listed |= text_equal(*key, body->entries[i].key);
        if (is_listed == keeps_listed)
            *ARENA_PUSH(arena, copy->entries, copy->count) = body->entries[i];
    }
    return copy;
}

static struct doc *with_text(struct arena *arena, struct doc *body, const char *key,
                             const char *text, struct place place)
{
    doc_set(arena, body, key, doc_string(arena, text))->value->place = place;
    return body;
}

/* For a handler, or with `node` NULL a function. */
static struct doc *edit_endpoint(struct run *run, const char *name, const struct doc *body,
                                 const struct node_spec *node, struct error *err)
{
    const char *url = replies_add(run, name, body, node, err);

    return url ? with_text(&run->arena, sift(&run->arena, body, false, KEYS("secret_name")), "url",
                           url, body->place)
               : NULL;
}

static bool edit_module(struct run *run, const char *name, struct doc *body, struct error *err)
{
    const struct doc_entry *entry = suite_find(run->suite->modules, name);
    const struct doc *module = doc_get(body, "module");

    if (!entry)
        return (!doc_is_set(doc_get(module, "url")) &&
                !doc_is_set(doc_get(module, "config_map"))) ||
               fail_at(err, module->place, "a test cannot fetch a module") ||
               with_hint(err, "name a file for it in %s, as in \"modules: {%s: PATH}\"",
                         run->suite->path, name);
    if (!doc_text(entry->value))
        return fail_at(err, entry->place, "a module's stand-in must be a path, not %s",
                       doc_describe(entry->value));
    return with_text(&run->arena, body, "module",
                     suite_resolve(&run->arena, run->suite, entry->value->text),
                     entry->value->place);
}

/* --- Nodes --- */

/* A misspelt key fails a test too, although the connector does not run. */
static bool check_keys(struct arena *arena, const struct node_spec *node,
                       const struct node_type *const *types, struct error *err)
{
    while (*types && ((*types)->role != node->role || !text_equal((*types)->name, node->type)))
        types++;
    if (!*types || (*types)->gather)
        return true;

    struct node_options options;
    const struct option_group groups[] = {
        {(*types)->options, arena_alloc(arena, (*types)->size)},
        {common_options, &options},
        {batching_options, &options},
        {(*types)->has_connection ? connection_options : NULL, &options},
    };
    return options_apply_all(groups, COUNT_OF(groups), node->body, err);
}

static bool edit_connector(struct run *run, struct node_spec *node,
                           const struct node_type *const *types, struct error *err)
{
    bool is_kafka = node->role == ROLE_SOURCE && text_equal(node->type, "kafka");

    if (!check_keys(&run->arena, node, types, err) ||
        (node->role == ROLE_SOURCE && !given_add(run, node, err)))
        return false;
    node->body = sift(&run->arena, node->body, true,
                      is_kafka ? KEYS(ENGINE_KEYS, "filter", "envelope") : KEYS(ENGINE_KEYS));
    return true;
}

/* A table in Postgres moves into memory. Its rows are handed to it once it is configured. */
static bool edit_table(struct run *run, struct node_spec *node, struct error *err)
{
    if (!given_add(run, node, err))
        return false;
    if (!spec_has_backend(node, "postgres"))
        return true;
    run->given[run->given_count - 1].has_columns = true;
    node->body = with_text(&run->arena,
                           sift(&run->arena, node->body, false, KEYS("connection", "secret_name")),
                           "backend_type", "InMemory", node->place);
    return true;
}

static bool edit_transform(struct run *run, struct node_spec *node, struct error *err)
{
    struct doc *body = sift(&run->arena, node->body, false, KEYS("parallelism"));

    if (is_handler(node))
        return (node->body = edit_endpoint(run, node->name, body, node, err));
    node->body = body;
    return !has_module(node) || edit_module(run, node->name, body, err);
}

static bool edit_functions(struct run *run, struct error *err)
{
    const struct doc *declared = run->spec.functions;
    struct doc *functions = doc_new(&run->arena, DOC_MAP);

    for (size_t i = 0; i < doc_count(declared); i++) {
        const struct doc_entry *entry = &declared->entries[i];
        struct doc *body = sift(&run->arena, entry->value, false, KEYS(NULL));

        if (doc_text_is(body, "type", "http"))
            body = edit_endpoint(run, entry->key, body, NULL, err);
        if (!body ||
            (doc_text_is(body, "type", "wasm") && !edit_module(run, entry->key, body, err)))
            return with_context(err, "function \"%s\"", entry->key);
        doc_add(&run->arena, functions, entry->key, body)->place = entry->place;
    }
    run->spec.functions = functions;
    return true;
}

bool edit_pipeline(struct run *run, const struct node_type *const *types, struct error *err)
{
    struct pipeline_spec *spec = &run->spec;

    while (spec->nodes[spec->node_count - 1]->is_side_output)
        spec->node_count--;
    if (!check_names(run, err))
        return false;

    for (size_t i = 0, count = spec->node_count; i < count; i++) {
        struct node_spec *node = spec->nodes[i];
        const struct doc_entry *expected = suite_find(run->item->expect, node->name);
        bool ok = spec_is_table(node)            ? edit_table(run, node, err)
                  : node->role == ROLE_TRANSFORM ? edit_transform(run, node, err)
                                                 : edit_connector(run, node, types, err);

        if (!ok || (expected && !expect_add(run, expected, node, err)))
            return spec_blame(node, err);
    }
    return edit_functions(run, err);
}
