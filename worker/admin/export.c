#include "worker/admin/export.h"

/* What the dashboards and alerts that people already have look for. */
#define PREFIX "streamling_"

struct label_list {
    struct metric_label *items;
    size_t count;
};

const char *export_text(struct arena *arena, const char *text)
{
    char *copy = arena_strdup(arena, text);

    text_make_printable(copy);
    return copy;
}

/* Of two labels with one name, the first stays. */
static void add_labels(struct arena *arena, struct label_list *list,
                       const struct metric_label *labels)
{
    for (; labels && labels->name; labels++) {
        const char *value = labels->value;
        size_t i = 0;

        while (i < list->count && !text_equal(list->items[i].name, labels->name))
            i++;
        if (i == list->count)
            *ARENA_PUSH(arena, list->items, list->count) = (struct metric_label){
                labels->name, utf8_is_valid(str_from(value)) ? value : export_text(arena, value)};
    }
}

struct metrics_reading export_read(struct metrics *metrics, const struct settings *settings,
                                   const struct metric_label *extra, struct arena *arena)
{
    struct metrics_reading reading = metrics_read(metrics, arena);

    for (size_t i = 0; i < reading.count; i++) {
        struct family_reading *family = &reading.families[i];
        struct metric *metric = &family->metric;

        metric->name = arena_printf(arena, PREFIX "%s", metric->name);
        metric->help = metric->help[0] ? export_text(arena, metric->help) : "A plugin's metric.";
        for (size_t j = 0; j < family->count; j++) {
            struct label_list list = {0};

            add_labels(arena, &list, family->series[j].labels);
            add_labels(arena, &list,
                       METRIC_LABELS({"service_instance_id", settings->application_id}));
            add_labels(arena, &list, settings->open_telemetry_metrics.tags);
            add_labels(arena, &list, extra);
            *ARENA_PUSH(arena, list.items, list.count) = (struct metric_label){0};
            family->series[j].labels = list.items;
        }
    }
    return reading;
}

void export_drop_denied(struct metrics_reading *reading, const struct settings *settings)
{
    const char *pattern = settings->open_telemetry_metrics.denied;
    size_t kept = 0;
    regex_t denied;

    if (!pattern || regcomp(&denied, pattern, METRICS_DENY_FLAGS) != 0)
        return;
    for (size_t i = 0; i < reading->count; i++)
        if (regexec(&denied, reading->families[i].metric.name, 0, NULL, 0) != 0)
            reading->families[kept++] = reading->families[i];
    reading->count = kept;
    regfree(&denied);
}
