/* The group's address and the TTL, which decide how switches and routers treat the stream. */
#include "patient.h"

enum { SCOPE_INTERFACE = 1, SCOPE_LINK = 2 };

/* Ethernet keeps 23 bits of an IPv4 group and 32 of an IPv6 one. */
static bool share_mac_address(const pgm_addr *a, const pgm_addr *b)
{
    if (a->family != b->family || pgm_addr_same_host(a, b))
        return false;
    if (a->family == AF_INET6)
        return memcmp(a->bytes + 12, b->bytes + 12, 4) == 0;
    return ((a->bytes[1] ^ b->bytes[1]) & 0x7f) == 0 && memcmp(a->bytes + 2, b->bytes + 2, 2) == 0;
}

/* In /proc/net/igmp a line for an interface is followed by one for each of its groups. */
static void add_joined_ipv4(const patient *self, GArray *groups)
{
    g_autoptr(GPtrArray) lines = read_words("/proc/net/igmp");
    bool is_ours = false;

    for (guint i = 1; i < lines->len; i++) {
        const char *first = ((char **)lines->pdata[i])[0];
        pgm_addr group = { .family = AF_INET };
        if (first && strlen(first) < 8) {
            is_ours = g_ascii_strtoull(first, NULL, 10) == self->interface.index;
        } else if (first && is_ours) {
            uint32_t as_stored = (uint32_t)g_ascii_strtoull(first, NULL, 16);
            memcpy(group.bytes, &as_stored, sizeof as_stored);
            g_array_append_val(groups, group);
        }
    }
}

static void add_joined_ipv6(const patient *self, GArray *groups)
{
    g_autoptr(GPtrArray) lines = read_words("/proc/net/igmp6");

    for (guint i = 0; i < lines->len; i++) {
        char **words = lines->pdata[i];
        pgm_addr group = { .family = AF_INET6 };
        if (g_strv_length(words) < 3 || strlen(words[2]) != 2 * sizeof group.bytes ||
            g_ascii_strtoull(words[0], NULL, 10) != self->interface.index)
            continue;
        for (size_t at = 0; at < sizeof group.bytes; at++)
            group.bytes[at] = (uint8_t)(g_ascii_xdigit_value(words[2][2 * at]) * 16 +
                                        g_ascii_xdigit_value(words[2][2 * at + 1]));
        g_array_append_val(groups, group);
    }
}

/* Suggests a private group whose MAC address none of `others` has. */
static void suggest_group(finding *found, const pgm_addr *group, const GArray *others)
{
    pgm_addr better;
    uint8_t *last = &better.bytes[group->family == AF_INET ? 3 : 15];

    pgm_addr_parse(group->family == AF_INET ? "239.192.0.1" : "ff18::8000:1", &better);
    for (guint i = 0; i < others->len && *last < UINT8_MAX;) {
        const pgm_addr *other = &g_array_index(others, pgm_addr, i++);
        if (pgm_addr_same_host(&better, other) || share_mac_address(&better, other)) {
            ++*last;
            i = 0;
        }
    }
    finding_fix(found, "# on every host, use a group such as %s", address_text(&better).text);
}

static finding *judge(patient *self, severity level, const char *id, const pgm_addr *group,
                      const char *summary, const char *cause)
{
    finding *found =
        finding_add(self->findings, level, id, "%s %s", address_text(group).text, summary);
    finding_cause(found, "%s", cause);
    return found;
}

static finding *check_range(patient *self, const pgm_addr *group)
{
    const uint8_t *bytes = group->bytes;
    bool is_ipv4 = group->family == AF_INET;
    int scope = bytes[1] & 0x0f;

    if (is_ipv4 ? bytes[0] == 224 && bytes[1] == 0 && bytes[2] == 0 : scope == SCOPE_LINK)
        return judge(self, SEVERITY_WARNING, "group-link-local", group, "is a link-local group",
                     is_ipv4 ? "224.0.0.x is kept for routing protocols. Switches send it to every "
                               "port, and no router forwards it, whatever the TTL."
                             : "No router forwards it, and it needs an interface to be named.");
    if (!is_ipv4 && scope == SCOPE_INTERFACE)
        return judge(self, SEVERITY_WARNING, "group-link-local", group, "never leaves this host",
                     "Its scope is one interface.");
    if ((is_ipv4 ? bytes[0] == 232 : bytes[1] >> 4 == 3 && bytes[2] == 0 && bytes[3] == 0) &&
        self->config.sources.count == 0)
        return judge(self, SEVERITY_WARNING, "group-source-specific", group,
                     "is for source-specific joins",
                     "Routers ignore a join in this range unless it names the source, so "
                     "receivers need the source= option.");
    if (is_ipv4 ? (bytes[1] & 0x7f) == 0 && bytes[2] == 0
                : bytes[12] == 0 && bytes[13] == 0 && bytes[14] == 0)
        return judge(self, SEVERITY_WARNING, "group-flooded", group,
                     "is flooded to every port by many switches",
                     is_ipv4 ? "x.0.0.y and x.128.0.y have the MAC address of 224.0.0.y, which is "
                               "exempt from IGMP snooping."
                             : "It has the MAC address of one of ff02::1 to ff02::ff, the groups "
                               "of all nodes and of routing protocols.");
    return NULL;
}

static finding *check_sharing(patient *self, const pgm_addr *group, const GArray *others)
{
    for (guint i = 0; i < others->len; i++) {
        const pgm_addr *other = &g_array_index(others, pgm_addr, i);
        if (!share_mac_address(group, other))
            continue;
        g_autofree char *summary =
            g_strdup_printf("shares its MAC address with %s", address_text(other).text);
        return judge(self, SEVERITY_WARNING, "group-shared-mac", group, summary,
                     "Both are in use on this host. Switches and network cards cannot tell them "
                     "apart, so a host that joins either gets both streams.");
    }
    return NULL;
}

static void check_group(patient *self, const pgm_addr *group, const GArray *others)
{
    finding *found = check_range(self, group);

    if (!found)
        found = check_sharing(self, group, others);
    if (!found && group->family == AF_INET && group->bytes[0] != 239 && group->bytes[0] != 232)
        found = judge(self, SEVERITY_NOTE, "group-public", group, "is outside 239.0.0.0/8",
                      "That range is for private use. The others are assigned or reserved, and "
                      "border routers may not keep them in.");
    if (found)
        suggest_group(found, group, others);
    else
        finding_add(self->findings, SEVERITY_OK, "group", "%s is a good group address",
                    address_text(group).text);
}

static void check_ttl(patient *self)
{
    if (self->config.ttl > 1) {
        finding_add(self->findings, SEVERITY_OK, "ttl", "The TTL is %d", self->config.ttl);
        return;
    }
    bool is_one = self->config.ttl == 1;
    finding *found = finding_add(self->findings, is_one ? SEVERITY_WARNING : SEVERITY_NOTE,
                                 is_one ? "ttl-1" : "ttl-0", "The TTL is %d", self->config.ttl);
    finding_cause(found, is_one ? "No router forwards the stream, and some routing switches hand "
                                  "each expiring packet to their processor, which can swamp it."
                                : "The stream stays on this host.");
    suggest_option(self, found, "ttl", "16");
}

void check_groups(patient *self)
{
    g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(pgm_addr));

    if (self->config.unicast)
        return;
    g_array_append_vals(others, self->groups->data, self->groups->len);
    if (self->has_interface)
        (self->family == AF_INET ? add_joined_ipv4 : add_joined_ipv6)(self, others);
    for (guint i = 0; i < self->groups->len; i++)
        check_group(self, &g_array_index(self->groups, pgm_addr, i), others);
    check_ttl(self);
}
