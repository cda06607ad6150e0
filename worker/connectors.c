#include "worker/connectors.h"

extern const struct node_type clickhouse_source, file_source, hybrid_source, kafka_source;
extern const struct node_type dedup_transform, dynamic_table_transform, handler_transform,
    script_transform, sql_transform, wasm_transform;
extern const struct node_type blackhole_sink, clickhouse_sink, file_sink, kafka_sink, postgres_sink,
    postgres_aggregate_sink, print_sink, webhook_sink;

const struct node_type *const connectors[] = {
    &clickhouse_source,
    &file_source,
    &hybrid_source,
    &kafka_source,
    &dedup_transform,
    &dynamic_table_transform,
    &handler_transform,
    &script_transform,
    &sql_transform,
    &wasm_transform,
    &blackhole_sink,
    &clickhouse_sink,
    &file_sink,
    &kafka_sink,
    &postgres_sink,
    &postgres_aggregate_sink,
    &print_sink,
    &webhook_sink,
    NULL,
};
