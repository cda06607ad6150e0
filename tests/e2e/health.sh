# shellcheck shell=bash
# How the status explains a worker in trouble.

health_scenarios() {
	with_example
	scenario \
		a_stalled_checkpoint_is_shown \
		so_is_a_sink_that_keeps_retrying
	scenario a_new_pipeline_shows_its_workers_own_error
}

health_values() { chart_values+=(--set operator.stallTimeout=4s); }

recovers() {
	becomes "${pipeline:?}" "Running Running"
	eventually table_is_right
}

a_stalled_checkpoint_is_shown() {
	lock_table "${warehouse:?}" large_transactions
	send 100
	becomes "$pipeline" "Running CheckpointStalled: no checkpoint has finished since"
	unlock_tables
	recovers
}

so_is_a_sink_that_keeps_retrying() {
	sql postgres "ALTER DATABASE $warehouse SET default_transaction_read_only = on"
	disconnect "${warehouse:?}"
	send 100
	becomes "$pipeline" 'Running Retrying: *"pg.large_transactions"*read-only'
	sql postgres "ALTER DATABASE $warehouse RESET ALL"
	recovers
	eventually prints "*Warning*Retrying*read-only*Normal*Healthy*" \
		kubectl describe "pipeline/$pipeline"
}

a_new_pipeline_shows_its_workers_own_error() {
	job misspelt acme | sed 's/jobMode: true/jobMode: false/; s/WHERE amount/WHERE amuont/' |
		kubectl create -f -
	becomes misspelt 'Failed WorkerFailed: *large_transactions*amuont'
	prints "False WorkerFailed*" condition misspelt Healthy
	kubectl delete pipeline/misspelt
}
