/*
 * What there is to see of a running pipeline, as the one-line JSON messages of docs/inspect.md.
 *
 * The board keeps each worker's latest `pipeline` and `stats`, and the last rows of each node. A
 * reader gets those, and then whatever is posted. Writers never wait for it: one that falls too
 * far behind is cut off. Everything here is safe on any thread, and a reader is for one at a time.
 */
#pragma once

#include "common/event.h"
#include "common/text.h"

#define BOARD_MAX_MESSAGE_SIZE MIB
#define BOARD_MAX_SIZE         (8 * MIB) /* of all that is kept; the oldest rows make room */
#define BOARD_MAX_BACKLOG      (BOARD_MAX_SIZE + 2 * MIB) /* of what one reader has yet to take */

enum board_kind {
    BOARD_OTHER, /* passed on, but not kept */
    BOARD_PIPELINE,
    BOARD_STATS,
    BOARD_ROW,
    BOARD_GONE, /* passed on, and the board forgets that worker */
};

struct board_message {
    enum board_kind kind;
    struct str text;   /* all of it, without a line break */
    struct str worker; /* unescaped, like `node` */
    struct str node;   /* of a row */
    struct str data;   /* of a row: the JSON text of its `data` */
};

struct board;

/* Keeps up to `rows_per_node` rows for each node of each worker. */
NEVER_NULL struct board *board_create(size_t rows_per_node);

/* Its readers must have left. NULL is ignored. */
void board_destroy(struct board *board);

/* Copies the message. Drops it and returns false if it is too large or not a one-line object. */
bool board_post(struct board *board, struct str text);

/* --- Reading --- */

struct board_reader;

/*
 * `nodes` is "a,b" for the rows of those nodes alone, or NULL or "" for all. `doorbell` is set
 * whenever there is something to read, now included, and may be shared by readers.
 */
NEVER_NULL struct board_reader *board_join(struct board *board, const char *nodes,
                                           struct event *doorbell);

/* NULL is ignored. */
void board_leave(struct board_reader *reader);

/* The next message, valid until the reader's next read, or NULL if there is none now. */
const struct board_message *board_read(struct board_reader *reader);

/* True once it has fallen behind. It gets nothing more, and can only leave and join again. */
bool board_is_cut_off(struct board_reader *reader);
