/*
 * As much of Arrow as the examples need. A larger plugin is better off with a library, such as
 * nanoarrow.
 */
#pragma once

#include <runnel/plugin.h>
#include <stdlib.h>
#include <string.h>

/* Zeroed. Like Runnel itself, a plugin that is out of memory leaves the rest to the next run. */
static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (!memory)
        abort();
    return memory;
}

/* --- Schemas --- */

static inline void release_schema(struct ArrowSchema *schema)
{
    free(schema->children);
    free(schema->private_data);
    schema->release = NULL;
}

/* A column of `make_schema()`. It owns nothing. */
static inline struct ArrowSchema column_of(const char *name, const char *format)
{
    return (struct ArrowSchema){.format = format, .name = name, .release = release_schema};
}

/* Returns its columns, for the caller to set. What they point at is borrowed. */
static inline struct ArrowSchema *make_schema(struct ArrowSchema *schema, int64_t column_count)
{
    struct ArrowSchema *columns = allocate(column_count, sizeof(*columns));

    *schema = column_of("", "+s");
    schema->n_children = column_count;
    schema->children = allocate(column_count, sizeof(struct ArrowSchema *));
    schema->private_data = columns;
    for (int64_t i = 0; i < column_count; i++)
        schema->children[i] = &columns[i];
    return columns;
}

/* The column's position, or -1. */
static inline int64_t find_column(const struct ArrowSchema *schema, const char *name)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        if (strcmp(schema->children[i]->name, name) == 0)
            return i;
    return -1;
}

/* --- Making arrays --- */

static inline void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++) {
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
        free(array->children[i]);
    }
    for (int64_t i = 0; i < array->n_buffers; i++)
        free((void *)array->buffers[i]);
    free(array->children);
    free(array->buffers);
    array->release = NULL;
}

static inline void make_array(struct ArrowArray *array, int64_t rows, int64_t buffer_count)
{
    *array = (struct ArrowArray){
        .length = rows,
        .n_buffers = buffer_count,
        .buffers = allocate(buffer_count, sizeof(void *)),
        .release = release_array,
    };
}

/* Its children are left for the caller to make. */
static inline void make_batch(struct ArrowArray *batch, int64_t rows, int64_t column_count)
{
    make_array(batch, rows, 1);
    batch->n_children = column_count;
    batch->children = allocate(column_count, sizeof(struct ArrowArray *));
    for (int64_t i = 0; i < column_count; i++)
        batch->children[i] = allocate(1, sizeof(struct ArrowArray));
}

/* Returns the values, for the caller to set. */
static inline void *make_numbers(struct ArrowArray *column, int64_t rows, size_t width)
{
    void *values = allocate(rows, width);

    make_array(column, rows, 2);
    column->buffers[1] = values;
    return values;
}

/* With room for `size` bytes in all. Each row is then set in turn. */
static inline void make_texts(struct ArrowArray *column, int64_t rows, size_t size)
{
    make_array(column, rows, 3);
    column->buffers[1] = allocate(rows + 1, sizeof(int32_t));
    column->buffers[2] = allocate(size, 1);
}

static inline void set_text(struct ArrowArray *column, int64_t row, const char *text, size_t size)
{
    int32_t *offsets = (int32_t *)column->buffers[1];

    memcpy((char *)column->buffers[2] + offsets[row], text, size);
    offsets[row + 1] = offsets[row] + (int32_t)size;
}

/* Hands an array over without touching its buffers. */
static inline void move_array(struct ArrowArray *from, struct ArrowArray *to)
{
    *to = *from;
    from->release = NULL;
}

/* --- Reading the host's arrays, whose `offset` is 0 --- */

#define VALUE_AT(column, type, row) (((const type *)(column)->buffers[1])[row])

static inline bool bit_at(const void *bits, int64_t index)
{
    return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1;
}

static inline bool is_null(const struct ArrowArray *column, int64_t row)
{
    return column->null_count != 0 && !bit_at(column->buffers[0], row);
}

/* It does not end with a NUL. */
static inline const char *text_at(const struct ArrowArray *column, int64_t row, size_t *size)
{
    *size = VALUE_AT(column, int32_t, row + 1) - VALUE_AT(column, int32_t, row);
    return *size > 0 ? (const char *)column->buffers[2] + VALUE_AT(column, int32_t, row) : "";
}
