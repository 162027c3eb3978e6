/* The host's network interfaces. */
#ifndef PGM_IF_H
#define PGM_IF_H

#include <pgm/types.h>

PGM_BEGIN_DECLS

/* Gives the log handler one line for each address of each interface; with no handler, prints them
 * to standard output. Never blocks; any thread. */
void pgm_if_print_all(void);

PGM_END_DECLS

#endif
