/* TypeScript, by way of sucrase, which is built in as QuickJS bytecode. No type is checked. */
#pragma once

#include "worker/script/isolate.h"

/* In front of a function that has no name, this makes a program whose value it is. */
#define EXPRESSION_PREFIX "0,"

/*
 * JavaScript with the same lines, which lasts as long as the process. A text is transpiled once,
 * however many ask for it. On failure `line` says where.
 */
MUST_CHECK const char *typescript_transpile(const char *source, struct script_line *line,
                                            struct error *err);
