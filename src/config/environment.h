/* PGM_OPTIONS. Each function returns NULL, or a message to g_free(). */
#ifndef PGM_CONFIG_ENVIRONMENT_H
#define PGM_CONFIG_ENVIRONMENT_H

#include "config/config.h"

/* Lays the variable over what the program has set. */
char *pgm_config_apply_environment(pgm_config *config);

/* Names the variable in front of `problem`, and prints that if the socket has the habit. */
char *pgm_config_blame_environment(const pgm_config *config, const char *problem);

#endif
