/* A node's `schema`: a map of column names to type names. */
#pragma once

#include "common/doc.h"
#include "worker/arrow/field.h"

/* Sets the type of `field` from one such name. */
MUST_CHECK bool type_parse_doc(const struct doc *name, struct field *field, struct error *err);

/* The columns come out nullable, and sorted by name because Kubernetes reorders a map's keys. */
MUST_CHECK bool type_map_parse(struct arena *arena, const struct doc *map, struct field *columns,
                               struct error *err);
