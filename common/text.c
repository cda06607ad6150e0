#include "common/text.h"

#include <math.h>
#include <stdlib.h>

#include "common/number.h"

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct str str_trim(struct str s)
{
    while (s.size > 0 && is_space(s.data[0]))
        s = (struct str){s.data + 1, s.size - 1};
    while (s.size > 0 && is_space(s.data[s.size - 1]))
        s.size--;
    return s;
}

bool str_split(struct str *rest, char separator, struct str *part)
{
    if (!rest->data)
        return false;

    const char *found = memchr(rest->data, separator, rest->size);
    *part = (struct str){rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = found ? (struct str){found + 1, rest->size - part->size - 1} : (struct str){0};
    return true;
}

void text_copy(char *to, size_t capacity, const char *from)
{
    size_t size = MIN(strlen(from), capacity - 1);

    memcpy(to, from, size);
    to[size] = '\0';
}

static bool is_continuation(unsigned char byte)
{
    return (byte & 0xc0) == 0x80;
}

static ALWAYS_INLINE size_t sequence_size(const char *at, const char *end)
{
    const unsigned char *p = (const unsigned char *)at;

    if (p[0] < 0x80)
        return 1;
    if (p[0] < 0xe0)
        return p[0] >= 0xc2 && end - at >= 2 && is_continuation(p[1]) ? 2 : 0;
    if (end - at < 3 || !is_continuation(p[1]) || !is_continuation(p[2]))
        return 0;

    /* The first two bytes rule out overlong forms, surrogates and values past U+10FFFF. */
    unsigned start = p[0] << 8 | p[1];
    if (p[0] < 0xf0)
        return start >= 0xe0a0 && (start < 0xeda0 || start > 0xedbf) ? 3 : 0;
    return start >= 0xf090 && start <= 0xf48f && end - at >= 4 && is_continuation(p[3]) ? 4 : 0;
}

size_t utf8_sequence_size(const char *at, const char *end)
{
    return sequence_size(at, end);
}

const char *utf8_skip_non_ascii(const char *at, const char *end)
{
    for (size_t size; at < end && (unsigned char)*at >= 0x80; at += size)
        if ((size = sequence_size(at, end)) == 0)
            return NULL;
    return at;
}

bool str_is_ascii(struct str s)
{
    uint64_t seen = 0, word;
    size_t i = 0;

    for (; i + sizeof(word) <= s.size; i += sizeof(word)) {
        memcpy(&word, s.data + i, sizeof(word));
        seen |= word;
    }
    for (; i < s.size; i++)
        seen |= (unsigned char)s.data[i];
    return !(seen & 0x8080808080808080);
}

bool utf8_is_valid(struct str s)
{
    if (str_is_ascii(s))
        return true;
    for (size_t i = 0, size; i < s.size; i += size)
        if ((size = sequence_size(s.data + i, s.data + s.size)) == 0)
            return false;
    return true;
}

void text_make_printable(char *text)
{
    const char *in = text;
    const char *end = text + strlen(text);
    char *out = text;

    while (in < end) {
        size_t size = utf8_sequence_size(in, end);

        if (size == 0) {
            *out++ = '?';
            in++;
        } else if ((unsigned char)*in < ' ' || *in == 0x7f) {
            if (out > text && out[-1] != ' ')
                *out++ = ' ';
            in++;
        } else {
            memmove(out, in, size);
            out += size;
            in += size;
        }
    }
    while (out > text && out[-1] == ' ')
        out--;
    *out = '\0';
}

int hex_digit(char c)
{
    if (is_digit(c))
        return c - '0';
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

bool parse_uint64(struct str s, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < s.size; i++)
        if (!is_digit(s.data[i]) || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, s.data[i] - '0', value))
            return false;
    return s.size > 0;
}

bool parse_int64(struct str s, int64_t *value)
{
    bool negative = s.size > 0 && s.data[0] == '-';
    size_t sign = negative || (s.size > 0 && s.data[0] == '+');
    uint64_t magnitude;

    return s.size > 0 && parse_uint64((struct str){s.data + sign, s.size - sign}, &magnitude) &&
           !__builtin_mul_overflow(magnitude, negative ? -1 : 1, value);
}

bool parse_double(struct str s, double *value)
{
    char text[512];
    char *end;
    struct plain_number plain;

    if (plain_number_parse(s, &plain)) {
        *value = plain_number_to_double(plain);
        return true;
    }
    if (s.size == 0 || s.size >= sizeof(text))
        return false;
    memcpy(text, s.data, s.size);
    text[s.size] = '\0';
    if (strspn(text, "0123456789+-.eE") != s.size)
        return false;
    *value = strtod(text, &end); /* no program here calls setlocale() */
    return *end == '\0' && isfinite(*value);
}

static int64_t unit_ms(struct str name)
{
    static const struct {
        int64_t ms;
        const char *names[5];
    } units[] = {
        {1, {"ms", "msec", "millis"}},
        {1000, {"s", "sec", "secs", "second", "seconds"}},
        {60 * 1000, {"m", "min", "mins", "minute", "minutes"}},
        {3600 * 1000, {"h", "hr", "hrs", "hour", "hours"}},
        {86400 * 1000, {"d", "day", "days"}},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++)
            if (str_is(name, units[i].names[j]))
                return units[i].ms;
    return 0;
}

/* Takes the leading run of digits, or of anything else, off `rest`. */
static struct str take_run(struct str *rest, bool digits)
{
    struct str run = {rest->data, 0};

    while (run.size < rest->size && is_digit(run.data[run.size]) == digits)
        run.size++;
    *rest = (struct str){rest->data + run.size, rest->size - run.size};
    return run;
}

bool parse_duration(struct str s, int64_t *ms)
{
    *ms = 0;
    s = str_trim(s);
    do {
        int64_t count;

        if (!parse_int64(take_run(&s, true), &count))
            return false;
        int64_t unit = unit_ms(str_trim(take_run(&s, false)));
        if (unit == 0 || __builtin_mul_overflow(count, unit, &count) ||
            __builtin_add_overflow(*ms, count, ms))
            return false;
    } while (s.size > 0);
    return true;
}

uint64_t text_hash(struct str s)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (size_t i = 0; i < s.size; i++)
        hash = (hash ^ (unsigned char)s.data[i]) * 0x100000001b3;
    return hash;
}
