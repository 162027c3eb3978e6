/* The names of folders, files and rings in options, in which {group} and {port} stand for a
 * socket's. Each result is for g_free(). */
#ifndef PGM_CONFIG_PATHS_H
#define PGM_CONFIG_PATHS_H

#include "config/config.h"

char *pgm_fill_placeholders(const char *text, const pgm_addr *group, uint16_t port);

/* A step of pgm_config_finish(), for `journal`, `cursor` and `catch-up-journal`. */
char *pgm_config_check_paths(pgm_config *config);

/* The program may change its folder before a path is used again. A leading ~/ is the user's home,
 * because no shell expands it inside an endpoint. */
char *pgm_absolute_path(const char *path);

/* Where one of those three leads. Over ipc, {group} is the endpoint's name. On a host the result
 * is absolute. */
char *pgm_config_path(const pgm_config *config, const char *text, const pgm_addr *group,
                      uint16_t port, bool is_on_host);

#endif
