/* `runnel test`: runs the cases of test files, and says on stdout how each went. */
#pragma once

#include "worker/trial/run.h"

/*
 * Each of `files` is a test file, or the pipeline beside one. With `wanted`, only the cases whose
 * names contain it are run. Fails unless some case ran and all passed.
 */
MUST_CHECK bool trial_command(const struct trial_setup *setup, const char *const *files,
                              size_t count, const char *wanted, struct error *err);
