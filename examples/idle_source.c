/* A source with nothing to say. Its service thread announces it with SPMs until Ctrl-C, which is
 * enough to see, with pgmdump or glib_recv, whether a group reaches another host. */
#include <inttypes.h>
#include <pgm/ext.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        (void)fputs("Usage: idle_source ENDPOINT\n"
                    "  idle_source 'epgm://lo;239.192.0.1:7500?spm=500ms'\n",
                    stderr);
        return 2;
    }
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);

    pgm_sock_t *sock = pgm_open(argv[1], PGM_SENDER, NULL);
    if (sock == NULL) {
        (void)fprintf(stderr, "idle_source: %s\n", pgm_last_error());
        return 1;
    }
    pgm_drop_superuser();

    int number = 0;
    sigwait(&stop, &number);

    struct pgm_socket_stats stats;
    if (pgm_get_stats(sock, &stats, sizeof stats))
        printf("%" PRIu64 " SPMs sent, %" PRIu64 " SPM requests heard\n", stats.spms_sent,
               stats.spmrs_received);
    pgm_close(sock, true);
    return 0;
}
