/* A client of a running worker's admin server. */
#pragma once

#include "tests/support/worker.h"

/* Waits until the worker has logged where its server is. */
NEVER_NULL const char *admin_url(struct process *worker);

/* The status, a space and the body, with ' for ". */
NEVER_NULL const char *admin_get(struct process *worker, const char *path);

/*
 * The sum of the samples of streamling_`name` that have each of the `labels`, as in
 * "id=out kind=insert"; or -1 if there are none.
 */
double metric_of(struct process *worker, const char *name, const char *labels);

/* An event stream, which is read only while a test waits on it. */
struct stream;

NEVER_NULL struct stream *stream_open(struct process *worker, const char *path);

/* Both yield all that has come so far, with ' for ". The second waits for the end, and frees it. */
NEVER_NULL const char *stream_await(struct stream *stream, const char *part);
NEVER_NULL const char *stream_finish(struct stream *stream);
