/* What happened to each packet of a run, as seen on the wire and by the programs. The judge trusts
 * this and the scenario, and nothing that the library says of itself.
 *
 * Times are the world's, and PGM_NEVER for what has not happened. Positions count packets from a
 * stream's first. */
#ifndef PGMSIM_WITNESS_H
#define PGMSIM_WITNESS_H

#include "scenario/run.h"

/* After this many losses in a row, a lossy path is as good as dead until a packet gets through. */
enum { DEAD_RUN = 6 };

typedef struct sent_packet {
    uint64_t sent_at;
    uint64_t left_window_at; /* when the source first advertised a trail past it */
    uint64_t bytes_before;   /* in the stream, IP headers included */
    GArray *repair_times;    /* NULL if there were none */
    uint32_t parity_asked;   /* at a group's first packet: how much has been sent on request */
} sent_packet;

/* One packet, at one receiver. */
typedef struct fate {
    uint64_t known_at; /* the receiver read it, or something that reveals it */
    uint64_t first_asked_at;
    uint64_t crowded_at;    /* the receiver was first nearly full after that */
    uint64_t parity_read;   /* at a group's first packet: a bit for each that came unasked */
    uint32_t tries;         /* NAKs sent and NCFs read */
    uint32_t timely_tries;  /* those of them that a living source could answer */
    uint32_t parity_missed; /* sent for its group before the receiver knew of it */
    uint32_t copies_lost;   /* before the one that it could keep */
    uint64_t arrived_at;    /* its latest copy; 0: never */
    bool was_read;
    bool was_kept;   /* read while there was room for it */
    bool is_settled; /* delivered or reported */
} fate;

typedef struct loss_report {
    uint32_t first;
    uint32_t count;
    uint32_t causes;
    uint64_t time;
    uint64_t silence;          /* the longest so far between two packets of the source */
    uint64_t full_at;          /* the view's, at the time */
    uint64_t drops_told_until; /* the party's, likewise */
    uint64_t skipped_at;       /* likewise */
} loss_report;

typedef struct period {
    uint64_t from;
    uint64_t to;
} period;

/* One socket, from opening to closing. */
struct party {
    const node *node;
    pgm_config config;
    uint64_t opened_at;
    uint64_t finishing_at;
    uint64_t closed_at;
    bool was_killed;

    ledger_stream *stream;
    GArray *packets;    /* of sent_packet */
    GArray *send_times; /* of all that it sent */
    uint32_t trail;
    uint64_t bytes;
    uint64_t repairs;         /* with the parity that was asked for */
    uint64_t repair_interval; /* the longest that its SPMs have told of */
    uint64_t single_repairs;  /* those of them that went to one receiver alone */

    GPtrArray *views;          /* by stream index */
    uint64_t backlog;          /* the sum of theirs */
    uint64_t drops_told_until; /* a kernel tells of drops only with a packet that it queued later */
    uint64_t peak_backlog;
    uint64_t skipped_at; /* the program's latest pgm_skip_backlog(); 0: none */
};

/* One stream, at one receiving socket. */
typedef struct view {
    party *source;
    party *receiver;
    GArray *fates;
    GArray *reports;
    GArray *dead_runs; /* of period */
    GArray *plea_times;
    guint down_seen;  /* how many of the source's send_times are accounted for */
    guint up_seen;    /* and of plea_times */
    uint32_t known;   /* fates before this have a known_at */
    uint32_t crowded; /* and a crowded_at */
    uint32_t taken;   /* the program has had all before this */
    uint32_t backlog;
    uint32_t first_data_position;
    uint64_t first_data_at;
    uint64_t first_spm_at;
    uint64_t first_fin_at;
    uint64_t last_read_at;
    uint64_t last_taken_at;
    uint64_t last_delivery_at;
    uint64_t silence;
    uint64_t full_at; /* when its window or memory was last nearly full; 0: never */
} view;

struct witness {
    run *run;
    GPtrArray *parties;
    GPtrArray *sources; /* by stream index */
};

witness *witness_new(run *observed);
void witness_free(witness *self);

/* For the programs. Each does nothing in a run that has no witness. */
void witness_opened(node *who, const pgm_config *config);
void witness_stream(node *source);
void witness_finishing(node *source);
void witness_closed(node *who);
void witness_delivered(node *receiver, const ledger_stream *stream, const ledger_message *message);
void witness_skip(node *receiver);
void witness_loss(node *receiver, const ledger_stream *stream, const struct pgm_event *loss);

/* Made if need be, with a fate for each packet sent so far. */
view *witness_view(party *receiver, party *source);

/* Enters the runs of losses that were still going on when the run ended. */
void witness_end_streaks(view *seen);

static inline fate *fate_at(const view *seen, uint32_t position)
{
    return &g_array_index(seen->fates, fate, position);
}

static inline sent_packet *sent_at(const party *source, uint32_t position)
{
    return &g_array_index(source->packets, sent_packet, position);
}

#endif
