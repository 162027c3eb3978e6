/* Who is calling. libzmq hides its sockets from its program, and has needs of its own. */
#ifndef PGM_API_LIBPGM_CALLER_H
#define PGM_API_LIBPGM_CALLER_H

#include <stdbool.h>

/* Whether this code is in a shared library named libzmq, with any suffix, or the calling thread is
 * one of libzmq's. That a process has loaded libzmq says nothing: it may have sockets of its own.
 */
bool pgm_is_in_libzmq(const void *code);

#endif
