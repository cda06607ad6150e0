/* What statement.c prepares and run.c runs. Not for other files. */
#pragma once

#include "worker/sql/translator.h"

struct sql_statement {
    struct arena arena;
    struct session session;
    struct query query;
    struct translator translator;
    struct relation result;

    /*
     * For each column of the result: the input's column that it is, or NO_FIELD. DuckDB gives only
     * the latter, and then ROW_COLUMN, by which the former are found.
     */
    size_t *origins;
    size_t computed_count;
    bool keeps_rows; /* each of the input's gives exactly one */

    const char *sql;
    duckdb_prepared_statement prepared;
};
