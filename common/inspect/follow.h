/*
 * What `runnel inspect` and `kubectl runnel inspect` have in common. The program finds the workers
 * and copies their event streams to one board, on threads of its own. Meanwhile the calling thread
 * shows that board: in the terminal view, or as JSON Lines.
 */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/inspect/board.h"

#define FOLLOW_DEFAULT_BUFFER_SIZE 10000
#define FOLLOW_MAX_BUFFER_SIZE     1000000
#define FOLLOW_MAX_WORKERS         256

/* A worker sends its figures each second, so this long a silence is a dead connection. */
#define FOLLOW_IDLE_TIMEOUT_MS 20000

struct follower;

struct follow_options {
    const char *title; /* until a worker names its pipeline */
    const char *nodes; /* "a,b", or NULL for all */
    bool prints;
    size_t buffer_size; /* the rows that the view keeps of each node */

    /*
     * Runs on a thread of its own, until `stop` is set or no worker will ever come. A failure ends
     * the command, unless `stop` was set first.
     */
    bool (*find_workers)(void *context, struct follower *follower, struct error *err);
    void *context;

    struct event *stop; /* it is set by the time that follow_run() returns */
};

/* The process must have no other thread yet. */
MUST_CHECK bool follow_run(const struct follow_options *options, struct error *err);

/* --- For find_workers() and its threads --- */

/* Tells the user what the command is waiting for, or with "" that it no longer is. */
PRINTF(2, 3) void follow_say(struct follower *follower, const char *format, ...);

/* Ends the command with that error. */
void follow_fail(struct follower *follower, const struct error *err);

/* The body of one reply from /admin/events. */
struct follow_stream {
    struct board *board;
    struct buf line;
    struct arena arena;
    const char **workers; /* those that it has told of */
    size_t worker_count;
};

struct follow_stream follow_stream_begin(struct follower *follower);

/* Takes the next piece, which may end anywhere. */
void follow_stream_add(struct follow_stream *stream, struct str data);

/* Posts that its workers are gone, and frees it. False if it never told of one. */
bool follow_stream_end(struct follow_stream *stream);

/* Sets the error for a reply whose status is not 200, and yields false. */
bool follow_refused(long status, struct str body, struct error *err);
