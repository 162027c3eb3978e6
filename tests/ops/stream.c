/* A real stream for the tools to look at, for a minute at most.
 *
 *   ops_stream send|receive ENDPOINT */
#include <pgm/ext.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LIFE_SECONDS = 60, BATCH = 64 };

int main(int argc, char **argv)
{
    static const char message[1400];
    struct pgm_message messages[BATCH];
    pgm_error_t *error = NULL;
    size_t count = 0;
    int status = PGM_IO_STATUS_NORMAL;

    if (argc != 3)
        return 2;
    bool sends = strcmp(argv[1], "send") == 0;
    pgm_sock_t *sock = pgm_open(argv[2], sends ? PGM_SENDER : PGM_RECEIVER, &error);
    if (!sock) {
        (void)fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    puts("ready");
    (void)fflush(stdout);
    alarm(LIFE_SECONDS);
    while (status != PGM_IO_STATUS_ERROR)
        status = sends ? pgm_send(sock, message, sizeof message, &count)
                       : pgm_recv_batch(sock, messages, BATCH, 0, &count);
    (void)fprintf(stderr, "%s\n", pgm_last_error());
    return 1;
}
