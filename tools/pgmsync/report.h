/* What a sender tells its user. */
#ifndef PGMSYNC_REPORT_H
#define PGMSYNC_REPORT_H

#include "disk/tree.h"
#include "logic/campaign.h"
#include "pgmsync.h"

/* On standard error, before the transfer. */
void report_offer(const struct tree *tree, unsigned expected);

/* On standard output, as text or JSON: what would be offered, and how each host ended. */
void report_listing(const struct request *request, const struct tree *tree);
void report_campaign(const struct request *request, const struct tree *tree,
                     const struct campaign *campaign, pgm_sock_t *sock, uint64_t took_us,
                     bool is_whole);

#endif
