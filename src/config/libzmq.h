/* The keys that PGM_OPTIONS may not set for libzmq, which asserts on what libpgm would do. */
#ifndef PGM_CONFIG_LIBZMQ_H
#define PGM_CONFIG_LIBZMQ_H

#include "config/config.h"

/* Gives each such key back the value that it has in `before`, and says so once a process. */
void pgm_config_spare_libzmq(pgm_config *config, const pgm_config *before);

#endif
