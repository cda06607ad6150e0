/* What the parts of the terminal view share: view.c has the keys, and view_*.c the drawing. */
#pragma once

#define NCURSES_NOMACROS
#include <curses.h>

#include "common/inspect/browser.h"
#include "common/inspect/layout.h"
#include "common/inspect/view.h"

struct view {
    const char *title;
    const struct digest *digest;
    const struct event *stop;
    SCREEN *screen;
    attr_t inks[INK_COUNT];
    bool has_unicode;

    size_t tab;
    bool is_expanded;

    /* The first line on the screen: a row's serial, or 0 to follow the newest, and a line of it. */
    uint64_t top_row;
    int top_line;
    int64_t scroll; /* the lines that the keys have asked for since the last drawing */
    int page;       /* how many lines of rows that had room for */

    char search[256];
    bool is_typing;

    struct browser browser;
    char remark[VIEW_NOTICE_SIZE]; /* on the web view: its address, or why there is none */
};

/* view_frame.c */
void view_choose_inks(struct view *view);
void view_draw(struct view *view, const char *notice);

/* view_rows.c. It scrolls, fills `height` lines from `y`, and returns how many rows match. */
size_t view_draw_rows(struct view *view, const struct digest_node *node, int y, int height);
