/* For a program with a loop of its own. */
#include "engine/sock.h"

int pgm_fd(pgm_sock_t *sock)
{
    if (!pgm_sock_enter_connected(sock))
        return -1;
    sock->wants_resume = true;
    const int fd = pgm_sock_descriptor(sock, sock->service ? PGM_FD_RESULT : PGM_FD_ANY);
    pgm_sock_settle(sock);
    pgm_sock_leave(sock);
    return fd;
}

bool pgm_service(pgm_sock_t *sock)
{
    if (!pgm_sock_enter_connected(sock))
        return false;
    const bool has_result = pgm_sock_catch_up(sock);
    pgm_sock_leave(sock);
    return has_result;
}
