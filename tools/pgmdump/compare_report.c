#include "compare.h"
#include "output.h"
#include "tool.h"

#include <inttypes.h>
#include <math.h>

enum { ENOUGH_TO_BLAME_SIZE = 10 };

static const char *const letters[SIDES] = { "A", "B" };

/* Whether A has all that B got from this source, and so lies between them. */
static bool is_a_upstream(const GPtrArray *flows, const pgm_tsi_t *tsi)
{
    bool has_common = false;
    for (guint i = 0; i < flows->len; i++) {
        const struct flow *flow = g_ptr_array_index(flows, i);
        if (flow->key.is_upstream || tsi_key(&flow->key.tsi) != tsi_key(tsi))
            continue;
        if (flow->vanished[SIDE_B].packets > 0)
            return false;
        has_common |= flow->common > 0;
    }
    return has_common;
}

/* A flow that one point never saw may just go another way, but NAKs must return past A. */
static void blame_blocked_naks(const GPtrArray *flows)
{
    for (guint i = 0; i < flows->len; i++) {
        struct flow *flow = g_ptr_array_index(flows, i);
        if (flow->common == 0 && flow->naks_in_overlap > 0 &&
            !pgm_addr_is_multicast(&flow->key.to) && is_a_upstream(flows, &flow->key.tsi))
            tally_move(&flow->vanished[SIDE_B], &flow->before[SIDE_B]);
    }
}

static bool lost_only_large(const struct flow *flow, const struct tally *lost)
{
    return flow->common > 0 && lost->packets >= ENOUGH_TO_BLAME_SIZE &&
           lost->smallest > flow->largest_common;
}

static void add_json_side(tool_json *json, const struct flow *flow, enum side side)
{
    const struct tally *lost = &flow->vanished[side];
    tool_json *only = tool_json_object(json, side == SIDE_A ? "only_a" : "only_b");
    tool_json_count(only, "vanished", lost->packets);
    tool_json_count(only, "before", flow->before[side].packets);
    tool_json_count(only, "after", flow->after[side].packets);
    if (lost_only_large(flow, lost))
        tool_json_count(only, "size_limit", flow->largest_common);
    tool_json *types = tool_json_object(only, "types");
    for (unsigned type = 0; type < TYPE_COUNT; type++)
        if (lost->by_type[type] > 0)
            tool_json_count(types, type_name(type), lost->by_type[type]);
    tool_json *episodes = tool_json_array(only, "episodes");
    for (size_t i = 0; i < lost->episode_count; i++) {
        const struct episode *episode = &lost->episodes[i];
        tool_json *item = tool_json_object(episodes, NULL);
        add_json_time(item, "first_time", episode->first_ns);
        add_json_time(item, "last_time", episode->last_ns);
        tool_json_count(item, "packets", episode->packets);
        if (episode->has_sqns) {
            tool_json_count(item, "first_sqn", episode->first_sqn);
            tool_json_count(item, "last_sqn", episode->last_sqn);
        }
    }
}

static void print_json(const struct comparison *comparison, char *const names[SIDES],
                       uint64_t vanished)
{
    tool_json *json = tool_json_new();
    tool_json_text(json, "a", names[SIDE_A]);
    tool_json_text(json, "b", names[SIDE_B]);
    add_json_real(json, "offset", (double)comparison->offset_ns / 1e9);
    tool_json_count(json, "vanished", vanished);
    tool_json *flows = tool_json_array(json, "flows");
    for (guint i = 0; i < comparison->flows->len; i++) {
        const struct flow *flow = g_ptr_array_index(comparison->flows, i);
        tool_json *item = tool_json_object(flows, NULL);
        tool_json_text(item, "tsi", tsi_label(&flow->key.tsi).text);
        tool_json_text(item, "src", address_label(&flow->key.from).text);
        tool_json_text(item, "dst", address_label(&flow->key.to).text);
        tool_json_bool(item, "upstream", flow->key.is_upstream);
        tool_json_count(item, "common", flow->common);
        add_json_side(item, flow, SIDE_A);
        add_json_side(item, flow, SIDE_B);
    }
    output_json(json);
}

static void print_episode(const struct episode *episode)
{
    output_printf("    %s to %s  %" PRIu64, time_label(episode->first_ns).text,
                  time_label(episode->last_ns).text, episode->packets);
    if (episode->has_sqns)
        output_printf(", sqn %" PRIu32, episode->first_sqn);
    if (episode->has_sqns && episode->last_sqn != episode->first_sqn)
        output_printf(" to %" PRIu32, episode->last_sqn);
    output_text("\n");
}

static void print_vanished(const struct flow *flow, enum side side)
{
    const struct tally *lost = &flow->vanished[side];
    const char *separator = ": ";
    output_printf("  %" PRIu64 " passed %s and never reached %s (%.3g%%)", lost->packets,
                  letters[side], letters[!side],
                  100 * (double)lost->packets / (double)(lost->packets + flow->common));
    for (unsigned type = 0; type < TYPE_COUNT; type++) {
        if (lost->by_type[type] == 0)
            continue;
        output_printf("%s%" PRIu64 " %s", separator, lost->by_type[type], type_name(type));
        separator = ", ";
    }
    output_text("\n");
    for (size_t i = 0; i < lost->episode_count; i++)
        print_episode(&lost->episodes[i]);
    if (lost_only_large(flow, lost))
        output_printf(
            "  all had %zu bytes or more, and none above %zu got through: check the MTU\n",
            lost->smallest, flow->largest_common);
    if (flow->common == 0)
        output_text("  nothing from this receiver returns: look for a firewall or rp_filter\n");
}

static void print_side(const struct flow *flow, enum side side)
{
    const struct tally *before = &flow->before[side];
    const struct tally *after = &flow->after[side];
    if (flow->vanished[side].packets > 0)
        print_vanished(flow, side);
    if (before->packets > 0)
        output_printf("  %" PRIu64 " only at %s, %s\n", before->packets, letters[side],
                      flow->common > 0 ? "before the first that both saw"
                                       : "which is right if they do not travel past both points");
    if (after->packets > 0)
        output_printf("  %" PRIu64 " only at %s from %s on: either capture %s ended, or the "
                      "traffic stopped reaching it\n",
                      after->packets, letters[side], time_label(after->episodes[0].first_ns).text,
                      letters[!side]);
}

static void print_text(const struct comparison *comparison, char *const names[SIDES],
                       const uint64_t vanished[SIDES])
{
    g_autofree char *a = tool_printable(names[SIDE_A], -1);
    g_autofree char *b = tool_printable(names[SIDE_B], -1);
    output_printf("A is %s and B is %s. B stamps a packet %s %s than A (clock error plus time in "
                  "flight).\n\n",
                  a, b, tool_duration(fabs((double)comparison->offset_ns) / 1e9).text,
                  comparison->offset_ns < 0 ? "earlier" : "later");
    for (guint i = 0; i < comparison->flows->len; i++) {
        const struct flow *flow = g_ptr_array_index(comparison->flows, i);
        output_printf("%s > %s, %s source %s\n", address_label(&flow->key.from).text,
                      address_label(&flow->key.to).text, flow->key.is_upstream ? "for" : "from",
                      tsi_label(&flow->key.tsi).text);
        if (flow->common > 0)
            output_printf("  %" PRIu64 " at both\n", flow->common);
        print_side(flow, SIDE_A);
        print_side(flow, SIDE_B);
    }
    output_text("\n");
    if (vanished[SIDE_A] > 0)
        output_printf("%" PRIu64 " packets vanished between %s and %s.\n", vanished[SIDE_A], a, b);
    if (vanished[SIDE_B] > 0)
        output_printf("%" PRIu64 " packets vanished between %s and %s.\n", vanished[SIDE_B], b, a);
    if (vanished[SIDE_A] + vanished[SIDE_B] == 0)
        output_text("Nothing vanished while both captures ran.\n");
}

bool compare_report(const struct comparison *comparison, char *const names[SIDES])
{
    uint64_t vanished[SIDES] = { 0 };
    blame_blocked_naks(comparison->flows);
    for (guint i = 0; i < comparison->flows->len; i++) {
        const struct flow *flow = g_ptr_array_index(comparison->flows, i);
        vanished[SIDE_A] += flow->vanished[SIDE_A].packets;
        vanished[SIDE_B] += flow->vanished[SIDE_B].packets;
    }
    if (output_is_json())
        print_json(comparison, names, vanished[SIDE_A] + vanished[SIDE_B]);
    else
        print_text(comparison, names, vanished);
    if (comparison->untracked > 0)
        tool_error("only the first %u flows were compared, which leaves out %" PRIu64
                   " packets; choose some with --source or --port",
                   comparison->flows->len, comparison->untracked);
    return vanished[SIDE_A] + vanished[SIDE_B] > 0;
}
