/* One line per message on stderr, as text or JSON. Logging is safe on any thread. */
#pragma once

#include "common/base.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* The level is RUNNEL_LOG's, else RUST_LOG's, else `level`. Call before starting threads. */
void log_configure(enum log_format format, enum log_level level);

/* Also hands each warning to `observer`, one at a time, whatever the level. NULL ends that. */
void log_observe_warnings(void (*observer)(void *context, const char *message), void *context);

/*
 * A line that stays below the log and is drawn over in place; "" removes it. Only a person sees
 * it: there is none unless stderr is a terminal and the format is text.
 */
bool log_has_status(void);
void log_set_status(const char *text);

/* Keeps that line off the screen, from one call to the other, while something else writes there. */
void log_hide_status(void);
void log_show_status(void);

PRINTF(2, 3) void log_write(enum log_level level, const char *format, ...);

/* Aborts with a last line, for which it needs no memory. `what` must need no escapes in JSON. */
_Noreturn void log_abort(const char *what, int error_number);

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...)  log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...)  log_write(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
