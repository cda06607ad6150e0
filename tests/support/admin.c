#include "tests/support/admin.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/http.h"

#define ANNOUNCEMENT "inspect at "

const char *admin_url(struct process *worker)
{
    const char *line;

    wait_on(worker, (line = strstr(process_err(worker), ANNOUNCEMENT)));
    line += strlen(ANNOUNCEMENT);
    return arena_strndup(test_arena(), line, strcspn(line, ",\"\n"));
}

struct stream {
    struct http_client *client;
    struct http_request request;
    struct http_response response;
    struct buf *text;
};

struct stream *stream_open(struct process *worker, const char *path)
{
    struct stream *stream = ARENA_NEW(test_arena(), struct stream, 1);

    *stream = (struct stream){
        .request = {.url = test_printf("%s%s", admin_url(worker), path),
                    .timeout_ms = test_deadline() - clock_now()},
        .client = http_client_new(NULL),
        .response.body = BUF(64 * MIB),
        .text = test_buf(),
    };
    assert_ok(http_begin(stream->client, &stream->request, &stream->response, &err));
    return stream;
}

/* False at the end. */
static bool receive(struct stream *stream)
{
    const struct buf *piece = &stream->response.body;
    struct error err;

    if (!http_receive(stream->client, &err))
        test_fail(HERE, "%s, after: %.9000s", err.message, buf_text(stream->text));
    for (size_t i = 0; i < piece->size; i++)
        buf_add_char(stream->text, piece->data[i] == '"' ? '\'' : piece->data[i]);
    return piece->size > 0;
}

const char *stream_await(struct stream *stream, const char *part)
{
    while (!strstr(buf_text(stream->text), part) && receive(stream))
        ;
    assert_contains(buf_text(stream->text), part);
    return test_printf("%s", buf_text(stream->text));
}

const char *stream_finish(struct stream *stream)
{
    while (receive(stream))
        ;
    http_end(stream->client);
    http_client_free(stream->client);
    buf_free(&stream->response.body);
    return buf_text(stream->text);
}

const char *admin_get(struct process *worker, const char *path)
{
    struct stream *stream = stream_open(worker, path);
    const char *body = stream_finish(stream);

    return test_printf("%ld %s", stream->response.status, body);
}

static bool has_labels(const char *line, const char *labels)
{
    struct str rest = str_from(labels), value, name;

    while (labels[0] && str_split(&rest, ' ', &value) && str_split(&value, '=', &name))
        if (!strstr(line,
                    test_printf("%.*s='%.*s'", STR_EXCERPT(name), (int)value.size, value.data)))
            return false;
    return true;
}

double metric_of(struct process *worker, const char *name, const char *labels)
{
    struct str rest = str_from(admin_get(worker, "/metrics")), line;
    const char *start = test_printf("streamling_%s{", name);
    double sum = -1;

    while (str_split(&rest, '\n', &line)) {
        if (!str_starts_with(line, start))
            continue;

        const char *sample = arena_strndup(test_arena(), line.data, line.size);
        if (has_labels(sample, labels))
            sum = MAX(sum, 0) + strtod(strrchr(sample, ' '), NULL);
    }
    return sum;
}
