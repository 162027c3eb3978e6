/* The counterpart of interop_classic on pgm_open() and its defaults.
 *
 *   interop_endpoint send|recv ENDPOINT COUNT
 */
#include "pattern.h"

#include <pgm/ext.h>
#include <string.h>

enum { ANNOUNCE_US = 200000, NAP_US = 10000 };

static void send_all(pgm_sock_t *sock, uint32_t count)
{
    static uint8_t buffer[PATTERN_LARGEST];
    g_usleep(ANNOUNCE_US);
    for (uint32_t number = 0; number < count; number++) {
        pattern_fill(buffer, pattern_size(number), number);
        const int status = pgm_send(sock, buffer, pattern_size(number), NULL);
        require(status == PGM_IO_STATUS_NORMAL, "%s", pgm_last_error());
    }
    printf("sent %u\n", count);
    while (!stopping)
        g_usleep(NAP_US);
}

static void receive_all(pgm_sock_t *sock, uint32_t count)
{
    for (uint32_t number = 0; number < count; number++) {
        struct pgm_message message;
        size_t taken = 0;
        const int status = pgm_recv_batch(sock, &message, 1, 0, &taken);
        require(status == PGM_IO_STATUS_NORMAL, "status %d before message %u", status, number);
        require_message(message.data, message.length, number);
    }
    struct pgm_source_stats totals;
    require(pgm_get_source_totals(sock, &totals, sizeof totals), "no statistics");
    printf("received %u\nrepairs %" G_GUINT64_FORMAT "\n", count, totals.repairs_received);
}

int main(int argc, char **argv)
{
    require(argc == 4, "usage: send|recv ENDPOINT COUNT");
    start_peer();
    const bool sends = strcmp(argv[1], "send") == 0;
    const uint32_t count = (uint32_t)strtoul(argv[3], NULL, 10);
    pgm_sock_t *sock = pgm_open(argv[2], sends ? PGM_SENDER : PGM_RECEIVER, NULL);
    require(sock != NULL, "%s", pgm_last_error());
    puts("ready");
    if (sends)
        send_all(sock, count);
    else
        receive_all(sock, count);
    pgm_close(sock, true);
    return 0;
}
