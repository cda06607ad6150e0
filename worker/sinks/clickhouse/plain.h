/* Whole columns whose values ClickHouse holds as the stream does, so that none is converted. */
#pragma once

#include "worker/sinks/clickhouse/value.h"

/* The rows of a batch that go into a block. */
struct selection {
    uint32_t *rows;
    size_t count;
    const char *ops; /* of the whole batch */
};

/*
 * Appends the null flags and values in the Native format, or sets `out->overflowed`. False, with
 * nothing appended, if the column is not that plain or if some row does not fit.
 */
bool plain_write(const struct value_writer *writer, const struct ArrowArray *array,
                 const struct selection *chosen, struct buf *out);
