/* For tests of sealed streams: key files, and a recorder that can play packets back. */
#ifndef TESTS_SIM_SEALED_SUPPORT_H
#define TESTS_SIM_SEALED_SUPPORT_H

#include "support.h"
#include "wire/sealed.h"
#include "world/sealing.h"

#define SEALED_TEST(name) cmocka_unit_test_teardown(name, end_sealed_test)

int end_sealed_test(void **state);

/* Makes or replaces a key file, with a key for each digit of `keys`. Returns "key-file=PATH". */
const char *write_keys(unsigned file, const char *keys);

/* A socket that does not block, with the simulator's key and these further options. */
pgm_sock_t *open_sealed(sim_host *host, const char *options, int roles);

struct pgm_socket_stats counters_of(pgm_sock_t *sock);

/* Takes every message that has come, and returns how many there were. Fails on a loss. */
unsigned drain(pgm_sock_t *sock);

/* Every sealed packet that true sockets send from now on, as a `sim_packet *`. */
GPtrArray *start_recording(sim_world *world);

/* Sends the first `count` of those that go one way, from a new host, and lets them arrive. */
void play_back(sim_world *world, const GPtrArray *tape, unsigned count, uint8_t outer_type);

#endif
