/* Turns the rows that a case gives into batches. */
#include "worker/formats/avro/schema.h"
#include "worker/formats/infer.h"
#include "worker/formats/type_map.h"
#include "worker/trial/run.h"
#include "worker/trial/values.h"

const struct given *given_find(const struct run *run, const struct node_spec *node)
{
    for (size_t i = 0; i < run->given_count; i++)
        if (run->given[i].node == node)
            return &run->given[i];
    return NULL;
}

static const char *key_column(const struct node_spec *table)
{
    const char *name = doc_get_text(table->body, "column");

    return name ? name : "value";
}

/* In a table, a bare value stands for a row that has only its key. */
static struct doc *as_row(struct arena *arena, const char *column, struct doc *item)
{
    struct doc *row = doc_new(arena, DOC_MAP);

    row->place = item->place;
    doc_add(arena, row, column, item)->place = item->place;
    return row;
}

static struct doc *rows_in(struct run *run, const struct trial_case *item,
                           const struct node_spec *node)
{
    const struct doc_entry *entry = suite_find(item->given, node->name);
    struct doc *rows = doc_new(&run->arena, DOC_LIST);

    for (size_t i = 0; entry && doc_is(entry->value, DOC_LIST) && i < entry->value->count; i++) {
        struct doc *row = doc_item(entry->value, i);

        doc_add(&run->arena, rows, NULL,
                spec_is_table(node) && row->text ? as_row(&run->arena, key_column(node), row)
                                                 : row);
    }
    return rows;
}

/* --- Columns --- */

/* From every case, as a stream has one schema, and one case may have only deletes or no rows. */
static bool infer_columns(struct run *run, const struct node_spec *node, struct field *columns,
                          struct error *err)
{
    struct inference *inference = inference_new();
    struct buf json = BUF(ROW_MAX_BYTES);
    bool ok = true;

    for (size_t i = 0; ok && i < run->suite->case_count; i++) {
        const struct doc *rows = rows_in(run, &run->suite->cases[i], node);

        for (size_t j = 0; ok && j < rows->count; j++) {
            const struct doc *row = doc_item(rows, j);

            buf_clear(&json);
            doc_write_json(&json, row);
            ok = row->kind != DOC_MAP || infer_from_json(inference, buf_str(&json), err) ||
                 with_place(err, row->place);
        }
    }
    inference_result(inference, &run->arena, columns);
    inference_free(inference);
    buf_free(&json);
    return ok;
}

static bool read_avro(struct run *run, const struct doc *path, struct given *given,
                      struct field *columns, struct error *err)
{
    const char *file = suite_resolve(&run->arena, run->suite, path->text);
    struct buf text = BUF(YAML_MAX_BYTES);
    const struct avro_type *type = NULL;
    bool ok =
        buf_add_file(&text, file, err) && (((type = avro_parse(&run->arena, buf_str(&text), err)) &&
                                            avro_columns(&run->arena, type, columns, err)) ||
                                           with_context(err, "%s", file));

    buf_free(&text);
    given->default_key = ok ? avro_primary_key(&run->arena, type) : NULL;
    return ok || with_place(err, path->place);
}

static bool find_columns(struct run *run, struct given *given, struct field *columns,
                         struct error *err)
{
    const struct node_spec *node = given->node;
    const struct doc_entry *entry = suite_find(run->suite->schemas, node->name);
    const struct doc *own = spec_is_table(node) ? NULL : doc_get(node->body, "schema");

    if (entry && doc_text(entry->value))
        return read_avro(run, entry->value, given, columns, err);
    if (entry || doc_is(own, DOC_MAP))
        return type_map_parse(&run->arena, entry ? entry->value : own, columns, err);
    return infer_columns(run, node, columns, err) &&
           (columns->child_count > 0 || spec_is_table(node) ||
            fail(err, "no case has a row to infer its columns from") ||
            with_hint(err, "give them under \"schemas\""));
}

/* --- Rows --- */

static bool check_nulls(const struct batch *batch, const struct doc *rows, struct error *err)
{
    for (size_t i = 0; i < batch->schema->child_count; i++) {
        const struct field *field = &batch->schema->children[i];

        for (size_t row = 0; !field->nullable && row < batch_rows(batch); row++)
            if (array_is_null(batch_column(batch, i), row))
                return fail_at(err, doc_item(rows, row)->place, "column \"%s\" cannot be null",
                               field->name);
    }
    return true;
}

/* Postgres would choose between two rows of a key by their values, not by their order. */
static bool check_table_row(const struct doc *rows, size_t index, const char *column,
                            bool has_values, struct error *err)
{
    const struct doc *row = doc_item(rows, index);
    const char *key = doc_get_text(row, column);

    if (!key)
        return fail(err, "the row lacks the table's key \"%s\"", column);
    if (doc_get(row, OP_COLUMN))
        return fail(err, "a table's rows have no " OP_COLUMN) ||
               with_hint(err, "list the rows that it holds");
    for (size_t i = 0; has_values && i < index; i++)
        if (text_equal(doc_get_text(doc_item(rows, i), column), key))
            return fail(err, "the row on line %u has this key already",
                        doc_item(rows, i)->place.line);
    return true;
}

/* A table finds its keys as text, whatever their type. */
static bool read_keys(struct run *run, const struct doc *rows, struct given *given,
                      struct error *err)
{
    const char *column = key_column(given->node);
    bool has_values = given->rows->schema->child_count > 2; /* besides the key and the op */
    struct field columns = {.name = "", .type = TYPE_STRUCT};
    struct doc *keys = doc_new(&run->arena, DOC_LIST);

    for (size_t i = 0; i < rows->count; i++) {
        const char *key = doc_get_text(doc_item(rows, i), column);

        if (!check_table_row(rows, i, column, has_values, err))
            return with_place(err, doc_item(rows, i)->place);
        doc_add(&run->arena, keys, NULL, as_row(&run->arena, "key", doc_string(&run->arena, key)));
    }
    field_add(&run->arena, &columns, "key", TYPE_UTF8);

    const struct field *schema = schema_with_op(&run->arena, &columns, err);
    return schema && (given->keys = values_read_rows(schema, keys, err));
}

bool given_add(struct run *run, const struct node_spec *node, struct error *err)
{
    const struct doc_entry *entry = suite_find(run->item->given, node->name);
    const struct doc *rows = rows_in(run, run->item, node);
    bool is_table = spec_is_table(node);
    bool is_unfilled = is_table && !doc_is_set(doc_get(node->body, "sql"));
    const struct field *schema;
    struct field columns;

    if (!entry && (!is_table || (is_unfilled && spec_has_backend(node, "postgres"))))
        return fail_at(err, run->item->place, "the case gives it no rows") ||
               with_hint(err, "list them under \"given\", or write \"%s: []\" there", node->name);
    if (entry && entry->value->kind != DOC_LIST)
        return fail_at(err, entry->place, "its rows must be a list, not %s",
                       doc_describe(entry->value)) ||
               with_hint(err, "start each with \"-\", or write [] for none");
    if (entry && rows->count > 0 && is_unfilled && spec_has_backend(node, "inmemory"))
        return fail_at(err, entry->place, "in a run, this table is always empty") ||
               with_hint(err, "give it \"sql\", or keep it in Postgres");

    struct given *given = ARENA_PUSH(&run->arena, run->given, run->given_count);
    given->node = node;
    return (find_columns(run, given, &columns, err) &&
            (schema = schema_with_op(&run->arena, &columns, err)) &&
            (given->rows = values_read_rows(schema, rows, err)) &&
            check_nulls(given->rows, rows, err) &&
            (!is_table || read_keys(run, rows, given, err))) ||
           with_place(err, entry ? entry->place : run->item->place);
}
