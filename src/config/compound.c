#include "config/compound.h"

#include "config/catching_up.h"
#include "config/journal.h"
#include "config/local.h"
#include "config/text.h"
#include "config/topics.h"
#include "config/values.h"

#include <netinet/in.h>

enum { MIN_WINDOW_BYTES = 16 << 10 };

static bool is_none(const char *text)
{
    return g_ascii_strcasecmp(text, "none") == 0 || g_ascii_strcasecmp(text, "off") == 0;
}

static char *expected(const pgm_option *option)
{
    g_autofree char *range = pgm_compound_range(option);
    return g_strconcat("write ", range, NULL);
}

/* The first name of each choice. */
static char **choice_names(const pgm_option *option)
{
    char **names = g_strsplit(option->syntax, "|", -1);
    for (char **name = names; *name != NULL; name++)
        (*name)[strcspn(*name, "=")] = '\0';
    return names;
}

static char *set_choice(pgm_config *config, const pgm_option *option, const char *text)
{
    g_autofree char *word = g_strdelimit(g_ascii_strdown(text, -1), "_ ", '-');
    const char *wanted = is_none(word) && option->number == PGM_SO_PROFILE ? "none" : word;
    bool flag;
    if (g_str_has_prefix(option->syntax, "off|") && pgm_parse_flag(text, &flag) == NULL)
        wanted = flag ? "on" : "off";

    g_auto(GStrv) choices = g_strsplit(option->syntax, "|", -1);
    for (int i = 0; choices[i] != NULL; i++) {
        g_auto(GStrv) synonyms = g_strsplit(choices[i], "=", -1);
        if (g_strv_contains((const char *const *)synonyms, wanted)) {
            pgm_option_store(config, option, i, pgm_config_origin(config, option->number));
            return NULL;
        }
    }
    return expected(option);
}

static bool read_packets(const char *text, uint64_t *packets)
{
    g_autofree char *number = g_ascii_strdown(text, -1);
    char *noun = strstr(number, "packet");
    if (noun != NULL && (strcmp(noun, "packet") == 0 || strcmp(noun, "packets") == 0))
        *noun = '\0';
    else if (!g_ascii_isdigit(number[strlen(number) - 1]))
        return false;
    return pgm_parse_count(number, packets) == NULL;
}

static char *set_window(pgm_window_size *window, const pgm_option *option, const char *text)
{
    pgm_window_size size = { 0 };
    if (read_packets(text, &size.packets)) {
        if (size.packets < 1 || size.packets > PGM_MAX_WINDOW_PACKETS)
            return g_strdup_printf("write 1 to %d packets", PGM_MAX_WINDOW_PACKETS);
    } else if (g_ascii_isalpha(text[strlen(text) - 1]) &&
               pgm_parse_count(text, &size.packets) == NULL) {
        return g_strdup("that could be packets or bytes; write it as in 5000packets or 64MiB");
    } else if (pgm_parse_size(text, &size.bytes) == NULL) {
        if (size.bytes < MIN_WINDOW_BYTES || size.bytes > UINT64_C(1) << 40)
            return g_strdup("write a size from 16KiB to 1TiB");
    } else if (option->number != PGM_SO_WINDOW || pgm_parse_time(text, &size.time) != NULL ||
               size.time == 0 || size.time > PGM_MAX_TIME) {
        return expected(option);
    }
    *window = size;
    return NULL;
}

static char *window_text(const pgm_config *config, const pgm_option *option)
{
    bool is_send = option->number == PGM_SO_WINDOW;
    const pgm_window_size *window = is_send ? &config->window : &config->receive_window;
    if (window->packets > 0)
        return g_strconcat(pgm_format_count(window->packets).text, "packets", NULL);
    if (window->time > 0)
        return g_strdup(pgm_format_time(window->time).text);
    uint64_t in_effect = is_send ? config->txw_bytes : config->rxw_bytes;
    return g_strdup(pgm_format_size(window->bytes > 0 ? window->bytes : in_effect).text);
}

bool pgm_fec_is_valid(uint64_t group, uint64_t proactive)
{
    /* A parity packet's index travels in the low bits of its group's sequence number. */
    return group >= 2 && group <= 128 && (group & (group - 1)) == 0 &&
           proactive <= MIN(group, 255 - group);
}

enum { AUTO_FEC_GROUP = 32 };

static char *set_fec(pgm_config *config, const pgm_option *option, const char *text)
{
    uint64_t group = 0;
    uint64_t proactive = 0;
    bool is_on = false;
    const bool is_auto = g_ascii_strcasecmp(text, "auto") == 0;
    if (is_auto) {
        group = AUTO_FEC_GROUP;
    } else if (is_none(text) || (strcmp(text, "1") != 0 && pgm_parse_flag(text, &is_on) == NULL)) {
        group = is_on ? 16 : 0;
    } else {
        g_auto(GStrv) parts = g_strsplit(text, "+", 2);
        if (pgm_parse_count(parts[0], &group) != NULL || !pgm_fec_is_valid(group, 0) ||
            (parts[1] != NULL && pgm_parse_count(parts[1], &proactive) != NULL))
            return expected(option);
        if (!pgm_fec_is_valid(group, proactive))
            return g_strdup_printf("a group of %u takes at most %u parity packets", (unsigned)group,
                                   (unsigned)MIN(group, 255 - group));
    }
    config->fec_is_auto = is_auto;
    config->fec_group = (uint32_t)group;
    config->fec_proactive = (uint32_t)proactive;
    return NULL;
}

static char *fec_text(const pgm_config *config)
{
    if (config->fec_is_auto)
        return g_strdup("auto");
    if (config->fec_group == 0)
        return g_strdup("off");
    if (config->fec_proactive == 0)
        return g_strdup_printf("%u", config->fec_group);
    return g_strdup_printf("%u+%u", config->fec_group, config->fec_proactive);
}

static char **split_list(const char *text)
{
    char **items = g_strsplit(is_none(text) ? "" : text, ",", -1);
    for (char **item = items; *item != NULL; item++)
        g_strstrip(*item);
    return items;
}

static char *set_heartbeats(pgm_config *config, const pgm_option *option, const char *text)
{
    uint64_t gaps[PGM_MAX_HEARTBEATS] = { 0 };
    g_auto(GStrv) items = split_list(text);
    guint count = g_strv_length(items);
    if (count > PGM_MAX_HEARTBEATS)
        return expected(option);
    for (guint i = 0; i < count; i++) {
        const char *problem = pgm_parse_time(items[i], &gaps[i]);
        if (problem == NULL && (gaps[i] == 0 || gaps[i] > PGM_MAX_TIME))
            problem = "write a time from 1us to a year";
        if (problem != NULL)
            return g_strdup_printf("%s: %s", pgm_quote(items[i]).text, problem);
    }
    memcpy(config->heartbeats, gaps, sizeof gaps);
    config->heartbeat_count = count;
    return NULL;
}

static char *end_list(GString *list)
{
    if (list->len == 0)
        g_string_append(list, "none,");
    return g_string_free(g_string_truncate(list, list->len - 1), FALSE);
}

static char *heartbeats_text(const pgm_config *config)
{
    GString *list = g_string_new(NULL);
    for (uint32_t i = 0; i < config->heartbeat_count; i++)
        g_string_append_printf(list, "%s,", pgm_format_time(config->heartbeats[i]).text);
    return end_list(list);
}

static const char *read_host(const char *text, bool may_have_port, pgm_addr *addr)
{
    if (!pgm_addr_parse(text, addr))
        return may_have_port ? "is not an IP address, such as 10.0.0.2, 10.0.0.2:7500 or "
                               "[fd00::2]:7500"
                             : "is not an IP address, such as 10.0.0.2 or fd00::2";
    if (pgm_addr_is_multicast(addr) || pgm_addr_is_unspecified(addr))
        return "is not the address of one host";
    return addr->port != 0 && !may_have_port ? "has a port; write only the address" : NULL;
}

static bool is_listed(const pgm_addr_list *list, const pgm_addr *addr)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (memcmp(&list->items[i], addr, sizeof *addr) == 0)
            return true;
    }
    return false;
}

static char *set_addresses(pgm_addr_list *field, const pgm_option *option, const char *text)
{
    pgm_addr_list list = { 0 };
    g_auto(GStrv) items = split_list(text);
    if (g_strv_length(items) > PGM_MAX_LISTED)
        return expected(option);
    for (char **item = items; *item != NULL; item++) {
        pgm_addr addr = { 0 };
        const char *problem = read_host(*item, option->type == PGM_TYPE_PEERS, &addr);
        if (problem != NULL)
            return g_strdup_printf("%s %s", pgm_quote(*item).text, problem);
        if (!is_listed(&list, &addr))
            list.items[list.count++] = addr;
    }
    *field = list;
    return NULL;
}

static char *addresses_text(const pgm_addr_list *addresses)
{
    GString *list = g_string_new(NULL);
    for (uint32_t i = 0; i < addresses->count; i++) {
        const pgm_addr *addr = &addresses->items[i];
        bool has_brackets = addr->family == AF_INET6 && addr->port != 0;
        char host[INET6_ADDRSTRLEN];
        g_string_append(list, has_brackets ? "[" : "");
        g_string_append(list, pgm_addr_format(addr, host, sizeof host));
        if (addr->scope != 0)
            g_string_append_printf(list, "%%%u", addr->scope);
        g_string_append(list, has_brackets ? "]" : "");
        if (addr->port != 0)
            g_string_append_printf(list, ":%u", addr->port);
        g_string_append_c(list, ',');
    }
    return end_list(list);
}

static char *set_interface(pgm_config *config, const pgm_option *option, const char *text)
{
    bool is_name = strlen(text) < sizeof config->redundant;
    for (const char *at = text; *at != '\0'; at++)
        is_name = is_name && g_ascii_isgraph(*at) && strchr(",;=?\"'", *at) == NULL;
    bool flag;
    if (!is_name || (pgm_parse_flag(text, &flag) == NULL && flag && !g_ascii_isdigit(text[0])))
        return expected(option);
    memset(config->redundant, 0, sizeof config->redundant);
    g_strlcpy(config->redundant, is_none(text) ? "" : text, sizeof config->redundant);
    return NULL;
}

/* For keys no word means "no file": a variable that came out as "none" must not turn sealing off.
 */
static char *set_path(char *field, const pgm_option *option, const char *text)
{
    bool flag;
    if (option->number != PGM_SO_KEY_FILE && is_none(text))
        text = "";
    else if (option->number != PGM_SO_KEY_FILE && pgm_parse_flag(text, &flag) == NULL)
        return g_strdup("write a path; if this is one, write ./ before it");
    if (strlen(text) >= option->width)
        return g_strdup_printf("write a path of at most %zu bytes", option->width - 1);
    memset(field, 0, option->width);
    g_strlcpy(field, text, option->width);
    return NULL;
}

static char *set_local_name(pgm_config *config, const pgm_option *option, const char *text)
{
    const char *name = g_ascii_strncasecmp(text, "ipc://", 6) == 0 ? text + 6 : text;
    char *problem =
        g_ascii_strcasecmp(text, "on") == 0 ? expected(option) : pgm_check_local_name(name, true);
    if (problem == NULL) {
        memset(config->ipc, 0, sizeof config->ipc);
        g_strlcpy(config->ipc, is_none(name) ? "" : name, sizeof config->ipc);
    }
    return problem;
}

char *pgm_compound_set(pgm_config *config, const pgm_option *option, const char *text)
{
    void *field = (char *)config + option->offset;
    switch (option->type) {
    case PGM_TYPE_CHOICE:
        return set_choice(config, option, text);
    case PGM_TYPE_JOIN:
        return pgm_config_set_join(config, text);
    case PGM_TYPE_WINDOW:
        return set_window(field, option, text);
    case PGM_TYPE_FEC:
        return set_fec(config, option, text);
    case PGM_TYPE_TIMES:
        return set_heartbeats(config, option, text);
    case PGM_TYPE_TOPICS:
        return pgm_config_set_topics(config, text);
    case PGM_TYPE_RETAIN:
        return pgm_config_set_retain(config, text);
    case PGM_TYPE_SYNC:
        return pgm_config_set_sync(config, text);
    case PGM_TYPE_PATH:
        return set_path(field, option, text);
    case PGM_TYPE_INTERFACE:
        return set_interface(config, option, text);
    case PGM_TYPE_LOCAL_NAME:
        return set_local_name(config, option, text);
    default:
        return set_addresses(field, option, text);
    }
}

char *pgm_compound_text(const pgm_config *config, const pgm_option *option)
{
    switch (option->type) {
    case PGM_TYPE_CHOICE: {
        g_auto(GStrv) names = choice_names(option);
        return g_strdup(names[pgm_option_number(config, option)]);
    }
    case PGM_TYPE_JOIN:
        return pgm_config_join_text(config);
    case PGM_TYPE_WINDOW:
        return window_text(config, option);
    case PGM_TYPE_FEC:
        return fec_text(config);
    case PGM_TYPE_TIMES:
        return heartbeats_text(config);
    case PGM_TYPE_TOPICS:
        return g_strdup(config->topics != NULL ? config->topics : "*");
    case PGM_TYPE_RETAIN:
        return pgm_config_retain_text(config);
    case PGM_TYPE_SYNC:
        return pgm_config_sync_text(config);
    case PGM_TYPE_PATH:
        return g_strdup((const char *)config + option->offset);
    case PGM_TYPE_INTERFACE:
        return g_strdup(config->redundant[0] != '\0' ? config->redundant : "none");
    case PGM_TYPE_LOCAL_NAME:
        return g_strdup(config->ipc[0] != '\0' ? config->ipc : "none");
    default:
        return addresses_text((const void *)((const char *)config + option->offset));
    }
}

char *pgm_compound_range(const pgm_option *option)
{
    if (option->type != PGM_TYPE_CHOICE)
        return g_strdup(option->syntax);
    g_auto(GStrv) names = choice_names(option);
    GString *range = g_string_new(names[0]);
    for (char **name = names + 1; *name != NULL; name++)
        g_string_append_printf(range, "%s%s", name[1] != NULL ? ", " : " or ", *name);
    return g_string_free(range, FALSE);
}
