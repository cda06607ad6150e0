/* The web view of a board, served from this machine for the user's browser. */
#pragma once

#include <sys/types.h>

#include "common/inspect/server.h"

/* Start with `board` and `stop`, and the rest zeroed. */
struct browser {
    struct board *board;
    const struct event *stop;

    struct inspect_server *server;
    char token[33]; /* keeps out the machine's other users */
    char url[96];
    pid_t child;
};

/* Starts the server unless it runs, and then $BROWSER or the desktop's browser if there is one. */
MUST_CHECK bool browser_open(struct browser *browser, struct error *err);

/* Once `stop` is set, ends the server. */
void browser_close(struct browser *browser);
