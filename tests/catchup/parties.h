/* Publishers, recorders and subscribers of a durable stream, in virtual time. A message's length,
 * topic and bytes follow from its position. All last until the test ends. */
#ifndef TESTS_CATCHUP_PARTIES_H
#define TESTS_CATCHUP_PARTIES_H

#include "journal/writer.h"
#include "support.h"

#define CATCH_UP_TEST(name) cmocka_unit_test_setup_teardown(name, begin_parties, end_parties)

extern sim_world *world;
extern size_t shortest; /* messages are from this many bytes, at least 8, */
extern size_t longest;  /* to this many */
extern bool has_topics; /* "even" and "odd" */

int begin_parties(void **state);
int end_parties(void **state);

/* Ends the parties and their world, and begins another. */
void reseed(uint64_t seed);

typedef struct party {
    sim_host *host;
    pgm_sock_t *sock; /* NULL while it is not running */
    char *options;

    /* A publisher */
    uint64_t next;
    uint64_t last;
    uint64_t interval;
    bool is_due;

    /* A recorder */
    pgm_journal_writer *writer;
    const char *folder;

    /* A subscriber */
    sim_watch *watch;
    uint64_t time_per_batch;
    uint64_t stream;
    uint64_t end; /* of what it has had, or has been told is lost */
    uint64_t run_from;
    uint64_t messages;
    uint64_t lost;
    uint64_t live_at;
    uint64_t silences;
    struct pgm_event loss; /* the latest */
    GString *story;
} party;

party *new_party(void);

/* Each starts it, on its host; with NULL, with the options that it last had. A publisher keeps its
 * journal in /source unless the options name one, or start with '!' for none. */
party *start_publisher(party *self, const char *options);
party *start_recorder(party *self, const char *folder, const char *options);
party *start_subscriber(party *self, const char *options);

void kill_party(party *self);
void close_party(party *self);

/* Sends so many more, one each `interval`, or with 0 as fast as they are taken. The first returns
 * at once, and the second when they are sent and some time has passed. */
void begin_publishing(party *self, uint64_t count, uint64_t interval);
void publish(party *self, uint64_t count);

void pause_reading(party *self, uint64_t time);
void cut_off(party *self, bool is_cut);

/* Runs the world until the subscriber has had this position; fails the test if it does not. */
void await_position(party *self, uint64_t position);

/* What it has had since the last call, as in "catching-up 1-40 lost:41-45 46-90 live ended". */
const char *story_of(party *self);
#define assert_story(self, text) assert_string_equal(story_of(self), text)

/* The same for a regular expression. */
void assert_story_like(party *self, const char *pattern);

struct pgm_socket_stats stats_of(const party *self);

/* Removes the files of a journal. */
void wipe(const char *folder);

#endif
