/*
 * A user's expression once it has been translated: DuckDB's SQL for it, and its type. They are
 * built from the leaves up, so whatever translates a call knows the types of its arguments.
 */
#pragma once

#include "common/arena.h"
#include "worker/arrow/field.h"

struct translator;

enum literal {
    NOT_LITERAL,
    LITERAL_NULL,
    LITERAL_NUMBER,
    LITERAL_TEXT,
};

struct expr {
    const char *sql;   /* safe to use as an operand */
    struct field type; /* if no stream can carry it, as with an interval, a struct of nothing */
    bool is_carried;

    enum literal literal;
    const char *text; /* of a literal: a number as it was written, with its sign; or the string */
    bool is_constant;

    const char *tests[2]; /* if set, SQL for whether it is false, and true, that heeds its guards */

    const char *label;  /* of an argument that was written as NAME := VALUE */
    const char *lambda; /* of one that is a lambda's body: what comes before it */

    /* The translator's own. */
    void *logical_type; /* DuckDB's */
    size_t origin;      /* 1 + the input's column that it is, unchanged; or 0 */
};

/* Lasts as long as the statement. */
NEVER_NULL struct arena *translator_arena(struct translator *translator);

/*
 * `pattern` is DuckDB's SQL, where $1, $2 and so on are the operands, $* is all of them with commas
 * between, and $$ is a dollar sign. DuckDB says what type that has, or why it has none. A user's
 * text must be an operand, never part of the pattern. An operand that is named twice may be
 * computed twice, or once before all else. `result` may be one of the operands.
 */
MUST_CHECK bool expr_make(struct translator *translator, const char *pattern,
                          const struct expr *operands, size_t count, struct expr *result,
                          struct error *err);

/* The `operands` and `count` of those that are listed. */
#define OPERANDS(...)                                                                              \
    (const struct expr[]){__VA_ARGS__},                                                            \
        sizeof((const struct expr[]){__VA_ARGS__}) / sizeof(struct expr)

/* Literals, as DuckDB types them. `expr_null` is of no type yet, and goes with any. */
struct expr expr_text(struct translator *translator, const char *text);
struct expr expr_integer(struct translator *translator, int64_t value);
struct expr expr_null(struct translator *translator);

/* For `sql` that is known to be of that type. */
struct expr expr_typed(struct translator *translator, const char *sql, const struct field *type);

/* DuckDB's name for its type, in upper case but for the names of members. */
NEVER_NULL const char *expr_type_name(struct translator *translator, const struct expr *expr);

bool expr_is_interval(const struct expr *expr);

/* Refuses what cannot stand after WHERE or WHEN. */
MUST_CHECK bool expr_check_condition(struct translator *translator, const struct expr *expr,
                                     struct error *err);

/* Its SQL for a WHERE or a WHEN. */
static inline const char *expr_condition(const struct expr *expr)
{
    return expr->tests[true] ? expr->tests[true] : expr->sql;
}

static inline bool expr_is_integer(const struct expr *expr)
{
    return expr->type.type >= TYPE_INT8 && expr->type.type <= TYPE_UINT64 &&
           expr->literal != LITERAL_NULL;
}

static inline bool expr_is_float(const struct expr *expr)
{
    return expr->type.type == TYPE_FLOAT32 || expr->type.type == TYPE_FLOAT64;
}

static inline bool expr_is_text(const struct expr *expr)
{
    return field_is_text(&expr->type);
}

static inline bool expr_is_binary(const struct expr *expr)
{
    return expr->type.type == TYPE_BINARY || expr->type.type == TYPE_FIXED_BINARY;
}
