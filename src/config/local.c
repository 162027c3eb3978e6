#include "config/local.h"

#include "config/paths.h"
#include "config/text.h"

#include <pgm/event.h>

/* Repairs go into the ring that all readers share, so faster ones would overtake those too. */
#define REPAIR_RATE UINT64_C(500000000)

/* A ring cannot lose its last packet, so one late heartbeat will do, and it wakes every reader. */
#define DEFAULTS                                                            \
    "rate=unlimited&mtu=8KiB&bundle=on&heartbeat=50ms&first-backoff=200us&" \
    "spmr-backoff=200us"

bool pgm_local_name_is_path(const char *name)
{
    return strchr(name, '/') != NULL;
}

char *pgm_check_local_name(const char *name, bool takes_placeholders)
{
    const bool is_path = pgm_local_name_is_path(name);
    const size_t longest = is_path ? PGM_IPC_LONGEST_PATH : PGM_IPC_LONGEST_NAME;
    g_autofree char *filled =
        takes_placeholders ? pgm_fill_placeholders(name, &(pgm_addr){ 0 }, 0) : g_strdup(name);
    if (name[0] == '\0')
        return g_strdup("the name is missing, as in ipc://prices or ipc:///run/feeds/prices");
    if (strlen(name) > longest)
        return g_strdup_printf("the %s has more than %zu bytes", is_path ? "path" : "name",
                               longest);
    if (strpbrk(filled, "{}") != NULL)
        return g_strdup("the placeholders are {group} and {port}, and only `ipc` takes them");
    if (g_str_has_suffix(name, "/"))
        return g_strdup("a path ends in the name of the socket file, and a name has no /");
    for (const char *at = filled; *at != '\0'; at++) {
        if (is_path ? g_ascii_iscntrl(*at) : !g_ascii_isalnum(*at) && !strchr("-_.:", *at))
            return g_strdup_printf("%s is not a name: write letters, digits and - _ . : or a path "
                                   "with a / in it",
                                   pgm_quote(name).text);
    }
    return NULL;
}

char *pgm_config_local_name(const pgm_config *config, const pgm_addr *group, uint16_t port)
{
    return pgm_config_is_local(config) ? g_strdup(config->local_name)
                                       : pgm_fill_placeholders(config->ipc, group, port);
}

/* PGM_OPTIONS reaches sockets that an option was not meant for, so only the program is refused. */
static bool put_aside(pgm_config *config, int number, const char *harmless)
{
    const pgm_option *option = pgm_option_numbered(number);
    g_autofree char *value = pgm_option_text(config, option);
    if (strcmp(value, harmless) == 0)
        return true;
    if (pgm_config_origin(config, number) == PGM_FROM_KEY)
        return false;
    g_free(pgm_option_set_text(config, option, harmless, PGM_FROM_DEFAULT));
    return true;
}

static char *refuse_network_options(pgm_config *config)
{
    static const struct {
        int number;
        const char *harmless;
    } options[] = {
        { PGM_SO_REDUNDANT, "none" }, { PGM_SO_UNICAST, "off" },   { PGM_SO_TO, "none" },
        { PGM_SO_FROM, "none" },      { PGM_SO_SUBSCRIBERS, "0" }, { PGM_SO_SOURCE, "none" },
        { PGM_SO_BLOCK, "none" },     { PGM_SO_IPC, "none" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (!put_aside(config, options[i].number, options[i].harmless))
            return g_strdup_printf("`%s` is for a socket on a network, and ipc:// has none; to "
                                   "serve both, add ipc=NAME to an epgm:// source",
                                   pgm_option_numbered(options[i].number)->name);
    }
    return NULL;
}

char *pgm_config_choose_local(pgm_config *config)
{
    if (!pgm_config_is_local(config))
        return NULL;
    char *problem = refuse_network_options(config);
    return problem ? problem
                   : pgm_config_apply(config, DEFAULTS, PGM_FROM_DEFAULT, PGM_FROM_DEFAULT);
}

char *pgm_config_size_local(pgm_config *config)
{
    if ((config->ipc_size & (config->ipc_size - 1)) != 0)
        return g_strdup("ipc-size must be a power of two, such as 8MiB or 64MiB");
    if (!pgm_config_is_local(config))
        return NULL;
    if (config->repair_rate == 0 &&
        pgm_config_origin(config, PGM_SO_REPAIR_RATE) == PGM_FROM_DEFAULT)
        config->repair_rate = REPAIR_RATE;
    /* A source waits once its window is unread, and so never overtakes a reader in the ring. */
    if (config->flow && pgm_config_origin(config, PGM_SO_WINDOW) == PGM_FROM_DEFAULT)
        config->txw_bytes = config->ipc_size / 2;
    return NULL;
}
