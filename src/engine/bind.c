/* From a new socket to a running one: bind, memberships and connect. */
#include "base/log.h"
#include "config/options.h"
#include "config/topics.h"
#include "engine/catching_up.h"
#include "engine/keeper.h"
#include "engine/replay_server.h"

#include <arpa/inet.h>

enum { DEFAULT_MTU = 1500 };

static bool choose_mtu(pgm_sock_t *sock, pgm_error_t **error)
{
    pgm_config *config = &sock->config;
    const pgm_link *link = pgm_links_narrowest(&sock->links);
    if (config->mtu == 0)
        config->mtu = (uint32_t)pgm_min(link->mtu, DEFAULT_MTU);
    const bool is_too_big = config->can_send && config->mtu > link->mtu;
    if (is_too_big && !config->habits.sends_ip_fragments) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_RANGE,
                      "mtu=%u is over the MTU of %s, which is %u; lower the one or raise the other",
                      config->mtu, link->interface_name, link->mtu);
        return false;
    }
    if (is_too_big)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "an MTU of %u is more than the %u of %s, so full packets leave as IP fragments",
                config->mtu, link->mtu, link->interface_name);
    if (!pgm_source_sizes(&sock->context, &sock->sizes) ||
        (sock->key_file && pgm_packet_room(&sock->context) < PGM_CHALLENGE_SIZE)) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_RANGE,
                      "an MTU of %u leaves no room for data, or for the headers that these options "
                      "need; 1500 is usual",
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
    if (sock->config.label)
        memcpy(&context->tsi.gsi, &(uint32_t){ htonl(sock->config.label) }, sizeof(uint32_t));
    if (sock->config.relay.id && sock->config.can_send)
        context->tsi = sock->config.relay.tsi;
    context->port = htons(name->sa_port);
}

static bool apply_membership(pgm_sock_t *sock, const pgm_membership *request, pgm_error_t **error)
{
    if (!pgm_links_change_membership(&sock->links, request, error))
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

static void describe_links(pgm_sock_t *sock)
{
    pgm_context *context = &sock->context;
    const pgm_config *config = &sock->config;
    context->link = sock->links.each[0]->traits;
    context->ip_overhead =
        sock->links.each[0]->header_size + (sock->key_file ? PGM_SEAL_OVERHEAD : 0U);
    context->path_count = sock->links.count;
    for (unsigned i = 0; i < sock->links.count; i++)
        context->addresses[i] = sock->links.each[i]->address;
    sock->poller->polls_each_input = config->habits.polls_each_descriptor;
    if (config->habits.lists_kernel_sockets)
        sock->poller->lendable_inputs = config->can_send ? 2 : 1;
}

static bool apply_early_memberships(pgm_sock_t *sock, pgm_error_t **error)
{
    const pgm_node *early = &sock->early_memberships;
    for (pgm_node *node = pgm_chain_first(early); node; node = pgm_chain_after(early, node)) {
        if (!apply_membership(sock, &PGM_OWNER(node, pgm_early_membership, link)->request, error))
            return false;
    }
    pgm_sock_drop_early_memberships(sock);
    return true;
}

static bool open_links(pgm_sock_t *sock, const pgm_link_request *request, pgm_error_t **error)
{
    const bool is_local = pgm_config_is_local(&sock->config);
    if (!is_local && !pgm_links_open(&sock->links, sock->link_factory, request, error))
        return false;
    if (!is_local && (sock->config.ipc[0] == '\0' || !sock->config.can_send))
        return true;
    pgm_link *local = NULL;
    if (sock->world->open_local_link)
        local = sock->world->open_local_link(request, error);
    else
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                      "the simulator has no shared memory, so it cannot do ipc");
    if (local)
        pgm_links_add_local(&sock->links, local, sock->poller);
    else
        pgm_links_close(&sock->links);
    return local != NULL;
}

bool pgm_sock_bind(pgm_sock_t *sock, const struct pgm_sockaddr_t *name, uint32_t interface,
                   const pgm_addr *address, pgm_error_t **error)
{
    pgm_config *config = &sock->config;
    pgm_context *context = &sock->context;
    if (sock->stage != PGM_CREATED)
        return pgm_fail("the socket is already bound");
    if (!pgm_config_finish(config, error) || !pgm_sock_load_keys(sock, error))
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
    context->stats->is_relay = config->relay.id != 0;

    pgm_link_request request = { .config = config,
                                 .stats = context->stats,
                                 .poller = sock->poller,
                                 .now = &context->now,
                                 .port = name->sa_port,
                                 .interface = interface };
    if (address->family == sock->family)
        request.address = *address;
    if (!open_links(sock, &request, error))
        return false;
    describe_links(sock);
    if (!choose_mtu(sock, error) || !apply_early_memberships(sock, error) ||
        !pgm_catching_up_bind(sock, error)) {
        pgm_links_close(&sock->links);
        return false;
    }
    name_socket(sock, name);
    sock->link_factory->destroy(sock->link_factory);
    sock->link_factory = NULL;
    sock->stage = PGM_BOUND;
    return true;
}

static void publish(pgm_sock_t *sock)
{
    const pgm_context *context = &sock->context;
    const pgm_link *link = sock->links.each[0];
    const bool is_ipv6 = sock->family == AF_INET6;
    char group[PGM_ADDRESS_STRLEN];
    char endpoint[128];
    (void)snprintf(endpoint, sizeof endpoint, "%s://%s;%s%s%s:%u", link->scheme,
                   link->interface_name, is_ipv6 ? "[" : "",
                   pgm_addr_format(&context->group, group, sizeof group), is_ipv6 ? "]" : "",
                   ntohs(context->port));
    if (link->local_name)
        (void)snprintf(endpoint, sizeof endpoint, "%s://%s", link->scheme, link->local_name);
    if (sock->config.export_stats && !sock->world->is_simulated) {
        g_autofree char *options = pgm_config_text(&sock->config);
        pgm_stats_publish_options(context->store, options);
    }
    pgm_stats_publish(context->store, endpoint, &context->tsi,
                      (sock->source ? PGM_SENDER : 0) | (sock->receiver ? PGM_RECEIVER : 0));
}

static pgm_receiver *new_receiver(pgm_sock_t *sock)
{
    pgm_receiver *receiver = pgm_receiver_new(&sock->context, sock);
    if (receiver && sock->config.topics && !(receiver->topics = pgm_config_topics(&sock->config))) {
        pgm_receiver_free(receiver);
        return NULL;
    }
    return receiver;
}

static bool start_durable_parts(pgm_sock_t *sock, pgm_error_t **error)
{
    if (pgm_keeper_start(sock, error) && pgm_catching_up_connect(sock, error) &&
        pgm_replay_server_start(sock, error))
        return true;
    /* It aborts next, and says only "Invalid argument". */
    if (sock->config.habits.serves_libzmq)
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "PGM_OPTIONS: %s", pgm_last_error());
    return false;
}

static bool start_protocol(pgm_sock_t *sock, pgm_error_t **error)
{
    const pgm_config *config = &sock->config;
    pgm_sock_read_clock(sock);
    if (!pgm_sock_start_seal(sock, error))
        return false;
    const bool is_source = config->can_send && config->part != PGM_PART_REPLAY_SERVER;
    sock->source = is_source ? pgm_source_new(&sock->context) : NULL;
    sock->receiver = config->can_receive ? new_receiver(sock) : NULL;
    sock->stage = PGM_CONNECTED;
    if ((is_source && !sock->source) || (config->can_receive && !sock->receiver))
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM, "no memory to connect");
    else if (start_durable_parts(sock, error) &&
             (!config->service_thread ||
              (sock->service = sock->world->start_service(sock->world, sock, error))))
        return true;
    if (sock->keeper)
        pgm_keeper_stop(sock);
    pgm_catching_up_stop(sock);
    pgm_source_free(sock->source);
    pgm_receiver_free(sock->receiver);
    pgm_seal_free(sock->seal);
    sock->seal = NULL;
    sock->source = NULL;
    sock->receiver = NULL;
    sock->context.outbox.count = 0;
    sock->stage = PGM_BOUND;
    return false;
}

bool pgm_sock_connect(pgm_sock_t *sock, pgm_error_t **error)
{
    if (sock->stage != PGM_BOUND)
        return pgm_fail(sock->stage == PGM_CREATED ? "call pgm_bind() before pgm_connect()"
                                                   : "the socket is already connected");
    if (!sock->has_joined)
        return pgm_fail("set PGM_JOIN_GROUP before pgm_connect()");
    if (sock->context.group.family == AF_UNSPEC)
        return pgm_fail("set PGM_SEND_GROUP before pgm_connect()");
    if (!pgm_links_connect(&sock->links, &sock->context.group, error) ||
        !start_protocol(sock, error))
        return false;
    if (sock->config.habits.allows_news_thread && !sock->service && sock->world->start_news)
        sock->news_service = sock->world->start_news(sock->world);
    publish(sock);
    pgm_sock_run(sock);
    pgm_sock_settle(sock);
    return true;
}
