/* pgm_open(): the libpgm calls from pgm_getaddrinfo() to pgm_connect(), driven by an endpoint. */
#include "base/log.h"
#include "config/endpoint.h"
#include "engine/control.h"
#include "engine/world.h"

#include <glib.h>
#include <netinet/in.h>
#include <pgm/ext.h>
#include <sys/random.h>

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
static bool choose_gsi(const pgm_world *world, const pgm_addr *host, pgm_gsi_t *gsi)
{
    if (world->is_simulated)
        return pgm_gsi_create_from_data(gsi, host->bytes, sizeof host->bytes);
    if (getrandom(gsi, sizeof *gsi, GRND_NONBLOCK) == (ssize_t)sizeof *gsi)
        return true;
    return pgm_gsi_create_from_hostname(gsi, NULL);
}

static bool bind_to(pgm_sock_t *sock, const pgm_world *world, uint16_t port,
                    const struct pgm_group_source_req *send, pgm_error_t **error)
{
    pgm_addr host = address_of(&send->gsr_addr);
    struct pgm_sockaddr_t name = { .sa_port = port };
    struct pgm_interface_req_t interface = { .ir_interface = send->gsr_interface,
                                             .ir_scope_id = host.scope,
                                             .ir_address = send->gsr_addr };
    if (!choose_gsi(world, &host, &name.sa_addr.gsi)) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                      "this host has neither random numbers nor a name to identify a source by");
        return false;
    }
    return pgm_bind3(sock, &name, sizeof name, &interface, sizeof interface, &interface,
                     sizeof interface, error);
}

static bool join_groups(pgm_sock_t *sock, const struct pgm_addrinfo_t *network, pgm_error_t **error)
{
    const socklen_t length = sizeof(struct pgm_group_source_req);
    bool is_joined =
        pgm_setsockopt(sock, IPPROTO_PGM, PGM_SEND_GROUP, network->ai_send_addrs, length);
    for (uint32_t i = 0; is_joined && i < network->ai_recv_addrs_len; i++)
        is_joined =
            pgm_setsockopt(sock, IPPROTO_PGM, PGM_JOIN_GROUP, &network->ai_recv_addrs[i], length);
    if (!is_joined) {
        g_autofree char *reason = g_strdup(pgm_last_error());
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED, "%s", reason);
    }
    return is_joined;
}

static pgm_sock_t *open_on(const pgm_world *world, const pgm_endpoint *endpoint,
                           const pgm_config *config, const struct pgm_addrinfo_t *network,
                           pgm_error_t **error)
{
    int family = network->ai_send_addrs[0].gsr_group.ss_family;
    if (!check_family("source", &config->sources, family, error) ||
        !check_family("block", &config->blocked, family, error) ||
        !check_family("to", &config->to, family, error) ||
        !check_family("from", &config->from, family, error))
        return NULL;

    pgm_sock_t *sock = pgm_sock_new(family, endpoint->is_raw, config, error);
    if (sock == NULL)
        return NULL;
    if (bind_to(sock, world, endpoint->port, &network->ai_send_addrs[0], error) &&
        join_groups(sock, network, error) && pgm_connect(sock, error))
        return sock;
    (void)pgm_close(sock, false);
    return NULL;
}

pgm_sock_t *pgm_open(const char *text, int roles, pgm_error_t **error)
{
    pgm_endpoint endpoint;
    pgm_config config;
    /* Finishing early reports a bad option ahead of any trouble with the network. */
    if (!pgm_endpoint_read(text, roles, &endpoint, &config, error) ||
        !pgm_config_finish(&config, error))
        return NULL;

    pgm_world *world = pgm_current_world();
    struct pgm_addrinfo_t *network = NULL;
    if (!world->resolve(world, endpoint.network, &network, error))
        return NULL;
    pgm_sock_t *sock = open_on(world, &endpoint, &config, network, error);
    pgm_freeaddrinfo(network);
    return sock;
}
