#include "common/event.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"

void event_init(struct event *event)
{
    atomic_init(&event->is_set, false);
    event->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (event->fd < 0)
        log_abort("eventfd", errno);
}

void event_destroy(struct event *event)
{
    close(event->fd);
}

void event_set(struct event *event)
{
    atomic_store(&event->is_set, true);
    eventfd_write(event->fd, 1);
}

void event_clear(struct event *event)
{
    eventfd_t ignored;

    /* In this order, a racing event_set() can leave a spare wake-up but cannot lose one. */
    eventfd_read(event->fd, &ignored);
    atomic_store(&event->is_set, false);
}

static void poll_until(struct pollfd *fds, size_t count, int64_t deadline)
{
    while (poll(fds, count, clock_timeout(deadline)) < 0 && errno == EINTR)
        ;
}

static struct pollfd watch(const struct event *event)
{
    return (struct pollfd){.fd = event ? event->fd : -1, .events = POLLIN};
}

enum wait_result event_wait_fd(const struct event *cancel, int fd, short events, int64_t deadline)
{
    struct pollfd fds[] = {watch(cancel), {.fd = fd, .events = events}};

    poll_until(fds, COUNT_OF(fds), deadline);
    return fds[0].revents ? WAIT_CANCELLED : fds[1].revents ? WAIT_READY : WAIT_TIMED_OUT;
}

const struct event *event_wait_any(const struct event *const *events, size_t count,
                                   int64_t deadline)
{
    struct pollfd fds[4] = {0};

    assert(count <= COUNT_OF(fds));
    for (size_t i = 0; i < count; i++)
        fds[i] = watch(events[i]);
    poll_until(fds, count, deadline);
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents)
            return events[i];
    return NULL;
}

bool event_wait(const struct event *event, int64_t deadline)
{
    return event_wait_any(&event, 1, deadline) != NULL;
}

static struct event *signalled;

static void on_signal(int number)
{
    int saved = errno;

    (void)number;
    event_set(signalled);
    errno = saved;
}

void event_set_on_signals(struct event *event)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    signalled = event;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}
