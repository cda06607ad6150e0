/*
 * The numbers that data mostly holds: up to 19 digits, perhaps with a minus and a point. These take
 * one pass and 64-bit arithmetic. Any other number is for the general parsers.
 */
#pragma once

#include <endian.h>

#include "common/buf.h"

#define PLAIN_MAX_DIGITS 19

struct plain_number {
    uint64_t digits;
    int scale; /* how many of them follow the point */
    bool is_negative;
};

extern const uint64_t ten_to_the[PLAIN_MAX_DIGITS + 1];

/* The value of eight digits, each a byte from 0 to 9, with the first in the lowest byte. */
static ALWAYS_INLINE uint64_t join_digits(uint64_t bytes)
{
    uint64_t pairs = bytes * (10 << 8 | 1) >> 8 & 0x00ff00ff00ff00ff;
    uint64_t fours = pairs * (100 << 16 | 1) >> 16 & 0x0000ffff0000ffff;

    return fours * (10000ULL << 32 | 1) >> 32;
}

/*
 * Appends the digits at `at` to `*value`, which may wrap, and returns where they end. The first
 * eight are taken at once, so that a number's length seldom costs a mispredicted branch.
 */
static ALWAYS_INLINE const char *take_digits(const char *at, const char *end, uint64_t *value)
{
    uint64_t bytes;

    if (end - at >= 8) {
        memcpy(&bytes, at, 8);
        bytes = le64toh(bytes) ^ 0x3030303030303030;

        uint64_t past_nine = (bytes | (bytes + 0x7676767676767676)) & 0x8080808080808080;
        if (past_nine) {
            size_t count = (unsigned)__builtin_ctzll(past_nine) / 8;

            if (count > 0)
                *value = *value * ten_to_the[count] + join_digits(bytes << (64 - 8 * count));
            return at + count;
        }
        *value = *value * 100000000 + join_digits(bytes);
        at += 8;
    }
    for (; at < end && is_digit(*at); at++)
        *value = *value * 10 + (*at - '0');
    return at;
}

/*
 * Reads the number at `at`, in JSON's grammar, and returns where it ends. NULL if there is none, or
 * it has an exponent or too many digits. Requires at < end.
 */
static ALWAYS_INLINE const char *plain_number_scan(const char *at, const char *end,
                                                   struct plain_number *number)
{
    *number = (struct plain_number){.is_negative = *at == '-'};

    const char *first = at + number->is_negative;
    at = take_digits(first, end, &number->digits);

    ptrdiff_t whole = at - first;
    if (whole == 0 || whole > PLAIN_MAX_DIGITS || (*first == '0' && whole > 1))
        return NULL;
    if (at < end && *at == '.') {
        first = at + 1;
        at = take_digits(first, end, &number->digits);
        if (at == first || whole + (at - first) > PLAIN_MAX_DIGITS)
            return NULL;
        number->scale = (int)(at - first);
    }
    return at < end && (*at | 0x20) == 'e' ? NULL : at;
}

/* Whether all of `text` is such a number. */
MUST_CHECK bool plain_number_parse(struct str text, struct plain_number *number);

/* The nearest double, as strtod() gives it. */
double plain_number_to_double(struct plain_number number);

/*
 * Rounds `value` to 17 significant digits or fewer, as printf() would, and drops the zeros that end
 * its fraction. False unless it is at least 0.001, and its whole part has no more digits than
 * those.
 */
MUST_CHECK bool plain_number_from_double(double value, int precision, struct plain_number *number);

/* Appends it with `scale` digits after the point, and zeros to make `min_whole` before it. Neither
 * may pass PLAIN_MAX_DIGITS. */
void plain_number_format(struct buf *out, struct plain_number number, int min_whole);

static inline struct plain_number plain_number_from_int(int64_t value, int scale)
{
    return (struct plain_number){value < 0 ? -(uint64_t)value : (uint64_t)value, scale, value < 0};
}
