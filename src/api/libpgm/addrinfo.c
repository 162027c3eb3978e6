/* pgm_getaddrinfo(). It also checks PGM_OPTIONS, because this is the failure that libzmq turns into
 * an error and not an abort. */
#include "api/libpgm/caller.h"
#include "base/log.h"
#include "config/config.h"
#include "os/interfaces.h"
#include "os/key_file.h"
#include "os/network_string.h"

#include <glib.h>
#include <pgm/ext.h>

static bool check_key_file(const pgm_config *config, pgm_error_t **error)
{
    if (config->key_file[0] == '\0')
        return true;
    pgm_key_file *file = pgm_key_file_open(config->key_file, PGM_ERROR_DOMAIN_IF, error);
    const bool is_usable = file != NULL;
    pgm_key_file_close(file);
    return is_usable;
}

static bool check_sources(const pgm_config *config, int family)
{
    for (uint32_t i = 0; i < config->sources.count; i++) {
        if (config->sources.items[i].family != family)
            return pgm_fail("the addresses in source must be of the group's IP version");
    }
    return true;
}

static bool check_second_path(const pgm_config *config, int family, uint32_t first)
{
    pgm_interface second;
    return config->redundant[0] == '\0' ||
           (pgm_interface_find(config->redundant, family, &second, NULL) &&
            (second.index != first ||
             pgm_fail("redundant=%s is the first interface again", config->redundant)));
}

static bool suits_network(const pgm_config *config, const struct pgm_addrinfo_t *network,
                          pgm_error_t **error)
{
    const struct pgm_group_source_req *send = network->ai_send_addrs;
    const int family = send->gsr_group.ss_family;
    return (check_sources(config, family) &&
            check_second_path(config, family, send->gsr_interface)) ||
           pgm_explain_failure(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL);
}

static bool blame_environment(void)
{
    pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "PGM_OPTIONS: %s", pgm_last_error());
    return false;
}

bool pgm_getaddrinfo(const char *text, const struct pgm_addrinfo_t *hints,
                     struct pgm_addrinfo_t **result, pgm_error_t **error)
{
    const pgm_habits habits = pgm_habits_of_caller(__builtin_return_address(0));
    pgm_config config;
    if (!pgm_config_check_environment(&habits, &config, error) ||
        !(check_key_file(&config, error) || blame_environment()) ||
        !pgm_read_network(text, hints ? hints->ai_family : AF_UNSPEC, result, error))
        return false;
    if (!habits.serves_libzmq || suits_network(&config, *result, error))
        return true;
    g_clear_pointer(result, g_free);
    return blame_environment();
}

void pgm_freeaddrinfo(struct pgm_addrinfo_t *info)
{
    g_free(info);
}
