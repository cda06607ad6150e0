# shellcheck shell=bash
# What keeps projects apart.

tenancy_scenarios() {
	scenario \
		one_projects_credentials_cannot_reach_anothers_state \
		a_project_belongs_to_one_namespace \
		colliding_names_share_nothing \
		what_is_freed_goes_to_whoever_waits
	scenario a_namespace_can_be_deleted_with_its_pipelines
}

rival=runnel-e2e-rival

in_rival() { kubectl -n "$rival" "$@"; }

# rival_state PIPELINE: "PHASE REASON: MESSAGE"
rival_state() {
	local ready='.status.conditions[?(@.type=="Ready")]'
	in_rival get "pipeline/$1" -o "jsonpath={.status.phase} {$ready.reason}: {$ready.message}"
}

# setting_of CHILD KEY: from the credentials that its worker is given.
setting_of() {
	field "secret/$1" '.data.secrets\.yaml' | base64 -d | sed -n "s/^    $2: //p" | tr -d '"' | head -n 1
}

# as_worker CHILD STATEMENT
as_worker() {
	PGUSER=$(setting_of "$1" user) PGPASSWORD=$(setting_of "$1" password) sql "${state_db:?}" "$2"
}

one_projects_credentials_cannot_reach_anothers_state() {
	local table before
	job c a-b | kubectl create -f -
	job spy other | kubectl create -f -
	becomes c Succeeded
	becomes spy Succeeded
	before=$(rows_of a-b-c)
	[[ $before == "1 "* ]]

	for table in streamling.state runnel.epochs; do
		prints other-spy as_worker other-spy "SELECT DISTINCT namespace FROM $table"
		as_worker other-spy "DELETE FROM $table WHERE namespace = 'a-b-c'"
	done
	refused "row-level security" as_worker other-spy \
		"INSERT INTO streamling.state VALUES ('a-b-c', 'planted', '{}')"
	refused "row-level security" as_worker other-spy "SELECT runnel.acquire('a-b-c', 'me', NULL, '1 h')"
	for table in runnel.projects runnel.pipelines runnel.audit; do
		refused "permission denied" as_worker other-spy "TABLE $table"
	done
	refused "permission denied" as_worker other-spy "TRUNCATE streamling.state"
	prints "$before" rows_of a-b-c
	[[ $(setting_of other-spy password) != "${password:?}" ]]
}

a_project_belongs_to_one_namespace() {
	create_restricted_namespace "$rival"
	job c a-b | in_rival create -f -
	eventually prints 'Failed ProjectTaken: the project "a-b" belongs to another*' rival_state c
	prints "" in_rival get jobs,secrets -o name
	prints "" in_rival get pipeline/c -o 'jsonpath={.status.epoch}'
	in_rival delete pipeline/c
	prints "1 *" rows_of a-b-c
}

colliding_names_share_nothing() {
	local job
	job=$(field job/a-b-c .metadata.uid)
	job b-c a | kubectl create -f -
	becomes b-c 'Failed NameTaken: "a-b-c" names the state of a Pipeline of another project'
	kubectl delete pipeline/b-c
	prints "$job" field job/a-b-c .metadata.uid
	prints "1 *" rows_of a-b-c

	job b-c a | in_rival create -f -
	eventually prints "Failed NameTaken*" rival_state b-c
	prints "" in_rival get jobs,secrets -o name
}

what_is_freed_goes_to_whoever_waits() {
	local role
	role=$(setting_of a-b-c user)
	kubectl delete pipeline/c pipeline/spy
	eventually prints "Succeeded*" rival_state b-c
	prints '*"amount":*2500*' in_rival logs job/a-b-c # so it found no state
	prints "" sql postgres "SELECT 1 FROM pg_roles WHERE rolname = '$role'"
	in_rival delete pipeline/b-c
}

a_namespace_can_be_deleted_with_its_pipelines() {
	local doomed=runnel-e2e-doomed
	create_restricted_namespace $doomed
	reader running doomed | kubectl -n $doomed create -f -
	job never-started doomed 'pod: {priorityClassName: forbidden}' | kubectl -n $doomed create -f -
	kubectl -n $doomed wait --for=condition=Ready --timeout="${patience:?}s" pipeline/running
	kubectl delete namespace $doomed --wait=false
	eventually prints "" kubectl -n $doomed get pipelines -o name
	eventually prints "0 0 0" rows_of doomed-running
}
