/* Compiled modules. The lanes and functions that name the same one share it, on any thread. */
#pragma once

#include "worker/wasm/source.h"
#include "worker/wasm/ticker.h"

struct module {
    struct wt_engine *engine; /* its own, since the limit on the stack is an engine's */
    struct wt_module *code;
    struct wt_imports imports;
    struct ticker ticker;

    char *identity;
    size_t references;
    struct module *next;
};

/* Fetches and compiles it, unless it is already held with the same `stack_size`. */
MUST_CHECK struct module *module_acquire(const struct module_source *source, size_t stack_size,
                                         const struct event *cancel, struct error *err);
void module_release(struct module *module);
