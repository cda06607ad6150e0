/* A librdkafka consumer whose positions are kept by its node. */
#pragma once

#include "worker/kafka/client.h"
#include "worker/sources/kafka/pacing.h"

struct consumer_config {
    struct kafka_config client;
    const char *consumer_group_id;
    int64_t consumer_fetch_timeout_sec;
};

struct consumer {
    struct node *node;
    rd_kafka_t *client;
    rd_kafka_queue_t *queue; /* messages and events; the node is woken when it fills */
    bool has_group;          /* one that the user named, so its offsets mean something */
    struct pacing pacing;

    struct kafka_health health;
    bool has_failed;    /* for good */
    struct error error; /* why it has failed */
};

MUST_CHECK bool consumer_check_config(const struct consumer_config *config, struct error *err);

/* Starts the client and waits for a broker. After a failure, `client` is NULL. */
MUST_CHECK bool consumer_open(struct consumer *consumer, struct node *node,
                              const struct consumer_config *config, struct error *err);
void consumer_close(struct consumer *consumer);

/* Sets an error for a failed request, with the client's own account of why, and returns false. */
bool consumer_fail(struct consumer *consumer, rd_kafka_resp_err_t code, struct error *err);
