#include "operator/cli/manifest.h"

#include "common/spec.h"
#include "operator/cli/line.h"
#include "operator/cli/screen.h"
#include "operator/pipeline.h"

/* Turbo's top-level keys, and the field of the spec that each becomes. */
static const struct {
    const char *key, *field;
    enum doc_kind kind;
    const char *fallback;
} turbo_keys[] = {
    {.key = "name"},
    {.key = "description"},
    {"resource_size", "resourceSize", DOC_STRING, "s"},
    {"job", "jobMode", DOC_BOOL, "false"},
    {"functions", .field = "functions"},
    {"sources", .field = "sources"},
    {"transforms", .field = "transforms"},
    {"sinks", .field = "sinks"},
};

static bool is_manifest(const struct doc *file)
{
    return doc_find(file, "apiVersion") && doc_find(file, "kind");
}

/* A name or a label that YAML would take for a number is still text to Kubernetes. */
static struct doc *as_text(struct arena *arena, struct doc *value)
{
    if (!doc_text(value))
        return value;

    struct doc *text = doc_string(arena, value->text);
    text->place = value->place;
    return text;
}

static void copy_entry(struct arena *arena, struct doc *map, const char *key,
                       const struct doc_entry *from, struct doc *value)
{
    doc_set(arena, map, key, value)->place = from->place;
}

/* A map of its own, which can be changed without touching what YAML's aliases share. */
static struct doc *copy_map(struct arena *arena, const struct doc *map, bool to_text)
{
    struct doc *copy = doc_new(arena, DOC_MAP);

    copy->place = map->place;
    for (const struct doc_entry *entry = map->entries; entry && entry < map->entries + map->count;
         entry++)
        if (doc_is_set(entry->value))
            copy_entry(arena, copy, entry->key, entry,
                       to_text ? as_text(arena, entry->value) : entry->value);
    return copy;
}

/* Gives `parent` a map of its own under `key`, if need be an empty one. */
static struct doc *own_map(struct arena *arena, struct doc *parent, const char *key, bool to_text,
                           struct error *err)
{
    struct doc_entry *entry = doc_find(parent, key);

    if (!entry)
        return doc_add(arena, parent, key, doc_new(arena, DOC_MAP))->value;
    if (entry->value->kind == DOC_MAP)
        return entry->value = copy_map(arena, entry->value, to_text);
    error_set(err, ERROR_FATAL, "\"%s\" must be a map, not %s", key, doc_describe(entry->value));
    error_locate(err, entry->value->place);
    return NULL;
}

static void drop(struct doc *map, const char *key)
{
    struct doc_entry *entry = doc_find(map, key);

    if (entry)
        memmove(entry, entry + 1, (map->entries + --map->count - entry) * sizeof(*entry));
}

/* It leaves out what only the server writes, so that the output of "kubectl get" can be applied. */
static struct doc *from_manifest(struct arena *arena, const struct doc *file, struct error *err)
{
    static const char *const servers_own[] = {"uid",
                                              "resourceVersion",
                                              "generation",
                                              "managedFields",
                                              "creationTimestamp",
                                              "deletionTimestamp",
                                              "deletionGracePeriodSeconds"};
    const char *const expected[][2] = {{"kind", kube_pipelines.name},
                                       {"apiVersion", kube_pipelines.api_version}};
    struct doc *object = copy_map(arena, file, false), *metadata;

    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        if (!doc_text_is(file, expected[i][0], expected[i][1])) {
            error_set(err, ERROR_FATAL, "\"%s\" must be %s", expected[i][0], expected[i][1]);
            error_hint(err, "use \"kubectl apply\" for other objects");
            error_locate(err, doc_get(file, expected[i][0])->place);
            return NULL;
        }
    }
    if (!own_map(arena, object, "spec", false, err) ||
        !(metadata = own_map(arena, object, "metadata", true, err)) ||
        !own_map(arena, metadata, "annotations", true, err) ||
        (doc_find(metadata, "labels") && !own_map(arena, metadata, "labels", true, err)))
        return NULL;

    drop(object, "status");
    drop(doc_get(metadata, "annotations"), ANNOTATION_LAST_APPLIED);
    for (size_t i = 0; i < COUNT_OF(servers_own); i++)
        drop(metadata, servers_own[i]);
    return object;
}

static struct doc *from_turbo(struct arena *arena, const struct doc *written)
{
    const struct doc *file = copy_map(arena, written, false);
    struct doc *object = doc_new(arena, DOC_MAP), *metadata = doc_new(arena, DOC_MAP);
    struct doc *annotations = doc_new(arena, DOC_MAP), *spec = doc_new(arena, DOC_MAP);
    const struct doc_entry *entry;

    doc_add(arena, object, "apiVersion", doc_string(arena, kube_pipelines.api_version));
    doc_add(arena, object, "kind", doc_string(arena, kube_pipelines.name));
    doc_add(arena, object, "metadata", metadata);
    doc_add(arena, object, "spec", spec);
    doc_add(arena, metadata, "annotations", annotations);
    if ((entry = doc_find(file, "name")))
        copy_entry(arena, metadata, "name", entry, as_text(arena, entry->value));
    if ((entry = doc_find(file, "description")))
        copy_entry(arena, annotations, ANNOTATION_DESCRIPTION, entry, as_text(arena, entry->value));

    for (size_t i = 0; i < COUNT_OF(turbo_keys); i++) {
        const char *field = turbo_keys[i].field, *fallback = turbo_keys[i].fallback;

        if (field && (entry = doc_find(file, turbo_keys[i].key)))
            copy_entry(arena, spec, field, entry, entry->value);
        else if (fallback)
            doc_add(arena, spec, field, doc_scalar(arena, turbo_keys[i].kind, str_from(fallback)));
    }
    return object;
}

static bool read_identity(struct manifest *manifest, struct error *err)
{
    const struct doc *metadata = doc_get(manifest->object, "metadata");
    const struct doc *name = doc_get(metadata, "name"), *namespace = doc_get(metadata, "namespace");

    manifest->name = doc_text(name);
    manifest->namespace = doc_text(namespace);
    if (!manifest->name)
        return fail_at(err, name ? name->place : manifest->file->place,
                       "the pipeline has no name") ||
               with_hint(err, is_manifest(manifest->file) ? "give it one in \"metadata.name\""
                                                          : "give it one in a top-level \"name\"");
    return (line_check_name("Pipeline", manifest->name, err) || with_place(err, name->place)) &&
           (!manifest->namespace || line_check_name("namespace", manifest->namespace, err) ||
            with_place(err, namespace->place));
}

static const struct doc *read_yaml(struct arena *arena, const char *path, struct error *err)
{
    struct buf text = BUF(YAML_MAX_BYTES);
    char chunk[4 * KIB];

    if (!text_equal(path, "-"))
        return doc_load_yaml(arena, path, err);
    while (!text.overflowed && !feof(stdin) && !ferror(stdin))
        buf_add(&text, chunk, fread(chunk, 1, sizeof(chunk), stdin));

    bool ok = (!ferror(stdin) || fail(err, "cannot read standard input")) &&
              (!text.overflowed || fail(err, "the input is larger than %zu MiB", text.limit / MIB));
    const struct doc *file = ok ? doc_parse_yaml(arena, "<stdin>", buf_str(&text), err) : NULL;
    buf_free(&text);
    return file;
}

bool manifest_load(struct arena *arena, const char *path, struct manifest *manifest,
                   struct error *err)
{
    const struct doc *file = read_yaml(arena, path, err);

    if (!file)
        return false;
    if (file->kind != DOC_MAP)
        return fail_at(err, file->place, "expected a pipeline, but found %s", doc_describe(file));
    if (!is_manifest(file) && doc_find(file, "spec") && doc_find(file, "metadata"))
        return fail_at(err, file->place, "a manifest needs \"apiVersion\" and \"kind\"") ||
               with_hint(err, "they are %s and %s", kube_pipelines.api_version,
                         kube_pipelines.name);

    *manifest = (struct manifest){
        .file = file,
        .object = is_manifest(file) ? from_manifest(arena, file, err) : from_turbo(arena, file),
    };
    return manifest->object && read_identity(manifest, err);
}

/* Any other top-level key may be a home for anchors, so only a likely slip is an error. */
static bool check_turbo_key(const struct doc_entry *entry, struct error *err)
{
    static const char *const only_in_manifests[] = {
        "namespace", "project", "replicas", "paused", "retainState", "configOverride", "pod"};
    struct suggestion suggestion = {.wrong = entry->key};

    for (size_t i = 0; i < COUNT_OF(turbo_keys); i++) {
        if (text_equal(entry->key, turbo_keys[i].key))
            return true;
        suggestion_offer(&suggestion, turbo_keys[i].key);
        if (turbo_keys[i].field && text_equal(entry->key, turbo_keys[i].field))
            suggestion = (struct suggestion){entry->key, .best = turbo_keys[i].key};
    }
    for (size_t i = 0; i < COUNT_OF(only_in_manifests); i++)
        if (text_equal(entry->key, only_in_manifests[i]))
            return fail_at(err, entry->place, "\"%s\" needs a Pipeline manifest", entry->key) ||
                   with_hint(err, "a Turbo file takes only --namespace and --project");
    if (text_starts_with(entry->key, "x-"))
        return true;
    error_set(err, ERROR_FATAL, "unknown key \"%s\"", entry->key);
    error_locate(err, entry->place);
    if (suggestion.best) {
        suggestion_hint(&suggestion, err);
        return false;
    }
    error_hint(err, "it is ignored");
    screen_note("warning: %s", error_format(err).text);
    return true;
}

bool manifest_check(struct arena *arena, const struct manifest *manifest, struct error *err)
{
    const struct doc *file = manifest->file;
    struct pipeline_spec spec;

    for (size_t i = 0; !is_manifest(file) && i < file->count; i++)
        if (!check_turbo_key(&file->entries[i], err))
            return false;
    return spec_parse(arena, file, &spec, err) && spec_sort(&spec, err);
}

bool manifest_address(struct arena *arena, struct manifest *manifest, const char *namespace,
                      const char *project, struct error *err)
{
    struct doc *spec = doc_get(manifest->object, "spec");
    const struct doc *written = doc_get(spec, "project");

    if (project && written && !doc_text_is(spec, "project", project))
        return fail_at(err, written->place, "the file is not for the project \"%s\"", project) ||
               with_hint(err, "leave out --project, or change the file");
    if (project && !written)
        doc_add(arena, spec, "project", doc_string(arena, project));
    if (!manifest->namespace)
        doc_set(arena, doc_get(manifest->object, "metadata"), "namespace",
                doc_string(arena, namespace));
    return true;
}

/* A path is written a.b[c].d or a.b.c.d, and a key can hold dots itself. The longest one wins. */
static struct place follow_path(const struct doc *map, const char *path, struct place place)
{
    const struct doc_entry *found = NULL;

    for (size_t i = 0; map->kind == DOC_MAP && i < map->count; i++) {
        const char *key = map->entries[i].key;

        if (text_starts_with(path, key) && strchr(".[]:\" ", path[strlen(key)]) &&
            (!found || strlen(key) > strlen(found->key)))
            found = &map->entries[i];
    }
    if (!found)
        return place;
    path += strlen(found->key);
    return follow_path(found->value, path + strspn(path, ".[]"),
                       found->place.file ? found->place : place);
}

struct place manifest_locate(const struct manifest *manifest, const char *message)
{
    static const char unknown[] = "unknown field \"";
    const char *path = message + (text_starts_with(message, unknown) ? strlen(unknown) : 0);

    return follow_path(manifest->object, path, (struct place){.file = manifest->file->place.file});
}
