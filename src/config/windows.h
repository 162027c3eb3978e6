/* The sizes of windows, which keys and libpgm's options both give, and the options that a libpgm
 * program must set. Both are steps of pgm_config_finish(), and return NULL or a reason to g_free().
 */
#ifndef PGM_CONFIG_WINDOWS_H
#define PGM_CONFIG_WINDOWS_H

#include "config/config.h"

char *pgm_config_check_required(pgm_config *config);
char *pgm_config_size_windows(pgm_config *config);

#endif
