#include "api/libpgm/habits.h"
#include "base/log.h"
#include "config/config.h"
#include "os/key_file.h"
#include "os/network_string.h"

#include <glib.h>
#include <pgm/ext.h>

static bool check_environment(pgm_error_t **error)
{
    pgm_config config;
    if (!pgm_config_check_environment(&pgm_libpgm_habits, &config, error))
        return false;
    if (config.key_file[0] == '\0')
        return true;
    pgm_key_file *file = pgm_key_file_open(config.key_file, PGM_ERROR_DOMAIN_IF, error);
    const bool is_usable = file != NULL;
    if (!is_usable)
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "PGM_OPTIONS: %s", pgm_last_error());
    pgm_key_file_close(file);
    return is_usable;
}

bool pgm_getaddrinfo(const char *text, const struct pgm_addrinfo_t *hints,
                     struct pgm_addrinfo_t **result, pgm_error_t **error)
{
    /* Here, because this is the failure that libzmq turns into an error and not an abort. */
    return check_environment(error) &&
           pgm_read_network(text, hints ? hints->ai_family : AF_UNSPEC, result, error);
}

void pgm_freeaddrinfo(struct pgm_addrinfo_t *info)
{
    g_free(info);
}
