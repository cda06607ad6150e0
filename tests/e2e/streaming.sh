# shellcheck shell=bash
# The life of deploy/examples/kafka-to-postgres.yaml.

streaming_scenarios() {
	with_example
	scenario \
		the_status_shows_progress \
		the_password_is_only_in_secrets \
		the_pod_serves_metrics_to_the_cluster \
		a_status_patch_pauses_it_to_zero_pods \
		another_resumes_it_with_nothing_lost_or_read_again \
		a_killed_pod_loses_nothing \
		spec_paused_and_scale_stop_it_too \
		drift_is_repaired \
		an_unchanged_pipeline_causes_no_writes
}

pipeline=large-transactions
child=acme-large-transactions

# For a group that needs the example running, which an earlier one may have left so.
with_example() { [[ -e ${work:?}/sent ]] || scenario the_right_rows_arrive; }

apply_example() {
	sed "s/topic: .*/topic: ${topic:?}/" deploy/examples/kafka-to-postgres.yaml | kubectl apply -f -
}

# send COUNT: sends the next rows, and notes them for table_is_right.
send() {
	local sent
	touch "${work:?}/sent"
	sent=$(wc -l <"$work/sent")
	transactions $((sent + 1)) $((sent + $1)) | tee -a "$work/sent" | produce
}

table_is_right() {
	local rows
	rows=$(sql "${warehouse:?}" 'SELECT id, amount FROM large_transactions ORDER BY id') || return
	diff <(awk '$2 > 1000' "$work/sent") - <<<"$rows" | head -n 5
}

# The EPOCH column, as a user sees it.
shown_epoch() {
	kubectl get pipelines "$pipeline" |
		awk 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == "EPOCH") column = i }
		     NR == 2 && column { print $column }'
}

# epoch_rises [TIMES]
epoch_rises() {
	local last="" left=${1:-1}
	follow "pipeline/$pipeline" '{.status.epoch}' note_epoch
}

note_epoch() {
	if [[ -n $last ]] && ((${1:-0} > last)); then left=$((left - 1)); fi
	last=$1
	((left == 0))
}

has_another_pod_than() {
	local pods
	pods=$(pods_of "$pipeline") && [[ -n $pods && $pods != *"$1"* ]]
}

the_right_rows_arrive() {
	send 1000
	apply_example
	kubectl wait --for=condition=Ready --timeout="${patience:?}s" "pipeline/$pipeline"
	eventually table_is_right
	kubectl get "deployment/$child" "configmap/$child" "secret/$child"
}

the_status_shows_progress() {
	local before
	shows 1000 "pipeline/$pipeline" .status.rowsIn
	shows "$(awk '$2 > 1000' "$work/sent" | wc -l)" "pipeline/$pipeline" .status.rowsOut
	shows 0 "pipeline/$pipeline" .status.lag
	before=$(shown_epoch)
	epoch_rises 2
	(($(shown_epoch) > before))
	prints "" field "pipeline/$pipeline" .status.desiredState
}

the_pod_serves_metrics_to_the_cluster() {
	local pod path
	pod=$(pods_of "$pipeline")
	path=$(kubectl get "$pod" -o 'jsonpath={.metadata.namespace}/pods/{.metadata.name}:{..ports[?(@.name=="metrics")].containerPort}')
	prints "*streamling_output_rows_total{*service_instance_id=\"$child\"} 1000*" \
		kubectl get --raw "/api/v1/namespaces/$path/proxy/metrics"
}

the_password_is_only_in_secrets() {
	{
		kubectl get pipelines,configmaps,deployments,pods,events -o yaml
		field "secret/$child" .metadata
		kubectl logs "deployment/$child"
		operator_log
	} >"$work/visible"
	prints "" sed -n "/${password:?}/p" "$work/visible"
	field "secret/$child" '.data.secrets\.yaml' | base64 -d | grep -c "$password"
	prints "config runnel-scratch" field "$(pods_of "$pipeline")" '.spec.volumes[*].name'
}

a_status_patch_pauses_it_to_zero_pods() {
	desire "$pipeline" Paused
	becomes "$pipeline" Paused
	eventually prints "" pods_of "$pipeline"
	apply_example
	prints Paused field "pipeline/$pipeline" .status.desiredState
}

another_resumes_it_with_nothing_lost_or_read_again() {
	send 1000
	desire "$pipeline" Running
	becomes "$pipeline" "Running Running"
	eventually table_is_right
	shows 2000 "pipeline/$pipeline" .status.rowsIn
}

# The lock leaves the worker with rows that it has read and cannot write, so it cannot drain and
# is killed holding them. Its session is ended too, or the server might still finish the write.
a_killed_pod_loses_nothing() {
	local pod session
	pod=$(pods_of "$pipeline")
	lock_table "${warehouse:?}" large_transactions
	send 1000
	eventually prints "[0-9]*" blocked_in "${warehouse:?}"
	session=$(blocked_in "${warehouse:?}" | head -n 1)
	kubectl delete "$pod" --grace-period=1
	sql postgres "SELECT pg_terminate_backend($session, 5000)"
	unlock_tables
	eventually table_is_right
	becomes "$pipeline" "Running Running"
}

spec_paused_and_scale_stop_it_too() {
	edit "$pipeline" '{"spec": {"paused": true}}'
	becomes "$pipeline" Paused
	kubectl scale "pipeline/$pipeline" --replicas=0
	edit "$pipeline" '{"spec": {"paused": false}}'
	becomes "$pipeline" Paused
	prints 0 field "deployment/$child" .spec.replicas
	kubectl scale "pipeline/$pipeline" --replicas=1
	becomes "$pipeline" "Running Running"
	prints "1 *runnel.dev/pipeline=$pipeline*" kubectl get "pipeline/$pipeline" \
		--subresource=scale -o 'jsonpath={.status.replicas} {.status.selector}'
}

a_deleted_child_comes_back() {
	kubectl delete "configmap/$child"
	eventually kubectl get "configmap/$child"
}

drift_is_repaired() {
	local pod
	pod=$(pods_of "$pipeline")
	a_deleted_child_comes_back
	kubectl patch "configmap/$child" -p '{"data": {"pipeline.yaml": "broken"}}'
	shows "sources:" "configmap/$child" '.data.pipeline\.yaml'
	kubectl patch "deployment/$child" -p '{"spec": {"revisionHistoryLimit": 5}}'
	shows 0 "deployment/$child" .spec.revisionHistoryLimit
	prints "$pod" pods_of "$pipeline"
}

# The operator's own count also shows a write that changes nothing.
an_unchanged_pipeline_causes_no_writes() {
	local leader writes turns
	leader=$(leader_pod)
	writes=$(metric "$leader" child_writes_total)
	turns=$(metric "$leader" reconciles_total)
	apply_example
	kubectl label "pipeline/$pipeline" looked-at=yes
	kubectl annotate secret kafka note=no-reason-to-roll
	epoch_rises 2
	((writes > 0 && $(metric "$leader" reconciles_total) > turns + 2))
	prints "$writes" metric "$leader" child_writes_total
}

deleting_it_removes_its_children() {
	prints "*deployment*" children_of "$pipeline"
	kubectl delete "pipeline/$pipeline"
	eventually prints "" children_of "$pipeline"
	kubectl get secrets kafka warehouse
}
