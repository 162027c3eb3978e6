/* The option `topics`: prefixes with commas between, in which %XX stands for any byte. */
#ifndef PGM_CONFIG_TOPICS_H
#define PGM_CONFIG_TOPICS_H

#include "base/prefix_set.h"
#include "config/config.h"

/* Returns NULL, or a reason to g_free(). */
char *pgm_config_set_topics(pgm_config *config, const char *text);

/* Of a configuration that has topics. NULL when out of memory. */
pgm_prefix_set *pgm_config_topics(const pgm_config *config);

#endif
