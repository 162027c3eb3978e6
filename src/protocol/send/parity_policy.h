/* Which parity is in force: what `fec` says, or with fec=auto what pays.
 *
 * Parity on demand pays where many receivers lose different packets. Proactive parity pays where a
 * repair takes long and the source has time to spare; a source that is held back would send it in
 * place of data. Neither is sent while a receiver is heard that cannot read it.
 *
 * It judges by receivers' NAKs and reports, and keeps nothing for any one of them. */
#ifndef PGM_PROTOCOL_SEND_PARITY_POLICY_H
#define PGM_PROTOCOL_SEND_PARITY_POLICY_H

#include "protocol/send/roster.h"

typedef struct pgm_source pgm_source;

/* What some receivers' reports add up to, with the older ones fading. */
typedef struct pgm_loss_pool {
    double due;
    double missed;
    uint64_t heard_at;
    uint64_t heard_sqn;
} pgm_loss_pool;

/* A pause after parity did harm or no good. Each is longer than the last. */
typedef struct pgm_parity_rest {
    uint64_t until;
    uint64_t length;
} pgm_parity_rest;

typedef struct pgm_parity_policy {
    /* In force */
    uint32_t proactive; /* so many packets follow each stride */
    uint32_t stride;    /* a power of two, and at most a group */
    bool is_on_demand;
    uint64_t first; /* with fec=auto, no parity is offered for packets before this */

    /* The rest is for fec=auto. */
    bool is_automatic;
    bool was_on_demand;
    uint64_t vetoed_until;
    unsigned announcements; /* SPMs that have yet to tell of a change */
    unsigned misfits;       /* requests in this period for parity that would pass the MTU */

    struct {
        uint64_t began;
        uint64_t data;
        uint64_t repairs;
        uint64_t held_us;
        uint64_t far_due;
        uint64_t far_missed;
        uint64_t far_asked;
    } period;

    pgm_loss_pool all;
    pgm_loss_pool far;
    double trip;  /* of the far receivers, with no queue */
    double queue; /* and what queues add to that */
    double repair_share;
    uint64_t report_interval; /* for the whole group */

    bool is_new;
    double loss_before; /* proactive parity began */
    double missed;      /* by far receivers since its strength was last judged */
    double asked;
    unsigned extra; /* for bursts, beyond what random loss needs */
    pgm_parity_rest proactive_rest;
    enum pgm_parity_cause rest_cause;
    pgm_parity_rest on_demand_rest;
} pgm_parity_policy;

void pgm_parity_policy_init(pgm_source *source);

/* Takes any packet from a receiver. True if an SPM should tell of a change. */
bool pgm_parity_policy_hear(pgm_source *source, const pgm_packet *packet);

/* A report has accounted for `due` more packets, of which the member missed some. */
void pgm_parity_policy_note_loss(pgm_source *source, const pgm_member *member, uint64_t due,
                                 uint64_t missed);
void pgm_parity_policy_note_requests(pgm_source *source, const pgm_member *member, uint64_t count);

/* The group that ends there can have no parity, so receivers are to ask for its packets. */
void pgm_parity_policy_pass_over(pgm_source *source, uint64_t end);

/* Needs no deadline, since only data draws parity. True if an SPM should follow. */
bool pgm_parity_policy_run(pgm_source *source);

/* Sets the SPM's fields for parity, and adds OPT_PARITY_OFFER if fec=auto has any in force. */
void pgm_parity_policy_describe(const pgm_source *source, pgm_packet *spm);

/* Whether a request for parity is served. It may have crossed the news that none pays any more. */
bool pgm_parity_policy_serves(const pgm_source *source);

#endif
