/* Makes a node's instances of the functions that are declared or offered. */
#pragma once

#include "worker/udf/udf.h"

#define UDF_MAX_ARGUMENTS 64

/* The keys that every declaration has. */
struct udf_declaration {
    const char *type;
    const struct doc *arguments, *returns;
};
extern const struct option_def udf_options[];

/*
 * The function that SQL calls `name`, configured but not planned; or NULL if there is none. It is
 * in the node's arena, and is to be closed even if this fails.
 */
MUST_CHECK bool udf_find(struct node *node, const char *name, struct udf **udf, struct error *err);

/* NULL is ignored. */
void udf_close(struct udf *udf);

/* Adds the function's name and place to an error, and returns false. */
bool udf_blame(const struct udf *udf, struct error *err);

/* Configures each declaration once, so that a mistake shows even if nothing calls the function. */
MUST_CHECK bool udf_check_declarations(struct pipeline *pipeline, struct error *err);
