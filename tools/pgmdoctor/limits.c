/* The kernel's limits on memberships and socket buffers. */
#include "patient.h"
#include "tool.h"

#include <math.h>

enum { MIB = 1 << 20, AMPLE_BUFFER = 4 * MIB, MOST_BUFFER = 512 * MIB };

/* Returns whether it is enough. */
static bool check_count(patient *self, const char *setting, guint needed, const char *things)
{
    gint64 limit = read_setting("%s", setting);

    if (limit < 0 || needed <= limit)
        return true;
    g_autofree char *name = g_strdelimit(g_strdup(setting), "/", '.');
    finding *found =
        finding_add(self->findings, SEVERITY_PROBLEM, "membership-limit",
                    "A socket may have %d %s, and this one needs %u", (int)limit, things, needed);
    finding_cause(found, "Beyond %s, a join fails with \"No buffer space available\".", name);
    finding_fix(found, "sudo sysctl -w %s=%u", name, MAX(2 * needed, 20));
    return false;
}

static void check_igmp_version(patient *self)
{
    const char *setting = self->family == AF_INET ? "force_igmp_version" : "force_mld_version";
    const char *scopes[] = { "all", self->interface.name };
    int ip = self->family == AF_INET ? 4 : 6;

    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++) {
        gint64 forced = read_setting("net/ipv%d/conf/%s/%s", ip, scopes[i], setting);
        if (forced <= 0 || forced >= (ip == 4 ? 3 : 2))
            continue;
        finding *found = finding_add(self->findings, SEVERITY_WARNING, "old-igmp",
                                     "Joins cannot name their source");
        finding_cause(found, "%s holds this host to a version from before source filters.",
                      setting);
        finding_fix(found, "sudo sysctl -w net/ipv%d/conf/%s/%s=0", ip, scopes[i], setting);
    }
}

static void check_memberships(patient *self)
{
    const pgm_config *config = &self->config;
    guint joins = self->groups->len * (config->redundant[0] ? 2 : 1);
    bool is_ipv4 = self->family == AF_INET;
    bool groups_fit =
        !is_ipv4 || check_count(self, "net/ipv4/igmp_max_memberships", joins, "memberships");
    bool sources_fit = check_count(self, is_ipv4 ? "net/ipv4/igmp_max_msf" : "net/ipv6/mld_max_msf",
                                   config->sources.count, "sources for a group");

    if (groups_fit && sources_fit)
        finding_add(self->findings, SEVERITY_OK, "memberships",
                    "The limits allow the %u membership%s that it needs", joins,
                    joins == 1 ? "" : "s");
    if (config->sources.count > 0 && self->has_interface)
        check_igmp_version(self);
}

static void explain_need(const patient *self, finding *found, uint32_t asked, double needed,
                         const char *otherwise)
{
    const pgm_config *config = &self->config;

    if (asked)
        finding_cause(found, "The endpoint asks for %s, and the kernel silently gives less. %s",
                      tool_size(asked).text, otherwise);
    else
        finding_cause(found, "A stall of %s at %s takes %s. %s",
                      tool_duration((double)config->stall / G_USEC_PER_SEC).text,
                      tool_rate((double)config->rate).text, tool_size((uint64_t)needed).text,
                      otherwise);
}

/* Returns whether the endpoint's own option, and no limit of the kernel's, keeps it too small. */
static bool check_asked_buffer(patient *self, double for_stall, gint64 limit)
{
    const uint32_t asked = self->config.receive_buffer;

    if (asked == 0 || asked >= for_stall || asked >= limit)
        return false;
    finding *found =
        finding_add(self->findings, SEVERITY_WARNING, "receive-buffer-small",
                    "The endpoint asks for a receive buffer of only %s", tool_size(asked).text);
    explain_need(self, found, 0, for_stall, "The kernel would allow more than is asked for.");
    suggest_option(self, found, "receive-buffer", "auto");
    return true;
}

static void check_buffer(patient *self, bool is_receive)
{
    const pgm_config *config = &self->config;
    const char *name = is_receive ? "rmem_max" : "wmem_max";
    uint32_t asked = is_receive ? config->receive_buffer : config->send_buffer;
    /* An automatic send buffer fits any limit. */
    double for_stall =
        is_receive ? (double)config->rate * (double)config->stall / G_USEC_PER_SEC : 0;
    double needed = MIN(asked ? asked : for_stall, MOST_BUFFER);
    gint64 limit = read_setting("net/core/%s", name);
    bool is_unbounded = needed == 0 && is_receive && limit < AMPLE_BUFFER;

    if (limit < 0) {
        finding *found = finding_add(self->findings, SEVERITY_NOTE, "limit-hidden",
                                     "net.core.%s cannot be read here", name);
        finding_cause(found, "Older kernels hide it from containers; run pgmdoctor on the host.");
        return;
    }
    if (is_receive && check_asked_buffer(self, for_stall, limit))
        return;
    if ((double)limit >= needed && !is_unbounded) {
        g_autofree char *lasts =
            config->rate ? g_strdup_printf(", or %s at %s",
                                           tool_duration((double)limit / (double)config->rate).text,
                                           tool_rate((double)config->rate).text)
                         : g_strdup("");
        finding_add(self->findings, SEVERITY_OK, is_receive ? "receive-buffer" : "send-buffer",
                    "net.core.%s allows %s%s", name, tool_size((uint64_t)limit).text, lasts);
        return;
    }
    finding *found = finding_add(self->findings, SEVERITY_WARNING,
                                 is_receive ? "receive-buffer-clamped" : "send-buffer-clamped",
                                 "net.core.%s clamps the %s buffer to %s", name,
                                 is_receive ? "receive" : "send", tool_size((uint64_t)limit).text);
    if (is_unbounded)
        finding_cause(found, "With no rate set, a source can fill that within milliseconds.");
    else
        explain_need(self, found, asked, needed,
                     is_receive ? "What does not fit is dropped and must be repaired."
                                : "What does not fit makes the sender wait.");
    finding_fix(found, "sudo sysctl -w net.core.%s=%.0f", name,
                ceil(MAX(needed, AMPLE_BUFFER) / MIB) * MIB);
}

void check_limits(patient *self)
{
    if (self->config.can_receive && !self->config.unicast)
        check_memberships(self);
    if (self->config.can_receive)
        check_buffer(self, true);
    if (self->config.can_send)
        check_buffer(self, false);
}
