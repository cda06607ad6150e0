#include "worker/plugin/extension.h"

#include <ctype.h>

#include "worker/engine/configure.h"
#include "worker/plugin/instance.h"

#define MAX_NAME_SIZE 64
#define MAX_SELF_SIZE (16 * MIB)

const char *kind_name(enum runnel_kind kind)
{
    static const char *const names[] = {
        [RUNNEL_SOURCE] = "source",     [RUNNEL_TRANSFORM] = "transform",
        [RUNNEL_SINK] = "sink",         [RUNNEL_SIDE_OUTPUT] = "side output",
        [RUNNEL_FUNCTION] = "function", [RUNNEL_PREPROCESSOR] = "preprocessor",
    };

    return names[kind];
}

static bool check_name(const struct runnel_extension *abi, struct error *err)
{
    const char *marks = abi->kind == RUNNEL_FUNCTION ? "_" : "_.-";
    bool ok = abi->name && isalpha((unsigned char)*abi->name) && strlen(abi->name) <= MAX_NAME_SIZE;

    for (const char *at = abi->name; ok && *at; at++)
        ok = isalnum((unsigned char)*at) || strchr(marks, *at);
    return ok ||
           fail(err, "a %s cannot be named \"%s\"", kind_name(abi->kind),
                abi->name ? abi->name : "") ||
           with_hint(err, "use up to %d letters, digits and \"%s\", with a letter first",
                     MAX_NAME_SIZE, marks);
}

/* A member that its kind has no use for is refused, or its author would wait for it in vain. */
static bool check_members(const struct runnel_extension *abi, struct error *err)
{
    enum runnel_kind kind = abi->kind;
    bool is_node = kind_is_node(kind), is_source = kind == RUNNEL_SOURCE;
    bool is_function = kind == RUNNEL_FUNCTION, is_preprocessor = kind == RUNNEL_PREPROCESSOR;
    const struct {
        const char *name;
        bool is_set, is_allowed, is_needed;
    } members[] = {
        {"options", abi->options, !is_function, false},
        {"has_state", abi->has_state, is_node, false},
        {"arguments", abi->arguments, is_function, false},
        {"returns", abi->returns, is_function, is_function},
        {"is_volatile", abi->is_volatile, is_function, false},
        {"plan", abi->plan, is_node, is_source},
        {"keeps", abi->keeps, kind == RUNNEL_TRANSFORM, false},
        {"check", abi->check, is_node, false},
        {"read", abi->read, is_source, is_source},
        {"process", abi->process, is_node && !is_source, is_node && !is_source},
        {"call", abi->call, is_function, is_function},
        {"rewrite", abi->rewrite, is_preprocessor, is_preprocessor},
        {"mark", abi->mark, is_node, false},
        {"finalize", abi->finalize, is_node, false},
    };

    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (members[i].is_set ? !members[i].is_allowed : members[i].is_needed)
            return fail(err, "it %s \"%s\"", members[i].is_set ? "cannot have" : "needs",
                        members[i].name);
    return abi->size <= MAX_SELF_SIZE ||
           fail(err, "its \"size\" is more than %zu MiB", MAX_SELF_SIZE / MIB);
}

static bool is_engines(const char *key)
{
    return options_find(common_options, key) || options_find(batching_options, key) ||
           text_equal(key, "secret_name") || text_equal(key, "options");
}

/* options_reset() trusts a table's defaults. */
static bool check_fallback(struct arena *arena, struct option_def def, struct error *err)
{
    struct doc *map = doc_new(arena, DOC_MAP);
    int64_t slot;

    if (def.type == OPTION_DOC)
        return doc_parse_json(arena, str_from(def.fallback), err);
    def.offset = 0;
    doc_add(arena, map, def.name, doc_string(arena, def.fallback));
    return options_apply((const struct option_def[]){def, {0}}, &slot, map, err);
}

static bool import_option(struct arena *arena, const struct runnel_option *option, size_t self_size,
                          struct option_def *def, struct error *err)
{
    static const struct {
        enum option_type type;
        size_t size;
    } types[] = {
        [RUNNEL_TEXT] = {OPTION_TEXT, sizeof(char *)},
        [RUNNEL_BOOL] = {OPTION_BOOL, sizeof(bool)},
        [RUNNEL_INT] = {OPTION_INT, sizeof(int64_t)},
        [RUNNEL_DURATION] = {OPTION_DURATION, sizeof(int64_t)},
        [RUNNEL_JSON] = {OPTION_DOC, sizeof(char *)},
    };
    bool has_range = option->min != 0 || option->max != 0;

    if ((size_t)option->type >= COUNT_OF(types))
        return fail(err, "its type is unknown") || with_hint(err, NEWER_HINT);

    size_t size = types[option->type].size;
    if (option->offset % size != 0 || size > self_size || option->offset > self_size - size)
        return fail(err, "its offset is not that of a member within \"size\"");
    *def = (struct option_def){
        .name = option->name,
        .type = types[option->type].type,
        .offset = offsetof(struct instance, self) + option->offset,
        .help = option->help ? option->help : "",
        .fallback = option->fallback,
        .required = option->is_required,
        .secret = option->is_secret,
        .min = has_range || option->type != RUNNEL_INT ? option->min : INT64_MIN,
        .max = has_range ? option->max : INT64_MAX,
    };
    return !def->fallback || check_fallback(arena, *def, err) || with_context(err, "its default");
}

static bool import_options(struct arena *arena, size_t row_size, struct extension *extension,
                           struct error *err)
{
    const struct runnel_extension *abi = &extension->abi;
    struct option_def *table = NULL;
    size_t count = 0;

    for (const char *row = (const char *)abi->options;; row += row_size) {
        struct option_def *def = ARENA_PUSH(arena, table, count);
        struct runnel_option option = {0};

        if (row)
            memcpy(&option, row, row_size);
        if (!option.name)
            break;
        if (options_find(table, option.name) ||
            (kind_is_node(abi->kind) && is_engines(option.name)))
            return fail(err, "the option name \"%s\" is taken", option.name);
        if (!import_option(arena, &option, abi->size, def, err))
            return with_context(err, "the option \"%s\"", option.name);
    }
    extension->options = table;
    return true;
}

bool extension_import(struct arena *arena, const struct runnel_plugin *plugin,
                      const struct runnel_extension *offered, struct extension *extension,
                      struct error *err)
{
    struct runnel_extension *abi = memcpy(&extension->abi, offered, plugin->extension_size);

    if (abi->kind < RUNNEL_SOURCE || abi->kind > RUNNEL_PREPROCESSOR)
        return fail(err, "an extension has the unknown kind %d", (int)abi->kind);
    if (!check_name(abi, err))
        return false;
    return (check_members(abi, err) &&
            import_options(arena, plugin->option_size, extension, err)) ||
           with_context(err, "the %s \"%s\"", kind_name(abi->kind), abi->name);
}
