/* The fields are those of opentelemetry/proto/metrics/v1/metrics.proto and what it imports. */
#include "worker/admin/otlp_message.h"

#include "common/doc.h"
#include "worker/admin/otlp_wire.h"

#define NS_PER_MS 1000000

enum temporality {
    TEMPORALITY_DELTA = 1,
    TEMPORALITY_CUMULATIVE = 2,
};

/* Times leave in milliseconds. */
static double in_unit(const struct family_reading *family, int64_t value)
{
    return (double)value / (family->unit == UNIT_NONE ? 1 : 1000);
}

static void write_attributes(struct wire *wire, unsigned number, const struct metric_label *labels)
{
    wire_open_messages(wire, WIRE_FIELD(number, "attributes"));
    for (; labels->name; labels++) {
        wire_open(wire, WIRE_ITEM);
        wire_text(wire, WIRE_FIELD(1, "key"), labels->name);
        wire_open(wire, WIRE_FIELD(2, "value"));
        wire_text(wire, WIRE_FIELD(1, "stringValue"), labels->value);
        wire_close(wire);
        wire_close(wire);
    }
    wire_close(wire);
}

static void write_number(struct wire *wire, const struct family_reading *family,
                         const struct series_reading *series)
{
    if (family->unit == UNIT_NONE)
        wire_fixed64(wire, WIRE_FIELD(6, "asInt"), series->value);
    else
        wire_double(wire, WIRE_FIELD(4, "asDouble"), in_unit(family, series->value));
    write_attributes(wire, 7, series->labels);
}

static void write_histogram(struct wire *wire, const struct family_reading *family,
                            const struct series_reading *series)
{
    int64_t count = 0;

    wire_open_numbers(wire, WIRE_FIELD(6, "bucketCounts"));
    for (size_t i = 0; i <= SERIES_BOUNDS; i++) {
        wire_fixed64(wire, WIRE_ITEM, series->counts[i]);
        count += series->counts[i];
    }
    wire_close(wire);
    wire_open_numbers(wire, WIRE_FIELD(7, "explicitBounds"));
    for (size_t i = 0; i < SERIES_BOUNDS; i++)
        wire_double(wire, WIRE_ITEM, in_unit(family, family->bounds[i]));
    wire_close(wire);
    wire_fixed64(wire, WIRE_FIELD(4, "count"), count);

    /* A sum may have been read a moment after its counts, and must be 0 where they are. */
    wire_double(wire, WIRE_FIELD(5, "sum"), count > 0 ? in_unit(family, series->value) : 0);
    write_attributes(wire, 9, series->labels);
}

static void write_points(struct wire *wire, const struct family_reading *family, int64_t start,
                         int64_t time)
{
    wire_open_messages(wire, WIRE_FIELD(1, "dataPoints"));
    for (size_t i = 0; i < family->count; i++) {
        wire_open(wire, WIRE_ITEM);
        wire_fixed64(wire, WIRE_FIELD(2, "startTimeUnixNano"), start * NS_PER_MS);
        wire_fixed64(wire, WIRE_FIELD(3, "timeUnixNano"), time * NS_PER_MS);
        if (family->metric.type == METRIC_HISTOGRAM)
            write_histogram(wire, family, &family->series[i]);
        else
            write_number(wire, family, &family->series[i]);
        wire_close(wire);
    }
    wire_close(wire);
}

static void write_metric(struct wire *wire, const struct otlp_request *request,
                         const struct family_reading *family)
{
    static const struct wire_field data[] = {
        [METRIC_GAUGE] = {5, "gauge"},
        [METRIC_COUNTER] = {7, "sum"},
        [METRIC_HISTOGRAM] = {9, "histogram"},
    };
    const struct metric *metric = &family->metric;
    bool is_delta = metric->name == request->delta_name;

    wire_open(wire, WIRE_ITEM);
    wire_text(wire, WIRE_FIELD(1, "name"), metric->name);
    wire_text(wire, WIRE_FIELD(2, "description"), metric->help);
    if (family->unit != UNIT_NONE)
        wire_text(wire, WIRE_FIELD(3, "unit"), "ms");
    wire_open(wire, data[metric->type]);
    write_points(wire, family, is_delta ? request->delta_start : request->start, request->time);
    if (metric->type != METRIC_GAUGE)
        wire_enum(wire, WIRE_FIELD(2, "aggregationTemporality"),
                  is_delta ? TEMPORALITY_DELTA : TEMPORALITY_CUMULATIVE);
    if (metric->type == METRIC_COUNTER)
        wire_true(wire, WIRE_FIELD(3, "isMonotonic"));
    wire_close(wire);
    wire_close(wire);
}

static void write_scope(struct wire *wire, const struct otlp_request *request)
{
    wire_open(wire, WIRE_ITEM);
    wire_open(wire, WIRE_FIELD(1, "scope"));
    wire_text(wire, WIRE_FIELD(1, "name"), "runnel");
    wire_text(wire, WIRE_FIELD(2, "version"), RUNNEL_VERSION);
    wire_close(wire);
    wire_open_messages(wire, WIRE_FIELD(2, "metrics"));
    for (size_t i = 0; i < request->reading.count; i++)
        write_metric(wire, request, &request->reading.families[i]);
    wire_close(wire);
    wire_close(wire);
}

void otlp_write_request(struct buf *out, const struct otlp_request *request)
{
    struct wire wire = {.out = out, .is_json = request->is_json};

    wire_open(&wire, WIRE_ITEM);
    wire_open_messages(&wire, WIRE_FIELD(1, "resourceMetrics"));
    wire_open(&wire, WIRE_ITEM);
    wire_open(&wire, WIRE_FIELD(1, "resource"));
    write_attributes(&wire, 1, request->resource);
    wire_close(&wire);
    wire_open_messages(&wire, WIRE_FIELD(2, "scopeMetrics"));
    write_scope(&wire, request);
    while (wire.depth > 0)
        wire_close(&wire);
}

/* The count is the first field of the first field, and is left out when it is 0. */
static bool protobuf_has_rejected(struct str body)
{
    size_t at = 1;

    if (!str_starts_with(body, "\x0a"))
        return false;
    while (at < body.size && (body.data[at] & 0x80))
        at++;
    return at + 2 < body.size && body.data[at + 1] == 0x08 && body.data[at + 2] != 0;
}

bool otlp_reply_is_partial(struct str body, bool is_json)
{
    struct arena arena = {0};
    struct error ignored;
    int64_t rejected;

    if (!is_json)
        return protobuf_has_rejected(body);

    const struct doc *partial = doc_get(doc_parse_json(&arena, body, &ignored), "partialSuccess");
    bool is_partial = doc_get_int(partial, "rejectedDataPoints", &rejected) && rejected > 0;
    arena_free(&arena);
    return is_partial;
}
