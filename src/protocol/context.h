/* What the source and the receiver of one socket share: its identity and options, the time, random
 * numbers, and the two queues through which they speak, of control packets and of news. The socket
 * layer sets the time and empties the queues. */
#ifndef PGM_PROTOCOL_CONTEXT_H
#define PGM_PROTOCOL_CONTEXT_H

#include "base/datagram.h"
#include "base/numbers.h"
#include "config/config.h"
#include "protocol/replies.h"
#include "stats/store.h"
#include "wire/packet.h"

/* A stream must have been silent for this long before its TSI is taken from elsewhere. */
#define PGM_RIVAL_PATIENCE (3500 * PGM_MS)

enum { PGM_OUTBOX_SIZE = 64, PGM_MAX_NEWS = 4096, PGM_ROUTER_ALERT_SIZE = 4 };

typedef struct pgm_outbox {
    size_t count;
    uint64_t stuck_at;   /* when something last failed to leave; 0: never */
    uint64_t cut_off_at; /* when the link last went down */
    bool is_cut_off;     /* the link was down at the last attempt */
    pgm_outgoing packets[PGM_OUTBOX_SIZE];
    struct {
        pgm_addr to;
        uint8_t bytes[PGM_MAX_CONTROL_SIZE];
    } storage[PGM_OUTBOX_SIZE];
} pgm_outbox;

typedef struct pgm_news {
    struct pgm_event *events;
    size_t capacity;
    size_t first;
    size_t end;
} pgm_news;

typedef struct pgm_context {
    const pgm_config *config;
    pgm_stats_store *store;
    struct pgm_socket_stats *stats;
    uint64_t now;
    uint64_t wall_offset;   /* now + this is the wall clock, modulo 2^64 */
    bool needs_time_of_day; /* to the microsecond, so each reading of the clock renews the offset */
    bool needs_clock_state;
    pgm_clock_state clock; /* then renewed each second */
    uint64_t secret;
    uint64_t random_state;
    pgm_tsi_t tsi;
    uint16_t port;        /* as in pgm_packet */
    uint32_t ip_overhead; /* IP and UDP headers, and what sealing adds */
    uint32_t receiver_id; /* of its receiving side, or 0 */
    bool is_lingering;    /* its program waits for the stream to end, and reads nothing */
    bool lacks_multicast; /* of some source in `from` that sends it */
    pgm_link_traits link;
    pgm_addr group;
    unsigned path_count;
    pgm_addr addresses[PGM_MAX_PATHS];
    pgm_news news;
    pgm_replies replies;
    pgm_outbox outbox;
} pgm_context;

/* Microseconds since 1970. */
static inline uint64_t pgm_time_of_day(const pgm_context *context)
{
    return context->now + context->wall_offset;
}

static inline bool pgm_tsi_is_nobody(const pgm_tsi_t *tsi)
{
    static const pgm_tsi_t nobody;
    return memcmp(tsi, &nobody, sizeof nobody) == 0;
}

static inline bool pgm_is_tried_multicast(const pgm_context *context, const pgm_incoming *origin)
{
    return context->config->tries_multicast && pgm_addr_is_multicast(&origin->to);
}

/* Each lane may bring its own copy of a packet, so whatever counts arrivals keeps them apart. They
 * are the paths; or, for a receiver that tries multicast, unicast and multicast. */
static inline uint8_t pgm_lane_of(const pgm_context *context, const pgm_incoming *origin)
{
    return pgm_is_tried_multicast(context, origin) ? 1 : origin->path;
}

void pgm_context_seed(pgm_context *context, uint64_t seed);
uint64_t pgm_random(pgm_context *context);

/* From 0 up to, but not including, 1. */
double pgm_random_fraction(pgm_context *context);

/* Sets the fields that every packet has, for one with no options and no payload. */
void pgm_packet_begin(const pgm_context *context, pgm_packet *packet, uint8_t type,
                      const pgm_tsi_t *source);

/* The most bytes that a PGM packet may have, so that it keeps to the MTU with a router alert. */
size_t pgm_packet_room(const pgm_context *context);

/* How many requests a NAK or NCF, whose list is not yet marked in `has`, can carry within the MTU.
 */
unsigned pgm_request_limit(const pgm_context *context, const pgm_packet *packet);

/* Queues a packet that has no payload, for `to` or, if that is NULL, the group. A full outbox
 * drops it, as a network might. Options that only inform are left out where they do not fit. */
void pgm_post(pgm_context *context, const pgm_packet *packet, const pgm_addr *to, uint8_t path,
              uint8_t flags);

/* The same for a packet that is already built, of at most PGM_MAX_CONTROL_SIZE bytes. */
void pgm_post_bytes(pgm_context *context, const uint8_t *bytes, size_t length, const pgm_addr *to,
                    uint8_t path);

static inline bool pgm_outbox_is_full(const pgm_context *context)
{
    return context->outbox.count == PGM_OUTBOX_SIZE;
}

void pgm_outbox_remove(pgm_outbox *outbox, size_t count);

/* Stamps the event with the time, and writes it to the log; a loss also to the statistics. */
void pgm_record_event(pgm_context *context, struct pgm_event *event);

/* Records an event of our own source, and queues it if the program listens. `address` may be
 * NULL. */
void pgm_announce_own(pgm_context *context, uint32_t type, const pgm_addr *address, uint32_t code);

/* The same for any event that needs no place among a source's messages. */
void pgm_announce(pgm_context *context, struct pgm_event *event);

bool pgm_news_take(pgm_news *news, struct pgm_event *event);

#endif
