#include "judge/witness.h"

/* What a receiver's buffer takes beside the packet, at most. */
enum { BUFFER_OVERHEAD = 1024 };

static uint64_t now_at(const party *who)
{
    return sim_now(who->node->run->world);
}

static GArray *new_array(guint element_size)
{
    return g_array_new(false, true, element_size);
}

static void free_view(void *data)
{
    view *seen = data;
    if (!seen)
        return;
    g_array_unref(seen->fates);
    g_array_unref(seen->reports);
    g_array_unref(seen->dead_runs);
    g_array_unref(seen->plea_times);
    g_free(seen);
}

static void free_party(void *data)
{
    party *who = data;
    for (uint32_t i = 0; i < who->packets->len; i++)
        if (sent_at(who, i)->repair_times)
            g_array_unref(sent_at(who, i)->repair_times);
    g_array_unref(who->packets);
    g_array_unref(who->send_times);
    g_ptr_array_unref(who->views);
    g_free(who);
}

view *witness_view(party *receiver, party *source)
{
    const unsigned index = source->stream->index;
    if (index >= receiver->views->len)
        g_ptr_array_set_size(receiver->views, (gint)index + 1);
    view *seen = receiver->views->pdata[index];
    if (!seen) {
        seen = receiver->views->pdata[index] = g_new(view, 1);
        *seen = (view){ .source = source,
                        .receiver = receiver,
                        .fates = new_array(sizeof(fate)),
                        .reports = new_array(sizeof(loss_report)),
                        .dead_runs = new_array(sizeof(period)),
                        .plea_times = new_array(sizeof(uint64_t)),
                        .first_data_at = PGM_NEVER,
                        .first_spm_at = PGM_NEVER,
                        .first_fin_at = PGM_NEVER,
                        .last_read_at = PGM_NEVER };
    }
    static const fate unknown = { .known_at = PGM_NEVER,
                                  .first_asked_at = PGM_NEVER,
                                  .crowded_at = PGM_NEVER };
    while (seen->fates->len < source->packets->len)
        g_array_append_vals(seen->fates, &unknown, 1);
    return seen;
}

static uint32_t position_of(const party *source, uint32_t sqn)
{
    return sqn - source->stream->first_sqn;
}

static bool is_data(const pgm_packet *packet)
{
    return (packet->type == PGM_ODATA || packet->type == PGM_RDATA) &&
           !(packet->flags & PGM_OPT_PARITY);
}

/* NULL without parity, or if the group's first packet is not the stream's. */
static sent_packet *head_of_group(const party *source, uint32_t position)
{
    const uint32_t size = source->config.fec_group;
    const uint32_t first = size ? position - (source->stream->first_sqn + position) % size : 0;
    return size && first < source->packets->len ? sent_at(source, first) : NULL;
}

static void source_sent(party *source, const sim_packet *sent)
{
    const pgm_packet *packet = &sent->pgm;
    const uint32_t position = position_of(source, packet->sqn);
    g_array_append_vals(source->send_times, &sent->time, 1);
    if (packet->has & PGM_HAS_RST)
        source->closed_at = MIN(source->closed_at, sent->time);
    if (packet->has & PGM_HAS_TIMING)
        source->repair_interval = MAX(source->repair_interval, packet->timing.repair_us);
    source->repairs += packet->type == PGM_RDATA;
    source->single_repairs += packet->type == PGM_RDATA && !pgm_addr_is_multicast(&sent->to);
    if (is_data(packet) && packet->type == PGM_ODATA) {
        const sent_packet entry = { sent->time, PGM_NEVER, source->bytes, NULL, 0 };
        g_array_append_val(source->packets, entry);
        source->bytes += sent->length + (source->node->run->plan->is_ipv6 ? 48 : 28);
    } else if (is_data(packet) && position < source->packets->len) {
        sent_packet *entry = sent_at(source, position);
        if (!entry->repair_times)
            entry->repair_times = new_array(sizeof(uint64_t));
        g_array_append_vals(entry->repair_times, &sent->time, 1);
    } else if (packet->type == PGM_RDATA && head_of_group(source, position)) {
        head_of_group(source, position)->parity_asked++;
    }
    if (!is_data(packet) && packet->type != PGM_SPM)
        return;
    const uint32_t trail = position_of(source, packet->trail);
    for (; source->trail < trail && trail <= source->packets->len; source->trail++)
        sent_at(source, source->trail)->left_window_at = sent->time;
}

/* The packet that was sent at `time` got through, so those sent since the last that did were lost.
 */
static void end_streak(view *seen, const GArray *send_times, guint *accounted, uint64_t time)
{
    const guint first = *accounted;
    while (*accounted < send_times->len && g_array_index(send_times, uint64_t, *accounted) < time)
        ++*accounted;
    if (*accounted - first >= DEAD_RUN) {
        const period dead = { g_array_index(send_times, uint64_t, first), time };
        g_array_append_val(seen->dead_runs, dead);
    }
    *accounted +=
        *accounted < send_times->len && g_array_index(send_times, uint64_t, *accounted) == time;
}

void witness_end_streaks(view *seen)
{
    const uint64_t end = MIN(seen->source->closed_at, now_at(seen->source));
    const uint64_t delay = seen->receiver->node->plan->delay + seen->receiver->node->plan->jitter;
    end_streak(seen, seen->source->send_times, &seen->down_seen, end + 1);
    end_streak(seen, seen->plea_times, &seen->up_seen, end - MIN(delay, end));
}

static void count_try(view *seen, const pgm_packet *request, uint32_t sqn)
{
    const party *source = seen->source;
    const uint32_t group = source->config.fec_group;
    const uint32_t span = request->flags & PGM_OPT_PARITY && group ? group : 1;
    const uint64_t now = now_at(source);
    for (uint32_t i = 0; i < span; i++) {
        const uint32_t position = position_of(source, (sqn & ~(span - 1)) + i);
        if (position >= seen->fates->len)
            continue;
        fate *asked = fate_at(seen, position);
        asked->tries++;
        asked->timely_tries += source->closed_at == PGM_NEVER;
        if (request->type == PGM_NAK)
            asked->first_asked_at = MIN(asked->first_asked_at, now);
    }
}

static void count_tries(view *seen, const pgm_packet *request)
{
    count_try(seen, request, request->sqn);
    for (unsigned i = 0; request->has & PGM_HAS_NAK_LIST && i < request->list_length; i++)
        count_try(seen, request, request->list[i]);
}

static void update_backlog(view *seen)
{
    const uint32_t backlog = seen->known - MIN(seen->taken, seen->known);
    seen->receiver->backlog = seen->receiver->backlog + backlog - seen->backlog;
    seen->backlog = backlog;
    seen->receiver->peak_backlog = MAX(seen->receiver->peak_backlog, seen->receiver->backlog);
}

/* True if the packets that wait for the program could take half of a limit. */
static bool is_nearly_full(const view *seen)
{
    const pgm_config *config = &seen->receiver->config;
    const uint64_t each = MAX(seen->source->config.mtu, 1500) + BUFFER_OVERHEAD;
    return seen->backlog * UINT64_C(2) >= config->rxw_packets ||
           seen->backlog * each * 2 >= config->rxw_bytes ||
           seen->receiver->backlog * each * 2 >= config->max_memory;
}

static void reveal(view *seen, uint32_t end)
{
    const uint64_t now = now_at(seen->receiver);
    for (; seen->known < end && end <= seen->fates->len; seen->known++) {
        const sent_packet *head = head_of_group(seen->source, seen->known);
        fate_at(seen, seen->known)->known_at = now;
        fate_at(seen, seen->known)->parity_missed = head ? head->parity_asked : 0;
    }
    update_backlog(seen);
    if (!is_nearly_full(seen))
        return;
    seen->full_at = now;
    for (; seen->crowded < seen->known; seen->crowded++)
        fate_at(seen, seen->crowded)->crowded_at = now;
}

static void read_data(view *seen, const sim_packet *packet, uint32_t position)
{
    fate *entry = fate_at(seen, position);
    const GArray *repairs = sent_at(seen->source, position)->repair_times;
    const bool is_overtaken = position < seen->known;
    if (seen->first_data_at == PGM_NEVER)
        seen->first_data_position = position;
    seen->first_data_at = MIN(seen->first_data_at, now_at(seen->receiver));
    reveal(seen, position + 1);
    entry->was_read = true;
    if (entry->was_kept)
        return;
    entry->was_kept = !is_nearly_full(seen);
    entry->copies_lost = is_overtaken || packet->pgm.type == PGM_RDATA;
    for (guint i = 0; repairs && i < repairs->len; i++)
        entry->copies_lost += g_array_index(repairs, uint64_t, i) < packet->time;
}

/* Only parity that follows the last packet of its group covers all of it, and only an SPM says what
 * the groups are. */
static void read_parity(view *seen, const sim_packet *packet)
{
    const uint32_t size = seen->source->config.fec_group;
    const uint32_t first = position_of(seen->source, packet->pgm.sqn & ~(size - 1));
    if (seen->first_spm_at != PGM_NEVER && first < seen->fates->len &&
        size <= seen->fates->len - first && !(packet->pgm.has & PGM_HAS_CURR_TGSIZE) &&
        packet->time >= sent_at(seen->source, first + size - 1)->sent_at)
        fate_at(seen, first)->parity_read |= UINT64_C(1) << (packet->pgm.sqn & (size - 1)) % 64;
}

static uint64_t silence_until(const view *seen, uint64_t now)
{
    return MAX(seen->silence, now - MIN(seen->last_read_at, now));
}

static void receiver_read(view *seen, const sim_packet *read)
{
    const pgm_packet *packet = &read->pgm;
    const uint64_t now = now_at(seen->receiver);
    const uint32_t position = position_of(seen->source, packet->sqn);
    seen->silence = silence_until(seen, now);
    seen->last_read_at = now;
    if (packet->has & PGM_HAS_FIN)
        seen->first_fin_at = MIN(seen->first_fin_at, now);
    if (packet->type == PGM_SPM) {
        seen->first_spm_at = MIN(seen->first_spm_at, now);
        reveal(seen, position_of(seen->source, packet->lead + 1));
    } else if (packet->type == PGM_NCF) {
        count_tries(seen, packet);
    } else if (is_data(packet) && position < seen->fates->len) {
        read_data(seen, read, position);
    } else if (packet->type == PGM_ODATA && packet->flags & PGM_OPT_PARITY) {
        read_parity(seen, read);
    }
}

static void receiver_reached(view *seen, const sim_packet *packet)
{
    const uint32_t position = position_of(seen->source, packet->pgm.sqn);
    end_streak(seen, seen->source->send_times, &seen->down_seen, packet->time);
    if (is_data(&packet->pgm) && position < seen->fates->len)
        fate_at(seen, position)->arrived_at = now_at(seen->receiver);
}

static party *party_on(const witness *self, const sim_host *host)
{
    const scenario *plan = self->run->plan;
    return host->number <= plan->sources + plan->receivers
               ? self->run->sources[host->number - 1].party
               : NULL;
}

static bool observe(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    witness *self = data;
    party *here = party_on(self, host);
    party *sender = party_on(self, packet->sender);
    if (here && stage == SIM_READ)
        here->drops_told_until = MAX(here->drops_told_until, packet->time);
    const ledger_stream *stream =
        packet->is_valid ? run_find_stream(self->run, &packet->pgm.tsi) : NULL;
    if (!stream || !here)
        return true;
    party *source = self->sources->pdata[stream->index];
    const bool is_from_source = packet->sender == source->node->host;
    const bool is_nak = packet->pgm.type == PGM_NAK;
    const bool is_plea =
        is_nak || (packet->pgm.has & PGM_HAS_ECHO && packet->pgm.echo.flags & PGM_ECHO_STAY);
    if (here == source && stage == SIM_SENT) {
        source_sent(source, packet);
    } else if (here == source && stage == SIM_ARRIVED && is_plea && sender) {
        view *seen = witness_view(sender, source);
        end_streak(seen, seen->plea_times, &seen->up_seen, packet->time);
    } else if (!here->node->is_source && stage == SIM_SENT && is_plea) {
        view *seen = witness_view(here, source);
        g_array_append_vals(seen->plea_times, &packet->time, 1);
        if (is_nak)
            count_tries(seen, &packet->pgm);
    } else if (!here->node->is_source && is_from_source) {
        (stage == SIM_READ ? receiver_read : receiver_reached)(witness_view(here, source), packet);
    }
    return true;
}

witness *witness_new(run *observed)
{
    witness *self = g_new(witness, 1);
    *self = (witness){ observed, g_ptr_array_new_with_free_func(free_party), g_ptr_array_new() };
    sim_add_filter(observed->world, observe, self);
    return self;
}

void witness_free(witness *self)
{
    g_ptr_array_unref(self->parties);
    g_ptr_array_unref(self->sources);
    g_free(self);
}

void witness_opened(node *who, const pgm_config *config)
{
    if (!who->run->witness)
        return;
    who->party = g_new(party, 1);
    *who->party = (party){ .node = who,
                           .config = *config,
                           .opened_at = sim_now(who->run->world),
                           .finishing_at = PGM_NEVER,
                           .closed_at = PGM_NEVER,
                           .packets = new_array(sizeof(sent_packet)),
                           .send_times = new_array(sizeof(uint64_t)),
                           .views = g_ptr_array_new_with_free_func(free_view) };
    g_ptr_array_add(who->run->witness->parties, who->party);
}

void witness_stream(node *source)
{
    if (!source->party)
        return;
    source->party->stream = source->stream;
    g_ptr_array_add(source->run->witness->sources, source->party);
}

void witness_finishing(node *source)
{
    if (source->party)
        source->party->finishing_at = now_at(source->party);
}

void witness_closed(node *who)
{
    if (!who->party)
        return;
    who->party->closed_at = MIN(who->party->closed_at, now_at(who->party));
    who->party->was_killed = who->is_killed;
    who->party = NULL;
}

static view *settle(node *receiver, const ledger_stream *stream, uint32_t first, uint32_t count)
{
    view *seen =
        witness_view(receiver->party, receiver->run->witness->sources->pdata[stream->index]);
    for (uint32_t i = first; i < first + count; i++)
        fate_at(seen, i)->is_settled = true;
    if (receiver->book->is_in_order)
        seen->taken = MAX(seen->taken, first);
    while (seen->taken < seen->fates->len && fate_at(seen, seen->taken)->is_settled)
        seen->taken++;
    seen->last_taken_at = now_at(seen->receiver);
    update_backlog(seen);
    return seen;
}

/* Nothing that was whole on the host before a skip, or for all of max-age, may be delivered. */
static void check_freshness(const view *seen, const ledger_message *message)
{
    const party *receiver = seen->receiver;
    const uint64_t max_age = receiver->config.timestamps ? receiver->config.max_age : 0;
    uint64_t whole_at = 0;
    for (uint32_t i = 0; i < message->packet_count; i++) {
        const fate *part = fate_at(seen, message->first_packet + i);
        whole_at = MAX(whole_at, part->was_read ? part->arrived_at : PGM_NEVER);
    }
    const uint64_t waited = now_at(receiver) - MIN(now_at(receiver), whole_at);
    if (whole_at < receiver->skipped_at || (max_age && waited > max_age))
        sim_fail(receiver->node->run->world,
                 "%s: packet %u is delivered after %.3f ms on the host, past a skip or max-age",
                 receiver->node->name, seen->source->stream->first_sqn + message->first_packet,
                 (double)waited / 1e3);
}

void witness_delivered(node *receiver, const ledger_stream *stream, const ledger_message *message)
{
    if (!receiver->party)
        return;
    view *seen = settle(receiver, stream, message->first_packet, message->packet_count);
    seen->last_delivery_at = now_at(receiver->party);
    check_freshness(seen, message);
}

void witness_skip(node *receiver)
{
    if (receiver->party)
        receiver->party->skipped_at = now_at(receiver->party);
}

void witness_loss(node *receiver, const ledger_stream *stream, const struct pgm_event *loss)
{
    if (!receiver->party || sim_failure(receiver->run->world))
        return;
    const uint32_t first = loss->sqn - stream->first_sqn;
    const uint64_t now = now_at(receiver->party);
    view *seen = settle(receiver, stream, first, (uint32_t)loss->count);
    const loss_report report = { .first = first,
                                 .count = (uint32_t)loss->count,
                                 .causes = loss->causes,
                                 .time = now,
                                 .silence = silence_until(seen, now),
                                 .full_at = seen->full_at,
                                 .drops_told_until = receiver->party->drops_told_until,
                                 .skipped_at = receiver->party->skipped_at };
    g_array_append_val(seen->reports, report);
}
