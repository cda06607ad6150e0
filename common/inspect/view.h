/* The terminal view of a digest, on ncurses. docs/inspect.md lists its keys. */
#pragma once

#include "common/inspect/digest.h"

#define VIEW_NOTICE_SIZE 1024

struct view;

/*
 * Takes over the terminal, or returns NULL if there is none to draw on. It sets the locale and the
 * environment, so the process must have no other thread yet. The web view serves `board`.
 */
struct view *view_open(const char *title, const struct digest *digest, struct board *board,
                       const struct event *stop);

/*
 * Draws, waits for a key, the doorbell, `stop` or the next second, and acts on any keys. False once
 * the user has quit.
 */
bool view_turn(struct view *view, const char *notice, const struct event *doorbell);

/* Once `stop` is set, gives the terminal back. NULL is ignored. */
void view_close(struct view *view);
