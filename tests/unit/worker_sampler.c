/* The budget and the size of samples, and the limits of a histogram. */
#include "tests/support/test.h"
#include "worker/admin/sampler.h"
#include "worker/engine/metrics.h"

struct rig {
    struct board *board;
    struct event doorbell;
    struct board_reader *reader;
    struct sampler *sampler;
};

static const struct node_spec first = {"first", .index = 0}, second = {"second", .index = 1};

static struct rig *rig_new(struct inspect_settings budget)
{
    struct rig *rig = ARENA_NEW(test_arena(), struct rig, 1);

    event_init(&rig->doorbell);
    rig->board = board_create(1);
    rig->reader = board_join(rig->board, NULL, &rig->doorbell);
    rig->sampler = sampler_new(rig->board, "w", 2, budget);
    return rig;
}

static void rig_free(struct rig *rig)
{
    sampler_free(rig->sampler);
    board_leave(rig->reader);
    board_destroy(rig->board);
    event_destroy(&rig->doorbell);
}

/* Each of its columns holds `value`. The first is binary, and the others are text. */
static struct batch *make_batch(size_t rows, size_t columns, struct str value)
{
    struct field schema = {.name = "", .type = TYPE_STRUCT};
    struct batch_builder builder;

    for (size_t i = 0; i < columns; i++)
        field_add(test_arena(), &schema, test_printf("c%zu", i), i ? TYPE_UTF8 : TYPE_BINARY);
    batch_builder_init(&builder, assert_ok(schema_with_op(test_arena(), &schema, &err)), rows);
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < columns; i++)
            column_add_str(&builder.root.children[i], value);
        assert_ok(batch_builder_end_row(&builder, OP_UPDATE, value.size, &err));
    }

    struct batch *batch = assert_ok(batch_builder_finish(&builder, &err));
    batch_builder_destroy(&builder);
    return batch;
}

static size_t offer(struct rig *rig, const struct node_spec *node, const struct batch *batch)
{
    size_t posted = 0;

    sampler_offer(rig->sampler, node, batch);
    while (board_read(rig->reader))
        posted++;
    return posted;
}

TEST(each_node_has_a_budget_that_the_next_period_renews)
{
    struct rig *rig = rig_new((struct inspect_settings){5, .refresh_in_secs = 1});
    struct batch *batch = make_batch(3, 1, str_from("a"));

    ck_assert_uint_eq(offer(rig, &first, batch), 3);
    ck_assert_uint_eq(offer(rig, &first, batch), 2);
    ck_assert_uint_eq(offer(rig, &first, batch), 0);
    ck_assert_uint_eq(offer(rig, &second, batch), 3);
    wait_until(offer(rig, &first, batch) == 3);
    ck_assert_uint_eq(offer(rig, &first, batch), 2);
    batch_release(batch);
    rig_free(rig);
}

static const struct {
    size_t columns, repeats;
    const char *unit, *shown;
} large_rows[] = {
    {2, 100000, "€", "€… (300000 bytes)\""},
    {2, 100000, "x", "{\"c0\":\"… (a large binary)\""},
    {40, 2000, "\x01", "\\u0001… (2000 bytes)\""},
    {5000, 1, "small", "\"c1\":\"small\""},
};

TEST_EACH(a_large_row_is_cut_and_stays_json, large_rows)
{
    struct rig *rig = rig_new((struct inspect_settings){1, 1});
    struct buf *value = test_buf();

    for (size_t i = 0; i < row->repeats; i++)
        buf_add_text(value, row->unit);
    struct batch *batch = make_batch(1, row->columns, buf_str(value));
    sampler_offer(rig->sampler, &first, batch);

    const struct board_message *message = board_read(rig->reader);
    ck_assert_ptr_nonnull(message);
    ck_assert_uint_le(message->data.size, SAMPLE_MAX_SIZE);
    ck_assert(utf8_is_valid(message->text));
    assert_ok(doc_parse_json(test_arena(), message->text, &err));
    assert_contains(arena_strndup(test_arena(), message->text.data, message->text.size),
                    "\"cut\":true", row->shown, "\"_gs_op\":\"u\"}}");
    batch_release(batch);
    rig_free(rig);
}

TEST(a_histogram_starts_over_before_its_sum_overflows)
{
    static const struct metric lag = {"lag", METRIC_HISTOGRAM, ""};
    const int64_t fifty_years_us = 50LL * 365 * 86400 * 1000000;
    struct metrics metrics;

    metrics_init(&metrics);
    struct series *series = metrics_series(&metrics, &lag, UNIT_MICROSECONDS, NULL);
    for (int i = 0; i < 10000; i++)
        series_observe(series, fifty_years_us);

    const struct series_reading *read = metrics_read(&metrics, test_arena()).families->series;
    ck_assert_int_gt(read->value, 0);
    ck_assert_int_eq(read->value, read->counts[SERIES_BOUNDS] * fifty_years_us);
    metrics_destroy(&metrics);
}
