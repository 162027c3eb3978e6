/* The options of a source's journal. */
#ifndef PGM_CONFIG_JOURNAL_H
#define PGM_CONFIG_JOURNAL_H

#include "config/options.h"

/* As pgm_compound_set() and pgm_compound_text(). */
char *pgm_config_set_retain(pgm_config *config, const char *text);
char *pgm_config_set_sync(pgm_config *config, const char *text);
char *pgm_config_retain_text(const pgm_config *config);
char *pgm_config_sync_text(const pgm_config *config);

/* A step of pgm_config_finish(). Returns NULL, or a reason to g_free(). */
char *pgm_config_check_journal(pgm_config *config);

/* Replaces `journal` with what pgm_config_path() makes of it. */
bool pgm_config_place_journal(pgm_config *config, const pgm_addr *group, uint16_t port,
                              bool is_on_host, pgm_error_t **error);

#endif
