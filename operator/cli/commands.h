/* What each command does. syntax.c ties them to their names. */
#pragma once

#include "operator/cli/call.h"

bool run_apply(struct call *call, struct error *err);

/* control.c */
bool run_pause(struct call *call, struct error *err);
bool run_resume(struct call *call, struct error *err);
bool run_restart(struct call *call, struct error *err);
bool run_delete(struct call *call, struct error *err);

/* show.c */
bool run_list(struct call *call, struct error *err);
bool run_status(struct call *call, struct error *err);

bool run_logs(struct call *call, struct error *err);
bool run_inspect(struct call *call, struct error *err);

/* ask.c */
bool run_history(struct call *call, struct error *err);
bool run_state(struct call *call, struct error *err);

/* For a pipeline that has just been paused: it outwaits the lease of a worker that was killed. */
MUST_CHECK bool ask_to_clear_state(struct call *call, struct error *err);

/* complete.c */
bool run_completion(struct call *call, struct error *err);

/*
 * Prints what the last of `words` could become, as kubectl wants it from a plugin: a line for each
 * candidate, with its help after a tab, and then ":0" to offer file names or ":4" not to.
 */
void complete_words(char *const *words, size_t count);
