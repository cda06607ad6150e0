#include "common/prometheus.h"

#include <inttypes.h>
#include <stdio.h>

static const int64_t bounds_ms[HISTOGRAM_BOUNDS] = {1,   5,   10,   25,   50,    100,
                                                    250, 500, 1000, 2500, 10000, 30000};

void histogram_observe(struct histogram *histogram, int64_t ms)
{
    size_t bucket = 0;

    while (bucket < HISTOGRAM_BOUNDS && ms > bounds_ms[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_ms += ms;
}

/* The format has an escape for a quote in a label's value, but none in a help text. */
static void add_escaped(struct buf *out, const char *text, bool is_quoted)
{
    for (; *text; text++) {
        if (*text == '\\' || *text == '\n' || (*text == '"' && is_quoted))
            buf_add_char(out, '\\');
        buf_add(out, *text == '\n' ? "n" : text, 1);
    }
}

void prometheus_describe(struct buf *out, const struct metric *metric)
{
    static const char *const type_names[] = {"counter", "gauge", "histogram"};

    buf_printf(out, "# HELP %s ", metric->name);
    add_escaped(out, metric->help, false);
    buf_printf(out, "\n# TYPE %s %s\n", metric->name, type_names[metric->type]);
}

struct decimal {
    char text[48];
};

static struct decimal decimal(int64_t value, int decimals)
{
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value, one = 1;
    struct decimal number;

    for (; decimals > 0 && magnitude % 10 == 0; decimals--)
        magnitude /= 10;
    for (int i = 0; i < decimals; i++)
        one *= 10;
    /* With a precision of 0, a zero has no digits. */
    snprintf(number.text, sizeof(number.text), "%s%" PRIu64 "%s%.*" PRIu64, value < 0 ? "-" : "",
             magnitude / one, decimals > 0 ? "." : "", MIN(decimals, 18), magnitude % one);
    return number;
}

/* `bound` is a bucket's label "le", or NULL. */
static void add_line(struct buf *out, const struct metric *metric, const char *suffix,
                     const struct metric_label *labels, const char *bound, struct decimal value)
{
    char separator = '{';

    buf_add_text(out, metric->name);
    buf_add_text(out, suffix);
    for (; labels && labels->name; labels++, separator = ',') {
        buf_add_char(out, separator);
        buf_add_text(out, labels->name);
        buf_add_text(out, "=\"");
        add_escaped(out, labels->value, true);
        buf_add_char(out, '"');
    }
    if (bound)
        buf_printf(out, "%cle=\"%s\"", separator, bound);
    buf_printf(out, "%s %s\n", bound || separator == ',' ? "}" : "", value.text);
}

void prometheus_decimal(struct buf *out, const struct metric *metric,
                        const struct metric_label *labels, int64_t value, int decimals)
{
    add_line(out, metric, "", labels, NULL, decimal(value, decimals));
}

void prometheus_sample(struct buf *out, const struct metric *metric,
                       const struct metric_label *labels, int64_t value)
{
    prometheus_decimal(out, metric, labels, value, 0);
}

void prometheus_buckets(struct buf *out, const struct metric *metric,
                        const struct metric_label *labels, const struct buckets *buckets)
{
    int64_t count = 0;

    for (size_t i = 0; i <= buckets->bound_count; i++) {
        struct decimal bound = i < buckets->bound_count
                                   ? decimal(buckets->bounds[i], buckets->decimals)
                                   : (struct decimal){"+Inf"};

        count += buckets->counts[i];
        add_line(out, metric, "_bucket", labels, bound.text, decimal(count, 0));
    }
    add_line(out, metric, "_sum", labels, NULL, decimal(buckets->sum, buckets->decimals));
    add_line(out, metric, "_count", labels, NULL, decimal(count, 0));
}

void prometheus_histogram(struct buf *out, const struct metric *metric,
                          const struct histogram *histogram)
{
    const struct buckets buckets = {bounds_ms, histogram->counts, HISTOGRAM_BOUNDS,
                                    histogram->sum_ms, 3};

    prometheus_buckets(out, metric, NULL, &buckets);
}
