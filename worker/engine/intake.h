/*
 * How rows reach a node's `process`: regrouped if it asks for that, tried again after a transient
 * error, and halved until a bad row stands alone. All of it runs on the task's thread.
 */
#pragma once

#include "worker/engine/task.h"

/* The caller keeps its reference to `batch`. */
MUST_CHECK bool intake_take(struct task *task, size_t input, struct batch *batch,
                            struct error *err);

/* Flushes `rows` if they make a batch, and otherwise sees to it that they do not wait for ever. */
MUST_CHECK bool intake_note_pending(struct task *task, const struct batch_builder *rows,
                                    struct error *err);

/* Processes the rows that are short of a batch, and sends the dead letters on. */
MUST_CHECK bool intake_flush(struct task *task, struct error *err);

/* Sees to it that rows and dead letters that are short of a batch do not wait for ever. */
void intake_flush_soon(struct task *task);

/* In `process`: what the node has emitted so far is not taken back if the call then fails. */
MUST_CHECK bool intake_let_stand(struct task *task, struct error *err);
