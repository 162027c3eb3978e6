/* Who is served by unicast: what `unicast`, `to`, `from` and `subscribers` make of each other. */
#ifndef PGM_CONFIG_UNICAST_H
#define PGM_CONFIG_UNICAST_H

#include "config/config.h"

/* A step of pgm_config_finish(). Returns NULL, or a reason to g_free(). */
char *pgm_config_choose_unicast(pgm_config *config);

#endif
