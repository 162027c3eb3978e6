/* Starting and stopping the library. Any thread may make these calls. */
#ifndef PGM_ENGINE_H
#define PGM_ENGINE_H

#include <pgm/error.h>
#include <pgm/types.h>

PGM_BEGIN_DECLS

/* Call before pgm_socket(). Calls are counted: match each with pgm_shutdown(). Never blocks.
 * Fails, with an error of domain TIME, only if PGM_TIMER names no known clock. */
bool pgm_init(pgm_error_t **error);

/* True between the first pgm_init() and the last pgm_shutdown(). Never blocks. */
bool pgm_supported(void) PGM_GNUC_WARN_UNUSED_RESULT;

/* Undoes one pgm_init(); false if there is none to undo. The last one closes, without lingering,
 * and frees each socket from pgm_socket() that is still open, and blocks as pgm_close() does. */
bool pgm_shutdown(void);

/* Makes a root process user and group 65534, with no other groups, for good. Call it once raw
 * sockets are bound. Does nothing for other users. A failure is logged: check geteuid(). */
void pgm_drop_superuser(void);

PGM_END_DECLS

#endif
