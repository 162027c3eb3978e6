/* network_real_time ENDPOINT: on one processor, a real-time thread wants a socket that a normal
 * thread holds, and then closes it. If it spun for the lock, the holder would never run. */
#include "engine/sock.h"
#include "os/thread.h"

#include <glib.h>
#include <sched.h>

enum { PRIORITY = 10 };

static void *close_socket(void *sock)
{
    return pgm_close(sock, false) ? sock : NULL;
}

/* Field 18 of the kernel's line counts a priority that was lent, and has -1 - N for N. */
static int own_real_time_priority(void)
{
    g_autofree char *line = NULL;
    if (!g_file_get_contents("/proc/thread-self/stat", &line, NULL, NULL))
        return -1;
    g_auto(GStrv) fields = g_strsplit(strrchr(line, ')') + 2, " ", 0);
    return -1 - (int)g_ascii_strtoll(fields[18 - 3], NULL, 10);
}

int main(int argc, char **argv)
{
    pgm_sock_t *sock = argc == 2 ? pgm_open(argv[1], PGM_RECEIVER, NULL) : NULL;
    pthread_t closer;
    void *closed = NULL;
    if (!sock || pgm_thread_pin(pthread_self(), (unsigned)sched_getcpu()) != 0)
        return EXIT_FAILURE;
    pgm_sock_lock(sock);
    if (pgm_thread_start(&closer, PRIORITY, close_socket, sock) != 0)
        return EXIT_FAILURE;
    while (sock->contenders == 0)
        g_usleep(100);
    printf("the holder ran at priority %d\n", own_real_time_priority());
    pgm_sock_leave(sock);
    pthread_join(closer, &closed);
    printf("%s\n", closed ? "closed" : pgm_last_error());
    return EXIT_SUCCESS;
}
