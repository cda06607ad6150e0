/* Runs a script on a batch, without a pipeline. */
#pragma once

#include "tests/unit/worker_rows.h"
#include "worker/script/script.h"

/* With the default limits. */
struct script_options *options_for(enum script_language language, const char *text);

struct script *start_isolated(const struct script_options *options, const struct field *input,
                              const struct field *output, struct error *err);

/* The output's rows, and then a line for each error. It releases the batch. */
const char *map_rows(const struct script_options *options, const struct field *output,
                     struct batch *batch);

/* The same for rows with the ids 1 to `count`. */
const char *map_ids(const struct script_options *options, int count);
