/* The layout of exported statistics, which docs/monitoring.md describes for other readers.
 *
 * A header comes first and says where each table is and how long its records are. Later releases
 * may append fields to the header and to any record without a new version: a reader takes the
 * fields that it knows, and zero for those that are absent. */
#ifndef PGM_STATS_LAYOUT_H
#define PGM_STATS_LAYOUT_H

#include <pgm/stats.h>
#include <stdatomic.h>

#define PGM_STATS_FILE_NAME "pgmcast-stats"
#define PGM_STATS_MAGIC "PGMSTATS"

enum {
    PGM_STATS_VERSION = 1,
    PGM_STATS_ENDPOINT_SIZE = 256,
    PGM_STATS_OPTIONS_SIZE = 512,
    PGM_STATS_LOSS_LOG = 128,
    /* While its socket is open, a process holds a POSIX write lock on this one byte. Such a lock
     * is not inherited and ends with the process, so it tells the owner from a forked child. It
     * also shows in /proc/locks, which spares tools a walk over every descriptor of the host. */
    PGM_STATS_LOCK_BYTE = 0x50474d53
};

struct pgm_stats_table {
    uint64_t offset; /* from the start of the file */
    uint32_t stride; /* bytes an element; a multiple of 8, as is the offset */
    uint32_t capacity;
    _Atomic uint64_t used; /* elements ever written; the loss log wraps around */
};

/* Precedes each record in the tables of sources and receivers. */
struct pgm_stats_slot {
    uint64_t serial; /* 0 while free; otherwise never repeated by this socket */
    uint64_t next_free;
};

struct pgm_stats_header {
    char magic[8];
    uint32_t version;
    uint32_t header_size;
    _Atomic uint64_t generation; /* odd while the name or the set of records is changing */
    uint64_t opened_us;          /* wall clock; 0 until the socket has a name */
    uint64_t roles;
    pgm_tsi_t tsi;
    char endpoint[PGM_STATS_ENDPOINT_SIZE];
    struct pgm_stats_table socket;    /* one struct pgm_socket_stats */
    struct pgm_stats_table departed;  /* one struct pgm_source_stats: counters of removed sources */
    struct pgm_stats_table sources;   /* slots with struct pgm_source_stats */
    struct pgm_stats_table receivers; /* slots with struct pgm_receiver_stats */
    struct pgm_stats_table losses;    /* a ring of struct pgm_event, whose oldest is never valid */
    /* "?key=value&key=value": the options in force that are not the defaults, but for those that
     * name hosts or interfaces. Empty, or past header_size, if the release does not tell. */
    char options[PGM_STATS_OPTIONS_SIZE];
};

/* Adds a source to totals. Counts add up; of percentages and times the highest is kept, but
 * of the times since which something holds, the earliest. */
void pgm_stats_accumulate(struct pgm_source_stats *totals, const struct pgm_source_stats *source);

#endif
