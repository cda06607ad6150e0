/* Slices of text, UTF-8 and strict number parsing. Nothing here depends on the locale. */
#pragma once

#include <string.h>
#include <strings.h>

#include "common/base.h"

/* Borrowed bytes: not NUL-terminated, and free to contain NUL. */
struct str {
    const char *data;
    size_t size;
};

/* The arguments for "%.*s", cut to what an error message should quote. */
#define STR_EXCERPT(s) (int)MIN((s).size, 80), (s).data

static inline struct str str_from(const char *text)
{
    return (struct str){text, strlen(text)};
}

static inline bool str_equal(struct str a, struct str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool str_is(struct str a, const char *text)
{
    return str_equal(a, str_from(text));
}

static inline bool str_is_nocase(struct str a, const char *text)
{
    return a.size == strlen(text) && strncasecmp(a.data, text, a.size) == 0;
}

/* What follows the first `size` bytes. */
static inline struct str str_after(struct str s, size_t size)
{
    return (struct str){s.data + size, s.size - size};
}

static inline bool str_starts_with(struct str s, const char *prefix)
{
    return str_is((struct str){s.data, MIN(s.size, strlen(prefix))}, prefix);
}

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* memcpy() for sizes that vary but are mostly small: up to 32 bytes take two moves and no call. */
static ALWAYS_INLINE void copy_small(char *to, const char *from, size_t size)
{
    if (size > 32) {
        memcpy(to, from, size);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size > 0) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

/* Its counterpart for memcmp(), with no call from 4 to 16 bytes. */
static ALWAYS_INLINE bool equal_small(const char *a, const char *b, size_t size)
{
    if (size >= 8 && size <= 16)
        return memcmp(a, b, 8) == 0 && memcmp(a + size - 8, b + size - 8, 8) == 0;
    if (size >= 4 && size < 8)
        return memcmp(a, b, 4) == 0 && memcmp(a + size - 4, b + size - 4, 4) == 0;
    return memcmp(a, b, size) == 0;
}

struct str str_trim(struct str s);

/* Takes the text before the next `separator` off `rest`. False once nothing is left to take. */
bool str_split(struct str *rest, char separator, struct str *part);

/* Copies as much as fits, and always terminates. */
void text_copy(char *to, size_t capacity, const char *from);

/* The size of the well-formed UTF-8 sequence at `at`, or 0. Requires at < end. */
size_t utf8_sequence_size(const char *at, const char *end);

/* Passes the non-ASCII characters at `at`, if any. NULL if one is not well formed. */
const char *utf8_skip_non_ascii(const char *at, const char *end);

bool utf8_is_valid(struct str s);
bool str_is_ascii(struct str s);

/* Turns a message that quotes anyone's bytes into one line of valid UTF-8, in place. */
void text_make_printable(char *text);

/* The value of a hex digit, or -1. */
int hex_digit(char c);

/* Each wants the whole slice to be one decimal number that fits: no spaces, no hex. */
MUST_CHECK bool parse_int64(struct str s, int64_t *value);
MUST_CHECK bool parse_uint64(struct str s, uint64_t *value);
MUST_CHECK bool parse_double(struct str s, double *value);

/* A sum of numbers with units, such as "250ms", "2s" or "1h 30m". */
MUST_CHECK bool parse_duration(struct str s, int64_t *ms);

/* FNV-1a. Stable across releases; not for secrets, nor for tables whose keys a stranger picks. */
uint64_t text_hash(struct str s);
