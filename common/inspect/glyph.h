/* Other people's text on its way to a terminal, which it must never steer. */
#pragma once

#include "common/buf.h"

/* How many bytes glyph_escape() can make of one. */
#define GLYPH_MAX_GROWTH 6

enum glyph_set {
    GLYPH_ANY,   /* for a stream: all but control characters and marks that reorder text */
    GLYPH_SIZED, /* for a screen: of those, the ones whose width the locale knows */
};

/*
 * Appends `text`, with what is not in the set written as \uXXXX, so that JSON keeps its meaning.
 * A byte that is not UTF-8 becomes \ufffd.
 */
void glyph_escape(struct buf *out, struct str text, enum glyph_set set);

/* The longest start of escaped text that fits in `room` columns. It adds its width to `*width`. */
struct str glyph_fit(struct str text, int room, int *width);

int glyph_width(struct str text);
