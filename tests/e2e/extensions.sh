# shellcheck shell=bash
# Scripts, modules, SQL functions and the example plugins, in one Pipeline.

extensions_scenarios() {
	local pipeline=extended child=acme-extended PATH=$PWD/build/bin:$PATH
	scenario \
		a_module_needs_a_config_map_of_the_project \
		a_script_a_module_functions_and_plugins_run_in_a_pod \
		a_broken_module_reaches_no_worker_even_by_a_restart \
		a_new_module_rolls_the_pod_once \
		a_plugin_source_ends_a_job \
		a_missing_plugin_image_stops_nothing
}

plugins_image=${E2E_PLUGINS_IMAGE:-localhost/plugins:e2e}

extensions_values() {
	local values=worker.plugins
	chart_values+=(--set "$values.images={$plugins_image}"
		--set "$values.preprocessorIds={variables},$values.preprocessorOptions.variables.prefix=RUNNEL__"
		--set "$values.sideOutputIds={tally},$values.sideOutputOptions.tally.account=platform")
}

load_plugins_image() {
	mkdir -p "${work:?}/image/plugins"
	cp build/examples/plugins/*.so "$work/image/plugins"
	scripts/image pack "$plugins_image" "$work/plugins.tar" /bin/cp "$work/image"
	scripts/local-cluster load-image "$work/plugins.tar"
}

extended_file() {
	cat <<'END'
name: extended
resource_size: xs
functions:
  repeated:
    type: script
    arguments: [string, int32]
    returns: string
    language: ts
    script: "(text: string, times: number) => text.repeat(times)"
  score:
    {type: wasm, arguments: [float64], returns: float64,
     module: {config_map: modules, key: example.wasm}}
sources:
  numbers: {type: counter, rows_per_second: 2}
transforms:
  called:
    type: sql
    primary_key: id
    sql: >-
      SELECT id, repeated('ab', 2) AS twice, score(CAST(20 AS DOUBLE)) AS score,
      word_count('one two three') AS words, 'ann@a' AS email, '555@b' AS phone,
      '${TERMINATION_LOG}' AS log FROM numbers
  scripted:
    type: script
    from: called
    primary_key: id
    language: typescript
    script: |
      function process(row: { twice: string }): object {
        return { ...row, twice: row.twice.toUpperCase() };
      }
  masked:
    {type: wasm, from: scripted, primary_key: id, module: {config_map: modules, key: example.wasm}}
sinks:
  out: {type: lines, from: masked}
END
}

# upload FILE: as docs/kubernetes.md does it.
upload() {
	kubectl create configmap modules --from-file="example.wasm=$1" --dry-run=client -o yaml |
		kubectl apply --server-side --force-conflicts -f -
}

worker_log() { kubectl logs "$(pods_of "$pipeline" | head -n 1)" -c worker; }

a_module_needs_a_config_map_of_the_project() {
	if on_local_cluster; then load_plugins_image; fi
	kubectl create configmap modules --from-file=other.wasm=build/examples/example.wasm
	kubectl label configmap modules runnel.dev/project=rival
	extended_file | kubectl runnel apply - --project acme
	becomes "$pipeline" 'Pending ModuleMissing: the project "acme" has no ConfigMap "modules"'
	kubectl label configmap modules runnel.dev/project=acme --overwrite
	becomes "$pipeline" 'Pending ModuleMissing: * has no key "example.wasm"'
	prints "" children_of "$pipeline"
}

a_script_a_module_functions_and_plugins_run_in_a_pod() {
	local row='"twice":"ABAB","score":41,"words":3,"email":"\*\*\*@a","phone":"555@b"'
	upload build/examples/example.wasm
	becomes "$pipeline" "Running Running"
	eventually prints "*\"id\":1,$row,\"log\":\"/dev/termination-log\"*" worker_log
	eventually prints '*platform has read * rows from "numbers"*' worker_log
	prints "*functions:*text.repeat*" kubectl runnel history "$pipeline" --entry \
		"$(kubectl runnel history "$pipeline" | awk '$3 == "apply" { print $1; exit }')"
}

a_broken_module_reaches_no_worker_even_by_a_restart() {
	local pod
	pod=$(pods_of "$pipeline")
	head -c 300 build/examples/example.wasm >"$work/broken.wasm"
	printf '\xff' >>"$work/broken.wasm" # so that kubectl cannot take it for text
	upload "$work/broken.wasm"
	becomes "$pipeline" "Running CheckFailed: *module"
	kubectl delete "$pod"
	eventually prints '*"email":"\*\*\*@a"*' worker_log
	has_another_pod_than "$pod"
	prints 1 rollouts
}

# It hides another column, and has a custom section of 900,000 bytes that brings it near the limit.
a_new_module_rolls_the_pod_once() {
	{
		LC_ALL=C sed 's/email/phone/g' build/examples/example.wasm
		printf '\x00\xa0\xf7\x36' && head -c 900000 /dev/zero
	} >"$work/new.wasm"
	upload "$work/new.wasm"
	eventually prints '*"email":"ann@a","phone":"\*\*\*@b"*' worker_log
	becomes "$pipeline" "Running Running"
	an_idle_turn_writes_nothing
	prints 2 rollouts
	prints "" kubectl get --ignore-not-found {pod,secret}/"$child.check"
}

an_idle_turn_writes_nothing() {
	local leader writes
	leader=$(leader_pod)
	writes=$(metric "$leader" child_writes_total)
	kubectl patch configmap modules -p '{"binaryData": {"other.wasm": "/w=="}}'
	epoch_rises
	prints "$writes" metric "$leader" child_writes_total
}

a_plugin_source_ends_a_job() {
	kubectl runnel apply - --project acme --wait --timeout "${patience:?}" <<'END'
name: counted
job: true
resource_size: xs
sources: {numbers: {type: counter, count: 3}}
sinks: {out: {type: lines, from: numbers}}
END
	prints 3 grep -c '^{"id"' <(kubectl runnel logs counted)
}

a_missing_plugin_image_stops_nothing() {
	local pod
	pod=$(pods_of "$pipeline")
	deploy_chart upgrade helm/runnel \
		--set 'worker.plugins.images={localhost/absent:e2e},imagePullPolicy=Never'
	becomes "$pipeline" 'Running Checking: *cannot copy the plugins from the image "localhost/absent'
	prints "$pod" pods_of "$pipeline"
}
