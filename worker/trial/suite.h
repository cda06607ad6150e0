/* A test file: its shape, as far as that can be judged without the pipeline. */
#pragma once

#include "common/doc.h"

struct trial_case {
    const char *name;
    struct place place;

    /* Maps by name, with the file's entries for the names that the case does not have. */
    const struct doc *given, *replies;

    /* Exactly one is set. */
    const struct doc *expect, *error;

    int64_t timeout; /* ms */
};

struct suite {
    const char *path, *pipeline;
    const struct doc *schemas, *modules; /* maps by name, or NULL */
    struct trial_case *cases;
    size_t case_count;
};

/* The test file of the pipeline at `path`, or `path` itself if it is named like one. */
NEVER_NULL const char *suite_locate(struct arena *arena, const char *path);

MUST_CHECK bool suite_load(struct arena *arena, const char *path, struct suite *suite,
                           struct error *err);

/* A path that the test file gives, which starts at that file's folder. */
NEVER_NULL const char *suite_resolve(struct arena *arena, const struct suite *suite,
                                     const char *path);

/* The entry for a node or function, whose names match in any case. NULL if there is none. */
const struct doc_entry *suite_find(const struct doc *map, const char *name);
