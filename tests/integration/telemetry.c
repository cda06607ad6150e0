/* The node key `telemetry`. */
#include "tests/support/admin.h"

static struct process *start(const char *source, const char *sink)
{
    test_write_file("in/rows.csv",
                    "at,secs,name\n2026-01-02T03:04:05,60,a\n,120,b\n2026-01-01,,c\n");
    configure("RECORD_BATCH_SIZE", "1");
    return start_pipeline(test_printf("sources: {rows: {type: file, path: in, format: csv,"
                                      " mode: {poll_interval: 1s}, telemetry: %s,"
                                      " schema: {at: timestamp, secs: int64, name: string}}}\n"
                                      "sinks: {out: {from: rows, type: blackhole, telemetry: %s}}",
                                      source, sink));
}

TEST(a_nodes_metrics_have_its_labels_and_its_newest_event_time)
{
    struct process *worker = start("{labels: {team: data}, event_time: {column: at}}",
                                   "{event_time: {column: secs, unit: seconds}}");

    wait_on(worker, metric_of(worker, "output_rows_total", "id=out") == 3);
    ck_assert(metric_of(worker, "output_rows_total", "team=data") == 3);
    ck_assert(metric_of(worker, "event_time_watermark", "id=rows team=data") == 1767323045000);
    ck_assert(metric_of(worker, "event_time_watermark", "id=out") == 120000);
    ck_assert(metric_of(worker, "event_time_lag_seconds_count", "id=out") == 2);
    ck_assert(metric_of(worker, "event_time_lag_seconds_sum", "id=out") > 2 * 1.7e9);
    assert_stop(worker, SIGTERM, EXIT_DONE);
}

static const struct {
    const char *telemetry, *problem;
} mistakes[] = {
    {"{label: {}}", "did you mean \"labels\""},
    {"{labels: {topic: a}}", "reserved"},
    {"{labels: {__a: b}}", "not a label's name"},
    {"{labels: {a: \"b\\nc\"}}", "one line"},
    {"{event_time: {column: when}}", "no column \"when\""},
    {"{event_time: {column: name}}", "not a timestamp"},
    {"{event_time: {column: secs}}", "needs a \"unit\""},
};

TEST_EACH(its_mistakes_are_named, mistakes)
{
    assert_contains(process_err(assert_exit(start(row->telemetry, "null"), EXIT_FAILED)),
                    "pipeline.yaml:1:", "telemetry", row->problem);
}
