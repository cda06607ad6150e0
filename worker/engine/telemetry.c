#include "worker/engine/telemetry.h"

#include <inttypes.h>

#include "common/log.h"
#include "worker/engine/metrics.h"
#include "worker/engine/node.h"
#include "worker/formats/calendar.h"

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

static bool plan_labels(struct node *node, const struct doc *labels, struct error *err)
{
    struct buf json = BUF(64 * KIB);

    if (labels && (labels->kind != DOC_MAP || labels->count > LABELS_MAX))
        return fail_at(err, labels->place, "\"labels\" must be a map of at most %d", LABELS_MAX);
    for (size_t i = 0; i < doc_count(labels); i++)
        if (!metrics_check_label(labels->entries[i].key, doc_text(labels->entries[i].value), err))
            return with_place(err, labels->entries[i].place);
    if (labels)
        doc_write_json(&json, labels);
    node->telemetry.labels = arena_strdup(&node->arena, labels ? buf_text(&json) : "{}");
    buf_free(&json);
    return true;
}

static bool plan_event_time(struct node *node, const struct event_time *written, struct error *err)
{
    struct telemetry *telemetry = &node->telemetry;

    telemetry->column = field_find(node->schema, str_from(written->column));
    if (telemetry->column == NO_FIELD)
        return fail(err, "there is no column \"%s\"", written->column);

    const struct field *field = telemetry->time = &node->schema->children[telemetry->column];
    telemetry->scale = field->type == TYPE_TIMESTAMP ? field->scale : 3 * written->unit;
    if (field->type == TYPE_TIMESTAMP)
        return true;
    if (field->type < TYPE_INT8 || field->type > TYPE_UINT64)
        return fail(err, "the column \"%s\" is %s, not a timestamp or an integer", field->name,
                    field_type_name(field).text);
    return written->unit != NO_UNIT ||
           fail(err, "the column \"%s\" is an integer, so it needs a \"unit\"", field->name);
}

bool telemetry_plan(struct node *node, struct error *err)
{
    struct written written = {.event_time.unit = NO_UNIT};

    if (!node->options.telemetry ||
        (options_apply(options, &written, node->options.telemetry, err) &&
         plan_labels(node, written.labels, err) &&
         (!written.event_time.column || plan_event_time(node, &written.event_time, err))))
        return true;
    return with_context(err, "telemetry") || with_place(err, node_place(node, "telemetry"));
}

void telemetry_observe(struct telemetry *telemetry, const struct batch *batch)
{
    telemetry->rows += (int64_t)batch_rows(batch);
    if (!telemetry->time)
        return;

    const struct ArrowArray *times = batch_column(batch, telemetry->column);
    for (size_t row = 0; row < batch_rows(batch); row++) {
        if (array_is_null(times, row))
            continue;
        int64_t time = array_int(telemetry->time, times, row);
        if (!telemetry->has_newest || time > telemetry->newest)
            telemetry->newest = time;
        telemetry->has_newest = true;
    }
}

void telemetry_report(struct telemetry *telemetry, const char *node)
{
    struct buf newest = BUF(128);

    if (telemetry->has_newest) {
        buf_add_text(&newest, ", up to the event time ");
        timestamp_format(&newest, telemetry->newest, telemetry->scale);
    }
    if (telemetry->labels && telemetry->rows > 0)
        log_info("node \"%s\" %s: %" PRId64 " rows%s", node, telemetry->labels, telemetry->rows,
                 buf_text(&newest));
    telemetry->rows = 0;
    telemetry->has_newest = false;
    buf_free(&newest);
}
