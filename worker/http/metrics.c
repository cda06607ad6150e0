/* What every node that posts to an endpoint counts, under Streamling's names and labels. */
#include "worker/engine/metrics.h"

#include "worker/http/endpoint.h"

static const struct metric requests = {"http_requests", METRIC_COUNTER,
                                       "HTTP requests that have ended."};
static const struct metric retries = {"http_retries", METRIC_COUNTER,
                                      "HTTP requests that are to be made again."};
static const struct metric latency = {"http_request_latency", METRIC_HISTOGRAM,
                                      "The time from a request's start to the end of its reply."};

static const char *status_class(const struct http_response *reply, bool is_whole)
{
    static const char *const classes[] = {"1xx", "2xx", "3xx", "4xx", "5xx"};

    if (is_whole)
        return classes[reply->status < 200    ? 0
                       : reply->status >= 500 ? 4
                                              : reply->status / 100 - 1];
    if (reply->has_timed_out)
        return "timeout";
    return reply->status >= 200 ? "body_read_error" : "network_error";
}

void endpoint_count(const struct endpoint *endpoint, const struct http_response *reply,
                    bool is_whole, const struct error *err)
{
    struct node *node = endpoint->node;
    bool is_transient = err && err->class == ERROR_TRANSIENT;
    const char *failure = is_transient ? "retriable_error" : "non_retriable_error";
    const struct metric_label status = {"status_class", status_class(reply, is_whole)};
    const struct metric_label outcome = {"outcome", err ? failure : "success"};

    if (event_is_set(node->cancel))
        return;
    series_add(node_series(node, &requests, METRIC_LABELS(outcome, status)), 1);
    series_observe(node_series(node, &latency, NULL), reply->elapsed_us);
    if (is_transient && !(is_whole && endpoint->skip_on_error))
        series_add(node_series(node, &retries, METRIC_LABELS(status)), 1);
}
