#pragma once

#include "worker/udf/udf.h"

/* What `type` can be in the `functions` block. It ends with NULL. */
extern const struct udf_type *const udf_backends[];
