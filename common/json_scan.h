/* The steps of the JSON reader that run for every value, for a decoder of rows to inline. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "common/json.h"

/* For each byte: whether it is ASCII that stands for itself in a string. */
extern const bool json_is_plain[256];

#ifdef __SSE2__
/* A bit for each of the 16 bytes at `at` that is not plain. */
static ALWAYS_INLINE unsigned json_find_special(const char *at)
{
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i quotes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
    __m128i backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
    __m128i others = _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')); /* signed, so non-ASCII too */

    return _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quotes, backslashes), others));
}
#endif

/* Passes plain bytes. It may read anywhere from `start` to `end`. */
static ALWAYS_INLINE const char *json_skip_plain(const char *start, const char *at, const char *end)
{
#ifdef __SSE2__
    for (unsigned special; end - at >= 16; at += 16)
        if ((special = json_find_special(at)))
            return at + __builtin_ctz(special);
    if (end - start >= 16)
        return at + __builtin_ctz((json_find_special(end - 16) | 1U << 16) >> (16 - (end - at)));
#else
    (void)start;
#endif
    while (at < end && json_is_plain[(unsigned char)*at])
        at++;
    return at;
}

/* The slow half of json_read_string(), which starts just after the opening quote. */
bool json_finish_string(struct json_reader *json, struct str *text);

/* json_read_scalar() for a string, with `at` on its quote. */
static ALWAYS_INLINE bool json_read_string(struct json_reader *json, struct str *text)
{
    const char *first = json->at + 1, *stop = json_skip_plain(json->start, first, json->end);

    if (UNLIKELY(stop == json->end || *stop != '"')) {
        json->at = first;
        return json_finish_string(json, text);
    }
    *text = (struct str){first, stop - first};
    json->at = stop + 1;
    return true;
}

/*
 * Steps to a member if the text goes on with `lead`. Those must be bytes that json_next_member()
 * has passed before: on its way to a first member if this is one, and otherwise to a later one.
 */
static ALWAYS_INLINE bool json_repeat_member(struct json_reader *json, bool is_first,
                                             struct str lead)
{
    if (UNLIKELY(lead.size > (size_t)(json->end - json->at) ||
                 !equal_small(json->at, lead.data, lead.size)))
        return false;
    if (UNLIKELY(is_first)) {
        if (json->depth == JSON_MAX_DEPTH)
            return false;
        json->depth++;
    }
    json->at += lead.size;
    return true;
}
