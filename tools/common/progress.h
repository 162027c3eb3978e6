/* Standard error: a progress bar if it is a terminal, and lines that do not collide with it.
 * Any thread may call these. */
#ifndef PGMCAST_PROGRESS_H
#define PGMCAST_PROGRESS_H

#include "tool.h"

/* `data_fd` is where the stream is read or written: no bar is drawn over a terminal's data. */
void progress_init(bool quiet, int data_fd);

/* Starts the clock. `total` is UINT64_MAX if it is not known. */
void progress_start(uint64_t total);
void progress_set_total(uint64_t total);

/* Redraws, a few times a second at most. */
void progress_update(uint64_t done);

/* Stops the clock and removes the bar. */
void progress_stop(void);

/* Reports "VERB 1.00 MB in 2.00 s (4.00 Mbit/s), 12 packets repaired", unless quiet. */
void progress_summarise(const char *verb, uint64_t bytes, uint64_t repairs);

/* News, which --quiet leaves out, and trouble, which it does not. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void complain(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Complains of a disagreement about keys or clocks, each kind once. Returns whether there has been
 * any. */
bool explain_mismatch(struct pgm_sock_t *sock);

#endif
