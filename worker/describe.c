#include "worker/describe.h"

#include <inttypes.h>

#include "worker/engine/configure.h"

static const char *const type_names[] = {
    [OPTION_TEXT] = "text",         [OPTION_BOOL] = "boolean",  [OPTION_INT] = "integer",
    [OPTION_DURATION] = "duration", [OPTION_CHOICE] = "choice", [OPTION_DOC] = "yaml",
    [OPTION_BLOCK] = "block",
};

static void add_text(struct arena *arena, struct doc *parent, const char *key, const char *text)
{
    if (text)
        doc_add(arena, parent, key, doc_string(arena, text));
}

static void add_flag(struct arena *arena, struct doc *map, const char *key, bool is_set)
{
    if (is_set)
        doc_add(arena, map, key, doc_scalar(arena, DOC_BOOL, str_from("true")));
}

static void add_number(struct arena *arena, struct doc *map, const char *key, int64_t value)
{
    const char *text = arena_printf(arena, "%" PRId64, value);

    doc_add(arena, map, key, doc_scalar(arena, DOC_NUMBER, str_from(text)));
}

static struct doc *add_new(struct arena *arena, struct doc *parent, const char *key,
                           enum doc_kind kind)
{
    return doc_add(arena, parent, key, doc_new(arena, kind))->value;
}

static void add_options(struct arena *arena, struct doc *list, const struct option_def *table)
{
    for (const struct option_def *def = table; def && def->name; def++) {
        struct doc *option = add_new(arena, list, NULL, DOC_MAP);

        add_text(arena, option, "key", def->name);
        add_text(arena, option, "alias", def->alias);
        add_text(arena, option, "type", type_names[def->type]);
        add_text(arena, option, "default", def->fallback);
        add_text(arena, option, "help", def->help);
        add_flag(arena, option, "required", def->required);
        add_flag(arena, option, "secret", def->secret);
        if (def->type == OPTION_INT || def->type == OPTION_DURATION) {
            add_number(arena, option, "min", def->min);
            add_number(arena, option, "max", def->max);
        } else if (def->block) {
            add_options(arena, add_new(arena, option, "options", DOC_LIST), def->block);
        } else if (def->type == OPTION_CHOICE) {
            struct doc *choices = add_new(arena, option, "choices", DOC_LIST);

            for (const char *const *choice = def->choices; *choice; choice++)
                add_text(arena, choices, NULL, *choice);
        }
    }
}

struct doc *describe(struct arena *arena, const struct node_type *const *types)
{
    struct doc *root = doc_new(arena, DOC_MAP);
    struct doc *common = add_new(arena, root, "options", DOC_LIST);
    struct doc *nodes = add_new(arena, root, "nodes", DOC_LIST);

    add_options(arena, common, common_options);
    add_options(arena, common, batching_options);
    for (; *types; types++) {
        const struct node_type *type = *types;
        struct doc *node = add_new(arena, nodes, NULL, DOC_MAP);
        struct doc *options = doc_new(arena, DOC_LIST);

        add_options(arena, options, type->options);
        add_options(arena, options, type->has_connection ? connection_options : NULL);
        add_text(arena, node, "type", type->name);
        add_text(arena, node, "role",
                 type->is_side_output ? "side output" : role_names[type->role]);
        doc_add(arena, node, "options", options);
        add_text(arena, node, "settings_block", type->settings_block);
        add_options(arena, add_new(arena, node, "settings", DOC_LIST), type->settings);
    }
    return root;
}
