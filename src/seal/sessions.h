/* The sealed sources that a receiver hears, one record for each salt.
 *
 * A packet that opens may be a recording, so a session starts *unproven*, and its packets are held.
 * It is *proven* by an answer to our challenge, and is *retired* when another takes its TSI. */
#ifndef PGM_SEAL_SESSIONS_H
#define PGM_SEAL_SESSIONS_H

#include "protocol/context.h"
#include "seal/requesters.h"

/* An answer is believed for this long after its challenge, and vouches for no older packet. */
#define PGM_PROOF_LIFE (30 * PGM_SECOND)

typedef enum pgm_standing { PGM_UNPROVEN, PGM_PROVEN, PGM_RETIRED } pgm_standing;

typedef struct pgm_held_packet {
    struct pgm_held_packet *next;
    pgm_sealed header;
    pgm_incoming origin; /* its bytes are those below */
    uint64_t arrived_at;
    uint8_t bytes[];
} pgm_held_packet;

/* Unproven sessions whose clocks are far from ours have a pool apart, so that recordings, however
 * many, cannot crowd out a source that tells the right time. */
typedef struct pgm_session_pool {
    size_t sessions_left;
    size_t bytes_left;
} pgm_session_pool;

enum { PGM_SESSION_WORDS = 128 };

typedef struct pgm_sealed_session {
    pgm_hashed by_salt;
    pgm_hashed by_tsi; /* while it is proven */
    pgm_node in_order;
    pgm_standing standing;
    pgm_tsi_t tsi;
    uint16_t port;
    pgm_addressee addressee;
    pgm_sender_key key;
    uint64_t latest_time_ms;
    uint64_t heard_at;
    pgm_addr addresses[PGM_MAX_PATHS];

    /* Once proven. A packet before the proof counts only if it was sealed late enough. */
    uint64_t proof_count;
    uint64_t fresh_from_ms;
    uint64_t challenged_at;
    bool awaits_spm; /* so that its data cannot pass for that of an earlier session */

    /* Until then */
    pgm_session_pool *pool;
    pgm_held_packet *held;
    pgm_held_packet **held_end;
    uint64_t met_at;
    uint64_t challenge_at;
    unsigned challenges;
    bool is_reported;

    pgm_count_window windows[PGM_MAX_PATHS];
    uint64_t words[PGM_MAX_PATHS][PGM_SESSION_WORDS];
} pgm_sealed_session;

typedef struct pgm_sessions {
    pgm_context *context;
    pgm_requesters *requesters; /* which may name them */
    pgm_hash_index by_salt;
    pgm_hash_index by_tsi;
    pgm_node unproven;
    pgm_node known; /* all others, the longest silent first */
    size_t known_count;
    size_t capacity;
    bool has_forgotten;
    pgm_sealed_session *last_found;
    pgm_session_pool timely;
    pgm_session_pool untimely;
} pgm_sessions;

/* It is to be freed even if this fails. */
bool pgm_sessions_init(pgm_sessions *table, pgm_context *context, pgm_requesters *requesters);
void pgm_sessions_free(pgm_sessions *table);

pgm_sealed_session *pgm_sessions_find(pgm_sessions *table, const pgm_salt *salt);

/* These two give only a proven one. A port of 0 stands for any. */
pgm_sealed_session *pgm_sessions_named(const pgm_sessions *table, const pgm_tsi_t *tsi);
pgm_sealed_session *pgm_sessions_at(const pgm_sessions *table, const pgm_addr *address);

/* An unproven session, or NULL for want of room. With no pool, it is proven or removed at once. */
pgm_sealed_session *pgm_sessions_add(pgm_sessions *table, const pgm_sealed *header,
                                     pgm_session_pool *pool);
void pgm_sessions_remove(pgm_sessions *table, pgm_sealed_session *session);

/* For a session whose proof fields are set. False, with nothing changed, for want of room. */
bool pgm_sessions_prove(pgm_sessions *table, pgm_sealed_session *session);

/* Changes nothing, so it can come before the packet is opened. */
bool pgm_session_is_replay(const pgm_sealed_session *session, const pgm_sealed *header,
                           uint8_t path);

/* For a packet that is no replay and has been opened. Returns whether another path brought it
 * first. */
bool pgm_sessions_note(pgm_sessions *table, pgm_sealed_session *session, const pgm_sealed *header,
                       const pgm_incoming *origin);

bool pgm_session_is_fresh(const pgm_sealed_session *session, const pgm_sealed *header);

/* Keeps a copy of an opened packet of an unproven session. False for want of room. */
bool pgm_session_hold(pgm_sealed_session *session, const pgm_sealed *header,
                      const pgm_incoming *opened, uint64_t now);

/* The oldest held packet, for the caller to free(), or NULL. */
pgm_held_packet *pgm_session_release(pgm_sealed_session *session);

#endif
