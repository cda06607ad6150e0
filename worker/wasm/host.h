/*
 * All that a module can import: the two functions of the ABI, and as much of WASI as a language's
 * runtime needs to start. Wasmtime's own WASI is not used, since a module could sleep in it.
 */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "worker/wasm/memory.h"

/* What the imports of one instance work on. */
struct host {
    const char *node; /* for the log */
    struct memory memory;
    struct buf output;

    bool has_failed; /* the call is over or doomed, for the reason in `failure` */
    struct error failure;

    char line[512]; /* what it is printing or, once that has ended, has last printed */
    size_t line_size;
    int64_t log_period_end, lines_in_period;
};

/* Makes the function that `import` asks for, or refuses it by name. `arena` outlives the store. */
MUST_CHECK bool host_link(struct host *host, struct arena *arena, struct wt_context *context,
                          const struct wt_import *import, struct wt_extern *out, struct error *err);

/* Logs what has been printed without a newline. */
void host_end_line(struct host *host);
