#include "config/journal.h"

#include "config/paths.h"
#include "config/values.h"

#define LEAST_RETAINED_BYTES UINT64_C(1000000)
#define LEAST_RETAINED_TIME UINT64_C(1000000)
#define MOST_RETAINED_TIME (100 * (uint64_t)PGM_MAX_TIME)

static bool is_word(const char *text, const char *word)
{
    return g_ascii_strcasecmp(text, word) == 0;
}

/* One of the two limits, which must still be 0. */
static const char *read_limit(const char *text, uint64_t *bytes, uint64_t *time)
{
    uint64_t value;
    const size_t length = strlen(text);
    if (length > 0 && g_ascii_isdigit(text[length - 1]) && pgm_parse_size(text, &value) == NULL)
        return "give the number a unit, as in 10GB or 24h";
    if (g_str_has_suffix(text, "m") && pgm_parse_size(text, &value) == NULL)
        return "m could be minutes or megabytes; write it as in 30min or 30MB";
    const bool is_size = pgm_parse_size(text, &value) == NULL;
    if (!is_size && pgm_parse_time(text, &value) != NULL)
        return "write a size such as 10GB, an age such as 24h or 7d, both with a comma between, or "
               "all";
    if (is_size && value < LEAST_RETAINED_BYTES)
        return "write a size of at least 1MB";
    if (!is_size && (value < LEAST_RETAINED_TIME || value > MOST_RETAINED_TIME))
        return "write an age from a second to 100 years";
    uint64_t *limit = is_size ? bytes : time;
    if (*limit > 0)
        return "write at most one size and one age";
    *limit = value;
    return NULL;
}

char *pgm_config_set_retain(pgm_config *config, const char *text)
{
    uint64_t bytes = 0;
    uint64_t time = 0;
    if (g_regex_match_simple("^\\d+,\\d", text, G_REGEX_RAW, 0))
        return g_strdup(
            "write the number with no separators, and a point for decimals, as in 1.5GB");
    if (!is_word(text, "all") && !is_word(text, "unlimited") && !is_word(text, "forever")) {
        g_auto(GStrv) limits = g_strsplit(text, ",", -1);
        for (char **limit = limits; *limit != NULL; limit++) {
            const char *problem = read_limit(g_strstrip(*limit), &bytes, &time);
            if (problem != NULL)
                return g_strdup(problem);
        }
    }
    config->retain_bytes = bytes;
    config->retain_time = time;
    return NULL;
}

char *pgm_config_retain_text(const pgm_config *config)
{
    if (config->retain_bytes == 0 && config->retain_time == 0)
        return g_strdup("all");
    return g_strconcat(config->retain_bytes ? pgm_format_size(config->retain_bytes).text : "",
                       config->retain_bytes && config->retain_time ? "," : "",
                       config->retain_time ? pgm_format_time(config->retain_time).text : "", NULL);
}

char *pgm_config_set_sync(pgm_config *config, const char *text)
{
    bool is_on = is_word(text, "always");
    uint64_t time = 0;
    /* A bare 0 is a time, and a bare 1 could be a second. */
    if (is_on || is_word(text, "never") || is_word(text, "none") ||
        (!g_ascii_isdigit(text[0]) && pgm_parse_flag(text, &is_on) == NULL))
        time = is_on ? 0 : UINT64_MAX;
    else if (pgm_parse_time(text, &time) != NULL || time > PGM_MAX_TIME)
        return g_strdup("write always, never, or a time with its unit, such as 100ms or 1s");
    config->sync = time;
    return NULL;
}

char *pgm_config_sync_text(const pgm_config *config)
{
    if (config->sync == 0 || config->sync == UINT64_MAX)
        return g_strdup(config->sync == 0 ? "always" : "never");
    return g_strdup(pgm_format_time(config->sync).text);
}

char *pgm_config_check_journal(pgm_config *config)
{
    if (!config->can_send)
        return NULL;
    /* PGM_OPTIONS reaches sockets that an option was not meant for. */
    if (config->journal[0] == '\0' && (pgm_config_origin(config, PGM_SO_RETAIN) == PGM_FROM_KEY ||
                                       pgm_config_origin(config, PGM_SO_SYNC) == PGM_FROM_KEY))
        return g_strdup("retain and sync are for a journal, so add journal=DIR");
    return NULL;
}

bool pgm_config_place_journal(pgm_config *config, const pgm_addr *group, uint16_t port,
                              bool is_on_host, pgm_error_t **error)
{
    g_autofree char *path = pgm_config_path(config, config->journal, group, port, is_on_host);
    if (strlen(path) >= sizeof config->journal) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                      "the journal's whole path has more than %zu bytes",
                      sizeof config->journal - 1);
        return false;
    }
    g_strlcpy(config->journal, path, sizeof config->journal);
    return true;
}
