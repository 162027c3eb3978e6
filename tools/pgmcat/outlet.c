#include "outlet.h"

#include "progress.h"

/* Either is enough to tell a firewall that refuses everything from one that refuses a share. */
enum { TELLING_REFUSALS = 100, TELLING_US = 5 * G_USEC_PER_SEC };

/* The counters of packets count each once, and the firewall sees every copy. */
static int64_t count_passed(const pgm_config *config, const struct pgm_socket_stats *stats)
{
    const uint64_t copies =
        config->to.count + stats->subscribers + !config->unicast + (config->redundant[0] != '\0');
    const uint64_t packets = stats->spms_sent + stats->data_packets_sent + stats->repairs_sent +
                             stats->parity_sent + stats->ncfs_sent;
    return (int64_t)(packets * copies) - (int64_t)stats->firewall_refusals;
}

bool outlet_is_walled_in(const struct outlet *outlet)
{
    const struct pgm_socket_stats stats = tool_stats(outlet->sock);
    if (stats.firewall_refusals == 0 || count_passed(outlet->config, &stats) > 0)
        return false;
    complain(
        "cannot send: this host's firewall has refused every packet; see its rules for output");
    return true;
}

static void mention_refusals(const struct outlet *outlet, const struct pgm_socket_stats *stats)
{
    if (stats->firewall_refusals > 0 && outlet->refused == 0)
        complain("this host's firewall is refusing packets that pgmcat sends");
}

void outlet_look_last(const struct outlet *outlet)
{
    const struct pgm_socket_stats stats = tool_stats(outlet->sock);
    mention_refusals(outlet, &stats);
}

static bool look_at_firewall(struct outlet *outlet, const struct pgm_socket_stats *stats,
                             int64_t now)
{
    const int64_t passed = count_passed(outlet->config, stats);
    mention_refusals(outlet, stats);
    if (passed > outlet->passed || stats->subscribers > 0)
        outlet->refused_since = 0;
    else if (stats->firewall_refusals > outlet->refused && outlet->refused_since == 0)
        outlet->refused_since = now;
    outlet->passed = passed;
    outlet->refused = stats->firewall_refusals;
    if (outlet->refused_since == 0)
        return true;

    const int64_t time = now - outlet->refused_since;
    if ((outlet->refused >= TELLING_REFUSALS || time >= TELLING_US) && outlet_is_walled_in(outlet))
        return false;
    if ((uint64_t)time < outlet->config->evict)
        return true;
    complain("cannot send: this host's firewall has refused every packet for %s",
             tool_duration((double)outlet->config->evict / 1e6).text);
    return false;
}

bool outlet_look(struct outlet *outlet, bool is_held_up)
{
    const struct pgm_socket_stats stats = tool_stats(outlet->sock);
    const int64_t now = g_get_monotonic_time();
    if (!stats.link_down || !is_held_up || outlet->flowed_at == 0)
        outlet->flowed_at = now;
    if ((uint64_t)(now - outlet->flowed_at) < outlet->config->evict)
        return look_at_firewall(outlet, &stats, now);
    complain("cannot send: the interface has been down, or without its address, for %s (evict)",
             tool_duration((double)outlet->config->evict / 1e6).text);
    return false;
}
