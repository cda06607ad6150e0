/* Breaks a row's JSON into lines, and says which ink each part takes. It draws nothing itself. */
#pragma once

#include "common/text.h"

enum ink {
    INK_PLAIN,
    INK_FAINT,
    INK_KEY,
    INK_STRING,
    INK_NUMBER,
    INK_LITERAL, /* true, false and null */

    /* The view uses these around the rows. */
    INK_TITLE,
    INK_GOOD,
    INK_WARNING,
    INK_BAD,
    INK_CHOSEN,
    INK_MATCH,
    INK_COUNT,
};

struct layout {
    int width;        /* at least 2, for a wide character */
    bool is_expanded; /* a line for each member, rather than as many as fit */

    /* Gets each piece in turn, which is a slice of the text. NULL only measures. */
    void (*put)(void *context, int line, int column, struct str piece, enum ink ink);
    void *context;
};

/* `text` is that of a `struct digest_row`. Returns how many lines it takes. */
int layout_row(const struct layout *layout, const char *text);
