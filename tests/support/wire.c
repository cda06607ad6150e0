#include "tests/support/wire.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include "common/event.h"

int wire_send(uint16_t port, const char *text)
{
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    ck_assert(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
    ck_assert_int_eq(write(fd, text, strlen(text)), strlen(text));
    return fd;
}

void wire_await(int fd)
{
    if (event_wait_fd(NULL, fd, POLLIN, test_deadline()) != WAIT_READY)
        test_fail(HERE, "the server sent nothing");
}

bool wire_read(int fd, struct buf *into)
{
    char piece[64 * KIB];

    wire_await(fd);
    ssize_t size = read(fd, piece, sizeof(piece));
    buf_add(into, piece, MAX(size, 0));
    return size > 0;
}

const char *wire_read_until(int fd, const char *part)
{
    struct buf *text = test_buf();

    while (!strstr(buf_text(text), part))
        if (!wire_read(fd, text))
            test_fail(HERE, "the server hung up without \"%s\", after: %.500s", part,
                      buf_text(text));
    return buf_text(text);
}

const char *wire_read_to_end(int fd)
{
    struct buf *text = test_buf();

    while (wire_read(fd, text))
        continue;
    close(fd);
    return buf_text(text);
}
