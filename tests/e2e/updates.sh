# shellcheck shell=bash
# Good and bad changes to streaming.sh's pipeline.

updates_scenarios() {
	with_example
	scenario \
		a_broken_sql_update_is_held_back_while_rows_keep_flowing \
		the_old_revision_survives_its_own_restart \
		and_a_pause \
		undoing_the_update_rolls_nothing \
		a_spec_that_the_operator_refuses_leaves_it_running \
		so_does_one_that_the_api_server_refuses \
		an_update_waits_until_its_connection_works \
		a_spec_change_rolls_the_pod_once \
		a_restart_rolls_the_pod_once \
		a_rotated_password_rolls_the_pod_once
}

rows_keep_flowing() {
	send 100
	eventually table_is_right
}

rollouts() { field "deployment/${child:?}" '.metadata.annotations.deployment\.kubernetes\.io/revision'; }

# rolls_once CMD...: the command makes one new worker, and the check leaves nothing behind.
rolls_once() {
	local pod before
	pod=$(pods_of "${pipeline:?}")
	before=$(rollouts)
	"$@"
	eventually has_another_pod_than "$pod"
	kubectl wait --for=condition=Ready --timeout="${patience:?}s" "pipeline/$pipeline"
	rows_keep_flowing
	epoch_rises
	prints $((before + 1)) rollouts
	prints "" kubectl get --ignore-not-found {pod,secret}/"$child.check"
}

# is_held PATTERN CMD...: the command's update shows that error, and the worker is not touched.
is_held() {
	local pod
	pod=$(pods_of "$pipeline")
	"${@:2}"
	becomes "$pipeline" "Running $1"
	rows_keep_flowing
	prints "$pod" pods_of "$pipeline"
}

a_broken_sql_update_is_held_back_while_rows_keep_flowing() {
	rollouts >"${work:?}/rollouts"
	is_held 'CheckFailed: *large_transactions*amuont' edit "$pipeline" '{"spec": {"transforms":
		{"large_transactions": {"sql": "SELECT * FROM raw.transactions WHERE amuont > 1000"}}}}'
	prints "True Healthy*" condition "$pipeline" Healthy
	eventually prints "*Events:*Warning*CheckFailed*amuont*" kubectl describe "pipeline/$pipeline"
	prints "False CheckFailed*" condition "$pipeline" Ready
}

the_old_revision_survives_its_own_restart() {
	local pod
	pod=$(pods_of "$pipeline")
	kubectl delete "$pod"
	rows_keep_flowing
	has_another_pod_than "$pod"
	becomes "$pipeline" "Running CheckFailed"
}

and_a_pause() {
	desire "$pipeline" Paused
	becomes "$pipeline" "Paused CheckFailed: *amuont"
	eventually prints "" kubectl get pods -l "runnel.dev/pipeline=$pipeline" -o name
	desire "$pipeline" Running
	rows_keep_flowing
	becomes "$pipeline" "Running CheckFailed"
}

undoing_the_update_rolls_nothing() {
	apply_example
	becomes "$pipeline" "Running Running"
	prints "$(<"$work/rollouts")" rollouts
}

a_spec_that_the_operator_refuses_leaves_it_running() {
	is_held 'InvalidSpec: *did you mean "large_transactions"' \
		edit "$pipeline" '{"spec": {"sinks": {"pg.large_transactions": {"from": "large_transaction"}}}}'
	apply_example
}

so_does_one_that_the_api_server_refuses() {
	is_held "WriteRefused: *preferred" \
		edit "$pipeline" '{"spec": {"pod": {"affinity": {"nodeAffinity": {"preferred": []}}}}}'
	edit "$pipeline" '{"spec": {"pod": null}}'
	becomes "$pipeline" "Running Running"
}

an_update_waits_until_its_connection_works() {
	is_held 'CheckFailed: *pg.large_transactions*authentication failed' \
		kubectl patch secret warehouse -p '{"stringData": {"user": "loader"}}'
	rolls_once sql postgres "CREATE ROLE loader LOGIN PASSWORD '${password:?}' IN ROLE ${warehouse:?}"
}

a_spec_change_rolls_the_pod_once() {
	rolls_once edit "$pipeline" '{"spec": {"configOverride": {"record_batch_size": 500}}}'
	prints "*record_batch_size: 500*" field "configmap/$child" '.data.config\.yaml'
}

a_restart_rolls_the_pod_once() { rolls_once restart "$pipeline"; }

a_rotated_password_rolls_the_pod_once() {
	sql postgres "ALTER ROLE loader PASSWORD 'new $password: #1'"
	rolls_once kubectl patch secret warehouse \
		-p "{\"stringData\": {\"password\": \"new $password: #1\"}}"
}
