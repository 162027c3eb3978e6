/* How long data stays in the transmit window: within its limits of size and age, but always until
 * it is sent, read by all who are waited for, and covered by its proactive parity. */
#ifndef PGM_PROTOCOL_SEND_RETENTION_H
#define PGM_PROTOCOL_SEND_RETENTION_H

#include <stdint.h>

typedef struct pgm_source pgm_source;

/* The oldest packet that the window must not drop. */
uint64_t pgm_source_keep_from(const pgm_source *source);

/* Drops what need not stay, and updates the window's gauges. */
void pgm_source_trim(pgm_source *source);

/* Lets a window of no given size grow with the path that congestion control has found. */
void pgm_source_fit_window(pgm_source *source);

#endif
