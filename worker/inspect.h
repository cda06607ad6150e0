/* runnel inspect: shows a pipeline that another process is running. */
#pragma once

#include "common/error.h"

struct inspect_arguments {
    const char *target; /* a pipeline's file or application id, or NULL */
    const char *url;    /* or NULL to look on this machine */
    const char *nodes;  /* or NULL */
    bool prints;
    size_t buffer_size;
};

MUST_CHECK bool inspect_run(const struct inspect_arguments *arguments, struct error *err);
