#include "common/number.h"

#include <float.h>
#include <math.h>

const uint64_t ten_to_the[] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
    10000000000000000000U,
};

bool plain_number_parse(struct str text, struct plain_number *number)
{
    return text.size > 0 &&
           plain_number_scan(text.data, text.data + text.size, number) == text.data + text.size;
}

/* For a dividend that no double holds. */
static NEVER_INLINE double divide_wide(uint64_t dividend, uint64_t divisor)
{
    int shift = 63 + __builtin_clzll(dividend) - __builtin_clzll(divisor);
    __uint128_t widened = (__uint128_t)dividend << shift;
    uint64_t quotient = (uint64_t)(widened / divisor);

    /* It has 63 or 64 bits, so the last is free to say that a seeming tie is none. */
    quotient |= (__uint128_t)quotient * divisor != widened;
    return ldexp((double)quotient, -shift);
}

double plain_number_to_double(struct plain_number number)
{
    /* Each power of ten here is an exact double, so either way there is just one rounding. */
    double magnitude = number.digits <= 1ULL << DBL_MANT_DIG
                           ? (double)number.digits / (double)ten_to_the[number.scale]
                           : divide_wide(number.digits, ten_to_the[number.scale]);

    return number.is_negative ? -magnitude : magnitude;
}

/* `magnitude`, from 2^-10 to 2^52, times ten to the `scale`, rounded once and half to even. */
static uint64_t scale_up(double magnitude, int scale)
{
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(magnitude, &exponent) * 0x1p53);
    int shift = DBL_MANT_DIG - exponent;
    __uint128_t product = (__uint128_t)mantissa * ten_to_the[scale];
    uint64_t is_odd = (uint64_t)(product >> shift) & 1;

    return (uint64_t)((product + ((1ULL << (shift - 1)) - 1 + is_odd)) >> shift);
}

bool plain_number_from_double(double value, int precision, struct plain_number *number)
{
    double magnitude = fabs(value);

    if (!(magnitude >= 0.001 && magnitude < 0x1p52))
        return false;

    /* The doubles for 0.1, 0.01 and 0.001 each lie just above the true value. */
    int whole_digits = magnitude >= 0.1 ? 0 : magnitude >= 0.01 ? -1 : -2;
    for (uint64_t whole = (uint64_t)magnitude; whole > 0; whole /= 10)
        whole_digits++;
    if (whole_digits > precision)
        return false;

    int scale = precision - whole_digits;
    uint64_t digits = scale_up(magnitude, scale);
    for (; scale >= 4 && digits % 10000 == 0; scale -= 4)
        digits /= 10000;
    for (; scale > 0 && digits % 10 == 0; scale--)
        digits /= 10;
    *number = (struct plain_number){digits, scale, value < 0};
    return true;
}

void plain_number_format(struct buf *out, struct plain_number number, int min_whole)
{
    char text[2 * PLAIN_MAX_DIGITS + 2], *end = text + sizeof(text), *at = end;
    uint64_t rest = number.digits;

    for (int i = 0; i < number.scale; i++, rest /= 10)
        *--at = (char)('0' + rest % 10);
    if (number.scale > 0)
        *--at = '.';
    for (const char *padded = at - min_whole; rest > 0 || at > padded; rest /= 10)
        *--at = (char)('0' + rest % 10);
    if (number.is_negative)
        *--at = '-';
    buf_add(out, at, end - at);
}
