/* One replay: a unicast source under flow and congestion control, which is fed from a journal and
 * borrows its server's link. It runs from a position to the journal's next hole, or its end. */
#ifndef PGM_ENGINE_REPLAY_H
#define PGM_ENGINE_REPLAY_H

#include "engine/sock.h"
#include "journal/reader.h"

enum { PGM_REPLAY_RECORDS = 256 };

typedef struct pgm_replay {
    pgm_node in_server;
    pgm_sock_t *server;
    pgm_sock_t *sock;
    pgm_addr receiver;
    uint64_t ticket;
    uint64_t heard_at; /* or when it began */
    bool is_heard;
    bool follows; /* it waits at the journal's end for more */

    pgm_journal_reader *reader;
    pgm_record records[PGM_REPLAY_RECORDS];
    struct pgm_iovec messages[PGM_REPLAY_RECORDS];
    size_t count;
    size_t done;
    size_t alike_end; /* the records before this are messages with one topic */
    uint64_t feed_at;
    uint64_t idle_time;
    uint64_t bundle_time_ns;

    /* What stands in for the outside */
    pgm_world world;
    pgm_poller poller;
    pgm_link_factory factory;
    pgm_link link;
} pgm_replay;

/* Takes over the reader. NULL when out of memory. */
pgm_replay *pgm_replay_new(pgm_sock_t *server, pgm_journal_reader *reader,
                           const pgm_catch_up *request, const pgm_addr *receiver);

/* Tells the receiver, if it has not had the end. */
void pgm_replay_free(pgm_replay *replay);

/* Returns whether the packet shows that the receiver has got further. */
bool pgm_replay_take(pgm_replay *replay, const uint8_t *bytes, size_t length,
                     const pgm_incoming *origin);

/* Sends what `rate` and the receiver allow, but not so much that others wait long. False once the
 * replay is over. */
bool pgm_replay_run(pgm_replay *replay, pgm_bucket *rate);
uint64_t pgm_replay_deadline(const pgm_replay *replay);

/* Says in the log where the record that the reader has just given is damaged. */
void pgm_log_damage(const pgm_journal_reader *reader, const pgm_record *record);

#endif
