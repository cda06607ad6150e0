/* A script's `console`, which writes to the log at a bounded rate. */
#pragma once

#include "worker/script/isolate.h"

struct console {
    struct isolate *isolate;
    const char *speaker; /* what each line starts with */
    int64_t period_end;
    size_t lines; /* in this period */
};

/* Gives a newly opened isolate its `console`. */
void console_install(struct console *console);
