#include "worker/trial/suite.h"

#include <strings.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/options.h"

#define TEST_MARK ".test"

struct written {
    const char *pipeline;
    const struct doc *schemas, *modules, *given, *replies, *cases;
};

static const struct option_def file_options[] = {
    {OPTION(struct written, pipeline, OPTION_TEXT), "the pipeline's file"},
    {OPTION(struct written, schemas, OPTION_DOC), "the columns of sources and dynamic tables"},
    {OPTION(struct written, modules, OPTION_DOC), "files that stand in for WebAssembly modules"},
    {OPTION(struct written, given, OPTION_DOC), "rows for every case"},
    {OPTION(struct written, replies, OPTION_DOC), "replies for every case"},
    {OPTION(struct written, cases, OPTION_DOC), "a list of cases", .required = true},
    {0},
};

static const struct option_def case_options[] = {
    {OPTION(struct trial_case, name, OPTION_TEXT), "what the case shows", .required = true},
    {OPTION(struct trial_case, given, OPTION_DOC), "the rows of sources and dynamic tables"},
    {OPTION(struct trial_case, replies, OPTION_DOC), "what endpoints answer"},
    {OPTION(struct trial_case, expect, OPTION_DOC), "the rows of any nodes"},
    {OPTION(struct trial_case, error, OPTION_DOC), "a part of the error that stops the pipeline"},
    {OPTION(struct trial_case, timeout, OPTION_DURATION), "the time that it may take",
     .fallback = "1m", .min = 1, .max = SECONDS_PER_DAY * 1000},
    {0},
};

/* --- Paths --- */

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* From the last dot of the name on; empty if there is none. */
static const char *extension_of(const char *path)
{
    const char *dot = strrchr(base_name(path), '.');

    return dot ? dot : path + strlen(path);
}

/* Where the mark stands in a test file's name, or NULL. */
static const char *find_mark(const char *path)
{
    const char *extension = extension_of(path);
    size_t size = strlen(TEST_MARK);

    return (size_t)(extension - path) >= size && text_starts_with(extension - size, TEST_MARK)
               ? extension - size
               : NULL;
}

const char *suite_locate(struct arena *arena, const char *path)
{
    const char *extension = extension_of(path);

    return find_mark(path) ? path
                           : arena_printf(arena, "%.*s" TEST_MARK "%s", (int)(extension - path),
                                          path, *extension ? extension : ".yaml");
}

const char *suite_resolve(struct arena *arena, const struct suite *suite, const char *path)
{
    int folder = *path == '/' ? 0 : (int)(base_name(suite->path) - suite->path);

    return arena_printf(arena, "%.*s%s", folder, suite->path, path);
}

/* --- The contents --- */

const struct doc_entry *suite_find(const struct doc *map, const char *name)
{
    for (size_t i = 0; i < doc_count(map); i++)
        if (strcasecmp(map->entries[i].key, name) == 0)
            return &map->entries[i];
    return NULL;
}

static bool check_map(const char *key, const struct doc *map, struct error *err)
{
    if (map && map->kind != DOC_MAP)
        return fail_at(err, map->place, "\"%s\" must be a map by name, not %s", key,
                       doc_describe(map));
    for (size_t i = 0; i < doc_count(map); i++) {
        const struct doc_entry *entry = &map->entries[i];

        if (suite_find(map, entry->key) != entry)
            return fail_at(err, entry->place, "\"%s\" has \"%s\" twice", key, entry->key) ||
                   with_hint(err, "names match in any case");
    }
    return true;
}

static const struct doc *inherit(struct arena *arena, const struct doc *own,
                                 const struct doc *shared)
{
    const struct doc *layers[] = {own, shared};
    struct doc *map = doc_new(arena, DOC_MAP);

    for (size_t i = 0; i < COUNT_OF(layers); i++)
        for (size_t j = 0; j < doc_count(layers[i]); j++)
            if (!suite_find(map, layers[i]->entries[j].key))
                *ARENA_PUSH(arena, map->entries, map->count) = layers[i]->entries[j];
    return map;
}

static bool check_outcome(const struct trial_case *item, struct error *err)
{
    if (item->error && item->expect)
        return fail(err, "a case cannot have both \"expect\" and \"error\"") ||
               with_hint(err, "a pipeline that fails may stop before any row arrives, so make "
                              "two cases");
    if (item->error)
        return (doc_text(item->error) && item->error->size > 0) ||
               fail_at(err, item->error->place, "\"error\" must be a part of the error's text");
    return doc_count(item->expect) > 0 || fail(err, "the case expects nothing") ||
           with_hint(err, "add \"expect\" with the rows of a node, or \"error\"");
}

static bool read_case(struct arena *arena, const struct doc *body, const struct written *shared,
                      struct suite *suite, struct error *err)
{
    struct trial_case item = {.place = body->place};

    options_reset(case_options, &item);
    if (!options_apply(case_options, &item, body, err) || !check_map("given", item.given, err) ||
        !check_map("replies", item.replies, err) || !check_map("expect", item.expect, err) ||
        !check_outcome(&item, err))
        return with_place(err, body->place);
    for (size_t i = 0; i < suite->case_count; i++)
        if (text_equal(suite->cases[i].name, item.name))
            return fail_at(err, body->place, "the case on line %u has this name already",
                           suite->cases[i].place.line);
    item.given = inherit(arena, item.given, shared->given);
    item.replies = inherit(arena, item.replies, shared->replies);
    *ARENA_PUSH(arena, suite->cases, suite->case_count) = item;
    return true;
}

static bool read_suite(struct arena *arena, const struct doc *root, struct suite *suite,
                       struct error *err)
{
    const char *mark = find_mark(suite->path);
    struct written written = {0};

    if (!options_apply(file_options, &written, root, err) ||
        !check_map("schemas", written.schemas, err) ||
        !check_map("modules", written.modules, err) || !check_map("given", written.given, err) ||
        !check_map("replies", written.replies, err))
        return false;
    if (written.cases->kind != DOC_LIST || written.cases->count == 0)
        return fail_at(err, written.cases->place, "\"cases\" must be a list of at least one") ||
               with_hint(err, "start each with \"- name:\"");
    for (size_t i = 0; i < written.cases->count; i++)
        if (!read_case(arena, doc_item(written.cases, i), &written, suite, err))
            return false;

    suite->schemas = written.schemas;
    suite->modules = written.modules;
    suite->pipeline = written.pipeline ? suite_resolve(arena, suite, written.pipeline)
                                       : arena_printf(arena, "%.*s%s", (int)(mark - suite->path),
                                                      suite->path, mark + strlen(TEST_MARK));
    return access(suite->pipeline, F_OK) == 0 ||
           fail(err, "there is no pipeline file %s", suite->pipeline) ||
           with_hint(err, "name it with \"pipeline\", starting at the test file's folder");
}

bool suite_load(struct arena *arena, const char *path, struct suite *suite, struct error *err)
{
    const struct doc *root;

    *suite = (struct suite){.path = path};
    if (access(path, F_OK) != 0)
        return fail(err, "there is no test file %s", path) ||
               with_hint(err, "the cases of NAME.yaml belong in NAME" TEST_MARK ".yaml");
    return (root = doc_load_yaml(arena, path, err)) &&
           (read_suite(arena, root, suite, err) || with_place(err, (struct place){.file = path}));
}
