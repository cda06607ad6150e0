/* From a stack trace of QuickJS to a line of the script, and on to its place in the pipeline. */
#pragma once

#include "common/doc.h"

/* What a user's text is compiled as, and so the file in its stack traces. */
#define SCRIPT_FILE "<script>"

struct script_line {
    uint32_t number; /* 0 if unknown */
    bool may_precede_loop;
};

struct script_line script_line_of(const char *trace, bool was_interrupted);

/* Gives the error its line and its place, and yields false. */
bool script_locate(const struct doc *script, struct script_line line, struct error *err);
