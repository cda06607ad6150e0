#include "worker/udf/backends.h"

extern const struct udf_type wasm_udf;

const struct udf_type *const udf_backends[] = {
    &wasm_udf,
    NULL,
};
