/* Rule 4: each cause that a report names is so, and it names one that explains the loss. */
#include "judge/rules.h"

/* A source that is not heard for this long cannot be told from one that is gone. */
#define SEEMS_GONE (3 * SIM_SECOND)

char *describe_causes(uint32_t causes)
{
    GString *text = g_string_new(NULL);
    for (size_t bit = 0; bit < 32; bit++)
        if (causes >> bit & 1)
            g_string_append_printf(text, "%s%s", text->len ? "+" : "", run_cause_name(1U << bit));
    return g_string_free(text, false);
}

static uint32_t causes_of_packet(const path *way, const loss_report *report, uint32_t position)
{
    const pgm_config *config = &way->receiver->config;
    const fate *lost = fate_at(way->seen, position);
    const sent_packet *sent = sent_at(way->source, position);
    const ledger_message *message = ledger_message_in(way->source->stream, position);
    /* Who has heard the source's goodbye over a sound path knows why NAKs go unanswered. */
    const bool knew_of_end = way->seen->first_fin_at < report->time &&
                             time_within(way->outages, sent->sent_at, way->source->closed_at) == 0;
    uint32_t causes = 0;
    if (sent->left_window_at <= report->time)
        causes |= PGM_LOSS_OUT_OF_WINDOW;
    /* With two paths, a NAK that the kernel has no buffer for is dropped before the wire. */
    const double refused = *config->redundant ? way->receiver->node->plan->no_buffer : 0;
    const double seen = refused > 0 ? MAX(0.9 - 2 * refused, 0.5) : 1;
    if (spent_its_retries(way, (uint32_t)((knew_of_end ? lost->timely_tries : lost->tries) / seen)))
        causes |= PGM_LOSS_RETRIES_SPENT;
    if (config->budget && report->time >= sent->sent_at + config->budget)
        causes |= PGM_LOSS_BUDGET;
    if (report->full_at >= sent->sent_at || overfills_receiver(way, message))
        causes |= PGM_LOSS_OVERFLOW | PGM_LOSS_NO_MEMORY;
    if (is_too_large(way, message) || message->length > config->max_memory / 2)
        causes |= PGM_LOSS_TOO_LARGE;
    if (message->packet_count > 1 || message->length > way->source->config.mtu / 2)
        causes |= PGM_LOSS_INCOMPLETE;
    return causes;
}

static bool had_its_link_down(const path *way, uint64_t from, uint64_t to)
{
    const GArray *faults = way->receiver->node->run->plan->faults;
    for (guint i = 0; i < faults->len; i++) {
        const fault *staged = &g_array_index(faults, fault, i);
        if (staged->action == ACTION_DOWN && strikes(staged, way->receiver) &&
            period_of(staged).from <= to && period_of(staged).to >= from)
            return true;
    }
    return false;
}

/* A packet that still came can cut the skip to the live edge in two. */
static bool continues_a_skip(const path *way, const loss_report *report)
{
    const loss_report *first = &g_array_index(way->seen->reports, loss_report, 0);
    for (const loss_report *earlier = first; earlier < report; earlier++)
        if (earlier->causes & PGM_LOSS_OUT_OF_WINDOW &&
            sent_at(way->source, earlier->first)->left_window_at <= earlier->time &&
            sent_at(way->source, report->first)->sent_at <= earlier->time)
            return way->receiver->config.join != PGM_JOIN_OLDEST;
    return false;
}

static uint32_t true_causes(const path *way, const loss_report *report)
{
    const view *seen = way->seen;
    const party *receiver = way->receiver;
    uint32_t causes =
        causes_of_skip(way, report) | (receiver->config.passive ? PGM_LOSS_PASSIVE : 0);
    if (way->source->closed_at <= report->time || report->silence >= receiver->config.peer_expiry ||
        (report->silence >= SEEMS_GONE && way->outages->len > 0))
        causes |= PGM_LOSS_SOURCE_GONE;
    if (had_its_link_down(way, sent_at(way->source, report->first)->sent_at, report->time))
        causes |= PGM_LOSS_LINK_DOWN;
    if (receiver->node->host->overflows > 0)
        causes |= PGM_LOSS_KERNEL_DROPS;
    if (seen->first_spm_at > seen->first_data_at)
        causes |= PGM_LOSS_NO_SPM;
    for (uint32_t i = report->first; i < report->first + report->count; i++)
        causes |= causes_of_packet(way, report, i);
    if (report->causes & ~causes & PGM_LOSS_OUT_OF_WINDOW && continues_a_skip(way, report))
        causes |= PGM_LOSS_OUT_OF_WINDOW;
    return causes;
}

/* True if a packet reached the host, and its kernel threw away the only copy. */
static bool kernel_dropped_one(const path *way, const loss_report *report)
{
    for (uint32_t i = report->first; i < report->first + report->count; i++) {
        const fate *lost = fate_at(way->seen, i);
        if (lost->arrived_at && lost->arrived_at < report->drops_told_until && !lost->was_read &&
            !sent_at(way->source, i)->repair_times && way->receiver->node->host->overflows > 0 &&
            way->receiver->config.drop_ppm == 0 && way->receiver->closed_at == PGM_NEVER)
            return true;
    }
    return false;
}

static void judge_report(const path *way, const loss_report *report, verdict *found)
{
    const uint32_t truth = true_causes(way, report);
    const uint32_t untrue = report->causes & ~truth;
    /* What is left of a message whose start was reported needs no cause of its own. */
    const bool is_remainder =
        ledger_message_in(way->source->stream, report->first)->first_packet < report->first;
    const bool is_vague = report->causes == PGM_LOSS_INCOMPLETE && !is_remainder;
    const bool hides_drops =
        !(report->causes & PGM_LOSS_KERNEL_DROPS) && kernel_dropped_one(way, report);
    if (!untrue && !is_vague && !hides_drops)
        return;
    char *told = describe_causes(report->causes);
    char *wrong = describe_causes(untrue ? untrue : hides_drops ? PGM_LOSS_KERNEL_DROPS : 0);
    char *right = describe_causes(truth & ~(uint32_t)PGM_LOSS_INCOMPLETE);
    verdict_add(found, RULE_CAUSE,
                "%s was told %s at %.3f s for %u packets from %u of %s, but %s%s; the run shows %s",
                way->receiver->node->name, told, seconds_into_run(report->time), report->count,
                way->source->stream->first_sqn + report->first, way->source->node->name, wrong,
                untrue        ? " is untrue"
                : hides_drops ? " is left out"
                              : "that explains nothing",
                *right ? right : "no cause");
    g_free(told);
    g_free(wrong);
    g_free(right);
}

static void judge_eviction(const path *way, verdict *found)
{
    const node *source = way->source->node;
    const node *receiver = way->receiver->node;
    if (source->stream != way->source->stream || receiver->party != way->receiver ||
        receiver->is_killed || may_be_evicted(way, 0, way->source->closed_at))
        return;
    for (guint i = 0; i < source->receivers->len; i++) {
        const struct pgm_receiver_stats *entry =
            &g_array_index(source->receivers, struct pgm_receiver_stats, i);
        if (entry->flags & PGM_RECEIVER_EVICTED &&
            run_find_node(source->run, entry->address) == receiver &&
            way->receiver->opened_at == SIM_START + receiver->plan->start)
            verdict_add(found, RULE_CAUSE, "%s evicted %s, which nothing held up for %.3f s",
                        source->name, receiver->name, (double)way->source->config.evict / 1e6);
    }
}

void judge_causes(const path *way, verdict *found)
{
    const GArray *reports = way->seen->reports;
    for (guint i = 0; i < reports->len && !found->breaches[RULE_CAUSE]; i++)
        judge_report(way, &g_array_index(reports, loss_report, i), found);
    judge_eviction(way, found);
}
