/* Setting a socket up from text: an endpoint, or a list of options. */
#include "api/ext/open.h"

#include "base/log.h"
#include "engine/control.h"
#include "loop/worlds.h"
#include "os/system.h"

#include <glib.h>
#include <netinet/in.h>
#include <pgm/ext.h>
#include <pgm/packet.h>

static pgm_addr address_of(const struct sockaddr_storage *storage)
{
    return pgm_addr_from_sockaddr((const struct sockaddr *)storage);
}

static bool check_family(const char *key, const pgm_addr_list *list, int family,
                         pgm_error_t **error)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->items[i].family != family) {
            char text[INET6_ADDRSTRLEN];
            pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_AFNOSUPPORT,
                          "bad option %s=%s: the group is %s, so the address must be too", key,
                          pgm_addr_format(&list->items[i], text, sizeof text),
                          family == AF_INET ? "IPv4" : "IPv6");
            return false;
        }
    }
    return true;
}

/* Random, so that a restarted source is a new one even if it draws the same port. A simulation
 * must repeat, and there the port comes from the seed. */
static pgm_gsi_t choose_gsi(const pgm_world *world, const pgm_addr *host)
{
    pgm_gsi_t gsi;
    if (world->is_simulated)
        (void)pgm_gsi_create_from_data(&gsi, host->bytes, sizeof host->bytes);
    else
        memcpy(&gsi, &(uint64_t){ pgm_random_seed() }, sizeof gsi);
    return gsi;
}

static bool start(pgm_sock_t *sock, const pgm_world *world, uint16_t port,
                  const struct pgm_addrinfo_t *network, pgm_error_t **error)
{
    const struct pgm_group_source_req *send = network->ai_send_addrs;
    const pgm_addr host = address_of(&send->gsr_addr);
    const pgm_addr send_group = address_of(&send->gsr_group);
    const struct pgm_sockaddr_t name = { .sa_port = port, .sa_addr.gsi = choose_gsi(world, &host) };
    if (!pgm_sock_bind(sock, &name, send->gsr_interface ? send->gsr_interface : host.scope, &host,
                       error))
        return false;

    pgm_sock_set_send_group(sock, &send_group, send->gsr_interface);
    for (uint32_t i = 0; i < network->ai_recv_addrs_len; i++) {
        const pgm_membership join = { .change = PGM_MEMBER_JOIN,
                                      .interface = network->ai_recv_addrs[i].gsr_interface,
                                      .group = address_of(&network->ai_recv_addrs[i].gsr_group) };
        if (!pgm_sock_change_membership(sock, &join))
            return false;
    }
    return pgm_sock_connect(sock, error);
}

static pgm_sock_t *open_on(pgm_world *world, const pgm_endpoint *endpoint, const pgm_config *config,
                           const struct pgm_addrinfo_t *network, pgm_error_t **error)
{
    int family = network->ai_send_addrs[0].gsr_group.ss_family;
    if (!check_family("source", &config->sources, family, error) ||
        !check_family("block", &config->blocked, family, error) ||
        !check_family("to", &config->to, family, error) ||
        !check_family("from", &config->from, family, error))
        return NULL;

    pgm_sock_t *sock =
        pgm_sock_new(world, family, endpoint->is_raw ? IPPROTO_PGM : IPPROTO_UDP, config, error);
    if (sock == NULL || !pgm_sock_enter(sock))
        return NULL;
    const bool is_started = start(sock, world, endpoint->port, network, error) ||
                            pgm_explain_failure(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED);
    pgm_sock_leave(sock);
    if (is_started)
        return sock;
    (void)pgm_sock_close(sock, false);
    return NULL;
}

/* Packets name a group and a port, which shared memory has no use for. */
static pgm_sock_t *open_local(pgm_world *world, pgm_endpoint *endpoint, const pgm_config *config,
                              pgm_error_t **error)
{
    const pgm_addr group = { .bytes = { 239, 255, 0, 0 }, .family = AF_INET };
    struct pgm_group_source_req request = { 0 };
    pgm_addr_to_sockaddr(&group, &request.gsr_group);
    const struct pgm_addrinfo_t network = { .ai_recv_addrs_len = 1,
                                            .ai_recv_addrs = &request,
                                            .ai_send_addrs_len = 1,
                                            .ai_send_addrs = &request };
    endpoint->port = DEFAULT_DATA_DESTINATION_PORT;
    return open_on(world, endpoint, config, &network, error);
}

pgm_sock_t *pgm_open_configured(const pgm_endpoint *parts, const pgm_config *asked,
                                pgm_error_t **error)
{
    pgm_endpoint endpoint = *parts;
    pgm_config config = *asked;
    /* Finishing early reports a bad option ahead of any trouble with the network. */
    if (!pgm_config_finish(&config, error))
        return NULL;

    pgm_world *world = pgm_current_world();
    if (pgm_config_is_local(&config))
        return open_local(world, &endpoint, &config, error);
    struct pgm_addrinfo_t *network = NULL;
    if (!world->resolve(world, endpoint.network, &network, error))
        return NULL;
    pgm_sock_t *sock = open_on(world, &endpoint, &config, network, error);
    g_free(network);
    return sock;
}

pgm_sock_t *pgm_open(const char *text, int roles, pgm_error_t **error)
{
    pgm_endpoint endpoint;
    pgm_config config;
    return pgm_endpoint_read(text, roles, &endpoint, &config, error)
               ? pgm_open_configured(&endpoint, &config, error)
               : NULL;
}

bool pgm_configure(pgm_sock_t *sock, const char *options, pgm_error_t **error)
{
    if (!pgm_sock_enter(sock))
        return pgm_explain_failure(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_BADF);
    bool is_set = false;
    if (pgm_sock_stage(sock) != PGM_CREATED)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_INVAL,
                      "pgm_configure() comes before pgm_bind(); with pgm_open(), put the options "
                      "in the endpoint");
    else
        is_set = pgm_config_parse(pgm_sock_config(sock), options != NULL ? options : "", error);
    pgm_sock_leave(sock);
    return is_set;
}
