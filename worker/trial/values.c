#include "worker/trial/values.h"

#include "common/json.h"
#include "common/suggest.h"
#include "worker/formats/json_encode.h"
#include "worker/formats/scalar.h"

size_t values_find_column(const struct field *parent, const char *name, struct place place,
                          struct error *err)
{
    struct suggestion suggestion = {.wrong = name};
    size_t found = field_find(parent, str_from(name));

    if (found != NO_FIELD)
        return found;
    for (size_t i = 0; i < parent->child_count; i++)
        suggestion_offer(&suggestion, parent->children[i].name);
    error_set(err, ERROR_FATAL, "there is no column \"%s\"", name);
    suggestion_hint(&suggestion, err);
    error_locate(err, place);
    return NO_FIELD;
}

/* --- Reading --- */

static bool add_value(struct column *column, const struct doc *value, struct error *err);

static bool fail_kind(const struct field *field, const struct doc *value, struct error *err)
{
    return fail_at(err, value->place, "its type is %s, but this is %s", field_type_name(field).text,
                   doc_describe(value));
}

/* A test should notice when numbers turn into text, so 1 and "1" do not pass for each other. */
static bool add_scalar(struct column *column, const struct doc *value, struct error *err)
{
    const struct field *field = column->field;

    if (!value->text)
        return fail_kind(field, value, err);
    if (field->type == TYPE_UTF8 && !field_is_wide_decimal(field) && value->kind != DOC_STRING)
        return fail_kind(field, value, err) ||
               with_hint(err, "quote it, or see to the column's type");
    if (field->type <= TYPE_UINT64 && value->kind == DOC_STRING)
        return fail_kind(field, value, err);
    return scalar_parse(column, (struct str){value->text, value->size}, err) ||
           with_place(err, value->place);
}

static bool add_members(struct column *column, const struct doc *map, struct error *err)
{
    const struct field *field = column->field;

    for (size_t i = 0; i < map->count; i++)
        if (values_find_column(field, map->entries[i].key, map->entries[i].place, err) == NO_FIELD)
            return false;
    for (size_t i = 0; i < field->child_count; i++)
        if (!add_value(&column->children[i], doc_get(map, field->children[i].name), err))
            return with_context(err, "column \"%s\"", field->children[i].name);
    return true;
}

static bool add_entries(struct column *entries, const struct doc *map, struct error *err)
{
    for (size_t i = 0; i < map->count; i++) {
        if (!scalar_parse(&entries->children[0], str_from(map->entries[i].key), err) ||
            !add_value(&entries->children[1], map->entries[i].value, err))
            return with_place(err, map->entries[i].place);
        column_end_struct(entries);
    }
    return true;
}

static bool add_value(struct column *column, const struct doc *value, struct error *err)
{
    enum type_id type = column->field->type;

    if (!doc_is_set(value)) {
        column_add_null(column);
        return true;
    }
    if (type < TYPE_LIST)
        return add_scalar(column, value, err);
    if (value->kind != (type == TYPE_LIST ? DOC_LIST : DOC_MAP))
        return fail_kind(column->field, value, err);
    if (type == TYPE_STRUCT) {
        if (!add_members(column, value, err))
            return false;
        column_end_struct(column);
        return true;
    }
    for (size_t i = 0; type == TYPE_LIST && i < value->count; i++)
        if (!add_value(column->children, doc_item(value, i), err))
            return false;
    if (type == TYPE_MAP && !add_entries(column->children, value, err))
        return false;
    column_end_list(column);
    return true;
}

static bool add_row(struct batch_builder *builder, const struct doc *row, struct error *err)
{
    if (row->kind != DOC_MAP)
        return fail(err, "a row must be a map of columns to values, not %s", doc_describe(row));
    return add_members(&builder->root, row, err) &&
           batch_builder_end_row(builder, OP_INSERT, 0, err);
}

struct batch *values_read_rows(const struct field *schema, const struct doc *rows,
                               struct error *err)
{
    struct batch_builder builder;
    bool ok = true;

    batch_builder_init(&builder, schema, SIZE_MAX);
    for (size_t i = 0; ok && i < rows->count; i++)
        ok = add_row(&builder, doc_item(rows, i), err) || with_place(err, doc_item(rows, i)->place);

    struct batch *batch = ok ? batch_builder_finish(&builder, err) : NULL;
    batch_builder_destroy(&builder);
    return batch;
}

/* --- Spelling --- */

static void spell(struct buf *out, const struct field *field, const struct ArrowArray *array,
                  size_t row);

static void spell_items(struct buf *out, const struct field *field, const struct ArrowArray *array,
                        size_t row)
{
    const struct ArrowArray *items = array->children[0];
    size_t first = array_offset(array, row);

    buf_add_char(out, field->type == TYPE_MAP ? '{' : '[');
    for (size_t i = first; i < array_offset(array, row + 1); i++) {
        buf_add_text(out, i > first ? ", " : "");
        if (field->type == TYPE_LIST) {
            spell(out, field->children, items, i);
            continue;
        }
        spell(out, &field->children->children[0], items->children[0], i);
        buf_add_text(out, ": ");
        spell(out, &field->children->children[1], items->children[1], i);
    }
    buf_add_char(out, field->type == TYPE_MAP ? '}' : ']');
}

static void spell(struct buf *out, const struct field *field, const struct ArrowArray *array,
                  size_t row)
{
    if (array_is_null(array, row)) {
        buf_add_text(out, "null");
    } else if (field->type == TYPE_STRUCT) {
        buf_add_char(out, '{');
        for (size_t i = 0; i < field->child_count; i++) {
            buf_printf(out, "%s%s: ", i ? ", " : "", field->children[i].name);
            spell(out, &field->children[i], array->children[i], row);
        }
        buf_add_char(out, '}');
    } else if (field->type == TYPE_LIST || field->type == TYPE_MAP) {
        spell_items(out, field, array, row);
    } else if (field->type == TYPE_FLOAT32 || field->type == TYPE_FLOAT64) {
        scalar_format(out, field, array, row);
    } else {
        json_encode(out, field, array, row);
    }
}

const char *values_spell(struct arena *arena, const struct field *field,
                         const struct ArrowArray *array, size_t row)
{
    /* The batch is in memory already, and its text is within a small multiple of it. */
    struct buf out = BUF(SIZE_MAX / 2);

    spell(&out, field, array, row);

    const char *text = arena_strdup(arena, buf_text(&out));
    buf_free(&out);
    return text;
}

const char *values_respell(struct arena *arena, const struct field *field, const struct doc *value,
                           struct error *err)
{
    const char *text = NULL;
    struct ArrowArray array;
    struct column column;

    column_init(&column, field);
    if (add_value(&column, value, err)) {
        column_finish(&column, &array);
        text = values_spell(arena, field, &array, 0);
        array.release(&array);
    }
    column_destroy(&column);
    return text;
}
