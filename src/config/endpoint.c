/* Steps return NULL, or a reason to g_free(). */
#include "config/endpoint.h"

#include "config/local.h"
#include "config/text.h"

#include <net/if.h>
#include <pgm/ext.h>

#define EXAMPLE "epgm://eth0;239.192.0.1:7500"

static char *read_scheme(char **text, pgm_endpoint *endpoint)
{
    char *end = strstr(*text, "://");
    if (end == NULL) {
        if (g_ascii_strncasecmp(*text, "epgm", 4) == 0 ||
            g_ascii_strncasecmp(*text, "pgm:", 4) == 0)
            return g_strdup("it should start with epgm:// or pgm://, as in " EXAMPLE);
        return NULL;
    }
    *end = '\0';
    const char *scheme = g_strstrip(*text);
    endpoint->is_raw = g_ascii_strcasecmp(scheme, "pgm") == 0;
    if (!endpoint->is_raw && g_ascii_strcasecmp(scheme, "epgm") != 0)
        return g_strdup_printf(
            "the scheme is %s; write epgm:// for UDP or pgm:// for raw IP, or ipc:// for this host",
            pgm_quote(scheme).text);
    *text = g_strchug(end + 3);
    return NULL;
}

static char *without_brackets(char *text)
{
    size_t length = strlen(g_strstrip(text));
    if (length >= 2 && text[0] == '[' && text[length - 1] == ']')
        text[0] = text[length - 1] = ' ';
    return g_strstrip(text);
}

static bool is_interface(const char *name)
{
    return strlen(name) < IF_NAMESIZE && if_nametoindex(name) != 0;
}

/* Takes ETH0 for eth0, where the host has only that. */
static void match_case(char *name)
{
    struct if_nameindex *all = name[0] == '\0' || is_interface(name) ? NULL : if_nameindex();
    if (all == NULL)
        return;
    for (const struct if_nameindex *known = all; known->if_name != NULL; known++) {
        if (g_ascii_strcasecmp(name, known->if_name) == 0)
            memcpy(name, known->if_name, strlen(name) + 1);
    }
    if_freenameindex(all);
}

static char *missing_port(const char *text)
{
    const char *last = strrchr(text, ';');
    pgm_addr addr;
    if (last == NULL && !(pgm_addr_parse(text, &addr) && pgm_addr_is_multicast(&addr)))
        return g_strdup("the group and port are missing, as in '" EXAMPLE
                        "'; in a shell, quote the endpoint because of its ; and &");
    return g_strdup("the port is missing after the group, as in " EXAMPLE);
}

/* Cuts ":PORT" off the end of the text. */
static char *read_port(char *text, pgm_endpoint *endpoint)
{
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] == '/')
        text[length - 1] = '\0';

    char *colon = strrchr(text, ':');
    if (colon == NULL || strpbrk(colon, ";]") != NULL)
        return missing_port(text);
    char *last = colon;
    while (last > text && strchr(";,]", last[-1]) == NULL)
        last--;
    if (memchr(last, ':', (size_t)(colon - last)) != NULL &&
        memchr(last, '.', (size_t)(colon - last)) == NULL)
        return g_strdup(
            "an IPv6 group goes in brackets before the port, as in [ff18::8000:1]:7500");

    *colon = '\0';
    const char *digits = g_strstrip(colon + 1);
    guint64 port;
    if (!g_ascii_string_to_unsigned(digits, 10, 1, UINT16_MAX, &port, NULL))
        return g_strdup_printf("the port is %s; write 1 to 65535", pgm_quote(digits).text);
    endpoint->port = (uint16_t)port;
    return NULL;
}

static bool has_only(const char *text, const char *others)
{
    while (g_ascii_isalnum(*text) || (*text != '\0' && strchr(others, *text) != NULL))
        text++;
    return *text == '\0';
}

static char *check_group(const char *group, bool is_alone)
{
    pgm_addr addr;
    if (group[0] == '\0')
        return g_strdup("the group is missing, as in " EXAMPLE);
    if (pgm_addr_parse(group, &addr) && addr.port == 0) {
        if (pgm_addr_is_multicast(&addr))
            return NULL;
        return g_strdup_printf("%s is not a multicast group: write one such as 239.192.0.1 or "
                               "[ff18::8000:1], and for unicast add ?to=ADDRESS or ?from=ADDRESS",
                               pgm_quote(group).text);
    }
    if (is_alone && has_only(group, "-_.") &&
        (is_interface(group) || (g_ascii_isalpha(group[0]) && strchr(group, '.') == NULL)))
        return g_strdup("the group is missing after the interface, as in " EXAMPLE);
    if (group[strspn(group, "0123456789.")] == '\0')
        return g_strdup_printf("%s is not an IPv4 address: write four numbers from 0 to 255 with "
                               "no leading zeros, as in 239.192.0.1",
                               pgm_quote(group).text);
    if (!has_only(group, "-_."))
        return g_strdup_printf("%s is not a group; a ; goes between interface and group, as in %s",
                               pgm_quote(group).text, EXAMPLE);
    return NULL;
}

/* Checks a comma list of groups and appends it to the network string. */
static char *read_groups(const char *text, bool is_alone, GString *network, pgm_endpoint *endpoint)
{
    g_auto(GStrv) groups = g_strsplit(text[0] != '\0' ? text : " ", ",", -1);
    for (size_t i = 0; groups[i] != NULL; i++) {
        const char *group = without_brackets(groups[i]);
        char *problem = check_group(group, is_alone);
        if (problem != NULL)
            return problem;
        if (i == 0 &&
            g_strlcpy(endpoint->group, group, sizeof endpoint->group) >= sizeof endpoint->group)
            return g_strdup("the group's name is too long");
        g_string_append_printf(network, "%c%s", i == 0 ? ';' : ',', group);
    }
    return NULL;
}

static char *read_interface(char *text, pgm_endpoint *endpoint)
{
    const char *interface = without_brackets(text);
    pgm_addr addr;
    if (strchr(interface, ',') != NULL)
        return g_strdup("name one interface; for a second path add ?redundant=INTERFACE");
    if (pgm_addr_parse(interface, &addr) && pgm_addr_is_multicast(&addr))
        return g_strdup("the interface comes first and then the group, as in " EXAMPLE);
    if (!has_only(interface, "-_.:/%@+") ||
        g_strlcpy(endpoint->interface, interface, sizeof endpoint->interface) >=
            sizeof endpoint->interface)
        return g_strdup_printf("%s is not an interface's name, address or network",
                               pgm_quote(interface).text);
    match_case(endpoint->interface);
    return NULL;
}

static char *read_network(const char *text, pgm_endpoint *endpoint)
{
    g_auto(GStrv) parts = g_strsplit(text[0] != '\0' ? text : " ", ";", 4);
    guint count = g_strv_length(parts);
    if (count > 3 || (count == 3 && strchr(parts[2], ',') != NULL))
        return g_strdup("write at most INTERFACE;GROUP,GROUP...;SEND-GROUP before the port");
    char *problem = count > 1 ? read_interface(parts[0], endpoint) : NULL;

    g_autoptr(GString) network = g_string_new(endpoint->interface);
    for (guint i = count > 1 ? 1 : 0; i < count && problem == NULL; i++)
        problem = read_groups(parts[i], count == 1, network, endpoint);
    if (problem == NULL && g_strlcpy(endpoint->network, network->str, sizeof endpoint->network) >=
                               sizeof endpoint->network)
        return g_strdup("the interface and groups take more than 1023 characters");
    return problem;
}

static char *read_local(char *text, pgm_endpoint *endpoint)
{
    if (!g_str_has_prefix(text, "//"))
        return g_strdup("it should start with ipc://, as in ipc://prices");
    const char *name = g_strchug(text + 2);
    if (strpbrk(name, "&=") != NULL)
        return g_strdup("a ? goes between the name and the options, as in ipc://prices?flow=on");
    g_strlcpy(endpoint->local_name, name, sizeof endpoint->local_name);
    return pgm_check_local_name(name, false);
}

static char *read_endpoint(char *text, pgm_endpoint *endpoint)
{
    text[strcspn(text, "?")] = '\0';
    if (g_strstrip(text)[0] == '\0')
        return g_strdup("write one such as " EXAMPLE);
    if (g_ascii_strncasecmp(text, "ipc:", 4) == 0)
        return read_local(text + 4, endpoint);
    if (strpbrk(text, "&=") != NULL)
        return g_strdup("a ? goes between the port and the options, as in " EXAMPLE "?ttl=4");
    char *problem = read_scheme(&text, endpoint);
    if (problem == NULL)
        problem = read_port(text, endpoint);
    return problem != NULL ? problem : read_network(text, endpoint);
}

bool pgm_endpoint_split(const char *text, pgm_endpoint *endpoint, pgm_error_t **error)
{
    memset(endpoint, 0, sizeof *endpoint);
    if (text == NULL)
        text = "";
    const char *query = strchr(text, '?');
    endpoint->options = query != NULL ? query + 1 : "";

    g_autofree char *tidy = pgm_tidy(text);
    g_autofree char *shown = g_strdup(tidy);
    g_autofree char *problem = read_endpoint(tidy, endpoint);
    if (problem != NULL)
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL, "bad endpoint %s: %s",
                      pgm_quote(shown).text, problem);
    return problem == NULL;
}

bool pgm_endpoint_read(const char *text, int roles, pgm_endpoint *endpoint, pgm_config *config,
                       pgm_error_t **error)
{
    if (roles < PGM_SENDER || roles > (PGM_SENDER | PGM_RECEIVER)) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_INVAL,
                      "the roles are %d; give PGM_SENDER, PGM_RECEIVER or both", roles);
        return false;
    }
    if (!pgm_endpoint_split(text, endpoint, error))
        return false;
    pgm_config_init(config, NULL);
    config->can_send = (roles & PGM_SENDER) != 0;
    config->can_receive = (roles & PGM_RECEIVER) != 0;
    memcpy(config->local_name, endpoint->local_name, sizeof config->local_name);
    config->unicast_port = config->multicast_port = endpoint->is_raw ? 0 : endpoint->port;

    /* Quotation marks around the whole endpoint are no part of its last option. */
    g_autofree char *tidy = pgm_tidy(text);
    const char *query = strchr(tidy, '?');
    return query == NULL || pgm_config_parse(config, query + 1, error);
}
