#include "common/inspect/board_note.h"

#include "common/alloc.h"
#include "common/json.h"

static enum board_kind kind_named(struct str type)
{
    static const char *const names[] = {
        [BOARD_PIPELINE] = "pipeline",
        [BOARD_STATS] = "stats",
        [BOARD_ROW] = "row",
        [BOARD_GONE] = "gone",
    };

    for (enum board_kind kind = BOARD_PIPELINE; kind < COUNT_OF(names); kind++)
        if (str_is(type, names[kind]))
            return kind;
    return BOARD_OTHER;
}

/* The members that matter here, unescaped. */
struct heading {
    struct buf type, worker, node;
    struct str data;
};

static bool read_member(struct json_reader *json, struct str key, struct heading *heading)
{
    struct buf *to = str_is(key, "type")     ? &heading->type
                     : str_is(key, "worker") ? &heading->worker
                     : str_is(key, "node")   ? &heading->node
                                             : NULL;
    bool is_data = str_is(key, "data");
    const char *start = json->at;
    struct str text;

    if (to && json_peek(json) == JSON_STRING) {
        if (!json_read_scalar(json, &text))
            return false;
        buf_add(to, text.data, text.size);
        return !to->overflowed;
    }
    if (!json_skip(json))
        return false;
    if (is_data)
        heading->data = str_trim((struct str){start, json->at - start});
    return true;
}

static bool read_heading(struct str text, struct heading *heading)
{
    struct buf scratch = BUF(BOARD_MAX_MESSAGE_SIZE);
    struct json_reader json = json_reader(text, &scratch);
    bool ok = json_peek(&json) == JSON_OBJECT;
    struct str key;

    for (size_t i = 0; ok && json_next_member(&json, i, &key); i++)
        ok = read_member(&json, key, heading);
    ok = ok && !json.problem && json_finish(&json);
    buf_free(&scratch);
    return ok;
}

static struct str put(char **at, struct str text)
{
    struct str copy = {*at, text.size};

    *at = mempcpy(*at, text.data, text.size);
    return copy;
}

static struct note *new_note(struct str text, const struct heading *heading)
{
    enum board_kind kind = kind_named(buf_str(&heading->type));
    size_t size = sizeof(struct note) + text.size + heading->worker.size + heading->node.size;
    struct note *note = xmalloc(size);
    char *at = note->bytes;

    *note = (struct note){.message.kind = kind, .cost = size, .holders = 1};
    note->message.text = put(&at, text);
    note->message.worker = put(&at, buf_str(&heading->worker));
    note->message.node = put(&at, kind == BOARD_ROW ? buf_str(&heading->node) : str_from(""));
    note->message.data =
        (struct str){note->bytes + (heading->data.data - text.data), heading->data.size};
    return note;
}

struct note *board_note_parse(struct str text)
{
    struct heading heading = {BUF(4 * KIB), BUF(4 * KIB), BUF(4 * KIB), {text.data, 0}};
    struct note *note = NULL;

    if (text.size <= BOARD_MAX_MESSAGE_SIZE && !memchr(text.data, '\n', text.size) &&
        !memchr(text.data, '\r', text.size) && utf8_is_valid(text) && read_heading(text, &heading))
        note = new_note(text, &heading);
    buf_free(&heading.type);
    buf_free(&heading.worker);
    buf_free(&heading.node);
    return note;
}
