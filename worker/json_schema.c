#include "worker/json_schema.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "worker/engine/configure.h"
#include "worker/udf/backends.h"
#include "worker/udf/instance.h"

/* All but the definitions of a source, a transform, a sink and a function. */
static const char outline[] =
    "$schema: 'http://json-schema.org/draft-07/schema#'\n"
    "title: Runnel pipeline\n"
    "type: object\n"
    "if: {required: [apiVersion, kind]}\n"
    "then: {$ref: '#/definitions/manifest'}\n"
    "else: {$ref: '#/definitions/file'}\n"
    "definitions:\n"
    "  file:\n"
    "    required: [sources, sinks]\n"
    "    dependencies: {transform: [transforms]}\n"
    "    properties:\n"
    "      <<: &blocks\n"
    "        sources: {description: 'where rows come from, by name', type: object,\n"
    "          minProperties: 1, additionalProperties: {$ref: '#/definitions/source'}}\n"
    "        transforms: {description: 'what is done to rows, by name', type: [object, 'null'],\n"
    "          additionalProperties: {$ref: '#/definitions/transform'}}\n"
    "        sinks: {description: 'where rows go, by name', type: object,\n"
    "          minProperties: 1, additionalProperties: {$ref: '#/definitions/sink'}}\n"
    "        functions: {description: 'functions for SQL, by name', type: [object, 'null'],\n"
    "          propertyNames: {pattern: '^[A-Za-z_][A-Za-z0-9_]*$'},\n"
    "          additionalProperties: {$ref: '#/definitions/function'}}\n"
    "      name: {description: 'in a Turbo file, the name of the pipeline'}\n"
    "      description: {description: 'in a Turbo file, what the pipeline is for'}\n"
    "      resource_size: {description: 'in a Turbo file, the size of the worker'}\n"
    "      job: {description: 'run once, to the end of bounded sources', type: [boolean, 'null']}\n"
    "  manifest:\n"
    "    required: [metadata, spec]\n"
    "    properties:\n"
    "      apiVersion: {const: runnel.dev/v1alpha1}\n"
    "      kind: {const: Pipeline}\n"
    "      metadata: {type: object, required: [name]}\n"
    "      status: {type: object}\n"
    "      spec:\n"
    "        type: object\n"
    "        required: [sources, sinks]\n"
    "        additionalProperties: false\n"
    "        properties:\n"
    "          <<: *blocks\n"
    "          project: {description: 'the tenant; by default, the namespace', type: string}\n"
    "          jobMode: {description: 'run once, as a Job', type: [boolean, 'null']}\n"
    "          resourceSize: {description: the CPU and memory of a worker,\n"
    "            enum: [xs, s, m, l, xl, xxl]}\n"
    "          replicas: {description: the number of workers, type: integer, minimum: 0}\n"
    "          paused: {description: stop the worker and keep the state, type: boolean}\n"
    "          retainState: {description: keep the state after a deletion, type: boolean}\n"
    "          configOverride: {description: settings for the worker, type: [object, 'null']}\n"
    "          pod: {description: additions to the pod of a worker, type: [object, 'null']}\n";

/* For text that is written here, and so cannot be wrong. */
static struct doc *fragment(struct arena *arena, const char *yaml)
{
    struct error err;
    struct doc *doc = doc_parse_yaml(arena, "schema", str_from(yaml), &err);

    if (!doc)
        abort();
    return doc;
}

static void append(struct arena *arena, struct doc *map, const char *list, const char *text)
{
    doc_add(arena, doc_get(map, list), NULL, doc_string(arena, text));
}

/* --- Options --- */

/* The list is what an editor offers. The pattern lets the same words pass in another case. */
static struct doc *choice_schema(struct arena *arena, const char *const *choices)
{
    struct doc *schema = fragment(arena, "anyOf: [{enum: [null]}, {type: string}]");
    struct doc *forms = doc_get(schema, "anyOf");
    struct buf pattern = BUF(64 * KIB);

    for (const char *const *choice = choices; *choice; choice++) {
        enum doc_kind kind = doc_plain_kind(str_from(*choice));

        doc_add(arena, doc_get(doc_item(forms, 0), "enum"), NULL,
                doc_scalar(arena, kind == DOC_NULL ? DOC_STRING : kind, str_from(*choice)));
        buf_add_text(&pattern, choice == choices ? "^(" : "|");
        for (const unsigned char *c = (const unsigned char *)*choice; *c; c++)
            buf_printf(&pattern, "[%c%c]", tolower(*c), toupper(*c));
    }
    buf_add_text(&pattern, ")$");
    doc_add(arena, doc_item(forms, 1), "pattern", doc_string(arena, buf_text(&pattern)));
    buf_free(&pattern);
    return schema;
}

static struct doc *new_map_schema(struct arena *arena)
{
    return fragment(arena, "{properties: {}, required: [], additionalProperties: false}");
}

static void add_options(struct arena *arena, struct doc *map, const struct option_def *table,
                        bool may_require);

static struct doc *block_schema(struct arena *arena, const struct option_def *table,
                                bool may_require)
{
    struct doc *schema = new_map_schema(arena);

    doc_add(arena, schema, "type", fragment(arena, "[object, 'null']"));
    add_options(arena, schema, table, may_require);
    return schema;
}

static struct doc *value_schema(struct arena *arena, const struct option_def *def)
{
    static const char *const truths[] = {"true", "false", "yes", "no", "on", "off", "1", "0", NULL};

    if (def->block)
        return block_schema(arena, def->block, true);
    switch (def->type) {
    case OPTION_TEXT:
        return fragment(arena, "type: [string, number, boolean, 'null']");
    case OPTION_BOOL:
        return choice_schema(arena, truths);
    case OPTION_INT:
        return fragment(arena, arena_printf(arena,
                                            "{type: [integer, string, 'null'], minimum: %" PRId64
                                            ", maximum: %" PRId64 ", pattern: '^[-+]?[0-9]+$'}",
                                            def->min, def->max));
    case OPTION_DURATION:
        return fragment(arena, "{type: [string, 'null'], pattern: '^ *([0-9]+ *[A-Za-z]+ *)+$'}");
    case OPTION_CHOICE:
        return choice_schema(arena, def->choices);
    default:
        return doc_new(arena, DOC_MAP);
    }
}

static struct doc *option_schema(struct arena *arena, const struct option_def *def)
{
    struct doc *schema = value_schema(arena, def);
    bool is_typed = def->type == OPTION_BOOL || def->type == OPTION_INT;

    if (def->help)
        doc_add(arena, schema, "description", doc_string(arena, def->help));
    if (def->fallback && def->type != OPTION_DOC) {
        struct str text = str_from(def->fallback);

        doc_add(arena, schema, "default",
                doc_scalar(arena, is_typed ? doc_plain_kind(text) : DOC_STRING, text));
    }
    return schema;
}

/* Of two tables that have a key, the first counts, as in options_apply_all(). */
static void add_options(struct arena *arena, struct doc *map, const struct option_def *table,
                        bool may_require)
{
    struct doc *properties = doc_get(map, "properties");

    for (const struct option_def *def = table; def && def->name; def++) {
        if (doc_find(properties, def->name))
            continue;

        struct doc *schema = option_schema(arena, def);
        doc_add(arena, properties, def->name, schema);
        if (def->alias)
            doc_set(arena, properties, def->alias, schema);
        else if (def->required && may_require)
            append(arena, map, "required", def->name);
    }
}

/* --- Nodes and functions --- */

static struct doc *node_schema(struct arena *arena, const struct node_type *type)
{
    static const struct option_def gathered[] = {
        {"options", OPTION_DOC, .help = "a map that may hold any of the plugin's keys"},
        {"secret_name", OPTION_TEXT, .help = "the name of a secret that holds more of them"},
        {0},
    };
    struct doc *schema = new_map_schema(arena), *properties = doc_get(schema, "properties");

    add_options(arena, schema, type->options, !type->gather);
    add_options(arena, schema, common_options, true);
    add_options(arena, schema, batching_options, true);
    add_options(arena, schema, type->gather ? gathered : NULL, true);
    if (type->has_connection) {
        const struct option_def *keys =
            type->connection_settings ? type->connection_settings : type->settings;

        add_options(arena, schema, connection_options, true);
        doc_set(
            arena, properties, "connection",
            doc_merge(arena, doc_get(properties, "connection"), block_schema(arena, keys, false)));
    }
    if (type->needs_primary_key)
        append(arena, schema, "required", "primary_key");
    if (type->role == ROLE_SOURCE)
        doc_set(arena, properties, "from", fragment(arena, "false"));
    else if (type->role == ROLE_SINK || !options_find(type->options, "sql"))
        append(arena, schema, "required", "from");
    return schema;
}

/* Defines something whose `type` says which other keys it has. */
static struct doc *define_typed(struct arena *arena, struct doc *root, const char *name)
{
    struct doc *schema = fragment(
        arena, "{type: object, required: [type], properties: {type: {enum: []}}, allOf: []}");

    return doc_add(arena, doc_get(root, "definitions"), name, schema)->value;
}

static void add_type(struct arena *arena, struct doc *typed, const char *name, struct doc *keys)
{
    struct doc *rule = fragment(arena, "if: {required: [type], properties: {type: {enum: []}}}");

    append(arena, doc_get(doc_get(typed, "properties"), "type"), "enum", name);
    append(arena, doc_get(doc_get(doc_get(rule, "if"), "properties"), "type"), "enum", name);
    doc_add(arena, rule, "then", keys);
    doc_add(arena, doc_get(typed, "allOf"), NULL, rule);
}

struct doc *json_schema(struct arena *arena, const struct node_type *const *types)
{
    struct doc *root = fragment(arena, outline), *roles[ROLE_COUNT];

    for (enum node_role role = 0; role < ROLE_COUNT; role++)
        roles[role] = define_typed(arena, root, role_names[role]);
    for (; *types; types++)
        if (!(*types)->is_side_output)
            add_type(arena, roles[(*types)->role], (*types)->name, node_schema(arena, *types));

    struct doc *function = define_typed(arena, root, "function");
    for (const struct udf_type *const *type = udf_backends; *type; type++) {
        struct doc *keys = new_map_schema(arena);

        add_options(arena, keys, (*type)->options, true);
        add_options(arena, keys, udf_options, true);
        add_type(arena, function, (*type)->name, keys);
    }
    return root;
}
