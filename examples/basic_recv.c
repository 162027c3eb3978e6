/* Prints each message on a line, and each loss, until Ctrl-C. */
#include <ctype.h>
#include <pgm/ext.h>
#include <signal.h>
#include <stdio.h>

enum { BATCH = 64 };

static pgm_sock_t *sock;

static void stop(int number)
{
    (void)number;
    pgm_interrupt(sock);
}

static void on_stop_signals(void (*handler)(int))
{
    const struct sigaction action = { .sa_handler = handler };
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

/* Anyone can send to a group, so control characters do not reach the terminal. */
static void print_message(const struct pgm_message *message)
{
    const unsigned char *bytes = message->data;
    for (size_t i = 0; i < message->length; i++)
        printf(isprint(bytes[i]) ? "%c" : "\\x%02x", bytes[i]);
    putchar('\n');
}

static int receive(void)
{
    for (;;) {
        struct pgm_message messages[BATCH];
        struct pgm_event event;
        char text[256];
        size_t count = 0;
        const int status = pgm_recv_batch(sock, messages, BATCH, 0, &count);
        if (status == PGM_IO_STATUS_EOF || status == PGM_IO_STATUS_ERROR)
            return status;
        if (status == PGM_IO_STATUS_RESET && pgm_last_event(sock, &event))
            (void)fprintf(stderr, "basic_recv: %s\n",
                          pgm_event_describe(&event, text, sizeof text));
        for (size_t i = 0; i < count; i++)
            print_message(&messages[i]);
        (void)fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        (void)fputs("Usage: basic_recv ENDPOINT\n"
                    "  basic_recv 'epgm://lo;239.192.0.1:7500'\n",
                    stderr);
        return 2;
    }
    sock = pgm_open(argv[1], PGM_RECEIVER, NULL);
    if (sock == NULL) {
        (void)fprintf(stderr, "basic_recv: %s\n", pgm_last_error());
        return 1;
    }
    pgm_drop_superuser();

    on_stop_signals(stop);
    const int status = receive();
    on_stop_signals(SIG_DFL);
    if (status == PGM_IO_STATUS_ERROR)
        (void)fprintf(stderr, "basic_recv: %s\n", pgm_last_error());
    pgm_close(sock, false);
    return status == PGM_IO_STATUS_ERROR ? 1 : 0;
}
