/* A client of a server on this machine that sends and reads raw bytes, and can misbehave. */
#pragma once

#include "tests/support/test.h"

/* Connects to 127.0.0.1, sends `text` and returns the connection. */
int wire_send(uint16_t port, const char *text);

void wire_await(int fd);

/* Appends what comes next. False if the server has hung up instead. */
bool wire_read(int fd, struct buf *into);

/* All that comes until there is `part` in it, and perhaps some more. */
NEVER_NULL const char *wire_read_until(int fd, const char *part);

/* All that comes until the server hangs up. Closes the connection. */
NEVER_NULL const char *wire_read_to_end(int fd);
