/* The journals that a receiver knows of, and its search among them for a position.
 *
 * A call to the group draws a referral from each source or recorder that serves a journal. All else
 * is said privately with that server: its first answer names its stream and gives a cookie, and
 * later ones say what it holds. */
#ifndef PGM_PROTOCOL_DURABLE_SEEKER_H
#define PGM_PROTOCOL_DURABLE_SEEKER_H

#include "protocol/context.h"
#include "wire/catch_up.h"

/* Long enough for any server that is there to have been heard. */
#define PGM_SEARCH_ROUND PGM_SECOND

enum { PGM_MAX_SERVERS = 128 };

typedef struct pgm_server {
    pgm_addr address;
    uint64_t pass;
    pgm_catch_up answer;  /* its latest; the stream is 0 until it has named one */
    uint64_t answered_at; /* with a position */
    uint64_t asked_since; /* and it has not answered; or 0 */
    uint64_t shunned_until;
    bool has_narrow_path; /* a replay was heard and brought nothing, so its packets are to be small
                           */
} pgm_server;

static inline bool pgm_server_is_fit(const pgm_server *server, uint64_t now)
{
    return !(server->answer.flags & PGM_CATCH_UP_BUSY) && now >= server->shunned_until;
}

typedef struct pgm_seeker {
    pgm_context *live;
    pgm_context *replays; /* of the socket that takes replays */
    pgm_server servers[PGM_MAX_SERVERS];
    unsigned count;
} pgm_seeker;

typedef struct pgm_search {
    uint64_t ticket; /* 0 while there is none */
    uint64_t stream;
    uint64_t wanted; /* a position, or a time */
    bool is_by_time;
    uint64_t waited; /* while it was really asking, so that a pause of ours does not count */
    uint64_t ask_at;
    uint64_t interval;
} pgm_search;

/* What the answers to a search come to so far. */
typedef struct pgm_findings {
    pgm_server *best; /* holds the lowest position, or NULL if none holds any */
    pgm_server *last; /* whose journal reaches furthest, or NULL without answers */
    uint64_t end;     /* of that journal, or 0 */
    bool has_source;  /* the source's own journal has answered */
    bool is_awaited;  /* a server has yet to answer */
    bool may_grow;    /* a journal had yet to get that far when it answered */
    bool is_cut_short;
    bool is_estimate;
} pgm_findings;

/* Asks the hosts of `from` and `catch-up-from`, and perhaps the group, and greets the servers that
 * have yet to name a stream. */
void pgm_seeker_call(pgm_seeker *seeker, bool asks_group);

/* Asks one source, which may not listen to its group. */
void pgm_seeker_call_source(pgm_seeker *seeker, pgm_addr source, uint16_t port, uint8_t path);

void pgm_seeker_take_referral(pgm_seeker *seeker, const pgm_catch_up *referral, pgm_addr address);

/* Returns the server, or NULL if it is not known. */
pgm_server *pgm_seeker_take_answer(pgm_seeker *seeker, const pgm_catch_up *answer,
                                   const pgm_addr *from);

pgm_server *pgm_seeker_find(pgm_seeker *seeker, const pgm_addr *address);

/* Whether some server has this stream; or for 0, has yet to name one. */
bool pgm_seeker_knows(const pgm_seeker *seeker, uint64_t stream);

void pgm_seeker_request(pgm_seeker *seeker, const pgm_server *server, uint64_t ticket,
                        uint64_t position);

/* Never 0, nor a TSI whose port is. */
uint64_t pgm_seeker_draw_ticket(pgm_seeker *seeker);

void pgm_search_begin(pgm_seeker *seeker, pgm_search *search, uint64_t stream, uint64_t wanted,
                      bool is_by_time);
void pgm_search_ask(pgm_seeker *seeker, const pgm_search *search, pgm_server *server);

/* Asks every server of the stream, if that is due, and then returns true. */
bool pgm_search_run(pgm_seeker *seeker, pgm_search *search);

pgm_findings pgm_search_review(pgm_seeker *seeker, const pgm_search *search);

#endif
