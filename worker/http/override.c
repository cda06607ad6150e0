#include "worker/http/override.h"

#include <stdlib.h>

#include "worker/arrow/batch.h"
#include "worker/formats/type_map.h"

/* --- Arrow's names for types, where they are not also those of `schema` --- */

static const struct {
    const char *arrow, *ours;
} synonyms[] = {
    {"LargeUtf8", "string"},
    {"Utf8View", "string"},
    {"LargeBinary", "binary"},
    {"BinaryView", "binary"},
};

/* The digits after the point that a unit stands for, or -1. */
static int parse_unit(struct str text)
{
    static const char *const units[][2] = {
        {"Second", "s"}, {"Millisecond", "ms"}, {"Microsecond", "us"}, {"Nanosecond", "ns"}};

    text = str_trim(text);
    for (int i = 0; i < (int)COUNT_OF(units); i++)
        if (str_is_nocase(text, units[i][0]) || str_is_nocase(text, units[i][1]))
            return 3 * i;
    return str_is(text, "µs") ? 6 : -1;
}

/* A unit, and perhaps a zone: None, Some("UTC") or "UTC". Values with any zone are held in UTC. */
static bool parse_timestamp(struct str arguments, struct field *field, struct error *err)
{
    struct str unit;

    str_split(&arguments, ',', &unit);
    field->type = TYPE_TIMESTAMP;
    field->scale = parse_unit(unit);
    field->is_utc = arguments.data && !str_is_nocase(str_trim(arguments), "None");
    return field->scale >= 0 ||
           fail(err, "a timestamp's unit must be Second, Millisecond, Microsecond or Nanosecond");
}

static bool parse_time(struct str unit, struct field *field, struct error *err)
{
    int scale = parse_unit(unit);

    field->type = scale <= 3 ? TYPE_TIME32 : TYPE_TIME64;
    field->scale = scale <= 3 ? 3 : 6;
    return (scale >= 0 && scale <= 6) ||
           fail(err, "a time's unit must be Second, Millisecond or Microsecond");
}

static bool parse_fixed_binary(struct str argument, struct field *field, struct error *err)
{
    int64_t size;

    if (!parse_int64(str_trim(argument), &size) || size < 1 || size > (int64_t)KIB)
        return fail(err, "expected FixedSizeBinary(SIZE) with 1 to %zu bytes", KIB);
    field->type = TYPE_FIXED_BINARY;
    field->size = size;
    return true;
}

static bool parse_type(struct arena *arena, struct str text, int depth, struct field *field,
                       struct error *err)
{
    struct str inside = text = str_trim(text), base;

    str_split(&inside, '(', &base);
    if (inside.size > 0 && inside.data[inside.size - 1] == ')') {
        inside.size--;
        if (str_is_nocase(base, "Timestamp"))
            return parse_timestamp(inside, field, err);
        if (str_is_nocase(base, "Time32") || str_is_nocase(base, "Time64"))
            return parse_time(inside, field, err);
        if (str_is_nocase(base, "FixedSizeBinary"))
            return parse_fixed_binary(inside, field, err);
        if (str_is_nocase(base, "List") || str_is_nocase(base, "LargeList"))
            return (depth < FIELD_MAX_DEPTH - 1 || fail(err, "its lists are nested too deeply")) &&
                   parse_type(arena, inside, depth + 1, field_make_list(arena, field), err);
    }

    struct doc name = {.kind = DOC_STRING, .text = arena_strndup(arena, text.data, text.size)};
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (str_is_nocase(text, synonyms[i].arrow))
            name.text = synonyms[i].ours;
    return type_parse_doc(&name, field, err);
}

/* --- Columns --- */

static bool add_named(struct arena *arena, struct field *columns, const char *name,
                      const struct doc *type, struct error *err)
{
    const char *text = doc_text(type) ? type->text : doc_describe(type);

    return parse_type(arena, str_from(text), 1, field_add(arena, columns, name, TYPE_UTF8), err) ||
           with_context(err, "column \"%s\"", name) || with_place(err, type->place);
}

/* A reply may leave out any member or item, and nothing would notice. False if there is a union. */
static bool loosen_children(struct arena *arena, struct field *field, bool are_entries)
{
    const struct field *originals = field->children;

    field->children = ARENA_NEW(arena, struct field, field->child_count);
    for (size_t i = 0; i < field->child_count; i++) {
        struct field *child = &field->children[i];
        bool is_never_null = field->type == TYPE_MAP || (are_entries && i == 0);

        *child = originals[i];
        child->nullable |= !is_never_null;
        if (!loosen_children(arena, child, field->type == TYPE_MAP))
            return false;
    }
    return !field->is_union;
}

static bool add_kept(struct arena *arena, struct field *columns, const struct field *original,
                     struct error *err)
{
    struct field *column = ARENA_PUSH(arena, columns->children, columns->child_count);

    *column = *original;
    return loosen_children(arena, column, false) ||
           fail(err, "the column \"%s\" has a union, whose JSON does not say which branch is meant",
                column->name) ||
           with_hint(err, "make it Utf8 or null in \"schema_override\"");
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct field *)a)->name, ((const struct field *)b)->name);
}

static bool add_new(struct arena *arena, const struct doc *map, const struct field *input,
                    struct field *columns, struct error *err)
{
    size_t first = columns->child_count;

    for (size_t i = 0; i < doc_count(map); i++) {
        const struct doc_entry *entry = &map->entries[i];

        if (text_equal(entry->key, OP_COLUMN) && !doc_is_set(entry->value))
            return fail_at(err, entry->place, "the column " OP_COLUMN " cannot be removed");
        if (field_find(input, str_from(entry->key)) != NO_FIELD)
            continue;
        if (!doc_is_set(entry->value))
            return fail_at(err, entry->place, "there is no column \"%s\" to remove", entry->key);
        if (!add_named(arena, columns, entry->key, entry->value, err))
            return false;
    }
    if (columns->child_count > first)
        qsort(columns->children + first, columns->child_count - first, sizeof(struct field),
              by_name);
    return true;
}

bool override_apply(struct arena *arena, const struct doc *map, const struct field *input,
                    struct field *columns, struct error *err)
{
    if (map && map->kind != DOC_MAP)
        return fail_at(err, map->place, "\"schema_override\" must map column names to types") ||
               with_hint(err, "for example {score: Float64, draft: null}");

    *columns = (struct field){.name = "", .type = TYPE_STRUCT};
    for (size_t i = 0; i < input->child_count; i++) {
        const struct field *column = &input->children[i];
        const struct doc *type = doc_get(map, column->name);

        if (!type ? !add_kept(arena, columns, column, err)
                  : doc_is_set(type) && !add_named(arena, columns, column->name, type, err))
            return false;
    }
    return add_new(arena, map, input, columns, err);
}
