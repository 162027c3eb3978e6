/* pgmsync's logic on the real library, in virtual time. Files are made up, and a host's disk is the
 * set of the chunks that it has. */
#ifndef TESTS_SYNC_REHEARSAL_H
#define TESTS_SYNC_REHEARSAL_H

#include "logic/follower.h"
#include "logic/stragglers.h"
#include "sealed_support.h"

struct player {
    struct rehearsal *rehearsal;
    sim_host *host;
    pgm_sock_t *sock; /* NULL while it is not running */
    pgm_tsi_t source;
    struct follower follower;
    uint64_t id;
    uint64_t wakes_at;
    struct bits has;
    uint64_t fetched_bytes;
    uint64_t finished_at;
    const char *failure; /* that it is to report */
};

struct rehearsal {
    sim_world *world;
    sim_host *host;
    pgm_sock_t *sock;
    const char *key;
    const char *options; /* more of the sender's */
    uint8_t *content;
    uint32_t chunk_size;
    struct manifest *manifest;
    GByteArray *encoded;
    struct campaign campaign;
    struct stragglers stragglers;
    struct player *players;
    unsigned count;
    uint64_t seeds;
    uint64_t began_at;
    uint64_t replies;
};

/* The sender is host 1, behind 100 Mbit/s. Nobody is running yet. Ends the one before. */
struct rehearsal *rehearsal_new(unsigned players, uint32_t chunks, uint32_t chunk_size);
int end_rehearsal(void **state);

void player_start(struct player *player);
void player_kill(struct player *player);
void players_start(struct rehearsal *rehearsal, unsigned first, unsigned end);

void rehearsal_send(struct rehearsal *rehearsal, struct terms terms);

/* Runs until the campaign is over, and fails the test if it never is. */
void rehearsal_complete(struct rehearsal *rehearsal);

const struct host *host_of(const struct player *player);

/* Seconds from the sender's start until it had stored everything. */
double seconds_of(const struct player *player);

#endif
