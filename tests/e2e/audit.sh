# shellcheck shell=bash
# The audit log, and the SQL of docs/operations.md.

audit_scenarios() {
	with_example
	scenario \
		every_change_is_one_row_with_its_actor_and_outcome \
		phases_have_rows_of_their_own \
		no_row_holds_a_secret
	scenario \
		the_guide_finds_the_blast_radius \
		the_guide_rewinds_a_source
}

# audited COLUMNS CONDITION
audited() {
	sql "${state_db:?}" "SELECT $1 FROM runnel.audit WHERE pipeline = 'audited' AND $2 ORDER BY id"
}

last_change() { audited "action, actor, outcome, generation" "action <> 'phase'" | tail -n 1; }

# leaves ROW CMD...
leaves() {
	"${@:2}"
	eventually prints "$1" last_change
}

# patch_as MANAGER PATCH [ARG...]
patch_as() { kubectl patch pipeline/audited --field-manager="$1" --type=merge -p "${@:2}"; }

every_change_is_one_row_with_its_actor_and_outcome() {
	reader audited acme >"${work:?}/audited.yaml"
	leaves "apply ann succeeded 1" kubectl create --field-manager=ann -f "$work/audited.yaml"
	leaves "apply bob failed 2" patch_as bob '{"spec": {"sources": {"events": {"topic": "none"}}}}'
	leaves "apply cat succeeded 3" patch_as cat "{\"spec\": {\"sources\": {\"events\":
		{\"topic\": \"${topic:?}\"}}}}"
	leaves "pause dan succeeded 3" patch_as dan '{"status": {"desiredState": "Paused"}}' \
		--subresource=status
	leaves "scale  succeeded 4" kubectl scale pipeline/audited --replicas=0
	leaves "restart eve succeeded 4" patch_as eve \
		'{"metadata": {"annotations": {"runnel.dev/restarted-at": "now"}}}'
	leaves "scale fay succeeded 5" patch_as fay '{"spec": {"replicas": 1}}'
	leaves "resume gus succeeded 5" patch_as gus '{"status": {"desiredState": "Running"}}' \
		--subresource=status
	leaves "delete  succeeded 5" kubectl delete pipeline/audited

	prints "9 9 9" sql "${state_db:?}" "SELECT count(*), count(duration_ms), count(spec -> 'sources')
		FROM runnel.audit WHERE namespace = 'acme-audited' AND action <> 'phase'"
	prints 'none *"none-value"*' \
		audited "spec #>> '{sources,events,topic}', message" "outcome = 'failed'"
}

phases_have_rows_of_their_own() {
	prints $'*Running\nPaused\n*Running' audited phase "action = 'phase'"
}

no_row_holds_a_secret() {
	create careless "connection: {sasl_password: ${password:?}}"
	eventually prints "failed t" sql "${state_db:?}" \
		"SELECT outcome, spec IS NULL FROM runnel.audit WHERE pipeline = 'careless' AND action = 'apply'"
	prints 0 sql "${state_db:?}" \
		"SELECT count(*) FROM runnel.audit WHERE strpos(audit::text, '$password') > 0"
	kubectl delete pipeline/careless
}

# guide TITLE [NAME=VALUE...]: runs the guide's block of SQL that starts with "-- TITLE".
guide() {
	local statements settings=("${@:2}")
	statements=$(sed -n "/^-- $1/,/^\`\`\`/{/^\`\`\`/!p}" docs/operations.md)
	[[ -n $statements ]] &&
		psql -qXAt -F ' ' -v ON_ERROR_STOP=1 -d "$state_db" "${settings[@]/#/--set=}" <<<"$statements"
}

the_guide_finds_the_blast_radius() {
	local window=("from=$(date -uIs -d '1 hour ago')" "to=$(date -uIs -d '1 hour')")
	prints "*acme ${pipeline:?} raw.transactions*" guide "Who reads" "topic=$topic"
	prints "*acme $pipeline*" guide "Who uses" secret=warehouse
	prints "*acme audited apply bob failed*" guide "What changed" "${window[@]}"
	prints "*acme audited Paused*" guide "What left" "${window[@]}"
	prints "*${child:?} *" guide "What was written" "${window[@]}"
	prints "*$child *" guide "What is behind"
	prints "*raw.transactions:$topic:0 *" guide "Positions" "namespace=$child"
}

the_guide_rewinds_a_source() {
	local rewind=(guide Rewind "namespace=$child" "source=raw.transactions" "topic=$topic" offset=0)
	prints "" "${rewind[@]}"
	desire "$pipeline" Paused
	becomes "$pipeline" Paused
	sql "${warehouse:?}" "TRUNCATE large_transactions"
	prints "*:0 0*:1 0*:2 0*" "${rewind[@]}"
	desire "$pipeline" Running
	eventually table_is_right
}
