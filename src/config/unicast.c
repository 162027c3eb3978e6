#include "config/unicast.h"

#include "config/environment.h"
#include "config/options.h"

enum { DEFAULT_SUBSCRIBERS = 64 };

static char *refuse_redundant(void)
{
    return g_strdup("redundant sends multicast on two interfaces, so it cannot go with unicast, "
                    "to, from or subscribers");
}

/* The unicast receivers of a socket that multicasts. */
static char *choose_guests(pgm_config *config)
{
    if (config->from.count > 0)
        return g_strdup("from falls back to unicast, but unicast is off; to hear only the "
                        "multicast of that host, name it with source");
    if (!config->can_send) {
        config->to.count = config->max_subscribers = 0;
        return NULL;
    }
    const bool is_asked_for = config->to.count > 0 || config->max_subscribers > 0;
    if (is_asked_for && config->redundant[0] != '\0')
        return refuse_redundant();
    if (is_asked_for && config->ttl == 0)
        return g_strdup(
            "ttl=0 keeps a stream on this host, so it cannot go with to or subscribers");
    if (!pgm_config_is_set(config, PGM_SO_SUBSCRIBERS) && config->redundant[0] == '\0' &&
        config->ttl > 0 && !config->habits.takes_no_subscribers && !pgm_config_is_local(config))
        config->max_subscribers = DEFAULT_SUBSCRIBERS;
    return NULL;
}

/* In a process that only subscribes, these keys are right, so libzmq cannot be stopped earlier. */
static char *refuse_lonely_source(const pgm_config *config)
{
    g_autofree char *problem =
        g_strdup("with subscribers=0 a unicast source needs receivers, as in to=10.0.0.2");
    if (!config->habits.serves_libzmq)
        return g_steal_pointer(&problem);
    g_free(pgm_config_blame_environment(config, problem));
    return NULL;
}

char *pgm_config_choose_unicast(pgm_config *config)
{
    /* A bind that is tried again finds the values that the last one chose. */
    if (!pgm_config_is_set(config, PGM_SO_SUBSCRIBERS))
        config->max_subscribers = 0;
    if (!pgm_config_is_set(config, PGM_SO_UNICAST))
        config->unicast =
            config->to.count > 0 || config->from.count > 0 || config->max_subscribers > 0;
    config->tries_multicast =
        config->from.count > 0 && !config->can_send && !pgm_config_is_set(config, PGM_SO_UNICAST);
    if (!config->unicast)
        return choose_guests(config);
    if (config->redundant[0] != '\0')
        return refuse_redundant();
    if (config->can_send && config->to.count == 0 && !pgm_config_is_set(config, PGM_SO_SUBSCRIBERS))
        config->max_subscribers = DEFAULT_SUBSCRIBERS;
    return !config->can_receive && config->to.count == 0 && config->max_subscribers == 0
               ? refuse_lonely_source(config)
               : NULL;
}
