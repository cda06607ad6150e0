/* A sink that appends a line of JSON for each row, to a file or to stdout. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "arrays.h"

/* Arrow's formats for boolean, int32, int64, float64 and text. */
#define FORMATS "bilgu"

struct lines {
    const char *path;
    const struct ArrowSchema *schema;
    int fd;
    bool is_open;
};

static bool fail_on_file(struct runnel_host *host, const char *verb)
{
    const struct lines *lines = host->self;

    return host->fail(host, RUNNEL_FATAL, "cannot %s %s: %s", verb,
                      lines->path ? lines->path : "stdout", strerror(errno));
}

static bool lines_plan(struct runnel_host *host, const struct ArrowSchema *input,
                       struct ArrowSchema *output)
{
    struct lines *lines = host->self;

    (void)output;
    for (int64_t i = 0; i < input->n_children; i++) {
        const struct ArrowSchema *column = input->children[i];

        if (strlen(column->format) != 1 || !strchr(FORMATS, column->format[0]))
            return host->fail(host, RUNNEL_FATAL,
                              "the column \"%s\" is not boolean, int32, int64, float64 or text",
                              column->name);
    }
    lines->schema = input;
    return true;
}

/* A crash can leave half a line. No checkpoint has covered its row, which will come again. */
static bool drop_torn_line(int fd)
{
    off_t end = lseek(fd, 0, SEEK_END);
    char last = 0;

    for (; end > 0; end--) {
        if (pread(fd, &last, 1, end - 1) != 1)
            return false;
        if (last == '\n')
            break;
    }
    return ftruncate(fd, end) == 0;
}

static bool lines_open(struct runnel_host *host)
{
    struct lines *lines = host->self;

    lines->fd = lines->path ? open(lines->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)
                            : STDOUT_FILENO;
    if (lines->fd < 0)
        return fail_on_file(host, "open");
    lines->is_open = lines->path;
    return !lines->path || host->lane > 0 || drop_torn_line(lines->fd) ||
           fail_on_file(host, "repair");
}

static bool lines_check(struct runnel_host *host)
{
    const struct lines *lines = host->self;

    return !lines->path || access(lines->path, R_OK | W_OK) == 0 || errno == ENOENT ||
           fail_on_file(host, "open");
}

static void print_text(FILE *out, const char *text, size_t size)
{
    fputc('"', out);
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == '"' || text[i] == '\\')
            fprintf(out, "\\u%04x", text[i]);
        else
            fputc(text[i], out);
    }
    fputc('"', out);
}

/* False for a value that JSON cannot hold. */
static bool print_value(FILE *out, char format, const struct ArrowArray *column, int64_t row)
{
    if (is_null(column, row)) {
        fputs("null", out);
    } else if (format == 'b') {
        fputs(bit_at(column->buffers[1], row) ? "true" : "false", out);
    } else if (format == 'i') {
        fprintf(out, "%" PRId32, VALUE_AT(column, int32_t, row));
    } else if (format == 'l') {
        fprintf(out, "%" PRId64, VALUE_AT(column, int64_t, row));
    } else if (format == 'g') {
        fprintf(out, "%.17g", VALUE_AT(column, double, row));
        return isfinite(VALUE_AT(column, double, row));
    } else {
        size_t size;
        const char *text = text_at(column, row, &size);

        print_text(out, text, size);
    }
    return true;
}

static bool print_rows(struct runnel_host *host, FILE *out, const struct ArrowArray *batch)
{
    const struct lines *lines = host->self;

    for (int64_t row = 0; row < batch->length; row++) {
        for (int64_t i = 0; i < batch->n_children; i++) {
            const struct ArrowSchema *column = lines->schema->children[i];

            fputc(i == 0 ? '{' : ',', out);
            print_text(out, column->name, strlen(column->name));
            fputc(':', out);
            if (!print_value(out, column->format[0], batch->children[i], row))
                return host->fail(host, RUNNEL_BAD_ROW, "the column \"%s\" is not finite",
                                  column->name);
        }
        fputs("}\n", out);
    }
    return true;
}

static bool write_all(int fd, const char *text, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, text, size);

        if (written < 0 && errno != EINTR)
            return false;
        text += written > 0 ? written : 0;
        size -= written > 0 ? written : 0;
    }
    return true;
}

/* The whole batch is printed first, so that a bad row leaves nothing written. */
static bool lines_process(struct runnel_host *host, struct ArrowArray *batch)
{
    const struct lines *lines = host->self;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return fail_on_file(host, "write");

    bool ok = print_rows(host, out, batch), is_whole = !ferror(out);
    is_whole &= fclose(out) == 0;
    ok = ok && ((is_whole && write_all(lines->fd, text, size)) || fail_on_file(host, "write"));
    free(text);
    return ok;
}

static bool lines_mark(struct runnel_host *host)
{
    const struct lines *lines = host->self;

    return !lines->path || fsync(lines->fd) == 0 || fail_on_file(host, "flush");
}

static void lines_close(struct runnel_host *host)
{
    const struct lines *lines = host->self;

    if (lines->is_open)
        close(lines->fd);
}

static const struct runnel_option options[] = {
    {RUNNEL_OPTION(struct lines, path, RUNNEL_TEXT, "the file; without it, stdout")},
    {0},
};

static const struct runnel_extension lines_sink = {
    .name = "lines",
    .kind = RUNNEL_SINK,
    .size = sizeof(struct lines),
    .options = options,
    .plan = lines_plan,
    .open = lines_open,
    .check = lines_check,
    .process = lines_process,
    .mark = lines_mark,
    .close = lines_close,
};

RUNNEL_PLUGIN(&lines_sink)
