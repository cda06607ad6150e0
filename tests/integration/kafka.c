/* What the Kafka source makes of messages. Apache's Python library encodes the Avro. */
#include <inttypes.h>
#include <librdkafka/rdkafka.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "common/json.h"
#include "tests/support/admin.h"

#define JSON_IDS "data_format: json, schema: {id: int64}"

static const char *pipeline(const char *keys)
{
    return test_printf("sources: {events: {type: kafka, topic: %s, %s}}\n"
                       "sinks: {out: {type: print, from: events}}",
                       topic(), keys);
}

static const char *read_topic(int rows, const char *keys)
{
    stop_after(rows);
    return run_pipeline(pipeline(keys));
}

static const char *record(const char *fields)
{
    return json(test_printf("{'type':'record','name':'Row','fields':[%s]}", fields));
}

TEST(json_is_matched_to_the_type_map_by_name)
{
    produce(json("{'z':'é','extra':[{}],'n':18446744073709551615,'d':12.5,'b':true}\n{'z':null}"));
    assert_text(read_topic(2, "data_format: JSON,"
                              "schema: {z: string, n: uint64, d: 'decimal(9,2)', b: boolean}"),
                json("{'b':true,'d':12.50,'n':18446744073709551615,'z':'é','_gs_op':'i'}\n"
                     "{'b':null,'d':null,'n':null,'z':null,'_gs_op':'i'}\n"));
}

TEST(the_header_gives_the_op)
{
    produce(json("{'id':1}\n{'id':2,'_gs_op':'i'}\n{'id':3,'_gs_op':'u'}\n{'id':4,'_gs_op':'d'}"));
    produce(id_rows(5, 5), "--op", "r");
    assert_text(read_topic(5, JSON_IDS),
                json("{'id':1,'_gs_op':'i'}\n{'id':2,'_gs_op':'i'}\n{'id':3,'_gs_op':'u'}\n"
                     "{'id':4,'_gs_op':'d'}\n{'id':5,'_gs_op':'i'}\n"));
}

TEST(avro_types_are_decoded)
{
    produce_avro(
        record("{'name':'raw','type':'bytes'},"
               "{'name':'hash','type':{'type':'fixed','name':'Hash','size':2}},"
               "{'name':'suit','type':{'type':'enum','name':'Suit','symbols':['A','B']}},"
               "{'name':'ratio','type':'float'},"
               "{'name':'day','type':{'type':'int','logicalType':'date'}},"
               "{'name':'at','type':['null',{'type':'long','logicalType':'timestamp-micros'}]},"
               "{'name':'price','type':[{'type':'bytes','logicalType':'decimal',"
               "  'precision':30,'scale':2},'null']},"
               "{'name':'counts','type':{'type':'map','values':'int'}},"
               "{'name':'items','type':{'type':'array','items':['null',{'type':'record',"
               "  'name':'Item','fields':[{'name':'hash','type':'Hash'}]}]}}"),
        json("{'raw':'00ff','hash':'0a0b','suit':'B','ratio':0.25,'day':'1969-12-31',"
             "'at':'2026-02-28T23:59:59.000001','price':'-92233720368547758.09',"
             "'counts':{'a':1},'items':[null,{'hash':'ffff'}]}"));
    assert_text(read_topic(1, ""),
                json("{'raw':'00ff','hash':'0a0b','suit':'B','ratio':0.25,'day':'1969-12-31',"
                     "'at':'2026-02-28T23:59:59.000001','price':-92233720368547758.09,"
                     "'counts':{'a':1},'items':[null,{'hash':'ffff'}],'_gs_op':'i'}\n"));
}

static void add_random_row(struct buf *out)
{
    buf_printf(out, "{\"id\":%" PRId64 ",\"note\":",
               test_random_between(INT64_MIN, INT64_MAX) >> test_random() % 64);
    if (test_random() % 4)
        json_write_string(out, str_from(test_random_text(40)));
    else
        buf_add_text(out, "null");
    buf_printf(out, ",\"inner\":{\"flag\":%s,\"list\":[", test_random() % 2 ? "true" : "false");
    for (int64_t left = test_random_between(0, 5); left > 0; left--)
        buf_printf(out, "%" PRId64 "%s", test_random_between(INT32_MIN, INT32_MAX),
                   left > 1 ? "," : "");
    buf_printf(out, "]},\"_gs_op\":\"%c\"}\n", "iud"[test_random() % 3]);
}

TEST(random_avro_rows_come_through_sql_unchanged)
{
    struct buf *rows = test_buf();

    for (int i = 0; i < 2000; i++)
        add_random_row(rows);
    produce_avro(record("{'name':'id','type':'long'},{'name':'note','type':['null','string']},"
                        "{'name':'inner','type':{'type':'record','name':'Inner','fields':["
                        "  {'name':'flag','type':'boolean'},"
                        "  {'name':'list','type':{'type':'array','items':'int'}}]}}"),
                 buf_text(rows));
    stop_after(2000);
    assert_text(run_pipeline(test_printf(
                    "sources: {events: {type: kafka, topic: %s, batch_size: 333}}\n"
                    "transforms: {t: {type: sql, primary_key: id, sql: SELECT * FROM events}}\n"
                    "sinks: {out: {type: print, from: t}}",
                    topic())),
                buf_text(rows));
}

TEST(each_writer_version_is_resolved_to_the_latest)
{
    const char *old = record("{'name':'gone','type':{'type':'array','items':'string'}},"
                             "{'name':'id','type':'int'}");
    const char *new = record("{'name':'id','type':'long'},"
                             "{'name':'added','type':'string','default':'none'}");

    produce_avro(old, json("{'gone':['x'],'id':1}"));
    produce_avro(new, json("{'id':2,'added':'here'}"));
    produce_avro(old, json("{'gone':[],'id':3}"));
    assert_text(read_topic(3, ""), json("{'id':1,'added':'none','_gs_op':'i'}\n"
                                        "{'id':2,'added':'here','_gs_op':'i'}\n"
                                        "{'id':3,'added':'none','_gs_op':'i'}\n"));
}

static const struct {
    const char *keys, *third;
} newer_schemas[] = {
    {"", "{'id':3,'more':7,'_gs_op':'i'}\n"},
    {"validate_writer_schema_ordering: false", "{'id':3,'_gs_op':'i'}\n"},
    {"skip_schema_resolution: true", "{'id':3,'_gs_op':'i'}\n"},
};

TEST_EACH(a_newer_schema_does_not_stop_the_pipeline, newer_schemas)
{
    produce_avro(record("{'name':'id','type':'long'}"), id_rows(1, 2));
    stop_after(3);
    struct process *worker = start_pipeline(pipeline(row->keys));
    wait_on(worker, count_of(process_out(worker), "\n") == 2);

    produce_avro(record("{'name':'id','type':'long'},{'name':'more','type':'int','default':0}"),
                 json("{'id':3,'more':7}"));
    assert_text(process_out(assert_exit(worker, EXIT_DONE)),
                test_printf("%s%s", printed_ids(1, 2), json(row->third)));
}

TEST(counts_and_clients_carry_on_when_the_nodes_are_planned_anew)
{
    produce_avro(record("{'name':'id','type':'long'}"),
                 json("{'id':1}\n{'id':1,'_gs_op':'u'}\n{'id':2}\n{'id':1,'_gs_op':'d'}"));
    struct process *worker = start_pipeline(
        test_printf("sources: {events: {type: kafka, topic: %s, primary_key: id}}\n"
                    "sinks: {copy: {type: kafka, from: events, topic: %s-copy, data_format: json,"
                    "  topic_partitions: 1, batch_flush_interval: 1ms}}",
                    topic(), topic()));
    struct stream *stream = stream_open(worker, "/admin/events");
    stream_await(stream, "'data':{'id':2");

    produce_avro(record("{'name':'id','type':'long'},{'name':'more','type':'int','default':0}"),
                 json("{'id':3,'more':7}"));
    stream_await(stream, "{'name':'more','type':'int32'");
    wait_on(worker, metric_of(worker, "output_rows_total", "id=copy") == 5);
    wait_on(worker, metric_of(worker, "kafka_consumer_row_kind_count_total", "kind=insert") == 3);
    ck_assert(metric_of(worker, "kafka_consumer_row_kind_count_total", "kind=update") == 1);
    ck_assert(metric_of(worker, "kafka_consumer_row_kind_count_total", "kind=delete") == 1);
    ck_assert(metric_of(worker, "kafka_producer_batch_send_latency_seconds_count", "") >= 2);
    assert_stop(worker, SIGTERM, EXIT_DONE);
    assert_contains(stream_finish(stream), "'data':{'id':3,'more':7,");
}

TEST(offsets_of_another_topic_of_the_same_name_are_refused)
{
    use_postgres();
    produce(id_rows(1, 3));
    read_topic(3, JSON_IDS);
    ck_assert_int_gt(sql_int("SELECT length(data->>'topic_id') FROM streamling.state"), 20);

    sql("UPDATE streamling.state SET data = jsonb_set(data, '{topic_id}', '\"an earlier one\"')");
    assert_contains(process_err(assert_exit(start_pipeline(pipeline(JSON_IDS)), EXIT_FAILED)),
                    topic(), "recreated");
}

TEST(a_topic_without_a_schema_is_refused)
{
    produce("");
    assert_contains(process_err(assert_exit(start_pipeline(pipeline("")), EXIT_FAILED)),
                    "node \"events\"", topic());
}

/* A port of this test's own, on which nothing listens. */
static const char *refusing_address(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) ||
        getsockname(fd, (struct sockaddr *)&address, &size))
        test_fail(HERE, "cannot reserve a port");
    return test_printf("127.0.0.1:%d", ntohs(address.sin_port));
}

static const struct {
    const char *before, *after; /* the address */
} unreachable[] = {
    {JSON_IDS ", connection: {brokers: '",
     "', security_protocol: sasl_plaintext, sasl_mechanism: PLAIN,"
     "sasl_username: me, sasl_password: hunter2}"},
    {"connection: {schema_registry_url: 'http://me:hunter2@", "'}"},
};

TEST_EACH(an_absent_server_is_waited_for_and_its_password_stays_secret, unreachable)
{
    const char *keys =
        test_printf("primary_key: id, %s%s%s", row->before, refusing_address(), row->after);

    setenv("RUNNEL_LOG", "debug", 1);
    struct process *worker = start_pipeline(pipeline(keys));
    wait_on(worker, strstr(process_err(worker), "WARN"));
    assert_lacks(process_err(assert_stop(worker, SIGTERM, EXIT_DONE)), "hunter2");
}

TEST(latest_skips_what_was_there_but_not_what_comes_during_a_restart)
{
    const char *keys = JSON_IDS ", starting_offsets: latest";

    use_postgres();
    produce(id_rows(1, 3));
    struct process *worker = start_pipeline(pipeline(keys));
    wait_on(worker, sql_int("SELECT max(epoch) FROM runnel.epochs") >= 1);
    assert_text(process_out(assert_stop(worker, SIGKILL, 128 + SIGKILL)), "");

    sql("UPDATE runnel.leases SET expires_at = now()");
    produce(id_rows(4, 5));
    assert_text(read_topic(2, keys), printed_ids(4, 5));
}

static const struct {
    bool avro;
    const char *hex, *op;
} bad_messages[] = {
    {false, "7b226964223a", "c"},       /* {"id": */
    {false, "7b226964223a5b5d7d", "c"}, /* {"id":[]} */
    {false, "7b7d", "x"},               /* {}, with an unknown op */
    {true, "0000", "c"},                /* less than a frame */
    {true, "010000000102", "c"},        /* the wrong first byte */
    {true, "007fffffff02", "c"},        /* a schema that was never registered */
};

TEST_EACH(a_bad_message_stops_the_pipeline_exactly_there, bad_messages)
{
    const char *yaml = pipeline(row->avro ? "" : JSON_IDS);

    use_postgres();
    if (row->avro)
        produce_avro(record("{'name':'id','type':'long'}"), id_rows(1, 3));
    else
        produce(id_rows(1, 3));
    produce(test_printf("%s\n7b7d", row->hex), "--raw", "--op", row->op);

    for (int run = 0; run < 2; run++) {
        struct process *worker = assert_exit(start_pipeline(yaml), EXIT_FAILED);

        assert_text(process_out(worker), run == 0 ? printed_ids(1, 3) : "");
        assert_contains(process_err(worker), "node \"events\"", topic(), "partition 0", "offset 3");
        ck_assert_int_eq(stored_offset(0), 3);
    }
}

TEST(a_position_that_retention_has_removed_is_an_error)
{
    use_postgres();
    produce(id_rows(1, 2));
    read_topic(2, JSON_IDS);
    produce(id_rows(3, 9), "--trim", "5");

    struct process *worker = assert_exit(start_pipeline(pipeline(JSON_IDS)), EXIT_FAILED);
    assert_text(process_out(worker), "");
    assert_contains(process_err(worker), topic(), "partition 0", "offset 2");
    ck_assert_int_eq(stored_offset(0), 2);
}

TEST(streamlings_position_is_resumed_exactly)
{
    use_postgres();
    produce(id_rows(0, 9));
    sql("CREATE SCHEMA streamling;"
        "CREATE TABLE streamling.state (namespace text, key text, data jsonb NOT NULL,"
        "  created_at timestamptz DEFAULT now(), PRIMARY KEY (namespace, key));"
        "INSERT INTO streamling.state VALUES"
        "  ('local_app_v1', 'events:%s:0', '{\"offset\":7,\"updated_at\":1790000000123}')",
        topic());

    assert_text(read_topic(3, JSON_IDS), printed_ids(7, 9));
    assert_text(sql("SELECT data - 'updated_at' - 'topic_id', jsonb_typeof(data->'updated_at')"
                    " FROM streamling.state"),
                "{\"offset\": 10}|number\n");
}

TEST(a_partition_added_while_running_is_read_from_its_beginning)
{
    use_postgres();
    produce("");
    struct process *worker = start_pipeline(pipeline(JSON_IDS ", starting_offsets: latest"));
    wait_on(worker, stored_offset(0) == 0);

    produce("", "--partitions", "2");
    produce(id_rows(1, 40));
    wait_on(worker, stored_offset(1) > 0 && stored_offset(0) + stored_offset(1) == 40);
    ck_assert_uint_eq(count_of(process_out(assert_stop(worker, SIGTERM, EXIT_DONE)), "\n"), 40);
}

/* What the broker has for partition 0, or a negative number. */
static int64_t group_offset(const char *group)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    const char *brokers = getenv("RUNNEL__KAFKA_SOURCE__BROKERS");

    ck_assert(!rd_kafka_conf_set(conf, "bootstrap.servers", brokers, NULL, 0));
    ck_assert(!rd_kafka_conf_set(conf, "group.id", group, NULL, 0));
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0);
    ck_assert_ptr_nonnull(client);

    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic(), 0);
    int64_t offset = rd_kafka_committed(client, list, 10000) ? -1 : list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    rd_kafka_destroy(client);
    return offset;
}

TEST(a_named_group_shows_the_position_to_kafkas_own_tools)
{
    use_postgres();
    configure("KAFKA_SOURCE__CONSUMER_GROUP_ID", topic());
    produce(id_rows(1, 7));
    struct process *worker = start_pipeline(pipeline(JSON_IDS));

    wait_on(worker, group_offset(test_printf("%s-events", topic())) == 7);
    assert_stop(worker, SIGTERM, EXIT_DONE);
}
