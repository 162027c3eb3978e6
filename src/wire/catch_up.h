/* The packets by which a receiver finds a journal and asks it for a replay (docs/wire.md). Each is
 * an SPMR that names no source and has one option, and all are of one size. */
#ifndef PGM_WIRE_CATCH_UP_H
#define PGM_WIRE_CATCH_UP_H

#include "wire/layout.h"

enum {
    PGM_OPT_CATCH_UP = 0x38,
    PGM_OPTION_CATCH_UP_SIZE = 64,
    PGM_CATCH_UP_SIZE = PGM_COMMON_HEADER_SIZE + PGM_OPTION_HEAD_SIZE + PGM_OPTION_CATCH_UP_SIZE
};

typedef enum pgm_catch_up_step {
    PGM_CATCH_UP_CALL,     /* to the group and its sources: who serves a journal? */
    PGM_CATCH_UP_REFERRAL, /* to the group: this host does, at `port` */
    PGM_CATCH_UP_QUESTION, /* to that port: what do you hold from `position` on? */
    PGM_CATCH_UP_ANSWER,
    PGM_CATCH_UP_REQUEST /* replay from `position`, with `ticket` as the TSI */
} pgm_catch_up_step;

enum pgm_catch_up_flag {
    PGM_CATCH_UP_BY_TIME = 0x01,   /* a question's `position` is microseconds since 1970 */
    PGM_CATCH_UP_OF_SOURCE = 0x02, /* the journal is the source's own */
    PGM_CATCH_UP_DETACHED = 0x04,  /* a recorder gave the positions, and the live stream has none */
    PGM_CATCH_UP_BUSY = 0x08,      /* it has no room for another replay now */
    PGM_CATCH_UP_CUT_SHORT = 0x10, /* it no longer holds all that the time takes in */
    PGM_CATCH_UP_ESTIMATE = 0x20   /* not every position that it passes over was a message */
};

typedef struct pgm_catch_up {
    uint8_t step;
    uint8_t flags;
    uint16_t port; /* of a referral */
    uint16_t mtu;  /* of a request */
    uint64_t stream;
    uint64_t ticket; /* the receiver's choice, which an answer repeats */
    uint64_t cookie; /* from an answer, and shows that the receiver hears at its address */
    /* In an answer, the first message that it holds from there on, or else `end`; but 0 if the
     * question had another stream or no good cookie. */
    uint64_t position;
    uint64_t end;     /* of the journal */
    uint64_t pass;    /* from a referral over ipc, which only those who may attach can read */
    pgm_tsi_t source; /* in an answer: who sent the stream last, or zeros */
} pgm_catch_up;

/* `port` is the data-destination port, in network order. */
void pgm_catch_up_write(const pgm_catch_up *message, uint16_t port,
                        uint8_t bytes[PGM_CATCH_UP_SIZE]);

/* False for any other packet. Does not look at the checksum or the port. */
bool pgm_catch_up_read(const uint8_t *bytes, size_t length, pgm_catch_up *message);

/* For an option of this type whose length lies within its packet. False if it is too short. */
bool pgm_catch_up_read_option(const uint8_t *option, pgm_catch_up *message);

/* The TSI of the replay that a request with this ticket asks for. */
static inline pgm_tsi_t pgm_tsi_of_ticket(uint64_t ticket)
{
    uint8_t bytes[sizeof ticket];
    pgm_tsi_t tsi;
    pgm_put64(bytes, ticket);
    memcpy(&tsi, bytes, sizeof tsi);
    return tsi;
}

static inline uint64_t pgm_ticket_of(const pgm_tsi_t *tsi)
{
    return pgm_get64((const uint8_t *)tsi);
}

#endif
