/* The few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK            __attribute__((warn_unused_result))
#define PRINTF(format_, args) __attribute__((format(printf, format_, args)))
#define NEVER_NULL            __attribute__((returns_nonnull))
#define ALWAYS_INLINE         inline __attribute__((always_inline))
#define NEVER_INLINE          __attribute__((noinline))
#define UNLIKELY(condition)   __builtin_expect(!!(condition), 0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Both evaluate an argument twice. */
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};
