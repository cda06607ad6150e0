#include "worker/sinks/clickhouse/native.h"

#include "worker/arrow/batch.h"

static bool has_named_members(const struct clickhouse_type *tuple)
{
    return tuple->children[0].name;
}

static bool check_members(const struct field *from, const struct clickhouse_type *tuple,
                          struct error *err)
{
    if (!has_named_members(tuple))
        return from->child_count == tuple->child_count ||
               fail(err, "it has %zu members, and the tuple %zu", from->child_count,
                    tuple->child_count);
    for (size_t i = 0; i < from->child_count; i++) {
        size_t j = 0;

        while (j < tuple->child_count &&
               !text_equal(tuple->children[j].name, from->children[i].name))
            j++;
        if (j == tuple->child_count)
            return fail(err, "the tuple has no member \"%s\"", from->children[i].name);
    }
    return true;
}

static bool check_shape(const struct field *from, const struct clickhouse_type *type,
                        struct error *err)
{
    bool is_tuple = type->kind == KIND_TUPLE;

    if (field_layout(from) != (is_tuple ? LAYOUT_STRUCT : LAYOUT_LIST))
        return fail(err, "%s cannot become %s", field_type_name(from).text,
                    is_tuple ? "a Tuple" : type->text);
    return !is_tuple || check_members(from, type, err);
}

bool native_column_init(struct native_column *column, struct arena *arena, const struct field *from,
                        const struct clickhouse_type *type, bool cuts_time, struct error *err)
{
    column->type = type;
    column->from = from;
    column->nulls = column->data = BUF(COLUMN_MAX_BYTES);
    column->children = ARENA_NEW(arena, struct native_column, type->child_count + 1);
    if (type->child_count == 0)
        return from ? value_writer_init(&column->value, arena, from, type, cuts_time, err)
                    : type->kind != KIND_OTHER ||
                          fail(err, "the type %s is not supported", type->text);
    if (from && !check_shape(from, type, err))
        return false;

    for (size_t i = 0; i < type->child_count; i++) {
        const char *name = type->children[i].name;
        size_t member = !from ? NO_FIELD : name ? field_find(from, str_from(name)) : i;

        column->children[i].member = member;
        if (!native_column_init(&column->children[i], arena,
                                member == NO_FIELD ? NULL : &from->children[member],
                                &type->children[i], cuts_time, err))
            return name && with_context(err, "member \"%s\"", name);
    }
    return true;
}

void native_column_destroy(struct native_column *column)
{
    for (size_t i = 0; column->type && i < column->type->child_count; i++)
        native_column_destroy(&column->children[i]);
    value_writer_destroy(&column->value);
}

static bool add_row(struct native_column *column, const struct ArrowArray *array, size_t row,
                    bool may_fill, struct error *err);

static bool add_items(struct native_column *column, const struct ArrowArray *array, size_t row,
                      bool may_fill, struct error *err)
{
    size_t first = array ? array_offset(array, row) : 0,
           end = array ? array_offset(array, row + 1) : 0;

    column->items += end - first;
    buf_add(&column->data, &column->items, sizeof(column->items));
    for (size_t i = first; i < end; i++)
        if (!add_row(column->children, array->children[0], i, may_fill, err))
            return false;
    return true;
}

static bool add_members(struct native_column *column, const struct ArrowArray *array, size_t row,
                        bool may_fill, struct error *err)
{
    for (size_t i = 0; i < column->type->child_count; i++) {
        struct native_column *child = &column->children[i];
        const struct ArrowArray *member =
            array && child->from ? array->children[child->member] : NULL;

        if (!add_row(child, member, row, may_fill || !member, err))
            return with_context(err, "member \"%s\"", child->from->name);
    }
    return true;
}

static bool add_row(struct native_column *column, const struct ArrowArray *array, size_t row,
                    bool may_fill, struct error *err)
{
    const struct clickhouse_type *type = column->type;

    if (array && array_is_null(array, row))
        array = NULL;
    if (type->nullable)
        buf_add_char(&column->nulls, (char)!array);
    if (type->kind == KIND_TUPLE)
        return add_members(column, array, row, may_fill, err);
    if (type->child_count > 0)
        return add_items(column, array, row, may_fill, err);
    if (array)
        return value_write(&column->value, array, row, &column->data, err);
    value_write_filler(type, &column->data);
    return type->nullable || may_fill ||
           fail_row(err, "NULL does not fit the type %s", type->text) ||
           with_hint(err, "make the column Nullable, or use coalesce() in a transform");
}

/* Leaves the column empty and without memory, so that only one at a time is held twice. */
static void move_rows(struct native_column *column, struct buf *out)
{
    buf_add(out, column->nulls.data, column->nulls.size);
    buf_add(out, column->data.data, column->data.size);
    out->overflowed |= column->nulls.overflowed || column->data.overflowed;
    buf_free(&column->nulls);
    buf_free(&column->data);
    column->items = 0;
    for (size_t i = 0; i < column->type->child_count; i++)
        move_rows(&column->children[i], out);
}

bool native_column_convert(struct native_column *column, const struct ArrowArray *array,
                           const struct selection *chosen, struct buf *out, struct error *err)
{
    bool ok = true;

    for (size_t i = 0; ok && i < chosen->count; i++)
        ok =
            add_row(column, array, chosen->rows[i], chosen->ops[chosen->rows[i]] == OP_DELETE, err);
    move_rows(column, out);
    return ok;
}

bool native_column_write(struct native_column *column, const struct ArrowArray *array,
                         const struct selection *chosen, struct buf *out, struct error *err)
{
    return (column->type->child_count == 0 && plain_write(&column->value, array, chosen, out)) ||
           native_column_convert(column, array, chosen, out, err);
}
