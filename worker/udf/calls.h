/* The calls that one node's query makes of user-defined functions. */
#pragma once

#include "worker/sql/statement.h"
#include "worker/udf/udf.h"

/* A zeroed one has no calls. */
struct udf_calls {
    struct node *node;
    struct udf **udfs;
    size_t udf_count;
    struct udf_use **uses;
    size_t use_count;
};

/* For sql_extend(). A function is planned when the query turns out to call it. */
struct sql_extension udf_functions(struct udf_calls *calls, struct node *node);

/* For `runnel check`. */
MUST_CHECK bool udf_calls_check(struct udf_calls *calls, struct error *err);

/* After the statement has been freed. */
void udf_calls_close(struct udf_calls *calls);
