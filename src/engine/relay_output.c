#include "base/log.h"
#include "engine/admission.h"
#include "engine/relay.h"

static bool enter(pgm_sock_t *output)
{
    if (!pgm_sock_enter_connected(output))
        return false;
    pgm_sock_read_clock(output);
    return true;
}

static void leave(pgm_sock_t *output)
{
    pgm_sock_transmit(output, 0);
    pgm_sock_settle(output);
    pgm_sock_leave(output);
}

static bool set_route(pgm_sock_t *output, const pgm_route *route)
{
    const pgm_packet spm = { .type = PGM_SPM,
                             .nla = output->context.addresses[0],
                             .has = output->sizes.spm_options | PGM_HAS_FIN | PGM_HAS_ROUTE |
                                    (output->sizes.can_offer_parity ? PGM_HAS_PARITY_OFFER : 0U),
                             .route = *route };
    const pgm_facts widest = { .has = (uint8_t)~PGM_FACT_TOPIC };
    if (!(spm.has & PGM_HAS_SESSION) ||
        pgm_packet_header_size(&spm) > pgm_packet_room(&output->context) ||
        pgm_source_fragment_size(output->source, &widest) == 0)
        return pgm_fail("mtu=%u leaves no room for what a relay must say", output->config.mtu);
    output->source->relaying.route = *route;
    return true;
}

pgm_claims pgm_relay_ask(pgm_sock_t *output, const pgm_route *route)
{
    if (!enter(output))
        return (pgm_claims){ 0 };
    if (set_route(output, route))
        pgm_relaying_ask(output->source);
    const pgm_claims claims = output->source->relaying.claims;
    leave(output);
    return claims;
}

bool pgm_relay_begin(pgm_sock_t *output, const pgm_route *route, uint32_t first_sqn, bool is_sparse)
{
    if (!enter(output))
        return false;
    const bool has_begun =
        set_route(output, route) &&
        (pgm_source_begin_relaying(output->source, first_sqn) || pgm_fail("no memory to begin"));
    output->source->relaying.is_sparse = is_sparse;
    leave(output);
    return has_begun;
}

static int take_position(pgm_send_call *call, const pgm_facts *facts)
{
    pgm_source *source = call->sock->source;
    pgm_facts *next = &source->labels.next;
    if (source->relaying.is_sparse || facts->has & PGM_FACT_SPARSE)
        next->has |= PGM_FACT_SPARSE;
    if (facts->position == next->position && facts->stream == next->stream)
        return PGM_IO_STATUS_NORMAL;
    int status = PGM_IO_STATUS_NORMAL;
    if (next->position && facts->position > next->position && !(next->has & PGM_FACT_SPARSE))
        status =
            pgm_send_gap(call, &(pgm_declared_gap){ .messages = facts->position - next->position,
                                                    .is_exact = true });
    if (status == PGM_IO_STATUS_NORMAL)
        pgm_source_number_from(source, facts->stream, facts->position);
    return status;
}

static bool can_carry(const pgm_source *source, size_t length)
{
    return length <= source->sizes.message &&
           (source->sizes.fragment > PGM_FACTS_HEAD + PGM_MAX_FACTS ||
            pgm_source_fragment_size(source, &source->labels.next) > 0);
}

/* Brings the source's hop and position to those of what is next. */
static int take_place(pgm_send_call *call, const pgm_facts *facts)
{
    pgm_hop *hop = &call->sock->source->labels.next.hop;
    /* What is in the backlog takes its facts from the source's. */
    int status = pgm_sock_has_backlog(call->sock) ? pgm_send_clear_way(call) : PGM_IO_STATUS_NORMAL;
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    if (hop->sqn != facts->hop.sqn)
        *hop = (pgm_hop){ facts->hop.sqn, 0 };
    return facts->position ? take_position(call, facts) : status;
}

static int forward_one(pgm_send_call *call, const pgm_parcel *parcel)
{
    pgm_source *source = call->sock->source;
    const pgm_facts *facts = &parcel->facts;
    pgm_hop *hop = &source->labels.next.hop;
    int status = take_place(call, facts);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    if (facts->has & PGM_FACT_GAP) {
        pgm_declared_gap gap = facts->gap;
        /* The next position will tell how many, and an estimate might overshoot it. */
        if (facts->position == 0 && source->labels.next.position)
            gap = (pgm_declared_gap){ .causes = gap.causes };
        return pgm_send_gap(call, &gap);
    }
    pgm_labels_set_topic(&source->labels, facts->topic, facts->topic_length);
    if (!can_carry(source, parcel->length)) {
        hop->ordinal++;
        status = pgm_send_gap(call, &(pgm_declared_gap){ 1, PGM_LOSS_TOO_LARGE, true });
        if (status != PGM_IO_STATUS_NORMAL)
            hop->ordinal--;
        return status;
    }
    if (parcel->sent_ns)
        source->sent_ns = parcel->sent_ns;
    if (parcel->is_for_bundle && pgm_source_slip_into_bundle(source, parcel->data, parcel->length))
        return PGM_IO_STATUS_NORMAL;
    source->bundle.is_bypassed = !parcel->is_for_bundle;
    return pgm_send_message(call, &(struct pgm_iovec){ (void *)parcel->data, parcel->length },
                            parcel->length);
}

static int forward_unpacked(pgm_send_call *call, const pgm_parcel *bundle)
{
    pgm_relaying *relaying = &call->sock->source->relaying;
    pgm_unpacker each;
    for (pgm_unpack_begin(&each, bundle); pgm_unpack(&each);) {
        if (each.taken <= relaying->unpacked)
            continue;
        const int status = forward_one(call, &each.message);
        if (status != PGM_IO_STATUS_NORMAL)
            return status;
        relaying->unpacked = each.taken;
    }
    relaying->unpacked = 0;
    return PGM_IO_STATUS_NORMAL;
}

static int forward_bundle(pgm_send_call *call, const pgm_parcel *bundle)
{
    pgm_source *source = call->sock->source;
    const unsigned has = bundle->facts.has;
    if (source->relaying.unpacked > 0)
        return forward_unpacked(call, bundle);
    pgm_send_full_runs(call);
    int status = take_place(call, &bundle->facts);
    while (status == PGM_IO_STATUS_NORMAL) {
        if (!pgm_source_can_adopt_bundle(source, bundle->length, has, bundle->has_delays))
            return forward_unpacked(call, bundle);
        if (bundle->has_delays)
            source->sent_ns = bundle->sent_ns;
        const pgm_admission admission =
            pgm_source_adopt_bundle(source, bundle->data, bundle->length, has);
        if (admission == PGM_ADMITTED) {
            call->has_admitted = true;
            break;
        }
        status = pgm_send_make_way(call, admission);
    }
    return status;
}

static int forward(pgm_send_call *call, const pgm_parcel *parcel)
{
    return parcel->bundled > 0 ? forward_bundle(call, parcel) : forward_one(call, parcel);
}

int pgm_relay_forward(pgm_sock_t *output, const pgm_parcel *parcels, size_t count, size_t *sent)
{
    pgm_send_call call;
    *sent = 0;
    int status = pgm_send_begin(&call, output);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    output->source->relaying.is_idle = output->source->relaying.is_hushed = false;
    while (*sent < count && (status = forward(&call, &parcels[*sent])) == PGM_IO_STATUS_NORMAL)
        ++*sent;
    pgm_labels_set_topic(&output->source->labels, NULL, 0);
    return pgm_send_end(&call, status);
}

void pgm_relay_set_token(pgm_sock_t *output, uint32_t token)
{
    if (!enter(output))
        return;
    pgm_source *source = output->source;
    pgm_backlog_force(source);
    pgm_source_close_bundle(source);
    source->relaying.route.token = token;
    source->relaying.route.since = (uint32_t)source->txw.end;
    source->relaying.is_idle = false;
    source->labels.next.hop.ordinal = 0;
    pgm_spm_request(source);
    leave(output);
}

pgm_output_state pgm_relay_update(pgm_sock_t *output, const pgm_output_news *news)
{
    if (!enter(output))
        return (pgm_output_state){ 0 };
    pgm_source *source = output->source;
    pgm_relaying *relaying = &source->relaying;
    const bool is_hushed = news->is_silent && news->is_idle && !source->is_finishing;
    if (relaying->is_hushed && !is_hushed)
        pgm_spm_request(source);
    relaying->is_hushed = is_hushed;
    relaying->is_idle = news->is_idle;
    relaying->route.reached = news->reached;
    output->context.stats->relay_queue_bytes = news->queue_bytes;
    output->context.stats->relay_messages_dropped = news->messages_dropped;
    pgm_output_state state = { .is_link_down = output->context.stats->link_down,
                               .readers = source->flow.confirmations,
                               .confirmations = source->flow.confirmations };
    const pgm_node *readers = &source->flow.readers;
    for (pgm_node *link = pgm_chain_first(readers); link && state.readers < output->config.audience;
         link = pgm_chain_after(readers, link))
        state.readers++;
    leave(output);
    return state;
}

bool pgm_relay_finish(pgm_sock_t *output, bool *went_well)
{
    *went_well = false;
    if (!enter(output))
        return true;
    output->source->relaying.is_hushed = false;
    pgm_sock_work_on_finish(output);
    const bool is_finished = output->is_finished;
    *went_well = output->finished_well;
    leave(output);
    return is_finished;
}

void pgm_relay_abort(pgm_sock_t *output, unsigned code, bool has_vanished)
{
    if (!enter(output))
        return;
    output->source->relaying.is_hushed = false;
    output->source->relaying.route.flags |= has_vanished ? PGM_ROUTE_GONE : 0;
    output->refusal = PGM_ADMITTED;
    pgm_source_abort(output->source, (uint8_t)code);
    pgm_sock_transmit(output, SIZE_MAX);
    pgm_sock_run(output);
    leave(output);
}
