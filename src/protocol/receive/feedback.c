#include "protocol/receive/feedback.h"

#include "protocol/receive/peer.h"
#include "wire/checksum.h"

#define FIRST_SPMR_RETRY (20 * PGM_MS)
#define MAX_POLL_BACKOFF (60 * PGM_SECOND)

enum {
    MAX_SPMR_TRIES = 12,
    CALLS_THAT_END_STAMPS = 8,
    PACKETS_PER_ACK = 16, /* half of what its bitmap covers */
    FULL_LOSS = 1 << 24,
    LOSS_MEMORY = 128 /* packets */
};

/* The earlier of a deadline and a time that is 0 for none. */
static uint64_t pgm_sooner(uint64_t deadline, uint64_t time)
{
    return time ? pgm_min(deadline, time) : deadline;
}

static bool is_due(const pgm_peer *peer, uint64_t time)
{
    return time && peer->context->now >= time;
}

static void add_congestion_feedback(const pgm_peer *peer, pgm_packet *packet)
{
    /* The time that we held the stamp is added in its own unit. */
    const uint64_t held = peer->context->now - peer->feedback.acks.stamped_at;
    packet->has |= PGM_HAS_PGMCC_FEEDBACK;
    packet->pgmcc.timestamp =
        peer->feedback.acks.timestamp + (uint32_t)(peer->spm.has_session ? held : held / PGM_MS);
    packet->pgmcc.loss_rate = (uint16_t)pgm_min(peer->feedback.acks.loss >> 8, UINT16_MAX);
    packet->pgmcc.address = peer->context->addresses[0];
}

void pgm_peer_begin_request(pgm_peer *peer, pgm_packet *packet, uint8_t type)
{
    pgm_packet_begin(peer->context, packet, type, &peer->tsi);
    packet->port = peer->port;
    if (!peer->spm.has_session || type == PGM_POLR)
        return;
    packet->has = PGM_HAS_RECEIVER;
    packet->receiver.id = peer->receiver->id;
    packet->receiver.flags = PGM_RECEIVER_READS_PARITY;
    /* A source that has gone unheard may be stuck behind what others send. */
    const bool is_starved = peer->context->now >= peer->life.heard_at + PGM_LONGEST_TRIP;
    packet->receiver.round_trip_us =
        (uint32_t)pgm_min(pgm_max(pgm_nak_round_trip(&peer->naks.timing),
                                  is_starved ? peer->receiver->crowding.queue : 0),
                          UINT32_MAX);
    if (peer->spm.has_timing) {
        packet->has |= PGM_HAS_ECHO;
        packet->echo.clock_us =
            peer->spm.timing.clock_us + (uint32_t)(peer->context->now - peer->spm.arrived_at);
        packet->echo.flags = 0;
    }
    if (type == PGM_NAK) {
        pgm_peer_add_intake(peer, packet);
        pgm_peer_add_delivery(peer, packet);
    }
    if (type == PGM_NAK && peer->feedback.acks.is_active && !peer->gauge.is_active)
        add_congestion_feedback(peer, packet);
}

static pgm_addr way_back(const pgm_peer *peer, unsigned path)
{
    pgm_addr to = peer->paths.each[path].upstream;
    if (!peer->context->link.sources_read_their_sending_port)
        to.port = peer->relayed.route.request_port;
    return to;
}

static void post_on(pgm_peer *peer, const pgm_packet *packet, uint8_t path, uint8_t flags)
{
    const pgm_addr to = way_back(peer, path);
    pgm_post(peer->context, packet, &to, path, flags);
}

bool pgm_peer_post_reply(pgm_peer *peer, const void *data, size_t length)
{
    pgm_packet reply;
    uint8_t bytes[PGM_MAX_CONTROL_SIZE];
    pgm_peer_begin_request(peer, &reply, PGM_POLR);
    reply.sqn = peer->receiver->id;
    reply.poll.round = 0;
    reply.payload_length = (uint16_t)length;
    const size_t header = pgm_packet_build(&reply, pgm_checksum(data, length), bytes);
    if (header + length > pgm_min(pgm_packet_room(peer->context), sizeof bytes))
        return false;
    memcpy(bytes + header, data, length);
    for (unsigned path = 0; path < peer->context->path_count; path++) {
        const pgm_addr to = way_back(peer, path);
        if (to.family != AF_UNSPEC)
            pgm_post_bytes(peer->context, bytes, header + length, &to, (uint8_t)path);
    }
    return true;
}

void pgm_peer_post(pgm_peer *peer, const pgm_packet *packet, uint8_t flags)
{
    post_on(peer, packet, peer->paths.current, flags);
}

void pgm_peer_post_on_all_paths(pgm_peer *peer, const pgm_packet *packet)
{
    for (unsigned path = 0; path < peer->context->path_count; path++) {
        if (peer->paths.each[path].upstream.family != AF_UNSPEC)
            post_on(peer, packet, (uint8_t)path, 0);
    }
}

void pgm_peer_want_spm(pgm_peer *peer)
{
    pgm_context *context = peer->context;
    if (peer->feedback.spmr.at || context->config->passive)
        return;
    peer->feedback.spmr.tries = 0;
    peer->feedback.spmr.at =
        context->now + 1 +
        (uint64_t)(pgm_late_fraction(context) * (double)context->config->spmr_backoff);
}

static void schedule_spmr_retry(pgm_peer *peer)
{
    pgm_context *context = peer->context;
    const uint64_t first = pgm_max(FIRST_SPMR_RETRY, context->config->spmr_backoff);
    const double wait =
        (double)(first << peer->feedback.spmr.tries / 2) * (1 + pgm_random_fraction(context));
    peer->feedback.spmr.at =
        ++peer->feedback.spmr.tries < MAX_SPMR_TRIES ? context->now + (uint64_t)wait : 0;
}

void pgm_peer_overhear_spmr(pgm_peer *peer)
{
    if (peer->feedback.spmr.at && peer->feedback.spmr.tries == 0)
        schedule_spmr_retry(peer);
}

/* The multicast copy keeps our neighbours from asking too. */
static void send_spmr(pgm_peer *peer)
{
    pgm_packet spmr;
    pgm_packet_begin(peer->context, &spmr, PGM_SPMR, &peer->tsi);
    spmr.port = peer->port;
    if (peer->context->link.receivers_hear_each_other && peer->feedback.spmr.tries == 0)
        pgm_post(peer->context, &spmr, &peer->paths.group, peer->paths.current, PGM_OUT_ONE_HOP);
    pgm_peer_post(peer, &spmr, 0);
    schedule_spmr_retry(peer);
}

/* RFC 3208, section 14.5. Only general polls concern a receiver that is not a repairer. */
void pgm_peer_take_poll(pgm_peer *peer, const pgm_packet *poll)
{
    pgm_context *context = peer->context;
    if (poll->poll.subtype != PGM_POLL_GENERAL || context->config->passive)
        return;
    if (poll->sqn != peer->feedback.poll.sqn) {
        peer->feedback.poll.at = 0;
        peer->feedback.poll.has_round_zero = false;
    }
    peer->feedback.poll.sqn = poll->sqn;
    peer->feedback.poll.has_round_zero |= poll->poll.round == 0;
    if (!peer->feedback.poll.has_round_zero ||
        (peer->receiver->id ^ poll->poll.random) & poll->poll.mask ||
        poll->nla.family != context->addresses[0].family || pgm_addr_is_multicast(&poll->nla) ||
        pgm_addr_is_unspecified(&poll->nla))
        return;
    peer->feedback.poll.round = poll->poll.round;
    peer->feedback.poll.to = poll->nla;
    peer->feedback.poll.to.scope = peer->paths.each[peer->paths.current].upstream.scope;
    peer->feedback.poll.at =
        context->now + (uint64_t)(pgm_random_fraction(context) *
                                  (double)pgm_min(poll->poll.backoff_us, MAX_POLL_BACKOFF));
}

static void send_polr(pgm_peer *peer)
{
    pgm_packet polr;
    pgm_peer_begin_request(peer, &polr, PGM_POLR);
    polr.sqn = peer->feedback.poll.sqn;
    polr.poll.round = peer->feedback.poll.round;
    pgm_post(peer->context, &polr, &peer->feedback.poll.to, peer->paths.current, 0);
    peer->feedback.poll.at = 0;
}

void pgm_peer_begin_ack(pgm_peer *peer, pgm_packet *ack)
{
    pgm_peer_begin_request(peer, ack, PGM_ACK);
    add_congestion_feedback(peer, ack);
    ack->sqn = peer->feedback.acks.highest;
    ack->ack_bitmap = peer->feedback.acks.bitmap;
}

static void send_ack(pgm_peer *peer)
{
    peer->feedback.acks.unacked = 0;
    peer->feedback.acks.at = 0;
    if (!peer->spm.has_come)
        return;
    pgm_packet ack;
    pgm_peer_begin_ack(peer, &ack);
    pgm_peer_post_on_all_paths(peer, &ack);
}

static void note_arrival(pgm_peer *peer, uint32_t sqn)
{
    const int32_t ahead = (int32_t)(sqn - peer->feedback.acks.highest);
    if (!peer->feedback.acks.is_active) {
        peer->feedback.acks.is_active = true;
        peer->feedback.acks.bitmap = UINT32_MAX;
    } else if (ahead <= 0) {
        peer->feedback.acks.bitmap |= ahead > -32 ? 1U << -ahead : 0;
        return;
    } else {
        peer->feedback.acks.bitmap = (ahead < 32 ? peer->feedback.acks.bitmap << ahead : 0) | 1;
        for (int32_t lost = 1; lost < ahead && lost < LOSS_MEMORY; lost++)
            peer->feedback.acks.loss += (FULL_LOSS - peer->feedback.acks.loss) / LOSS_MEMORY;
        peer->feedback.acks.loss -= (peer->feedback.acks.loss + LOSS_MEMORY - 1) / LOSS_MEMORY;
    }
    peer->feedback.acks.highest = sqn;
}

/* One ACK serves all the packets that were read together. */
void pgm_peer_take_congestion_option(pgm_peer *peer, const pgm_packet *data)
{
    pgm_context *context = peer->context;
    if (context->config->passive || data->type != PGM_ODATA)
        return;
    /* A source that stamps its packets calls so for those receivers alone that cannot read that. */
    if (peer->gauge.is_active && pgm_addr_is_unspecified(&data->pgmcc.address) &&
        ++peer->gauge.unstamped_calls < CALLS_THAT_END_STAMPS)
        return;
    if (peer->gauge.is_active)
        peer->gauge = (pgm_gauge){ 0 };
    note_arrival(peer, data->sqn);
    peer->feedback.acks.timestamp = data->pgmcc.timestamp;
    peer->feedback.acks.stamped_at = context->now;
    peer->feedback.acks.is_acker = pgm_addr_same_host(&data->pgmcc.address, &context->addresses[0]);
    if (peer->feedback.acks.is_acker) {
        peer->feedback.acks.at = context->now;
        if (++peer->feedback.acks.unacked >= PACKETS_PER_ACK)
            send_ack(peer);
    } else if (!pgm_addr_is_unspecified(&data->pgmcc.address)) {
        peer->feedback.acks.at = peer->feedback.acks.unacked > 0 ? peer->feedback.acks.at : 0;
    } else if (peer->feedback.acks.at == 0) {
        peer->feedback.acks.at = context->now + pgm_nak_backoff(&peer->naks.timing, context);
    }
}

void pgm_peer_run_feedback(pgm_peer *peer)
{
    if (is_due(peer, peer->feedback.spmr.at))
        send_spmr(peer);
    if (is_due(peer, peer->feedback.poll.at))
        send_polr(peer);
    if (is_due(peer, peer->feedback.acks.at))
        send_ack(peer);
}

uint64_t pgm_peer_feedback_deadline(const pgm_peer *peer)
{
    return pgm_sooner(
        pgm_sooner(pgm_sooner(PGM_NEVER, peer->gauge.report_at), peer->feedback.spmr.at),
        pgm_sooner(
            pgm_sooner(pgm_sooner(PGM_NEVER, peer->feedback.poll.at), peer->feedback.acks.at),
            peer->reports.at));
}
