# shellcheck shell=bash disable=SC2154 # scripts/services sets $root, $home, $host and $port
# PostgreSQL, with password authentication.

readonly pg_user=runnel pg_db=runnel

postgres_bin() {
	local newest
	newest=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -1)
	[[ -x $newest ]] || newest=$(command -v initdb) || die "cannot find Postgres's initdb"
	dirname "$newest"
}

# Postgres refuses to run as root.
unprivileged=()
((EUID != 0)) || unprivileged=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)

hand_over_home() {
	((EUID != 0)) || chown nobody "$home"
	"${unprivileged[@]}" test -w "$home" ||
		die "the user nobody cannot reach $home; set SERVICES_DIR to a folder that it can"
}

# For a service that goes with this one: starts it, and takes its password.
borrow_postgres() {
	"$root/scripts/services" up postgres
	cp "$home/../postgres/password" "$home/password"
}

# The password as Postgres stores it, but hashed once. By default, each client does that 4096 times
# for each connection.
quick_verifier() {
	local salt=runnel-tests salted stored server
	salted=$(printf '%s\0\0\0\1' $salt | openssl mac -digest SHA256 -macopt "key:$1" HMAC)
	local sign=(openssl mac -digest SHA256 -macopt "hexkey:$salted" -binary HMAC)
	stored=$(printf 'Client Key' | "${sign[@]}" | openssl sha256 -binary | base64)
	server=$(printf 'Server Key' | "${sign[@]}" | base64)
	echo "SCRAM-SHA-256\$1:$(printf %s $salt | base64)\$$stored:$server"
}

postgres_create() (
	cd /
	hand_over_home
	[[ -s $home/password ]] || od -An -N12 -tx1 /dev/urandom | tr -d ' ' >"$home/password"
	"${unprivileged[@]}" "$(postgres_bin)/initdb" --pgdata="$home/data" --username=$pg_user \
		--pwfile="$home/password" --auth=scram-sha-256 --encoding=UTF8 --locale=C --no-sync
	echo 'host all all all scram-sha-256' >"$home/data/pg_hba.conf"
	local statements=("CREATE DATABASE $pg_db")
	[[ -z ${SERVICES_LIGHT:-} ]] ||
		statements+=("ALTER ROLE $pg_user PASSWORD '$(quick_verifier "$(<"$home/password")")'")
	printf '%s\n' "${statements[@]}" |
		"${unprivileged[@]}" "$(postgres_bin)/postgres" --single -D "$home/data" postgres
)

postgres_start() {
	launch "${unprivileged[@]}" "$(postgres_bin)/postgres" -D "$home/data" -h "$host" -p "$port" \
		-c unix_socket_directories= -c timezone=UTC \
		${SERVICES_LIGHT:+-c fsync=off -c full_page_writes=off -c autovacuum=off}
}

postgres_answers() { "$(postgres_bin)/pg_isready" -q -h "$host" -p "$port" -U $pg_user -d $pg_db; }

postgres_env() {
	local password prefix
	password=$(<"$home/password")
	for prefix in RUNNEL__POSTGRES_SINK__ RUNNEL__STATE_BACKEND__POSTGRES__ PG; do
		echo "${prefix}HOST=$host" "${prefix}PORT=$port" "${prefix}USER=$pg_user"
	done
	echo RUNNEL__POSTGRES_SINK__{"PASS=$password",DB=$pg_db}
	echo RUNNEL__STATE_BACKEND__POSTGRES__{"PASSWORD=$password",DB=$pg_db,SSLMODE=disable}
	echo PG{"PASSWORD=$password",DATABASE=$pg_db}
}
