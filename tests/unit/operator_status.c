#include "operator/resources/resources.h"
#include "tests/unit/operator_fixture.h"

static cJSON **workload(void)
{
    return &fixture.observed.children[workload_of(&fixture.pipeline)];
}

/* "PHASE REASON: MESSAGE" */
static const char *judge(void)
{
    struct situation now = fixture_situation();
    struct verdict verdict = phase_judge(&now);

    ck_assert_int_eq(verdict.is_good, text_equal(verdict.reason, "Running"));
    return test_printf("%s %s: %s", phase_names[verdict.phase], verdict.reason, verdict.message);
}

static const char *ready_since(void)
{
    return object_text(object_find(fixture.pipeline.object, "status.conditions", "type", "Ready"),
                       "lastTransitionTime");
}

static const struct {
    const char *pod, *verdict;
} pods[] = {
    {"status: {conditions: [{type: PodScheduled, status: 'False', message: no cpu}]}",
     "Pending Unschedulable: no cpu"},
    {WORKER("state: {waiting: {reason: ErrImagePull, message: denied}}"),
     "Pending ContainerWaiting: ErrImagePull: denied"},
    {"status: {initContainerStatuses: [{name: runnel-plugins-0, image: team/a, " CRASHED "}]}",
     "Pending PluginsUnavailable: cannot copy the plugins from the image \"team/a\": no column x"},
    {"status: {initContainerStatuses: [{name: runnel-plugins-0, state: {terminated: {}}}]}",
     "Starting ContainerStarting"},
    {WORKER("state: {waiting: {reason: ContainerCreating}}"), "Starting ContainerStarting"},
    {WORKER(RUNNING), "Starting AwaitingCheckpoint"},
    {WORKER("state: {waiting: {reason: CrashLoopBackOff, message: back-off}}, " CRASHED),
     "Failed WorkerFailed: no column x"},
    {WORKER(RUNNING ", " CRASHED), "Failed WorkerFailed: no column x"},
    {WORKER("state: {terminated: {exitCode: 139}}"), "exited with status 139"},
    {WORKER("state: {terminated: {exitCode: 137, reason: OOMKilled}}"), "Failed OutOfMemory"},
    {WORKER("state: {terminated: {exitCode: 0}}"), "Failed WorkerExited"},
    {"status: {phase: Failed, message: evicted}", "Failed PodFailed: evicted"},
    {"metadata: {annotations: {" ANNOTATION_REVISION ": old}}", "Pending Replacing"},
    {"metadata: {deletionTimestamp: now}", "Pending Replacing"},
};

TEST_EACH(a_pods_state_gives_the_phase, pods)
{
    start_converged("{}");
    add_pod(row->pod);
    assert_contains(judge(), row->verdict);
}

TEST(a_missing_pod_is_explained)
{
    start_converged("{}");
    assert_contains(judge(), "Pending AwaitingPod");
    fixture_change(
        workload(),
        "status: {conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}");
    ck_assert_str_eq(judge(), "Pending PodRefused: quota");
}

TEST(running_needs_a_checkpoint_from_this_container)
{
    start_converged("{}");
    add_pod(WORKER(RUNNING ", " CRASHED));
    fixture_checkpoint((struct epoch_record){.epoch = 4, .finished_at = NOON - 1});
    assert_contains(judge(), "Failed WorkerFailed");
    fixture_checkpoint((struct epoch_record){.epoch = 5, .finished_at = NOON + 200});
    assert_contains(judge(), "Running Running");
    fixture.observed.dossier.progress.workers[0].digest++; /* its predecessor's */
    assert_contains(judge(), "Failed WorkerFailed");
}

TEST(the_newest_pod_speaks)
{
    start_converged("{}");
    add_pod("{metadata: {creationTimestamp: '2026-01-01T12:00:00Z'}, " WORKER(RUNNING) "}");
    add_pod("{metadata: {creationTimestamp: '2026-01-01T11:00:00Z'},"
            " status: {phase: Failed, message: evicted}}");
    assert_contains(judge(), "Starting AwaitingCheckpoint");
    ck_assert_int_eq(observed_pod_count(&fixture.observed), 1);
}

TEST(of_several_workers_the_one_that_is_worst_off_speaks)
{
    start_converged("spec: {replicas: 3}");
    add_pod(WORKER(RUNNING));
    fixture_checkpoint((struct epoch_record){.epoch = 1, .finished_at = NOON});
    assert_contains(judge(), "Pending AwaitingPod");
    add_pod("{metadata: {uid: p2}, " WORKER(RUNNING) "}");
    add_pod("{metadata: {uid: p3}, " WORKER(RUNNING ", " CRASHED) "}");
    assert_contains(judge(), "Failed WorkerFailed");
    progress_add_worker(&fixture.observed.dossier.progress, "p3", NOON);
    assert_contains(judge(), "Starting AwaitingCheckpoint");
    progress_add_worker(&fixture.observed.dossier.progress, "p2", NOON);
    add_pod("{metadata: {uid: p4, creationTimestamp: later}, status: {phase: Failed, message: x}}");
    assert_contains(judge(), "Running Running");
}

TEST(paused_means_that_no_pod_is_left)
{
    start_converged("status: {desiredState: Paused, phase: Running}");
    assert_contains(judge(), "Paused Paused");
    add_pod("metadata: {deletionTimestamp: now}");
    assert_contains(judge(), "Running Pausing");
}

TEST(a_jobs_end_outranks_a_pause_and_a_removed_secret)
{
    start_converged("spec: {jobMode: true}");
    add_pod(WORKER("state: {terminated: {exitCode: 0}}"));
    assert_contains(judge(), "Running Finishing");

    fixture_change(workload(), "status: {conditions: [{type: Complete, status: 'True'}]}");
    fixture_edit("status: {desiredState: Paused}");
    fixture_plan();
    ck_assert(fixture_report(NOON));
    fixture_set_secret("metadata: {name: other}");
    fixture_plan();
    assert_contains(judge(), "Succeeded Succeeded");

    fixture_edit("spec: {sources: {in: {topic: refunds}}}");
    fixture_plan();
    assert_contains(judge(), "Pending SecretMissing");
}

TEST(a_failed_job_shows_its_workers_error)
{
    start_converged("spec: {jobMode: true}");
    fixture_change(workload(),
                   "status: {conditions: [{type: Failed, status: 'True', message: too many}]}");
    ck_assert_str_eq(judge(), "Failed JobFailed: too many");
    add_pod(WORKER("state: {terminated: {exitCode: 1, message: no such file}}"));
    ck_assert_str_eq(judge(), "Failed JobFailed: no such file");
}

TEST(the_status_is_written_only_when_it_changes)
{
    start_converged("status: {desiredState: Running}");
    add_pod(WORKER(RUNNING));
    ck_assert(fixture_report(NOON));
    ck_assert(!fixture_report(NOON + 1000));

    fixture_checkpoint((struct epoch_record){
        .epoch = 1, .finished_at = NOON, .total_rows_in = 9007199254740993, .lag = LAG_UNKNOWN});
    ck_assert(fixture_report(NOON + 2000));
    ck_assert(!fixture_report(NOON + 3000));
    ck_assert_str_eq(doc_get_text(doc_get(fixture.manifest, "status"), "rowsIn"),
                     "9007199254740993");
    ck_assert_ptr_null(object_at(fixture.pipeline.object, "status.lag"));

    fixture.observed.dossier.progress.last.epoch++;
    ck_assert(fixture_report(NOON + 4000));
    ck_assert_str_eq(ready_since(), "2026-01-01T12:00:02Z");
}

TEST(the_figures_outlast_the_operator_and_the_database)
{
    start_converged("{}");
    add_pod(WORKER(RUNNING));
    fixture_checkpoint((struct epoch_record){.epoch = 9, .finished_at = NOON, .lag = 3});
    ck_assert(fixture_report(NOON));

    fixture.observed.dossier = (struct dossier){0};
    fixture_plan();
    ck_assert(!fixture_report(NOON + 1000));
    fixture.observed.dossier.unreachable = true;
    assert_contains(judge(), "Running Running");
}
