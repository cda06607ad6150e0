/* Headers are read from librdkafka's private struct, so this guards against a change to that. */
#include "tests/support/services.h"
#include "worker/sources/kafka/headers.h"

#define MESSAGES   200
#define TIMEOUT_MS 30000

static rd_kafka_t *open_client(rd_kafka_type_t type)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();

    ck_assert(!rd_kafka_conf_set(conf, "bootstrap.servers",
                                 service_variable("RUNNEL__KAFKA_SOURCE__BROKERS"), NULL, 0));
    return rd_kafka_new(type, conf, NULL, 0);
}

/* Returns the letter that should be read: '-' for none, or '!' for a bad row. */
static char send_random(rd_kafka_t *producer, const char *payload)
{
    static const char *const names[] = {"dbz.op", "DBZ.Op", "dbz.o", "dbz.ops", "", "trace"};
    static const char *const values[] = {"c", "r", "U", "d", "x", "cc", "", NULL};
    rd_kafka_headers_t *headers = rd_kafka_headers_new(0);
    char expected = '-';

    for (int64_t count = test_random_between(0, 4); count > 0; count--) {
        size_t name = test_random() % COUNT_OF(names), value = test_random() % COUNT_OF(values);

        rd_kafka_header_add(headers, names[name], -1,
                            name == 5 ? test_random_text(200) : values[value], -1);
        if (name < 2 && expected != '!')
            expected = "crud!!!!"[value];
    }
    ck_assert(!rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(topic()), RD_KAFKA_V_HEADERS(headers),
                                 RD_KAFKA_V_VALUE((void *)payload, payload ? strlen(payload) : 0),
                                 RD_KAFKA_V_END));
    return expected;
}

static void assert_read(const rd_kafka_message_t *message, char expected)
{
    struct str bytes = headers_as_fetched(message);
    char letter = '-';

    if (expected == '!') {
        assert_fails(headers_read_op(message, &letter, &err), "must be c, r, u or d");
    } else {
        assert_ok(headers_read_op(message, &letter, &err));
        ck_assert_int_eq(letter, expected);
    }

    /* A message without a value takes the library's way. */
    ck_assert(!bytes.data == !message->payload);
    while (expected != '!' && bytes.size-- > 0)
        assert_fails(headers_parse_op(bytes, &letter, &err), "malformed");
}

TEST(both_ways_read_the_same_op_and_bytes_cut_short_are_refused)
{
    char expected[MESSAGES];
    rd_kafka_t *producer = open_client(RD_KAFKA_PRODUCER);
    rd_kafka_t *consumer = open_client(RD_KAFKA_CONSUMER);

    produce("");
    for (size_t i = 0; i < MESSAGES; i++)
        expected[i] = send_random(producer, i % 3 ? "value" : NULL);
    ck_assert(!rd_kafka_flush(producer, TIMEOUT_MS));

    rd_kafka_topic_t *source = rd_kafka_topic_new(consumer, topic(), NULL);
    ck_assert(!rd_kafka_consume_start(source, 0, 0));
    for (size_t i = 0; i < MESSAGES; i++) {
        rd_kafka_message_t *message = rd_kafka_consume(source, 0, TIMEOUT_MS);

        ck_assert(message && !message->err);
        assert_read(message, expected[i]);
        rd_kafka_message_destroy(message);
    }
    rd_kafka_consume_stop(source, 0);
    rd_kafka_topic_destroy(source);
    rd_kafka_destroy(consumer);
    rd_kafka_destroy(producer);
}
