#include "os/resolve.h"

#include "base/log.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <netdb.h>

static const char DIGITS[] = "0123456789";

pgm_addr pgm_default_group(int family)
{
    if (family == AF_INET6)
        return (pgm_addr){ .family = AF_INET6, .bytes = { 0xff, 0x08, [15] = 1 } };
    return (pgm_addr){ .family = AF_INET, .bytes = { 239, 192, 0, 1 } };
}

const char *pgm_family_name(int family)
{
    if (family == AF_INET)
        return "IPv4";
    return family == AF_INET6 ? "IPv6" : "IP";
}

static bool has_only(const char *text, const char *allowed)
{
    return text[strspn(text, allowed)] == '\0';
}

/* One to four decimal bytes; those left out are zero. */
static bool read_ipv4_network(const char *text, pgm_addr *network)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 0);
    const unsigned count = g_strv_length(parts);

    *network = (pgm_addr){ .family = AF_INET };
    if (count == 0 || count > 4)
        return false;
    for (unsigned i = 0; i < count; i++) {
        guint64 value;
        if (!g_ascii_string_to_unsigned(parts[i], 10, 0, UINT8_MAX, &value, NULL))
            return false;
        network->bytes[i] = (uint8_t)value;
    }
    return true;
}

bool pgm_resolve_network_literal(const char *text, pgm_resolved *result)
{
    const size_t length = strlen(text);
    const bool is_bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    g_autofree char *bare = is_bracketed ? g_strndup(text + 1, length - 2) : g_strdup(text);
    char *slash = strchr(bare, '/');
    pgm_addr *address = result->items;
    guint64 prefix;

    *result = (pgm_resolved){ .prefix = PGM_NO_PREFIX };
    if (slash)
        *slash = '\0';
    if (!read_ipv4_network(bare, address) && (!pgm_addr_parse(bare, address) || address->port))
        return false;
    if (slash) {
        const unsigned bits = address->family == AF_INET ? 32 : 128;
        if (!g_ascii_string_to_unsigned(slash + 1, 10, 0, bits, &prefix, NULL))
            return false;
        result->prefix = (int)prefix;
    }
    result->count = 1;
    return true;
}

static void add(pgm_resolved *result, const pgm_addr *address)
{
    if (result->count < PGM_MAX_RESOLVED)
        result->items[result->count++] = *address;
}

/* Each line of these files has an address in one column, and its names in the others. The C
 * library's own look-ups cannot be told to stay away from DNS. */
static void search_line(char *line, unsigned address_column, const char *name, pgm_resolved *result)
{
    const char *address = NULL;
    const char *word;
    bool is_named = false;
    pgm_resolved literal;
    char *rest;

    line[strcspn(line, "#")] = '\0';
    for (unsigned column = 0; (word = strtok_r(column ? NULL : line, " \t\r\n", &rest)); column++) {
        if (column == address_column)
            address = word;
        else
            is_named = is_named || g_ascii_strcasecmp(word, name) == 0;
    }
    if (is_named && address && pgm_resolve_network_literal(address, &literal)) {
        add(result, literal.items);
        result->prefix = literal.prefix;
    }
}

static bool search_file(const char *path, unsigned address_column, const char *name,
                        pgm_resolved *result)
{
    FILE *file = fopen(path, "re");
    char line[4096];

    *result = (pgm_resolved){ .prefix = PGM_NO_PREFIX };
    if (!file)
        return false;
    while (fgets(line, sizeof line, file))
        search_line(line, address_column, name, result);
    (void)fclose(file);
    return result->count > 0;
}

static bool search_files(const char *name, pgm_resolved *result)
{
    const char *networks = secure_getenv("PGM_NETDB");

    return search_file(networks ? networks : "/etc/networks", 1, name, result) ||
           search_file("/etc/hosts", 0, name, result);
}

static int ask_resolver(const char *name, pgm_resolved *result)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
    struct addrinfo *answers = NULL;
    const int code = getaddrinfo(name, NULL, &hints, &answers);

    *result = (pgm_resolved){ .prefix = PGM_NO_PREFIX };
    if (code != 0)
        return code;
    for (const struct addrinfo *answer = answers; answer; answer = answer->ai_next) {
        const pgm_addr address = pgm_addr_from_sockaddr(answer->ai_addr);
        add(result, &address);
    }
    freeaddrinfo(answers);
    return 0;
}

/* False for a mistyped literal, and for a VLAN such as eth0.100. */
static bool may_be_host_name(const char *text)
{
    const char *last_dot = strrchr(text, '.');
    const char *last_label = last_dot ? last_dot + 1 : text;

    if (strpbrk(text, ":/%[]") || has_only(text, ".0123456789"))
        return false;
    return !*last_label || !has_only(last_label, DIGITS);
}

int pgm_resolve_local(const char *text, pgm_resolved *result)
{
    if (pgm_resolve_network_literal(text, result) || search_files(text, result))
        return 0;
    if (may_be_host_name(text) && (strchr(text, '.') || strcmp(text, g_get_host_name()) == 0))
        return ask_resolver(text, result);
    return EAI_NONAME;
}

/* inet_aton() reads 239.1.1 as 239.1.0.1 and 010 as 8. So does libpgm, and both ends must agree. */
static bool read_group_literal(const char *text, pgm_resolved *result)
{
    pgm_addr *group = result->items;
    struct in_addr loose;
    char meaning[INET_ADDRSTRLEN];

    *result = (pgm_resolved){ .count = 1 };
    if (pgm_addr_parse(text, group))
        return group->port == 0;
    if (!inet_aton(text, &loose))
        return false;
    group->family = AF_INET;
    memcpy(group->bytes, &loose, sizeof loose);
    pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION, "the group \"%s\" is read as %s",
            text, pgm_addr_format(group, meaning, sizeof meaning));
    return true;
}

static bool look_up_group(const char *text, pgm_resolved *result, pgm_error_t **error)
{
    if (read_group_literal(text, result) || search_files(text, result))
        return true;
    if (!may_be_host_name(text)) {
        pgm_set_error(
            error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_NONAME,
            "\"%s\" is not a group address, such as 239.192.0.1 or ff18::8000:1, with no port",
            text);
        return false;
    }
    const int code = ask_resolver(text, result);
    if (code != 0)
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, pgm_error_from_eai_errno(code, errno),
                      "cannot look up the group \"%s\": %s", text, gai_strerror(code));
    return code == 0;
}

bool pgm_resolve_group(const char *text, int family, pgm_addr *group, pgm_error_t **error)
{
    pgm_resolved result;
    bool has_multicast = false;

    if (!look_up_group(text, &result, error))
        return false;
    for (size_t i = 0; i < result.count; i++) {
        if (!pgm_addr_is_multicast(&result.items[i]))
            continue;
        has_multicast = true;
        if (family == AF_UNSPEC || family == result.items[i].family) {
            *group = result.items[i];
            return true;
        }
    }
    if (has_multicast)
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL,
                      "the group \"%s\" is not %s, and one socket cannot mix IPv4 and IPv6", text,
                      pgm_family_name(family));
    else
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL,
                      "\"%s\" is not a multicast group; use one in 224.0.0.0/4 or ff00::/8, such "
                      "as 239.192.0.1",
                      text);
    return false;
}
