#include "common/inspect/board.h"

#include <pthread.h>

#include "common/alloc.h"
#include "common/inspect/board_note.h"

#define MAX_SHELVES 4096

struct link {
    struct note *note;
    struct link *next;
};

struct note_queue {
    struct link *first, *last;
    size_t count, cost;
};

struct board_reader {
    struct board *board;
    struct board_reader *next;
    char *nodes;
    struct event *doorbell;
    struct note_queue backlog;
    struct note *current;
    bool is_cut_off;
};

struct board {
    pthread_mutex_t lock; /* over all of this, the readers and the notes' `holders` */
    size_t rows_per_node, cost;
    uint64_t posted;
    struct board_reader *readers;

    /* One for each kind, worker and node, and none is empty. */
    struct note_queue shelves[MAX_SHELVES];
    size_t shelf_count;
};

/* --- Notes --- */

static void release(struct note *note)
{
    if (note && --note->holders == 0)
        free(note);
}

static void push(struct note_queue *queue, struct note *note)
{
    struct link *link = xmalloc(sizeof(*link));

    *link = (struct link){note, NULL};
    *(queue->first ? &queue->last->next : &queue->first) = link;
    queue->last = link;
    queue->count++;
    queue->cost += note->cost;
    note->holders++;
}

/* The caller takes over the queue's hold on the note. */
static struct note *pop(struct note_queue *queue)
{
    struct link *link = queue->first;

    if (!link)
        return NULL;
    struct note *note = link->note;
    queue->first = link->next;
    queue->count--;
    queue->cost -= note->cost;
    free(link);
    return note;
}

static void empty(struct note_queue *queue)
{
    while (queue->first)
        release(pop(queue));
}

/* --- What is kept --- */

static const struct note *oldest_on(const struct note_queue *shelf)
{
    return shelf->first->note;
}

/* If that empties the shelf, the last one takes its place. */
static void drop_oldest(struct board *board, struct note_queue *shelf)
{
    size_t cost = shelf->cost;

    release(pop(shelf));
    board->cost -= cost - shelf->cost;
    if (!shelf->first)
        *shelf = board->shelves[--board->shelf_count];
}

static bool goes_sooner(const struct note *a, const struct note *b)
{
    bool a_is_row = a->message.kind == BOARD_ROW, b_is_row = b->message.kind == BOARD_ROW;

    return a_is_row == b_is_row ? a->serial < b->serial : a_is_row;
}

static void make_room(struct board *board)
{
    while (board->cost > BOARD_MAX_SIZE || board->shelf_count == MAX_SHELVES) {
        struct note_queue *victim = board->shelves;

        for (size_t i = 1; i < board->shelf_count; i++)
            if (goes_sooner(oldest_on(&board->shelves[i]), oldest_on(victim)))
                victim = &board->shelves[i];
        drop_oldest(board, victim);
    }
}

static struct note_queue *shelf_for(struct board *board, const struct board_message *message)
{
    for (size_t i = 0; i < board->shelf_count; i++) {
        const struct board_message *other = &oldest_on(&board->shelves[i])->message;

        if (other->kind == message->kind && str_equal(other->node, message->node) &&
            str_equal(other->worker, message->worker))
            return &board->shelves[i];
    }
    board->shelves[board->shelf_count] = (struct note_queue){0};
    return &board->shelves[board->shelf_count++];
}

static void keep(struct board *board, struct note *note)
{
    struct note_queue *shelf = shelf_for(board, &note->message);

    push(shelf, note);
    board->cost += note->cost;
    if (shelf->count > (note->message.kind == BOARD_ROW ? board->rows_per_node : 1))
        drop_oldest(board, shelf);
    make_room(board);
}

static void forget(struct board *board, struct str worker)
{
    for (size_t i = 0; i < board->shelf_count;) {
        if (str_equal(oldest_on(&board->shelves[i])->message.worker, worker))
            drop_oldest(board, &board->shelves[i]);
        else
            i++;
    }
}

/* --- Readers --- */

static bool wants(const struct board_reader *reader, const struct board_message *message)
{
    struct str rest = str_from(reader->nodes), name;

    if (message->kind != BOARD_ROW || rest.size == 0)
        return true;
    while (str_split(&rest, ',', &name))
        if (str_equal(str_trim(name), message->node))
            return true;
    return false;
}

static void offer(struct board_reader *reader, struct note *note)
{
    if (reader->is_cut_off || !wants(reader, &note->message))
        return;
    reader->is_cut_off = reader->backlog.cost + note->cost > BOARD_MAX_BACKLOG;
    if (reader->is_cut_off)
        empty(&reader->backlog);
    else
        push(&reader->backlog, note);
    event_set(reader->doorbell);
}

/* Pipelines, stats and rows, each in the order posted. */
static int compare_notes(const void *left, const void *right)
{
    const struct note *a = *(struct note *const *)left, *b = *(struct note *const *)right;

    if (a->message.kind != b->message.kind)
        return a->message.kind < b->message.kind ? -1 : 1;
    return a->serial < b->serial ? -1 : a->serial > b->serial;
}

static void offer_kept(struct board *board, struct board_reader *reader)
{
    size_t count = 0;

    for (size_t i = 0; i < board->shelf_count; i++)
        count += board->shelves[i].count;

    struct note **notes = xcalloc(count + 1, sizeof(*notes)), **at = notes;
    for (size_t i = 0; i < board->shelf_count; i++)
        for (const struct link *link = board->shelves[i].first; link; link = link->next)
            *at++ = link->note;
    qsort(notes, count, sizeof(*notes), compare_notes);
    for (size_t i = 0; i < count; i++)
        offer(reader, notes[i]);
    free(notes);
}

struct board_reader *board_join(struct board *board, const char *nodes, struct event *doorbell)
{
    struct board_reader *reader = xmalloc(sizeof(*reader));

    *reader = (struct board_reader){
        .board = board, .nodes = xstrdup(nodes ? nodes : ""), .doorbell = doorbell};
    pthread_mutex_lock(&board->lock);
    offer_kept(board, reader);
    reader->next = board->readers;
    board->readers = reader;
    pthread_mutex_unlock(&board->lock);
    return reader;
}

void board_leave(struct board_reader *reader)
{
    if (!reader)
        return;

    struct board *board = reader->board;
    pthread_mutex_lock(&board->lock);
    struct board_reader **link = &board->readers;
    while (*link != reader)
        link = &(*link)->next;
    *link = reader->next;
    release(reader->current);
    empty(&reader->backlog);
    pthread_mutex_unlock(&board->lock);
    free(reader->nodes);
    free(reader);
}

const struct board_message *board_read(struct board_reader *reader)
{
    pthread_mutex_lock(&reader->board->lock);
    release(reader->current);
    reader->current = pop(&reader->backlog);
    pthread_mutex_unlock(&reader->board->lock);
    return reader->current ? &reader->current->message : NULL;
}

bool board_is_cut_off(struct board_reader *reader)
{
    pthread_mutex_lock(&reader->board->lock);
    bool is_cut_off = reader->is_cut_off;
    pthread_mutex_unlock(&reader->board->lock);
    return is_cut_off;
}

/* --- The board --- */

struct board *board_create(size_t rows_per_node)
{
    struct board *board = xcalloc(1, sizeof(*board));

    pthread_mutex_init(&board->lock, NULL);
    board->rows_per_node = rows_per_node;
    return board;
}

void board_destroy(struct board *board)
{
    if (!board)
        return;
    for (size_t i = 0; i < board->shelf_count; i++)
        empty(&board->shelves[i]);
    pthread_mutex_destroy(&board->lock);
    free(board);
}

bool board_post(struct board *board, struct str text)
{
    struct note *note = board_note_parse(str_trim(text));

    if (!note)
        return false;
    pthread_mutex_lock(&board->lock);
    note->serial = ++board->posted;
    for (struct board_reader *reader = board->readers; reader; reader = reader->next)
        offer(reader, note);
    if (note->message.kind == BOARD_GONE)
        forget(board, note->message.worker);
    else if (note->message.kind != BOARD_OTHER)
        keep(board, note);
    release(note); /* NOLINT(*unix.Malloc): it loses count of the holders */
    pthread_mutex_unlock(&board->lock);
    return true;
}
