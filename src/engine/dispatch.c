/* Arriving packets: checked, counted, and handed to the source or the receiver. */
#include "engine/sock.h"
#include "wire/layout.h"

static bool is_listed(const pgm_addr_list *list, const pgm_addr *address)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (pgm_addr_same_host(&list->items[i], address))
            return true;
    }
    return false;
}

static bool is_filtered(const pgm_config *config, const pgm_packet *packet, const pgm_addr *from)
{
    return is_listed(&config->blocked, from) ||
           (config->sources.count > 0 && !pgm_type_is_upstream(packet->type) &&
            !is_listed(&config->sources, from));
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

static bool is_of_our_source(const pgm_sock_t *sock, const pgm_packet *packet)
{
    return sock->source && packet->port == sock->context.port &&
           memcmp(&packet->tsi, &sock->context.tsi, sizeof packet->tsi) == 0;
}

/* The kernel gave it to this socket alone, whose filters are not that source's. */
static bool is_for_another_source(const pgm_sock_t *sock, const pgm_packet *packet,
                                  const pgm_incoming *origin)
{
    return pgm_type_is_upstream(packet->type) && !(packet->has & PGM_HAS_SUBSCRIBE) &&
           !pgm_addr_is_multicast(&origin->to) && !is_of_our_source(sock, packet);
}

/* Each of these returns whether the packet was for this socket. */

static bool take_subscription(pgm_sock_t *sock, const pgm_packet *packet, const pgm_addr *from)
{
    const uint8_t step = packet->subscribe.step;
    if (packet->port != sock->context.port || packet->type != PGM_SPMR)
        return false;
    if (step != PGM_SUBSCRIBE_REQUEST && step != PGM_SUBSCRIBE_CANCEL)
        return sock->receiver &&
               pgm_subscriptions_take(&sock->receiver->subscriptions, packet, from);
    if (!sock->source || sock->config.max_subscribers == 0)
        return false;
    pgm_source_take(sock->source, packet, from);
    return true;
}

static bool take_upstream(pgm_sock_t *sock, const pgm_packet *packet, const uint8_t *bytes,
                          size_t length, const pgm_incoming *origin)
{
    if (packet->has & PGM_HAS_SUBSCRIBE)
        return take_subscription(sock, packet, &origin->from);
    const bool is_ours = is_of_our_source(sock, packet);
    if (is_ours)
        pgm_source_take(sock->source, packet, &origin->from);
    if (pgm_addr_is_multicast(&origin->to)) {
        if (sock->receiver && packet->port == sock->context.port)
            pgm_receiver_take(sock->receiver, packet, origin);
        return packet->port == sock->context.port;
    }
    if (!is_ours)
        pgm_links_forward(&sock->links, origin, bytes, length);
    return is_ours || origin->is_forwarded;
}

static void take_packet(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                        const pgm_incoming *origin)
{
    pgm_context *context = &sock->context;
    struct pgm_socket_stats *stats = context->stats;
    stats->packets_received++;
    ++*(origin->path == 0 ? &stats->path1_packets : &stats->path2_packets);
    if (sock->config.drop_ppm && pgm_random(context) % 1000000 < sock->config.drop_ppm) {
        stats->dropped_on_purpose++;
        return;
    }
    pgm_packet packet;
    const pgm_parse_result result = pgm_packet_parse(bytes, length, &packet);
    if (result != PGM_PARSED) {
        count_bad_packet(stats, result);
        return;
    }
    const bool is_for_receiver = sock->receiver && packet.port == context->port;
    if (is_filtered(&sock->config, &packet, &origin->from) &&
        !is_for_another_source(sock, &packet, origin))
        stats->dropped_filtered++;
    else if (is_for_receiver && pgm_type_is_data(packet.type))
        pgm_receiver_take_data(sock->receiver, &packet, bytes, length, origin);
    else if (!pgm_packet_verify(bytes, length))
        stats->dropped_checksum++;
    else if (pgm_type_is_upstream(packet.type))
        stats->dropped_foreign += !take_upstream(sock, &packet, bytes, length, origin);
    else if (is_for_receiver)
        pgm_receiver_take(sock->receiver, &packet, origin);
    else
        stats->dropped_foreign += !is_of_our_source(sock, &packet);
}

void pgm_sock_take(pgm_sock_t *sock, const pgm_incoming *datagram)
{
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
