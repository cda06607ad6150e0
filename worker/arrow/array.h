/*
 * Reading Arrow arrays. The struct is that of the Arrow C Data Interface, so a batch can cross to
 * a plugin without a copy. Inside the engine `offset` is always 0.
 */
#pragma once

#include "worker/arrow/field.h"

/* The interface prescribes this guard, so that several libraries can each declare the struct. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE           2
#define ARROW_FLAG_MAP_KEYS_SORTED    4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

/* The release callback of an array whose memory is another's. */
static inline void array_release_nothing(struct ArrowArray *array)
{
    array->release = NULL;
}

static inline bool bit_get(const void *bits, size_t index)
{
    return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1;
}

static inline bool array_is_null(const struct ArrowArray *array, size_t row)
{
    return array->null_count != 0 && !bit_get(array->buffers[0], row);
}

static inline bool array_bool(const struct ArrowArray *array, size_t row)
{
    return bit_get(array->buffers[1], row);
}

/* For a union: the member that is set, or NO_FIELD. */
static inline size_t array_branch(const struct ArrowArray *array, size_t row)
{
    for (int64_t i = 0; i < array->n_children; i++)
        if (!array_is_null(array->children[i], row))
            return (size_t)i;
    return NO_FIELD;
}

/* For LAYOUT_FIXED. */
static inline const void *array_fixed(const struct ArrowArray *array, size_t width, size_t row)
{
    return (const char *)array->buffers[1] + row * width;
}

#define ARRAY_AT(array, type, row) (((const type *)(array)->buffers[1])[row])

/* For LAYOUT_BYTES and LAYOUT_LIST: where row `row` starts, and so where the one before it ends. */
static inline size_t array_offset(const struct ArrowArray *array, size_t row)
{
    return ARRAY_AT(array, int32_t, row);
}

/* For LAYOUT_BYTES. */
static inline struct str array_str(const struct ArrowArray *array, size_t row)
{
    size_t start = array_offset(array, row);

    return (struct str){(const char *)array->buffers[2] + start,
                        array_offset(array, row + 1) - start};
}

/* For LAYOUT_BYTES and LAYOUT_FIXED: the value as it is stored. */
static inline struct str array_bytes(const struct field *field, const struct ArrowArray *array,
                                     size_t row)
{
    if (field_layout(field) == LAYOUT_BYTES)
        return array_str(array, row);
    return (struct str){array_fixed(array, field_width(field), row), field_width(field)};
}

/* For dates, times, timestamps and every integer but uint64. */
static inline int64_t array_int(const struct field *field, const struct ArrowArray *array,
                                size_t row)
{
    switch (field->type) {
    case TYPE_INT8:
        return ARRAY_AT(array, int8_t, row);
    case TYPE_INT16:
        return ARRAY_AT(array, int16_t, row);
    case TYPE_INT32:
    case TYPE_DATE32:
    case TYPE_TIME32:
        return ARRAY_AT(array, int32_t, row);
    case TYPE_UINT8:
        return ARRAY_AT(array, uint8_t, row);
    case TYPE_UINT16:
        return ARRAY_AT(array, uint16_t, row);
    case TYPE_UINT32:
        return ARRAY_AT(array, uint32_t, row);
    default:
        return ARRAY_AT(array, int64_t, row);
    }
}
