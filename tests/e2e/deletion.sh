# shellcheck shell=bash
# What becomes of a Pipeline's state when it goes.

deletion_scenarios() {
	with_example
	scenario \
		retain_state_keeps_it_for_a_successor \
		a_pipeline_that_is_merely_absent_keeps_it_too \
		deletion_stops_the_worker_and_discards_it
	scenario an_outage_of_the_state_database_stops_neither_pause_nor_delete
}

deletion_values() { chart_values+=(--set operator.deletionTimeout=8s); }

epoch_of() { sql "${state_db:?}" "SELECT max(epoch) FROM runnel.epochs WHERE namespace = 'acme-$1'"; }

# start_reader NAME
start_reader() {
	reader "$1" acme | kubectl create -f -
	becomes "$1" "Running Running"
}

# It carries on from the epochs of its predecessor, and reads nothing again.
a_successor_resumes() {
	local before
	eventually prints "" children_of mortal
	before=$(epoch_of mortal)
	start_reader mortal
	(($(field pipeline/mortal .status.epoch) > before && before > 0))
	prints "$(wc -l <"${work:?}/sent")" field pipeline/mortal .status.rowsIn
}

retain_state_keeps_it_for_a_successor() {
	start_reader mortal
	shows "$(wc -l <"$work/sent")" pipeline/mortal .status.rowsIn
	edit mortal '{"spec": {"retainState": true}}'
	kubectl delete pipeline/mortal --timeout="${patience:?}s"
	a_successor_resumes
}

# The operator is away, or it would put its finalizer back.
a_pipeline_that_is_merely_absent_keeps_it_too() {
	scale_operator 0
	release mortal
	kubectl delete pipeline/mortal
	scale_operator 1
	a_successor_resumes
}

deletion_stops_the_worker_and_discards_it() {
	prints "3 * 1" rows_of acme-mortal
	kubectl delete pipeline/mortal --timeout="${patience}s"
	eventually prints "0 0 0" rows_of acme-mortal
	eventually prints "" children_of mortal
	prints "0 0 0" rows_of acme-mortal
}

an_outage_of_the_state_database_stops_neither_pause_nor_delete() {
	start_reader stranded
	cut_off_state_database
	eventually prints "Unknown StateUnreachable*" condition stranded Healthy
	reader newcomer acme | kubectl create -f -
	becomes newcomer "Pending AwaitingDatabase"
	desire stranded Paused
	becomes stranded Paused
	kubectl delete pipeline/stranded --timeout="${patience}s"
	eventually prints "" children_of stranded

	restore_state_database
	eventually prints "0 0 0" rows_of acme-stranded
	becomes newcomer "Running Running"
	kubectl delete pipeline/newcomer
}
