/* From a new socket to a running one: bind, memberships and connect. */
#include "base/log.h"
#include "engine/sock.h"

#include <arpa/inet.h>

enum { DEFAULT_MTU = 1500, IPV4_HEADER = 20, IPV6_HEADER = 40, UDP_HEADER = 8 };

static bool choose_mtu(pgm_sock_t *sock, pgm_error_t **error)
{
    pgm_config *config = &sock->config;
    const pgm_transport *transport = sock->transport;
    if (config->mtu == 0)
        config->mtu = (uint32_t)pgm_min(transport->interface_mtu, DEFAULT_MTU);
    if (!config->habits.sends_ip_fragments && config->can_send &&
        config->mtu > transport->interface_mtu) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_RANGE,
                      "mtu=%u is over the MTU of %s, which is %u; lower the one or raise the other",
                      config->mtu, transport->interface_name, transport->interface_mtu);
        return false;
    }
    if (!pgm_source_sizes(&sock->context, &sock->sizes)) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_RANGE,
                      "an MTU of %u leaves no room for data after the headers; 1500 is usual",
                      config->mtu);
        return false;
    }
    return true;
}

static void name_socket(pgm_sock_t *sock, const struct pgm_sockaddr_t *name)
{
    pgm_context *context = &sock->context;
    uint16_t source_port = name->sa_addr.sport;
    while (source_port == 0 || source_port == name->sa_port)
        source_port = (uint16_t)pgm_random(context);
    context->tsi = (pgm_tsi_t){ .gsi = name->sa_addr.gsi, .sport = htons(source_port) };
    context->port = htons(name->sa_port);
}

static bool apply_membership(pgm_sock_t *sock, const pgm_membership *request, pgm_error_t **error)
{
    if (!sock->transport->ops->membership(sock->transport, request, error))
        return false;
    if (request->change != PGM_MEMBER_JOIN && request->change != PGM_MEMBER_JOIN_SOURCE &&
        request->change != PGM_MEMBER_INCLUDE_ONLY && request->change != PGM_MEMBER_UNBLOCK &&
        request->change != PGM_MEMBER_EXCLUDE_ONLY)
        return true;
    sock->has_joined = true;
    if (sock->receiver) {
        /* Sources that we hear only from now on owe us nothing older. */
        pgm_sock_read_clock(sock);
        sock->receiver->listening_since = sock->context.now;
    }
    return true;
}

void pgm_sock_drop_early_memberships(pgm_sock_t *sock)
{
    for (pgm_node *link = pgm_chain_first(&sock->early_memberships); link;) {
        pgm_early_membership *early = PGM_OWNER(link, pgm_early_membership, link);
        link = pgm_chain_after(&sock->early_memberships, link);
        free(early);
    }
    pgm_chain_init(&sock->early_memberships);
}

bool pgm_sock_change_membership(pgm_sock_t *sock, const pgm_membership *request)
{
    if (sock->stage != PGM_CREATED)
        return apply_membership(sock, request, NULL);
    const size_t size = request->source_count * sizeof(pgm_addr);
    pgm_early_membership *early = calloc(1, sizeof *early + size);
    if (!early)
        return pgm_fail("no memory for a group membership");
    if (size > 0)
        memcpy(early->sources, request->sources, size);
    early->request = *request;
    early->request.sources = early->sources;
    pgm_chain_append(&sock->early_memberships, &early->link);
    return true;
}

static bool bind_socket(pgm_sock_t *sock, const struct pgm_sockaddr_t *name,
                        const struct pgm_interface_req_t *request, pgm_error_t **error)
{
    pgm_config *config = &sock->config;
    pgm_context *context = &sock->context;
    pgm_transport *transport = sock->transport;
    if (!pgm_config_finish(config, error))
        return false;
    if (!context->store)
        context->store = pgm_stats_new(config->export_stats && !sock->world->is_simulated,
                                       config->can_receive ? config->max_sources : 0,
                                       config->can_send ? config->max_receivers : 0);
    if (!context->store) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM, "no memory for statistics");
        return false;
    }
    context->stats = pgm_stats_socket(context->store);

    pgm_addr address = pgm_addr_from_sockaddr((const struct sockaddr *)&request->ir_address);
    const uint32_t interface = request->ir_interface ? request->ir_interface : request->ir_scope_id;
    if (address.family != sock->family)
        address = (pgm_addr){ 0 };
    if (!transport->ops->bind(transport, config, context->stats, interface, &address, error))
        return false;
    context->link = (pgm_link_traits){ .receivers_hear_each_other = !config->unicast,
                                       .spms_name_the_way_back = !config->unicast,
                                       .sources_read_their_sending_port = config->unicast };
    context->path_count = transport->path_count;
    memcpy(context->addresses, transport->addresses, sizeof context->addresses);
    context->ip_overhead =
        (sock->family == AF_INET6 ? IPV6_HEADER : IPV4_HEADER) + (sock->is_raw ? 0U : UDP_HEADER);
    if (!choose_mtu(sock, error))
        return false;
    name_socket(sock, name);

    const pgm_node *early = &sock->early_memberships;
    for (pgm_node *link = pgm_chain_first(early); link; link = pgm_chain_after(early, link)) {
        if (!apply_membership(sock, &PGM_OWNER(link, pgm_early_membership, link)->request, error))
            return false;
    }
    pgm_sock_drop_early_memberships(sock);
    sock->stage = PGM_BOUND;
    return true;
}

bool pgm_bind3(pgm_sock_t *sock, const struct pgm_sockaddr_t *address, socklen_t address_length,
               const struct pgm_interface_req_t *send_request, socklen_t send_length,
               const struct pgm_interface_req_t *recv_request, socklen_t recv_length,
               pgm_error_t **error)
{
    if (!address || address_length != sizeof *address)
        return pgm_fail("the address to bind is not a struct pgm_sockaddr_t");
    if (address->sa_addr.sport && address->sa_addr.sport == address->sa_port)
        return pgm_fail("the source port and the data port are both %u; they must differ",
                        address->sa_port);
    /* Programs built before the request had an address pass only its first two fields. */
    const size_t shortest = offsetof(struct pgm_interface_req_t, ir_address);
    if (!send_request || !recv_request || recv_length < shortest ||
        (send_length != shortest && send_length != sizeof *send_request))
        return pgm_fail("an interface to bind to is not a struct pgm_interface_req_t");
    struct pgm_interface_req_t request = { 0 };
    memcpy(&request, send_request, send_length);
    if (!pgm_sock_enter(sock))
        return false;
    const bool is_new = sock->stage == PGM_CREATED;
    const bool is_bound = is_new ? bind_socket(sock, address, &request, error)
                                 : pgm_fail("the socket is already bound");
    pgm_sock_leave(sock);
    if (is_new && !is_bound) /* libzmq throws the error away, and then aborts */
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION, "%s", pgm_last_error());
    return is_bound;
}

bool pgm_bind(pgm_sock_t *sock, const struct pgm_sockaddr_t *address, socklen_t address_length,
              pgm_error_t **error)
{
    const struct pgm_interface_req_t any = { 0 };
    return pgm_bind3(sock, address, address_length, &any, sizeof any, &any, sizeof any, error);
}

static void publish(pgm_sock_t *sock)
{
    const pgm_context *context = &sock->context;
    const bool is_ipv6 = sock->family == AF_INET6;
    char group[PGM_ADDRESS_STRLEN];
    char endpoint[128];
    (void)snprintf(endpoint, sizeof endpoint, "%s://%s;%s%s%s:%u", sock->is_raw ? "pgm" : "epgm",
                   sock->transport->interface_name, is_ipv6 ? "[" : "",
                   pgm_addr_format(&context->group, group, sizeof group), is_ipv6 ? "]" : "",
                   ntohs(context->port));
    pgm_stats_publish(context->store, endpoint, &context->tsi,
                      (sock->source ? PGM_SENDER : 0) | (sock->receiver ? PGM_RECEIVER : 0));
}

static bool start_protocol(pgm_sock_t *sock, pgm_error_t **error)
{
    const pgm_config *config = &sock->config;
    pgm_sock_read_clock(sock);
    sock->source = config->can_send ? pgm_source_new(&sock->context) : NULL;
    sock->receiver = config->can_receive ? pgm_receiver_new(&sock->context, sock) : NULL;
    sock->stage = PGM_CONNECTED;
    if ((config->can_send && !sock->source) || (config->can_receive && !sock->receiver))
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM, "no memory to connect");
    else if (!config->service_thread ||
             (sock->service = sock->world->start_service(sock->world, sock, error)))
        return true;
    pgm_source_free(sock->source);
    pgm_receiver_free(sock->receiver);
    sock->source = NULL;
    sock->receiver = NULL;
    sock->context.outbox.count = 0;
    sock->stage = PGM_BOUND;
    return false;
}

static bool connect_socket(pgm_sock_t *sock, pgm_error_t **error)
{
    if (sock->stage != PGM_BOUND)
        return pgm_fail(sock->stage == PGM_CREATED ? "call pgm_bind() before pgm_connect()"
                                                   : "the socket is already connected");
    if (!sock->has_joined)
        return pgm_fail("set PGM_JOIN_GROUP before pgm_connect()");
    if (sock->context.group.family == AF_UNSPEC)
        return pgm_fail("set PGM_SEND_GROUP before pgm_connect()");
    if (!sock->transport->ops->connect(sock->transport, &sock->context.group, error) ||
        !start_protocol(sock, error))
        return false;
    publish(sock);
    pgm_sock_run(sock);
    pgm_sock_settle(sock);
    return true;
}

bool pgm_connect(pgm_sock_t *sock, pgm_error_t **error)
{
    if (!pgm_sock_enter(sock))
        return false;
    const bool is_connected = connect_socket(sock, error);
    pgm_sock_leave(sock);
    return is_connected;
}

bool pgm_getsockname(pgm_sock_t *sock, struct pgm_sockaddr_t *address, socklen_t *length)
{
    if (!address || !length || *length != sizeof *address)
        return pgm_fail("pgm_getsockname() needs a struct pgm_sockaddr_t and its length");
    if (!pgm_sock_enter(sock))
        return false;
    const bool is_bound = sock->stage != PGM_CREATED;
    if (is_bound)
        *address = (struct pgm_sockaddr_t){ sock->context.port, sock->context.tsi };
    pgm_sock_leave(sock);
    return is_bound || pgm_fail("the socket has no name until it is bound");
}
