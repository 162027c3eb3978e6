/* A user's program: sends itself one message through the endpoint given. */
#include <pgm/ext.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const char *endpoint = argc > 1 ? argv[1] : "";
    pgm_sock_t *receiver = pgm_open(endpoint, PGM_RECEIVER, NULL);
    pgm_sock_t *sender = receiver != NULL ? pgm_open(endpoint, PGM_SENDER, NULL) : NULL;
    char text[16];
    size_t length = 0;
    if (sender == NULL || pgm_send(sender, "hello", 5, NULL) != PGM_IO_STATUS_NORMAL ||
        pgm_recv(receiver, text, sizeof text, 0, &length, NULL) != PGM_IO_STATUS_NORMAL) {
        fprintf(stderr, "%s\n", pgm_last_error());
        return 1;
    }
    printf("%.*s from pgmcast %s\n", (int)length, text, pgm_library_version());
    pgm_close(sender, false);
    pgm_close(receiver, false);
    return 0;
}
