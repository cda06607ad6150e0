#include "operator/observed.h"

#include "operator/resources/resources.h"

const struct kube_kind *const child_kinds[CHILD_COUNT] = {
    &kube_configmaps, &kube_secrets, &kube_deployments, &kube_jobs, &kube_secrets, &kube_pods};

const char *child_name(struct arena *arena, const struct pipeline *pipeline, enum child child)
{
    return child < CHILD_CHECK_SECRET ? pipeline->identity : check_name(arena, pipeline);
}

void observed_free(struct observed *observed)
{
    for (enum child child = 0; child < CHILD_COUNT; child++)
        cJSON_Delete(observed->children[child]);
    cJSON_Delete(observed->secrets);
    cJSON_Delete(observed->config_maps);
    cJSON_Delete(observed->pods);
    *observed = (struct observed){0};
}

const cJSON *observed_own(const struct observed *observed, const struct pipeline *pipeline,
                          enum child child)
{
    const cJSON *live = observed->children[child];

    return live && child_is_ours(live, pipeline) ? live : NULL;
}

enum child observed_workload(const struct observed *observed, const struct pipeline *pipeline)
{
    enum child other = pipeline->job_mode ? CHILD_DEPLOYMENT : CHILD_JOB;

    return observed_own(observed, pipeline, other) ? other : workload_of(pipeline);
}

int64_t observed_pod_count(const struct observed *observed)
{
    int64_t count = 0;

    for (EACH_ITEM(pod, observed->pods))
        count += !pod_has_ended(pod);
    return count;
}

bool pod_has_ended(const cJSON *pod)
{
    return object_text_is(pod, "status.phase", "Succeeded") ||
           object_text_is(pod, "status.phase", "Failed");
}

bool job_has_ended(const cJSON *job)
{
    return object_condition(job, "Complete") || object_condition(job, "Failed");
}

const cJSON *pod_container(const cJSON *pod)
{
    return object_find(pod, "status.containerStatuses", "name", WORKER_CONTAINER);
}

bool has_revision(const cJSON *pod, const char *revision)
{
    const char *found = object_annotation(pod, ANNOTATION_REVISION);

    return found && text_equal(found, revision);
}
