#include "worker/plugin/instance.h"

/* The option table has left a tree where the plugin wants text. */
static bool write_json_options(struct instance *instance, struct arena *arena, struct error *err)
{
    for (const struct option_def *def = instance->extension->options; def->name; def++) {
        const void **slot = (const void **)((char *)instance + def->offset);

        if (def->type != OPTION_DOC)
            continue;
        if (!*slot) {
            *slot = def->fallback;
            continue;
        }

        struct buf json = BUF(YAML_MAX_BYTES);
        doc_write_json(&json, *slot);
        bool fits = !json.overflowed;
        *slot = arena_strdup(arena, buf_text(&json));
        buf_free(&json);
        if (!fits)
            return fail(err, "\"%s\" is larger than %zu MiB", def->name, YAML_MAX_BYTES / MIB);
    }
    return true;
}

bool instance_configure(struct instance *instance, const struct extension *extension,
                        struct node *node, struct arena *arena, struct error *err)
{
    instance->extension = extension;
    instance->node = node;
    if (!write_json_options(instance, arena, err))
        return false;
    instance->host = host_functions;
    instance->host.self = instance->self;
    instance->host.name = kind_is_node(extension->abi.kind) ? node->name : extension->abi.name;
    instance->host.lane_count = 1;
    return instance_call(instance, STEP_PREPARE, extension->abi.configure, err);
}

void instance_close(struct instance *instance)
{
    if (instance->host.self && instance->extension->abi.close)
        instance->extension->abi.close(instance_enter(instance, STEP_PREPARE));
    if (instance->input_schema.release)
        instance->input_schema.release(&instance->input_schema);
    saved_destroy(&instance->saved);
}

struct runnel_host *instance_enter(struct instance *instance, enum step step)
{
    instance->step = step;
    instance->has_failed = false;
    instance->rows_emitted = 0;
    return &instance->host;
}

bool instance_leave(struct instance *instance, bool returned, struct error *err)
{
    if (!instance->has_failed)
        return returned || fail(err, "the plugin failed, and did not say why");
    *err = instance->error;
    return false;
}

bool instance_call(struct instance *instance, enum step step,
                   bool (*callback)(struct runnel_host *), struct error *err)
{
    return !callback || instance_leave(instance, callback(instance_enter(instance, step)), err);
}
