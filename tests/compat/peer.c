/* One end of a stream, as an ordinary libpgm program.
 *
 *   peer open|send|recv|both NETWORK COUNT [raw] [default-ports] [no-loop] [deaf] [rate=N]
 *
 * A source serves repairs until it is killed; a deaf one makes no receive call, and sleeps. */
#include "classic.h"

#include <unistd.h>

enum { MESSAGE_SIZE = 200 };

static _Alignas(16) uint8_t message[MESSAGE_SIZE];

static void serve(pgm_sock_t *sock)
{
    struct pgm_msgv_t ignored;
    const int status = pgm_recvmsg(sock, &ignored, 0, NULL, NULL);

    REQUIRE(classic_is_idle(status));
    classic_wait(sock, status);
}

static void send_all(pgm_sock_t *sock, long count)
{
    for (long i = 0; i < count; i++) {
        int status;
        memset(message, (int)i, sizeof message);
        while (classic_is_idle(status = pgm_send(sock, message, sizeof message, NULL)))
            usleep(1000);
        REQUIRE(status == PGM_IO_STATUS_NORMAL);
    }
    printf("sent %ld\n", count);
}

static void receive_all(pgm_sock_t *sock, long count)
{
    uint8_t buffer[MESSAGE_SIZE + 1];

    for (long i = 0; i < count; i++) {
        size_t length = 0;
        int status;
        while (classic_is_idle(status = pgm_recv(sock, buffer, sizeof buffer, 0, &length, NULL)))
            classic_wait(sock, status);
        memset(message, (int)i, sizeof message);
        REQUIRE(status == PGM_IO_STATUS_NORMAL);
        REQUIRE(length == sizeof message && memcmp(buffer, message, length) == 0);
    }
    printf("received %ld\n", count);
}

static void open_or_exit(classic *self)
{
    if (classic_open(self)) {
        printf("open with MTU %d\n", classic_get(self->sock, PGM_MTU));
        return;
    }
    if (self->error)
        printf("error %d/%d: %s\n", self->error->domain, self->error->code, self->error->message);
    classic_close(self, false);
    exit(1);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 4);
    const char *mode = argv[1];
    const long count = strtol(argv[3], NULL, 10);
    classic source = { argv[2], .roles = SENDS };
    bool is_deaf = false;

    for (int i = 4; i < argc; i++) {
        source.is_raw |= strcmp(argv[i], "raw") == 0;
        source.has_default_ports |= strcmp(argv[i], "default-ports") == 0;
        source.has_no_loop |= strcmp(argv[i], "no-loop") == 0;
        is_deaf |= strcmp(argv[i], "deaf") == 0;
        if (strncmp(argv[i], "rate=", 5) == 0)
            source.rate = (int)strtol(argv[i] + 5, NULL, 10);
    }
    classic receiver = source;
    receiver.roles = RECEIVES;

    classic_start();
    if (strcmp(mode, "recv") == 0 || strcmp(mode, "both") == 0)
        open_or_exit(&receiver);
    if (strcmp(mode, "recv") != 0) {
        open_or_exit(&source);
        send_all(source.sock, count);
    }
    if (receiver.sock)
        receive_all(receiver.sock, count);
    if (strcmp(mode, "send") == 0) {
        alarm(120);
        for (;;)
            is_deaf ? (void)pause() : serve(source.sock);
    }
    classic_close(&source, false);
    classic_close(&receiver, false);
    return !pgm_shutdown();
}
