/* A host's side of one transfer after another.
 *
 *   take        each message; act on the news
 *   fetch       after NEWS_MANIFEST, once the folder has been compared with the manifest
 *   store       after NEWS_FETCHED
 *   finish      with the outcome, at any time after NEWS_MANIFEST
 *   next_reply  until it has none, and again at the deadline
 *   leave       after NEWS_RECEIPT, or when the sender has gone
 *
 * Does no I/O and reads no clock. Times are microseconds. */
#ifndef PGMSYNC_FOLLOWER_H
#define PGMSYNC_FOLLOWER_H

#include "manifest.h"
#include "messages.h"

enum news {
    NEWS_NONE,
    NEWS_BEGUN,
    NEWS_MANIFEST, /* it is whole and sound */
    NEWS_REFUSED,  /* it is not, and the follower has finished with the cause */
    NEWS_FETCHED,  /* every chunk has come or been withdrawn */
    NEWS_RECEIPT,  /* the sender has the outcome */
    NEWS_RIVAL,    /* another sender calls, and ours has fallen silent */
    NEWS_OTHER_VERSION
};

/* Gets each chunk that was lacking, verified; or NULL if the sender has withdrawn it. */
typedef void chunk_taker(void *owner, uint32_t chunk, const uint8_t *data);

struct follower {
    chunk_taker *take_chunk;
    void *owner;
    GRand *random;
    struct packing packing;
    uint64_t last_transfer; /* that it has finished and left */

    bool is_following;
    uint64_t transfer;
    struct call call;
    struct status status;
    uint8_t *encoded;
    struct manifest *manifest;
    struct bits lacking; /* parts, and then chunks */
    uint64_t fetched_bytes;
    uint64_t work; /* for the owner to move while it gets on with checking or storing */
    uint64_t heard_at;
    uint64_t skipped_at;
    uint64_t status_at;
    uint64_t want_at;
    uint32_t want_from;
};

/* `seed` must differ between hosts and between starts. */
void follower_init(struct follower *follower, uint64_t host, const char *name, uint64_t seed,
                   chunk_taker *take_chunk, void *owner);
void follower_clear(struct follower *follower);

enum news follower_take(struct follower *follower, const uint8_t *bytes, size_t length,
                        uint64_t now);

/* Takes over `lacking`, a set of the manifest's chunks that is not empty. */
void follower_fetch(struct follower *follower, struct bits lacking, uint64_t bytes, uint64_t now);
void follower_store(struct follower *follower, uint64_t now);
void follower_finish(struct follower *follower, const struct outcome *outcome, uint64_t now);

/* For when no message waits, and the stream is so many packets ahead. A host that was passed over
 * does better to skip that backlog and ask again than to have it repaired. True means that it must.
 */
bool follower_gives_up_backlog(struct follower *follower, uint64_t packets, uint64_t now);

/* Frees the manifest. A transfer that is not finished is taken up again if its sender calls. */
void follower_leave(struct follower *follower);

bool follower_next_reply(struct follower *follower, GByteArray *reply, uint64_t now);
uint64_t follower_deadline(const struct follower *follower);

#endif
