/* What many sockets cost: crowd send|recv|both udp|raw|default-ports COUNT [by-option]. Each is
 * opened, and asked for its descriptors with pgm_poll_info(), or else as options. Prints "what =>
 * result". */
#include "classic.h"

#include <stdlib.h>
#include <string.h>

static void open_some(classic *sockets, int count, bool is_by_option)
{
    for (int i = 0; i < count; i++) {
        classic *self = &sockets[i];
        REQUIRE(classic_open(self));
        if (!is_by_option) {
            struct pollfd list[4];
            REQUIRE(pgm_poll_info(self->sock, list, &(int){ 4 }, POLLIN) > 0);
            continue;
        }
        REQUIRE(classic_get(self->sock, PGM_RECV_SOCK) >= 0);
        REQUIRE(classic_get(self->sock, PGM_PENDING_SOCK) >= 0);
        if (self->roles & SENDS)
            REQUIRE(classic_get(self->sock, PGM_SEND_SOCK) >= 0 &&
                    classic_get(self->sock, PGM_REPAIR_SOCK) >= 0);
    }
}

int main(int argc, char **argv)
{
    static classic sockets[1000];
    REQUIRE(argc >= 4);
    const int count = (int)strtol(argv[3], NULL, 10);
    REQUIRE(count > 1 && count <= (int)PGM_N_ELEMENTS(sockets));
    for (int i = 0; i < count; i++)
        sockets[i] = (classic){ "10.77.0.1;239.192.0.1",
                                (strcmp(argv[1], "recv") != 0 ? SENDS : 0) |
                                    (strcmp(argv[1], "send") != 0 ? RECEIVES : 0),
                                .is_raw = strcmp(argv[2], "raw") == 0,
                                .has_default_ports = strcmp(argv[2], "default-ports") == 0 };
    classic_start();
    const int at_start = classic_count_entries("/proc/self/fd");
    const int threads = classic_count_entries("/proc/self/task");
    open_some(sockets, 1, argc > 4);
    const int with_one = classic_count_entries("/proc/self/fd");
    open_some(sockets + 1, count - 1, argc > 4);
    printf("first => %d\n", with_one - at_start);
    printf("others => %d\n", classic_count_entries("/proc/self/fd") - with_one);
    printf("threads => %d\n", classic_count_entries("/proc/self/task") - threads);
    for (int i = 0; i < count; i++)
        classic_close(&sockets[i], false);
    return !pgm_shutdown();
}
