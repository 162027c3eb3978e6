/* Whether a sender's packets leave its host at all. */
#ifndef PGMCAT_OUTLET_H
#define PGMCAT_OUTLET_H

#include "pgmcat.h"

#include <pgm/ext.h>

/* Starts zeroed, but for the first two. */
struct outlet {
    pgm_sock_t *sock;
    const pgm_config *config;
    int64_t passed;
    uint64_t refused;
    int64_t refused_since; /* all that was sent since then; or 0 */
    int64_t flowed_at;     /* when a dead link last held nothing up */
};

/* Call it a few times a second, from one thread. Returns false, having said why, once there is no
 * use in waiting longer. `is_held_up`: there is data that waits to be sent. */
bool outlet_look(struct outlet *outlet, bool is_held_up);

/* At the end of a transfer, which may be over before the first look. */
void outlet_look_last(const struct outlet *outlet);

/* True, having said so, if this host's firewall has let nothing out. */
bool outlet_is_walled_in(const struct outlet *outlet);

#endif
