#include "worker/engine/metrics.h"

#include <ctype.h>

#include "common/log.h"
#include "worker/engine/pipeline.h"

#define MAX_NAME_SIZE 128

#define MAX_SUM (INT64_MAX / 2) /* of a histogram; years of lag on each batch get there */

static const int64_t bounds_by_unit[][SERIES_BOUNDS] = {
    [UNIT_NONE] = {1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 100000, 1000000},
    [UNIT_MICROSECONDS] = {100, 1000, 5000, 10000, 25000, 50000, 100000, 250000, 500000, 1000000,
                           2500000, 10000000, 60000000, 600000000, 3600000000},
};

struct series {
    size_t id;
    uint64_t hash; /* of its labels */
    const struct metric_label *labels;
    const int64_t *bounds;
    _Atomic int64_t value;
    _Atomic int64_t counts[SERIES_BOUNDS + 1];
};

struct family {
    struct metric metric;
    enum metric_unit unit;
    struct series **series;
    size_t count;
};

void metrics_init(struct metrics *metrics)
{
    *metrics = (struct metrics){0};
    pthread_mutex_init(&metrics->lock, NULL);
    metrics->unread = ARENA_NEW(&metrics->arena, struct series, 1);
    metrics->unread->bounds = bounds_by_unit[UNIT_NONE];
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

static bool is_series_of(const struct series *series, const struct metric_label *labels)
{
    const struct metric_label *own = series->labels;

    for (; labels && labels->name; labels++, own++)
        if (!own->name || !text_equal(own->name, labels->name) ||
            !text_equal(own->value, labels->value))
            return false;
    return !own->name;
}

static uint64_t hash_labels(const struct metric_label *labels)
{
    uint64_t hash = 0;

    for (; labels && labels->name; labels++)
        hash = hash * 31 + text_hash(str_from(labels->value));
    return hash;
}

static const struct metric_label *copy_labels(struct arena *arena,
                                              const struct metric_label *labels)
{
    size_t count = count_labels(labels);
    struct metric_label *copy = ARENA_NEW(arena, struct metric_label, count + 1);

    for (size_t i = 0; i < count; i++)
        copy[i] = (struct metric_label){arena_strdup(arena, labels[i].name),
                                        arena_strdup(arena, labels[i].value)};
    return copy;
}

static struct series *find_or_add(struct metrics *metrics, const struct metric *metric,
                                  enum metric_unit unit, const struct metric_label *labels)
{
    struct family *family = find_family(metrics, metric->name);
    struct arena *arena = &metrics->arena;
    uint64_t hash = hash_labels(labels);

    for (size_t i = 0; family && i < family->count; i++)
        if (family->series[i]->hash == hash && is_series_of(family->series[i], labels))
            return family->series[i];
    if (metrics->series_count++ == METRICS_MAX_SERIES)
        log_warn("there are %d series of metrics, so no more are kept", METRICS_MAX_SERIES);
    if (metrics->series_count > METRICS_MAX_SERIES)
        return metrics->unread;
    if (!family) {
        family = ARENA_PUSH(arena, metrics->families, metrics->family_count);
        family->metric = *metric;
        family->metric.name = arena_strdup(arena, metric->name);
        family->metric.help = arena_strdup(arena, metric->help);
        family->unit = unit;
    }

    struct series *series = ARENA_NEW(arena, struct series, 1);
    series->id = metrics->series_count - 1;
    series->hash = hash;
    series->labels = copy_labels(arena, labels);
    series->bounds = bounds_by_unit[family->unit];
    series->value = metric->type == METRIC_GAUGE ? SERIES_UNSET : 0;
    return *ARENA_PUSH(arena, family->series, family->count) = series;
}

struct series *metrics_series(struct metrics *metrics, const struct metric *metric,
                              enum metric_unit unit, const struct metric_label *labels)
{
    pthread_mutex_lock(&metrics->lock);
    struct series *series = find_or_add(metrics, metric, unit, labels);
    pthread_mutex_unlock(&metrics->lock);
    return series;
}

static bool has_label(const struct metric_label *labels, const char *name)
{
    for (; labels && labels->name; labels++)
        if (text_equal(labels->name, name))
            return true;
    return false;
}

struct series *node_series_in(struct node *node, const struct metric *metric, enum metric_unit unit,
                              const struct metric_label *labels)
{
    struct arena scratch = {0};
    struct metric_label *all = NULL;
    size_t count = 0;

    for (const struct metric_label *label = node->telemetry.labels; label && label->name; label++)
        if (!has_label(labels, label->name))
            *ARENA_PUSH(&scratch, all, count) = *label;
    for (; labels && labels->name; labels++)
        *ARENA_PUSH(&scratch, all, count) = *labels;
    *ARENA_PUSH(&scratch, all, count) = (struct metric_label){0};

    struct series *series = metrics_series(&node->pipeline->metrics, metric, unit, all);
    arena_free(&scratch);
    return series;
}

struct series *node_series(struct node *node, const struct metric *metric,
                           const struct metric_label *labels)
{
    return node_series_in(node, metric,
                          metric->type == METRIC_HISTOGRAM ? UNIT_MICROSECONDS : UNIT_NONE, labels);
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

void series_raise(struct series *gauge, int64_t value)
{
    int64_t old = series_value(gauge);

    while (old < value && !atomic_compare_exchange_weak(&gauge->value, &old, value))
        ;
}

/* Its readers take that for a restart, and an overflow for nonsense. */
static void start_over(struct series *histogram)
{
    series_set(histogram, 0);
    for (size_t i = 0; i < COUNT_OF(histogram->counts); i++)
        histogram->counts[i] = 0;
}

void series_observe(struct series *histogram, int64_t value)
{
    size_t bucket = 0;

    if (UNLIKELY(series_value(histogram) > MAX_SUM))
        start_over(histogram);
    while (bucket < SERIES_BOUNDS && value > histogram->bounds[bucket])
        bucket++;
    atomic_fetch_add_explicit(&histogram->counts[bucket], 1, memory_order_relaxed);
    series_add(histogram, value);
}

int64_t series_value(const struct series *series)
{
    return atomic_load_explicit(&series->value, memory_order_relaxed);
}

/* --- Reading --- */

static struct family_reading read_family(const struct family *family, struct arena *arena)
{
    struct family_reading reading = {
        .metric = family->metric,
        .unit = family->unit,
        .bounds = bounds_by_unit[family->unit],
        .series = ARENA_NEW(arena, struct series_reading, family->count),
    };

    for (size_t i = 0; i < family->count; i++) {
        const struct series *series = family->series[i];
        struct series_reading now = {series->id, series->labels, .value = series_value(series)};

        for (size_t j = 0; j < COUNT_OF(now.counts); j++)
            now.counts[j] = atomic_load_explicit(&series->counts[j], memory_order_relaxed);
        if (now.value != SERIES_UNSET)
            reading.series[reading.count++] = now;
    }
    return reading;
}

struct metrics_reading metrics_read(struct metrics *metrics, struct arena *arena)
{
    struct metrics_reading reading = {0};

    if (metrics->settle)
        metrics->settle(metrics->context);
    pthread_mutex_lock(&metrics->lock);
    for (size_t i = 0; i < metrics->family_count; i++) {
        struct family_reading family = read_family(&metrics->families[i], arena);

        if (family.count > 0)
            *ARENA_PUSH(arena, reading.families, reading.count) = family;
    }
    pthread_mutex_unlock(&metrics->lock);
    return reading;
}
