#include "config/environment.h"

#include "base/log.h"
#include "config/libzmq.h"
#include "config/options.h"

#include <stdlib.h>

/* A program with raised privileges ignores the variable, but not by sending in the clear. */
static char *check_ignored(const char *options)
{
    return pgm_config_may_name_keys(options)
               ? g_strdup("it names a key file or an unknown option, but a program that is setuid "
                          "or has file capabilities cannot trust its environment")
               : NULL;
}

char *pgm_config_blame_environment(const pgm_config *config, const char *problem)
{
    if (problem == NULL)
        return NULL;
    if (config->habits.prints_environment_mistakes)
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "PGM_OPTIONS: %s", problem);
    return g_strconcat("PGM_OPTIONS: ", problem, NULL);
}

char *pgm_config_apply_environment(pgm_config *config)
{
    const char *options = getenv("PGM_OPTIONS");
    if (options == NULL || config->part != PGM_PART_OWN)
        return NULL;
    const pgm_config before = *config;
    g_autofree char *problem =
        secure_getenv("PGM_OPTIONS") == NULL
            ? check_ignored(options)
            : pgm_config_apply(config, options, PGM_FROM_ENVIRONMENT, PGM_FROM_ENVIRONMENT);
    if (problem == NULL && config->habits.serves_libzmq)
        pgm_config_spare_libzmq(config, &before);
    return pgm_config_blame_environment(config, problem);
}
