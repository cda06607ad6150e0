#include "common/clock.h"
#include "tests/support/test.h"
#include "worker/sources/kafka/pacing.h"

static struct pacing open_pacing(int64_t linger_ms, const char *property, const char *value)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    struct pacing pacing;

    ck_assert(!rd_kafka_conf_set(conf, "log_level", "0", NULL, 0));
    ck_assert(!rd_kafka_conf_set(conf, "fetch.wait.max.ms", "700", NULL, 0));
    ck_assert(!rd_kafka_conf_set(conf, property, value, NULL, 0));
    pacing_init(&pacing, rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0), linger_ms);
    return pacing;
}

static const char *asked(const struct pacing *pacing)
{
    const rd_kafka_conf_t *conf = rd_kafka_conf(pacing->client);
    char bytes[24], wait[24];

    ck_assert(!rd_kafka_conf_get(conf, "fetch.min.bytes", bytes, &(size_t){sizeof(bytes)}));
    ck_assert(!rd_kafka_conf_get(conf, "fetch.wait.max.ms", wait, &(size_t){sizeof(wait)}));
    return test_printf("%s bytes or %s ms", bytes, wait);
}

TEST(the_broker_gathers_only_while_messages_come_quickly)
{
    struct pacing pacing = open_pacing(50, "fetch.min.bytes", "1");

    ck_assert(pacing_note(&pacing, true, 1000) == NEVER);
    ck_assert(pacing_note(&pacing, true, 1030) == NEVER);
    assert_text(asked(&pacing), "1 bytes or 700 ms");

    ck_assert_int_eq(pacing_note(&pacing, true, 1040), 1140);
    ck_assert_int_eq(pacing_note(&pacing, false, 1139), 1140);
    assert_text(asked(&pacing), "65536 bytes or 25 ms");

    ck_assert(pacing_note(&pacing, false, 1140) == NEVER);
    assert_text(asked(&pacing), "1 bytes or 700 ms");
    rd_kafka_destroy(pacing.client);
}

static const struct {
    int64_t linger_ms;
    const char *property, *value, *asked;
} choices[] = {
    {0, "fetch.min.bytes", "1", "1 bytes or 700 ms"},
    {50, "fetch.min.bytes", "2000", "2000 bytes or 700 ms"},
    {50, "max.partition.fetch.bytes", "10000", "1 bytes or 700 ms"},
    {60000, "fetch.min.bytes", "1", "65536 bytes or 100 ms"},
};

TEST_EACH(the_users_choices_bound_it, choices)
{
    struct pacing pacing = open_pacing(row->linger_ms, row->property, row->value);

    pacing_note(&pacing, true, 1000);
    pacing_note(&pacing, true, 1000);
    assert_text(asked(&pacing), row->asked);
    rd_kafka_destroy(pacing.client);
}
