/* Reads a consumed message's dbz.op header, without the allocations that librdkafka would make. */
#pragma once

#include "worker/kafka/client.h"

/*
 * Sets `*letter` to c, r, u or d, or leaves it if there is no such header. Name and value may be in
 * any case. Of several the last wins, but each must be valid.
 */
MUST_CHECK bool headers_read_op(const rd_kafka_message_t *message, char *letter, struct error *err);

/* Its two halves, for tests. The first gives the headers as they were fetched, or NULL data. */
struct str headers_as_fetched(const rd_kafka_message_t *message);
MUST_CHECK bool headers_parse_op(struct str bytes, char *letter, struct error *err);
