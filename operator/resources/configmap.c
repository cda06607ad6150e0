/*
 * The pipeline, its modules, and the settings that are no secret. validate.c keeps credentials out.
 */
#include "operator/modules.h"
#include "operator/resources/resources.h"

static struct doc *worker_settings(struct arena *arena, const struct pipeline *pipeline,
                                   const struct operator_config *config)
{
    struct doc *settings = doc_new(arena, DOC_MAP), *state = doc_new(arena, DOC_MAP);
    struct doc *plugin = plugins_settings(arena, &config->worker.plugins);
    const char *job_mode = pipeline->job_mode ? "true" : "false";
    const char *log_format = config->log_format == LOG_FORMAT_JSON ? "json" : "text";
    const char *port = arena_printf(arena, "%d", WORKER_METRICS_PORT);

    doc_add(arena, state, "backend_type", doc_string(arena, "Postgres"));
    doc_add(arena, settings, "application_id", doc_string(arena, pipeline->identity));
    doc_add(arena, settings, "job_mode", doc_scalar(arena, DOC_BOOL, str_from(job_mode)));
    doc_add(arena, settings, "log_format", doc_string(arena, log_format));
    doc_add(arena, settings, "metrics_port", doc_scalar(arena, DOC_NUMBER, str_from(port)));
    doc_add(arena, settings, "state_backend", state);
    if (plugin)
        doc_add(arena, settings, "plugin", plugin);
    return doc_merge(arena, settings, pipeline->overrides);
}

cJSON *configmap_build(struct arena *arena, const struct pipeline *pipeline,
                       const struct operator_config *config, struct error *err)
{
    const char *definition = child_file(arena, FILE_PIPELINE, pipeline->definition, err);
    if (!definition)
        return NULL;
    const char *settings =
        child_file(arena, FILE_CONFIG, worker_settings(arena, pipeline, config), err);
    if (!settings)
        return NULL;

    cJSON *configmap = child_new(&kube_configmaps, pipeline, NULL);
    object_add(configmap, "data",
               OBJECT({FILE_PIPELINE, STRING(definition)}, {FILE_CONFIG, STRING(settings)}));
    return configmap;
}

/* The marker must come out the same from a module's summary as from its bytes. */
void configmap_seal(struct arena *arena, cJSON *configmap, cJSON *modules)
{
    cJSON *data = object_at(configmap, "data");
    cJSON *contents = object_copy(data), *summaries = object_copy(modules);

    modules_summarize(summaries);
    object_add(contents, "modules", summaries);
    cJSON *digest = child_digest_of(contents);
    object_add(data, child_marker(arena, digest->valuestring), digest);
    object_add(configmap, "binaryData", modules);
    cJSON_Delete(contents);
}
