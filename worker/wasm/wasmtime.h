/*
 * The part of Wasmtime's C API that is used, loaded when a pipeline first needs it. The package
 * that holds the library has no headers, and the layouts change between major versions, so the
 * library is looked for under a name that has the version in it.
 */
#pragma once

#include "common/error.h"
#include "common/text.h"

#define WASMTIME_LIBRARY "libwasmtime-51.so"

struct wt_caller;
struct wt_config;
struct wt_context;
struct wt_engine;
struct wt_error;
struct wt_extern_type;
struct wt_frame;
struct wt_func_type;
struct wt_import;
struct wt_module;
struct wt_store;
struct wt_trap;
struct wt_value_type;

struct wt_bytes {
    size_t size;
    char *data;
};

struct wt_imports {
    size_t count;
    struct wt_import **items;
};

struct wt_value_types {
    size_t count;
    struct wt_value_type **items;
};

/* A function or an instance, within its store. */
struct wt_handle {
    uint64_t store, index;
};

enum {
    WT_I32,
    WT_I64
};
enum {
    WT_EXTERN_FUNC = 0
};
enum {
    WT_TRAP_STACK_OVERFLOW = 0
};

struct wt_extern {
    uint8_t kind;
    union {
        struct wt_handle func;
        uint64_t any[3];
    };
};

/* A call's results overwrite its arguments. */
union wt_value {
    uint32_t u32;
    uint64_t u64, any[2];
};

struct wt_memory_request {
    const void *type;
    size_t minimum, maximum, reserved, guard;
    uint8_t kind;
};

struct wt_memory {
    void *self;
    uint8_t *(*get)(void *self, size_t *size, size_t *capacity);
    struct wt_error *(*grow)(void *self, size_t size);
    void (*finalize)(void *self);
};

struct wt_memory_creator {
    void *self;
    struct wt_error *(*create)(void *self, const struct wt_memory_request *request,
                               struct wt_memory *memory);
    void (*finalize)(void *self);
};

typedef struct wt_trap *wt_host_function(void *self, struct wt_caller *caller,
                                         union wt_value *values, size_t count);
typedef struct wt_error *wt_epoch_callback(const struct wt_context *context, void *self,
                                           uint64_t *ticks, uint8_t *kind);

/* clang-format off */
#define WASMTIME_API(F)                                                                            \
    F(wasm_, void, byte_vec_delete, struct wt_bytes *)                                             \
    F(wasm_, struct wt_config *, config_new, void)                                                 \
    F(wasmtime_, void, config_async_stack_size_set, struct wt_config *, size_t)                    \
    F(wasmtime_, void, config_epoch_interruption_set, struct wt_config *, bool)                    \
    F(wasmtime_, void, config_gc_support_set, struct wt_config *, bool)                            \
    F(wasmtime_, void, config_host_memory_creator_set, struct wt_config *,                         \
      struct wt_memory_creator *)                                                                  \
    F(wasmtime_, void, config_max_wasm_stack_set, struct wt_config *, size_t)                      \
    F(wasmtime_, void, config_memory_init_cow_set, struct wt_config *, bool)                       \
    F(wasmtime_, void, config_parallel_compilation_set, struct wt_config *, bool)                  \
    F(wasmtime_, void, config_signals_based_traps_set, struct wt_config *, bool)                   \
    F(wasmtime_, void, config_wasm_custom_page_sizes_set, struct wt_config *, bool)                \
    F(wasmtime_, void, config_wasm_exceptions_set, struct wt_config *, bool)                       \
    F(wasmtime_, void, config_wasm_gc_set, struct wt_config *, bool)                               \
    F(wasmtime_, void, config_wasm_memory64_set, struct wt_config *, bool)                         \
    F(wasmtime_, void, config_wasm_multi_memory_set, struct wt_config *, bool)                     \
    F(wasmtime_, void, config_wasm_threads_set, struct wt_config *, bool)                          \
    F(wasmtime_, void, context_set_epoch_deadline, struct wt_context *, uint64_t)                  \
    F(wasm_, void, engine_delete, struct wt_engine *)                                              \
    F(wasmtime_, void, engine_increment_epoch, const struct wt_engine *)                           \
    F(wasm_, struct wt_engine *, engine_new_with_config, struct wt_config *)                       \
    F(wasmtime_, void, error_delete, struct wt_error *)                                            \
    F(wasmtime_, void, error_message, const struct wt_error *, struct wt_bytes *)                  \
    F(wasmtime_, struct wt_error *, error_new, const char *)                                       \
    F(wasm_, const struct wt_func_type *, externtype_as_functype_const,                            \
      const struct wt_extern_type *)                                                               \
    F(wasm_, void, frame_delete, struct wt_frame *)                                                \
    F(wasmtime_, const struct wt_bytes *, frame_func_name, const struct wt_frame *)                \
    F(wasmtime_, struct wt_error *, func_call_unchecked, struct wt_context *,                      \
      const struct wt_handle *, union wt_value *, size_t, struct wt_trap **)                       \
    F(wasmtime_, void, func_new_unchecked, struct wt_context *, const struct wt_func_type *,       \
      wt_host_function *, void *, void (*)(void *), struct wt_handle *)                            \
    F(wasmtime_, struct wt_func_type *, func_type, const struct wt_context *,                      \
      const struct wt_handle *)                                                                    \
    F(wasm_, void, functype_delete, struct wt_func_type *)                                         \
    F(wasm_, const struct wt_value_types *, functype_params, const struct wt_func_type *)          \
    F(wasm_, const struct wt_value_types *, functype_results, const struct wt_func_type *)         \
    F(wasm_, const struct wt_bytes *, importtype_module, const struct wt_import *)                 \
    F(wasm_, const struct wt_bytes *, importtype_name, const struct wt_import *)                   \
    F(wasm_, const struct wt_extern_type *, importtype_type, const struct wt_import *)             \
    F(wasm_, void, importtype_vec_delete, struct wt_imports *)                                     \
    F(wasmtime_, bool, instance_export_get, struct wt_context *, const struct wt_handle *,         \
      const char *, size_t, struct wt_extern *)                                                    \
    F(wasmtime_, struct wt_error *, instance_new, struct wt_context *, const struct wt_module *,   \
      const struct wt_extern *, size_t, struct wt_handle *, struct wt_trap **)                     \
    F(wasmtime_, void, module_delete, struct wt_module *)                                          \
    F(wasmtime_, void, module_imports, const struct wt_module *, struct wt_imports *)              \
    F(wasmtime_, struct wt_error *, module_new, struct wt_engine *, const char *, size_t,          \
      struct wt_module **)                                                                         \
    F(wasmtime_, struct wt_context *, store_context, struct wt_store *)                            \
    F(wasmtime_, void, store_delete, struct wt_store *)                                            \
    F(wasmtime_, void, store_epoch_deadline_callback, struct wt_store *, wt_epoch_callback *,      \
      void *, void (*)(void *))                                                                    \
    F(wasmtime_, void, store_limiter, struct wt_store *, int64_t memory_size,                      \
      int64_t table_size, int64_t instances, int64_t tables, int64_t memories)                     \
    F(wasmtime_, struct wt_store *, store_new, struct wt_engine *, void *, void (*)(void *))       \
    F(wasmtime_, bool, trap_code, const struct wt_trap *, uint8_t *)                               \
    F(wasm_, void, trap_delete, struct wt_trap *)                                                  \
    F(wasm_, void, trap_message, const struct wt_trap *, struct wt_bytes *)                        \
    F(wasmtime_, struct wt_trap *, trap_new, const char *, size_t)                                 \
    F(wasm_, struct wt_frame *, trap_origin, const struct wt_trap *)                               \
    F(wasm_, void, valtype_delete, struct wt_value_type *)                                         \
    F(wasm_, struct wt_value_type *, valtype_new, uint8_t)                                         \
    F(wasmtime_wasm_, bool, valtype_equal, const struct wt_value_type *,                           \
      const struct wt_value_type *)                                                                \
    F(wasmtime_, struct wt_error *, wat2wasm, const char *, size_t, struct wt_bytes *) /* for tests */
/* clang-format on */

extern struct wasmtime_api {
#define WASMTIME_MEMBER(prefix, result, name, ...) result (*name)(__VA_ARGS__);
    WASMTIME_API(WASMTIME_MEMBER)
} wt;

/* Fills `wt`, for the rest of the process. Safe on any thread. */
MUST_CHECK bool wasmtime_load(struct error *err);

static inline struct str wt_str(const struct wt_bytes *bytes)
{
    return (struct str){bytes->size ? bytes->data : "", bytes->size};
}

/* Both set a fatal error from the root cause, delete their argument, and yield false. */
bool wt_fail(struct wt_error *error, struct error *err);
bool wt_fail_trap(struct wt_trap *trap, struct error *err);

/* Such as "(i32, i64) -> (i32)". Any other type of value is "other". */
struct signature {
    char text[96];
};
struct signature wt_signature(const struct wt_func_type *type);
