#include "worker/engine/metrics.h"

#include <ctype.h>

#include "common/log.h"
#include "worker/engine/pipeline.h"

#define MAX_NAME_SIZE 128

const int64_t series_bounds_us[SERIES_BOUNDS] = {
    100,    500,    1000,    5000,    10000,   25000,    50000,    100000,
    250000, 500000, 1000000, 2500000, 5000000, 10000000, 30000000,
};

void metrics_init(struct metrics *metrics)
{
    *metrics = (struct metrics){0};
    pthread_mutex_init(&metrics->lock, NULL);
}

void metrics_destroy(struct metrics *metrics)
{
    pthread_mutex_destroy(&metrics->lock);
    arena_free(&metrics->arena);
}

/* --- Names --- */

static bool is_name(const char *name)
{
    bool ok = name[0] && !is_digit(name[0]) && !text_starts_with(name, "__");

    for (const char *c = name; *c; c++)
        ok &= isalnum((unsigned char)*c) || *c == '_';
    return ok && strlen(name) <= MAX_NAME_SIZE;
}

static bool refuse_name(const char *name, const char *what, struct error *err)
{
    return fail(err, "\"%.*s\" is not a %s's name", MAX_NAME_SIZE, name, what) ||
           with_hint(err, "use letters, digits and _, and start with no digit and no __");
}

/* Names follow Prometheus's rules, and leave free those that describe a node anyway. */
bool metrics_check_label(const char *name, const char *value, struct error *err)
{
    static const char *const reserved[] = {
        "id",
        "topology_node_type",
        "operator_type",
        "service_instance_id",
        "instance",
        "type",
        "language",
        "topic",
        "table",
        "url",
        "path",
        "le",
    };
    bool is_value = value && strlen(value) <= LABEL_MAX_SIZE && utf8_is_valid(str_from(value));

    for (const char *c = value; c && *c; c++)
        is_value &= !iscntrl((unsigned char)*c);
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (text_equal(name, reserved[i]))
            return fail(err, "the label \"%s\" is reserved", name);
    if (!is_name(name))
        return refuse_name(name, "label", err);
    return is_value ||
           fail(err, "the label \"%s\" must be one line of at most %d bytes", name, LABEL_MAX_SIZE);
}

/* --- Finding a series --- */

static struct family *find_family(const struct metrics *metrics, const char *name)
{
    for (size_t i = 0; i < metrics->family_count; i++)
        if (text_equal(metrics->families[i].metric.name, name))
            return &metrics->families[i];
    return NULL;
}

bool node_check_series(struct node *node, const struct metric *metric,
                       const struct metric_label *labels, struct error *err)
{
    struct metrics *metrics = &node->pipeline->metrics;

    if (!is_name(metric->name))
        return refuse_name(metric->name, "metric", err);
    for (const struct metric_label *label = labels; label && label->name; label++) {
        if (label - labels == LABELS_MAX)
            return fail(err, "a metric can have at most %d labels", LABELS_MAX);
        if (!metrics_check_label(label->name, label->value, err))
            return false;
        for (const struct metric_label *earlier = labels; earlier < label; earlier++)
            if (text_equal(earlier->name, label->name))
                return fail(err, "the label \"%s\" is given twice", label->name);
    }

    pthread_mutex_lock(&metrics->lock);
    const struct family *family = find_family(metrics, metric->name);
    bool agrees = !family || family->metric.type == metric->type;
    pthread_mutex_unlock(&metrics->lock);
    return agrees || fail(err, "\"%s\" is another kind of metric already", metric->name);
}

static size_t count_labels(const struct metric_label *labels)
{
    size_t count = 0;

    while (labels && labels[count].name)
        count++;
    return count;
}

static bool is_series_of(const struct series *series, const char *node,
                         const struct metric_label *labels)
{
    size_t count = count_labels(labels);
    bool is_same = text_equal(series->node, node) && count_labels(series->labels) == count;

    for (size_t i = 0; is_same && i < count; i++)
        is_same = text_equal(series->labels[i].name, labels[i].name) &&
                  text_equal(series->labels[i].value, labels[i].value);
    return is_same;
}

static struct series *new_series(struct arena *arena, const char *node,
                                 const struct metric_label *labels)
{
    struct series *series = ARENA_NEW(arena, struct series, 1);
    size_t count = count_labels(labels);

    series->node = arena_strdup(arena, node);
    series->labels = ARENA_NEW(arena, struct metric_label, count + 1);
    for (size_t i = 0; i < count; i++)
        series->labels[i] = (struct metric_label){arena_strdup(arena, labels[i].name),
                                                  arena_strdup(arena, labels[i].value)};
    return series;
}

static struct series *find_or_add(struct metrics *metrics, const char *node,
                                  const struct metric *metric, const struct metric_label *labels)
{
    struct family *family = find_family(metrics, metric->name);
    struct arena *arena = &metrics->arena;

    for (size_t i = 0; family && i < family->count; i++)
        if (is_series_of(family->series[i], node, labels))
            return family->series[i];
    if (metrics->series_count++ == METRICS_MAX_SERIES)
        log_warn("there are %d series of metrics, so no more are kept", METRICS_MAX_SERIES);
    if (metrics->series_count > METRICS_MAX_SERIES)
        return &metrics->unread;
    if (!family) {
        family = ARENA_PUSH(arena, metrics->families, metrics->family_count);
        family->metric = (struct metric){arena_strdup(arena, metric->name), metric->type,
                                         arena_strdup(arena, metric->help)};
    }
    return *ARENA_PUSH(arena, family->series, family->count) = new_series(arena, node, labels);
}

struct series *node_series(struct node *node, const struct metric *metric,
                           const struct metric_label *labels)
{
    struct metrics *metrics = &node->pipeline->metrics;

    pthread_mutex_lock(&metrics->lock);
    struct series *series = find_or_add(metrics, node->name, metric, labels);
    pthread_mutex_unlock(&metrics->lock);
    return series;
}

/* --- Values --- */

void series_add(struct series *counter, int64_t amount)
{
    atomic_fetch_add_explicit(&counter->value, amount, memory_order_relaxed);
}

void series_set(struct series *gauge, int64_t value)
{
    atomic_store_explicit(&gauge->value, value, memory_order_relaxed);
}

void series_observe(struct series *histogram, int64_t microseconds)
{
    size_t bucket = 0;

    while (bucket < SERIES_BOUNDS && microseconds > series_bounds_us[bucket])
        bucket++;
    atomic_fetch_add_explicit(&histogram->counts[bucket], 1, memory_order_relaxed);
    series_add(histogram, microseconds);
}

void metrics_log(struct metrics *metrics)
{
    struct buf line = BUF(16 * KIB);

    pthread_mutex_lock(&metrics->lock);
    for (size_t i = 0; i < metrics->family_count; i++) {
        const struct family *family = &metrics->families[i];

        for (size_t j = 0; j < family->count; j++) {
            const struct series *series = family->series[j];

            buf_clear(&line);
            prometheus_sample(&line, &family->metric, series->labels, series->value);
            log_debug("node \"%s\": %.*s", series->node, (int)line.size - 1, line.data);
        }
    }
    pthread_mutex_unlock(&metrics->lock);
    buf_free(&line);
}
