/* The rows of the chosen node. Only those on the screen, or scrolled past, are laid out. */
#include <time.h>

#include "common/alloc.h"
#include "common/inspect/glyph.h"
#include "common/inspect/view_state.h"

/* The time of day goes before each row, on a screen that has room for it. */
#define GUTTER           11
#define GUTTER_MIN_WIDTH 50

struct pane {
    const struct view *view;
    const struct digest_row **rows; /* those that match the search */
    size_t count;
    struct layout layout;
    int x, y, height;

    /* For the row that is being drawn. */
    int first_line;    /* within the pane; negative if it starts above it */
    const char *match; /* the first that has not been drawn to its end, or NULL */
};

struct position {
    size_t row;
    int64_t line;
};

static int height_of(const struct pane *pane, size_t row)
{
    return layout_row(&pane->layout, pane->rows[row]->text);
}

/* Carries a line that is outside its row over to the row that has it, or stops at an end. */
static struct position settle(const struct pane *pane, struct position at)
{
    while (at.line < 0 && at.row > 0)
        at.line += height_of(pane, --at.row);
    at.line = MAX(at.line, 0);
    for (int height; at.row < pane->count && at.line >= (height = height_of(pane, at.row));
         at.row++)
        at.line -= height;
    return at;
}

/* Scrolling to the end means following from then on. */
static struct position find_top(struct view *view, const struct pane *pane)
{
    struct position last = settle(pane, (struct position){pane->count, -pane->height});
    struct position top = view->top_row ? (struct position){0} : last;

    for (size_t i = 0; i < pane->count; i++)
        if (pane->rows[i]->serial == view->top_row)
            top = (struct position){i, view->top_line};
    top = settle(pane, (struct position){top.row, top.line + view->scroll});

    bool follows = top.row > last.row || (top.row == last.row && top.line >= last.line);
    view->top_row = follows ? 0 : pane->rows[top.row]->serial;
    view->top_line = (int)top.line;
    return follows ? last : top;
}

static void put(void *context, int line, int column, struct str piece, enum ink ink)
{
    struct pane *pane = context;
    const char *search = pane->view->search;
    size_t match_size = strlen(search);

    line += pane->first_line;
    if (line < 0 || line >= pane->height)
        return;
    while (piece.size > 0) {
        while (pane->match && pane->match + match_size <= piece.data)
            pane->match = strcasestr(pane->match + match_size, search);

        bool is_match = pane->match && pane->match <= piece.data;
        struct str part = piece;
        if (pane->match) {
            size_t until = pane->match + (is_match ? match_size : 0) - piece.data;

            part.size = MIN(part.size, until);
        }
        attrset(pane->view->inks[is_match ? INK_MATCH : ink]);
        mvaddnstr(pane->y + line, pane->x + column, part.data, (int)part.size);
        column += glyph_width(part);
        piece = str_after(piece, part.size);
    }
}

static int draw_row(struct pane *pane, const struct digest_row *row)
{
    struct layout layout = {pane->layout.width, pane->layout.is_expanded, put, pane};
    time_t seconds = row->time / 1000;
    struct tm local;
    char clock[16];

    if (pane->x == GUTTER && pane->first_line >= 0 && localtime_r(&seconds, &local) &&
        strftime(clock, sizeof(clock), "%T", &local)) {
        attrset(pane->view->inks[INK_FAINT]);
        mvaddstr(pane->y + pane->first_line, 1, clock);
    }
    pane->match = pane->view->search[0] ? strcasestr(row->text, pane->view->search) : NULL;
    return layout_row(&layout, row->text);
}

size_t view_draw_rows(struct view *view, const struct digest_node *node, int y, int height)
{
    int x = COLS >= GUTTER_MIN_WIDTH ? GUTTER : 0;
    struct pane pane = {
        .view = view,
        .rows = xcalloc(node->row_count + 1, sizeof(struct digest_row *)),
        .layout = {.width = MAX(COLS - x, 2), .is_expanded = view->is_expanded},
        .x = x,
        .y = y,
        .height = height,
    };

    for (size_t i = 0; i < node->row_count; i++)
        if (strcasestr(node->rows[i]->text, view->search))
            pane.rows[pane.count++] = node->rows[i];

    struct position top = find_top(view, &pane);
    pane.first_line = (int)-top.line;
    for (size_t i = top.row; i < pane.count && pane.first_line < height; i++)
        pane.first_line += draw_row(&pane, pane.rows[i]);
    free(pane.rows);
    return pane.count;
}
