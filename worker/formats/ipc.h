/* Arrow's IPC stream format, without dictionaries or compression. */
#pragma once

#include "worker/arrow/batch.h"

/* Appends a whole stream: the schema, a struct array of it as one record batch, and the end. */
void ipc_write(struct buf *out, const struct field *schema, const struct ArrowArray *rows);

/*
 * Adds the rows of a stream to `columns`, one for each of `schema`'s, and counts them. The stream
 * must have just those columns, in any order, but it may leave `_gs_op` out. It must start at a
 * multiple of 8, and nothing else about it is trusted.
 *
 * A value at fault is an ERROR_BAD_ROW. After any error the caller discards the columns.
 */
MUST_CHECK bool ipc_read(struct str stream, const struct field *schema, struct column *columns,
                         size_t *rows, struct error *err);
