/*
 * The installation's plugins. They come from images, since anything else that a pod can mount is
 * looked up in the Pipeline's namespace, where the tenant may write. An init container copies each
 * image's libraries into a volume that the worker can only read.
 */
#include "operator/canonical.h"
#include "operator/resources/resources.h"

#define PATH_IN_IMAGE "/plugins"
#define MOUNT_PREFIX  "/opt/runnel-plugins/"

static cJSON *copier(struct arena *arena, const cJSON *worker, const char *image, const char *name)
{
    const char *target = arena_printf(arena, "/%s", name);
    cJSON *mount = OBJECT({"name", STRING(name)}, {"mountPath", STRING(target)});
    cJSON *command = ARRAY(STRING("cp"), STRING("-Rf"), STRING(PATH_IN_IMAGE "/."), STRING(target));

    /* A quota wants resources on every container, and the worker's own add nothing to the pod's. */
    return OBJECT({"name", STRING(name)}, {"image", STRING(image)},
                  {"imagePullPolicy", object_copy(object_at(worker, "imagePullPolicy"))},
                  {"command", command}, {"volumeMounts", ARRAY(mount)},
                  {"resources", object_copy(object_at(worker, "resources"))},
                  {"securityContext", object_copy(object_at(worker, "securityContext"))},
                  {"terminationMessagePolicy", STRING("FallbackToLogsOnError")});
}

/* `list` is NULL while it is empty. */
static const char *append(struct arena *arena, const char *list, char separator, const char *item)
{
    return list ? arena_printf(arena, "%s%c%s", list, separator, item) : item;
}

static void add_variable(cJSON *worker, const char *name, const char *value)
{
    cJSON_AddItemToArray(object_at(worker, "env"),
                         OBJECT({"name", STRING(name)}, {"value", STRING(value)}));
}

static void add_ids(struct arena *arena, cJSON *worker, const char *name, const struct doc *ids)
{
    const char *list = NULL;

    for (size_t i = 0; i < doc_count(ids); i++)
        list = append(arena, list, ',', doc_text(doc_item(ids, i)));
    add_variable(worker, name, list);
}

/*
 * A variable outranks the settings files, which a tenant who may write ConfigMaps could change
 * until the operator puts them back. So each is set even where it is empty.
 */
void plugins_add(struct arena *arena, cJSON *spec, const struct plugins_config *plugins)
{
    cJSON *worker = object_find(spec, "containers", "name", WORKER_CONTAINER);
    cJSON *copiers = doc_count(plugins->images) > 0 ? array_empty() : NULL;
    const char *search_path = NULL;

    for (size_t i = 0; i < doc_count(plugins->images); i++) {
        const char *name = arena_printf(arena, VOLUME_PREFIX "plugins-%zu", i);
        const char *path = arena_printf(arena, MOUNT_PREFIX "%zu", i);

        cJSON_AddItemToArray(copiers,
                             copier(arena, worker, doc_text(doc_item(plugins->images, i)), name));
        pod_mount(spec, name, path, "emptyDir", OBJECT({0}));
        search_path = append(arena, search_path, ':', path);
    }
    object_add(spec, "initContainers", copiers);
    add_variable(worker, "RUNNEL__PLUGIN__PATH", search_path);
    add_ids(arena, worker, "RUNNEL__PLUGIN__PREPROCESSOR_IDS", plugins->preprocessor_ids);
    add_ids(arena, worker, "RUNNEL__PLUGIN__SIDE_OUTPUT_IDS", plugins->side_output_ids);
}

struct doc *plugins_settings(struct arena *arena, const struct plugins_config *plugins)
{
    struct doc *settings = doc_new(arena, DOC_MAP);

    if (doc_count(plugins->preprocessor_options) > 0)
        doc_add(arena, settings, "preprocessor_options",
                canonical(arena, plugins->preprocessor_options));
    if (doc_count(plugins->side_output_options) > 0)
        doc_add(arena, settings, "side_output_options",
                canonical(arena, plugins->side_output_options));
    return settings->count > 0 ? settings : NULL;
}
