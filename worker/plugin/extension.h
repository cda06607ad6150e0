/* What a plugin offers, checked and put in the engine's terms. */
#pragma once

#include "common/options.h"
#include "worker/include/runnel/plugin.h"

#define NEWER_HINT "upgrade Runnel, or build the plugin with this version's runnel/plugin.h"

struct extension {
    struct runnel_extension abi; /* a copy, in which what an older header lacked is zero */
    const char *library;
    const struct option_def *options; /* they fill `struct instance` */
};

/* "source", "side output" and so on. */
const char *kind_name(enum runnel_kind kind);

static inline bool kind_is_node(enum runnel_kind kind)
{
    return kind != RUNNEL_FUNCTION && kind != RUNNEL_PREPROCESSOR;
}

/* `plugin` gives the sizes of the structs, which must be no larger than ours. */
MUST_CHECK bool extension_import(struct arena *arena, const struct runnel_plugin *plugin,
                                 const struct runnel_extension *offered,
                                 struct extension *extension, struct error *err);
