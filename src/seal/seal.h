/* A socket's sealing, between its protocol and its links (docs/security.md).
 *
 * Every packet is sealed last, into scratch memory, and opened first, before it changes anything.
 * Like the protocol, this does no I/O and reads no clock. Its parts, each of which calls only those
 * after it, are opener.c, challenges, sessions, requesters, keyring and cipher. */
#ifndef PGM_SEAL_SEAL_H
#define PGM_SEAL_SEAL_H

#include "seal/challenges.h"

/* Random bytes fit for keys, drawn afresh at each start of a socket. */
typedef struct pgm_seal_entropy {
    pgm_salt salt;
    uint8_t token_id[PGM_TOKEN_ID_SIZE];
    uint64_t secret;
} pgm_seal_entropy;

/* Takes a PGM packet that is true and new, which came `held` microseconds ago. It may send. */
typedef void pgm_seal_taker(void *owner, const pgm_incoming *opened, uint64_t held);

enum { PGM_MAX_SEALED_RUN = 63, PGM_RECENT_SUBSCRIBERS = PGM_OUTBOX_SIZE };

typedef struct pgm_seal {
    pgm_context *context;
    pgm_seal_taker *take;
    void *owner;
    pgm_keyring *ring;
    pgm_addressee own; /* its mark is that of the latest packet sealed */
    pgm_addressee nobody;
    pgm_sessions sessions;
    pgm_requesters requesters;
    pgm_requesters knockers;
    pgm_challenger challenger;
    pgm_answerer answerer;
    pgm_allowance timely; /* for deriving the keys of unknown senders, by the time that they tell */
    pgm_allowance untimely;
    bool has_new_source; /* the owner clears this */
    const char *failure; /* why the latest packet could not be sealed, or NULL */

    /* Who has lately asked to subscribe, so that a reply can name its receiver. */
    struct pgm_recent_subscriber {
        pgm_addr address;
        uint32_t code;
    } subscribers[PGM_RECENT_SUBSCRIBERS];
    unsigned subscribers_heard;

    pgm_outgoing sealed[PGM_MAX_SEALED_RUN];
    uint8_t *outgoing;
    uint8_t *opened;
} pgm_seal;

/* The context, with its port and time set, and the keys outlive it. NULL if memory or libcrypto
 * fails. */
pgm_seal *pgm_seal_new(pgm_context *context, const pgm_keys *keys, const pgm_seal_entropy *entropy,
                       pgm_seal_taker *take, void *owner);
void pgm_seal_free(pgm_seal *seal);

/* Seals packets from the first on, up to one run, into seal->sealed, and returns how many. With 0,
 * either `failure` is set or the first has nobody to go to. Those that then do not leave are sealed
 * afresh next time. */
size_t pgm_seal_packets(pgm_seal *seal, const pgm_outgoing *packets, size_t count);

/* For a packet of our port for which pgm_is_sealed() holds. Counts what it drops. */
void pgm_seal_open(pgm_seal *seal, const pgm_incoming *packet);

void pgm_seal_run(pgm_seal *seal);
uint64_t pgm_seal_deadline(const pgm_seal *seal);

static inline uint64_t pgm_seal_time_ms(const pgm_context *context)
{
    return (context->now + context->wall_offset) / PGM_MS;
}

/* The group's code, changed so that only the socket with this salt takes the packet. */
static inline uint32_t pgm_personal_code(const pgm_addr *group, const pgm_salt *salt)
{
    return pgm_group_code(group) ^ (pgm_get32(salt->bytes) | 1);
}

#endif
