/* A plugin's source, transform, sink or side output, as a connector. */
#include "worker/arrow/foreign.h"
#include "worker/engine/configure.h"
#include "worker/engine/pipeline.h"
#include "worker/plugin/adapters.h"
#include "worker/plugin/instance.h"

struct plugin_type {
    struct node_type type; /* first, so that a node leads to its extension */
    const struct extension *extension;
};

static const struct extension *extension_of(const struct node *node)
{
    return ((const struct plugin_type *)node->type)->extension;
}

static const struct runnel_extension *abi_of(const struct node *node)
{
    return &extension_of(node)->abi;
}

/* --- Options --- */

static void lay_over(struct node *node, struct doc *keys, const struct doc_entry *entry)
{
    if (doc_is_set(entry->value) || !doc_find(keys, entry->key))
        doc_set(&node->arena, keys, entry->key, entry->value)->place = entry->place;
}

/* For a map that may hold only the plugin's options, and none of the keys that the engine reads. */
static bool lay_options_over(struct node *node, struct doc *keys, const struct doc *map,
                             struct error *err)
{
    if (doc_is_set(map) && map->kind != DOC_MAP)
        return fail_at(err, map->place, "expected a map, not %s", doc_describe(map));
    for (size_t i = 0; i < doc_count(map); i++) {
        const struct doc_entry *entry = &map->entries[i];
        struct suggestion suggestion = {.wrong = entry->key};

        if (options_find(node->type->options, entry->key)) {
            lay_over(node, keys, entry);
            continue;
        }
        for (const struct option_def *def = node->type->options; def->name; def++)
            suggestion_offer(&suggestion, def->name);
        error_set(err, ERROR_FATAL, "unknown key \"%s\"", entry->key);
        suggestion_hint(&suggestion, err);
        return with_place(err, entry->place);
    }
    return true;
}

/* Lowest first: what is under `options`, the node's own keys, and its secret. */
static bool plugin_gather(struct node *node, struct doc *keys, struct error *err)
{
    const struct doc *body = node->spec->body, *name = doc_get(body, "secret_name");

    if (!lay_options_over(node, keys, doc_get(body, "options"), err))
        return with_context(err, "options");
    for (size_t i = 0; i < body->count; i++) {
        const struct doc_entry *own = &body->entries[i];

        if (!text_equal(own->key, "options") && !text_equal(own->key, "secret_name"))
            lay_over(node, keys, own);
    }
    if (!doc_is_set(name))
        return true;
    if (!name->text)
        return fail_at(err, name->place, "\"secret_name\" must be a single value, not %s",
                       doc_describe(name));

    const struct doc *secret = configure_find_secret(node, name->text, name->place, err);
    return secret && (lay_options_over(node, keys, secret, err) ||
                      with_context(err, "secret \"%s\"", name->text));
}

static bool plugin_configure(struct node *node, struct error *err)
{
    struct instance *instance = node->self;

    if (!instance_configure(instance, extension_of(node), node, &node->arena, err))
        return false;
    node->is_solitary = abi_of(node)->has_state;
    if (node->type->role == ROLE_SOURCE) {
        node->is_bounded = instance->host.is_bounded;
        node->is_parallel = instance->host.is_parallel;
    }
    return true;
}

/* --- Planning --- */

/* The names in the key of `keyed`, or NULL unless `schema` has them all. */
static const char *key_names(struct arena *arena, const struct node *keyed,
                             const struct field *schema)
{
    const char *names = NULL;

    for (size_t i = 0; i < keyed->key.count; i++) {
        const char *name = keyed->schema->children[keyed->key.columns[i]].name;

        if (field_find(schema, str_from(name)) == NO_FIELD)
            return NULL;
        names = names ? arena_printf(arena, "%s,%s", names, name) : name;
    }
    return names;
}

static void introduce(struct node *node, struct instance *instance)
{
    struct runnel_host *host = &instance->host;

    host->lane = node->lane;
    host->lane_count = node->lane_count;
    host->batch_size = node->options.batch_size ? node->options.batch_size
                                                : node->pipeline->settings->record_batch_size;
    if (node->input_count == 0)
        return;

    const struct node *input = node->inputs[0];
    host->input = input->name;
    host->primary_key =
        key_names(&node->arena, node->type->role == ROLE_SINK ? node : input, input->schema);
    if (!instance->input_schema.release)
        field_export(input->schema, &instance->input_schema);
}

static bool import_columns(struct node *node, const struct ArrowSchema *output, struct error *err)
{
    struct instance *instance = node->self;
    struct field *columns = ARENA_NEW(&node->arena, struct field, 1);

    if (!output->release && node->type->role == ROLE_SOURCE)
        return fail(err, "it is missing");
    if (!output->release) {
        instance->columns = node->schema = node->inputs[0]->schema;
        return true;
    }
    if (!field_import(&node->arena, output, columns, err))
        return false;
    if (columns->type != TYPE_STRUCT)
        return fail(err, "it must be a struct of columns, not %s", field_type_name(columns).text);
    instance->columns = columns;
    return (node->schema = schema_with_op(&node->arena, columns, err));
}

/* A transform inherits its input's key, as long as it has those columns. */
static void choose_key(struct node *node, const char *offered, const char *chosen)
{
    if (chosen && chosen == offered)
        node->default_key = key_names(&node->arena, node->inputs[0], node->schema);
    else if (chosen)
        node->default_key = arena_strdup(&node->arena, chosen);
}

static bool plugin_plan(struct node *node, struct error *err)
{
    struct instance *instance = node->self;
    struct runnel_host *host = instance_enter(instance, STEP_PREPARE);
    bool emits = node->type->role != ROLE_SINK;
    struct ArrowSchema output = {0};

    introduce(node, instance);

    const struct ArrowSchema *input = node->input_count > 0 ? &instance->input_schema : NULL;
    const char *offered = input ? host->primary_key : NULL;
    bool ok = !abi_of(node)->plan || abi_of(node)->plan(host, input, emits ? &output : NULL);

    ok = instance_leave(instance, ok, err);
    if (ok && emits)
        ok = import_columns(node, &output, err) || with_context(err, "the plugin's schema");
    if (ok && emits)
        choose_key(node, offered, host->primary_key);
    if (output.release)
        output.release(&output);
    return ok;
}

static bool plugin_keeps(const struct node *node, const char *column)
{
    return abi_of(node)->keeps &&
           abi_of(node)->keeps(instance_enter(node->self, STEP_PREPARE), column);
}

/* --- Running --- */

static bool plugin_open(struct node *node, struct error *err)
{
    return instance_call(node->self, STEP_OTHER, abi_of(node)->open, err);
}

static bool plugin_check(struct node *node, struct error *err)
{
    return instance_call(node->self, STEP_OTHER, abi_of(node)->check, err);
}

static bool plugin_read(struct node *node, struct batch_builder *rows, enum read_status *status,
                        struct error *err)
{
    enum runnel_next next = RUNNEL_MORE;
    bool ok = abi_of(node)->read(instance_enter(node->self, STEP_READ), &next);

    (void)rows;
    *status = next == RUNNEL_END ? READ_END : next == RUNNEL_IDLE ? READ_IDLE : READ_MORE;
    if (instance_leave(node->self, ok, err))
        return true;
    if (ok) /* it went on after a failure, so its position cannot be trusted */
        err->class = ERROR_FATAL;
    return false;
}

/* Rows that came out in another call than they went in would get the ops of other rows. */
static bool check_answer(const struct instance *instance, size_t rows, struct error *err)
{
    return instance->extension->abi.kind != RUNNEL_TRANSFORM || instance->rows_emitted == rows ||
           instance_gives_ops(instance) ||
           fail(err, "the plugin made %zu rows of %zu, so it must say what each does",
                instance->rows_emitted, rows) ||
           with_hint(err, "add the column " OP_COLUMN " to its output");
}

static bool plugin_process(struct node *node, size_t input, struct batch *batch, struct error *err)
{
    struct instance *instance = node->self;
    struct ArrowArray array;

    (void)input;
    batch_export(batch, &array);
    instance->input = batch;
    bool ok = abi_of(node)->process(instance_enter(instance, STEP_PROCESS), &array);
    instance->input = NULL;
    if (array.release)
        array.release(&array);
    return instance_leave(instance, ok, err) && check_answer(instance, batch_rows(batch), err);
}

static bool plugin_mark(struct node *node, struct checkpoint *checkpoint, struct error *err)
{
    struct instance *instance = node->self;

    if (!instance_call(instance, STEP_MARK, abi_of(node)->mark, err))
        return false;
    saved_mark(&instance->saved, node, checkpoint);
    return true;
}

static bool plugin_finalize(struct node *node, struct error *err)
{
    struct instance *instance = node->self;

    saved_finalize(&instance->saved);
    return instance_call(instance, STEP_OTHER, abi_of(node)->finalize, err);
}

static void plugin_close(struct node *node)
{
    instance_close(node->self);
}

const struct node_type *plugin_node_type(struct arena *arena, const struct extension *extension,
                                         int64_t queue_size)
{
    const struct runnel_extension *abi = &extension->abi;
    struct plugin_type *plugin = ARENA_NEW(arena, struct plugin_type, 1);

    plugin->extension = extension;
    plugin->type = (struct node_type){
        .name = abi->name,
        .role = abi->kind == RUNNEL_SOURCE      ? ROLE_SOURCE
                : abi->kind == RUNNEL_TRANSFORM ? ROLE_TRANSFORM
                                                : ROLE_SINK,
        .is_side_output = abi->kind == RUNNEL_SIDE_OUTPUT,
        .size = instance_size(extension),
        .options = extension->options,
        .queue_size = queue_size,
        .gather = plugin_gather,
        .configure = plugin_configure,
        .plan = plugin_plan,
        .keeps = plugin_keeps,
        .open = plugin_open,
        .check = abi->check ? plugin_check : NULL,
        .read = abi->read ? plugin_read : NULL,
        .process = abi->process ? plugin_process : NULL,
        .mark = plugin_mark,
        .finalize = plugin_finalize,
        .close = plugin_close,
    };
    return &plugin->type;
}
