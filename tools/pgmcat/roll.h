/* The receivers that a transfer answers for. The library knows of others too: those that left or
 * died before the first byte, and those that came after the last, for the next transfer. */
#ifndef PGMCAT_ROLL_H
#define PGMCAT_ROLL_H

#include "pgmcat.h"

#include <pgm/ext.h>

/* In the order in which they come. */
enum stage { BEFORE_START, IN_MID_STREAM, AFTER_END };

struct roll {
    pgm_sock_t *sock;
    enum stage stage;
    bool is_feed;       /* receivers come and go as they please */
    GPtrArray *entries; /* in the order in which they were met */
    GHashTable *by_id;
};

void roll_init(struct roll *roll, pgm_sock_t *sock);
void roll_clear(struct roll *roll);

/* How many receivers are there now. Call it often while waiting for them. */
unsigned roll_count_present(struct roll *roll);

/* Call before the first message, and before the last. */
void roll_next_stage(struct roll *roll);

/* Call before more is sent, to learn who leaves without it. */
void roll_note_more_data(struct roll *roll);

/* Names who got everything and who did not, and returns the exit status. Prints nothing and returns
 * -1 if nobody is on the roll and nobody was `wanted`. */
int roll_report(struct roll *roll, unsigned wanted);

/* Names those that do not report how far they have read, and are still known to lack data. False if
 * there is none. */
bool roll_report_strangers(const struct roll *roll);

#endif
