# shellcheck shell=bash
# Two more installations side by side, each for one namespace and with a bundled Postgres.
#
# The first keeps its data on a volume and watches another namespace than its own. The second has
# no volume, and a password from a Secret.

first_system=runnel-e2e-first-system first_team=runnel-e2e-first second_team=runnel-e2e-second

bundled_scenarios() {
	scenario \
		one_install_is_enough_to_run_a_job \
		the_operators_role_owns_the_database_and_makes_logins \
		a_second_installation_keeps_to_its_own_namespace \
		a_pod_without_its_rights_does_not_replace_the_leader \
		an_upgrade_cannot_forget_an_external_database \
		an_upgrade_keeps_the_password_and_the_database_pod \
		a_crashed_database_comes_back_with_the_secrets_password \
		a_reinstall_finds_the_password_and_the_data
	scenario both_can_be_uninstalled
}

# The local cluster has no registry, so this packs the installed Postgres with all that the chart
# expects of the official image: the programs on the PATH, and the user 999.
load_postgres_image() {
	local tree=${work:?}/postgres home program
	home=$(printf '%s\n' /usr/lib/postgresql/* | sort -V | tail -n 1)
	mkdir -p "$tree"/{bin,etc,usr/bin}
	cp -r --parents -t "$tree" "$home"/lib/{plpgsql,dict_snowball}.so "${home/lib/share}" \
		/usr/share/zoneinfo
	for program in initdb pg_ctl pg_isready postgres psql; do
		cp --parents "$home/bin/$program" "$tree"
		ln -s "$home/bin/$program" "$tree/usr/bin"
	done
	cp /bin/{chmod,mv,rm} /usr/bin/locale "$tree/usr/bin"
	ln -s /usr/bin/bash "$tree/bin/sh"
	echo 'postgres:x:999:999::/var/lib/postgresql:/bin/sh' >"$tree/etc/passwd"
	scripts/image pack localhost/postgres:e2e "$work/postgres.tar" /bin/bash "$tree"
	scripts/local-cluster load-image "$work/postgres.tar"
}

# Nor has it a provisioner.
create_volume() {
	mkdir "$work/volume"
	kubectl create -f - <<END
apiVersion: v1
kind: PersistentVolume
metadata: {name: runnel-e2e}
spec:
  capacity: {storage: 8Gi}
  accessModes: [ReadWriteOnce]
  local: {path: "$work/volume"}
  nodeAffinity:
    required:
      nodeSelectorTerms: [matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]]
END
}

# deploy_bundled NAMESPACE install|upgrade ADDRESS [ARG...]: the address stands in for DNS.
deploy_bundled() {
	local values=stateDatabase.bundled stand_ins=()
	if on_local_cluster; then
		stand_ins=(--set "$values.image.repository=localhost/postgres,$values.image.tag=e2e"
			--set "$values.clusterIP=$3")
	fi
	deploy_chart_in "$1" "$2" helm/runnel --set crd.install=false,worker.sizes.xs.cpu=10m \
		"${stand_ins[@]}" "${@:4}"
}

deploy_first() {
	deploy_bundled "$first_system" "$1" 10.96.0.101 --set "watchNamespace=$first_team" "${@:2}"
}

in_first() { kubectl -n "$first_system" "$@"; }

in_second() { kubectl -n "$second_team" "$@"; }

first_password() { in_first get secret/runnel-postgres -o 'jsonpath={.data.password}' | base64 -d; }

# bundled_sql NAMESPACE USER PASSWORD STATEMENT: over TCP, as the operator and the workers come.
bundled_sql() {
	kubectl -n "$1" exec -i runnel-postgres-0 -- \
		psql -qXAt -h 127.0.0.1 -d runnel -U "$2" --password -c "$4" <<<"$3" 2>&1 |
		sed 's/^Password: //; /^$/d'
}

first_sql() { bundled_sql "$first_system" runnel "$(first_password)" "$1"; }

# run_job NAMESPACE PROJECT
run_job() {
	sed "s/project: acme/project: $2/" deploy/examples/job.yaml | kubectl -n "$1" apply -f -
	eventually prints "Succeeded 4" kubectl -n "$1" get pipeline/one-off \
		-o 'jsonpath={.status.phase} {.status.rowsIn}'
}

namespaces_with_state='SELECT DISTINCT namespace FROM streamling.state'

one_install_is_enough_to_run_a_job() {
	if on_local_cluster; then
		load_postgres_image
		create_volume
	fi
	create_restricted_namespace "$first_system"
	create_restricted_namespace "$first_team"
	deploy_first install >"$work/notes"
	await_second_half
	run_job "$first_team" first
	prints first-one-off first_sql "$namespaces_with_state"

	first_password >"$work/password"
	prints "????????????????*" cat "$work/password"
	in_first get configmaps,statefulsets,deployments -o yaml >>"$work/notes"
	in_first logs runnel-postgres-0 >>"$work/notes"
	prints "*bundled Postgres*ready to accept connections*" cat "$work/notes"
	refused "" grep -qFf "$work/password" "$work/notes"
}

the_operators_role_owns_the_database_and_makes_logins() {
	prints "f|t" first_sql "SELECT rolsuper, datdba = pg_roles.oid FROM pg_roles, pg_database
		WHERE rolname = current_user AND datname = current_database()"
	first_sql "CREATE ROLE guest LOGIN PASSWORD 'right'"
	prints guest bundled_sql "$first_system" guest right "SELECT current_user"
	refused "authentication failed" bundled_sql "$first_system" guest wrong "SELECT 1"
	refused "authentication failed" bundled_sql "$first_system" postgres "$(first_password)" "SELECT 1"
}

a_second_installation_keeps_to_its_own_namespace() {
	local awkward="it's \\ \$a :b" account=system:serviceaccount:$first_system:runnel-operator
	create_restricted_namespace "$second_team"
	in_second create secret generic chosen --from-literal=password="$awkward"
	deploy_bundled "$second_team" install 10.96.0.102 --set "watchNamespace=$second_team" \
		--set stateDatabase.bundled.persistence.enabled=false \
		--set stateDatabase.bundled.passwordSecretName=chosen,worker.podDefaults.labels.team=second
	run_job "$second_team" second
	prints "pod/second-one-off-*" in_second get pods -l team=second -o name
	prints second-one-off bundled_sql "$second_team" runnel "$awkward" "$namespaces_with_state"
	prints first-one-off first_sql "$namespaces_with_state"

	prints yes may "$account" get secrets -n "$first_team"
	prints no may "$account" get secrets -n "$second_team"
	prints no may "$account" get secrets -n "$first_system"
	prints no may "$account" list pipelines --all-namespaces
}

second_operators() {
	in_second get pods -l app.kubernetes.io/name=runnel-operator \
		-o 'jsonpath={range .items[*]}{.status.containerStatuses[0].ready}{"\n"}{end}' | sort | xargs
}

a_pod_without_its_rights_does_not_replace_the_leader() {
	in_second delete pipeline/one-off
	in_second delete rolebinding/runnel-operator-pipelines
	in_second rollout restart deployment/runnel-operator
	eventually prints "*Readiness probe failed*503*" in_second get events
	eventually prints "*cannot list Pipelines*forbidden*" \
		in_second logs -l app.kubernetes.io/name=runnel-operator
	prints "false true" second_operators
}

an_upgrade_keeps_the_password_and_the_database_pod() {
	local pod
	pod=$(in_first get pod/runnel-postgres-0 -o 'jsonpath={.metadata.uid}')
	deploy_first upgrade --set operator.replicas=2,operator.auditRetentionDays=0
	prints "$(<"$work/password")" first_password
	prints "$pod" in_first get pod/runnel-postgres-0 -o 'jsonpath={.metadata.uid}'
	eventually prints 1 in_first get poddisruptionbudget/runnel-operator \
		-o 'jsonpath={.status.disruptionsAllowed}'
}

# SIGKILL leaves its lock file behind. On another machine, deleting the pod has to do.
crash_postgres() {
	local id
	on_local_cluster || { in_first delete pod/runnel-postgres-0; return; }
	id=$(in_first get pod/runnel-postgres-0 -o 'jsonpath={.status.containerStatuses[0].containerID}')
	[[ $id == *://?* ]]
	{ grep -lsF "${id#*://}" /proc/[0-9]*/cgroup || true; } | cut -d/ -f3 | xargs kill -KILL || true
	eventually prints "*automatic recovery*" in_first logs runnel-postgres-0
}

a_crashed_database_comes_back_with_the_secrets_password() {
	new_password >"$work/password"
	in_first patch secret/runnel-postgres -p "{\"stringData\": {\"password\": \"$(<"$work/password")\"}}"
	crash_postgres
	eventually prints first-one-off first_sql "$namespaces_with_state"
}

a_reinstall_finds_the_password_and_the_data() {
	helm uninstall runnel --namespace "$first_system" --wait
	eventually prints "" in_first get pods -o name
	kubectl -n "$first_team" get pipeline/one-off
	deploy_first install
	prints "$(<"$work/password")" first_password
	prints first-one-off first_sql "$namespaces_with_state"
	in_first logs runnel-postgres-0 >"$work/postgres.log"
	refused "" grep -q "automatic recovery" "$work/postgres.log"
	kubectl -n "$first_team" delete pipeline/one-off
}

an_upgrade_cannot_forget_an_external_database() {
	local values=(--set "watchNamespace=$second_team,crd.install=false,operator.replicas=0")
	helm upgrade --install runnel helm/runnel -n "$second_team" --create-namespace "${values[@]}" \
		--set stateDatabase.secretName=external
	refused "external database" helm upgrade runnel helm/runnel -n "$second_team" "${values[@]}"
}

both_can_be_uninstalled() {
	helm uninstall runnel --namespace "$first_system" --ignore-not-found --wait
	helm uninstall runnel --namespace "$second_team" --ignore-not-found --wait
	kubectl delete --ignore-not-found --wait=false persistentvolume/runnel-e2e
}
