/* pgmperf's workloads on a connected pair of Unix sockets, with blocking calls and a message a
 * call. The endpoint is unix://NAME, where recv and pong wait for send and ping. */
#include "perf.h"
#include "tool.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct unix_link {
    struct link link;
    int listener; /* -1 on the side that connects */
    int fd;
    uint8_t message[1 << 16];
};

static void limit_waiting(int fd)
{
    const struct timeval patience = { .tv_usec = LINK_WAIT_MS * 1000L };
    (void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

static size_t send_messages(struct link *link, const struct iovec *messages, size_t count)
{
    const struct unix_link *self = (struct unix_link *)link;
    for (size_t i = 0; i < count; i++) {
        if (send(self->fd, messages[i].iov_base, messages[i].iov_len, MSG_NOSIGNAL) >= 0)
            continue;
        if (errno == EINTR || errno == EPIPE || errno == ECONNRESET)
            return i;
        tool_fail("cannot send: %s", g_strerror(errno));
    }
    return count;
}

static size_t receive_messages(struct link *link, struct arrival *arrivals)
{
    struct unix_link *self = (struct unix_link *)link;
    if (self->fd < 0) {
        self->fd = accept(self->listener, NULL, NULL);
        limit_waiting(self->fd);
    }
    const ssize_t length = recv(self->fd, self->message, sizeof self->message, 0);
    arrivals[0] = (struct arrival){ self->message, (size_t)length, 0 };
    return length > 0;
}

static void close_link(struct link *link)
{
    struct unix_link *self = (struct unix_link *)link;
    close(self->fd);
    close(self->listener);
    g_free(self);
}

/* ping and pong have the same roles, so whichever comes first listens. */
static struct link *open_unix(const char *endpoint, int roles)
{
    (void)roles;
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    g_strlcpy(name.sun_path + 1, endpoint, sizeof name.sun_path - 1);
    struct unix_link *self = g_new(struct unix_link, 1);
    self->link =
        (struct link){ .send = send_messages, .receive = receive_messages, .close = close_link };
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    const bool listens = bind(fd, (struct sockaddr *)&name, sizeof name) == 0;
    if ((listens ? listen(fd, 1) : connect(fd, (struct sockaddr *)&name, sizeof name)) != 0)
        tool_fail("cannot open %s: %s", endpoint, g_strerror(errno));
    limit_waiting(fd);
    self->listener = listens ? fd : -1;
    self->fd = listens ? -1 : fd;
    return &self->link;
}

int main(int argc, char **argv)
{
    return perf_main("perf_unix", open_unix, argc, argv);
}
