/* Parity packets (RFC 3208, appendix A), proactive and on demand.
 * Each is built whole, in a block from the window's trash stack, and waits until it is sent. */
#ifndef PGM_PROTOCOL_SEND_PARITY_H
#define PGM_PROTOCOL_SEND_PARITY_H

#include "base/chain.h"
#include <stdint.h>

typedef struct pgm_source pgm_source;

/* A parity packet, built and waiting to be sent. */
typedef struct pgm_parity {
    pgm_node link;
    uint64_t after; /* follows the data below this number */
    size_t block_size;
    uint8_t *start;
    uint16_t length;
    uint8_t room[];
} pgm_parity;

typedef struct pgm_proactive_parity {
    pgm_node waiting;
    uint64_t protected_end; /* data below this has had its parity */
    uint64_t credit;        /* with fec=auto: packets of data that have yet to draw parity */
} pgm_proactive_parity;

/* Makes the next on-demand parity of a whole group, for the caller to discard. NULL if the group
 * has left the window, if fec=auto has none for it, or when out of memory. */
pgm_parity *pgm_parity_for_repair(pgm_source *source, uint64_t first);

/* Queues proactive parity for the newest group, as far as it is filled. */
void pgm_parity_protect(pgm_source *source);

/* When the newest group stops waiting to be filled. */
uint64_t pgm_parity_deadline(const pgm_source *source);

/* Also takes it off the queue, if it waits there. */
void pgm_parity_discard(pgm_source *source, pgm_parity *parity);
void pgm_parity_drop_waiting(pgm_source *source);

#endif
