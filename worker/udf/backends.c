#include "worker/udf/backends.h"

const struct udf_type *const udf_backends[] = {
    NULL,
};
