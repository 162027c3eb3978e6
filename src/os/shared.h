/* Things that the sockets of a process share: the first user makes one, and the last frees it.
 * There is one of a kind for each network namespace, and a forked child makes its own. Any thread.
 */
#ifndef PGM_OS_SHARED_H
#define PGM_OS_SHARED_H

#include "base/chain.h"

#include <stdint.h>

typedef struct pgm_shared pgm_shared;

typedef struct pgm_shared_kind {
    pgm_shared *(*create)(void); /* NULL with errno set */
    void (*destroy)(pgm_shared *self);
    /* In a forked child: closes its descriptors. The parent's threads may have been anywhere in
     * it, so this takes no lock and frees nothing. */
    void (*disown)(pgm_shared *self);
} pgm_shared_kind;

/* The first member of each such thing. */
struct pgm_shared {
    pgm_node node;
    const pgm_shared_kind *kind;
    uint64_t network;
    uint64_t variant;
    unsigned users;
    bool is_inherited; /* through fork; nothing of it may be used */
};

/* NULL with errno set. Only those who ask for the same variant share. */
pgm_shared *pgm_shared_get(const pgm_shared_kind *kind, uint64_t variant);

/* For one that has a single user, so that a forked child disowns it too. Its kind needs no
 * create(). Returns `made`, which may be NULL. */
pgm_shared *pgm_shared_adopt(const pgm_shared_kind *kind, pgm_shared *made);

/* Does nothing to NULL or to one that is inherited. */
void pgm_shared_put(pgm_shared *shared);

#endif
