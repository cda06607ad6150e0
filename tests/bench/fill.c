/*
 * fill BROKERS TOPIC LINGER_MS: sends the messages on stdin to partition 0, each with an empty key.
 * One is its size as a native 32-bit integer, a letter for the header dbz.op, and its payload.
 */
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"

#define MAX_PAYLOAD_BYTES (64 * KIB)

static _Noreturn void die(const char *cause)
{
    fprintf(stderr, "fill: %s\n", cause);
    exit(EXIT_FAILED);
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context)
{
    (void)producer;
    (void)context;
    if (message->err)
        die(rd_kafka_err2str(message->err));
}

static rd_kafka_t *open_producer(const char *brokers, const char *linger_ms)
{
    const char *const settings[][2] = {
        {"bootstrap.servers", brokers},
        {"enable.idempotence", "true"}, /* a retry must not add a message */
        {"linger.ms", linger_ms},
    };
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    char cause[512];

    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (rd_kafka_conf_set(conf, settings[i][0], settings[i][1], cause, sizeof(cause)))
            die(cause);
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    rd_kafka_t *producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, cause, sizeof(cause));
    if (!producer)
        die(cause);
    return producer;
}

static void send_message(rd_kafka_t *producer, const char *topic, char op, struct str payload)
{
    rd_kafka_resp_err_t code;

    while ((code = rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_PARTITION(0),
                                     RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                                     RD_KAFKA_V_KEY("", 0), RD_KAFKA_V_HEADER("dbz.op", &op, 1),
                                     RD_KAFKA_V_VALUE((void *)payload.data, payload.size),
                                     RD_KAFKA_V_END)) == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        rd_kafka_poll(producer, 100);
    if (code)
        die(rd_kafka_err2str(code));
}

int main(int argc, char **argv)
{
    static char record[1 + MAX_PAYLOAD_BYTES];
    uint32_t size;

    if (argc != 4) {
        fputs("usage: fill BROKERS TOPIC LINGER_MS <MESSAGES\n", stderr);
        return EXIT_USAGE;
    }
    rd_kafka_t *producer = open_producer(argv[1], argv[3]);
    while (fread(&size, sizeof(size), 1, stdin)) {
        if (size > MAX_PAYLOAD_BYTES || !fread(record, 1 + size, 1, stdin))
            die("a message is too large, or cut short");
        send_message(producer, argv[2], record[0], (struct str){record + 1, size});
    }
    if (rd_kafka_flush(producer, 120 * 1000))
        die("the broker did not take every message in time");
    rd_kafka_destroy(producer);
    return EXIT_DONE;
}
