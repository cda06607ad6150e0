#include "worker/plugin/saved.h"

#include <inttypes.h>

#include "common/alloc.h"
#include "common/json.h"

struct saved_entry {
    char *key, *row_key, *value;
    bool is_known, has_changed;
};

static void free_entry(struct saved_entry *entry)
{
    free(entry->key);
    free(entry->row_key);
    free(entry->value);
}

void saved_destroy(struct saved *saved)
{
    for (size_t i = 0; i < saved->count; i++)
        free_entry(&saved->entries[i]);
    free(saved->entries);
}

static bool check_text(const char *what, const char *text, size_t max_size, struct error *err)
{
    return (strlen(text) <= max_size && utf8_is_valid(str_from(text))) ||
           fail(err, "a state %s must be UTF-8 of at most %zu bytes", what, max_size);
}

static bool find(struct saved *saved, struct node *node, const char *key,
                 struct saved_entry **entry, struct error *err)
{
    for (size_t i = 0; i < saved->count; i++)
        if (text_equal((*entry = &saved->entries[i])->key, key))
            return true;
    if (!check_text("key", key, SAVED_MAX_KEY_SIZE, err))
        return false;
    if (saved->count == SAVED_MAX_KEYS)
        return fail(err, "a plugin cannot use more than %d state keys", SAVED_MAX_KEYS);

    struct arena arena = {0};
    const char *row_key = arena_printf(&arena, "plugin:%s:%zu:%s", node->name, node->lane, key);

    saved->entries = xrealloc(saved->entries, (saved->count + 1) * sizeof(**entry));
    *entry = &saved->entries[saved->count++];
    **entry = (struct saved_entry){.key = xstrdup(key), .row_key = xstrdup(row_key)};
    arena_free(&arena);
    return true;
}

/* With another number of lanes, a lane's state would be about other rows than it now gets. */
static bool read_row(struct saved_entry *entry, const struct node *node, const struct doc *row,
                     struct error *err)
{
    const char *value = doc_get_text(row, "value");
    int64_t lanes;

    if (!value || !doc_get_int(row, "lanes", &lanes))
        return fail(err, "the state row \"%s\" needs \"lanes\" and \"value\"", entry->row_key);
    if (lanes != (int64_t)node->lane_count)
        return fail(err, "its state was stored under \"parallelism: %" PRId64 "\"", lanes) ||
               with_hint(err, "go back to that, or clear the rows \"plugin:%s:...\"", node->name);
    entry->value = xstrdup(value);
    return true;
}

static bool load(struct saved_entry *entry, struct node *node, struct error *err)
{
    struct arena arena = {0};
    const struct doc *row;

    entry->is_known = node_load_state(node, entry->row_key, &arena, &row, err) &&
                      (!row || read_row(entry, node, row, err));
    arena_free(&arena);
    return entry->is_known;
}

bool saved_get(struct saved *saved, struct node *node, const char *key, const char **value,
               struct error *err)
{
    struct saved_entry *entry;

    if (!find(saved, node, key, &entry, err) || (!entry->is_known && !load(entry, node, err)))
        return false;
    *value = entry->value;
    return true;
}

bool saved_put(struct saved *saved, struct node *node, const char *key, const char *value,
               struct error *err)
{
    struct saved_entry *entry;

    if ((value && !check_text("value", value, SAVED_MAX_VALUE_SIZE, err)) ||
        !find(saved, node, key, &entry, err))
        return false;

    char *old = entry->value; /* which `value` may be */
    entry->value = value ? xstrdup(value) : NULL;
    entry->is_known = entry->has_changed = true;
    free(old);
    return true;
}

static void put_row(const struct saved_entry *entry, size_t lanes, struct checkpoint *checkpoint)
{
    struct buf json = BUF(8 * SAVED_MAX_VALUE_SIZE); /* an escape takes six bytes */

    buf_printf(&json, "{\"lanes\":%zu,\"value\":", lanes);
    json_write_string(&json, str_from(entry->value));
    buf_add_char(&json, '}');
    checkpoint_put(checkpoint, entry->row_key, buf_text(&json));
    buf_free(&json);
}

void saved_mark(struct saved *saved, const struct node *node, struct checkpoint *checkpoint)
{
    for (size_t i = 0; i < saved->count; i++) {
        struct saved_entry *entry = &saved->entries[i];

        if (!entry->has_changed)
            checkpoint_keep(checkpoint, entry->row_key);
        else if (entry->value)
            put_row(entry, node->lane_count, checkpoint);
        else
            checkpoint_put(checkpoint, entry->row_key, NULL);
        entry->has_changed = false;
    }
}

void saved_finalize(struct saved *saved)
{
    for (size_t i = saved->count; i-- > 0;) {
        struct saved_entry *entry = &saved->entries[i];

        if (!entry->value && !entry->has_changed) {
            free_entry(entry);
            *entry = saved->entries[--saved->count];
        }
    }
}
