/* One running copy of an extension, and the host that it sees. */
#pragma once

#include "worker/engine/node.h"
#include "worker/plugin/extension.h"
#include "worker/plugin/saved.h"

/* The callback that is running, as far as that decides what the host allows. */
enum step {
    STEP_PREPARE, /* `configure`, `plan` and all of a function's, which have no state to reach */
    STEP_READ,
    STEP_PROCESS,
    STEP_MARK,
    STEP_REWRITE,
    STEP_OTHER,
};

struct instance {
    struct runnel_host host; /* first, so that a host leads to its instance */
    const struct extension *extension;
    struct node *node; /* in a function, the caller; NULL in a preprocessor */

    enum step step;
    bool has_failed; /* in this callback */
    struct error error;

    struct ArrowSchema input_schema;
    const struct field *columns; /* what it emits, which may lack `_gs_op` */
    const struct batch *input;   /* in `process` */
    size_t rows_emitted;         /* in this callback */
    struct buf *text;            /* in `rewrite` */
    struct saved saved;

    max_align_t self[];
};

static inline size_t instance_size(const struct extension *extension)
{
    return sizeof(struct instance) + extension->abi.size;
}

/* For a source or transform, from `plan` on. */
static inline bool instance_gives_ops(const struct instance *instance)
{
    return field_find(instance->columns, str_from(OP_COLUMN)) != NO_FIELD;
}

/* For a zeroed instance that the extension's options have then been applied to. */
MUST_CHECK bool instance_configure(struct instance *instance, const struct extension *extension,
                                   struct node *node, struct arena *arena, struct error *err);

/* Does nothing to one that never got to instance_configure(). */
void instance_close(struct instance *instance);

/* These go around a callback: `instance_leave(i, callback(instance_enter(i, step)), err)`. */
struct runnel_host *instance_enter(struct instance *instance, enum step step);
MUST_CHECK bool instance_leave(struct instance *instance, bool returned, struct error *err);

/* Both, around a callback that takes only the host and may be NULL. */
MUST_CHECK bool instance_call(struct instance *instance, enum step step,
                              bool (*callback)(struct runnel_host *), struct error *err);

/* The functions of a host, in host.c. */
extern const struct runnel_host host_functions;
