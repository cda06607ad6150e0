/*
 * A JSON Schema (draft 7) of pipeline files, for `runnel schema`. It follows from the descriptors,
 * and errs on the side of accepting: what the worker takes, an editor should not underline.
 */
#pragma once

#include "worker/engine/node.h"

/* `types` ends with NULL. */
NEVER_NULL struct doc *json_schema(struct arena *arena, const struct node_type *const *types);
