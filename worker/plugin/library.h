/* Finds and loads shared libraries. None is ever unloaded, as a batch may outlive its maker. */
#pragma once

#include "worker/plugin/extension.h"

/* Zeroed, it is empty. */
struct catalog {
    struct extension **extensions;
    size_t extension_count;
    void **handles;
    size_t handle_count;
};

/* Adds the library at `path`, or each `*.so` of that folder in the order of their names. */
MUST_CHECK bool catalog_load(struct catalog *catalog, struct arena *arena, const char *path,
                             struct error *err);

/* Whatever the name's case. NULL if there is none. */
const struct extension *catalog_find(const struct catalog *catalog, enum runnel_kind kind,
                                     const char *name);
