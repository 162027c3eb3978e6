/* Arriving packets: checked, counted, and handed to the source or the receiver. */
#include "engine/inner.h"
#include "seal/mismatch.h"

static bool is_listed(const pgm_addr_list *list, const pgm_addr *address)
{
    return pgm_addr_list_find(list, address) < list->count;
}

static bool is_filtered(const pgm_config *config, bool is_upstream, const pgm_addr *from)
{
    return is_listed(&config->blocked, from) ||
           (config->sources.count > 0 && !is_upstream && !is_listed(&config->sources, from));
}

static void count_bad_packet(struct pgm_socket_stats *stats, pgm_parse_result result)
{
    if (result == PGM_PARSE_TRUNCATED)
        stats->dropped_truncated++;
    else if (result == PGM_PARSE_UNKNOWN_TYPE)
        stats->dropped_unknown_type++;
    else if (result == PGM_PARSE_NO_CHECKSUM)
        stats->dropped_checksum++;
    else
        stats->dropped_malformed++;
}

static bool is_our_port(const pgm_sock_t *sock, uint16_t port)
{
    return port == sock->context.port || sock->context.link.has_no_ports;
}

static bool is_of_our_source(const pgm_sock_t *sock, const pgm_packet *packet)
{
    return sock->source && packet->port == sock->context.port &&
           memcmp(&packet->tsi, &sock->context.tsi, sizeof packet->tsi) == 0;
}

static bool is_from_subscriber(const pgm_packet *packet)
{
    return packet->subscribe.step == PGM_SUBSCRIBE_REQUEST ||
           packet->subscribe.step == PGM_SUBSCRIBE_CANCEL;
}

/* The kernel gave it to this socket alone, whose filters are not that source's. */
static bool is_for_another_source(const pgm_sock_t *sock, const pgm_packet *packet,
                                  const pgm_incoming *origin)
{
    return pgm_type_is_upstream(packet->type) && !pgm_addr_is_multicast(&origin->to) &&
           !is_of_our_source(sock, packet) &&
           (!(packet->has & PGM_HAS_SUBSCRIBE) ||
            (is_from_subscriber(packet) && !pgm_tsi_is_nobody(&packet->tsi)));
}

/* Each of these returns whether the packet was for this socket. */

static bool take_answer(pgm_sock_t *sock, const pgm_packet *packet, const pgm_addr *from)
{
    return packet->port == sock->context.port && sock->receiver &&
           pgm_receiver_take_answer(sock->receiver, packet, from);
}

/* One that names no source is for each that shares the port. */
static bool take_subscription(pgm_sock_t *sock, const pgm_packet *packet, const uint8_t *bytes,
                              size_t length, const pgm_incoming *origin)
{
    const bool is_for_all = pgm_tsi_is_nobody(&packet->tsi);
    const bool is_for_us = is_of_our_source(sock, packet);
    if (pgm_addr_is_multicast(&origin->to))
        return false;
    if (sock->source && !is_for_us && !sock->seal)
        pgm_links_forward(&sock->links, origin, bytes, length);
    if (!sock->source || packet->port != sock->context.port || !(is_for_all || is_for_us))
        return origin->is_forwarded;
    if (sock->config.max_subscribers > 0)
        pgm_source_take(sock->source, packet, &origin->from);
    return sock->config.max_subscribers > 0 || !sock->config.unicast;
}

static bool take_upstream(pgm_sock_t *sock, const pgm_packet *packet, const uint8_t *bytes,
                          size_t length, const pgm_incoming *origin)
{
    pgm_catch_up message;
    if (pgm_tsi_is_nobody(&packet->tsi) && pgm_catch_up_read(bytes, length, &message)) {
        if (sock->source && !sock->seal && !pgm_addr_is_multicast(&origin->to))
            pgm_links_forward(&sock->links, origin, bytes, length);
        const bool is_downstream = message.step == PGM_CATCH_UP_REFERRAL;
        if (is_our_port(sock, packet->port) &&
            !is_filtered(&sock->config, !is_downstream, &origin->from))
            pgm_sock_take_catch_up(sock, &message, origin);
        return true;
    }
    if (packet->has & PGM_HAS_SUBSCRIBE)
        return packet->type == PGM_SPMR &&
               (is_from_subscriber(packet) ? take_subscription(sock, packet, bytes, length, origin)
                                           : take_answer(sock, packet, &origin->from));
    const bool is_ours = is_of_our_source(sock, packet);
    if (is_ours)
        pgm_source_take(sock->source, packet, &origin->from);
    if (pgm_addr_is_multicast(&origin->to)) {
        if (sock->receiver && packet->port == sock->context.port)
            pgm_receiver_take(sock->receiver, packet, origin);
        return packet->port == sock->context.port;
    }
    if (!is_ours && !sock->seal) /* what has been opened never leaves */
        pgm_links_forward(&sock->links, origin, bytes, length);
    return is_ours || origin->is_forwarded;
}

/* A packet of which only the TSI and the port are looked at, because it or this socket is sealed.
 * Returns whether it is for this socket, and if not, hands it on or counts it. */
static bool sort_by_names(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                          const pgm_incoming *origin)
{
    struct pgm_socket_stats *stats = sock->context.stats;
    const uint8_t type = bytes[PGM_AT_TYPE];
    const bool is_upstream = type == PGM_SEALED_UPSTREAM || pgm_type_is_upstream(type);
    pgm_packet names;
    pgm_read_names(bytes, &names.tsi, &names.port);
    const bool is_for_others =
        is_upstream && !pgm_addr_is_multicast(&origin->to) && !is_of_our_source(sock, &names);
    const bool is_for_all = pgm_tsi_is_nobody(&names.tsi);
    if (is_for_others && (sock->source || !is_for_all))
        pgm_links_forward(&sock->links, origin, bytes, length);
    if (is_for_others && !is_for_all) {
        stats->dropped_foreign += !origin->is_forwarded;
    } else if (is_filtered(&sock->config, is_upstream, &origin->from)) {
        stats->dropped_filtered++;
    } else if (!is_our_port(sock, names.port) || (!is_upstream && !sock->receiver)) {
        stats->dropped_foreign += !is_of_our_source(sock, &names);
    } else {
        return true;
    }
    return false;
}

/* So that the wait for a source's proof counts neither in its age nor in the round trip. */
static void allow_for_holding(pgm_packet *spm, uint64_t held)
{
    if (spm->has & PGM_HAS_SESSION)
        spm->session.age_ms = (uint32_t)pgm_min(spm->session.age_ms + held / PGM_MS, UINT32_MAX);
    if (spm->has & PGM_HAS_TIMING) {
        spm->timing.clock_us += (uint32_t)held;
        spm->timing.wall_ms += (uint32_t)(held / PGM_MS);
    }
}

void pgm_sock_take_plain(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                         const pgm_incoming *origin, uint64_t held)
{
    pgm_context *context = &sock->context;
    struct pgm_socket_stats *stats = context->stats;
    pgm_packet packet;
    const pgm_parse_result result = pgm_packet_parse(bytes, length, &packet);
    if (result != PGM_PARSED) {
        if (sock->seal || !pgm_is_sealed(bytes, length))
            count_bad_packet(stats, result);
        else if (sort_by_names(sock, bytes, length, origin))
            pgm_note_mismatch(context, PGM_MISMATCH_SEALED, &origin->from);
        return;
    }
    /* An SPM that was read late would make its source seem to have started after this receiver. */
    if (packet.type == PGM_SPM && origin->sent_us)
        held = context->now - pgm_min(origin->sent_us, context->now);
    if (held > 0)
        allow_for_holding(&packet, held);
    const bool is_for_receiver = sock->receiver && is_our_port(sock, packet.port);
    if (is_filtered(&sock->config, pgm_type_is_upstream(packet.type), &origin->from) &&
        !is_for_another_source(sock, &packet, origin))
        stats->dropped_filtered++;
    else if (is_for_receiver && pgm_type_is_data(packet.type))
        pgm_receiver_take_data(sock->receiver, &packet, bytes, length, origin);
    else if (!origin->is_intact && !pgm_packet_verify(bytes, length))
        stats->dropped_checksum++;
    else if (pgm_type_is_upstream(packet.type))
        stats->dropped_foreign += !take_upstream(sock, &packet, bytes, length, origin);
    else if (is_for_receiver)
        pgm_receiver_take(sock->receiver, &packet, origin);
    else
        stats->dropped_foreign += !is_of_our_source(sock, &packet);
}

static void take_with_key(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                          const pgm_incoming *origin)
{
    if (pgm_is_sealed(bytes, length)) {
        pgm_incoming one = *origin;
        one.bytes = bytes;
        one.length = one.segment = (uint32_t)length;
        if (sort_by_names(sock, bytes, length, origin))
            pgm_sock_open_sealed(sock, &one);
        return;
    }
    /* Noise is no sign that the other side lacks a key. */
    pgm_packet packet;
    const pgm_parse_result result = pgm_packet_parse(bytes, length, &packet);
    if (result != PGM_PARSED)
        count_bad_packet(sock->context.stats, result);
    else if (!origin->is_intact && !pgm_packet_verify(bytes, length))
        sock->context.stats->dropped_checksum++;
    else if (sort_by_names(sock, bytes, length, origin))
        pgm_note_mismatch(&sock->context, PGM_MISMATCH_UNSEALED, &origin->from);
}

static void take_packet(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                        const pgm_incoming *origin)
{
    struct pgm_socket_stats *stats = sock->context.stats;
    stats->packets_received++;
    ++*(origin->path == 0 ? &stats->path1_packets : &stats->path2_packets);
    if (sock->config.drop_ppm && pgm_random(&sock->context) % 1000000 < sock->config.drop_ppm)
        stats->dropped_on_purpose++;
    else if (sock->config.part != PGM_PART_OWN && !pgm_inner_admit(sock, bytes, length, origin))
        return;
    else if (sock->seal)
        take_with_key(sock, bytes, length, origin);
    else
        pgm_sock_take_plain(sock, bytes, length, origin, 0);
}

/* A receiver with `from` hears only those sources, and answers where they take requests, which is
 * not the port that their multicast leaves from. */
static bool adopt_multicast(const pgm_config *config, pgm_incoming *datagram)
{
    const uint32_t at = pgm_addr_list_find(&config->from, &datagram->from);
    if (at == config->from.count)
        return false;
    const uint16_t port = config->from.items[at].port;
    datagram->from.port = port ? port : (uint16_t)config->unicast_port;
    return true;
}

void pgm_sock_take(pgm_sock_t *sock, const pgm_incoming *datagram)
{
    pgm_incoming adopted;
    if (pgm_is_tried_multicast(&sock->context, datagram)) {
        adopted = *datagram;
        datagram = &adopted;
        if (!adopt_multicast(&sock->config, &adopted)) {
            sock->context.stats->dropped_filtered++;
            return;
        }
    }
    const size_t segment = datagram->segment ? datagram->segment : datagram->length;
    size_t at = 0;
    do {
        take_packet(sock, datagram->bytes + at, pgm_min(segment, datagram->length - at), datagram);
        at += segment;
    } while (at < datagram->length);
    /* One read can call for more answers than the outbox holds. */
    if (sock->context.outbox.count > PGM_OUTBOX_SIZE / 2)
        pgm_sock_transmit(sock, 0);
}
