/* Where a receiver starts, and the other options of catching up. */
#ifndef PGM_CONFIG_CATCHING_UP_H
#define PGM_CONFIG_CATCHING_UP_H

#include "config/config.h"

/* These two return NULL, or a reason to g_free(). The second is a step of pgm_config_finish(). */
char *pgm_config_set_join(pgm_config *config, const char *text);
char *pgm_config_choose_catching_up(pgm_config *config);

/* Why a receiver with these options cannot catch up, or NULL. */
const char *pgm_config_obstacle_to_catching_up(const pgm_config *config);

/* For g_free(). */
char *pgm_config_join_text(const pgm_config *config);

/* False where a journal is only welcome, so that a socket does without if it must. */
static inline bool pgm_config_needs_journal(const pgm_config *config)
{
    return config->cursor[0] != '\0' || config->join > PGM_JOIN_OLDEST;
}

#endif
