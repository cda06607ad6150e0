#include "worker/sources/kafka/pacing.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "worker/kafka/properties.h"

#define GATHER_BYTES  ((int64_t)(64 * KIB))
#define MAX_GATHER_MS 100
#define QUIET_ROUNDS  4

#define MIN_BYTES "fetch.min.bytes"
#define MAX_WAIT  "fetch.wait.max.ms"

/*
 * librdkafka does not offer to change a running client, but it reads these two integers anew for
 * each fetch. Whichever values it sees, old, new or one of each, only the timing differs.
 */
static void set(rd_kafka_t *client, const char *name, int64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRId64, value);
    rd_kafka_conf_set((rd_kafka_conf_t *)rd_kafka_conf(client), name, text, NULL, 0);
}

void pacing_init(struct pacing *pacing, rd_kafka_t *client, int64_t linger_ms)
{
    const rd_kafka_conf_t *conf = rd_kafka_conf(client);

    *pacing = (struct pacing){client, .idle_wait_ms = kafka_property_int(conf, MAX_WAIT)};

    /* If a partition may not fill a fetch, the broker would wait even in a backlog. */
    if (kafka_property_int(conf, MIN_BYTES) == 1 &&
        kafka_property_int(conf, "max.partition.fetch.bytes") >= GATHER_BYTES)
        pacing->gather_ms = MIN(MIN(linger_ms / 2, MAX_GATHER_MS), pacing->idle_wait_ms);
}

/* The order keeps the large size from standing with the long wait. */
static void start_gathering(struct pacing *pacing)
{
    set(pacing->client, MAX_WAIT, pacing->gather_ms);
    set(pacing->client, MIN_BYTES, GATHER_BYTES);
    pacing->is_gathering = true;
}

static void stop_gathering(struct pacing *pacing)
{
    set(pacing->client, MIN_BYTES, 1);
    set(pacing->client, MAX_WAIT, pacing->idle_wait_ms);
    pacing->is_gathering = false;
}

int64_t pacing_note(struct pacing *pacing, bool has_arrivals, int64_t now)
{
    int64_t gap = now - pacing->arrived_at;

    if (has_arrivals)
        pacing->arrived_at = now;
    if (has_arrivals && !pacing->is_gathering && gap < pacing->gather_ms)
        start_gathering(pacing);
    if (!has_arrivals && pacing->is_gathering && gap >= QUIET_ROUNDS * pacing->gather_ms)
        stop_gathering(pacing);
    return pacing->is_gathering ? pacing->arrived_at + QUIET_ROUNDS * pacing->gather_ms : NEVER;
}
