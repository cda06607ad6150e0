#include "common/inspect/glyph.h"

#include <limits.h>
#include <wchar.h>

#define REPLACEMENT 0xfffd

/* Takes a character off the text. */
static uint32_t take(struct str *text)
{
    const unsigned char *bytes = (const unsigned char *)text->data;
    size_t size = utf8_sequence_size(text->data, text->data + text->size);
    uint32_t code = size > 1 ? bytes[0] & (0x7f >> size) : bytes[0];

    for (size_t i = 1; i < size; i++)
        code = code << 6 | (bytes[i] & 0x3f);
    *text = str_after(*text, MAX(size, 1));
    return size ? code : REPLACEMENT;
}

static bool is_in(enum glyph_set set, uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } unsafe[] = {
        {0x0000, 0x001f},           {0x007f, 0x009f}, /* controls */
        {0x061c, 0x061c},           {0x200e, 0x200f}, /* marks of direction */
        {0x2028, 0x202e},           {0x2066, 0x2069}, /* line breaks, overrides and isolates */
        {REPLACEMENT, REPLACEMENT},
    };

    for (size_t i = 0; i < COUNT_OF(unsafe); i++)
        if (code >= unsafe[i].first && code <= unsafe[i].last)
            return false;
    return set == GLYPH_ANY || wcwidth((wchar_t)code) >= 0;
}

void glyph_escape(struct buf *out, struct str text, enum glyph_set set)
{
    while (text.size > 0) {
        const char *start = text.data;
        uint32_t code = take(&text);

        if (is_in(set, code))
            buf_add(out, start, text.data - start);
        else if (code <= 0xffff)
            buf_printf(out, "\\u%04x", code);
        else
            buf_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    }
}

struct str glyph_fit(struct str text, int room, int *width)
{
    struct str rest = text;
    int used = 0;

    for (struct str next = rest; next.size > 0; rest = next) {
        int columns = wcwidth((wchar_t)take(&next));

        if (used + columns > room)
            break;
        used += MAX(columns, 0);
    }
    *width += used;
    return (struct str){text.data, text.size - rest.size};
}

int glyph_width(struct str text)
{
    int width = 0;

    glyph_fit(text, INT_MAX, &width);
    return width;
}
