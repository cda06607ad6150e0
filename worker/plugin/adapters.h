/* Each kind of extension, as the part of the worker that it stands in for. */
#pragma once

#include "worker/engine/node.h"
#include "worker/plugin/extension.h"

/* A source, transform, sink or side output. With a `queue_size` of 0, the settings decide. */
NEVER_NULL const struct node_type *
plugin_node_type(struct arena *arena, const struct extension *extension, int64_t queue_size);

/* Makes a function known to SQL. */
MUST_CHECK bool plugin_offer_function(struct arena *arena, const struct extension *extension,
                                      struct error *err);

/* Replaces `text` with what a preprocessor makes of it. `options` may be NULL. */
MUST_CHECK bool plugin_preprocess(const struct extension *extension, const struct doc *options,
                                  struct buf *text, struct error *err);
