/* Groups and interfaces as text. */
#include "base/log.h"
#include "os/interfaces.h"

#include <glib.h>
#include <pgm/ext.h>

static void append_address(GString *out, const char *label, const struct sockaddr_storage *stored)
{
    const pgm_addr address = pgm_addr_from_sockaddr((const struct sockaddr *)stored);
    char text[INET6_ADDRSTRLEN];
    char scope[IF_NAMESIZE];

    g_string_append_printf(out, ", %s = \"%s", label, pgm_addr_format(&address, text, sizeof text));
    if (address.scope && if_indextoname(address.scope, scope))
        g_string_append_printf(out, "%%%s", scope);
    g_string_append_c(out, '"');
}

static void append_request(GString *out, const struct pgm_group_source_req *request)
{
    g_string_append_printf(out, "gsr_interface = %u", request->gsr_interface);
    append_address(out, "gsr_group", &request->gsr_group);
    append_address(out, "gsr_source", &request->gsr_source);
    append_address(out, "gsr_addr", &request->gsr_addr);
}

static void append_requests(GString *out, const char *label,
                            const struct pgm_group_source_req *requests, uint32_t count)
{
    g_string_append_printf(out, ", %s = [", label);
    for (uint32_t i = 0; requests && i < count; i++) {
        g_string_append(out, i ? ", { " : "{ ");
        append_request(out, &requests[i]);
        g_string_append(out, " }");
    }
    g_string_append_c(out, ']');
}

static char *hand_over(GString *out, char *text, size_t size)
{
    if (text)
        g_strlcpy(text, out->str, size);
    g_string_free(out, TRUE);
    return text;
}

char *pgm_gsr_to_string(const struct pgm_group_source_req *request, char *text, size_t size)
{
    GString *out = g_string_new("");

    if (request)
        append_request(out, request);
    return hand_over(out, text, size);
}

char *pgm_addrinfo_to_string(const struct pgm_addrinfo_t *info, char *text, size_t size)
{
    GString *out = g_string_new("");

    if (info) {
        g_string_append_printf(out, "ai_family = \"%s\"", pgm_family_string(info->ai_family));
        append_requests(out, "ai_recv_addrs", info->ai_recv_addrs, info->ai_recv_addrs_len);
        append_requests(out, "ai_send_addrs", info->ai_send_addrs, info->ai_send_addrs_len);
    }
    return hand_over(out, text, size);
}

static void print_interface(const pgm_interface *item)
{
    char address[INET6_ADDRSTRLEN];

    pgm_addr_format(&item->address, address, sizeof address);
    g_autofree char *network = g_strdup_printf("%s/%u", address, item->prefix);
    pgm_log_or_print(stdout, PGM_LOG_LEVEL_NORMAL, "%s: index=%u mtu=%u <%s%s%s> %s", item->name,
                     item->index, item->mtu, item->flags & IFF_UP ? "UP" : "DOWN",
                     item->flags & IFF_LOOPBACK ? ",LOOPBACK" : "",
                     item->flags & IFF_MULTICAST ? ",MULTICAST" : "",
                     *address ? network : "no address");
}

void pgm_if_print_all(void)
{
    pgm_interfaces list;
    pgm_interface chosen;

    const bool is_listed = pgm_interfaces_list(&list, NULL);
    for (size_t i = 0; i < list.count; i++)
        print_interface(&list.items[i]);
    pgm_interfaces_free(&list);
    if (is_listed && pgm_interface_default(AF_UNSPEC, NULL, &chosen, NULL))
        pgm_log_or_print(stdout, PGM_LOG_LEVEL_NORMAL, "Default interface: %s", chosen.name);
    else
        pgm_log_or_print(stdout, PGM_LOG_LEVEL_WARNING, "%s", pgm_last_error());
}
