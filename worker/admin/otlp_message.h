/* The messages of OTLP's metrics service. */
#pragma once

#include "worker/engine/metrics.h"

struct otlp_request {
    bool is_json;
    const struct metric_label *resource;
    struct metrics_reading reading;
    const char *delta_name; /* of the one counter that is not cumulative */

    /* As clock_wall(): when counting began, when that counter's did, and when both were read. */
    int64_t start, delta_start, time;
};

void otlp_write_request(struct buf *out, const struct otlp_request *request);

/* Whether the body of a successful reply says that some points were rejected all the same. */
bool otlp_reply_is_partial(struct str body, bool is_json);
