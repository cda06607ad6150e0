#include "worker/sources/kafka/decoder.h"

#include "worker/formats/scalar.h"
#include "worker/formats/type_map.h"
#include "worker/sources/kafka/headers.h"

#define MAX_KEY_BYTES (64 * KIB)

static const struct field metadata[] = {
    {.name = "__kafka_partition", .type = TYPE_INT32},
    {.name = "__kafka_offset", .type = TYPE_INT64},
    {.name = "__kafka_timestamp", .type = TYPE_TIMESTAMP, .scale = 3},
};

/* --- Columns --- */

static bool configure_avro(struct decoder *decoder, struct error *err)
{
    if (decoder->schema)
        return fail_at(err, node_place(decoder->node, "schema"), "Avro takes no \"schema\"") ||
               with_hint(err, "remove it to use the registry's, or set \"data_format: json\"");
    decoder->avro_options.keep_columns = !decoder->validate_writer_schema_ordering;
    decoder->avro_options.is_debezium = decoder->envelope == ENVELOPE_DEBEZIUM;
    decoder->avro = registry_decoder_new(&decoder->registry, decoder->node->cancel);
    return registry_decoder_configure(decoder->avro, &decoder->avro_options, err);
}

static const char *find_avro_option(const struct registry_options *options)
{
    if (options->id_overrides)
        return "schema_id_overrides";
    if (options->skip_for_readers)
        return "skip_schema_resolution_for_reader_schema_ids";
    return options->skip_resolution ? "skip_schema_resolution" : NULL;
}

static bool configure_json(struct decoder *decoder, struct error *err)
{
    const char *misplaced = find_avro_option(&decoder->avro_options);

    if (misplaced)
        return fail_at(err, node_place(decoder->node, misplaced), "\"%s\" is only for Avro",
                       misplaced);
    if (!decoder->schema)
        return fail(err, "\"schema\" is missing") ||
               with_hint(err, "JSON needs its columns and types, such as {id: int64}");
    return type_map_parse(&decoder->node->arena, decoder->schema, &decoder->columns, err);
}

bool decoder_configure(struct decoder *decoder, struct node *node, struct error *err)
{
    decoder->node = node;
    decoder->deleted_key = BUF(MAX_KEY_BYTES);
    return decoder->data_format == DATA_AVRO ? configure_avro(decoder, err)
                                             : configure_json(decoder, err);
}

static bool load_columns(struct decoder *decoder, struct arena *arena, const char *topic,
                         struct error *err)
{
    struct node *node = decoder->node;
    const char *subject = arena_printf(arena, "%s-value", topic);
    const struct avro_type *reader = registry_decoder_load(decoder->avro, arena, subject, err);

    if (!reader)
        return false;
    if (!avro_columns(arena, reader, &decoder->columns, err))
        return with_context(err, "subject \"%s\"", subject);
    node->default_key = avro_primary_key(arena, reader);
    return node->default_key || node->options.primary_key || decoder->envelope == ENVELOPE_NONE ||
           registry_key_names(decoder->avro, arena, arena_printf(arena, "%s-key", topic),
                              &node->default_key, err);
}

/* A delete may bring only its key, whatever the Avro schema promises of the other columns. */
static void allow_bare_keys(struct decoder *decoder)
{
    struct node *node = decoder->node;
    const char *names = node->options.primary_key ? node->options.primary_key : node->default_key;
    struct error unknown_column; /* for the engine to report, unless it is one of the metadata */
    struct key key;

    if (!names || (decoder->tombstones == TOMBSTONES_SKIP && decoder->envelope == ENVELOPE_NONE) ||
        !key_resolve(&node->arena, &decoder->columns, names, &key, &unknown_column))
        return;
    for (size_t i = 0; i < decoder->columns.child_count; i++)
        decoder->columns.children[i].nullable |= !key_has_column(&key, i);
}

static bool add_metadata_columns(struct node *node, struct error *err)
{
    struct field *schema = ARENA_NEW(&node->arena, struct field, 1);

    *schema = (struct field){.name = "", .type = TYPE_STRUCT};
    for (size_t i = 0; i < node->schema->child_count; i++)
        *ARENA_PUSH(&node->arena, schema->children, schema->child_count) =
            node->schema->children[i];
    for (size_t i = 0; i < COUNT_OF(metadata); i++) {
        if (field_find(schema, str_from(metadata[i].name)) != NO_FIELD)
            return fail_at(err, node_place(node, "include_metadata"),
                           "the messages have a column \"%s\" of their own", metadata[i].name);
        *ARENA_PUSH(&node->arena, schema->children, schema->child_count) = metadata[i];
    }
    node->schema = schema;
    return true;
}

bool decoder_plan(struct decoder *decoder, const char *topic, struct error *err)
{
    struct node *node = decoder->node;
    struct arena attempt = {0};

    if (decoder->avro && !load_columns(decoder, &attempt, topic, err)) {
        arena_free(&attempt);
        return false;
    }
    arena_adopt(&node->arena, &attempt);
    allow_bare_keys(decoder);
    if (!(node->schema = schema_with_op(&node->arena, &decoder->columns, err)))
        return false;

    /* With the op, which a message may have though `schema` does not. */
    decoder->json = json_decoder_new(node->schema, false);
    return !decoder->include_metadata || add_metadata_columns(node, err);
}

/* --- Keys --- */

/* The form that the Kafka sink writes. It has no escapes, so a colon too many is an error. */
static bool read_text_key(const struct decoder *decoder, struct str text, struct column *row,
                          struct error *err)
{
    const struct key *key = &decoder->node->key;
    struct str part = text;

    if (!utf8_is_valid(text) || memchr(text.data, '\0', text.size))
        return fail_row(err, "it is not text");
    for (size_t i = 0; i < key->count; i++) {
        struct column *column = &row->children[key->columns[i]];

        if (key->count > 1 && (!str_split(&text, ':', &part) || (i + 1 == key->count && text.data)))
            return fail_row(err, "it does not have %zu parts", key->count);
        if (column->field->type >= TYPE_LIST)
            return fail_row(err, "text cannot fill the column \"%s\"", column->field->name);
        if (!scalar_parse(column, part, err))
            return false;
    }
    for (size_t i = 0; i < decoder->columns.child_count; i++)
        if (!key_has_column(key, i))
            column_add_null(&row->children[i]);
    return true;
}

static bool looks_like_json(struct str key)
{
    return key.size >= 2 && ((key.data[0] == '{' && memchr(key.data, '"', key.size)) ||
                             (key.data[0] == '"' && key.data[key.size - 1] == '"'));
}

/* Fills the columns of the primary key from the message's key, and makes the others NULL. */
static bool read_key(struct decoder *decoder, const rd_kafka_message_t *message, struct column *row,
                     struct error *err)
{
    const struct key *key = &decoder->node->key;
    struct str bytes = {message->key, message->key_len};

    if (key->count == 0)
        return fail_row(err, "the source has no primary key");
    for (size_t i = 0; i < key->count; i++)
        if (key->columns[i] >= decoder->columns.child_count)
            return fail_row(err, "the primary key is not in the payload");
    if (!bytes.data)
        return fail_row(err, "there is none");
    if (bytes.size > 0 && bytes.data[0] == 0 && decoder->avro)
        return registry_decode_key(decoder->avro, bytes, key, row, err);
    if (looks_like_json(bytes))
        return json_decode_key(decoder->json, bytes, key, row, err);
    return read_text_key(decoder, bytes, row, err);
}

/* --- Rows --- */

static bool end_row(const struct decoder *decoder, const rd_kafka_message_t *message,
                    enum row_op op, struct batch_builder *rows, struct error *err)
{
    if (decoder->include_metadata) {
        struct column *columns =
            rows->root.children + rows->root.field->child_count - COUNT_OF(metadata);
        int64_t timestamp = rd_kafka_message_timestamp(message, NULL);

        column_add_fixed(&columns[0], &message->partition, sizeof(int32_t));
        column_add_fixed(&columns[1], &message->offset, sizeof(int64_t));
        column_add_fixed(&columns[2], &timestamp, sizeof(int64_t));
    }
    return batch_builder_end_row(rows, op, message->payload ? message->len : message->key_len, err);
}

static enum row_op op_from_debezium(int letter)
{
    return letter == 'c' || letter == 'r' ? OP_INSERT : (enum row_op)letter;
}

static bool read_plain(struct decoder *decoder, const rd_kafka_message_t *message,
                       struct batch_builder *rows, struct error *err)
{
    struct str payload = {message->payload, message->len};
    char letter = 'c';

    if (decoder->avro ? !registry_decode(decoder->avro, payload, &rows->root, err)
                      : !json_decode(decoder->json, payload, &rows->root, err))
        return false;

    bool has_own_op = rows->op->length > batch_builder_rows(rows) && column_last_str(rows->op).data;
    return (has_own_op || headers_read_op(message, &letter, err)) &&
           end_row(decoder, message, op_from_debezium(letter), rows, err);
}

static bool read_change(struct decoder *decoder, const rd_kafka_message_t *message,
                        struct batch_builder *rows, struct error *err)
{
    struct str payload = {message->payload, message->len};
    struct change change;

    decoder->follows_delete = false;
    if (decoder->avro ? !registry_decode_change(decoder->avro, payload, &rows->root, &change, err)
                      : !json_decode_change(decoder->json, payload, &rows->root, &change, err))
        return false;
    if (change.op == 't')
        return fail_row(err, "the table was truncated, which a stream of rows cannot express");
    if (change.op == 'm') {
        node_count_dropped(decoder->node, 1, "logical decoding message, which has no row");
        return true;
    }
    if (!change.has_row && !read_key(decoder, message, &rows->root, err))
        return with_context(err, "the delete has no \"before\", and its key is of no use");
    if (!end_row(decoder, message, op_from_debezium(change.op), rows, err))
        return false;
    if (change.op == OP_DELETE) {
        buf_clear(&decoder->deleted_key);
        buf_add(&decoder->deleted_key, message->key, message->key_len);
        decoder->follows_delete = !decoder->deleted_key.overflowed;
    }
    return true;
}

static bool read_tombstone(struct decoder *decoder, const rd_kafka_message_t *message,
                           struct batch_builder *rows, struct error *err)
{
    struct str key = {message->key, message->key_len};
    char why[sizeof(err->message) + 64];

    if (decoder->follows_delete && str_equal(key, buf_str(&decoder->deleted_key)))
        return true;
    if (decoder->tombstones == TOMBSTONES_SKIP) {
        node_count_dropped(decoder->node, 1, "tombstone");
        return true;
    }
    if (read_key(decoder, message, &rows->root, err))
        return end_row(decoder, message, OP_DELETE, rows, err);
    if (err->class != ERROR_BAD_ROW || decoder->tombstones == TOMBSTONES_STRICT)
        return with_context(err, "the tombstone's key");
    batch_builder_abandon_row(rows);
    snprintf(why, sizeof(why), "tombstone, whose key is of no use: %s", err->message);
    node_count_dropped(decoder->node, 1, why);
    return true;
}

bool decoder_read(struct decoder *decoder, const rd_kafka_message_t *message,
                  struct batch_builder *rows, struct error *err)
{
    if (UNLIKELY(!message->payload))
        return read_tombstone(decoder, message, rows, err);
    if (message->len == 0)
        return fail_row(err, "the message is empty");
    if (message->len > ROW_MAX_BYTES)
        return fail_row(err, "the message is larger than %zu MiB", ROW_MAX_BYTES / MIB);
    return decoder->envelope == ENVELOPE_NONE ? read_plain(decoder, message, rows, err)
                                              : read_change(decoder, message, rows, err);
}

bool decoder_is_outdated(const struct decoder *decoder)
{
    return decoder->avro && registry_decoder_is_outdated(decoder->avro);
}

void decoder_destroy(struct decoder *decoder)
{
    registry_decoder_free(decoder->avro);
    json_decoder_free(decoder->json);
    buf_free(&decoder->deleted_key);
}
