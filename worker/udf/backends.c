#include "worker/udf/backends.h"

extern const struct udf_type http_udf, script_udf, wasm_udf;

const struct udf_type *const udf_backends[] = {
    &http_udf,
    &script_udf,
    &wasm_udf,
    NULL,
};
