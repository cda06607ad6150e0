/* A handler's `schema_override`: a map of column names to types, or to null. */
#pragma once

#include "common/doc.h"
#include "worker/arrow/field.h"

/*
 * The columns of `input`, retyped or removed as `map` says, and then the new ones, sorted by name.
 * Those that it names are nullable. `map` may be NULL.
 */
MUST_CHECK bool override_apply(struct arena *arena, const struct doc *map,
                               const struct field *input, struct field *columns, struct error *err);
