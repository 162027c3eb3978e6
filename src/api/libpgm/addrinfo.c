#include "api/libpgm/habits.h"
#include "config/config.h"
#include "os/network_string.h"

#include <glib.h>

bool pgm_getaddrinfo(const char *text, const struct pgm_addrinfo_t *hints,
                     struct pgm_addrinfo_t **result, pgm_error_t **error)
{
    /* Here, because this is the failure that libzmq turns into an error and not an abort. */
    return pgm_config_check_environment(&pgm_libpgm_habits, error) &&
           pgm_read_network(text, hints ? hints->ai_family : AF_UNSPEC, result, error);
}

void pgm_freeaddrinfo(struct pgm_addrinfo_t *info)
{
    g_free(info);
}
