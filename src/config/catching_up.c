#include "config/catching_up.h"

#include "config/moment.h"
#include "config/options.h"

#include <inttypes.h>

/* A sealed request for a replay over IPv6 fits, and so does a fragment beside its position. */
enum { LEAST_MTU = 256 };

static const char *const words[] = { "auto", "live", "oldest" };

/* Digits, perhaps in groups of three, and perhaps "@STREAM". */
static bool is_position(const char *text)
{
    return g_regex_match_simple("^\\+?(\\d+|\\d{1,3}([,_' ]\\d{3})+) *(@|$)", text, G_REGEX_RAW, 0);
}

static char *set_position(pgm_config *config, const char *text)
{
    const char *stream = strchr(text, '@');
    uint64_t position = 0;
    for (const char *at = text; *at != '\0' && at != stream; at++) {
        if (!g_ascii_isdigit(*at))
            continue;
        if (position > (uint64_t)(INT64_MAX - (*at - '0')) / 10)
            return g_strdup("a position is at most 2^63 - 1");
        position = position * 10 + (uint64_t)(*at - '0');
    }
    if (stream && !g_regex_match_simple("^@ *(0x)?[0-9a-f]{1,16}$", stream,
                                        G_REGEX_RAW | G_REGEX_CASELESS, 0))
        return g_strdup("after the @ comes the stream, in up to 16 hexadecimal digits");
    config->join = PGM_JOIN_POSITION;
    config->join_position = MAX(position, 1);
    config->join_stream = stream ? g_ascii_strtoull(stream + 1, NULL, 16) : 0;
    return NULL;
}

char *pgm_config_set_join(pgm_config *config, const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            config->join = (enum pgm_join)i;
            return NULL;
        }
    }
    if (is_position(text))
        return set_position(config, text);
    uint64_t moment = 0;
    const char *problem = pgm_parse_moment(text, (uint64_t)g_get_real_time(), &moment);
    if (problem != NULL && g_str_has_prefix(problem, "write "))
        return g_strconcat("write auto, live, oldest, a position, or ", problem + 6, NULL);
    if (problem != NULL)
        return g_strdup(problem);
    if (strlen(text) >= sizeof config->join_time)
        return g_strdup_printf("write a time of at most %zu bytes", sizeof config->join_time - 1);
    config->join = PGM_JOIN_TIME;
    g_strlcpy(config->join_time, text, sizeof config->join_time);
    return NULL;
}

char *pgm_config_join_text(const pgm_config *config)
{
    if (config->join == PGM_JOIN_TIME)
        return g_strdup(config->join_time);
    if (config->join != PGM_JOIN_POSITION)
        return g_strdup(words[config->join]);
    return config->join_stream ? g_strdup_printf("%" PRIu64 "@%016" PRIx64, config->join_position,
                                                 config->join_stream)
                               : g_strdup_printf("%" PRIu64, config->join_position);
}

const char *pgm_config_obstacle_to_catching_up(const pgm_config *config)
{
    if (config->relay.id)
        return "a relay carries only what is live";
    if (config->passive)
        return "passive=on forbids asking a journal";
    if (config->order == PGM_ORDER_ARRIVAL)
        return "order=arrival gives up the order that positions rest on";
    if (config->max_age > 0)
        return "max-age drops what is old";
    if (config->budget > 0)
        return "a budget gives up what is late";
    if (config->mtu > 0 && config->mtu < LEAST_MTU)
        return "that needs an mtu of at least 256";
    return NULL;
}

static char *check_servers(const pgm_addr_list *servers)
{
    for (uint32_t i = 0; i < servers->count; i++) {
        if (servers->items[i].port == 0)
            return g_strdup("catch-up-from needs the catch-up-port of each host, as in "
                            "10.0.0.2:7600");
    }
    return NULL;
}

char *pgm_config_choose_catching_up(pgm_config *config)
{
    if (config->part != PGM_PART_OWN)
        return NULL;
    const bool needs_journal = config->can_receive && pgm_config_needs_journal(config);
    config->catches_up =
        (needs_journal || (config->can_receive && config->join == PGM_JOIN_OLDEST)) &&
        pgm_config_obstacle_to_catching_up(config) == NULL;
    if (needs_journal && !config->catches_up)
        return g_strdup_printf("%s is for getting every message, but %s",
                               config->cursor[0] != '\0' ? "cursor" : "join at a position or time",
                               pgm_config_obstacle_to_catching_up(config));
    if (config->catch_up_journal[0] != '\0' && config->passive && config->catch_up_receivers > 0)
        return g_strdup("catch-up-journal answers other receivers, and passive=on forbids that");
    return check_servers(&config->catch_up_from);
}
