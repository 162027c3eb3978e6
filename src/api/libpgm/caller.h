/* Who is calling. libzmq hides its sockets from its program, and has needs of its own. */
#ifndef PGM_API_LIBPGM_CALLER_H
#define PGM_API_LIBPGM_CALLER_H

#include <stdbool.h>

/* Whether this code is in a shared library named libzmq, with any suffix. Any thread. */
bool pgm_is_in_libzmq(const void *code);

#endif
