/*
 * How `runnel inspect` finds this user's workers, whatever ports they got. Each keeps a locked file
 * in $XDG_RUNTIME_DIR/runnel, or else $TMPDIR/runnel-UID. The lock dies with the process, so the
 * file of a killed worker is known for what it is, and the next reader removes it.
 */
#pragma once

#include <limits.h>

#include "common/arena.h"
#include "common/error.h"

struct local_worker {
    const char *application_id;
    const char *url; /* of its admin server, such as "http://127.0.0.1:3000" */
    int64_t pid;
    const char *file; /* its pipeline's; local_workers() gives the real path */
};

/* Those that are running, by pid. */
size_t local_workers(struct arena *arena, struct local_worker **workers);

/* Zeroed if there is none. */
struct local_entry {
    int fd;
    char path[PATH_MAX];
};

/* Lists the worker until local_withdraw(), or until the process ends. */
MUST_CHECK bool local_announce(struct local_entry *entry, struct local_worker worker,
                               struct error *err);
void local_withdraw(struct local_entry *entry);
