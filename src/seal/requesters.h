/* The receivers whose upstream packets a socket has opened, so that none is taken twice.
 *
 * The table forgets the receiver that has been silent for longest. That reopens nothing: each
 * packet echoes a count of its source's, and from then on a receiver that is not in the table must
 * echo a later count than the forgotten one ever did. */
#ifndef PGM_SEAL_REQUESTERS_H
#define PGM_SEAL_REQUESTERS_H

#include "base/chain.h"
#include "base/hash_index.h"
#include "seal/keyring.h"
#include "seal/window.h"

/* A source as upstream packets address it. */
typedef struct pgm_addressee {
    pgm_mark latest;
    uint64_t least_echo; /* from a receiver that is not in the table */
} pgm_addressee;

enum { PGM_REQUESTER_WORDS = 16 };

typedef struct pgm_requester {
    pgm_hashed in_index;
    pgm_node in_order;
    pgm_salt salt;
    pgm_addressee *addressee;
    uint64_t least_echo;
    uint64_t highest_echo;
    pgm_sender_key key;
    pgm_count_window window;
    uint64_t words[PGM_REQUESTER_WORDS];
} pgm_requester;

typedef struct pgm_requesters {
    pgm_hash_index index;
    pgm_node order; /* the longest silent first */
    size_t count;
    size_t capacity;
    uint64_t secret;
} pgm_requesters;

/* It is to be freed even if this fails. */
bool pgm_requesters_init(pgm_requesters *table, size_t capacity, uint64_t secret);
void pgm_requesters_free(pgm_requesters *table);

pgm_requester *pgm_requesters_find(const pgm_requesters *table, const pgm_salt *salt,
                                   const pgm_addressee *addressee);

/* `requester` is what find gave. Changes nothing, so it can come before the packet is opened. */
bool pgm_requester_is_replay(const pgm_requester *requester, const pgm_addressee *addressee,
                             const pgm_envelope *envelope);

/* For a packet that is no replay, and that `key` has opened. False for want of memory. */
bool pgm_requesters_note(pgm_requesters *table, pgm_requester *requester, pgm_addressee *addressee,
                         const pgm_envelope *envelope, const pgm_sender_key *key);

/* Before the addressee goes. */
void pgm_requesters_forget(pgm_requesters *table, const pgm_addressee *addressee);

#endif
