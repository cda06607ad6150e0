# shellcheck shell=bash
# Pipelines that must not run. They are paused, so that none needs a pod.

refusals_scenarios() {
	scenario \
		the_schema_refuses_what_it_can \
		the_status_explains_the_rest \
		a_secret_needs_the_projects_label \
		an_object_that_is_not_ours_is_left_alone \
		a_recreated_pipeline_adopts_its_orphans
}

# create NAME [SOURCE_KEYS [SPEC_KEYS]]: the keys are YAML in flow style.
create() {
	kubectl create -f - <<END
apiVersion: runnel.dev/v1alpha1
kind: Pipeline
metadata: {name: $1}
spec: {
  project: acme, paused: true, sinks: {out: {type: blackhole, from: in}},
  sources: {in: {type: kafka, topic: none, ${2:-}}}, ${3:-}
}
END
}

the_schema_refuses_what_it_can() {
	local setting
	refused "less than or equal to 64" create many "" "replicas: 65"
	job many acme "replicas: 2" | refused "only kafka sources" kubectl create -f -
	refused 'Unsupported value: "huge"' create huge "" "resourceSize: huge"
	refused 'unknown field "spec.jobmode"' create misspelt "" "jobmode: true"
	refused "a job must end" create endless "" "jobMode: true"
	refused "two nodes have the same name" create twins "" "transforms: {out: {type: sql}}"
	for setting in 'application_id: acme-fixed' 'state_backend: {backend_type: InMemory}' \
		'plugin: {path: /mnt/mine}' 'wasm: {config_maps_path: /mnt/mine}'; do
		refused "cannot set" create impostor "" "configOverride: {$setting}"
	done
	refused "needs one of" create empty "" "pod: {volumes: [{name: a, mountPath: /mnt/a}]}"
	refused "should match" create overlay "" \
		"pod: {volumes: [{name: a, mountPath: /mnt/../usr/bin, emptyDir: {}}]}"
	refused "are the operator's" create impostor "" \
		"pod: {volumes: [{name: runnel-plugins-0, mountPath: /mnt/a, emptyDir: {}}]}"
	refused "returns: Required" create untyped "" "functions: {f: {type: script}}"
	create fixed
	refused "project cannot change" edit fixed '{"spec": {"project": "rival"}}'
	refused 'Unsupported value: "Stopped"' desire fixed Stopped
}

the_status_explains_the_rest() {
	local long
	long=$(printf 'n%.0s' {1..100})
	create "$long"
	create deep "" "configOverride: {x: $(printf '[%.0s' {1..1200})$(printf ']%.0s' {1..1200})}"
	create leaky "connection: {sasl_password: hunter2}"
	becomes "$long" "Failed InvalidSpec: *the limit is 63"
	becomes deep "Failed InvalidSpec: the spec is nested"
	kubectl delete pipeline/deep
	becomes leaky "Failed InvalidSpec: *connection.sasl_password* looks like a credential"
	prints "" children_of leaky
}

a_secret_needs_the_projects_label() {
	kubectl create secret generic theirs --from-literal=brokers=none
	kubectl label secret theirs runnel.dev/project=rival
	create borrower "secret_name: theirs"
	becomes borrower "Pending SecretMissing"
	prints "" children_of borrower
	kubectl label secret theirs runnel.dev/project=acme --overwrite
	becomes borrower Paused
}

an_object_that_is_not_ours_is_left_alone() {
	local version
	kubectl create configmap acme-squatted --from-literal=mine=yes
	version=$(field configmap/acme-squatted .metadata.resourceVersion)
	create squatted
	becomes squatted "Failed NameTaken: the ConfigMap"
	prints "$version" field configmap/acme-squatted .metadata.resourceVersion
	kubectl delete configmap acme-squatted
	becomes squatted Paused
}

a_recreated_pipeline_adopts_its_orphans() {
	local deployment
	becomes fixed Paused
	deployment=$(field deployment/acme-fixed .metadata.uid)
	kubectl delete pipeline/fixed --cascade=orphan
	create fixed
	becomes fixed Paused
	prints "$deployment $(field pipeline/fixed .metadata.uid)" \
		kubectl get deployment/acme-fixed \
		-o 'jsonpath={.metadata.uid} {.metadata.ownerReferences[*].uid}'
}
