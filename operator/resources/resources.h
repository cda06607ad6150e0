/*
 * The objects that a Pipeline should have, as pure functions of it and the operator's settings.
 * The caller owns each result, which is a complete document for server-side apply.
 */
#pragma once

#include "operator/config.h"
#include "operator/database/roles.h"
#include "operator/pipeline.h"

/* On a pod: whether it runs the pipeline, or only checks a new revision of it. */
#define LABEL_COMPONENT  "app.kubernetes.io/component"
#define COMPONENT_WORKER "worker"
#define COMPONENT_CHECK  "check"

/* On a pod template: a digest of all that the pod runs with. A new one is a rollout. */
#define ANNOTATION_REVISION "runnel.dev/revision"

/* On a Job: a digest of what the user wrote. It tells a new task from the same task redeployed. */
#define ANNOTATION_DEFINITION "runnel.dev/definition"

/*
 * On the Secret: a random value that is replaced when the data changes. It stands in for the data
 * in the revision, where a digest would let any reader of pods test guesses at a password.
 */
#define ANNOTATION_NONCE "runnel.dev/nonce"

/* The files that a worker is started with. The Secret holds the last. */
#define FILE_PIPELINE "pipeline.yaml"
#define FILE_CONFIG   "config.yaml"
#define FILE_SECRETS  "secrets.yaml"

/*
 * The ConfigMap and the Secret each have one more key, which starts like this and changes with
 * their data. A pod demands the key that it was made for, so it waits rather than start on other
 * files, such as a stale copy in the kubelet's cache.
 */
#define FILE_MARKER "version."

/* The keys of a Secret that is mounted as a volume are copied to ours as "volume.VOLUME.KEY". */
#define FILE_OF_VOLUME "volume."

#define WORKER_CONTAINER "worker"

/* All that a worker serves beyond its pod's loopback. */
#define WORKER_METRICS_PORT 9464

/* The names of the operator's volumes, but for "config", and of its init containers start so. */
#define VOLUME_PREFIX "runnel-"

/* --- What every child shares (child.c) --- */

NEVER_NULL cJSON *child_labels(const struct pipeline *pipeline);
NEVER_NULL cJSON *child_owners(const struct pipeline *pipeline);

/* An object with its type and metadata. It takes `annotations`, which may be NULL. */
NEVER_NULL cJSON *child_new(const struct kube_kind *kind, const struct pipeline *pipeline,
                            cJSON *annotations);

/* Matches the worker's pods, and not the check's. */
NEVER_NULL cJSON *child_selector(const struct pipeline *pipeline);

/*
 * Whether the operator made `object` for a Pipeline of this name and project. The Pipeline's UID
 * does not count, so one that is restored from a backup gets its children back.
 */
bool child_is_ours(const cJSON *object, const struct pipeline *pipeline);

/* A file's contents, in `arena`. NULL if it is too large for a ConfigMap or Secret. */
MUST_CHECK const char *child_file(struct arena *arena, const char *name, const struct doc *contents,
                                  struct error *err);

/* Sixteen hex digits, as a JSON string. Not for secrets. */
NEVER_NULL cJSON *child_digest(struct str text);

/* The same of a tree's text. */
NEVER_NULL cJSON *child_digest_of(const cJSON *value);

/* The key of the marker for `version`, in `arena`. */
NEVER_NULL const char *child_marker(struct arena *arena, const char *version);

/* --- One file for each kind --- */

MUST_CHECK cJSON *configmap_build(struct arena *arena, const struct pipeline *pipeline,
                                  const struct operator_config *config, struct error *err);

/* Completes it with its marker, and with `modules`, which it takes and which may be NULL. */
void configmap_seal(struct arena *arena, cJSON *configmap, cJSON *modules);

struct secret_inputs {
    const cJSON *sources; /* an array of the Secrets that the pipeline names */
    const struct credentials *credentials;

    /* The nonce is that of the first of these to have the same data, or else the fresh one. */
    const cJSON *live[2];
    const char *fresh_nonce;
};

MUST_CHECK cJSON *secret_build(struct arena *arena, const struct pipeline *pipeline,
                               const struct operator_config *config,
                               const struct secret_inputs *inputs, struct error *err);

/* The pod template that mounts this ConfigMap and Secret. */
NEVER_NULL cJSON *pod_template_build(struct arena *arena, const struct pipeline *pipeline,
                                     const struct worker_config *worker, const cJSON *configmap,
                                     const cJSON *secret);

/*
 * A source for a projected volume: the marker of our ConfigMap or Secret, and its keys that start
 * with `prefix`. With "", those are the keys that belong to no volume.
 */
NEVER_NULL cJSON *pod_projection(const cJSON *object, const char *prefix);

/* Gives a pod's spec a volume, which the worker can only read. It takes `source`. */
void pod_mount(cJSON *spec, const char *name, const char *path, const char *kind, cJSON *source);

/* Adds the installation's plugins to a pod's spec. */
void plugins_add(struct arena *arena, cJSON *spec, const struct plugins_config *plugins);

/* What is left for the block `plugin` of the worker's settings file, or NULL. */
struct doc *plugins_settings(struct arena *arena, const struct plugins_config *plugins);

/* Adds the installation's defaults and the Pipeline's `spec.pod` to a template. */
void pod_options_add(struct arena *arena, cJSON *template, const struct pipeline *pipeline,
                     const struct worker_config *worker, const cJSON *secret);

/* The check of a revision: its files in one Secret, and a pod that runs `runnel check` on them. */
NEVER_NULL const char *check_name(struct arena *arena, const struct pipeline *pipeline);
NEVER_NULL cJSON *check_secret_build(struct arena *arena, const struct pipeline *pipeline,
                                     const cJSON *configmap, const cJSON *secret);
NEVER_NULL cJSON *check_pod_build(struct arena *arena, const struct pipeline *pipeline,
                                  const cJSON *workload);

/* Both take `template`. */
NEVER_NULL cJSON *deployment_build(const struct pipeline *pipeline, cJSON *template);
NEVER_NULL cJSON *job_build(const struct pipeline *pipeline, cJSON *template);

/* What a Job of this Pipeline has as ANNOTATION_DEFINITION. */
NEVER_NULL cJSON *job_definition(const struct pipeline *pipeline);

/* The revision of a Deployment's or Job's pods, or "". */
const char *workload_revision(const cJSON *workload);
