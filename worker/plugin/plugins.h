/* The `plugin` block of the settings, and what it adds to a worker. */
#pragma once

#include "worker/engine/node.h"

struct plugins {
    const struct node_type **types; /* the built-in ones and then the plugins'; ends with NULL */

    struct enabled {
        struct enabled_extension *items;
        size_t count;
    } preprocessors, side_outputs;
};

/* Without a `path` in `block` it loads nothing. `arena` must outlive every pipeline. */
MUST_CHECK bool plugins_load(struct plugins *plugins, struct arena *arena, const struct doc *block,
                             const struct node_type *const *built_in, struct error *err);

/* Reads a pipeline file through the preprocessors, and gives each source its side outputs. */
MUST_CHECK bool plugins_read_pipeline(const struct plugins *plugins, struct arena *arena,
                                      const char *path, struct pipeline_spec *spec,
                                      struct error *err);
