# shellcheck shell=bash
# Running cases, waiting for conditions, and reading Pipelines. Needs $work, a scratch directory.

patience=${E2E_TIMEOUT:-120}

diagnose() {
	local pod
	kubectl get pipelines,deployments,jobs,pods -o wide
	kubectl get events --sort-by=.lastTimestamp | tail -n 15
	for pod in $(kubectl get pods -o name); do
		echo "--- $pod" && kubectl logs --tail=20 "$pod"
	done
	echo "--- the operator" && operator_log | tail -n 30
}

print_stack() {
	local depth=0 line function file
	while read -r line function file <<<"$(caller $depth)" && [[ $function != scenario ]]; do
		echo "at $file:$line, in $function" >&2
		depth=$((depth + 1))
	done
}

# report ok|FAIL CASE REMARK
report() { printf '%-4s %s: %s (%s)\n' "$1" "${group:?}" "${2//_/ }" "$3" | tee -a "${results:?}"; }

# Runs functions in turn, each in a shell that stops at its first failure. Each builds on the one
# before, so a failure fails the rest as well. Other groups print meanwhile, so each report is one
# write. Its first line also goes to $results.
scenario() {
	local name began status=0
	for name; do
		if ((status != 0)); then
			report FAIL "$name" "not reached"
			continue
		fi
		began=$SECONDS
		set +e
		(
			set -eE
			trap print_stack ERR
			"$name"
		) >"${work:?}/case.log" 2>&1
		status=$?
		set -e
		if ((status == 0)); then
			report ok "$name" "$((SECONDS - began))s"
		else
			report FAIL "$name" "$((SECONDS - began))s" >"$work/failure"
			{ cat "$work/case.log" && diagnose; } 2>&1 | sed 's/^/     /' >>"$work/failure" || true
			cat "$work/failure"
			{ unlock_tables && restore_state_database; } >/dev/null 2>&1 || true
		fi
	done
}

# eventually CMD...: the command must check one thing, since "set -e" does not reach into it.
eventually() {
	local deadline=$((SECONDS + patience)) output
	until output=$("$@" 2>&1); do
		if ((SECONDS >= deadline)); then
			printf 'gave up after %ss on: %s\n%s\n' "$patience" "$*" "$output" >&2
			return 1
		fi
		sleep "${poll_interval:-0.2}"
	done
}

# follow KIND/NAME TEMPLATE CMD...: waits for a version of the object whose JSONPath template the
# command accepts as its last argument. One watch costs far less than a kubectl for each look.
follow() {
	local deadline=$((SECONDS + patience)) seen="" line stream watcher met=false
	while ! $met; do
		if ((SECONDS >= deadline)); then
			printf 'gave up after %ss on: %s\nlast seen: %s\n' "$patience" "$*" "$seen" >&2
			return 1
		fi
		exec {stream}< <(exec kubectl get "${1%%/*}" --field-selector "metadata.name=${1#*/}" \
			--watch -o "jsonpath=$2{'\n'}")
		watcher=$!
		while ! $met && ((SECONDS < deadline)) && read -r -t $((deadline - SECONDS + 1)) -u "$stream" line; do
			seen=$line
			if "${@:3}" "$line"; then met=true; fi
		done
		kill "$watcher" 2>/dev/null || true
		exec {stream}<&-
	done
}

# shellcheck disable=SC2053 # the pattern is meant as one
matches() { [[ $2 == $1 ]]; }

# prints PATTERN CMD...: the command succeeds, and all of its output matches the glob.
prints() {
	local output
	output=$("${@:2}") || return
	matches "$1" "$output" || { echo "expected \"$1\", but got \"$output\"" >&2; return 1; }
}

# refused TEXT CMD...: the command fails and says the text.
refused() {
	local output
	if output=$("${@:2}" 2>&1); then echo "it was accepted: $output" >&2; return 1; fi
	[[ $output == *"$1"* ]] || { echo "expected \"$1\", but got \"$output\"" >&2; return 1; }
}

# field OBJECT PATH
field() { kubectl get "$1" -o "jsonpath={$2}"; }

# shows PATTERN OBJECT PATH: waits for the field to match the glob.
shows() { follow "$2" "{$3}" matches "$1"; }

is_current_and_matches() {
	local wanted seen state
	read -r wanted seen state <<<"$2"
	[[ $wanted == "$seen" ]] && matches "$1" "$state"
}

# becomes PIPELINE PATTERN: waits for a status that describes the current spec, and whose
# "PHASE REASON: MESSAGE" starts with the glob.
becomes() {
	local ready='.status.conditions[?(@.type=="Ready")]'
	follow "pipeline/$1" "{.metadata.generation} {.status.observedGeneration} {.status.phase} \
{$ready.reason}: {$ready.message}" is_current_and_matches "$2*"
}

edit() { kubectl patch "pipeline/$1" --type=merge -p "$2"; }

desire() {
	kubectl patch "pipeline/$1" --subresource=status --type=merge \
		-p "{\"status\": {\"desiredState\": \"$2\"}}"
}

# release PIPELINE [ARG...]: takes its finalizers off.
release() { kubectl patch "pipeline/$1" "${@:2}" --type=merge -p '{"metadata": {"finalizers": null}}'; }

restart() { kubectl annotate --overwrite "pipeline/$1" "runnel.dev/restarted-at=$EPOCHREALTIME"; }

# condition PIPELINE TYPE: prints "STATUS REASON: MESSAGE".
condition() {
	local it=".status.conditions[?(@.type==\"$2\")]"
	kubectl get "pipeline/$1" -o "jsonpath={$it.status} {$it.reason}: {$it.message}"
}

# pods_of PIPELINE: its workers.
pods_of() {
	kubectl get pods -l "runnel.dev/pipeline=$1,app.kubernetes.io/component=worker" -o name
}

children_of() {
	kubectl get configmaps,secrets,deployments,jobs,pods -l "runnel.dev/pipeline=$1" -o name
}

on_local_cluster() { [[ ${E2E_CONTEXT:?} == local ]]; }

# A lane may set itself up while the cluster-wide operator still runs, but must make no Pipeline.
await_second_half() { patience=$((10 * patience)) eventually test -e "${results:?}.second-half"; }

in_system() { kubectl -n "${system:?}" "$@"; }

operator_pods() { in_system get pods -o name; }

operator_count() { operator_pods | wc -l; }

operator_log() { in_system logs -l app.kubernetes.io/name=runnel-operator --tail=-1 --prefix; }

# lease FIELD
lease() { in_system get lease/runnel-operator -o "jsonpath={.spec.$1}"; }

# sql DATABASE STATEMENT
sql() { psql -qXAt -F ' ' -v ON_ERROR_STOP=1 -d "$1" -c "$2"; }

# lock_table DATABASE TABLE: blocks every use of it until unlock_tables.
lock_table() {
	PGAPPNAME=lock-${state_db:?} sql "$1" "LOCK TABLE $2; SELECT pg_sleep(600)" >/dev/null 2>&1 &
	eventually prints 1 sql "$1" "SELECT count(*) FROM pg_stat_activity
		WHERE application_name = 'lock-$state_db' AND wait_event = 'PgSleep'"
}

unlock_tables() {
	sql postgres "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
		WHERE application_name = 'lock-$state_db'"
}

# The sessions of a database that wait for a lock, by process id.
blocked_in() {
	sql postgres "SELECT pid FROM pg_stat_activity WHERE datname = '$1' AND wait_event_type = 'Lock'"
}

disconnect() {
	sql postgres "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '$1'"
}

cut_off_state_database() {
	sql postgres "ALTER DATABASE $state_db ALLOW_CONNECTIONS false"
	disconnect "${state_db:?}"
}

restore_state_database() { sql postgres "ALTER DATABASE $state_db ALLOW_CONNECTIONS true"; }

# rows_of NAMESPACE: how many positions, epochs and registry entries a state namespace has.
rows_of() {
	local table counts=()
	for table in streamling.state runnel.epochs runnel.pipelines; do
		counts+=("(SELECT count(*) FROM $table WHERE namespace = '$1')")
	done
	sql "${state_db:?}" "SELECT $(IFS=,; echo "${counts[*]}")"
}

# job NAME PROJECT [SPEC_LINE]: prints deploy/examples/job.yaml, altered.
job() {
	sed "s/name: one-off/name: $1/; s/project: acme/project: $2\n  ${3:-}/" deploy/examples/job.yaml
}

# reader NAME PROJECT: prints a Pipeline that reads the example's topic, and needs no Secret.
reader() {
	cat <<END
apiVersion: runnel.dev/v1alpha1
kind: Pipeline
metadata: {name: $1}
spec:
  project: $2
  resourceSize: xs
  configOverride: {checkpoint_interval_sec: 1, shutdown_budget_secs: 2}
  sinks: {out: {type: blackhole, from: events}}
  sources:
    events:
      type: kafka
      topic: ${topic:?}
      connection:
        brokers: $RUNNEL__KAFKA_SOURCE__BROKERS
        schema_registry_url: $RUNNEL__KAFKA_SOURCE__SCHEMA_REGISTRY_URL
END
}
