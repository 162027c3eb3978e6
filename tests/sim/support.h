/* For tests in virtual time. A scenario is written as pgmsim's flags, and a failure prints the
 * command. Each run or world lasts until the next is made, or the test ends. */
#ifndef TESTS_SIM_SUPPORT_H
#define TESTS_SIM_SUPPORT_H

#include "scenario/run.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SIM_TEST(name) cmocka_unit_test_teardown(name, end_simulation)
/* Runs it twice, the second time with PGMCC wherever it has congestion=on or min-rate. */
#define SIM_TEST_OF_BOTH_CONTROLLERS(name)                           \
    SIM_TEST(name),                                                  \
    {                                                                \
#name "_under_pgmcc", name, choose_pgmcc, forget_pgmcc, NULL \
    }
#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/* Bytes a second. */
#define MBIT 125000.0

int end_simulation(void **state);
int choose_pgmcc(void **state);
int forget_pgmcc(void **state);

/* Takes a line of flags, and returns it as the running test needs it. */
char *with_chosen_controller(char *line);

sim_world *new_world(uint64_t seed);

/* simulate() is complete(prepare()); filters go between the two. A breach fails the test. */
run *prepare(const char *format, ...) G_GNUC_PRINTF(1, 2);
run *complete(run *prepared);
run *simulate(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* sim_open() that fails the test with the library's message. */
pgm_sock_t *must_open(sim_host *host, const char *options, int roles);

void check_between(double value, double least, double most, const char *text, const char *file,
                   int line);
#define assert_between(value, least, most) \
    check_between((double)(value), (double)(least), (double)(most), #value, __FILE__, __LINE__)
#define assert_at_most(value, most) assert_between(value, 0, most)
#define assert_at_least(value, least) assert_between(value, least, 1e300)
#define assert_exactly(value, expected) assert_between(value, expected, expected)
#define assert_has(bits, bit) assert_exactly((bits) & (bit), bit)

unsigned count_events(const node *who, uint32_t type);

/* The first of its type; fails the test if there is none. */
const struct pgm_event *event_of(const node *who, uint32_t type);

/* The PGM_RECEIVER_* flags that the first source has for a receiver. */
uint32_t flags_of(const node *receiver);

/* Bytes a second on the wire, from the first packet to the last. */
double rate_of(const traffic *kind);

/* Waits in a receive call for the next event, past any messages; fails the test if none comes. */
struct pgm_event next_event(pgm_sock_t *sock);

/* Waits for one message and checks its text. */
void expect_text(pgm_sock_t *sock, const char *text);
void send_text(pgm_sock_t *sock, const char *text);

#endif
