/* The library could listen by itself, but it may be built without IPv6, and gives no reasons. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "common/http_server_parts.h"

static int open_socket(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;

    int problem = errno;
    close(fd);
    errno = problem;
    return -1;
}

static bool listen_on(const char *address, uint16_t port, int *fd, struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    char service[8];

    snprintf(service, sizeof(service), "%u", port);
    if (getaddrinfo(address, service, &hints, &found) != 0)
        return fail(err, "\"%s\" is not an IP address", address);
    *fd = open_socket(found);
    if (*fd < 0)
        error_set(err, ERROR_FATAL, "cannot listen on %s port %u: %s", address, port,
                  strerror(errno));
    freeaddrinfo(found);
    return *fd >= 0;
}

bool http_listen(const struct http_server_config *config, int *fd, struct error *err)
{
    if (!text_equal(config->address, "*"))
        return listen_on(config->address, config->port, fd, err);
    return listen_on("::", config->port, fd, err) || listen_on("0.0.0.0", config->port, fd, err);
}

uint16_t http_bound_port(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address = {0};

    getsockname(fd, &address.any, &(socklen_t){sizeof(address)});
    return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}
