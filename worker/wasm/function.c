/* A SQL function that a WebAssembly module computes, a batch at a time. */
#include <inttypes.h>

#include "worker/formats/ipc.h"
#include "worker/udf/udf.h"
#include "worker/wasm/sandbox.h"

struct wasm_function {
    struct sandbox sandbox;
};

static bool function_configure(struct udf *udf, struct error *err)
{
    struct wasm_function *function = udf->self;

    if (!function->sandbox.export_name)
        function->sandbox.export_name = udf->name;
    return sandbox_configure(&function->sandbox, udf->node, err);
}

static bool function_plan(struct udf *udf, struct error *err)
{
    return sandbox_plan(&((struct wasm_function *)udf->self)->sandbox, err);
}

static bool function_call(struct udf *udf, const struct ArrowArray *arguments,
                          struct column *result, struct error *err)
{
    struct wasm_function *function = udf->self;
    const struct field schema = {.type = TYPE_STRUCT, .children = &udf->result, .child_count = 1};
    struct str output;
    size_t rows;

    if (!sandbox_call(&function->sandbox, &udf->arguments, arguments, &output, err))
        return false;
    if (!ipc_read(output, &schema, result, &rows, err))
        return with_context(err, "the module's output");
    return rows == (size_t)arguments->length ||
           fail(err, "the module gave %zu results for %" PRId64 " rows", rows, arguments->length);
}

static void function_close(struct udf *udf)
{
    sandbox_close(&((struct wasm_function *)udf->self)->sandbox);
}

static const struct option_def options[] = {
    SANDBOX_OPTIONS(struct wasm_function),
    {OPTION_AT(struct wasm_function, sandbox.export_name, "export", OPTION_TEXT),
     "the module's function to call, if it is not named like this one"},
    {0},
};

static const struct option_def settings[] = {SANDBOX_SETTINGS(struct wasm_function), {0}};

const struct udf_type wasm_udf = {
    .name = "wasm",
    .size = sizeof(struct wasm_function),
    .options = options,
    .settings_block = SANDBOX_SETTINGS_BLOCK,
    .settings = settings,
    .is_volatile = true, /* a module has memory, a clock and random numbers */
    .configure = function_configure,
    .plan = function_plan,
    .call = function_call,
    .close = function_close,
};
