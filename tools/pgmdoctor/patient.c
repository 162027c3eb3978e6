#include "patient.h"

#include "tool.h"

#include <pgm/ext.h>

enum { MOST_PEERS = 8 };

static void add_once(GArray *addresses, const pgm_addr *address)
{
    for (guint i = 0; i < addresses->len; i++)
        if (pgm_addr_same_host(&g_array_index(addresses, pgm_addr, i), address))
            return;
    g_array_append_vals(addresses, address, 1);
}

/* A name is looked up on loopback: trouble with the interface is a finding, not a usage error. */
static void add_group(patient *self, const char *text)
{
    g_autofree char *on_loopback = g_strconcat("lo;", text, NULL);
    struct pgm_addrinfo_t *network = NULL;
    pgm_error_t *error = NULL;
    pgm_addr group;

    if (!pgm_addr_parse(text, &group)) {
        if (!pgm_getaddrinfo(on_loopback, NULL, &network, &error))
            tool_usage_error("%s", error->message);
        group = pgm_addr_from_sockaddr((struct sockaddr *)&network->ai_send_addrs[0].gsr_group);
        pgm_freeaddrinfo(network);
    }
    if (self->family != AF_UNSPEC && group.family != self->family)
        tool_usage_error("%s: the groups must all be IPv4, or all IPv6", self->text);
    self->family = group.family;
    add_once(self->groups, &group);
}

static void resolve_groups(patient *self)
{
    g_auto(GStrv) names = g_strsplit_set(strchr(self->endpoint.network, ';') + 1, ";,", -1);

    add_group(self, self->endpoint.group);
    for (char **name = names; *name; name++)
        add_group(self, *name);
}

void patient_init(patient *self, const char *text, int roles)
{
    const pgm_addr_list *lists[] = { &self->config.sources, &self->config.from, &self->config.to };
    pgm_error_t *error = NULL;

    *self = (patient){ .text = text,
                       .quoted = g_shell_quote(text),
                       .groups = g_array_new(FALSE, FALSE, sizeof(pgm_addr)),
                       .peers = g_array_new(FALSE, FALSE, sizeof(pgm_addr)),
                       .findings = findings_new() };
    if (!pgm_endpoint_read(text, roles, &self->endpoint, &self->config, &error) ||
        !pgm_config_finish(&self->config, &error))
        tool_usage_error("%s", error->message);
    if (!pgm_config_is_local(&self->config))
        resolve_groups(self);
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (uint32_t at = 0; at < lists[i]->count; at++)
            patient_add_peer(self, &lists[i]->items[at]);
}

void patient_clear(patient *self)
{
    pgm_key_file_close(self->key_file);
    g_free(self->quoted);
    g_array_unref(self->groups);
    g_array_unref(self->peers);
    g_ptr_array_unref(self->findings);
}

void patient_add_peer(patient *self, const pgm_addr *peer)
{
    if (self->peers->len < MOST_PEERS && peer->family == self->family)
        add_once(self->peers, peer);
}

void suggest_option(const patient *self, finding *found, const char *key, const char *value)
{
    g_autoptr(GString) better = g_string_new_len(self->text, (gssize)strcspn(self->text, "?"));
    g_auto(GStrv) options = g_strsplit(self->endpoint.options, "&", -1);
    size_t length = strlen(key);

    g_string_append_c(better, '?');
    for (char **option = options; *option; option++)
        if (g_ascii_strncasecmp(g_strstrip(*option), key, length) != 0 ||
            !strchr("= ", (*option)[length]))
            g_string_append_printf(better, "%s&", *option);
    g_string_append_printf(better, "%s=%s", key, value);
    g_autofree char *quoted = g_shell_quote(better->str);
    finding_fix(found, "# use the endpoint %s", quoted);
}

void suggest_probe(const patient *self, finding *found)
{
    if (pgm_config_is_local(&self->config))
        finding_fix(found, "pgmtop --once  # lists this host's sockets");
    else
        finding_fix(found, "pgmdoctor --listen %s  # here, and with --send on the source's host",
                    self->quoted);
}

struct address_text address_text(const pgm_addr *address)
{
    struct address_text result;

    pgm_addr_format(address, result.text, sizeof result.text);
    return result;
}

gint64 read_setting(const char *format, ...)
{
    va_list arguments;
    g_autofree char *text = NULL;

    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = g_strconcat("/proc/sys/", name, NULL);
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10) : -1;
}

GPtrArray *read_words(const char *path)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autofree char *text = NULL;
    char *rest = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return lines;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        GPtrArray *words = g_ptr_array_new();
        char *more = NULL;
        for (char *word = strtok_r(line, " \t", &more); word; word = strtok_r(NULL, " \t", &more))
            g_ptr_array_add(words, g_strdup(word));
        g_ptr_array_add(words, NULL);
        g_ptr_array_add(lines, g_ptr_array_free(words, FALSE));
    }
    return lines;
}
