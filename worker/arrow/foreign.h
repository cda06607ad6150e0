/*
 * The boundary to code that is not ours: the Arrow C Data Interface. No buffer is copied in either
 * direction, and whatever comes in is checked before the engine relies on it.
 */
#pragma once

#include "worker/arrow/batch.h"

/* What Arrow's types cannot say, such as that text is a wide decimal, goes in the metadata. */
void field_export(const struct field *field, struct ArrowSchema *out);

/* Refuses by name a type that no stream can carry. The caller still owns `schema`. */
MUST_CHECK bool field_import(struct arena *arena, const struct ArrowSchema *schema,
                             struct field *field, struct error *err);

/* `out` and each of its children keep the batch alive until they are released, on any thread. */
void batch_export(struct batch *batch, struct ArrowArray *out);

/* The same for an array that has no owner to retain: `out` must be released while `array` lives. */
void array_lend(const struct ArrowArray *array, struct ArrowArray *out);

/*
 * Takes `array` over, whether or not it succeeds, and gives `out`, which shares its buffers but has
 * no offset at any depth. It checks the shape, offsets, UTF-8, NULLs and the values' ranges. Only
 * the producer knows its buffers' sizes, so the caller checks those if it does not trust it.
 * A value at fault is an ERROR_BAD_ROW that names its column.
 */
MUST_CHECK bool array_import(const struct field *field, struct ArrowArray *array,
                             struct ArrowArray *out, struct error *err);

/*
 * The same for a struct array of `columns`, from which schema_with_op() made `schema`. Without a
 * `_gs_op` of their own, the rows get those of `input`, which must have as many; or if that is
 * NULL they are inserts.
 */
MUST_CHECK struct batch *batch_import(const struct field *schema, const struct field *columns,
                                      struct ArrowArray *array, const struct batch *input,
                                      struct error *err);
