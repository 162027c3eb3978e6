/* Who is calling. libzmq hides its sockets from its program, and has needs of its own. */
#ifndef PGM_API_LIBPGM_CALLER_H
#define PGM_API_LIBPGM_CALLER_H

#include "config/habits.h"

/* libzmq's, if this code is in a shared library named libzmq, with any suffix, or the calling
 * thread is one of libzmq's; else libpgm's. That a process has loaded libzmq says nothing: it may
 * have sockets of its own. */
pgm_habits pgm_habits_of_caller(const void *code);

#endif
