#include "operator/plan.h"

#include "operator/resources/resources.h"

struct planner {
    struct plan *plan;
    const struct pipeline *pipeline;
    const struct observed *observed;
    struct arena arena;
    cJSON *wanted[CHILD_COUNT];
};

/* --- Steps --- */

static const cJSON *ours(const struct planner *planner, enum child child)
{
    return observed_own(planner->observed, planner->pipeline, child);
}

/* In a write, this makes the server refuse it if another object has taken the name meanwhile. */
static cJSON *uid_of(const cJSON *live)
{
    return STRING(object_text(live, "metadata.uid"));
}

static void add_step(struct planner *planner, enum child child, enum kube_verb verb, cJSON *body)
{
    planner->plan->steps[planner->plan->step_count++] = (struct step){child, verb, body};
}

static void apply(struct planner *planner, enum child child)
{
    const cJSON *live = ours(planner, child);

    if (live && wanted_is_met(live, planner->wanted[child]))
        return;
    cJSON *body = object_copy(planner->wanted[child]);
    object_add(object_at(body, "metadata"), "uid", uid_of(live));
    add_step(planner, child, live ? KUBE_APPLY : KUBE_CREATE, body);
}

/* A workload goes in the foreground, so that it keeps its name until its last pod has drained. */
static void remove_child(struct planner *planner, enum child child)
{
    const cJSON *live = ours(planner, child);
    bool is_workload = child == CHILD_DEPLOYMENT || child == CHILD_JOB;

    if (live && !object_is_deleting(live))
        add_step(planner, child, KUBE_DELETE,
                 OBJECT({"propagationPolicy", STRING(is_workload ? "Foreground" : "Background")},
                        {"preconditions", OBJECT({"uid", uid_of(live)})}));
}

/* Adopts a child and, if it is a workload, pauses or resumes it. The rest stays as it is. */
static void steer(struct planner *planner, enum child child)
{
    const struct pipeline *pipeline = planner->pipeline;
    const cJSON *live = ours(planner, child);

    if (!live || object_is_deleting(live))
        return;

    cJSON *patch =
        OBJECT({"metadata", OBJECT({"uid", uid_of(live)}, {"labels", child_labels(pipeline)},
                                   {"ownerReferences", child_owners(pipeline)})});
    if (child == CHILD_DEPLOYMENT)
        object_add(patch, "spec", OBJECT({"replicas", INTEGER(pipeline->replicas)}));
    else if (child == CHILD_JOB && !job_has_ended(live))
        object_add(patch, "spec", OBJECT({"suspend", BOOLEAN(pipeline->replicas == 0)}));

    if (object_covers(live, patch))
        cJSON_Delete(patch);
    else
        add_step(planner, child, KUBE_MERGE, patch);
}

static void steer_all(struct planner *planner)
{
    for (enum child child = 0; child < CHILD_CHECK_SECRET; child++)
        steer(planner, child);
}

/* --- The Pipeline's own metadata --- */

/* A merge patch replaces a whole list, so it holds only for the version that it was made from. */
static void patch_own(struct planner *planner, bool wants_finalizer, cJSON *annotations)
{
    const cJSON *object = planner->pipeline->object;
    const cJSON *before = object_at(object, "metadata.finalizers");
    cJSON *after = wants_finalizer ? ARRAY(STRING(FINALIZER)) : array_empty();

    for (EACH_ITEM(finalizer, before))
        if (!text_equal(finalizer->valuestring, FINALIZER))
            cJSON_AddItemToArray(after, object_copy(finalizer));
    planner->plan->own_patch =
        OBJECT({"metadata",
                OBJECT({"resourceVersion", STRING(object_text(object, "metadata.resourceVersion"))},
                       {"finalizers", after}, {"annotations", annotations})});
}

static bool has_annotation(const cJSON *object, const char *key, const cJSON *value)
{
    const char *found = object_annotation(object, key);

    return found && text_equal(found, value->valuestring);
}

/* Whether something other than the job that is noted as finished has been started since. */
static bool has_moved_on(const struct planner *planner)
{
    const char *noted = object_annotation(planner->pipeline->object, ANNOTATION_FINISHED);
    const char *started = object_annotation(ours(planner, CHILD_JOB), ANNOTATION_DEFINITION);

    return noted && (ours(planner, CHILD_DEPLOYMENT) || (started && !text_equal(started, noted)));
}

/* A Job that exists knows best. Without one, the Pipeline remembers what the last one finished. */
static void keep_own_records(struct planner *planner)
{
    const struct pipeline *pipeline = planner->pipeline;
    const cJSON *job = ours(planner, CHILD_JOB);
    cJSON *definition = job_definition(pipeline);
    bool is_noted = has_annotation(pipeline->object, ANNOTATION_FINISHED, definition);
    bool is_complete =
        object_condition(job, "Complete") && has_annotation(job, ANNOTATION_DEFINITION, definition);

    planner->plan->is_finished =
        pipeline->job_mode && (job ? is_complete : is_noted && !ours(planner, CHILD_DEPLOYMENT));
    if (planner->plan->is_finished && !is_noted)
        patch_own(planner, true, OBJECT({ANNOTATION_FINISHED, object_copy(definition)}));
    else if (!planner->plan->is_finished && has_moved_on(planner))
        patch_own(planner, true, OBJECT({ANNOTATION_FINISHED, cJSON_CreateNull()}));
    else if (!pipeline_has_finalizer(pipeline, FINALIZER))
        patch_own(planner, true, NULL);
    cJSON_Delete(definition);
}

/* --- Checking a revision --- */

static bool is_running(const cJSON *workload)
{
    return object_int(workload, "spec.replicas", 1) > 0 &&
           !cJSON_IsTrue(object_at(workload, "spec.suspend"));
}

/* The keys are enough to tell, since a marker is among them. */
static bool is_being_checked(const struct planner *planner)
{
    const cJSON *checked = object_at(ours(planner, CHILD_CHECK_SECRET), "data");
    const cJSON *files = object_at(planner->wanted[CHILD_CONFIGMAP], "data");

    for (EACH_ITEM(file, files))
        if (!cJSON_GetObjectItemCaseSensitive(checked, file->string))
            return false;
    return true;
}

/*
 * An edit of a paused pipeline goes ahead, since whoever paused it may not want the old revision to
 * run again. But a definition whose check has begun stays behind it until it is edited, whatever
 * else changes meanwhile.
 */
static bool needs_check(const struct planner *planner)
{
    const cJSON *live = ours(planner, observed_workload(planner->observed, planner->pipeline));

    if (!live || object_is_deleting(live) || job_has_ended(live) ||
        text_equal(workload_revision(live), planner->plan->revision))
        return false;
    return (planner->pipeline->replicas > 0 && is_running(live)) || is_being_checked(planner);
}

static bool has_passed_check(const struct planner *planner)
{
    const cJSON *pod = ours(planner, CHILD_CHECK_POD);

    return has_revision(pod, planner->plan->revision) &&
           object_int(pod_container(pod), "state.terminated.exitCode", -1) == 0;
}

static void run_check(struct planner *planner)
{
    const struct pipeline *pipeline = planner->pipeline;
    const cJSON *pod = ours(planner, CHILD_CHECK_POD);
    cJSON **wanted = planner->wanted, *workload = wanted[workload_of(pipeline)];

    planner->plan->obstacle = OBSTACLE_CHECKING;
    steer_all(planner);
    wanted[CHILD_CHECK_SECRET] = check_secret_build(&planner->arena, pipeline,
                                                    wanted[CHILD_CONFIGMAP], wanted[CHILD_SECRET]);
    apply(planner, CHILD_CHECK_SECRET);

    if (pipeline->replicas > 0 && !pod)
        add_step(planner, CHILD_CHECK_POD, KUBE_CREATE,
                 check_pod_build(&planner->arena, pipeline, workload));
    else if (pipeline->replicas == 0 || !has_revision(pod, planner->plan->revision) ||
             object_text_is(pod, "status.phase", "Failed"))
        remove_child(planner, CHILD_CHECK_POD);
}

/* --- Putting a revision in place --- */

/* Each deletion ends in an event, and the turn that it brings on makes the successor. */
static void place_workload(struct planner *planner)
{
    enum child child = observed_workload(planner->observed, planner->pipeline);
    const cJSON *live = ours(planner, child);

    if (object_is_deleting(live))
        return;
    if (planner->plan->is_finished) /* a new image or password is no reason to do it again */
        steer(planner, CHILD_JOB);
    else if (!live || (child == CHILD_DEPLOYMENT && !planner->pipeline->job_mode))
        apply(planner, child);
    else if (text_equal(workload_revision(live), planner->plan->revision))
        steer(planner, child);
    else
        remove_child(planner, child); /* the other kind, or a Job, whose template is immutable */
}

/*
 * What the server may refuse goes first, so that a refusal leaves the old revision whole. After a
 * check that is the workload, since the files have been accepted once. Otherwise it is the Secret.
 */
static void converge(struct planner *planner)
{
    bool is_checked = has_passed_check(planner);

    if (is_checked)
        place_workload(planner);
    apply(planner, CHILD_SECRET);
    apply(planner, CHILD_CONFIGMAP);
    if (!is_checked)
        place_workload(planner);
    remove_child(planner, CHILD_CHECK_POD);
    remove_child(planner, CHILD_CHECK_SECRET);
}

/* A check is still of use if the obstacle is not in what the user wrote. */
static void hold(struct planner *planner)
{
    enum obstacle obstacle = planner->plan->obstacle;

    steer_all(planner);
    if (planner->pipeline->replicas == 0 ||
        (obstacle != OBSTACLE_AWAITING_DATABASE && obstacle != OBSTACLE_WRITE_REFUSED))
        remove_child(planner, CHILD_CHECK_POD);
}

void plan_hold(struct plan *plan, const struct pipeline *pipeline, const struct observed *observed,
               enum obstacle obstacle, const struct error *problem)
{
    *plan = (struct plan){.obstacle = obstacle, .problem = *problem};
    hold(&(struct planner){plan, pipeline, .observed = observed});
}

void plan_make(struct plan *plan, const struct pipeline *pipeline, const struct observed *observed,
               const struct operator_config *config, const char *fresh_nonce)
{
    struct planner planner = {plan, pipeline, .observed = observed};

    *plan = (struct plan){0};
    keep_own_records(&planner);
    plan->obstacle = wanted_build(&planner.arena, pipeline, observed, config, fresh_nonce,
                                  planner.wanted, &plan->problem);
    if (!plan->is_finished)
        text_copy(plan->revision, sizeof(plan->revision),
                  workload_revision(planner.wanted[workload_of(pipeline)]));

    if (plan->obstacle != OBSTACLE_NONE)
        hold(&planner);
    else if (needs_check(&planner) && !has_passed_check(&planner))
        run_check(&planner);
    else
        converge(&planner);

    /* Removing what a job needed, once it has finished, is tidying up and undoes nothing. */
    if (plan->is_finished &&
        (plan->obstacle == OBSTACLE_SECRET_MISSING || plan->obstacle == OBSTACLE_MODULE_MISSING))
        plan->obstacle = OBSTACLE_NONE;

    for (enum child child = 0; child < CHILD_COUNT; child++)
        cJSON_Delete(planner.wanted[child]);
    arena_free(&planner.arena);
}

/* --- Deleting --- */

/* The garbage collector frees the children before it takes its own finalizer off. */
static bool leaves_orphans(const struct planner *planner)
{
    for (enum child child = 0; child < CHILD_COUNT; child++)
        if (ours(planner, child) && !object_at(ours(planner, child), "metadata.ownerReferences"))
            return true;
    return pipeline_has_finalizer(planner->pipeline, "orphan");
}

static bool is_foreign(const struct planner *planner, enum child child)
{
    return planner->observed->children[child] && !ours(planner, child);
}

struct parting plan_deletion(struct plan *plan, const struct pipeline *pipeline,
                             const struct observed *observed, bool overdue)
{
    struct planner planner = {plan, pipeline, .observed = observed};
    struct parting parting = {.may_retire = true};

    *plan = (struct plan){.obstacle = OBSTACLE_DELETING};
    if (leaves_orphans(&planner)) {
        parting.why_kept = "its children are left running, so its state is kept";
    } else {
        if (pipeline->retain_state)
            parting.why_kept = "its state is kept, as spec.retainState asks";
        else if (is_foreign(&planner, CHILD_DEPLOYMENT) || is_foreign(&planner, CHILD_JOB))
            parting.why_kept = "another workload has its name, so that name's state is kept";
        parting.may_retire =
            overdue || (!ours(&planner, CHILD_DEPLOYMENT) && !ours(&planner, CHILD_JOB));
        remove_child(&planner, CHILD_DEPLOYMENT);
        remove_child(&planner, CHILD_JOB);
    }
    error_set(&plan->problem, ERROR_TRANSIENT, "waiting for the %s",
              parting.may_retire ? "state database" : "worker to stop");
    if (overdue || observed->dossier.is_retired)
        patch_own(&planner, false, NULL);
    return parting;
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->step_count; i++)
        cJSON_Delete(plan->steps[i].body);
    cJSON_Delete(plan->own_patch);
    plan->own_patch = NULL;
    plan->step_count = 0;
}
