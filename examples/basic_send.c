/* Sends each argument as one message. */
#include <pgm/ext.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc < 3 || argv[1][0] == '-') {
        (void)fputs("Usage: basic_send ENDPOINT MESSAGE...\n"
                    "  basic_send 'epgm://lo;239.192.0.1:7500' hello world\n",
                    stderr);
        return 2;
    }
    pgm_sock_t *sock = pgm_open(argv[1], PGM_SENDER, NULL);
    if (sock == NULL) {
        (void)fprintf(stderr, "basic_send: %s\n", pgm_last_error());
        return 1;
    }
    pgm_drop_superuser();

    int status = PGM_IO_STATUS_NORMAL;
    for (int i = 2; i < argc && status == PGM_IO_STATUS_NORMAL; i++)
        status = pgm_send(sock, argv[i], strlen(argv[i]), NULL);
    if (status != PGM_IO_STATUS_NORMAL)
        (void)fprintf(stderr, "basic_send: %s\n", pgm_last_error());

    /* `true` announces the end, and stays a moment to repair what receivers missed. */
    pgm_close(sock, true);
    return status == PGM_IO_STATUS_NORMAL ? 0 : 1;
}
