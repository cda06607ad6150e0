#include "worker/udf/backends.h"

extern const struct udf_type script_udf, wasm_udf;

const struct udf_type *const udf_backends[] = {
    &script_udf,
    &wasm_udf,
    NULL,
};
