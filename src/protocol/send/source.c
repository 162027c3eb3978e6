#include "protocol/send/source.h"

#include "protocol/handshake.h"
#include "protocol/send/retention.h"

#define GUEST_WAIT (150 * PGM_MS) /* outlasts the pause between two of its requests */

static void set_rates(pgm_source *source)
{
    const pgm_config *config = source->context->config;
    pgm_bucket_set_rate(&source->data_rate, config->rate);
    pgm_bucket_set_rate(&source->repair_rate, config->repair_rate);
    pgm_bucket_set_rate(&source->total_rate, config->total_rate);
    pgm_rations_init(&source->rations, config);
    pgm_flight_init(&source->flight, config);
    pgm_ncfs_init(&source->repairs.ncfs, config);
    source->context->stats->rate_limit = config->rate ? config->rate : config->total_rate;
}

static pgm_effort effort_of(const pgm_source *source)
{
    const struct pgm_socket_stats *stats = source->context->stats;
    const uint64_t payload = stats->data_bytes_sent / pgm_max(stats->data_packets_sent, 1);
    return (pgm_effort){ .packets = source->tally,
                         .spms = stats->spms_sent,
                         .packet_size = (uint32_t)(source->packet_overhead + payload),
                         .spm_size = source->context->ip_overhead + PGM_SPM_BYTES,
                         .sends_copies = source->audience.count > 1 };
}

static void follow_pace(pgm_source *source)
{
    uint64_t pace = source->congestion->pace;
    if (source->relief.pace) {
        const pgm_effort effort = effort_of(source);
        pgm_relief_run(&source->relief, source->context, &effort);
    }
    source->flow.packet_time =
        source->relief.pace ? source->context->config->mtu * PGM_SECOND / source->relief.pace : 0;
    if (source->relief.pace && (pace == 0 || source->relief.pace < pace))
        pace = source->relief.pace;
    pgm_pace_set(&source->pace, source->is_unpaced ? 0 : pace, source->context->now);
}

void pgm_source_lift_pace(pgm_source *source)
{
    source->is_unpaced = true;
    pgm_pace_set(&source->pace, 0, source->context->now);
}

pgm_source *pgm_source_new(pgm_context *context)
{
    const pgm_config *config = context->config;
    pgm_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    source->context = context;
    source->first_sqn = source->sent_end = source->proactive.protected_end =
        pgm_sqn_origin(config->first_sqn);
    pgm_source_sizes(context, &source->sizes);
    pgm_txw_init(&source->txw, source->first_sqn, config->txw_packets, config->txw_bytes);
    pgm_chain_init(&source->proactive.waiting);
    set_rates(source);
    pgm_parity_policy_init(source);

    const size_t options = pgm_data_options_size(context);
    source->packet_overhead =
        context->ip_overhead + PGM_DATA_HEADER_SIZE + (options ? PGM_OPTION_HEAD + options : 0);
    source->headroom = PGM_DATA_HEADER_SIZE + 3 * PGM_OPTION_HEAD + options +
                       (config->send_timestamps ? PGM_STAMP_ROOM : 0U);
    source->tapped.written_end = UINT64_MAX;
    source->bundle.delay_size = config->send_timestamps ? PGM_BUNDLE_DELAY : 0;

    const pgm_controller *controller = pgm_congestion_controller(context);
    source->congestion = controller ? controller->create(context, source->first_sqn) : NULL;
    pgm_flow_init(&source->flow, context, &source->txw, &source->tally);
    if (!pgm_roster_init(&source->roster, context) ||
        !pgm_audience_init(&source->audience, context) || (controller && !source->congestion)) {
        pgm_source_free(source);
        return NULL;
    }
    if (controller)
        follow_pace(source);
    source->relaying.is_waiting = config->relay.id != 0;
    source->spm.nonce = (uint32_t)pgm_random(context);
    if (config->journal[0] == '\0')
        pgm_spm_start(source);
    return source;
}

void pgm_source_attach_tap(pgm_source *source, pgm_tap *tap, uint64_t stream, uint64_t position)
{
    source->tapped = (pgm_tapped){ .tap = tap,
                                   .written_end = source->txw.end,
                                   .submitted_end = source->txw.end,
                                   .most_unwritten = PGM_MAX_UNWRITTEN };
    pgm_source_number_from(source, stream, position);
    pgm_spm_start(source);
}

bool pgm_source_begin_relaying(pgm_source *source, uint32_t first_sqn)
{
    pgm_context *context = source->context;
    const uint64_t first = pgm_sqn_origin(first_sqn);
    if (source->congestion) {
        pgm_congestion_control *fresh = source->congestion->controller->create(context, first);
        if (!fresh)
            return false;
        source->congestion->controller->destroy(source->congestion);
        source->congestion = fresh;
    }
    source->first_sqn = source->sent_end = source->proactive.protected_end = first;
    source->txw.trail = source->txw.end = first;
    pgm_parity_policy_init(source);
    pgm_flow_init(&source->flow, context, &source->txw, &source->tally);
    source->relaying.is_waiting = false;
    source->relaying.route.since = first_sqn;
    source->labels.next.has |= PGM_FACT_HOP;
    source->labels.next.relay_tag = (uint16_t)source->spm.nonce;
    source->labels.next.hop.sqn = first_sqn;
    pgm_spm_start(source);
    return true;
}

static void drop_waiting_output(pgm_source *source)
{
    for (size_t i = 0; i < source->repairs.staged_count; i++) {
        if (source->repairs.staged[i].parity)
            pgm_parity_discard(source, source->repairs.staged[i].parity);
    }
    source->repairs.staged_count = 0;
    pgm_parity_drop_waiting(source);
}

void pgm_source_free(pgm_source *source)
{
    if (!source)
        return;
    drop_waiting_output(source);
    pgm_backlog_free(&source->backlog);
    if (source->congestion)
        source->congestion->controller->destroy(source->congestion);
    pgm_spread_free(&source->spread);
    pgm_routing_free(&source->routing);
    pgm_audience_free(&source->audience);
    pgm_roster_free(&source->roster);
    if (source->bundle.packet)
        pgm_txw_discard(&source->txw, source->bundle.packet);
    free(source->bundle.table.room);
    pgm_source_end_reservation(source);
    pgm_txw_free(&source->txw);
    free(source);
}

static void withdraw_parity(pgm_source *source)
{
    pgm_parity_drop_waiting(source);
    pgm_spm_send(source);
}

static void expect_stranger(pgm_source *source)
{
    source->reach.stranger_at = source->context->now;
    pgm_flow_expect_stranger(&source->flow);
}

/* The group may have reported already, and would carry the window past the start. */
static void expect_subscriber(pgm_source *source)
{
    /* One that never hears our answers would ask for ever. */
    if (source->context->config->unicast || source->fin_sent_at == 0 ||
        source->context->now < source->fin_sent_at + PGM_SUBSCRIPTION_LIFE)
        expect_stranger(source);
    if (!source->context->config->unicast && source->txw.trail == source->first_sqn)
        source->flow.guest_due_at = source->context->now + GUEST_WAIT + source->reach.longest;
}

static void tell_controller(pgm_source *source, pgm_member *member, const pgm_packet *packet)
{
    source->congestion =
        pgm_congestion_adapt(source->congestion, source->context, packet, source->sent_end);
    const pgm_controller *controller = source->congestion->controller;
    if (pgm_is_written_off(source, member))
        controller->forget(source->congestion, &member->who);
    else
        controller->take(source->congestion, &member->who, packet, source->sent_end);
    if (member->reception.has_report && !pgm_is_written_off(source, member)) {
        const pgm_effort effort = effort_of(source);
        pgm_relief_take(&source->relief, &member->sample, &member->reception, source->context,
                        &effort);
    }
    pgm_source_fit_window(source);
    pgm_flight_hear(&source->flight, member, source->context->now);
    follow_pace(source);
    source->repairs.ncfs.spacing = pgm_path_spacing(source);
}

/* A NAK, an ACK or a report. */
static void take_feedback(pgm_source *source, const pgm_packet *packet, const pgm_addr *from)
{
    pgm_member *member = pgm_roster_meet(&source->roster, packet, from);
    pgm_routing_place(&source->audience, member, from);
    pgm_packet credited;
    if (source->routing.logged > 0) {
        credited = *packet;
        packet = &credited;
        pgm_routing_credit(&source->routing, member, &credited);
    }
    if (packet->has & PGM_HAS_INTAKE && member->id) {
        const uint64_t due = member->who.stats->packets_due;
        const uint64_t missed = member->who.stats->packets_missed;
        if (packet->has & PGM_HAS_ECHO && pgm_reach_time_unread(source, packet) == 0)
            pgm_reception_note_trip(&member->reception, packet, source->context->now);
        pgm_reception_take(&member->reception, source->context, &member->who, packet,
                           source->tally);
        pgm_parity_policy_note_loss(source, member, member->who.stats->packets_due - due,
                                    member->who.stats->packets_missed - missed);
        pgm_roster_wake(&source->roster, member);
    }
    if (!pgm_is_dismissed(source, member))
        pgm_ending_take(source, packet);
    if (packet->type == PGM_NAK) {
        pgm_repair_take_nak(source, member, packet);
        source->flow.repair_time = pgm_repair_interval(source);
    } else if (packet->type == PGM_ACK) {
        source->context->stats->acks_received++;
    } else if (packet->has & PGM_HAS_PROGRESS) {
        pgm_flow_report(&source->flow, member, packet);
    }
    if (source->congestion)
        tell_controller(source, member, packet);
}

/* From a receiver that wants to learn whether our multicast reaches it. */
static bool is_probe(const pgm_source *source, const pgm_packet *packet, const pgm_addr *from)
{
    return !source->context->config->unicast && packet->subscribe.cookie <= PGM_COOKIE_OF_PROBE &&
           pgm_audience_find(&source->audience, from, 0) == source->audience.count;
}

void pgm_source_take(pgm_source *source, const pgm_packet *packet, const pgm_addr *from)
{
    struct pgm_socket_stats *stats = source->context->stats;
    pgm_reach_notice_pause(source);
    if (packet->type == PGM_POLR && packet->payload_length > 0) {
        pgm_replies_add(source->context, packet, from);
        return;
    }
    if (packet->has & PGM_HAS_SUBSCRIBE) {
        const bool is_new =
            pgm_audience_take(&source->audience, packet, from, pgm_ending_spare_spacing(source));
        if (is_new || packet->subscribe.cookie == PGM_COOKIE_OF_NEWCOMER)
            expect_subscriber(source);
        if (is_new || is_probe(source, packet, from))
            pgm_spm_request(source);
        return;
    }
    if (source->relaying.is_waiting) {
        pgm_relaying_take_claim(source, packet);
        return;
    }
    if (packet->has & PGM_HAS_ECHO && packet->echo.flags & PGM_ECHO_WITNESS)
        pgm_inquiry_take_answer(source);
    if (pgm_parity_policy_hear(source, packet))
        withdraw_parity(source);
    const pgm_reach_news news = pgm_reach_take(source, packet);
    if (news == PGM_TELL_AT_ONCE && !source->relief.pace)
        pgm_spm_send(source);
    else if (news != PGM_NO_NEWS)
        pgm_spm_request(source);
    /* Null NAKs and poll responses only inform; this source sends no polls. */
    if (packet->type == PGM_NAK || packet->type == PGM_ACK ||
        (packet->type == PGM_SPMR &&
         packet->has & (PGM_HAS_PROGRESS | PGM_HAS_INTAKE | PGM_HAS_DELIVERY))) {
        take_feedback(source, packet, from);
    } else if (packet->type == PGM_SPMR && !(packet->has & PGM_HAS_ECHO)) {
        stats->spmrs_received++;
        expect_stranger(source);
        pgm_spm_request(source);
    } else if (packet->type == PGM_SPMR) {
        const pgm_member *member = pgm_roster_find(&source->roster, packet, from);
        if (!member || !pgm_is_dismissed(source, member))
            pgm_ending_take(source, packet);
    }
}

bool pgm_source_excuse(pgm_source *source, uint32_t id, bool is_excused)
{
    const pgm_packet named = { .has = PGM_HAS_RECEIVER, .receiver.id = id };
    pgm_member *member = id ? pgm_roster_find(&source->roster, &named, NULL) : NULL;
    if (!member)
        return false;
    pgm_flow_excuse(&source->flow, member, is_excused);
    if (source->congestion && is_excused) {
        source->congestion->controller->forget(source->congestion, &member->who);
        pgm_flight_hear(&source->flight, member, source->context->now);
        follow_pace(source);
    }
    return true;
}

void pgm_source_greet_receiver(pgm_source *source)
{
    pgm_flow_expect_stranger(&source->flow);
    pgm_spm_request(source);
}

void pgm_source_lose_receiver(pgm_source *source, const pgm_addr *process, bool has_died)
{
    if (has_died)
        pgm_announce_own(source->context, PGM_EVENT_RECEIVER_GONE, process, 0);
    const pgm_node *members = &source->roster.by_use;
    for (pgm_node *link = pgm_chain_first(members); link; link = pgm_chain_after(members, link)) {
        pgm_member *member = PGM_OWNER(link, pgm_member, by_use);
        if (!pgm_addr_is_process(&member->who.address, process))
            continue;
        pgm_flow_lose(&source->flow, member);
        if (source->congestion)
            source->congestion->controller->forget(source->congestion, &member->who);
    }
}

static bool owes_first_fin(const pgm_source *source)
{
    const size_t waiting = source->is_aborted && source->tapped.is_stuck
                               ? pgm_source_sendable(source)
                               : pgm_source_unsent(source);
    return source->is_finishing && source->fin_sent_at == 0 && waiting == 0 &&
           !pgm_spread_is_unfinished(&source->spread) &&
           !pgm_chain_first(&source->proactive.waiting);
}

void pgm_source_run(pgm_source *source)
{
    pgm_reach_notice_pause(source);
    pgm_ncfs_flush(&source->repairs.ncfs, source->context);
    pgm_audience_run(&source->audience);
    if (source->congestion) {
        source->congestion->controller->run(source->congestion, source->sent_end);
        follow_pace(source);
    }
    if (pgm_parity_policy_run(source))
        pgm_spm_send(source);
    if (source->context->now >= pgm_parity_deadline(source))
        pgm_parity_protect(source);
    if (owes_first_fin(source)) {
        source->fin_sent_at = source->context->now;
        for (int copy = 0; copy < (source->relief.pace ? 1 : 3); copy++)
            pgm_spm_send(source);
        pgm_spm_restart_heartbeat(source);
    }
    pgm_spm_run(source);
}

uint64_t pgm_source_deadline(const pgm_source *source)
{
    const pgm_parity *parity =
        PGM_OWNER(pgm_chain_first(&source->proactive.waiting), pgm_parity, link);
    const uint64_t parity_at = parity && parity->after <= source->sent_end
                                   ? pgm_pace_data_wait(&source->pace, source->context->now)
                                   : PGM_NEVER;
    if (source->repairs.staged_count > 0 || parity_at == 0 || owes_first_fin(source))
        return source->context->now;
    const uint64_t spm =
        pgm_min(pgm_min(pgm_spm_deadline(&source->spm), parity_at), pgm_spread_deadline(source));
    const uint64_t others = pgm_min(source->audience.deadline,
                                    source->congestion ? source->congestion->deadline : PGM_NEVER);
    return pgm_min(pgm_min(spm, others),
                   pgm_min(pgm_max(pgm_repair_wait(source), 1), pgm_parity_deadline(source)));
}

void pgm_source_finish(pgm_source *source)
{
    pgm_backlog_free(&source->backlog);
    pgm_source_abandon_message(source);
    pgm_source_close_bundle(source);
    pgm_parity_protect(source);
    source->is_finishing = true;
}

void pgm_source_abort(pgm_source *source, uint8_t code)
{
    pgm_source_finish(source);
    pgm_source_lift_pace(source);
    source->is_aborted = true;
    source->abort_code = code;
    source->fin_sent_at = 0;
    drop_waiting_output(source);
    pgm_roster_drop_requests(&source->roster);
}
