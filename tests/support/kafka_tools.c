#include "tests/support/kafka_tools.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/json.h"

#define PYTHON ".deps/services/python/bin/python"

/* In a folder that only this user can enter. */
static char folder[] = "/tmp/runnel-tools-XXXXXX";
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static pid_t owner;

static _Noreturn void give_up(const char *what)
{
    perror(what);
    _exit(EXIT_FAILED);
}

static void remove_socket(void)
{
    if (getpid() == owner && unlink(address.sun_path) == 0)
        rmdir(folder);
}

/* The socket listens before Python starts, so a test that comes early simply waits for its turn. */
void kafka_tools_start(void)
{
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (listener < 0 || !mkdtemp(folder))
        give_up(folder);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(listener, 1) != 0)
        give_up(address.sun_path);
    owner = getpid();
    atexit(remove_socket);

    pid_t pid = fork();
    if (pid < 0)
        give_up("fork");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(listener, STDIN_FILENO);
        execl(PYTHON, PYTHON, "-B", "tests/support/kafka_tools.py", NULL);
        give_up(PYTHON);
    }
    close(listener);
}

static void add_list(struct buf *request, const char *key, const char *const *items)
{
    buf_printf(request, "%c\"%s\":[", request->size ? ',' : '{', key);
    for (size_t i = 0; items[i]; i++) {
        buf_printf(request, "%s", i ? "," : "");
        json_write_string(request, str_from(items[i]));
    }
    buf_printf(request, "]");
}

/* Returns the exit status. */
static int ask(struct str request)
{
    int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    unsigned char status;

    if (server < 0 || connect(server, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        send(server, request.data, request.size, MSG_NOSIGNAL) != (ssize_t)request.size ||
        shutdown(server, SHUT_WR) != 0)
        test_fail(HERE, "cannot reach kafka_tools.py: %s", strerror(errno));
    if (read(server, &status, 1) != 1)
        test_fail(HERE, "kafka_tools.py did not answer");
    close(server);
    return status;
}

const char *kafka_tool(const char *const *argv, const char *input)
{
    const char *in = test_write_file(".tool.in", input), *out = test_write_file(".tool.out", ""),
               *err = test_write_file(".tool.err", "");
    struct buf *request = test_buf();

    add_list(request, "argv", argv);
    add_list(request, "environment", (const char *const *)environ);
    add_list(request, "streams", (const char *const[]){in, out, err, NULL});
    buf_printf(request, "}");
    if (ask(str_from(buf_text(request))) != 0)
        test_fail(HERE, "%s failed; its stderr:\n%s", argv[0], test_read_file(err));
    return test_read_file(out);
}
