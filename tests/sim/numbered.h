/* A stream whose every message follows from its number, and a reader that accounts for each. */
#ifndef TESTS_SIM_NUMBERED_H
#define TESTS_SIM_NUMBERED_H

#include "script.h"

enum { MOST_NUMBERED = 100000 };

typedef struct numbered_feed {
    size_t longest;     /* messages have from 8 bytes to this many */
    bool has_topics;    /* "a/", "b/" or "c/" and more of any length; or none */
    bool has_positions; /* which are then the numbers */
    uint64_t stream;
    uint64_t sent; /* the latest number */
} numbered_feed;

/* The first letter of that message's topic, or 0 if it has none. */
char numbered_letter(uint64_t number);

/* Sends the next message, and returns the status. */
int numbered_send(numbered_feed *feed, pgm_sock_t *source);

/* Sends so many more, and runs the world for `interval` after each. */
void numbered_run(numbered_feed *feed, sim_world *world, pgm_sock_t *source, unsigned count,
                  uint64_t interval);

enum fate { UNSEEN, DELIVERED, REPORTED };

typedef struct numbered_reader {
    const numbered_feed *feed;
    pgm_sock_t *sock;
    sim_watch *watch;
    bool is_unordered;
    uint64_t latest;
    uint64_t delivered;
    uint64_t lost; /* messages, by the reports */
    unsigned inexact_reports;
    unsigned events[32]; /* by type */
    struct pgm_event loss;
    struct pgm_event last_event;
    pgm_tsi_t source;
    uint8_t fates[MOST_NUMBERED];
} numbered_reader;

/* Opens a receiver that checks whatever comes, and fails the test for a number that comes twice.
 * It lasts until end_numbered_test(). */
numbered_reader *numbered_listen(const numbered_feed *feed, sim_host *host, const char *options);

/* Each number so far was delivered or reported lost if its letter is one of these, and otherwise
 * was not delivered. NULL stands for all. */
void numbered_check(const numbered_reader *reader, const char *letters);

#define NUMBERED_TEST(name) cmocka_unit_test_teardown(name, end_numbered_test)
int end_numbered_test(void **state);

#endif
