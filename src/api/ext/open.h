/* pgm_open() in two steps, for programs of ours that adjust a configuration in between. */
#ifndef PGM_API_EXT_OPEN_H
#define PGM_API_EXT_OPEN_H

#include "config/endpoint.h"

/* Takes what pgm_endpoint_read() gave. */
pgm_sock_t *pgm_open_configured(const pgm_endpoint *endpoint, const pgm_config *config,
                                pgm_error_t **error);

#endif
