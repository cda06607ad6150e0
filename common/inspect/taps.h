/* A thread for each worker whose event stream is being read. Only one thread calls these. */
#pragma once

#include "common/inspect/follow.h"

#define TAP_NAME_SIZE 256

/* Start with the first three, and the rest zeroed. */
struct taps {
    struct follower *follower;

    /*
     * Runs on the tap's thread, and feeds `stream` for as long as one connection lasts. A fatal
     * error ends the command.
     */
    bool (*read)(void *context, const char *name, struct follow_stream *stream, struct error *err);
    void *context;

    struct tap *first;
    size_t count;

    /* From taps_sweep(): one that ended without having heard from its worker, or "", and why. */
    char troubled[TAP_NAME_SIZE];
    struct error trouble;
};

/* Starts reading the pod or address of that name, unless it is being read. */
void taps_open(struct taps *taps, const char *name);

/* Forgets those that have ended, so that they can be opened again. */
void taps_sweep(struct taps *taps);

/* Waits for all of them to end. */
void taps_join(struct taps *taps);
