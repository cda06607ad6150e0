# shellcheck shell=bash
# What the cluster tests and scripts/demo both set up: the services, the operator, and the Secrets
# and data of deploy/examples/kafka-to-postgres.yaml. The working directory is the repository's.

PATH=$PWD/.deps/helm/bin:$PATH
registry=${IMAGE_REGISTRY:-localhost}
tag=${IMAGE_TAG:-$(sed -n 's/^VERSION := //p' Makefile)}

# What belongs to one installation. The tests have several side by side, each with its own of these.
system=runnel-system state_db=pipeline_state warehouse=warehouse topic=raw.event.transaction
chart_values=()

# Starts an empty cluster in LOCAL_CLUSTER_DIR that has the two images.
start_local_cluster() {
	scripts/deps cluster helm services
	scripts/local-cluster up
	scripts/local-cluster load-image build/images/runnel.tar build/images/runnel-operator.tar >&2
}

# Points psql and the producer at the services in SERVICES_DIR.
use_services() {
	eval "$(scripts/services env postgres kafka registry)"
}

# create_database NAME PASSWORD: with an unprivileged owner of the same name.
create_database() {
	psql -qX -v ON_ERROR_STOP=1 -v name="$1" -v password="$2" <<'END'
CREATE ROLE :"name" LOGIN PASSWORD :'password';
CREATE DATABASE :"name" OWNER :"name";
END
}

# database_secret NAMESPACE SECRET DATABASE PASSWORD
database_secret() {
	kubectl -n "$1" create secret generic "$2" --from-literal=host="$PGHOST" \
		--from-literal=port="$PGPORT" --from-literal=sslmode=disable --from-literal=db="$3" \
		--from-literal=user="$3" --from-literal=password="$4"
}

create_restricted_namespace() {
	kubectl create -f - <<END
apiVersion: v1
kind: Namespace
metadata: {name: $1, labels: {pod-security.kubernetes.io/enforce: restricted}}
END
}

# provision NAMESPACE PASSWORD: everything that the operator and the example expect to find.
provision() {
	create_database "$state_db" "$2"
	psql -qX -c "ALTER ROLE $state_db CREATEROLE"
	create_database "$warehouse" "$2"
	create_restricted_namespace "$system"
	database_secret "$system" runnel-state "$state_db" "$2"
	database_secret "$1" warehouse "$warehouse" "$2"
	kubectl -n "$1" create secret generic kafka \
		--from-literal=brokers="$RUNNEL__KAFKA_SOURCE__BROKERS" \
		--from-literal=schema_registry_url="$RUNNEL__KAFKA_SOURCE__SCHEMA_REGISTRY_URL"
	kubectl -n "$1" label secret kafka warehouse runnel.dev/project=acme
}

new_password() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }

# deploy_chart_in NAMESPACE install|upgrade CHART [ARG...]
deploy_chart_in() {
	helm "$2" runnel "$3" --namespace "$1" --wait --timeout 180s \
		--set-string "operator.image.repository=$registry/runnel-operator,operator.image.tag=$tag" \
		--set-string "worker.image.repository=$registry/runnel,worker.image.tag=$tag" \
		--set operator.progressInterval=1s "${@:4}"
}

# deploy_chart install|upgrade CHART [ARG...]: the installation that uses what provision made.
deploy_chart() {
	deploy_chart_in "$system" "$1" "$2" --set stateDatabase.secretName=runnel-state \
		"${chart_values[@]}" "${@:3}"
}

# transactions FIRST LAST: prints "ID AMOUNT" lines. About half of the amounts pass 1000.
transactions() { seq "$1" "$2" | awk '{ print $1, $1 * 379 % 2000 }'; }

# Sends "ID AMOUNT" lines to the example's topic, as Avro.
produce() {
	awk '{ printf "{\"id\": %d, \"amount\": %d}\n", $1, $2 }' |
		tests/support/produce --schema tests/e2e/transaction.avsc --partitions 3 "$topic"
}
