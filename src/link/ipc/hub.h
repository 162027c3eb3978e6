/* What the two halves of an ipc link share: one epoll set for all their descriptors, a timer for
 * what must be tried again, and the batch that the link's next read returns. */
#ifndef PGM_LINK_IPC_HUB_H
#define PGM_LINK_IPC_HUB_H

#include "base/chain.h"
#include "link/ipc/place.h"
#include "link/ipc/ring.h"
#include "link/link.h"

#include <sys/epoll.h>

enum { PGM_IPC_BATCH = 64, PGM_IPC_BATCH_BYTES = 32 << 10 };

/* A descriptor in the set, or -1. Its handler may close it, but no other. */
typedef struct pgm_ipc_watch {
    int fd;
    void (*handle)(struct pgm_ipc_watch *self);
} pgm_ipc_watch;

typedef struct pgm_ipc_batch {
    size_t count;
    size_t used;
    size_t departed_count;
    bool has_newcomer;
    bool has_left_some; /* in a socket */
    pgm_incoming datagrams[PGM_IPC_BATCH];
    pgm_departure departed[PGM_IPC_BATCH];
    _Alignas(max_align_t) uint8_t bytes[PGM_IPC_BATCH_BYTES + PGM_RING_MAX_PACKET];
} pgm_ipc_batch;

typedef struct pgm_ipc_hub {
    const pgm_config *config;
    struct pgm_socket_stats *stats;
    const uint64_t *now;
    pgm_addr group;
    ino_t unheard_ring; /* the socket's own, with loop=off */
    pgm_ipc_place place;
    int epoll;
    pgm_ipc_watch retry; /* the link sets its handler */
    bool will_retry;
    uint32_t last_number;
    pgm_ipc_batch *batch;
} pgm_ipc_hub;

/* Each takes the descriptor, and closes it if it fails, with errno set. A listener is watched for
 * edges, or one whose callers cannot be let in would keep the socket awake. */
bool pgm_ipc_watch_open(pgm_ipc_hub *hub, pgm_ipc_watch *watch, int fd);
bool pgm_ipc_watch_listener(pgm_ipc_hub *hub, pgm_ipc_watch *watch, int fd);
void pgm_ipc_watch_close(pgm_ipc_hub *hub, pgm_ipc_watch *watch);

/* Has the retry timer fire once, soon. */
void pgm_ipc_retry_later(pgm_ipc_hub *hub);

/* An address for the other end of a new connection. */
pgm_addr pgm_ipc_new_address(pgm_ipc_hub *hub);

/* Room for a packet of any size, or NULL if the batch is full. */
static inline uint8_t *pgm_ipc_batch_room(pgm_ipc_batch *batch)
{
    return batch->count < PGM_IPC_BATCH && batch->used < PGM_IPC_BATCH_BYTES
               ? batch->bytes + batch->used
               : NULL;
}

/* Takes the packet that was put in that room. */
static inline pgm_incoming *pgm_ipc_batch_add(pgm_ipc_batch *batch, size_t length,
                                              const pgm_addr *from, const pgm_addr *to)
{
    pgm_incoming *datagram = &batch->datagrams[batch->count++];
    datagram->bytes = batch->bytes + batch->used;
    datagram->length = datagram->segment = (uint32_t)length;
    datagram->from = *from;
    datagram->to = *to;
    datagram->arrival_ns = datagram->sent_us = 0;
    batch->used += (length + 63) & ~(size_t)63;
    return datagram;
}

/* False if the batch has no room for it. */
bool pgm_ipc_batch_add_departure(pgm_ipc_batch *batch, pgm_departure departure);

/* NULL when out of memory. Free it with free(). */
pgm_ipc_batch *pgm_ipc_batch_new(void);

#endif
