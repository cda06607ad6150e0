/*
 * One column of a Native block. The format has all of a column's null flags, then all its offsets
 * or values, then its children. So unless the column is plain (plain.h), each node of its type
 * collects them, a row at a time, in buffers of its own.
 */
#pragma once

#include "worker/sinks/clickhouse/plain.h"

/* It must not move once it is set up. Zeroed, it can be destroyed. */
struct native_column {
    const struct clickhouse_type *type;
    const struct field *from; /* NULL for a tuple's member that the stream lacks */
    size_t member;            /* where `from` is in its parent */
    struct value_writer value;
    struct native_column *children;

    struct buf nulls, data;
    uint64_t items; /* of an array or map, in all rows so far */
};

MUST_CHECK bool native_column_init(struct native_column *column, struct arena *arena,
                                   const struct field *from, const struct clickhouse_type *type,
                                   bool cuts_time, struct error *err);
void native_column_destroy(struct native_column *column);

/*
 * Appends those rows, or sets `out->overflowed`. NULL becomes an empty array, map or tuple. Where
 * any other type cannot hold it, it is a bad row, unless the row is a delete.
 */
MUST_CHECK bool native_column_write(struct native_column *column, const struct ArrowArray *array,
                                    const struct selection *chosen, struct buf *out,
                                    struct error *err);

/* The same, without trying plain_write() first. */
MUST_CHECK bool native_column_convert(struct native_column *column, const struct ArrowArray *array,
                                      const struct selection *chosen, struct buf *out,
                                      struct error *err);
