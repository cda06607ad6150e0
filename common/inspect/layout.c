#include "common/inspect/layout.h"

#include "common/inspect/glyph.h"

#define INDENT 2

struct cursor {
    const struct layout *layout;
    int line, column;
    int depth;
};

static size_t token_size(const char *at)
{
    size_t size = 1;

    if (*at != '"')
        return strchr("{}[],: ", *at) ? 1 : strcspn(at, "{}[],: ");
    while (at[size] && at[size] != '"')
        size += at[size] == '\\' && at[size + 1] ? 2 : 1;
    return size + (at[size] == '"');
}

static enum ink ink_of(struct str token)
{
    char first = token.data[0];

    if (first == '"')
        return token.data[token.size] == ':' ? INK_KEY : INK_STRING;
    if (first == '-' || is_digit(first))
        return INK_NUMBER;
    return strchr("tfn", first) ? INK_LITERAL : INK_FAINT;
}

/* Of the member or item at `at`, with the first comma in or after it. */
static int member_width(const char *at)
{
    const char *end = at;

    while (*end && *end != ',')
        end += token_size(end);
    return glyph_width((struct str){at, end - at + (*end != '\0')});
}

static void break_line(struct cursor *cursor, int margin)
{
    cursor->line++;
    cursor->column = MIN(margin, (cursor->layout->width - 2) / 2);
}

static int hanging_margin(const struct cursor *cursor)
{
    return cursor->layout->is_expanded ? INDENT * (cursor->depth + 1) : 1;
}

static void put(struct cursor *cursor, struct str token)
{
    const struct layout *layout = cursor->layout;
    enum ink ink = ink_of(token);

    /* Only what is too long for any line is split. */
    int width = glyph_width(token);
    if (cursor->column + width > layout->width && hanging_margin(cursor) + width <= layout->width)
        break_line(cursor, hanging_margin(cursor));

    for (;;) {
        int column = cursor->column;
        struct str piece = glyph_fit(token, layout->width - column, &cursor->column);

        if (layout->put && piece.size > 0)
            layout->put(layout->context, cursor->line, column, piece, ink);
        token = str_after(token, piece.size);
        if (token.size == 0)
            return;
        break_line(cursor, hanging_margin(cursor));
    }
}

/* A member moves to the next line whole, unless it would not fit there either. */
static bool starts_a_line(const struct cursor *cursor, const char *member)
{
    int width = member_width(member), room = cursor->layout->width;

    return cursor->column + 1 + width > room && (width < room || cursor->column + 8 > room);
}

int layout_row(const struct layout *layout, const char *text)
{
    struct cursor cursor = {.layout = layout};
    char previous = '\0';

    for (struct str token; *text; previous = *text, text += token.size) {
        bool was_opened = previous == '{' || previous == '[', closes = *text == '}' || *text == ']';

        token = (struct str){text, token_size(text)};
        cursor.depth += (int)was_opened - (int)closes;
        if (previous == ',' && (layout->is_expanded || starts_a_line(&cursor, text + 1))) {
            break_line(&cursor, layout->is_expanded ? INDENT * cursor.depth : 1);
            continue; /* in place of the space */
        }
        if (layout->is_expanded && was_opened != closes)
            break_line(&cursor, INDENT * cursor.depth);
        put(&cursor, token);
    }
    return cursor.line + 1;
}
