#include "worker/engine/queue.h"

#include <assert.h>

#include "common/alloc.h"
#include "common/clock.h"

void queue_init(struct queue *queue, size_t max_batches, size_t writers)
{
    /* Beside batches: a marker from each writer, a finalizer, and a stop. */
    *queue = (struct queue){.capacity = max_batches + writers + 2, .max_batches = max_batches};
    queue->ring = xcalloc(queue->capacity, sizeof(*queue->ring));
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->has_message, NULL);
    pthread_cond_init(&queue->has_room, NULL);
}

static struct message take(struct queue *queue)
{
    struct message message = queue->ring[queue->head];

    queue->head = (queue->head + 1) % queue->capacity;
    queue->count--;
    if (message.batch) {
        queue->batches--;
        queue->bytes -= message.batch->bytes;
    }
    return message;
}

void queue_destroy(struct queue *queue)
{
    while (queue->count > 0)
        batch_release(take(queue).batch);
    free(queue->ring);
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->has_message);
    pthread_cond_destroy(&queue->has_room);
}

static bool has_room(const struct queue *queue, const struct batch *batch)
{
    return !batch || queue->batches == 0 ||
           (queue->batches < queue->max_batches && queue->bytes + batch->bytes <= QUEUE_MAX_BYTES);
}

static bool put(struct queue *queue, struct message message)
{
    if (queue->is_closed || !has_room(queue, message.batch))
        return false;
    assert(queue->count < queue->capacity);
    queue->ring[(queue->head + queue->count++) % queue->capacity] = message;
    queue->batches += message.batch != NULL;
    queue->bytes += message.batch ? message.batch->bytes : 0;
    pthread_cond_signal(&queue->has_message);
    return true;
}

bool queue_push(struct queue *queue, struct message message)
{
    bool accepted;

    pthread_mutex_lock(&queue->lock);
    while (!(accepted = put(queue, message)) && !queue->is_closed)
        pthread_cond_wait(&queue->has_room, &queue->lock);
    pthread_mutex_unlock(&queue->lock);

    if (!accepted)
        batch_release(message.batch);
    return accepted;
}

bool queue_offer(struct queue *queue, struct message message)
{
    pthread_mutex_lock(&queue->lock);
    bool accepted = put(queue, message);
    pthread_mutex_unlock(&queue->lock);
    return accepted;
}

bool queue_has_batch_next(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool has_batch = queue->count > 0 && queue->ring[queue->head].kind == MESSAGE_BATCH;
    pthread_mutex_unlock(&queue->lock);
    return has_batch;
}

double queue_fullness(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    double by_count = (double)queue->batches / (double)queue->max_batches;
    double by_size = (double)queue->bytes / QUEUE_MAX_BYTES;
    pthread_mutex_unlock(&queue->lock);
    return MIN(MAX(by_count, by_size), 1);
}

/* False once the deadline has passed. */
static bool wait_for_message(struct queue *queue, int64_t deadline)
{
    int timeout = clock_timeout(deadline);
    struct timespec until;

    if (timeout <= 0)
        return timeout < 0 && pthread_cond_wait(&queue->has_message, &queue->lock) == 0;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += timeout * 1000000L;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return pthread_cond_clockwait(&queue->has_message, &queue->lock, CLOCK_MONOTONIC, &until) == 0;
}

struct message queue_pop(struct queue *queue, int64_t deadline)
{
    struct message message = {.kind = MESSAGE_NONE};

    pthread_mutex_lock(&queue->lock);
    while (queue->count == 0 && !queue->is_woken && !queue->is_closed &&
           wait_for_message(queue, deadline))
        ;
    queue->is_woken = false;
    if (queue->is_closed) {
        message.kind = MESSAGE_STOP;
    } else if (queue->count > 0) {
        message = take(queue);
        pthread_cond_broadcast(&queue->has_room);
    }
    pthread_mutex_unlock(&queue->lock);
    return message;
}

void queue_wake(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_woken = true;
    pthread_cond_signal(&queue->has_message);
    pthread_mutex_unlock(&queue->lock);
}

void queue_close(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_signal(&queue->has_message);
    pthread_cond_broadcast(&queue->has_room);
    pthread_mutex_unlock(&queue->lock);
}
