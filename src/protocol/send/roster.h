/* The receivers that have spoken to a source, each with its own queue of repair requests. The
 * queues take turns, so one receiver cannot use up the others' share of repairs. */
#ifndef PGM_PROTOCOL_SEND_ROSTER_H
#define PGM_PROTOCOL_SEND_ROSTER_H

#include "base/chain.h"
#include "base/hash_index.h"
#include "protocol/known_receiver.h"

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

typedef struct pgm_member {
    pgm_hashed hashed;
    pgm_node by_use;   /* among those that may be forgotten, least recently heard first */
    pgm_node in_crowd; /* among those that sent a NAK lately */
    pgm_node in_turn;  /* among those with requests */
    pgm_node in_flow;  /* among those that the source waits for */
    pgm_known_receiver who;
    uint32_t id;
    uint64_t heard_at;
    uint64_t asked_at;
    uint64_t history_end; /* what was sent before its first NAK */
    pgm_fading asked;

    pgm_request *requests;
    uint32_t capacity;
    uint32_t first;
    uint32_t count;

    uint64_t read_end; /* flow control: it has read all below this */
    uint64_t room_end; /* and can hold all below this */
    uint64_t progressed_at;
} pgm_member;

typedef struct pgm_roster {
    pgm_context *context;
    pgm_hash_index index;
    pgm_node by_use;
    pgm_node crowd;
    pgm_node turns;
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

/* Takes the oldest request of the member whose turn it is. NULL if there are none. */
pgm_member *pgm_roster_dequeue(pgm_roster *roster, pgm_request *request);

static inline bool pgm_roster_has_requests(const pgm_roster *roster)
{
    return pgm_chain_first(&roster->turns) != NULL;
}

#endif
