/* Options whose values are more than a number: choices, windows, FEC groups and lists. */
#ifndef PGM_CONFIG_COMPOUND_H
#define PGM_CONFIG_COMPOUND_H

#include "config/options.h"

/* As pgm_option_set_text(), for tidied text, and without noting an origin. */
char *pgm_compound_set(pgm_config *config, const pgm_option *option, const char *text);

/* As pgm_option_text() and pgm_option_range(). */
char *pgm_compound_text(const pgm_config *config, const pgm_option *option);
char *pgm_compound_range(const pgm_option *option);

/* Whether groups of this many packets can carry this many proactive parity packets. */
bool pgm_fec_is_valid(uint64_t group, uint64_t proactive);

#endif
