/* The shortcuts for plain numbers, against the C library. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/number.h"
#include "tests/support/test.h"

/* In a block of exactly its size, so that ASan sees a read past the end. Gives the bytes taken. */
static size_t scan(const char *text, size_t size, struct plain_number *number)
{
    char *copy = memcpy(xmalloc(size), text, size);
    const char *stop = plain_number_scan(copy, copy + size, number);
    size_t taken = stop ? stop - copy : 0;

    free(copy);
    return taken;
}

TEST(a_plain_number_is_in_the_grammar_of_json)
{
    static const struct {
        const char *text;
        size_t taken;
    } cases[] = {
        {"0", 1},
        {"-0.50", 5},
        {"1.2.3", 3},
        {"12/", 2},
        {"12:", 2},
        {"7\xb7", 1},
        {"9999999999999999999", 19},
        {"99999999999999999999", 0},
        {"1234567890.1234567890", 0},
        {"01", 0},
        {"-", 0},
        {"+1", 0},
        {".5", 0},
        {"1.", 0},
        {"1e3", 0},
        {"1.5E3", 0},
    };
    struct plain_number number;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *padded = test_printf("%s,       ", cases[i].text);

        ck_assert_uint_eq(scan(padded, strlen(cases[i].text), &number), cases[i].taken);
        ck_assert_uint_eq(scan(padded, strlen(padded), &number), cases[i].taken);
    }
}

static struct plain_number random_number(void)
{
    uint64_t digits = test_random() % ten_to_the[test_random_between(1, PLAIN_MAX_DIGITS)];
    int scale = (int)test_random_between(0, PLAIN_MAX_DIGITS - 1);

    /* On a tie between two doubles, or beside one. */
    if (test_random() % 4 == 0) {
        scale = (int)test_random_between(0, 2);
        digits = (1ULL << 53 | test_random() >> 11 | 1) * ten_to_the[scale] + test_random() % 3 - 1;
    }
    return (struct plain_number){digits, scale, test_random() % 2};
}

TEST(a_plain_number_reads_back_and_gives_the_double_of_strtod)
{
    struct buf *out = test_buf();

    for (int i = 0; i < 20000; i++) {
        struct plain_number number = random_number(), back;

        buf_clear(out);
        plain_number_format(out, number, 1);

        size_t size = out->size;
        buf_add(out, ",       ", test_random() % 9);
        if (scan(out->data, out->size, &back) != size || back.digits != number.digits ||
            back.scale != number.scale || back.is_negative != number.is_negative ||
            plain_number_to_double(back) != strtod(buf_text(out), NULL))
            test_fail(HERE, "%s is misread", buf_text(out));
    }
}

TEST(a_double_is_rounded_as_printf_does)
{
    struct buf *out = test_buf();
    int shortcuts = 0;

    for (int i = 0; i < 20000; i++) {
        int precision = (int)test_random_between(FLT_DIG, DBL_DECIMAL_DIG);
        double value = i % 2 ? plain_number_to_double(random_number())
                             : ldexp((double)(test_random() % 1000000), -(int)(test_random() % 30));
        struct plain_number number;
        char expected[40];

        if (!plain_number_from_double(value, precision, &number) ||
            number.digits == ten_to_the[precision])
            continue;
        shortcuts++;
        snprintf(expected, sizeof(expected), "%.*g", precision, value);
        buf_clear(out);
        plain_number_format(out, number, 1);
        assert_text(buf_text(out), expected);
    }
    ck_assert_int_gt(shortcuts, 10000);
}
