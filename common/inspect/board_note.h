/* A message as the board holds it. */
#pragma once

#include "common/inspect/board.h"

/* Shared by the shelf that keeps it and the readers that have yet to take it. */
struct note {
    struct board_message message;
    uint64_t serial;
    size_t cost, holders;
    char bytes[]; /* what the message's slices point to */
};

/* With one holder, and to be freed with free(). NULL for what board_post() refuses. */
struct note *board_note_parse(struct str text);
