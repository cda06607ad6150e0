# shellcheck shell=bash
# kubectl runnel inspect, on streaming.sh's pipeline.

inspect_scenarios() {
	local PATH=$PWD/build/bin:$PATH
	with_example
	scenario inspect_merges_replicas_and_outlasts_their_pods
	scenario only_the_inspect_role_may_see_rows
	scenario another_pod_cannot_read_the_samples
	scenario inspect_waits_through_a_pause_and_ends_with_the_pipeline
}

# inspect_behind ARG...: until the case ends. It writes to $work/inspected and $work/remarks.
inspect_behind() {
	kubectl-runnel inspect --print "$@" >"${work:?}/inspected" 2>"$work/remarks" &
	inspector=$!
	trap 'kill "$inspector" 2>/dev/null || true; cat "$work/remarks"' EXIT
}

# A worker goes by its pod's uid. A new one has samples once it has had a share of the rows.
every_pod_is_heard() {
	local uid uids
	read -ra uids < <(kubectl get pods -o 'jsonpath={.items[*].metadata.uid}{"\n"}' \
		-l "runnel.dev/pipeline=${pipeline:?},app.kubernetes.io/component=worker")
	((${#uids[@]} == $1)) || return
	for uid in "${uids[@]}"; do
		grep -q "\"worker\":\"$uid\"" "$work/inspected" || { send 30 && false; } || return
	done
}

inspect_merges_replicas_and_outlasts_their_pods() {
	local first
	first=$(pods_of "$pipeline")
	refused 'did you mean "large_transactions"' \
		timeout "${patience:?}" kubectl runnel inspect "$pipeline" -p --nodes large_transaction
	prints $'a,large_transactions\n:4' kubectl-runnel __complete inspect "$pipeline" --nodes a,lar

	inspect_behind "$pipeline" --nodes raw.transactions
	eventually every_pod_is_heard 1
	kubectl delete "$first" --wait=false
	kubectl scale "pipeline/$pipeline" --replicas=2
	eventually has_another_pod_than "$first"
	eventually every_pod_is_heard 2
	kubectl scale "pipeline/$pipeline" --replicas=1

	kill "$inspector"
	wait "$inspector"
	prints "" sed '/^{"type":"row",.*"node":"raw.transactions",.*"amount":/d' "$work/inspected"
	prints "" uniq -d <(sort "$work/inspected")
	eventually prints 1 worker_count
}

only_the_inspect_role_may_see_rows() {
	local user=(--kubeconfig "$work/inspector.kubeconfig")
	kubectl create serviceaccount inspector
	kubectl create rolebinding editor --role=runnel-edit --serviceaccount="${namespace:?}:inspector"
	cp "$work/kubeconfig" "$work/inspector.kubeconfig"
	kubectl "${user[@]}" config set-credentials inspector --token="$(kubectl create token inspector)"
	kubectl "${user[@]}" config set-context --current --user=inspector
	eventually refused '"get" and "create" on pods/portforward' \
		timeout "$patience" kubectl-runnel inspect "$pipeline" --print "${user[@]}"

	kubectl delete rolebinding editor
	kubectl create rolebinding inspector --role=runnel-inspect --serviceaccount="$namespace:inspector"
	eventually kubectl "${user[@]}" auth can-i get pods --subresource=portforward
	inspect_behind "$pipeline" "${user[@]}"
	eventually every_pod_is_heard 1
}

# neighbour NAME URL: a container that runs "runnel inspect".
neighbour() {
	echo "{name: $1, image: '${registry:?}/runnel:${tag:?}', args: [inspect, --print, --url, '$2'],
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}"
}

# The answer from the metrics port shows that the network is not what stops it.
another_pod_cannot_read_the_samples() {
	local address
	address=$(field "$(pods_of "$pipeline")" .status.podIP)
	kubectl create -f - <<END
apiVersion: v1
kind: Pod
metadata: {name: neighbour}
spec:
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - $(neighbour admin "http://$address:3000")
  - $(neighbour metrics "http://$address:9464")
END
	shows Failed pod/neighbour .status.phase
	prints "*Could not connect*" kubectl logs neighbour -c admin
	prints "*HTTP 404*" kubectl logs neighbour -c metrics
	kubectl delete pod/neighbour --wait=false
}

inspect_waits_through_a_pause_and_ends_with_the_pipeline() {
	job idle acme 'paused: true' | kubectl create -f -
	inspect_behind idle
	eventually grep -F '"idle" is paused' "$work/remarks"
	kubectl delete pipeline/idle
	eventually grep -F '"idle" has been deleted' "$work/remarks"
	wait "$inspector"
}
