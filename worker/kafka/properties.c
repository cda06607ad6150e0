#include "worker/kafka/properties.h"

#include <fnmatch.h>

#define LOSES_ROWS "could lose or reorder rows"
#define RUNS_CODE  "loads code or runs a command"
#define HAS_KEY    "has a key of its own"

/* Each alias is here too. Addresses have to be keys, so that the engine can guard the secrets. */
static const struct refusal {
    const char *pattern, *reason, *key;
} refusals[] = {
    {"acks", LOSES_ROWS, NULL},
    {"request.required.acks", LOSES_ROWS, NULL},
    {"enable.idempotence", LOSES_ROWS, NULL},
    {"enable.gapless.guarantee", "would keep a bad row from being set aside", NULL},
    {"queuing.strategy", LOSES_ROWS, NULL},
    {"transactional.id", LOSES_ROWS, NULL},
    {"delivery.report.only.error", LOSES_ROWS, NULL},
    {"enable.auto.commit", LOSES_ROWS, NULL},
    {"auto.commit.enable", LOSES_ROWS, NULL},
    {"enable.auto.offset.store", LOSES_ROWS, NULL},
    {"offset.store.*", LOSES_ROWS, NULL},
    {"auto.offset.reset", LOSES_ROWS, "on_missing_offset"},
    {"enable.partition.eof", LOSES_ROWS, NULL},
    {"test.mock.*", LOSES_ROWS, NULL},

    {"plugin.library.paths", RUNS_CODE, NULL},
    {"sasl.kerberos.*", RUNS_CODE, NULL},
    {"ssl.engine.*", RUNS_CODE, NULL},
    {"ssl.providers", RUNS_CODE, NULL},
    {"internal.termination.signal", "would send the worker a signal", NULL},

    {"bootstrap.servers", HAS_KEY, "brokers"},
    {"metadata.broker.list", HAS_KEY, "brokers"},
    {"security.protocol", HAS_KEY, "security_protocol"},
    {"sasl.mechanism*", HAS_KEY, "sasl_mechanism"},
    {"sasl.username", HAS_KEY, "sasl_username"},
    {"sasl.password", HAS_KEY, "sasl_password"},
    {"group.id", HAS_KEY, "consumer_group_id"},
    {"partitioner", HAS_KEY, "partitioner"},
};

bool kafka_property_set(rd_kafka_conf_t *conf, const char *name, const char *value,
                        struct error *err)
{
    char reason[512];
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, value, reason, sizeof(reason));

    if (result == RD_KAFKA_CONF_UNKNOWN)
        return fail(err, "librdkafka has no property \"%s\"", name);
    return result == RD_KAFKA_CONF_OK ||
           fail(err, "the property \"%s\" cannot have that value", name) ||
           with_hint(err, "librdkafka's CONFIGURATION.md lists those that it can");
}

int64_t kafka_property_int(const rd_kafka_conf_t *conf, const char *name)
{
    char text[24];
    size_t size = sizeof(text);
    int64_t value;

    if (rd_kafka_conf_get(conf, name, text, &size) || !parse_int64(str_from(text), &value))
        return 0;
    return value;
}

static bool check_allowed(const char *name, struct error *err)
{
    /* librdkafka also takes a topic's properties with this prefix. */
    const char *bare = text_starts_with(name, "topic.") ? name + strlen("topic.") : name;

    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        const struct refusal *refusal = &refusals[i];

        if (fnmatch(refusal->pattern, bare, 0) != 0)
            continue;
        error_set(err, ERROR_FATAL, "the property \"%s\" is not allowed, because it %s", name,
                  refusal->reason);
        if (refusal->key)
            error_hint(err, "set \"%s\" instead", refusal->key);
        return false;
    }
    return true;
}

static bool apply(struct arena *arena, struct str written, const char *value, rd_kafka_conf_t *conf,
                  struct error *err)
{
    char *name = arena_strndup(arena, written.data, written.size);

    /* What is no name at all may be a stray line of a secret. */
    if (!name[0] || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789._")])
        return fail(err, "a property's name is in lower case, such as fetch.max.bytes");
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '.';
    return check_allowed(name, err) && kafka_property_set(conf, name, value, err);
}

static bool apply_lines(struct arena *arena, const struct doc *text, rd_kafka_conf_t *conf,
                        struct error *err)
{
    struct str rest = {text->text, text->size}, line, name;

    for (size_t number = 1; str_split(&rest, '\n', &line); number++) {
        line = str_trim(line);
        if (line.size == 0 || line.data[0] == '#')
            continue;
        if (!memchr(line.data, '=', line.size) || !str_split(&line, '=', &name))
            return fail(err, "line %zu is not NAME=VALUE", number);
        line = str_trim(line);
        if (!apply(arena, str_trim(name), arena_strndup(arena, line.data, line.size), conf, err))
            return with_context(err, "line %zu", number);
    }
    return true;
}

static bool apply_map(struct arena *arena, const struct doc *map, rd_kafka_conf_t *conf,
                      struct error *err)
{
    for (size_t i = 0; i < map->count; i++) {
        const struct doc_entry *entry = &map->entries[i];
        const char *value = doc_text(entry->value);

        if (doc_is_set(entry->value) && !value)
            return fail_at(err, entry->value->place, "\"%s\" must be a single value, not %s",
                           entry->key, doc_describe(entry->value));
        if (value && !apply(arena, str_from(entry->key), value, conf, err))
            return with_place(err, entry->place.file ? entry->place : entry->value->place);
    }
    return true;
}

bool kafka_properties_apply(const struct doc *properties, rd_kafka_conf_t *conf, struct error *err)
{
    struct arena arena = {0};
    bool ok;

    if (!doc_is_set(properties))
        return true;
    if (properties->kind == DOC_MAP)
        ok = apply_map(&arena, properties, conf, err);
    else if (properties->kind == DOC_STRING)
        ok = apply_lines(&arena, properties, conf, err);
    else
        ok = fail(err, "expected a map or lines of NAME=VALUE, not %s", doc_describe(properties));
    arena_free(&arena);
    return ok || with_context(err, "properties") || with_place(err, properties->place);
}
