/* What a running worker shows of itself: counts, times, samples and errors. */
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/inspect/local.h"
#include "tests/support/admin.h"
#include "tests/support/feed.h"
#include "tests/support/recorder.h"

#define INTO_A_BLACKHOLE FED_STREAM "sinks: {out: {type: blackhole, from: rows}}"

static void await_metric(struct process *worker, const char *name, const char *labels, double value)
{
    wait_on(worker, metric_of(worker, name, labels) == value);
}

/* Every message that a client gets who joins now and stays until the worker has stopped. */
static const char *watch_it_stop(struct process *worker)
{
    struct stream *stream = stream_open(worker, "/admin/events");

    stream_await(stream, "'type':'stats'");
    assert_stop(worker, SIGTERM, EXIT_DONE);
    return stream_finish(stream);
}

static size_t samples_of(const char *messages, const char *node)
{
    return count_of(messages, test_printf("'node':'%s','seq'", node));
}

/* --- Counts and times --- */

TEST(every_node_is_counted_and_sampled_across_its_lanes)
{
    feed(id_rows(1, 100));
    struct process *worker = start_pipeline(
        FED_STREAM "transforms:\n"
                   "  even: {type: sql, primary_key: id, parallelism: 3, on_error: dead_letter,\n"
                   "         sql: \"SELECT id, CAST(CASE WHEN id % 50 = 0 THEN 'x' ELSE '1' END"
                   " AS INT) AS n FROM rows WHERE id % 2 = 0\"}\n"
                   "sinks: {out: {type: blackhole, from: even, parallelism: 2},\n"
                   "        letters: {type: blackhole, from: even.dead_letters}}");
    static const struct {
        const char *name, *labels;
        double value;
    } expected[] = {
        {"output_rows_total", "id=out topology_node_type=sink operator_type=blackhole", 48},
        {"output_rows_total", "id=letters", 2},
        {"output_rows_total", "id=rows topology_node_type=source path=in", 100},
        {"input_rows_total", "id=rows", -1},
        {"input_rows_total", "id=even", 100},
        {"output_rows_total", "id=even", 48},
        {"batch_rows_sum", "id=even", 48},
        {"rejected_rows_total", "id=even", 2},
        {"dead_letters_total", "id=even", 2},
        {"output_rows_total", "id=even.dead_letters", 2},
        {"retries_total", "", 0},
        {"checkpoint_epoch", "", 1},
        {"checkpoint_acks_received_total", "", 3},
        {"checkpoint_acks_pending", "", 0},
        {"checkpoint_sink_flush_seconds_count", "id=out", 2},
        {"checkpoint_epoch_duration_seconds_count", "", 1},
    };

    for (size_t i = 0; i < COUNT_OF(expected); i++)
        await_metric(worker, expected[i].name, expected[i].labels, expected[i].value);
    wait_on(worker, metric_of(worker, "elapsed_compute_seconds_sum", "id=even") > 0);
    assert_text(admin_get(worker, "/admin/error"), "204 ");

    const char *messages = watch_it_stop(worker);
    assert_contains(messages, "{'name':'even','role':'transform','type':'sql','inputs':['rows'],",
                    "'inputs':['rows'],'key':['id'],'lanes':3,'columns':[{'name':'id',",
                    "'lanes':3,'columns':[{'name':'id','type':'int64',",
                    "'data':{'id':1,'word':null,'_gs_op':'i'}}", "'state':'running','epoch':1,",
                    "'state':'stopped','epoch':2,",
                    "'even':{'rows_in':100,'rows_out':48,'rejected':2,'retries':0,");
    ck_assert_uint_eq(samples_of(messages, "rows"), 15);
    ck_assert_uint_eq(samples_of(messages, "even"), 15);
    ck_assert_uint_eq(samples_of(messages, "out"), 15);
    ck_assert_uint_eq(samples_of(messages, "even.dead_letters"), 2);
    ck_assert_uint_eq(samples_of(messages, "letters"), 2);
}

static const char *into_webhook(const struct recorder *endpoint, const char *keys)
{
    return test_printf(FED_STREAM
                       "sinks: {out: {type: webhook, from: rows, url: 'http://%s/hunter2', %s}}",
                       endpoint->address, keys);
}

TEST(a_wait_behind_a_slow_sink_counts_while_it_lasts_and_not_as_compute)
{
    struct recorder *endpoint = recorder("--hold", "\"id\":1,", test_path("go"));

    configure("INTERNAL_BUFFER_SIZE", "1");
    configure("RECORD_BATCH_SIZE", "1");
    feed(id_rows(1, 5));
    struct process *worker = start_pipeline(into_webhook(endpoint, "batch_size: 1"));
    wait_on(worker, metric_of(worker, "elapsed_blocked_seconds_total", "id=rows") > 0.4);

    struct stream *stream = stream_open(worker, "/admin/events");
    stream_await(stream, "'out':{'rows_in':1,'rows_out':0,");
    stream_await(stream, "'blocked_ms':0,'queued':1.00");
    stream_await(stream, "'node':'out'");

    test_write_file("go", "");
    await_metric(worker, "output_rows_total", test_printf("url=http://%s", endpoint->address), 5);
    wait_on(worker, metric_of(worker, "elapsed_compute_seconds_sum", "id=out") > 0.3);
    ck_assert(metric_of(worker, "elapsed_compute_seconds_sum", "id=rows") < 0.4);
    assert_lacks(admin_get(worker, "/metrics"), "hunter2");
    assert_stop(worker, SIGTERM, EXIT_DONE);
    stream_finish(stream);
}

TEST(a_node_that_keeps_failing_shows_its_error_until_it_recovers)
{
    struct recorder *endpoint = recorder("503", "503", "503", "--hold", "\"id\":1,",
                                         test_path("go"), "--refuse", "\"id\":2,");

    feed(id_rows(1, 1));
    struct process *worker = start_pipeline(into_webhook(endpoint, "batch_size: 1"));
    wait_on(worker, strstr(admin_get(worker, "/admin/error"), "200 {'node':'out','message':'"));
    assert_contains(admin_get(worker, "/admin/error"), "503", "'internal':false,'retriable':true}");
    await_metric(worker, "retries_total", "id=out", 3);

    struct stream *stream = stream_open(worker, "/admin/events");
    stream_await(stream, "'event_time':null,'problem':'node \\'out\\': ");
    test_write_file("go", "");
    wait_on(worker, text_equal(admin_get(worker, "/admin/error"), "204 "));

    feed(id_rows(2, 2));
    assert_exit(worker, EXIT_FAILED);
    assert_contains(stream_finish(stream), "'state':'failed'", "answered 422");
}

/* --- Samples --- */

TEST(sampling_can_be_turned_off)
{
    configure("LIVE_DATA_INSPECT_ENABLED", "false");
    feed(id_rows(1, 3));
    struct process *worker = start_pipeline(INTO_A_BLACKHOLE);
    await_metric(worker, "output_rows_total", "id=out", 3);

    const char *messages = watch_it_stop(worker);
    assert_contains(messages, "'out':{'rows_in':3,'rows_out':3,");
    assert_lacks(messages, "'type':'row'");
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* It reads no further than the status. */
static int join_and_stall(struct process *worker)
{
    static const char request[] = "GET /admin/events HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
    struct sockaddr_in address = loopback(strtol(strrchr(admin_url(worker), ':') + 1, NULL, 10));
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char reply[12];

    ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){4096}, sizeof(int)), 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert_int_eq(write(fd, request, strlen(request)), strlen(request));
    ck_assert_int_eq(recv(fd, reply, sizeof(reply), MSG_WAITALL), sizeof(reply));
    ck_assert_mem_eq(reply, "HTTP/1.1 200", sizeof(reply));
    return fd;
}

/* The samples come to 24 MB, which is more than the sockets and a client's backlog hold. */
TEST(a_stalled_client_and_a_vanished_one_hold_nothing_up)
{
    configure("LIVE_DATA_INSPECT__RECORDS_PER_TOPOLOGY_NODE", "1000");
    feed("{'id':0}");
    struct process *worker =
        start_pipeline(FED_STREAM "transforms: {wide: {type: sql, primary_key: id,"
                                  "  sql: \"SELECT id, repeat('x', 30000) AS word FROM rows\"}}\n"
                                  "sinks: {out: {type: blackhole, from: wide}}");
    int stalled = join_and_stall(worker), vanished = join_and_stall(worker);

    close(vanished); /* with data unread, which resets the connection */
    feed(id_rows(1, 399));
    await_metric(worker, "output_rows_total", "id=out", 400);
    assert_stop(worker, SIGTERM, EXIT_DONE);
    close(stalled);
}

/* --- Listening --- */

/* Takes a free port, and writes its number into a setting. */
static int occupy(const char *setting)
{
    struct sockaddr_in address = loopback(0);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert_int_eq(listen(fd, 1), 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}),
                     0);
    configure(setting, test_printf("%d", ntohs(address.sin_port)));
    return fd;
}

TEST(busy_ports_stop_nothing_and_the_worker_is_found_until_it_dies)
{
    int admin = occupy("ADMIN_API_PORT"), metrics = occupy("METRICS_PORT");
    struct local_worker *found;

    setenv("XDG_RUNTIME_DIR", test_dir(), 1);
    configure("METRICS_ADDRESS", "127.0.0.1");
    configure("APPLICATION_ID", "shop");
    feed(id_rows(1, 3));
    struct process *worker = start_pipeline(INTO_A_BLACKHOLE);
    await_metric(worker, "output_rows_total", "id=out", 3);
    assert_contains(process_err(worker), "is taken", "going on without metrics_port");

    ck_assert_uint_eq(local_workers(test_arena(), &found), 1);
    assert_text(found->application_id, "shop");
    assert_text(found->url, admin_url(worker));
    ck_assert_int_eq(found->pid, worker->pid);
    assert_stop(worker, SIGKILL, 128 + SIGKILL);
    ck_assert_uint_eq(local_workers(test_arena(), &found), 0);
    ck_assert_int_eq(rmdir(test_path("runnel")), 0);
    close(admin);
    close(metrics);
}

TEST(a_run_needs_no_folder_to_be_found_in_but_its_address_must_be_one)
{
    setenv("XDG_RUNTIME_DIR", test_write_file("not-a-folder", ""), 1);
    feed(id_rows(1, 1));
    assert_contains(run_pipeline(FED_ONCE "sinks: {out: {type: print, from: rows}}"), "\"id\":1");

    configure("ADMIN_API_ADDRESS", "example.com");
    assert_contains(process_err(assert_exit(runnel("run"), EXIT_FAILED)),
                    "RUNNEL__ADMIN_API_ADDRESS", "must be an IP address");
}

/* --- Logs --- */

static const struct {
    const char *config, *variable, *said;
    int status;
} json_logs[] = {
    {"log_format: json", NULL, "a row is skipped", EXIT_DONE},
    {"{log_format: json, a_typo: 1}", NULL, "a_typo", EXIT_FAILED},
    {"{", "json", "config.yaml", EXIT_FAILED},
};

TEST_EACH(every_line_of_a_json_log_is_json, json_logs)
{
    test_write_file("config.yaml", row->config);
    test_write_file("pipeline.yaml",
                    "sources: {rows: {type: file, path: in, format: json, mode: {type: bounded},"
                    "  schema: {id: int64}, on_error: skip}}\n"
                    "sinks: {out: {type: blackhole, from: rows}}");
    feed("{'id':'two\\nlines \xff'}\n{'id':1}");
    configure("LOG_FORMAT", row->variable);
    setenv("RUNNEL_LOG", "debug", 1);
    const char *log = process_err(
        assert_exit(runnel("run", "--config", "absent", "--config", "config"), row->status));

    assert_contains(log, row->said);
    for (struct str rest = str_trim(str_from(log)), line; str_split(&rest, '\n', &line);)
        ck_assert(doc_get_text(assert_ok(doc_parse_json(test_arena(), line, &err)), "message"));
}
