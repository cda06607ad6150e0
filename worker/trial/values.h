/*
 * Values between a test file and Arrow. Whatever a test writes is first read as the column's type
 * and then spelt the one way that values of that type are, so two are equal if their texts are.
 */
#pragma once

#include "common/doc.h"
#include "worker/arrow/batch.h"

/* The position of a column, or else NO_FIELD with an error that suggests one. */
size_t values_find_column(const struct field *parent, const char *name, struct place place,
                          struct error *err);

/* A list of maps as a batch. A column that a row lacks is NULL, and its op is an insert. */
MUST_CHECK struct batch *values_read_rows(const struct field *schema, const struct doc *rows,
                                          struct error *err);

/* One value in YAML's flow style. Unlike JSON, that keeps NaN apart from NULL. */
NEVER_NULL const char *values_spell(struct arena *arena, const struct field *field,
                                    const struct ArrowArray *array, size_t row);

/* The same for what a test file or some JSON has. `value` is NULL where that has nothing. */
MUST_CHECK const char *values_respell(struct arena *arena, const struct field *field,
                                      const struct doc *value, struct error *err);
