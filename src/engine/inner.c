#include "engine/inner.h"

#include "config/options.h"
#include "engine/catching_up.h"
#include "engine/replay_server.h"

#include <arpa/inet.h>

void pgm_inner_configure(pgm_config *config, const pgm_config *owner, pgm_part part,
                         const char *options)
{
    pgm_config_init(config, NULL);
    pgm_config_parse(config, "unicast=on&stats=off&service=off&nonblock=on", NULL);
    pgm_config_parse(config, options, NULL);
    config->part = part;
    config->can_receive = part == PGM_PART_REPLAY_READER;
    config->can_send = !config->can_receive;
    config->unicast_port = config->multicast_port = 0;
    config->mtu = owner->mtu;
    config->tos = owner->tos;
    config->ttl = owner->ttl;
    config->offload = owner->offload;
    config->drop_ppm = owner->drop_ppm;
    config->blocked = owner->blocked;
    config->timestamps = owner->timestamps;
    config->send_timestamps = owner->send_timestamps;
    config->max_skew = owner->max_skew;
    memcpy(config->key_file, owner->key_file, sizeof config->key_file);
}

/* Each has a UDP port to itself, so the group and the port that packets name are always these. */
static pgm_addr nominal_group(int family)
{
    return family == AF_INET ? (pgm_addr){ .bytes = { 239, 255 }, .family = AF_INET }
                             : (pgm_addr){ .bytes = { 0xff, 0x18 }, .family = AF_INET6 };
}

pgm_sock_t *pgm_inner_bind(const pgm_sock_t *owner, pgm_world *world, const pgm_config *config,
                           uint64_t ticket, pgm_error_t **error)
{
    pgm_sock_t *sock = pgm_sock_new(world, owner->family, IPPROTO_UDP, config, error);
    if (!sock)
        return NULL;
    if (config->part != PGM_PART_REPLAY_SERVER)
        pgm_registry_remove(sock);
    if (config->part == PGM_PART_REPLAY_SOURCE)
        sock->key_file = owner->key_file;
    const pgm_link *link = owner->links.each[0];
    const bool is_local = pgm_config_is_local(&owner->config);
    const pgm_addr address = is_local ? pgm_addr_of_process(0) : link->address;
    const struct pgm_sockaddr_t name = { .sa_port = DEFAULT_DATA_DESTINATION_PORT };
    if (!pgm_sock_bind(sock, &name, is_local ? 0 : link->interface, &address, error)) {
        pgm_inner_free(sock);
        return NULL;
    }
    if (ticket)
        sock->context.tsi = pgm_tsi_of_ticket(ticket);
    sock->context.group = nominal_group(owner->family);
    sock->has_joined = true;
    return sock;
}

void pgm_inner_free(pgm_sock_t *sock)
{
    if (!sock)
        return;
    pgm_registry_remove(sock);
    if (pgm_sock_is_inherited(sock))
        return;
    pgm_receiver_free(sock->receiver);
    pgm_source_free(sock->source);
    pgm_seal_free(sock->seal);
    free(sock->context.news.events);
    if (sock->config.part == PGM_PART_REPLAY_SOURCE)
        sock->key_file = NULL;
    pgm_sock_release(sock);
}

bool pgm_inner_admit(pgm_sock_t *sock, const uint8_t *bytes, size_t length,
                     const pgm_incoming *origin)
{
    if (sock->config.part == PGM_PART_REPLAY_SOURCE || length < PGM_COMMON_HEADER_SIZE)
        return true;
    pgm_tsi_t tsi;
    uint16_t port = 0;
    pgm_read_names(bytes, &tsi, &port);
    if (sock->config.part == PGM_PART_REPLAY_SERVER)
        return pgm_replay_server_admit(sock->server, &tsi, bytes, length, origin);
    return pgm_tsi_is_nobody(&tsi) || pgm_splicer_expects(sock->catching_up->splicer, &tsi);
}

void pgm_sock_take_catch_up(pgm_sock_t *sock, const pgm_catch_up *message,
                            const pgm_incoming *origin)
{
    if (sock->config.part == PGM_PART_REPLAY_SERVER) {
        pgm_replay_server_take(sock->server, message, &origin->from);
        return;
    }
    if (sock->server && message->step == PGM_CATCH_UP_CALL)
        pgm_replay_server_hear_call(sock);
    if (sock->catching_up)
        pgm_catching_up_take(sock, message, origin);
}
