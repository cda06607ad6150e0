/* Looks a header up in a consumed message, without the allocations that librdkafka would make. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "common/text.h"

struct header {
    bool exists;
    struct str value; /* lasts as long as the message */
};

/* The last header called `name`, in any case. False if the headers are malformed. */
MUST_CHECK bool header_find(const rd_kafka_message_t *message, struct str name,
                            struct header *header);

/* The two halves of that, for tests. The message's headers as they were fetched, or NULL data. */
struct str header_bytes(const rd_kafka_message_t *message);
MUST_CHECK bool header_find_in(struct str bytes, struct str name, struct header *header);
