/* one_descriptor send|both|recv NETWORK COUNT: a program for libpgm's calls that sleeps on
 * PGM_RECV_SOCK alone, and keeps no timer. A source serves repairs until it is killed. */
#include "classic.h"

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    const long count = strtol(argv[3], NULL, 10);
    classic self = { argv[2],
                     (strcmp(argv[1], "recv") != 0 ? SENDS : 0) |
                         (strcmp(argv[1], "send") != 0 ? RECEIVES : 0),
                     .has_no_loop = true };
    char message[100] = "";
    classic_start();
    REQUIRE(classic_open(&self));
    for (long i = 0; i < count && self.roles & SENDS; i++)
        REQUIRE(pgm_send(self.sock, message, sizeof message, NULL) == PGM_IO_STATUS_NORMAL);

    struct pollfd only = { classic_get(self.sock, PGM_RECV_SOCK), POLLIN, 0 };
    for (long received = 0; received < count;) {
        const int status = pgm_recv(self.sock, message, sizeof message, 0, NULL, NULL);
        if (status == PGM_IO_STATUS_NORMAL)
            received++;
        else
            REQUIRE(classic_is_idle(status) && poll(&only, 1, -1) == 1);
    }
    printf("received %ld\n", count);
    return 0;
}
