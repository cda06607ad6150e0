# shellcheck shell=bash
# The ways to install and run the operator.

install_scenarios() {
	with_example
	scenario \
		an_upgrade_changes_the_crd_and_writes_no_child \
		it_works_from_a_kubeconfig_while_the_database_hangs \
		it_can_opt_out_of_the_election \
		uninstalling_keeps_the_pipelines \
		the_plain_manifests_carry_on \
		deleting_it_removes_its_children
}

columns() { field crd/pipelines.runnel.dev '.spec.versions[0].additionalPrinterColumns[*].name'; }

the_chart_and_its_copies_are_current() {
	scripts/manifests --check
	prints "runnel-operator $(sed -n 's/^appVersion: //p' helm/runnel/Chart.yaml)" \
		build/bin/runnel-operator --version
}

# It plays an older release, whose CRD has one column less.
helm_installs_the_operator() {
	cp -r helm/runnel "${work:?}/older"
	sed -i '/name: Checkpoint,/d' "$work/older/templates/crd.yaml"
	deploy_chart install "$work/older"
	prints "*Lag Age*" columns
}

an_upgrade_changes_the_crd_and_writes_no_child() {
	deploy_chart upgrade helm/runnel --set operator.progressInterval=900ms
	prints "*Lag Checkpoint Age*" columns
	eventually prints 1 operator_count
	eventually prints "*watching Pipelines*" operator_log
	epoch_rises 2
	operator_log >"$work/operator.log"
	prints "" sed -nE '/creating|updating|deleting|WARN/p' "$work/operator.log"
}

# Writes a kubeconfig for the operator's own service account.
write_operator_kubeconfig() {
	local token
	token=$(in_system create token runnel-operator)
	cp "$work/kubeconfig" "$work/operator.kubeconfig"
	kubectl --kubeconfig "$work/operator.kubeconfig" config set-credentials e2e --token="$token"
	kubectl --kubeconfig "$work/operator.kubeconfig" config set-context --current --user=e2e
}

# start_operator_here [VARIABLE=VALUE...]
start_operator_here() {
	local state=RUNNEL__STATE_BACKEND__POSTGRES
	env -i "${state}__HOST=$PGHOST" "${state}__PORT=$PGPORT" "${state}__DB=${state_db:?}" \
		"${state}__USER=${state_db:?}" "${state}__PASSWORD=${password:?}" \
		RUNNEL__HTTP_PORT=0 "${state}__SSLMODE=disable" "${state}__ACQUIRE_TIMEOUT_SECS=600" "$@" \
		build/bin/runnel-operator --config "$work/operator.yaml" --kubeconfig "$work/operator.kubeconfig" &
	operator=$!
	trap 'kill "$operator"' EXIT
}

stop_operator_here() {
	kill -TERM "$operator"
	timeout 2 tail --pid="$operator" --sleep-interval=0.05 -f /dev/null
	wait "$operator"
	trap - EXIT
}

stop_operator_pods() {
	in_system scale deployment/runnel-operator --replicas=0
	eventually prints "" operator_pods
	in_system get configmap/runnel-operator -o 'jsonpath={.data.config\.yaml}' >"$work/operator.yaml"
	write_operator_kubeconfig
}

it_works_from_a_kubeconfig_while_the_database_hangs() {
	stop_operator_pods
	lock_table "${state_db:?}" runnel.format
	start_operator_here

	eventually prints "[0-9]*" blocked_in "${state_db:?}"
	prints "${HOSTNAME}_*" lease holderIdentity
	desire "${pipeline:?}" Paused
	becomes "$pipeline" Paused
	stop_operator_here
	prints "" lease holderIdentity
	unlock_tables
}

it_can_opt_out_of_the_election() {
	start_operator_here RUNNEL__LEADER_ELECTION__ENABLED=false
	a_deleted_child_comes_back
	prints "" lease holderIdentity
	stop_operator_here
}

uninstalling_keeps_the_pipelines() {
	helm uninstall runnel --namespace "${system:?}" --wait
	prints "" in_system get deployments -o name
	kubectl get "pipeline/$pipeline" "deployment/${child:?}"
}

the_plain_manifests_carry_on() {
	kubectl kustomize deploy |
		sed -E "s|localhost/(runnel[a-z-]*):[0-9.]+|${registry:?}/\1:${tag:?}|" | kubectl apply -f -
	send 100
	desire "$pipeline" Running
	becomes "$pipeline" "Running Running"
	eventually table_is_right
}
