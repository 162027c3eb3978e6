/* PGM_OPTIONS for libzmq, which asserts on what libpgm would do, and aborts if a bind fails. In
 * each call, `before` is the configuration without that variable. */
#ifndef PGM_CONFIG_LIBZMQ_H
#define PGM_CONFIG_LIBZMQ_H

#include "config/config.h"

/* Gives each key that would harm it its former value back, and says so once a process. */
void pgm_config_spare_libzmq(pgm_config *config, const pgm_config *before);

/* Returns NULL, or a reason to g_free(), as the two below do. */
typedef char *pgm_config_step(pgm_config *config);

/* Runs `derive`. Where it helps, leaves out keys that only set the speed, and says so. */
char *pgm_config_derive_for_libzmq(pgm_config *config, const pgm_config *before,
                                   pgm_config_step *derive);

/* Before there is a socket: why these keys suit neither role, or would make libzmq abort in one. */
char *pgm_config_foresee_libzmq(const pgm_config *config, const pgm_config *before,
                                pgm_config_step *derive);

#endif
