/*
 * Just enough Arrow IPC for the example, so that it needs no library, not even C's. A module that
 * does more should use its language's Arrow library.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum arrow_type {
    ARROW_OTHER,
    ARROW_INT64,
    ARROW_FLOAT64,
    ARROW_UTF8
};

struct arrow_column {
    enum arrow_type type;
    uint32_t rows, nulls;
    const uint8_t *validity; /* a bit for each row, unless there are no nulls */
    const int32_t *offsets;  /* of text: where each row starts, and where the last ends */
    void *values;
};

/* Finds a column in a stream from Runnel, which is a schema and one record batch. */
bool arrow_find(uint8_t *stream, const char *name, struct arrow_column *column);

/* Writes a whole stream to the output. Each column is an int64 or a float64. */
void arrow_write(const char *const *names, const struct arrow_column *columns, uint32_t count);
