/*
 * One export of a module, in an instance of its own and under limits: what a transform's lane and a
 * SQL function have in common. docs/wasm.md has the ABI. One thread at a time.
 */
#pragma once

#include "worker/wasm/host.h"
#include "worker/wasm/module.h"

struct sandbox {
    const struct doc *module_option;
    const char *export_name, *config_maps_path;
    int64_t timeout, max_memory_mb, max_stack_kb;

    struct node *node;
    struct module_source source;
    struct module *module;
    struct host host;
    struct buf input;
    int64_t deadline; /* of the running call, in the thread's CPU time */

    /* The instance. One that has trapped is spoilt, and the next call makes another. */
    struct wt_store *store;
    struct arena arena;
    struct wt_handle instance, alloc, entry;
    bool is_used, is_spoilt;
};

/* Rows for the tables of an `owner` that has a member `sandbox`. */
/* clang-format off */
#define SANDBOX_OPTIONS(owner)                                                                     \
    {OPTION_AT(owner, sandbox.module_option, "module", OPTION_DOC),                                \
     "a path, or a map with path, with url and sha256, or with config_map and key",                \
     .required = true},                                                                            \
    {OPTION_AT(owner, sandbox.timeout, "timeout", OPTION_DURATION),                                \
     "the most CPU time for one batch", .fallback = "10s", .min = 1, .max = 86400000},             \
    {OPTION_AT(owner, sandbox.max_memory_mb, "max_memory_mb", OPTION_INT),                         \
     "the most memory for one instance, in MiB", .fallback = "128", .min = 1, .max = 4096},        \
    {OPTION_AT(owner, sandbox.max_stack_kb, "max_stack_kb", OPTION_INT),                           \
     "the most stack for nested calls, in KiB", .fallback = "1024", .min = 64, .max = 4096}

#define SANDBOX_SETTINGS_BLOCK "wasm"
#define SANDBOX_SETTINGS(owner)                                                                    \
    {OPTION_AT(owner, sandbox.config_maps_path, "config_maps_path", OPTION_TEXT),                  \
     "the folder in which each ConfigMap is a folder", .fallback = "/etc/runnel-modules"}
/* clang-format on */

MUST_CHECK bool sandbox_configure(struct sandbox *sandbox, struct node *node, struct error *err);

/* Compiles and starts the module, so that whatever is wrong with it shows before any row does. */
MUST_CHECK bool sandbox_plan(struct sandbox *sandbox, struct error *err);

/*
 * Gives the export a struct array, and yields the Arrow IPC that it wrote, which is valid until the
 * next call. A trap, a limit or the module's own error is an ERROR_BAD_ROW.
 */
MUST_CHECK bool sandbox_call(struct sandbox *sandbox, const struct field *schema,
                             const struct ArrowArray *rows, struct str *output, struct error *err);

void sandbox_close(struct sandbox *sandbox);
