# shellcheck shell=bash
# Several workers for streaming.sh's pipeline, and dead letters in the status.

scaling_scenarios() {
	with_example
	scenario \
		three_replicas_share_the_partitions \
		an_update_reaches_all_of_them \
		one_takes_them_all_back_with_nothing_read_twice
	scenario dead_letters_are_counted_in_the_status
}

readers() {
	sql "${state_db:?}" "SELECT count(DISTINCT holder), count(*) FROM runnel.claims
		WHERE namespace = '${child:?}'"
}

rows_in() { field "pipeline/${pipeline:?}" .status.rowsIn; }

worker_count() { pods_of "$pipeline" | wc -l; }

# Rows that were sent less those that were read, which changes only if some are read twice.
surplus() {
	eventually table_is_right >&2
	epoch_rises >&2
	shows 0 "pipeline/$pipeline" .status.lag >&2
	epoch_rises >&2
	echo $(($(rows_in) - $(wc -l <"${work:?}/sent")))
}

three_replicas_share_the_partitions() {
	surplus >"$work/surplus"
	kubectl scale "pipeline/$pipeline" --replicas=3
	send 500
	kubectl wait --for=condition=Ready --timeout="${patience:?}s" "pipeline/$pipeline"
	eventually prints "3 3" readers
	rows_keep_flowing
	shows 3 "pipeline/$pipeline" .status.replicas
	prints 3 grep -c 'running "' <(build/bin/kubectl-runnel logs "$pipeline")
}

an_update_reaches_all_of_them() {
	edit "$pipeline" '{"spec": {"sinks": {"pg.large_transactions": {"parallelism": 2}}}}'
	send 500
	becomes "$pipeline" "Running Running"
	eventually prints 3 worker_count
	eventually prints "3 3" readers
	rows_keep_flowing
}

one_takes_them_all_back_with_nothing_read_twice() {
	kubectl scale "pipeline/$pipeline" --replicas=1
	send 500
	eventually prints "1 3" readers
	eventually prints 1 worker_count
	prints "$(<"$work/surplus")" surplus
}

dead_letters_are_counted_in_the_status() {
	job picky acme | sed "s/WHERE amount > 1000/WHERE if(id = 3, error('not three'), true)\\n      on_error: dead_letter/" |
		cat - <(echo "    dead: {type: print, from: large_transactions.dead_letters}") | kubectl create -f -
	becomes picky Succeeded
	shows 1 pipeline/picky .status.rowsRejected
	prints '*"node":"large_transactions","error":"*not three*' kubectl logs job/acme-picky
	kubectl delete pipeline/picky
}
