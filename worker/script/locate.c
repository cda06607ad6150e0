#include "worker/script/locate.h"

#include <ctype.h>
#include <stdlib.h>

struct script_line script_line_of(const char *trace, bool was_interrupted)
{
    const char *at = strstr(trace, SCRIPT_FILE ":");

    if (!at)
        return (struct script_line){0};
    return (struct script_line){
        .number = (uint32_t)strtoul(at + strlen(SCRIPT_FILE ":"), NULL, 10),
        .may_precede_loop = was_interrupted && !memchr(trace, '\n', (size_t)(at - trace)),
    };
}

struct cursor {
    const char *at; /* past the line's indentation */
    uint32_t line;
};

static bool next_line(struct cursor *cursor)
{
    const char *end = strchr(cursor->at, '\n');

    if (!end || !end[1])
        return false;
    *cursor = (struct cursor){end + 1 + strspn(end + 1, " \t"), cursor->line + 1};
    return true;
}

static bool starts_with_word(const char *text, const char *words)
{
    for (struct str rest = str_from(words), word; str_split(&rest, ' ', &word);)
        if (strncmp(text, word.data, word.size) == 0 && !isalnum((unsigned char)text[word.size]))
            return true;
    return false;
}

/*
 * QuickJS interrupts a loop just after its jump back, and then names the last expression in front
 * of it. So go on to a loop that comes next, over the lines that may have no expression.
 */
static struct cursor find_loop(struct cursor named)
{
    for (struct cursor cursor = named;;) {
        if (starts_with_word(cursor.at, "for while do"))
            return cursor;

        bool is_silent =
            strchr("\r\n{}/*", *cursor.at) || starts_with_word(cursor.at, "const let var try else");
        if ((cursor.line > named.line && !is_silent) || !next_line(&cursor))
            return named;
    }
}

bool script_locate(const struct doc *script, struct script_line line, struct error *err)
{
    struct cursor cursor = {script->text + strspn(script->text, " \t"), 1};

    if (line.number == 0)
        return with_place(err, script->place);
    while (cursor.line < line.number && next_line(&cursor)) /* an error may lie past the end */
        ;
    if (line.may_precede_loop)
        cursor = find_loop(cursor);
    return with_context(err, "script line %u", cursor.line) ||
           with_place(err, doc_place_within(script, (size_t)(cursor.at - script->text)));
}
