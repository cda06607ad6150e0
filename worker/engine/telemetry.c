#include "worker/engine/telemetry.h"

#include "common/http.h"
#include "worker/engine/metrics.h"
#include "worker/engine/node.h"

/* The year 10000. Times are held to this, so that no sum or difference of them overflows. */
#define MAX_TIME_MS 253402300800000

struct written {
    const struct doc *labels;
    struct event_time {
        const char *column;
        int unit;
    } event_time;
};

#define NO_UNIT (-1)

static const struct option_def event_time_options[] = {
    {OPTION(struct event_time, column, OPTION_TEXT), "a timestamp or an integer", .required = true},
    {OPTION(struct event_time, unit, OPTION_CHOICE), "what an integer counts since 1970",
     CHOICES("seconds", "milliseconds", "microseconds")},
    {0},
};

static const struct option_def options[] = {
    {OPTION(struct written, event_time, OPTION_BLOCK), "the column that says when a row happened",
     .block = event_time_options},
    {OPTION(struct written, labels, OPTION_DOC), "a map of names to texts"},
    {0},
};

/* --- Labels --- */

/* The keys that say what a node works on, and the labels that they become. */
static const struct {
    const char *key, *label;
} subjects[] = {
    {"topic", "topic"}, {"table", "table"}, {"table_name", "table"},  {"agg_table", "table"},
    {"url", "url"},     {"path", "path"},   {"language", "language"}, {"backend_type", "type"},
};

/* Past a URL's origin there may be a password or a token. */
static const char *without_secrets(struct arena *arena, const char *label, const char *text)
{
    struct http_url url;
    struct error err;

    if (http_url_parse(arena, text, &url, &err))
        return url.origin;
    return text_equal(label, "url") || (strstr(text, "://") && strchr(text, '@')) ? NULL : text;
}

static const char *find_subject(struct node *node, const char *key, const char *label)
{
    const struct option_def *def = options_find(node->type->options, key);
    const char *text = NULL;

    if (!def || def->secret)
        return NULL;

    const void *value = (const char *)node->self + def->offset;
    if (def->type == OPTION_CHOICE && (def->fallback || doc_get(node->spec->body, key)))
        text = def->choices[*(const int *)value];
    else if (def->type == OPTION_TEXT && doc_get(node->spec->body, key)) /* not from a secret */
        text = *(const char *const *)value;
    return text ? without_secrets(&node->arena, label, text) : NULL;
}

static void add_label(struct node *node, size_t *count, const char *name, const char *value)
{
    char *copy = arena_strndup(&node->arena, value, strnlen(value, LABEL_MAX_SIZE));

    text_make_printable(copy);
    *ARENA_PUSH(&node->arena, node->telemetry.labels, *count) = (struct metric_label){name, copy};
}

static void set_labels(struct node *node, const struct doc *written)
{
    size_t count = 0;

    add_label(node, &count, "id", node->name);
    add_label(node, &count, "topology_node_type", role_names[node->type->role]);
    add_label(node, &count, "operator_type", node->type->name);
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        const char *subject = find_subject(node, subjects[i].key, subjects[i].label);

        if (subject) {
            add_label(node, &count, subjects[i].label, subject);
            break;
        }
    }
    for (size_t i = 0; i < doc_count(written); i++)
        add_label(node, &count, written->entries[i].key, doc_text(written->entries[i].value));
    *ARENA_PUSH(&node->arena, node->telemetry.labels, count) = (struct metric_label){0};
}

static bool check_labels(const struct doc *labels, struct error *err)
{
    if (labels && (labels->kind != DOC_MAP || labels->count > LABELS_MAX))
        return fail_at(err, labels->place, "\"labels\" must be a map of at most %d", LABELS_MAX);
    for (size_t i = 0; i < doc_count(labels); i++)
        if (!metrics_check_label(labels->entries[i].key, doc_text(labels->entries[i].value), err))
            return with_place(err, labels->entries[i].place);
    return true;
}

static bool blame(const struct node *node, struct error *err)
{
    return with_context(err, "telemetry") || with_place(err, node_place(node, "telemetry"));
}

bool telemetry_configure(struct node *node, struct error *err)
{
    struct written written = {.event_time.unit = NO_UNIT};

    if (!options_apply(options, &written, node->options.telemetry, err) ||
        !check_labels(written.labels, err))
        return blame(node, err);
    set_labels(node, written.labels);
    node->telemetry.column_name = written.event_time.column;
    node->telemetry.unit = written.event_time.unit;
    return true;
}

/* --- Event time --- */

static bool find_event_time(struct telemetry *telemetry, const struct field *schema,
                            struct error *err)
{
    telemetry->column = field_find(schema, str_from(telemetry->column_name));
    if (telemetry->column == NO_FIELD)
        return fail(err, "there is no column \"%s\"", telemetry->column_name);

    const struct field *field = telemetry->time = &schema->children[telemetry->column];
    telemetry->scale = field->type == TYPE_TIMESTAMP ? field->scale : 3 * telemetry->unit;
    if (field->type == TYPE_TIMESTAMP)
        return true;
    if (field->type < TYPE_INT8 || field->type > TYPE_UINT64)
        return fail(err, "the column \"%s\" is %s, not a timestamp or an integer", field->name,
                    field_type_name(field).text);
    return telemetry->unit != NO_UNIT ||
           fail(err, "the column \"%s\" is an integer, so it needs a \"unit\"", field->name);
}

bool telemetry_plan(struct node *node, struct error *err)
{
    return !node->telemetry.column_name ||
           find_event_time(&node->telemetry, node_shown_schema(node), err) || blame(node, err);
}

bool telemetry_find_newest(const struct telemetry *telemetry, const struct batch *batch,
                           int64_t *ms)
{
    if (!telemetry->time)
        return false;

    const struct ArrowArray *times = batch_column(batch, telemetry->column);
    int64_t newest = INT64_MIN;
    for (size_t row = 0; row < batch_rows(batch); row++)
        if (!array_is_null(times, row))
            newest = MAX(newest, array_int(telemetry->time, times, row));
    if (newest == INT64_MIN)
        return false;

    for (int scale = telemetry->scale; scale > 3; scale -= 3)
        newest /= 1000;
    newest = MIN(MAX(newest, -MAX_TIME_MS), MAX_TIME_MS) * (telemetry->scale == 0 ? 1000 : 1);
    *ms = MIN(MAX(newest, -MAX_TIME_MS), MAX_TIME_MS);
    return true;
}
