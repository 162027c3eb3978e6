/* A real stream for the tools to look at, for a minute at most.
 *
 *   ops_stream send ENDPOINT [COUNT]       closes after COUNT messages
 *   ops_stream receive ENDPOINT [PAUSE]    spends PAUSE us on each message, until SIGUSR1 */
#include <glib.h>
#include <pgm/ext.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LIFE_SECONDS = 60, BATCH = 64 };

static volatile sig_atomic_t hurries;

static void hurry(G_GNUC_UNUSED int number)
{
    hurries = 1;
}

static bool send_messages(pgm_sock_t *sock, uint64_t count)
{
    static const char message[1400];
    size_t sent = 0;

    for (uint64_t i = 0; count == 0 || i < count; i++)
        if (pgm_send(sock, message, sizeof message, &sent) == PGM_IO_STATUS_ERROR)
            return false;
    pgm_close(sock, true);
    return true;
}

static void receive_messages(pgm_sock_t *sock, uint64_t pause_us)
{
    struct pgm_message messages[BATCH];
    size_t count = 0;

    while (pgm_recv_batch(sock, messages, pause_us ? 1 : BATCH, 0, &count) != PGM_IO_STATUS_ERROR)
        if (pause_us && !hurries)
            usleep((useconds_t)pause_us);
}

int main(int argc, char **argv)
{
    pgm_error_t *error = NULL;

    if (argc != 3 && argc != 4)
        return 2;
    const bool sends = strcmp(argv[1], "send") == 0;
    const uint64_t number = argc > 3 ? g_ascii_strtoull(argv[3], NULL, 10) : 0;
    pgm_sock_t *sock = pgm_open(argv[2], sends ? PGM_SENDER : PGM_RECEIVER, &error);
    if (!sock) {
        (void)fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    (void)signal(SIGUSR1, hurry);
    puts("ready");
    (void)fflush(stdout);
    alarm(LIFE_SECONDS);
    if (!sends)
        receive_messages(sock, number);
    else if (send_messages(sock, number))
        return 0;
    (void)fprintf(stderr, "%s\n", pgm_last_error());
    return 1;
}
