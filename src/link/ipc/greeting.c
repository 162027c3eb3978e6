#include "link/ipc/greeting.h"

#include "base/numbers.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define FDS_SIZE (PGM_IPC_FD_COUNT * sizeof(int))

typedef union descriptors {
    uint8_t bytes[CMSG_SPACE(FDS_SIZE)];
    struct cmsghdr head;
} descriptors;

bool pgm_ipc_greet(int connection, const pgm_ipc_greeting *greeting, const int *fds)
{
    descriptors control = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ (void *)greeting, sizeof *greeting },
                              .msg_iovlen = 1 };
    if (fds) {
        control.head.cmsg_len = CMSG_LEN(FDS_SIZE);
        control.head.cmsg_level = SOL_SOCKET;
        control.head.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), fds, FDS_SIZE);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

int pgm_ipc_take_greeting(int connection, pgm_ipc_greeting *greeting, int fds[PGM_IPC_FD_COUNT])
{
    descriptors control = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ greeting, sizeof *greeting },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    fds[PGM_IPC_RING_FD] = fds[PGM_IPC_SLIP_FD] = -1;
    const ssize_t length = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length <= 0)
        return length < 0 && errno == EAGAIN ? EAGAIN : ECONNRESET;
    if (message.msg_controllen > 0 && control.head.cmsg_type == SCM_RIGHTS)
        memcpy(fds, control.bytes + CMSG_LEN(0),
               pgm_min(control.head.cmsg_len - CMSG_LEN(0), FDS_SIZE));
    if ((size_t)length != sizeof *greeting || greeting->version != PGM_IPC_VERSION)
        return EPROTO;
    if (greeting->answer != PGM_IPC_WELCOME || fds[PGM_IPC_SLIP_FD] >= 0)
        return 0;
    return message.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;
}
