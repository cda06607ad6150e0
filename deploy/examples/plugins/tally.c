/*
 * A side output that counts a source's rows, as for a bill. The total is stored together with the
 * source's position, so rows that a source of one lane replays after a crash count once.
 */
#include <inttypes.h>
#include <stdio.h>

#include "arrays.h"

struct tally {
    const char *account;
    int64_t total, marked, reported;
    struct runnel_metric *metric;
};

static bool tally_open(struct runnel_host *host)
{
    struct tally *tally = host->self;
    const char *const labels[] = {"account", tally->account, NULL};
    const char *total;

    if (!host->get_state(host, "total", &total))
        return false;
    tally->total = tally->reported = total ? strtoll(total, NULL, 10) : 0;
    tally->metric =
        host->metric(host, RUNNEL_GAUGE, "tally_rows", "Rows that checkpoints cover.", labels);
    return tally->metric;
}

static bool tally_process(struct runnel_host *host, struct ArrowArray *batch)
{
    struct tally *tally = host->self;

    tally->total += batch->length;
    return true;
}

static bool tally_mark(struct runnel_host *host)
{
    struct tally *tally = host->self;
    char total[32];

    tally->marked = tally->total;
    snprintf(total, sizeof(total), "%" PRId64, tally->total);
    return host->put_state(host, "total", total);
}

/* Rows may have come since the marker, so this reports what was marked. */
static bool tally_finalize(struct runnel_host *host)
{
    struct tally *tally = host->self;

    host->set(tally->metric, tally->marked);
    if (tally->marked != tally->reported)
        host->log(host, RUNNEL_INFO, "%s has read %" PRId64 " rows from \"%s\"", tally->account,
                  tally->marked, host->input);
    tally->reported = tally->marked;
    return true;
}

static const struct runnel_option options[] = {
    {RUNNEL_OPTION(struct tally, account, RUNNEL_TEXT, "whose rows they are"),
     .fallback = "default"},
    {0},
};

static const struct runnel_extension tally_side_output = {
    .name = "tally",
    .kind = RUNNEL_SIDE_OUTPUT,
    .size = sizeof(struct tally),
    .options = options,
    .has_state = true,
    .open = tally_open,
    .process = tally_process,
    .mark = tally_mark,
    .finalize = tally_finalize,
};

RUNNEL_PLUGIN(&tally_side_output)
