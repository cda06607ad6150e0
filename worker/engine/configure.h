/* Fills a node from its options, the settings, its `connection` and its secret. */
#pragma once

#include "worker/engine/settings.h"

/* The keys of `struct node_options`. Only a type that `has_connection` takes the last table. */
extern const struct option_def common_options[], batching_options[], connection_options[];

/* Applies only the block of the settings that belongs to the node's type. */
MUST_CHECK bool configure_from_settings(struct node *node, const struct doc *tree,
                                        struct error *err);

MUST_CHECK bool configure_node(struct node *node, const struct settings *settings,
                               struct error *err);

/* The same for a part, which takes none of the keys that the engine reads on a node. */
MUST_CHECK bool configure_part(struct node *part, struct error *err);

/* The keys of `secrets.NAME`, for a connector whose secret is not a connection. */
MUST_CHECK const struct doc *configure_find_secret(struct node *node, const char *name,
                                                   struct place place, struct error *err);
