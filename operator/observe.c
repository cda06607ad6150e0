#include "operator/resources/resources.h"
#include "operator/turn.h"

/* `json->data` is NULL if there is no such object. It lasts until the next request. */
static bool fetch(struct turn *turn, enum source source, struct cache *cache, struct kube_ref ref,
                  struct str *json, struct error *err)
{
    struct kube_reply reply;

    *json = (struct str){0};
    if (source == FROM_CACHE) {
        const struct cached *found =
            cache_get(cache, &turn->arena, key_of(ref.namespace, ref.name).text);

        if (found)
            *json = found->json;
        return true;
    }
    if (!kube_send(turn->reconciler->client, &(struct kube_request){.ref = ref}, &reply, err))
        return reply.status == KUBE_NOT_FOUND ||
               with_context(err, "reading the %s \"%s\"", ref.kind->name, ref.name);
    *json = reply.body;
    return true;
}

static bool fetch_child(struct turn *turn, enum source source, enum child child, const char *name,
                        cJSON **object, struct error *err)
{
    struct kube_ref ref = {child_kinds[child], turn->pipeline.namespace, .name = name};
    struct str json;

    *object = NULL;
    return fetch(turn, source, turn->reconciler->caches->children[child], ref, &json, err) &&
           (!json.data || (*object = object_parse(json, err)));
}

/* Without a workload no check is made, which spares a new Pipeline two requests. */
static bool observe_children(struct turn *turn, enum source source, struct error *err)
{
    cJSON **children = turn->observed.children;

    for (enum child child = 0; child < CHILD_COUNT; child++) {
        if (child == CHILD_CHECK_SECRET && !children[CHILD_DEPLOYMENT] && !children[CHILD_JOB])
            source = FROM_CACHE;
        if (!fetch_child(turn, source, child, child_name(&turn->arena, &turn->pipeline, child),
                         &children[child], err))
            return false;
    }
    return true;
}

static bool is_first_mention(const struct pipeline *pipeline, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (text_equal(pipeline->modules[i].config_map, pipeline->modules[index].config_map))
            return false;
    return true;
}

/*
 * Only the server has the modules' bytes. It is asked only for ConfigMaps that the cache knows, so
 * a Pipeline cannot make the operator read one that is labelled for no project.
 */
static bool observe_modules(struct turn *turn, enum source source, struct error *err)
{
    for (size_t i = 0; i < turn->pipeline.module_count; i++) {
        const char *name = turn->pipeline.modules[i].config_map;
        cJSON *object = NULL;

        if (is_first_mention(&turn->pipeline, i) &&
            !fetch_child(turn, FROM_CACHE, CHILD_CONFIGMAP, name, &object, err))
            return false;
        if (object && source == FROM_SERVER) {
            cJSON_Delete(object);
            if (!fetch_child(turn, FROM_SERVER, CHILD_CONFIGMAP, name, &object, err))
                return false;
        }
        if (object)
            cJSON_AddItemToArray(turn->observed.config_maps, object);
    }
    return true;
}

/* The workers and the users' Secrets are only ever read, so a stale copy does no lasting harm. */
static bool observe_the_rest(struct turn *turn, struct error *err)
{
    const struct pipeline *pipeline = &turn->pipeline;
    struct cached *pods;
    cJSON *object;

    for (size_t i = 0; i < pipeline->secret_count; i++) {
        if (!fetch_child(turn, FROM_CACHE, CHILD_SECRET, pipeline->secret_names[i], &object, err))
            return false;
        if (object)
            cJSON_AddItemToArray(turn->observed.secrets, object);
    }

    size_t count = cache_owned(turn->reconciler->caches->children[CHILD_CHECK_POD], &turn->arena,
                               pipeline->namespace, pipeline->name, &pods);
    for (size_t i = 0; i < count; i++) {
        if (!(object = object_parse(pods[i].json, err)))
            return false;
        if (object_has_label(object, LABEL_COMPONENT, COMPONENT_WORKER))
            cJSON_AddItemToArray(turn->observed.pods, object);
        else
            cJSON_Delete(object);
    }
    return true;
}

bool turn_observe(struct turn *turn, enum source source, struct error *err)
{
    const struct reconciler *reconciler = turn->reconciler;
    const char *slash = strchr(turn->key, '/');
    struct kube_ref ref = {&kube_pipelines,
                           arena_strndup(&turn->arena, turn->key, slash - turn->key),
                           .name = slash + 1};
    struct str json;

    turn->is_confirmed = source == FROM_SERVER;
    if (!fetch(turn, source, reconciler->caches->pipelines, ref, &json, err))
        return false;
    if (!json.data)
        return true;
    if (!pipeline_read(&turn->arena, json, &turn->pipeline, err))
        return false;

    turn->id = pipeline_id(&turn->pipeline);
    turn->observed = (struct observed){.secrets = array_empty(),
                                       .config_maps = array_empty(),
                                       .pods = array_empty(),
                                       .dossier = clerk_consult(reconciler->clerk, &turn->id)};
    return observe_children(turn, source, err) && observe_modules(turn, source, err) &&
           observe_the_rest(turn, err);
}

bool turn_confirm(struct turn *turn, struct error *err)
{
    cJSON *object = NULL;
    struct str json;

    if (turn->is_confirmed)
        return true;
    if (!fetch(turn, FROM_SERVER, NULL, turn_ref(turn, NULL), &json, err) ||
        (json.data && !(object = object_parse(json, err))))
        return false;
    turn->is_confirmed =
        object_text_is(object, "metadata.resourceVersion",
                       object_text_or(turn->pipeline.object, "metadata.resourceVersion", ""));
    cJSON_Delete(object);
    return true;
}
