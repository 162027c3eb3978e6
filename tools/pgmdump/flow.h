/* The packets of one session between two addresses, as two captures saw them. */
#ifndef PGMDUMP_FLOW_H
#define PGMDUMP_FLOW_H

#include "record.h"

enum side { SIDE_A, SIDE_B, SIDES };

enum { MAX_EPISODES = 12 };

/* A stretch of time in which packets vanished, by the clock of the capture that has them. */
struct episode {
    int64_t first_ns;
    int64_t last_ns;
    uint64_t packets;
    bool has_sqns; /* of original data */
    uint32_t first_sqn;
    uint32_t last_sqn;
};

struct tally {
    uint64_t packets;
    uint64_t by_type[TYPE_COUNT];
    size_t smallest;
    size_t episode_count;
    struct episode episodes[MAX_EPISODES + 1];
};

struct flow_key {
    pgm_tsi_t tsi;
    pgm_addr from; /* without ports */
    pgm_addr to;
    uint64_t is_upstream;
};

/* Each array is by the side that has the packets. */
struct flow {
    struct flow_key key;
    uint64_t hash;
    uint64_t common;
    int64_t first_common_ns[SIDES];
    size_t largest_common;
    struct tally before[SIDES]; /* before the first packet that both have */
    struct tally vanished[SIDES];
    struct tally after[SIDES]; /* when the other capture may have ended */
    uint64_t naks_in_overlap;  /* that B has, while A was surely running */
};

/* Adds a vanished packet, or several copies of it. */
void tally_add(struct tally *tally, uint8_t type, size_t size, struct episode episode);

/* Empties `from`. */
void tally_move(struct tally *to, struct tally *from);

#endif
