/*
 * A preprocessor that replaces each ${NAME} with an environment variable. Only those with a prefix
 * are in reach, since the others may hold secrets.
 */
#include <runnel/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct variables {
    const char *prefix;
};

static bool write_variable(struct runnel_host *host, const char *name, int size)
{
    const struct variables *variables = host->self;
    char full[256];
    int full_size = snprintf(full, sizeof(full), "%s%.*s", variables->prefix, size, name);
    const char *value = full_size < (int)sizeof(full) ? getenv(full) : NULL;

    return value ? host->write(host, value, strlen(value))
                 : host->fail(host, RUNNEL_FATAL, "the variable %s is not set", full);
}

static bool variables_rewrite(struct runnel_host *host, const char *text, size_t size)
{
    const char *end = text + size, *open, *close;

    while ((open = strstr(text, "${")) && (close = strchr(open, '}'))) {
        if (!host->write(host, text, open - text) ||
            !write_variable(host, open + 2, (int)(close - open - 2)))
            return false;
        text = close + 1;
    }
    return host->write(host, text, end - text);
}

static const struct runnel_option options[] = {
    {RUNNEL_OPTION(struct variables, prefix, RUNNEL_TEXT, "what goes before each name"),
     .fallback = "PIPELINE_"},
    {0},
};

static const struct runnel_extension variables_preprocessor = {
    .name = "variables",
    .kind = RUNNEL_PREPROCESSOR,
    .size = sizeof(struct variables),
    .options = options,
    .rewrite = variables_rewrite,
};

RUNNEL_PLUGIN(&variables_preprocessor)
