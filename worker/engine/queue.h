/*
 * A node's inbox: one reader, many writers, first in first out.
 *
 * Batches are bounded in bytes and in number, so a slow sink slows its sources and memory stays
 * flat. Other messages never wait. They are bounded by the protocol, which has one epoch open at
 * a time.
 */
#pragma once

#include <pthread.h>

#include "common/event.h"
#include "worker/arrow/batch.h"

#define QUEUE_MAX_BYTES (4 * MIB)

enum message_kind {
    MESSAGE_NONE, /* the deadline has passed, or the reader was woken */
    MESSAGE_BATCH,
    MESSAGE_MARKER,
    MESSAGE_FINALIZER,
    MESSAGE_STOP,
};

struct message {
    enum message_kind kind;
    size_t input;        /* of the reader, for a batch */
    struct batch *batch; /* a reference, which travels with the message */
    struct event *done;  /* if not NULL, is set once the batch has been processed */
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t has_message, has_room;
    struct message *ring;
    size_t capacity, head, count;
    size_t batches, max_batches, bytes;
    bool is_woken, is_closed;
};

void queue_init(struct queue *queue, size_t max_batches, size_t writers);
void queue_destroy(struct queue *queue);

/* Waits for room; an empty queue takes a batch of any size. A closed one drops the message. */
bool queue_push(struct queue *queue, struct message message);

/* The same, unless it would have to wait or drop it. Then the message stays the caller's. */
bool queue_offer(struct queue *queue, struct message message);

/* Whether queue_pop() would give a batch at once. */
bool queue_has_batch_next(struct queue *queue);

/* From 0 to 1, by whichever of its two bounds is nearer. */
double queue_fullness(struct queue *queue);

/* Waits until `deadline`. A closed queue gives MESSAGE_STOP, ahead of whatever it holds. */
struct message queue_pop(struct queue *queue, int64_t deadline);

/* Keeps the current or next queue_pop() from waiting. */
void queue_wake(struct queue *queue);

void queue_close(struct queue *queue);
