/* Defaults, and lists of the form "key=value&key=value". */
#include "config/options.h"
#include "config/text.h"

void pgm_config_init(pgm_config *config, const pgm_habits *habits)
{
    memset(config, 0, sizeof *config);
    if (habits != NULL)
        config->habits = *habits;
    const bool is_classic = config->habits.starts_from_libpgm_values;
    config->can_send = true;
    config->can_receive = true;
    config->reports_congestion = !is_classic;
    config->unicast_port = 3055;
    config->multicast_port = 3056;
    config->txw_packets = PGM_SEND_WINDOW_PACKETS;
    config->txw_bytes = PGM_SEND_WINDOW_BYTES;
    config->rxw_packets = PGM_RECEIVE_WINDOW_PACKETS;
    config->rxw_bytes = PGM_RECEIVE_WINDOW_BYTES;

    for (size_t i = 0; i < PGM_OPTION_COUNT; i++) {
        const pgm_option *option = &pgm_options[i];
        const char *initial = is_classic && option->classic_initial != NULL
                                  ? option->classic_initial
                                  : option->initial;
        if (initial != NULL)
            g_free(pgm_option_set_text(config, option, initial, PGM_FROM_DEFAULT));
    }
}

static const pgm_option *option_named(const char *name)
{
    for (size_t i = 0; i < PGM_OPTION_COUNT; i++) {
        if (strcmp(pgm_options[i].name, name) == 0)
            return &pgm_options[i];
    }
    return NULL;
}

/* What other transports call our options. */
static const char *usual_name(const char *name)
{
    static const char *const pairs[][2] = {
        { "hops", "ttl" },
        { "tos", "dscp" },
        { "bandwidth", "rate" },
        { "speed", "rate" },
        { "loss", "drop" },
        { "sndbuf", "send-buffer" },
        { "rcvbuf", "receive-buffer" },
        { "pgmcc", "congestion" },
        { "key", "key-file" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        if (strcmp(pairs[i][0], name) == 0)
            return pairs[i][1];
    }
    return NULL;
}

static const char *nearest_name(const char *name)
{
    const char *nearest = usual_name(name);
    unsigned best = nearest != NULL ? 0 : strlen(name) > 4 ? 3 : 2;
    for (size_t i = 0; i < PGM_OPTION_COUNT; i++) {
        const char *known = pgm_options[i].name;
        unsigned distance = pgm_edit_distance(name, known);
        if (g_str_has_prefix(name, known) || g_str_has_suffix(name, known))
            distance = MIN(distance, 2);
        if (distance < best) {
            best = distance;
            nearest = known;
        }
    }
    return nearest;
}

static char *unknown_option(const char *typed, const char *name)
{
    const char *nearest = nearest_name(name);
    if (strpbrk(typed, " :;,?") != NULL)
        return g_strdup_printf("%s is not an option: write key=value, with & between options",
                               pgm_quote(typed).text);
    if (nearest != NULL)
        return g_strdup_printf("unknown option %s: did you mean %s?", pgm_quote(typed).text,
                               nearest);
    return g_strdup_printf("unknown option %s: pgmcast-options(7) lists them all",
                           pgm_quote(typed).text);
}

static char *apply_pair(pgm_config *config, const char *pair, pgm_origin origin,
                        pgm_origin replaces)
{
    g_auto(GStrv) parts = g_strsplit(pair, "=", 2);
    const char *typed = g_strstrip(parts[0]);
    const char *value = parts[1];
    g_autofree char *name = g_strdelimit(g_ascii_strdown(typed, -1), "_", '-');
    const pgm_option *option = option_named(name);
    if (option == NULL)
        return unknown_option(typed[0] != '\0' ? typed : pair, name);
    if (value != NULL && strchr(value, '=') != NULL)
        return g_strdup_printf("bad option %s: put & between options", pgm_quote(pair).text);
    if (pgm_config_origin(config, option->number) > replaces)
        return NULL;

    if (value == NULL)
        value = option->type == PGM_TYPE_FLAG ? "on" : "";
    g_autofree char *problem = pgm_option_set_text(config, option, value, origin);
    if (problem == NULL)
        return NULL;
    return g_strdup_printf("bad option %s: %s", pgm_quote(pair).text, problem);
}

char *pgm_config_apply(pgm_config *config, const char *options, pgm_origin origin,
                       pgm_origin replaces)
{
    g_autofree char *tidy = pgm_tidy(options);
    g_auto(GStrv) pairs = g_strsplit(tidy + (tidy[0] == '?'), "&", -1);
    char *problem = NULL;
    for (char **pair = pairs; *pair != NULL && problem == NULL; pair++) {
        if (g_strstrip(*pair)[0] != '\0')
            problem = apply_pair(config, *pair, origin, replaces);
    }
    return problem;
}

bool pgm_config_may_name_keys(const char *options)
{
    g_autofree char *tidy = pgm_tidy(options);
    g_auto(GStrv) pairs = g_strsplit(tidy + (tidy[0] == '?'), "&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        if (g_strstrip(*pair)[0] == '\0')
            continue;
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 3);
        g_autofree char *name = g_strdelimit(g_ascii_strdown(g_strstrip(parts[0]), -1), "_", '-');
        const pgm_option *option = option_named(name);
        if (option == NULL || option->number == PGM_SO_KEY_FILE || g_strv_length(parts) > 2)
            return true;
    }
    return false;
}

bool pgm_config_parse(pgm_config *config, const char *options, pgm_error_t **error)
{
    pgm_config changed = *config;
    g_autofree char *problem = pgm_config_apply(&changed, options, PGM_FROM_KEY, PGM_FROM_KEY);
    if (problem != NULL) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_INVAL, "%s", problem);
        return false;
    }
    *config = changed;
    return true;
}
