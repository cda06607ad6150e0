#include "worker/wasm/module.h"

#include "common/alloc.h"
#include "common/log.h"
#include "worker/wasm/memory.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;

static struct wt_engine *new_engine(size_t stack_size)
{
    struct wt_config *config = wt.config_new();

    wt.config_epoch_interruption_set(config, true);
    wt.config_max_wasm_stack_set(config, stack_size);
    wt.config_async_stack_size_set(config, 2 * stack_size); /* unused, but it must be larger */

    /* A module has one 32-bit memory, which is ours, and no other heap that could grow. */
    wt.config_host_memory_creator_set(config, &(struct wt_memory_creator){.create = memory_create});
    wt.config_memory_init_cow_set(config, false);
    wt.config_wasm_custom_page_sizes_set(config, false);
    wt.config_wasm_memory64_set(config, false);
    wt.config_wasm_multi_memory_set(config, false);
    wt.config_wasm_threads_set(config, false);
    wt.config_wasm_exceptions_set(config, false);
    wt.config_wasm_gc_set(config, false);
    wt.config_gc_support_set(config, false);

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    /* A sanitizer and Wasmtime would each take the other's signal stack for its own. */
    wt.config_signals_based_traps_set(config, false);
    wt.config_parallel_compilation_set(config, false); /* its locks are invisible to them */
#endif
    return wt.engine_new_with_config(config);
}

static struct module *compile(struct str bytes, size_t stack_size, struct error *err)
{
    static const char magic[] = {0, 'a', 's', 'm'};

    if (bytes.size < sizeof(magic) || memcmp(bytes.data, magic, sizeof(magic)) != 0) {
        error_set(err, ERROR_FATAL, "it is not a WebAssembly binary");
        return NULL;
    }

    struct module *module = xcalloc(1, sizeof(*module));
    module->engine = new_engine(stack_size);

    struct wt_error *error = wt.module_new(module->engine, bytes.data, bytes.size, &module->code);
    if (error) {
        wt_fail(error, err);
        wt.engine_delete(module->engine);
        free(module);
        return NULL;
    }
    wt.module_imports(module->code, &module->imports);
    ticker_start(&module->ticker, module->engine);
    return module;
}

static struct module *load(const struct module_source *source, size_t stack_size,
                           const struct event *cancel, struct error *err)
{
    struct buf bytes = BUF(MODULE_MAX_BYTES);
    struct module *module = NULL;

    if (source_fetch(source, cancel, &bytes, err) && wasmtime_load(err)) {
        log_debug("compiling the module from %s", source->shown);
        if (!(module = compile(buf_str(&bytes), stack_size, err)))
            error_prefix(err, "cannot compile the module from %s", source->shown);
    }
    buf_free(&bytes);
    return module;
}

struct module *module_acquire(const struct module_source *source, size_t stack_size,
                              const struct event *cancel, struct error *err)
{
    struct arena arena = {0};
    const char *identity =
        arena_printf(&arena, "%zu %s %s", stack_size, source->sha256 ? source->sha256 : "-",
                     source->url ? source->url : source->path);

    pthread_mutex_lock(&lock);
    struct module *module = modules;
    while (module && !text_equal(module->identity, identity))
        module = module->next;
    if (!module && (module = load(source, stack_size, cancel, err))) {
        module->identity = xstrdup(identity);
        module->next = modules;
        modules = module;
    }
    if (module)
        module->references++;
    pthread_mutex_unlock(&lock);
    arena_free(&arena);
    return module;
}

void module_release(struct module *module)
{
    pthread_mutex_lock(&lock);
    if (module && --module->references == 0) {
        struct module **link = &modules;

        while (*link != module)
            link = &(*link)->next;
        *link = module->next;
        ticker_stop(&module->ticker);
        wt.importtype_vec_delete(&module->imports);
        wt.module_delete(module->code);
        wt.engine_delete(module->engine);
        free(module->identity);
        free(module);
    }
    pthread_mutex_unlock(&lock);
}
