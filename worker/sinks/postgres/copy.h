/* Arrow values in Postgres: the type that each becomes, and its binary COPY encoding. */
#pragma once

#include "worker/arrow/array.h"

/* The type that its encoder sends, as Postgres's format_type() spells it. */
NEVER_NULL const char *copy_type(struct arena *arena, const struct field *field);

void copy_begin(struct buf *out);
void copy_begin_row(struct buf *out, size_t columns);
void copy_add_null(struct buf *out);
void copy_add_bool(struct buf *out, bool value);
void copy_add_int32(struct buf *out, int32_t value);
void copy_end(struct buf *out);

/* Adds a value that is not null. */
typedef bool copy_encoder(struct buf *out, const struct field *field,
                          const struct ArrowArray *array, size_t row, struct error *err);

NEVER_NULL copy_encoder *copy_find_encoder(const struct field *field);
