#include "worker/engine/configure.h"

#include "common/clock.h"
#include "common/settings.h"
#include "worker/engine/pipeline.h"

const struct option_def common_options[] = {
    {OPTION(struct node_options, type, OPTION_TEXT), "the kind of node"},
    {OPTION(struct node_options, from, OPTION_TEXT), "the node that this one reads"},
    {OPTION(struct node_options, primary_key, OPTION_TEXT), "the key's columns, comma-separated"},
    {OPTION(struct node_options, parallelism, OPTION_INT),
     "the number of lanes, among which rows are dealt by key", .fallback = "1", .min = 1,
     .max = 64},
    {OPTION(struct node_options, on_error, OPTION_CHOICE), "what becomes of a bad row",
     .fallback = "fail", CHOICES("fail", "skip", "dead_letter")},
    {OPTION(struct node_options, telemetry, OPTION_DOC), "labels, and the column of event time"},
    {0},
};

const struct option_def batching_options[] = {
    {OPTION(struct node_options, batch_size, OPTION_INT), "the most rows in a batch", .min = 1,
     .max = BATCH_MAX_ROWS},
    {OPTION(struct node_options, batch_flush_interval, OPTION_DURATION),
     "the longest that a row waits for its batch to fill", .min = 1, .max = SECONDS_PER_DAY * 1000},
    {0},
};

const struct option_def connection_options[] = {
    {OPTION(struct node_options, connection, OPTION_DOC), "connection settings for this node"},
    {OPTION(struct node_options, secret_name, OPTION_TEXT),
     "the name of a secret that holds connection settings"},
    {0},
};

bool configure_from_settings(struct node *node, const struct doc *tree, struct error *err)
{
    const struct node_type *type = node->type;
    const struct option_group groups[] = {
        {type->settings, node->self},
        {type->role == ROLE_SINK ? batching_options : NULL, &node->options},
    };

    if (!type->settings_block)
        return true;
    return options_apply_all(groups, COUNT_OF(groups), doc_get(tree, type->settings_block), err) ||
           with_context(err, "%s", type->settings_block);
}

/* The entry for `name`, as written or as an environment variable has to spell it. */
static const struct doc *find_named(struct node *node, const struct doc *map, const char *name,
                                    bool squeeze)
{
    return doc_merge(&node->arena, doc_get(map, name),
                     doc_get(map, settings_key(&node->arena, name, squeeze)));
}

const struct doc *configure_find_secret(struct node *node, const char *name, struct place place,
                                        struct error *err)
{
    const struct doc *secrets = node->pipeline->settings->secrets;
    const struct doc *secret = find_named(node, secrets, name, false);
    struct suggestion suggestion = {.wrong = name};

    if (secret)
        return secret;
    for (size_t i = 0; doc_is(secrets, DOC_MAP) && i < secrets->count; i++)
        suggestion_offer(&suggestion, secrets->entries[i].key);
    error_set(err, ERROR_FATAL, "there is no secret named \"%s\"", name);
    error_hint(err, "give its keys in the settings, under secrets.%s",
               settings_key(&node->arena, name, false));
    if (suggestion.best)
        suggestion_hint(&suggestion, err);
    error_locate(err, place);
    return NULL;
}

/*
 * A password goes only to the address that it came with, or to one that was named below it. So a
 * pipeline cannot have the shared password sent to a host of its own choosing.
 */
static bool override_connection(struct node *node, const struct doc *map, const char *what,
                                struct error *err)
{
    const struct node_type *type = node->type;
    const struct option_def *table =
        type->connection_settings ? type->connection_settings : type->settings;

    options_drop_guarded(table, node->self, map);
    return options_apply(table, node->self, map, err) || with_context(err, "%s", what);
}

static bool configure_connection(struct node *node, const struct settings *settings,
                                 struct error *err)
{
    const char *block = node->type->connections_block, *secret_name = node->options.secret_name;
    const struct doc *own =
        block ? find_named(node, doc_get(settings->tree, block), node->name, true) : NULL;

    if (!options_apply(node->type->settings, node->self, own, err))
        return with_context(err, "%s", block);
    if (!override_connection(node, node->options.connection, "connection", err))
        return false;
    if (!secret_name)
        return true;

    const struct doc *secret =
        configure_find_secret(node, secret_name, node_place(node, "secret_name"), err);
    return secret &&
           override_connection(node, secret,
                               arena_printf(&node->arena, "secret \"%s\"", secret_name), err);
}

static bool apply_keys(struct node *node, const struct option_group *groups, size_t count,
                       struct error *err)
{
    if (!node->type->gather)
        return options_apply_all(groups, count, node->spec->body, err);

    struct doc *keys = doc_new(&node->arena, DOC_MAP);
    keys->place = node->spec->body->place;
    return node->type->gather(node, keys, err) && options_apply_all(groups, count, keys, err);
}

static bool configure(struct node *node, const struct settings *settings, bool is_part,
                      struct error *err)
{
    const struct node_type *type = node->type;
    const struct option_group groups[] = {
        {type->options, node->self},
        {is_part ? NULL : common_options, &node->options},
        {is_part ? NULL : batching_options, &node->options},
        {type->has_connection ? connection_options : NULL, &node->options},
    };

    options_reset(groups[1].table, &node->options);
    options_reset(type->options, node->self);
    options_reset(type->settings, node->self);
    if (!configure_from_settings(node, settings->tree, err) ||
        !apply_keys(node, groups, COUNT_OF(groups), err) ||
        (type->has_connection && !configure_connection(node, settings, err)))
        return false;
    if (type->needs_primary_key && !node->options.primary_key)
        return fail(err, "\"primary_key\" is missing") ||
               with_hint(err, "add it to name the columns that identify an output row");
    return telemetry_configure(node, err) && (!type->configure || type->configure(node, err));
}

bool configure_node(struct node *node, const struct settings *settings, struct error *err)
{
    return configure(node, settings, false, err);
}

bool configure_part(struct node *part, struct error *err)
{
    return configure(part, part->pipeline->settings, true, err);
}
