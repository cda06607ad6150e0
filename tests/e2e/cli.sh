# shellcheck shell=bash
# kubectl runnel, on a Pipeline, a topic and a table of its own.

cli_topic=cli.orders
cli_position=orders:$cli_topic:0

cli_scenarios() {
	local PATH=$PWD/build/bin:$PATH
	scenario \
		apply_names_the_line_of_a_mistake_and_writes_nothing \
		apply_takes_turns_with_kubectl_apply \
		a_turbo_file_runs_and_is_shown \
		a_failed_check_ends_the_wait_with_its_error \
		state_is_edited_only_while_paused \
		a_restart_clears_the_state_and_logs_follows_it \
		an_exec_plugins_user_gets_what_rbac_allows \
		a_stale_request_does_nothing \
		history_outlasts_deletion \
		a_job_is_waited_for_and_run_again
	kubectl delete --ignore-not-found pipeline/{orders,cli-mixed,cli-job} {role,rolebinding,sa}/cli \
		>/dev/null
}

# turbo_file [COLUMN]
turbo_file() {
	cat <<END
name: orders
description: "Big orders \e[31m"
resource_size: xs
sources:
  orders:
    {type: kafka, topic: $cli_topic, data_format: json, schema: {id: int64},
     starting_offsets: earliest, primary_key: id, secret_name: kafka}
transforms:
  big: {type: sql, primary_key: id, sql: "SELECT * FROM orders WHERE ${1:-id} > 5"}
sinks:
  table:
    {type: postgres, from: big, schema: public, table: cli_orders, primary_key: id,
     secret_name: warehouse}
  log: {type: print, from: big}
END
}

# mixed_manifest SINK [SPEC_LINE]: paused, so it needs no pod.
mixed_manifest() {
	cat <<END
apiVersion: runnel.dev/v1alpha1
kind: Pipeline
metadata: {name: cli-mixed, labels: {$1: "yes"}}
spec:
  project: acme
  paused: true
  sources: {a: {type: kafka, topic: "a<b", batch_size: 9007199254740993}}
  sinks: {$1: {type: print, from: a}}
  ${2:-}
END
}

# Prints the keys of the JSON map at a path of cli-mixed.
keys_at() { kubectl get pipeline/cli-mixed -o "go-template={{range \$k, \$v := $1}}{{\$k}} {{end}}"; }

cli_send() { seq "$1" "$2" | sed 's/.*/{"id": &}/' | tests/support/produce "$cli_topic"; }

cli_rows() { sql "${warehouse:?}" 'SELECT count(*), min(id) FROM cli_orders'; }

apply_names_the_line_of_a_mistake_and_writes_nothing() {
	refused '<stdin>:9:3: ' kubectl runnel apply - < <(mixed_manifest out "replica: 1")
	refused '<stdin>:9:3: ' kubectl runnel apply - < <(mixed_manifest out "resourceSize: huge")
	refused '<stdin>:3:1: ' kubectl runnel apply - < <(turbo_file | sed 's/: xs/: huge/')
	refused 'looks like a credential' kubectl runnel apply - \
		< <(mixed_manifest out "configOverride: {password: x}")
	prints "*created (dry run)" kubectl runnel apply -f <(mixed_manifest out) --dry-run
	refused 'there is no Pipeline "cli-mixed"' kubectl runnel status cli-mixed
}

apply_takes_turns_with_kubectl_apply() {
	mixed_manifest first "configOverride: {checkpoint_interval_sec: 1}" | kubectl apply -f -
	kubectl annotate pipeline/cli-mixed note=kept
	kubectl scale pipeline/cli-mixed --replicas=0
	shows "?*" pipeline/cli-mixed .metadata.finalizers

	prints "* configured" kubectl runnel apply <(mixed_manifest second) --wait
	prints "second " keys_at .spec.sinks
	prints "second " keys_at .metadata.labels
	prints "kept 0 9007199254740993 |?*" kubectl get pipeline/cli-mixed -o "jsonpath=\
{.metadata.annotations.note} {.spec.replicas} {.spec.sources.a.batch_size} \
{.spec.configOverride}|{.metadata.finalizers}"
	prints "* unchanged" kubectl runnel apply <(mixed_manifest second)
	prints "* unchanged" kubectl apply -f <(mixed_manifest second)

	mixed_manifest third | kubectl apply -f -
	prints "third " keys_at .spec.sinks
	prints "* unchanged" kubectl runnel apply <(mixed_manifest third)
	refused "spec.paused is true" kubectl runnel resume cli-mixed
	kubectl runnel delete -f <(mixed_manifest third)
}

a_turbo_file_runs_and_is_shown() {
	cli_send 1 10
	turbo_file >"${work:?}/orders.yaml"
	kubectl runnel apply "$work/orders.yaml" --project acme --wait --timeout "${patience:?}"
	eventually prints "5 6" cli_rows

	prints "NAME *orders * acme * Running *" kubectl runnel list
	prints "NAMESPACE *${namespace:?} * orders *" kubectl runnel list -A -n default
	prints '{*"kind":"PipelineList"*' kubectl runnel list -o json
	prints "*Big orders ?31m*Conditions:*Ready * True*Pods:* worker * Running *Events:*" \
		kubectl runnel status orders
	prints '*{"id":6,*{"id":10,*' kubectl runnel logs orders --since 1h
	prints 1 grep -c '^20[-0-9]*T' <(kubectl runnel logs orders --tail 1 --timestamps)

	ln -s "$PWD/build/bin/kubectl-runnel" "$work/kubectl_complete-runnel"
	PATH=$work:$PATH prints $'orders\n:4' kubectl __complete runnel pause ord
}

a_failed_check_ends_the_wait_with_its_error() {
	refused "idd" kubectl runnel apply <(turbo_file idd) --timeout "$patience"
	prints "*orders * Running * CheckFailed *" kubectl runnel list
	refused "an update is pending" kubectl runnel restart orders --clear-state
	kubectl runnel pause orders --wait
	kubectl runnel resume orders --wait
	kubectl runnel apply "$work/orders.yaml" --timeout "$patience"
	prints "* unchanged" kubectl runnel apply "$work/orders.yaml"
}

state_is_edited_only_while_paused() {
	refused "holds the lease" kubectl runnel state set orders "$cli_position" '{"offset": 8}'
	prints '{*"phase":"Paused"*' kubectl runnel pause -f "$work/orders.yaml" --wait -o json
	prints "KEY*$cli_position * {*\"offset\":10*" kubectl runnel state list orders
	refused "did you mean \"$cli_position\"" kubectl runnel state get orders "${cli_position%0}1"

	kubectl runnel state set orders spare '{"n": 18446744073709551615}'
	prints '{"n":18446744073709551615}' kubectl runnel state get orders spare
	prints "1 state row cleared" kubectl runnel state clear orders spare
	kubectl runnel state set orders "$cli_position" '{"offset": 8}'
	prints "?{\"key\":\"$cli_position\",\"data\":{\"offset\":8}}?" \
		kubectl runnel state list orders -o json
	prints "" kubectl get pipelinerequests -o name

	sql "${warehouse:?}" 'TRUNCATE cli_orders'
	kubectl runnel resume orders --wait
	eventually prints "2 9" cli_rows
}

followed_ids() { sed -n 's/^{"id":\([0-9]*\),.*/\1/p' "$work/followed" | xargs; }

a_restart_clears_the_state_and_logs_follows_it() {
	kubectl runnel logs orders -f >"$work/followed" &
	follower=$!
	trap 'kill "$follower"' EXIT
	eventually grep -F '{"id":10,' "$work/followed"

	kubectl runnel restart orders --clear-state --wait
	eventually prints "5 6" cli_rows
	prints Running field pipeline/orders .status.desiredState
	eventually prints "9 10 6 7 8 9 10" followed_ids
}

as_service_account() { kubectl runnel "$@" --kubeconfig "$work/exec.kubeconfig"; }

an_exec_plugins_user_gets_what_rbac_allows() {
	local config=(kubectl --kubeconfig "$work/exec.kubeconfig" config)
	kubectl create serviceaccount cli
	kubectl create role cli --verb=get,patch --resource=pipelines,pipelines/status
	kubectl create rolebinding cli --role=cli --serviceaccount="$namespace:cli"
	printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
		"status": {"token": "%s"}}' "$(kubectl create token cli)" >"$work/credential"
	cp "$work/kubeconfig" "$work/exec.kubeconfig"
	"${config[@]}" set-credentials cli --exec-command=cat --exec-arg="$work/credential" \
		--exec-api-version=client.authentication.k8s.io/v1 --exec-interactive-mode=Never
	"${config[@]}" set-context --current --user=cli

	eventually as_service_account status orders
	as_service_account pause orders --wait
	refused 'cannot create resource "pipelinerequests"' as_service_account state clear orders --all
}

a_stale_request_does_nothing() {
	kubectl create -f - <<END
apiVersion: runnel.dev/v1alpha1
kind: PipelineRequest
metadata: {name: restored}
spec: {pipeline: orders, action: ClearAllState, expiresAt: "2020-01-01T00:00:00Z"}
END
	eventually prints "" kubectl get pipelinerequests -o name
	kubectl runnel state get orders "$cli_position"
}

history_outlasts_deletion() {
	local user="kubectl-runnel:system:serviceaccount:$namespace:cli" id
	kubectl runnel delete orders --retain-state --wait
	refused "not found" kubectl get pipeline/orders
	eventually prints "ID *apply*state_edit*restart*pause*$user*delete*kubectl-runnel:*" \
		kubectl runnel history orders
	id=$(kubectl runnel history orders | awk '$3 == "apply" { print $1; exit }')
	prints "*spec:*cli_orders*" kubectl runnel history orders --entry "$id"
	prints 2 grep -c . <(kubectl runnel history orders --limit 1)

	prints "1 state row cleared" kubectl runnel state clear orders --all
	sql "${warehouse:?}" 'DROP TABLE cli_orders'
}

a_job_is_waited_for_and_run_again() {
	local pod
	sed 's/name: one-off/name: cli-job/' deploy/examples/job.yaml | kubectl runnel apply - --wait
	pod=$(pods_of cli-job)
	kubectl runnel restart cli-job --clear-state --wait
	refused "not found" kubectl get "$pod"
	prints 2 grep -c '^{"id"' <(timeout "$patience" kubectl runnel logs cli-job --follow)
	kubectl runnel delete cli-job --wait
	refused "owns no state" kubectl runnel state list cli-job
}
