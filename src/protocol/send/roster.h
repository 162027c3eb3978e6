/* The receivers that have spoken to a source, each with its own queue of repair requests. The
 * queues take turns, so one receiver cannot use up the others' share of repairs. */
#ifndef PGM_PROTOCOL_SEND_ROSTER_H
#define PGM_PROTOCOL_SEND_ROSTER_H

#include "base/chain.h"
#include "base/hash_index.h"
#include "protocol/send/relief.h"

enum { PGM_MAX_QUEUED_REQUESTS = 8192 };

/* A count that halves every second. */
typedef struct pgm_fading {
    uint64_t value;
    uint64_t since;
} pgm_fading;

typedef struct pgm_request {
    uint32_t sqn;
    bool is_parity;
} pgm_request;

/* A receiver as flow control knows it. */
typedef struct pgm_reader {
    uint64_t read_end;    /* it has read all below this */
    uint64_t room_end;    /* and can hold all below this */
    uint64_t held_since;  /* when it first held the source up after its latest progress, or 0 */
    uint64_t last_chance; /* when that runs out, or 0 if it has not begun */
    uint64_t barred_until;
    uint16_t gains; /* as last reported */
    unsigned dismissals;
    bool has_failed; /* it is among the flow's failures */
    bool is_through; /* it has all of the stream that it will get */
} pgm_reader;

/* Of the repairs that went only to others; see routing.h. */
typedef struct pgm_spared {
    uint64_t seen;
    uint32_t sum;
} pgm_spared;

typedef struct pgm_member {
    pgm_hashed hashed;
    pgm_node by_use;    /* among those that may be forgotten, least recently heard first */
    pgm_node in_crowd;  /* among those that sent a NAK lately */
    pgm_node in_turn;   /* among those with requests, whether it takes turns or rests */
    pgm_node in_flow;   /* among those that the source waits for */
    pgm_node in_flight; /* among those whose flight is limited */
    pgm_known_receiver who;
    uint32_t id;
    uint64_t heard_at;
    uint64_t asked_at;
    uint64_t history_end; /* what was sent before its first NAK */
    uint64_t last_nak;    /* its first request and its echo, by which a copy is known */
    pgm_fading asked;
    pgm_addr guest_address; /* with its port, while it has PGM_RECEIVER_UNICAST */
    pgm_spared spared_packets;
    pgm_spared spared_bytes;
    uint32_t reported_bytes; /* how far it had got at its latest report */
    float spared_share;      /* of the bytes that were sent lately */

    pgm_request *requests;
    uint32_t capacity;
    uint32_t first;
    uint32_t count;
    uint32_t urgent;      /* so many at the head stand before one that cannot wait */
    uint64_t rests_until; /* or 0 */

    pgm_reception reception;
    pgm_relief_sample sample;
    uint64_t repairs_seen;   /* of all that were staged, as last charged to its pace */
    uint64_t tried_large_at; /* when it last had a repair that may be too large */
    uint64_t trusted_at;     /* or one that it has had too often */
    pgm_reader reader;
} pgm_member;

typedef struct pgm_roster {
    pgm_context *context;
    pgm_hash_index index;
    pgm_node by_use;
    pgm_node crowd;
    pgm_node turns;
    pgm_node resting;
    uint64_t wake_at; /* no rest ends before this */
    uint32_t count;
    uint32_t crowd_size;
    uint16_t last_serial;
    pgm_fading asked;
    pgm_fading sent;
    pgm_member others; /* stands for all for whom there is no room */
    struct pgm_receiver_stats others_stats;
} pgm_roster;

bool pgm_roster_init(pgm_roster *roster, pgm_context *context);
void pgm_roster_free(pgm_roster *roster);

/* The sender of a packet, or NULL if it is not known. */
pgm_member *pgm_roster_find(pgm_roster *roster, const pgm_packet *packet, const pgm_addr *from);

/* Finds or adds the sender of a packet. Never NULL. May forget another that is idle. */
pgm_member *pgm_roster_meet(pgm_roster *roster, const pgm_packet *packet, const pgm_addr *from);

/* These two feed the judgement of who is a crybaby. The first returns whether the member stands
 * out, which makes it a suspect (inquiry.h). */
bool pgm_roster_note_nak(pgm_roster *roster, pgm_member *member, unsigned requests,
                         bool is_for_history);
void pgm_roster_note_data(pgm_roster *roster, size_t packets);

/* How many receivers sent a NAK in the last ten seconds. */
uint32_t pgm_roster_crowd(pgm_roster *roster);

/* False if the member's queue is full. */
bool pgm_roster_enqueue(pgm_roster *roster, pgm_member *member, pgm_request request);

/* The member whose turn it is. NULL if none has requests, or all those rest. */
pgm_member *pgm_roster_turn(pgm_roster *roster);

/* When there may next be one: 0 for now, PGM_NEVER if there are no requests. */
static inline uint64_t pgm_roster_turn_at(const pgm_roster *roster)
{
    if (pgm_chain_first(&roster->turns))
        return 0;
    if (!pgm_chain_first(&roster->resting))
        return PGM_NEVER;
    return roster->wake_at > roster->context->now ? roster->wake_at : 0;
}

/* The oldest request of a member that has one. Taking it ends the member's turn. */
static inline pgm_request pgm_roster_peek(const pgm_member *member)
{
    return member->requests[member->first & (member->capacity - 1)];
}

pgm_request pgm_roster_dequeue(pgm_roster *roster, pgm_member *member);

/* Passes the member over until then, or until it is woken. */
void pgm_roster_rest(pgm_roster *roster, pgm_member *member, uint64_t until);
void pgm_roster_wake(pgm_roster *roster, pgm_member *member);

void pgm_roster_drop_requests(pgm_roster *roster);

static inline bool pgm_roster_has_requests(const pgm_roster *roster)
{
    return pgm_chain_first(&roster->turns) || pgm_chain_first(&roster->resting);
}

#endif
