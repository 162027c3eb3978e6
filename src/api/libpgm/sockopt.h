/* The parts of pgm_setsockopt() and pgm_getsockopt(). The socket is entered, and a failure sets
 * pgm_last_error(). */
#ifndef PGM_API_LIBPGM_SOCKOPT_H
#define PGM_API_LIBPGM_SOCKOPT_H

#include "config/libpgm.h"
#include "engine/control.h"

bool pgm_sockopt_set_membership(pgm_sock_t *sock, const pgm_libpgm_option *option,
                                const void *value, socklen_t length);

bool pgm_sockopt_get_send_group(pgm_sock_t *sock, void *value, socklen_t length);

#endif
