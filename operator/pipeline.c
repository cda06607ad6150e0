#include "operator/pipeline.h"

#include "common/spec.h"
#include "operator/canonical.h"

const struct kube_kind kube_pipelines = {"runnel.dev/v1alpha1", "Pipeline", "pipelines"};

static void note_secret(struct arena *arena, struct pipeline *pipeline, const char *name)
{
    if (!name)
        return;
    for (size_t i = 0; i < pipeline->secret_count; i++)
        if (text_equal(pipeline->secret_names[i], name))
            return;
    *ARENA_PUSH(arena, pipeline->secret_names, pipeline->secret_count) = name;
}

const struct doc *node_section(const struct doc *body, size_t index)
{
    const struct doc *own[] = {body, doc_get(body, "unbounded_source"),
                               doc_get(body, "offset_table")};

    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (own[i] && index-- == 0)
            return own[i];
    return doc_item(doc_get(body, "bounded_sources"), index);
}

static void note_node_secrets(struct arena *arena, struct pipeline *pipeline,
                              const struct doc *body)
{
    const struct doc *section;

    for (size_t i = 0; (section = node_section(body, i)); i++)
        note_secret(arena, pipeline, doc_get_text(section, "secret_name"));
}

/* A reference that lacks a part is for the worker to refuse. */
static void note_module(struct pipeline *pipeline, const struct doc *body)
{
    const struct doc *written = doc_get(body, "module");
    struct module_ref module = {doc_get_text(written, "config_map"), doc_get_text(written, "key")};

    if (!doc_text_is(body, "type", "wasm") || !module.config_map || !module.key ||
        pipeline->module_count == COUNT_OF(pipeline->modules))
        return;
    for (size_t i = 0; i < pipeline->module_count; i++)
        if (text_equal(pipeline->modules[i].config_map, module.config_map) &&
            text_equal(pipeline->modules[i].key, module.key))
            return;
    pipeline->modules[pipeline->module_count++] = module;
}

static void read_block(struct arena *arena, const struct doc *spec, const char *key,
                       struct pipeline *pipeline)
{
    struct doc *block = doc_get(spec, key);

    if (doc_count(block) > 0)
        doc_add(arena, pipeline->definition, key, block);
    for (size_t i = 0; i < doc_count(block); i++) {
        note_node_secrets(arena, pipeline, block->entries[i].value);
        note_module(pipeline, block->entries[i].value);
    }
}

static void read_definition(struct arena *arena, const struct doc *spec, struct pipeline *pipeline)
{
    pipeline->definition = doc_new(arena, DOC_MAP);
    read_block(arena, spec, "functions", pipeline);
    for (enum node_role role = 0; role < ROLE_COUNT; role++)
        read_block(arena, spec, role_blocks[role], pipeline);
    pipeline->node_secret_count = pipeline->secret_count;
}

static void read_pod(struct arena *arena, const struct doc *spec, struct pipeline *pipeline)
{
    pipeline->pod = doc_get(spec, "pod");

    const struct doc *volumes = doc_get(pipeline->pod, "volumes");
    for (size_t i = 0; i < doc_count(volumes); i++)
        note_secret(arena, pipeline,
                    doc_get_text(doc_get(doc_item(volumes, i), "secret"), "secretName"));
}

bool pipeline_read(struct arena *arena, struct str json, struct pipeline *pipeline,
                   struct error *err)
{
    cJSON *object = object_parse(json, err);
    const struct doc *root = object ? doc_parse_json(arena, json, err) : NULL;

    *pipeline = (struct pipeline){
        .object = object,
        .namespace = object_text(object, "metadata.namespace"),
        .name = object_text(object, "metadata.name"),
        .job_mode = cJSON_IsTrue(object_at(object, "spec.jobMode")),
        .retain_state = cJSON_IsTrue(object_at(object, "spec.retainState")),
        .paused = cJSON_IsTrue(object_at(object, "spec.paused")) ||
                  object_text_is(object, "status.desiredState", "Paused"),
        .restarted_at = object_annotation(object, ANNOTATION_RESTARTED_AT),
        .size = object_text_or(object, "spec.resourceSize", "s"),
        .replicas = object_int(object, "spec.replicas", 1),
    };
    if (!root)
        return false;
    if (!pipeline->namespace || !pipeline->name)
        return fail(err, "a Pipeline needs a namespace and a name");

    pipeline->project = object_text_or(object, "spec.project", pipeline->namespace);
    pipeline->identity = arena_printf(arena, "%s-%s", pipeline->project, pipeline->name);
    if (pipeline->paused)
        pipeline->replicas = 0;
    /* Losing the annotation, as to `kubectl replace`, is no request for a restart. */
    if (!pipeline->restarted_at || !pipeline->restarted_at[0])
        pipeline->restarted_at = object_text_or(object, "status.restartedAt", NULL);

    const struct doc *written = doc_get(root, "spec");
    const struct doc *spec = pipeline->spec = written ? canonical(arena, written) : NULL;
    struct doc *overrides = doc_get(spec, "configOverride");
    pipeline->overrides = doc_is(overrides, DOC_MAP) ? overrides : doc_new(arena, DOC_MAP);
    read_definition(arena, spec, pipeline);
    read_pod(arena, spec, pipeline);
    return true;
}

void pipeline_free(struct pipeline *pipeline)
{
    cJSON_Delete(pipeline->object);
    pipeline->object = NULL;
}

struct pipeline_id pipeline_id(const struct pipeline *pipeline)
{
    struct pipeline_id id;

    text_copy(id.kube_namespace, sizeof(id.kube_namespace), pipeline->namespace);
    text_copy(id.name, sizeof(id.name), pipeline->name);
    text_copy(id.project, sizeof(id.project), pipeline->project);
    text_copy(id.identity, sizeof(id.identity), pipeline->identity);
    text_copy(id.uid, sizeof(id.uid), object_text_or(pipeline->object, "metadata.uid", ""));
    return id;
}

bool pipeline_has_finalizer(const struct pipeline *pipeline, const char *name)
{
    const cJSON *finalizers = object_at(pipeline->object, "metadata.finalizers");

    for (EACH_ITEM(finalizer, finalizers))
        if (cJSON_IsString(finalizer) && text_equal(finalizer->valuestring, name))
            return true;
    return false;
}

const cJSON *pipeline_find_usable(const struct pipeline *pipeline, const cJSON *objects,
                                  const char *name)
{
    for (EACH_ITEM(object, objects))
        if (object_text_is(object, "metadata.name", name) &&
            object_has_label(object, LABEL_PROJECT, pipeline->project) &&
            !object_label(object, LABEL_PIPELINE))
            return object;
    return NULL;
}

bool pipeline_lacks(const struct pipeline *pipeline, const struct kube_kind *kind, const char *name,
                    struct error *err)
{
    return fail(err, "the project \"%s\" has no %s \"%s\"", pipeline->project, kind->name, name) ||
           with_hint(err, "create it in this namespace with the label " LABEL_PROJECT "=%s",
                     pipeline->project);
}
