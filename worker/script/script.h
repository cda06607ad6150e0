/*
 * One instance of a user's JavaScript or TypeScript function, with Arrow on both sides. It may move
 * between threads, but its calls never overlap.
 *
 *   script.c       calls the function, and starts it anew after it has broken a limit
 *   load.c         compiles the text, through typescript.c if need be, and finds the function
 *   to_script.c    makes JavaScript values of columns
 *   from_script.c  and the reverse, with from_scalar.c
 *   isolate.c      QuickJS under limits on time, memory and stack, with heap.c and console.c
 *   locate.c       finds the line of an error
 */
#pragma once

#include "common/clock.h"
#include "common/event.h"
#include "common/options.h"
#include "worker/arrow/batch.h"

enum script_language {
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_JS,
    LANGUAGE_TYPESCRIPT,
    LANGUAGE_TS,
};

struct script_limits {
    int64_t timeout, max_memory_mb, max_stack_kb;
};

struct script_options {
    const struct doc *script;
    enum script_language language;
    struct script_limits limits;
};

/* The rows of an option table, for a struct whose member `options` is the above. */
/* clang-format off */
#define SCRIPT_OPTIONS(owner)                                                                      \
    {OPTION_AT(owner, options.language, "language", OPTION_CHOICE),                                \
     "what the script is written in", .required = true,                                            \
     CHOICES("javascript", "js", "typescript", "ts")},                                             \
    {OPTION_AT(owner, options.script, "script", OPTION_DOC),                                       \
     "the text of a function, or of a program that defines process", .required = true},            \
    {OPTION_AT(owner, options.limits.timeout, "timeout", OPTION_DURATION),                         \
     "the most CPU time for one row", .fallback = "5s", .min = 1, .max = SECONDS_PER_DAY * 1000},  \
    {OPTION_AT(owner, options.limits.max_memory_mb, "max_memory_mb", OPTION_INT),                  \
     "the most memory for each stream, in MiB", .fallback = "128", .min = 1, .max = 4096},         \
    {OPTION_AT(owner, options.limits.max_stack_kb, "max_stack_kb", OPTION_INT),                    \
     "the most stack, in KiB", .fallback = "1024", .min = 64, .max = 4096}
/* clang-format on */

MUST_CHECK bool script_check_options(const struct script_options *options, struct error *err);

/* All of it must outlive the script. */
struct script_setup {
    const struct script_options *options;
    const char *node;     /* for the log */
    const char *function; /* its name in SQL, or NULL in a transform */
    const struct event *cancel;
    const struct field *input, *output;
};

struct script;

/* Compiles the script and runs its top level. */
MUST_CHECK struct script *script_new(struct script_setup setup, struct error *err);
void script_free(struct script *script);

/*
 * Both call the function for one row: the first with the row as an object, and the second with an
 * argument for each member. Whatever the script does wrong is an ERROR_BAD_ROW, and adds nothing.
 */
MUST_CHECK bool script_map_row(struct script *script, const struct batch *batch, size_t row,
                               struct batch_builder *output, struct error *err);
MUST_CHECK bool script_apply(struct script *script, const struct ArrowArray *arguments, size_t row,
                             struct column *result, struct error *err);

/* Follows a run of those calls, before the thread does anything else. */
void script_pause(struct script *script);
