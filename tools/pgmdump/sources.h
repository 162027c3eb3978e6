/* Everything that a capture says about each source, in bounded memory. */
#ifndef PGMDUMP_SOURCES_H
#define PGMDUMP_SOURCES_H

#include "copies.h"
#include "gaps.h"
#include "plot.h"

struct naker {
    pgm_addr address;
    uint64_t naks;
    uint64_t requested; /* packets, over all its NAKs and their lists */
};

struct source {
    uint64_t key;
    pgm_tsi_t tsi;
    uint16_t port;
    pgm_addr address; /* AF_UNSPEC until the source itself is heard */
    pgm_addr group;
    int64_t first_ns;
    int64_t last_ns;
    uint64_t packets[TYPE_COUNT]; /* parity data apart */
    uint64_t parity;
    uint64_t damaged;
    uint64_t restarts;
    uint64_t copies;    /* of its packets, on other interfaces or to other receivers */
    const char *ending; /* "FIN", "RST" or NULL */

    uint64_t bytes; /* the payload of original data */
    uint64_t first_bytes;
    int64_t first_data_ns;
    int64_t last_data_ns;
    uint64_t peak_bytes; /* in any PEAK_INTERVAL_NS */

    struct gaps gaps;
    struct durations answer_times; /* from the first NAK for a packet to its RDATA */
    int64_t longest_pause_ns;
    int64_t last_sent_ns;      /* by the source itself */
    uint64_t naks_while_alive; /* after which it sent something */
    uint64_t late_ncfs;        /* for packets that had left its window */
    uint32_t spm_sqn;          /* of the latest */
    uint64_t spms_missed;
    size_t largest_data; /* with its PGM header */
    GHashTable *nakers;
    struct plot *plot; /* or NULL */

    bool has_nonce;
    uint32_t nonce;
    int64_t interval;
    uint64_t interval_bytes;
    struct request *requests;
};

#define PEAK_INTERVAL_NS (NS_PER_SECOND / 10)

struct sources {
    GPtrArray *all; /* in order of appearance */
    GHashTable *by_key;
    struct copies *copies;
    int64_t end_ns;
    unsigned plots_left;
    unsigned nakers_left;
    uint64_t unowned_damaged;
    uint64_t untracked; /* packets of sources beyond the limit */
};

struct sources *sources_new(bool with_plots);
void sources_add(struct sources *sources, const struct record *record);

/* Call once, before reading the results. */
void sources_finish(struct sources *sources, int64_t end_ns);
void sources_free(struct sources *sources);

#endif
