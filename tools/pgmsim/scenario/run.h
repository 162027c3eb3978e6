/* Runs a scenario, with a program for each source and receiver, and checks the invariant. */
#ifndef PGMSIM_RUN_H
#define PGMSIM_RUN_H

#include "scenario/ledger.h"
#include "scenario/meter.h"
#include "scenario/scenario.h"

typedef struct witness witness;
typedef struct party party;

/* Buckets of delivery times: 32 for each power of two. */
enum { DELAY_STEPS = 32, DELAY_BUCKETS = 64 * DELAY_STEPS };

/* A source or a receiver. What it did adds up over restarts, but for the library's statistics. */
struct node {
    run *run;
    const node_plan *plan;
    node_plan wiring; /* the plan, with the changes to its links so far */
    sim_tcp *tcp;
    char name[24];
    bool is_source;
    sim_host *host;
    pgm_sock_t *sock; /* NULL while it has none */
    party *party;     /* what the witness keeps of that socket, if the run has one */
    uint64_t random;
    uint64_t restart_at; /* 0: none */
    bool is_killed;
    int link_faults[ACTION_FREEZE]; /* how many are in force, of each action on links */

    ledger_stream *stream;
    bool has_service_thread;
    bool is_done;
    bool has_finished_well; /* what pgm_finish() said */
    uint64_t finish_time;   /* and how long it took */

    ledger_book *book;
    sim_watch *watch;
    uint64_t busy_until;
    unsigned audits;
    struct pgm_message held; /* the latest message, which must last until the next call */
    uint32_t held_sum;

    uint64_t messages; /* sent or delivered */
    uint64_t bytes;
    uint64_t first_time;
    uint64_t last_time;
    uint64_t messages_lost;
    uint64_t loss_reports;
    uint32_t loss_causes;
    uint64_t longest_delay;
    uint64_t overtakes; /* messages delivered after a later one of their stream */
    GArray *events;     /* of struct pgm_event, with time_us counted from the start; may be NULL */

    /* As they were when the socket closed. */
    struct pgm_socket_stats stats;
    struct pgm_source_stats totals;
    GArray *receivers; /* of struct pgm_receiver_stats; sources only */
    uint64_t peak_window_bytes;
};

/* What went onto the wire. Bytes include IP headers. */
typedef struct traffic {
    uint64_t packets;
    uint64_t bytes;
    uint64_t first_time;
    uint64_t last_time;
} traffic;

struct run {
    const scenario *plan;
    sim_world *world;
    witness *witness; /* NULL unless the run is to be judged */
    meter *meter;     /* NULL unless it is to be measured */
    uint64_t sources_done;
    node *sources;
    node *receivers;
    GPtrArray *streams;
    GHashTable *stream_by_tsi;
    GPtrArray *injections;
    uint64_t active_until; /* the latest progress, or the end of a planned pause */
    uint64_t quiet_after;  /* all starts and faults are over */
    bool was_refused;      /* the options or the messages were not accepted */
    bool serves_replays;   /* some source does */
    bool asks_for_replays; /* some receiver does */

    traffic data, repairs, parity, naks, ncfs, spms, feedback;
    uint64_t requests; /* the sequence numbers in those NAKs */
    uint64_t packets_read;
    uint64_t delays[DELAY_BUCKETS];
};

/* Builds the world, which a test may add filters to, but lets no time pass. `plan` outlives it. */
run *run_new(const scenario *plan);

/* Runs until the sources have closed and the receivers are owed nothing. Returns NULL, or what
 * went wrong, which lasts until run_free(). */
const char *run_to_end(run *self);
void run_free(run *self);

/* The time within which this share of deliveries came, up to 3% high. */
uint64_t run_delivery_time(const run *self, double share);
uint64_t run_shared_losses(const run *self);

/* Payload bytes a second, from the first message sent to the last that this receiver got. */
double run_goodput(const node *receiver);

/* The library's name for one PGM_LOSS_* bit, such as "out-of-window". */
const char *run_cause_name(uint32_t bit);

/* The node with this address, or NULL. */
const node *run_find_node(const run *self, const char *address);

/* For the programs. */
void source_start(node *self);
void receiver_start(node *self);
void receiver_stop(node *self);
bool node_open(node *self, pgm_config *config);
void node_close(node *self, bool flush);
void node_record_event(node *self, struct pgm_event event);
void node_take_statistics(node *self);
ledger_stream *run_find_stream(run *self, const pgm_tsi_t *tsi);
void run_count_delivery(run *self, uint64_t delay);
void run_stay_active(run *self, uint64_t until);
void run_schedule_faults(run *self);
void node_wire(node *self);
void run_schedule_changes(run *self);
void run_end_tcp(run *self);

#endif
