/*
 * librdkafka fetches again as soon as it has a reply, so a trickle costs a round trip a message.
 * Having the broker gather messages for a moment cures that, but would keep an idle consumer
 * polling just as often. So the broker is asked to gather only while messages come in quick
 * succession.
 */
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stdint.h>

struct pacing {
    rd_kafka_t *client;
    int64_t gather_ms; /* 0 if it never asks */
    int64_t idle_wait_ms;
    int64_t arrived_at;
    bool is_gathering;
};

/* Gathering takes up to half of `linger_ms`. The client's own sizes may rule it out. */
void pacing_init(struct pacing *pacing, rd_kafka_t *client, int64_t linger_ms);

/* After each look at the client's queue. Returns by when to look again, or NEVER. */
int64_t pacing_note(struct pacing *pacing, bool has_arrivals, int64_t now);
