/* Handing a socket's descriptors to select, poll and epoll. */
#include <poll.h>
#include <sys/epoll.h>

#include "base/log.h"
#include "engine/sock.h"

#include <errno.h>

enum { MAX_DESCRIPTORS = 4 };

/* Lists what to wait for, and returns how many; or -1 with errno set. */
static int list_descriptors(pgm_sock_t *sock, bool wants_input, bool wants_output,
                            struct pollfd list[MAX_DESCRIPTORS])
{
    if (!pgm_sock_enter(sock)) {
        errno = EBADF;
        return -1;
    }
    if (sock->stage == PGM_CREATED) {
        pgm_sock_leave(sock);
        pgm_fail("the socket has no descriptors until it is bound");
        errno = EBADF;
        return -1;
    }
    const bool can_send = sock->config.can_send;
    const bool is_congested =
        sock->refusal == PGM_WAIT_FOR_RECEIVERS && sock->config.reports_congestion;
    const struct {
        bool is_wanted;
        pgm_descriptor which;
    } choices[MAX_DESCRIPTORS] = {
        { wants_input, PGM_FD_RECEIVE },
        { wants_input && can_send, PGM_FD_REPAIR },
        { wants_input, PGM_FD_PENDING },
        { wants_output && can_send, is_congested ? PGM_FD_ACK : PGM_FD_SEND },
    };
    sock->poller->polls_each_input |= wants_input && sock->config.habits.lists_kernel_sockets;
    int count = 0;
    for (int i = 0; i < MAX_DESCRIPTORS && count >= 0; i++) {
        if (!choices[i].is_wanted)
            continue;
        list[count] =
            (struct pollfd){ .fd = pgm_sock_descriptor(sock, choices[i].which),
                             .events = choices[i].which == PGM_FD_SEND ? POLLOUT : POLLIN };
        count = list[count].fd < 0 ? -1 : count + 1;
    }
    pgm_sock_leave(sock);
    return count;
}

static int refuse(const char *reason)
{
    pgm_fail("%s", reason);
    errno = EINVAL;
    return -1;
}

int pgm_poll_info(pgm_sock_t *sock, struct pollfd *fds, int *count, short events)
{
    struct pollfd list[MAX_DESCRIPTORS];
    const int listed = list_descriptors(sock, events & POLLIN, events & POLLOUT, list);
    if (listed < 0)
        return -1;
    if (!fds || !count || *count < listed)
        return refuse("pgm_poll_info() needs room for up to four descriptors");
    memcpy(fds, list, (size_t)listed * sizeof *list);
    return *count = listed;
}

int pgm_select_info(pgm_sock_t *sock, fd_set *readable, fd_set *writable, int *nfds)
{
    struct pollfd list[MAX_DESCRIPTORS];
    const int listed = list_descriptors(sock, readable != NULL, writable != NULL, list);
    if (listed < 0)
        return -1;
    if (!nfds)
        return refuse("pgm_select_info() needs a place for the number of descriptors");
    for (int i = 0; i < listed; i++) {
        fd_set *set = list[i].events == POLLIN ? readable : writable;
        if (list[i].fd >= FD_SETSIZE)
            return refuse("a descriptor is too high for select(); use poll() or epoll");
        if (set)
            FD_SET(list[i].fd, set);
        if (set && list[i].fd >= *nfds)
            *nfds = list[i].fd + 1;
    }
    return *nfds;
}

int pgm_epoll_ctl(pgm_sock_t *sock, int epoll_fd, int operation, int events)
{
    if (operation != EPOLL_CTL_ADD && operation != EPOLL_CTL_MOD)
        return refuse("pgm_epoll_ctl() takes EPOLL_CTL_ADD or EPOLL_CTL_MOD");
    struct pollfd list[MAX_DESCRIPTORS];
    const int listed = list_descriptors(sock, events & EPOLLIN, events & EPOLLOUT, list);
    for (int i = 0; i < listed; i++) {
        struct epoll_event event = { .events = ((uint32_t)events & (EPOLLET | EPOLLONESHOT)) |
                                               (list[i].events == POLLIN ? EPOLLIN : EPOLLOUT),
                                     .data.ptr = sock };
        /* Congestion changes which descriptor stands for output. */
        if (epoll_ctl(epoll_fd, operation, list[i].fd, &event) < 0 &&
            !(errno == ENOENT && i == listed - 1 && events & EPOLLOUT &&
              sock->config.reports_congestion &&
              epoll_ctl(epoll_fd, EPOLL_CTL_ADD, list[i].fd, &event) == 0)) {
            pgm_fail("epoll_ctl(): %s", strerror(errno));
            return -1;
        }
    }
    return listed < 0 ? -1 : 0;
}
