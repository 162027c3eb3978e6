/* The same host: names for ipc:// and `ipc`, and what a socket that has no network starts from. */
#ifndef PGM_CONFIG_LOCAL_H
#define PGM_CONFIG_LOCAL_H

#include "config/options.h"

/* A path leads to a socket file, and any other name to none. */
bool pgm_local_name_is_path(const char *name);

/* These three return NULL, or a reason to g_free(). */

char *pgm_check_local_name(const char *name, bool takes_placeholders);

/* Two steps of pgm_config_finish(): before rates and congestion control are chosen, and after. */
char *pgm_config_choose_local(pgm_config *config);
char *pgm_config_size_local(pgm_config *config);

/* The endpoint's name, or that of `ipc` with its placeholders filled. Free it with g_free(). */
char *pgm_config_local_name(const pgm_config *config, const pgm_addr *group, uint16_t port);

#endif
