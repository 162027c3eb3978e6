/* Why a receiver got too little, as far as its counters show. Where they fit several causes, the
 * words say so. Each call complains. */
#ifndef PGMCAT_CAUSES_H
#define PGMCAT_CAUSES_H

#include "choice.h"

/* After --timeout. */
void explain_no_transfer(const struct choice *choice);

/* Why repairs did not come. Says nothing where the loss report is the whole story. */
void explain_loss(pgm_sock_t *sock, const struct pgm_event *loss);

void explain_gone(pgm_sock_t *sock);

#endif
