/* A source that counts from 1, and after a restart goes on from its last checkpoint. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "arrays.h"

#define MAX_TEXT_SIZE 32

struct counter {
    int64_t count, rows_per_second;
    int64_t last; /* the last id emitted */
    int64_t started_at, started_from;
};

static int64_t milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool counter_configure(struct runnel_host *host)
{
    const struct counter *counter = host->self;

    host->is_bounded = counter->count > 0;
    return true;
}

static bool counter_plan(struct runnel_host *host, const struct ArrowSchema *input,
                         struct ArrowSchema *output)
{
    struct ArrowSchema *columns = make_schema(output, 3);

    (void)input;
    columns[0] = column_of("id", "l");
    columns[1] = column_of("name", "u");
    columns[2] = column_of("amount", "g");
    host->primary_key = "id";
    return true;
}

static bool counter_open(struct runnel_host *host)
{
    struct counter *counter = host->self;
    const char *last;

    if (!host->get_state(host, "last", &last))
        return false;
    if (last) {
        char *end;

        counter->last = strtoll(last, &end, 10);
        if (end == last || *end || counter->last < 0)
            return host->fail(host, RUNNEL_FATAL, "the stored position \"%s\" is no id", last);
        host->log(host, RUNNEL_INFO, "resuming after id %s", last);
    }
    counter->started_at = milliseconds();
    counter->started_from = counter->last;
    return true;
}

static void make_rows(struct ArrowArray *batch, int64_t first, int64_t rows)
{
    make_batch(batch, rows, 3);
    make_texts(batch->children[1], rows, rows * MAX_TEXT_SIZE);

    int64_t *ids = make_numbers(batch->children[0], rows, sizeof(*ids));
    double *amounts = make_numbers(batch->children[2], rows, sizeof(*amounts));

    for (int64_t row = 0; row < rows; row++) {
        char name[MAX_TEXT_SIZE];

        ids[row] = first + row;
        amounts[row] = (double)ids[row] / 2;
        set_text(batch->children[1], row, name,
                 snprintf(name, sizeof(name), "row %" PRId64, ids[row]));
    }
}

/* The last id that may be emitted by now. */
static int64_t due(const struct counter *counter)
{
    int64_t end = counter->count > 0 ? counter->count : INT64_MAX;
    int64_t paced = counter->started_from +
                    (milliseconds() - counter->started_at) * counter->rows_per_second / 1000;

    return counter->rows_per_second > 0 && paced < end ? paced : end;
}

static bool counter_read(struct runnel_host *host, enum runnel_next *next)
{
    struct counter *counter = host->self;
    int64_t ready = due(counter) - counter->last;
    int64_t rows = ready < host->batch_size ? ready : host->batch_size;

    if (rows > 0) {
        struct ArrowArray batch;

        make_rows(&batch, counter->last + 1, rows);
        if (!host->emit(host, &batch))
            return false;
        counter->last += rows;
    }
    if (counter->count > 0 && counter->last >= counter->count) {
        *next = RUNNEL_END;
    } else if (rows == ready) {
        *next = RUNNEL_IDLE;
        host->wake_after(host, counter->rows_per_second >= 50 ? 20 : 200);
    }
    return true;
}

static bool counter_mark(struct runnel_host *host)
{
    const struct counter *counter = host->self;
    char last[MAX_TEXT_SIZE];

    snprintf(last, sizeof(last), "%" PRId64, counter->last);
    return host->put_state(host, "last", last);
}

static const struct runnel_option options[] = {
    {RUNNEL_OPTION(struct counter, count, RUNNEL_INT, "the last id; without it there is no end"),
     .min = 1, .max = INT64_MAX},
    {RUNNEL_OPTION(struct counter, rows_per_second, RUNNEL_INT, "the pace; without it, full speed"),
     .min = 1, .max = 10000000},
    {0},
};

static const struct runnel_extension counter_source = {
    .name = "counter",
    .kind = RUNNEL_SOURCE,
    .size = sizeof(struct counter),
    .options = options,
    .has_state = true,
    .configure = counter_configure,
    .plan = counter_plan,
    .open = counter_open,
    .read = counter_read,
    .mark = counter_mark,
};

RUNNEL_PLUGIN(&counter_source)
