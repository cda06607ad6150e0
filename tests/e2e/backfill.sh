# shellcheck shell=bash
# deploy/examples/backfill-job.yaml. Its topic is that of the cluster-wide installation.

backfill_scenarios() {
	scenario a_backfill_job_copies_a_table_and_a_bucket another_job_reads_its_parquet_files
	scripts/services down clickhouse s3
}

clickhouse() {
	curl --silent --fail-with-body --noproxy '*' --user "default:$CLICKHOUSE_PASSWORD" \
		--data-binary "$1" "$CLICKHOUSE_URL"
}

# put_object KEY: from stdin.
put_object() {
	curl --silent --fail-with-body --noproxy '*' --aws-sigv4 aws:amz:us-east-1:s3 \
		--user "$TEST_S3_ACCESS_KEY_ID:$TEST_S3_SECRET_ACCESS_KEY" --request PUT --data-binary @- \
		--header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --header 'Content-Type: text/csv' \
		"$TEST_S3_ENDPOINT/runnel/$1"
}

provision_backfill() {
	scripts/services up clickhouse s3
	eval "$(scripts/services env clickhouse s3)"
	kubectl create secret generic clickhouse --from-literal=url="$CLICKHOUSE_URL" \
		--from-literal=password="$CLICKHOUSE_PASSWORD"
	kubectl create secret generic bucket --from-literal=endpoint="$TEST_S3_ENDPOINT" \
		--from-literal=access_key_id="$TEST_S3_ACCESS_KEY_ID" \
		--from-literal=secret_access_key="$TEST_S3_SECRET_ACCESS_KEY"
	kubectl label secret clickhouse bucket runnel.dev/project=acme
}

# The export is in UTF-16, so the image must have the C library's encodings.
a_backfill_job_copies_a_table_and_a_bucket() {
	provision_backfill
	clickhouse "CREATE TABLE transactions ENGINE = MergeTree ORDER BY id
		AS SELECT number + 1 AS id, 2 * id AS amount FROM numbers(100000)"
	printf 'ID;Amount\r\n100001;200002\r\n' | iconv -t UTF-16 | gzip | put_object exports/a.csv.gz

	kubectl apply -f deploy/examples/backfill-job.yaml
	becomes backfill Succeeded
	prints $'100001\t100001' clickhouse \
		"SELECT count(), countIf(amount = 2 * id) FROM all_transactions FINAL"
}

another_job_reads_its_parquet_files() {
	edit backfill '{"spec": {
		"sources": {"transactions": null, "archived": {"type": "file", "path": "s3://runnel/archive",
			"format": "parquet", "mode": {"type": "bounded"}, "secret_name": "bucket"}},
		"sinks": {"archive": null, "table": {"from": "archived", "table": "restored"}}}}'
	becomes backfill Succeeded
	eval "$(scripts/services env clickhouse)"
	prints 100001 clickhouse "SELECT countIf(amount = 2 * id) FROM restored FINAL"
	kubectl delete pipeline/backfill
}
