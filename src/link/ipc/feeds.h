/* The sources that a reader is connected to, and the reading of their rings. */
#ifndef PGM_LINK_IPC_FEEDS_H
#define PGM_LINK_IPC_FEEDS_H

#include "link/ipc/hub.h"

typedef struct pgm_ipc_feed pgm_ipc_feed;

typedef struct pgm_ipc_feeds {
    pgm_ipc_hub *hub;
    pgm_ipc_feed *first;
    pgm_ipc_feed *next_to_read; /* NULL: the first */
    unsigned count;
    uint64_t since;    /* what was sent earlier is not for this reader */
    bool has_vacancy;  /* a source has left its seat; the owner clears this */
    int warned_reason; /* an errno */
} pgm_ipc_feeds;

/* Takes a connection to a source that is trusted. `seat` is PGM_IPC_SEATS if it is not known. */
void pgm_ipc_feeds_add(pgm_ipc_feeds *feeds, int connection, unsigned seat);
bool pgm_ipc_feeds_have_seat(const pgm_ipc_feeds *feeds, unsigned seat);
void pgm_ipc_feeds_close(pgm_ipc_feeds *feeds);

/* In a forked child: closes their descriptors, and does nothing else. */
void pgm_ipc_feeds_disown(pgm_ipc_feeds *feeds);

/* Fills the hub's batch from each ring in turn. A source that has left departs once its ring is
 * read. Returns true if there is more. */
bool pgm_ipc_feeds_read(pgm_ipc_feeds *feeds);
bool pgm_ipc_feeds_have_more(const pgm_ipc_feeds *feeds);

/* Whether sources are to make the hub's set readable with their next packet. */
void pgm_ipc_feeds_want_waking(pgm_ipc_feeds *feeds, bool wants);

/* A source that is gone, or that does not read its requests, loses it. */
void pgm_ipc_feeds_send(pgm_ipc_feeds *feeds, const pgm_outgoing *packet);

/* Logs why a source cannot be read, unless that was also the last reason. */
void pgm_ipc_feeds_warn(pgm_ipc_feeds *feeds, int reason);

#endif
