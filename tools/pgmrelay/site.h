/* What a relay's streams share. */
#ifndef PGMRELAY_SITE_H
#define PGMRELAY_SITE_H

#include "host.h"
#include "plan.h"

typedef struct relay_site {
    relay_host *host;
    relay_plan *plan;
    pgm_sock_t *input;
    GHashTable *owners; /* of each other socket, its stream */
    GQueue streams;     /* in the order that they were met */
} relay_site;

void site_say(const relay_site *site, bool is_trouble, const char *format, ...) G_GNUC_PRINTF(3, 4);

#endif
