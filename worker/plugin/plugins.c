#include "worker/plugin/plugins.h"

#include <strings.h>

#include "common/settings.h"
#include "worker/plugin/adapters.h"
#include "worker/plugin/library.h"

/* A preprocessor or side output that the settings name. */
struct enabled_extension {
    const struct extension *extension;
    struct place place;
    struct doc *options;
};

struct plugin_settings {
    const struct doc *path;
    const struct doc *preprocessor_ids, *preprocessor_options;
    const struct doc *side_output_ids, *side_output_options;
    int64_t channel_capacity;
};

static const struct option_def options[] = {
    {OPTION(struct plugin_settings, path, OPTION_DOC), "shared libraries, or folders of them"},
    {OPTION(struct plugin_settings, channel_capacity, OPTION_INT),
     "the most batches waiting for a plugin's node", .min = 1, .max = 100000},
    {OPTION(struct plugin_settings, preprocessor_ids, OPTION_DOC), "those to run, in order"},
    {OPTION(struct plugin_settings, preprocessor_options, OPTION_DOC), "their options, by id"},
    {OPTION(struct plugin_settings, side_output_ids, OPTION_DOC), "those that every source gets"},
    {OPTION(struct plugin_settings, side_output_options, OPTION_DOC), "their options, by id"},
    {0},
};

/* Adds to `words` from a list, or from text with separators, which is all that a variable holds. */
static bool split(struct arena *arena, const char *key, const struct doc *value, char separator,
                  struct doc *words, struct error *err)
{
    if (doc_is(value, DOC_MAP))
        return fail_at(err, value->place, "plugin.%s must be text or a list, not a map", key);
    for (size_t i = 0; i < doc_count(value); i++)
        if (!split(arena, key, value->entries[i].value, separator, words, err))
            return false;
    if (!doc_text(value))
        return true;
    for (struct str rest = str_from(value->text), word; str_split(&rest, separator, &word);)
        if ((word = str_trim(word)).size > 0)
            doc_add(arena, words, NULL, doc_scalar(arena, DOC_STRING, word))->value->place =
                value->place;
    return true;
}

static bool load_paths(struct catalog *catalog, struct arena *arena, const struct doc *setting,
                       struct error *err)
{
    struct doc *paths = doc_new(arena, DOC_LIST);

    if (!split(arena, "path", setting, ':', paths, err))
        return false;
    for (size_t i = 0; i < paths->count; i++)
        if (!catalog_load(catalog, arena, doc_item(paths, i)->text, err))
            return with_place(err, doc_item(paths, i)->place);
    return true;
}

/* --- Nodes and functions --- */

static bool check_unique(const struct node_type *type, const struct node_type *const *built_in,
                         struct error *err)
{
    for (; *built_in && !type->is_side_output; built_in++)
        if ((*built_in)->role == type->role && strcasecmp((*built_in)->name, type->name) == 0)
            return fail(err, "a built-in one has that name") || with_hint(err, "rename it");
    return true;
}

static bool register_all(struct plugins *plugins, struct arena *arena,
                         const struct catalog *catalog, const struct node_type *const *built_in,
                         int64_t queue_size, struct error *err)
{
    size_t count = 0;

    for (const struct node_type *const *type = built_in; *type; type++)
        *ARENA_PUSH(arena, plugins->types, count) = *type;
    for (size_t i = 0; i < catalog->extension_count; i++) {
        const struct extension *extension = catalog->extensions[i];
        enum runnel_kind kind = extension->abi.kind;
        bool ok = kind != RUNNEL_FUNCTION || plugin_offer_function(arena, extension, err);

        if (kind_is_node(kind)) {
            const struct node_type *type = plugin_node_type(arena, extension, queue_size);

            *ARENA_PUSH(arena, plugins->types, count) = type;
            ok = check_unique(type, built_in, err);
        }
        if (!ok)
            return with_context(err, "cannot load the plugin %s: the %s \"%s\"", extension->library,
                                kind_name(kind), extension->abi.name);
    }
    *ARENA_PUSH(arena, plugins->types, count) = NULL;
    return true;
}

/* --- Preprocessors and side outputs --- */

/* By its name as written, or as an environment variable has to spell it. */
static const struct extension *find_id(struct arena *arena, const struct catalog *catalog,
                                       enum runnel_kind kind, const char *id, struct place place,
                                       struct error *err)
{
    const struct extension *exact = catalog_find(catalog, kind, id);
    struct suggestion suggestion = {.wrong = id};

    for (size_t i = 0; !exact && i < catalog->extension_count; i++) {
        const struct runnel_extension *abi = &catalog->extensions[i]->abi;

        if (abi->kind != kind)
            continue;
        if (text_equal(settings_key(arena, abi->name, false), id))
            return catalog->extensions[i];
        suggestion_offer(&suggestion, abi->name);
    }
    if (!exact) {
        error_set(err, ERROR_FATAL, "no plugin has a %s named \"%s\"", kind_name(kind), id);
        error_hint(err, "add its library to the setting plugin.path");
        suggestion_hint(&suggestion, err);
        error_locate(err, place);
    }
    return exact;
}

static bool add_options(struct enabled *enabled, struct arena *arena, const struct catalog *catalog,
                        enum runnel_kind kind, const struct doc *by_id, struct error *err)
{
    if (doc_is_set(by_id) && by_id->kind != DOC_MAP)
        return fail_at(err, by_id->place, "the options of %ss must be a map by id, not %s",
                       kind_name(kind), doc_describe(by_id));
    for (size_t i = 0; i < doc_count(by_id); i++) {
        const struct doc_entry *entry = &by_id->entries[i];
        const struct extension *extension =
            find_id(arena, catalog, kind, entry->key, entry->value->place, err);

        if (!extension)
            return false;
        for (size_t j = 0; j < enabled->count; j++)
            if (enabled->items[j].extension == extension)
                enabled->items[j].options =
                    doc_merge(arena, enabled->items[j].options, entry->value);
    }
    return true;
}

static bool enable(struct enabled *enabled, struct arena *arena, const struct catalog *catalog,
                   enum runnel_kind kind, const struct doc *setting, struct error *err)
{
    const char *key = kind == RUNNEL_PREPROCESSOR ? "preprocessor_ids" : "side_output_ids";
    struct doc *ids = doc_new(arena, DOC_LIST);

    if (!split(arena, key, setting, ',', ids, err))
        return false;
    for (size_t i = 0; i < ids->count; i++) {
        const struct doc *id = doc_item(ids, i);
        const struct extension *extension = find_id(arena, catalog, kind, id->text, id->place, err);

        if (!extension)
            return false;
        *ARENA_PUSH(arena, enabled->items, enabled->count) =
            (struct enabled_extension){extension, .place = id->place};
    }
    return true;
}

bool plugins_load(struct plugins *plugins, struct arena *arena, const struct doc *block,
                  const struct node_type *const *built_in, struct error *err)
{
    struct enabled *preprocessors = &plugins->preprocessors, *outputs = &plugins->side_outputs;
    struct plugin_settings set = {0};
    struct catalog catalog = {0};

    *plugins = (struct plugins){0};
    if (!options_apply(options, &set, block, err))
        return with_context(err, "settings: plugin");
    return load_paths(&catalog, arena, set.path, err) &&
           register_all(plugins, arena, &catalog, built_in, set.channel_capacity, err) &&
           enable(preprocessors, arena, &catalog, RUNNEL_PREPROCESSOR, set.preprocessor_ids, err) &&
           add_options(preprocessors, arena, &catalog, RUNNEL_PREPROCESSOR,
                       set.preprocessor_options, err) &&
           enable(outputs, arena, &catalog, RUNNEL_SIDE_OUTPUT, set.side_output_ids, err) &&
           add_options(outputs, arena, &catalog, RUNNEL_SIDE_OUTPUT, set.side_output_options, err);
}

/* --- The pipeline --- */

static const struct doc *preprocess(const struct enabled *preprocessors, struct arena *arena,
                                    const char *path, struct error *err)
{
    struct buf text = BUF(YAML_MAX_BYTES);
    bool ok = buf_add_file(&text, path, err);

    for (size_t i = 0; ok && i < preprocessors->count; i++)
        ok = plugin_preprocess(preprocessors->items[i].extension, preprocessors->items[i].options,
                               &text, err) ||
             with_place(err, (struct place){.file = path});

    /* The lines that errors name are no longer those of the file. */
    const char *name = arena_printf(arena, "%s (preprocessed)", path);
    const struct doc *root = ok ? doc_parse_yaml(arena, name, buf_str(&text), err) : NULL;
    buf_free(&text);
    return root;
}

/* Whoever writes a pipeline must not choose the code that runs it, nor evade a side output. */
static bool refuse_override(const struct pipeline_spec *spec, struct error *err)
{
    const struct doc *block = doc_get(spec->settings, "plugin");
    const char *key = doc_is(block, DOC_MAP) && block->count > 0 ? block->entries[0].key : NULL;

    return !block ||
           fail_at(err, block->place, "configOverride cannot set \"plugin%s%s\"", key ? "." : "",
                   key ? key : "") ||
           with_hint(err, "set it in a config file or in the environment");
}

static bool add_side_output(struct pipeline_spec *spec, const struct enabled_extension *output,
                            struct error *err)
{
    struct doc *body = doc_new(spec->arena, DOC_MAP);

    body->place = output->place;
    if (output->options)
        doc_add(spec->arena, body, "options", output->options);
    return spec_add_side_output(spec, output->extension->abi.name, body, err);
}

bool plugins_read_pipeline(const struct plugins *plugins, struct arena *arena, const char *path,
                           struct pipeline_spec *spec, struct error *err)
{
    const struct doc *root = plugins->preprocessors.count > 0
                                 ? preprocess(&plugins->preprocessors, arena, path, err)
                                 : doc_load_yaml(arena, path, err);
    bool ok = root && spec_parse(arena, root, spec, err) && refuse_override(spec, err);

    for (size_t i = 0; ok && i < plugins->side_outputs.count; i++)
        ok = add_side_output(spec, &plugins->side_outputs.items[i], err);
    return ok;
}
