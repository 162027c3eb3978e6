/* pgmrelay's logic on a simulated host. */
#ifndef TESTS_SIM_RELAYS_H
#define TESTS_SIM_RELAYS_H

#include "numbered.h"

typedef struct simulated_relay simulated_relay;

/* `to` has spaces between its endpoints. Each lasts until end_relay_test(). */
simulated_relay *start_relay(sim_host *host, const char *from, const char *to);

/* As SIGKILL would; and starting it again as it was. */
void kill_relay(simulated_relay *self);
void restart_relay(simulated_relay *self);

/* Whether it has printed these words. */
bool relay_said(const simulated_relay *self, const char *words);

/* The sum over its open sockets, of which there are *count. */
struct pgm_socket_stats relay_counters(const simulated_relay *self, unsigned *count);

#define RELAY_TEST(name) cmocka_unit_test_teardown(name, end_relay_test)
int end_relay_test(void **state);

/* For a test with several worlds. */
sim_world *new_relay_world(uint64_t seed);

#endif
