/* deploy/examples/chain.yaml: plugins, functions, a handler, a script and a module in a row. */
#include <unistd.h>

#include "tests/support/recorder.h"
#include "tests/support/worker.h"

static struct process *start_chain(const struct recorder *endpoint)
{
    configure("SECRETS__SHOUTER__URL", test_printf("http://%s/upper", endpoint->address));
    configure("SECRETS__TAGGER__URL", test_printf("http://%s/tag", endpoint->address));
    return runnel("run", "deploy/examples/chain.yaml");
}

static const char *written(void)
{
    return test_read_file(test_path("chain.jsonl"));
}

static const char *line_of(size_t id)
{
    return test_printf(
        "{\"email\":\"%s@example.com\",\"id\":%zu,\"summary\":\"#%zu ROW %zu: 2 words, "
        "score %zu\",\"_gs_op\":\"i\"}\n",
        id % 2 ? "***" : "****", id, id, id, id + 1);
}

static bool has_request_with(struct recorder *endpoint, const char *text)
{
    recorder_poll(endpoint);
    for (size_t i = 0; i < endpoint->count; i++)
        if (strstr(endpoint->requests[i].body, text))
            return true;
    return false;
}

TEST(the_chain_loses_nothing_when_it_is_killed)
{
    const char *const folders[] = {"deploy", "build"};

    for (size_t i = 0; i < COUNT_OF(folders); i++)
        ck_assert(!symlink(test_printf("%s/%s", test_root(), folders[i]), test_path(folders[i])));
    test_write_file("chain.jsonl", "");
    configure("PLUGIN__PATH", built("examples/plugins"));
    configure("PLUGIN__SIDE_OUTPUT_IDS", "tally"); /* it logs each checkpoint that has rows */
    configure("STATE_BACKEND__BACKEND_TYPE", "Sqlite");
    configure("CHECKPOINT_INTERVAL_SEC", "1");
    configure("RECORD_BATCH_SIZE", "10");

    /* First, some time after a checkpoint. */
    struct recorder *endpoint = recorder("--quiet");
    struct process *worker = start_chain(endpoint);
    wait_on(worker, strstr(process_err(worker), "has read"));
    size_t count = count_of(written(), "\n");
    wait_on(worker, count_of(written(), "\n") > count);
    assert_stop(worker, SIGKILL, 128 + SIGKILL);

    /* Then with one request unanswered, and later rows behind it. */
    size_t held = count_of(written(), "\n") + 50, last = held + 30;
    struct recorder *slow =
        recorder("--hold", test_printf("\"id\":%zu,", held), test_path("never"));
    worker = start_chain(slow);
    wait_on(worker, has_request_with(slow, test_printf("\"id\":%zu,", held)) &&
                        has_request_with(slow, test_printf("row %zu\"", last)));
    assert_stop(worker, SIGKILL, 128 + SIGKILL);
    assert_contains(process_err(worker), "resuming after id");
    assert_lacks(written(), line_of(held), line_of(last));

    worker = start_chain(endpoint);
    wait_on(worker, strstr(written(), line_of(last)));
    assert_stop(worker, SIGTERM, EXIT_DONE);

    const char *lines = written();
    for (size_t id = 1; id <= last; id++)
        assert_contains(lines, line_of(id));
    ck_assert_uint_eq(count_of(lines, line_of(1)), 1);
}
