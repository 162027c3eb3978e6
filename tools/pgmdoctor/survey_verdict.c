/* What a survey says about an endpoint on which nothing is heard. */
#include "survey.h"

static bool is_our_group(const patient *self, const sighting *seen)
{
    for (guint i = 0; i < self->groups->len; i++)
        if (pgm_addr_same_host(&seen->group, &g_array_index(self->groups, pgm_addr, i)))
            return true;
    return false;
}

/* In how many of group, port, encapsulation and interface it differs from the endpoint. */
static int distance(const patient *self, const sighting *seen)
{
    const uint16_t port = self->endpoint.port;
    const bool is_raw = seen->group.port == 0;

    return !is_our_group(self, seen) + (is_raw != self->endpoint.is_raw) +
           (seen->pgm_port != port || (!is_raw && seen->group.port != port)) +
           (seen->interface != self->interface.index);
}

static const sighting *nearest(const patient *self)
{
    const sighting *best = NULL;

    for (size_t i = 0; i < self->survey->count; i++) {
        const sighting *seen = &self->survey->streams[i];
        if (!best || distance(self, seen) < distance(self, best) ||
            (distance(self, seen) == distance(self, best) && best->is_outgoing))
            best = seen;
    }
    return best;
}

static void explain_elsewhere(const patient *self, finding *found, const sighting *seen)
{
    const bool is_ipv4 = self->family == AF_INET;
    const uint16_t udp_port = seen->group.port;
    char interface[IF_NAMESIZE] = "?";

    if_indextoname(seen->interface, interface);
    g_autofree char *bare = g_strdup_printf(
        "%s://%s;%s%s%s:%u", udp_port ? "epgm" : "pgm", interface, is_ipv4 ? "" : "[",
        address_text(&seen->group).text, is_ipv4 ? "" : "]", seen->pgm_port);
    g_autofree char *whole = g_strconcat(bare, self->text + strcspn(self->text, "?"), NULL);
    g_autofree char *quoted = g_shell_quote(whole);

    if (udp_port && udp_port != seen->pgm_port) {
        finding_cause(found,
                      "PGM from %s is heard on %s, but in UDP port %u. An endpoint has one port "
                      "for both.",
                      address_text(&seen->sender).text, bare, udp_port);
        finding_fix(found, "# if that is the stream, have its source set "
                           "PGM_UDP_ENCAP_MCAST_PORT and PGM_UDP_ENCAP_UCAST_PORT to its PGM port");
        return;
    }
    finding_cause(found, "PGM from %s is heard on %s, and none on this endpoint.%s",
                  address_text(&seen->sender).text, bare,
                  distance(self, seen) > 1
                      ? " If that is another stream, it cannot be told from here whether this one "
                        "is not sent or does not get here."
                      : "");
    finding_fix(found, "# if that is the stream, use the endpoint %s", quoted);
}

static void explain_unheard(const patient *self, finding *found, const sighting *seen,
                            const drop_counters *now)
{
    const char *name = self->interface.name;

    if (now->port_queued > 0) {
        finding_cause(found, "Its packets arrive and wait in a socket's buffer.");
        finding_fix(found, "# have the program receive");
    } else if (seen->is_outgoing) {
        finding_cause(found,
                      "A source on this host sends it, but not to this host: it has loopback "
                      "off, as ZeroMQ leaves it, unless this host's firewall drops the copy.");
        finding_fix(found, "export PGM_OPTIONS=\"$PGM_OPTIONS&loop=on\"  # and restart the source");
    } else if (self->config.sources.count > 0) {
        finding_cause(
            found,
            "Packets from %s reach %s and no socket gets them: the source option does not "
            "list it, or this host's firewall drops them.",
            address_text(&seen->sender).text, name);
        suggest_option(self, found, "source", address_text(&seen->sender).text);
    } else {
        finding_cause(found,
                      "Packets from %s reach %s and no socket gets them, so the network works and "
                      "this host's firewall drops them.",
                      address_text(&seen->sender).text, name);
        finding_fix(found, "sudo nft -a list ruleset  # here: change the input, prerouting or "
                           "ingress rule that drops them (or see iptables -S)");
    }
}

static void explain_no_survey(finding *found)
{
    g_autofree char *cause = g_strdup(found->cause);

    finding_cause(found, "%s With sudo, pgmdoctor also looks for PGM on other ports and groups.",
                  cause);
}

void judge_survey(patient *self, finding *silence, const drop_counters *now)
{
    if (!self->survey) {
        if (silence && !self->config.unicast)
            explain_no_survey(silence);
        return;
    }
    for (size_t i = 0; i < self->survey->count; i++) {
        if (distance(self, &self->survey->streams[i]) == 0 && !self->survey->streams[i].is_probe)
            judge_sealing(self, &self->survey->streams[i]);
    }
    const sighting *seen = nearest(self);
    if (!seen)
        return;
    if (silence && distance(self, seen) == 0) {
        explain_unheard(self, silence, seen, now);
    } else if (silence) {
        explain_elsewhere(self, silence, seen);
    } else if (distance(self, seen) == 1 && self->smallest_buffer == 0 && !seen->is_outgoing) {
        explain_elsewhere(self,
                          finding_add(self->findings, SEVERITY_NOTE, "heard-elsewhere",
                                      "PGM is heard on a similar endpoint, and not on this one"),
                          seen);
    }
    if (silence && distance(self, seen) <= 1)
        silence->severity = MAX(silence->severity, SEVERITY_WARNING);
}

void survey_add_peers(patient *self)
{
    for (size_t i = 0; self->survey && i < self->survey->count; i++) {
        const sighting *seen = &self->survey->streams[i];
        if (distance(self, seen) == 0 && !seen->is_outgoing)
            patient_add_peer(self, &seen->sender);
    }
}
