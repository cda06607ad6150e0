/* Finds the function in a user's JavaScript, in whichever of the usual ways it is written. */
#pragma once

#include "worker/script/isolate.h"

/* In a run of a new isolate: evaluates `code`. `own_name`, or NULL, may name the function too. */
MUST_CHECK bool load_function(struct isolate *isolate, const char *code, const char *own_name,
                              JSValue *function, struct error *err);
