/* Finds the terminal's description for ncurses. */
#pragma once

#include "common/base.h"

/*
 * Looks where the system's own ncurses would, and passes what it finds on in $TERMINFO. False if
 * ncurses then has no description of that type of terminal.
 */
bool terminfo_prepare(const char *type);
