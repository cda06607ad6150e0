/* A plugin's preprocessor, which lives for one call. */
#include "worker/plugin/adapters.h"
#include "worker/plugin/instance.h"

static bool rewrite(struct instance *instance, struct buf *text, struct error *err)
{
    struct buf old = *text;

    *text = BUF(old.limit);
    instance->text = text;

    const char *start = buf_text(&old);
    bool ok =
        instance->extension->abi.rewrite(instance_enter(instance, STEP_REWRITE), start, old.size);
    buf_free(&old);
    return instance_leave(instance, ok, err);
}

bool plugin_preprocess(const struct extension *extension, const struct doc *options,
                       struct buf *text, struct error *err)
{
    struct arena arena = {0};
    struct instance *instance = arena_alloc(&arena, instance_size(extension));

    options_reset(extension->options, instance);
    bool ok = options_apply(extension->options, instance, options, err) &&
              instance_configure(instance, extension, NULL, &arena, err) &&
              instance_call(instance, STEP_PREPARE, extension->abi.open, err) &&
              rewrite(instance, text, err);
    instance_close(instance);
    arena_free(&arena);
    return ok || with_context(err, "preprocessor \"%s\"", extension->abi.name);
}
