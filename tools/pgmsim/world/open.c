/* Opening sockets on simulated hosts, by endpoint or with libpgm's calls. */
#include "api/ext/open.h"
#include "engine/replay_server.h"
#include "world/insider.h"

#include <netinet/in.h>

static pgm_sock_t *adopt(sim_world *world, pgm_sock_t *sock, pgm_error_t *error)
{
    if (!sock) {
        g_free(world->open_error);
        world->open_error = g_strdup(error ? error->message : pgm_last_error());
        if (error)
            pgm_error_free(error);
        return NULL;
    }
    sim_socket *socket = (sim_socket *)sock->poller;
    socket->sock = sock;
    g_hash_table_insert(world->socket_by_sock, sock, socket);
    sim_insider_adopt(socket);
    if (sim_is_over(world))
        pgm_interrupt(sock);
    return sock;
}

pgm_sock_t *sim_open(sim_host *host, const char *options, int roles)
{
    char *endpoint = strstr(options, "://")
                         ? g_strdup(options)
                         : g_strdup_printf("epgm://" SIM_GROUP ":%d%s%s", SIM_PORT,
                                           *options ? "?" : "", options);
    pgm_error_t *error = NULL;
    sim_use_host(host);
    pgm_sock_t *sock = pgm_open(endpoint, roles, &error);
    g_free(endpoint);
    return adopt(host->world, sock, error);
}

pgm_sock_t *sim_open_configured(sim_host *host, const pgm_endpoint *endpoint,
                                const pgm_config *config)
{
    pgm_error_t *error = NULL;
    sim_use_host(host);
    pgm_sock_t *sock = pgm_open_configured(endpoint, config, &error);
    return adopt(host->world, sock, error);
}

static bool set_classic_options(pgm_sock_t *sock, int roles)
{
    enum { MS = 1000, BOTH = PGM_SENDER | PGM_RECEIVER };
    static const int heartbeats[] = { 100 * MS, 100 * MS, 100 * MS, 100 * MS };
    static const struct {
        int roles;
        int name;
        int value;
    } options[] = {
        { BOTH, PGM_UDP_ENCAP_UCAST_PORT, SIM_PORT },
        { BOTH, PGM_UDP_ENCAP_MCAST_PORT, SIM_PORT },
        { BOTH, PGM_MTU, 1500 },
        { PGM_SENDER, PGM_TXW_SQNS, 50000 },
        { PGM_SENDER, PGM_AMBIENT_SPM, 1000 * MS },
        { PGM_RECEIVER, PGM_RXW_SQNS, 50000 },
        { PGM_RECEIVER, PGM_PEER_EXPIRY, 300000 * MS },
        { PGM_RECEIVER, PGM_SPMR_EXPIRY, 25 * MS },
        { PGM_RECEIVER, PGM_NAK_BO_IVL, 50 * MS },
        { PGM_RECEIVER, PGM_NAK_RPT_IVL, 200 * MS },
        { PGM_RECEIVER, PGM_NAK_RDATA_IVL, 200 * MS },
        { PGM_RECEIVER, PGM_NAK_DATA_RETRIES, 50 },
        { PGM_RECEIVER, PGM_NAK_NCF_RETRIES, 50 },
    };
    const int on = 1;
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if ((options[i].roles & roles) &&
            !pgm_setsockopt(sock, IPPROTO_PGM, options[i].name, &options[i].value, sizeof(int)))
            return false;
    if (roles != BOTH &&
        !pgm_setsockopt(sock, IPPROTO_PGM, roles == PGM_SENDER ? PGM_SEND_ONLY : PGM_RECV_ONLY, &on,
                        sizeof on))
        return false;
    return !(roles & PGM_SENDER) ||
           pgm_setsockopt(sock, IPPROTO_PGM, PGM_HEARTBEAT_SPM, heartbeats, sizeof heartbeats);
}

static bool bind_and_connect(pgm_sock_t *sock, const sim_host *host, int family,
                             uint16_t source_port, pgm_error_t **error)
{
    const struct pgm_sockaddr_t address = {
        .sa_port = SIM_PORT,
        .sa_addr = { { { 's', 'i', 'm', (uint8_t)(host->number >> 16), (uint8_t)(host->number >> 8),
                         (uint8_t)host->number } },
                     source_port },
    };
    const struct pgm_interface_req_t interface = { .ir_interface = 1 };
    const pgm_addr group = sim_group(family);
    struct group_req request = { .gr_interface = 1 };
    pgm_addr_to_sockaddr(&group, &request.gr_group);
    return pgm_bind3(sock, &address, sizeof address, &interface, sizeof interface, &interface,
                     sizeof interface, error) &&
           pgm_setsockopt(sock, IPPROTO_PGM, PGM_JOIN_GROUP, &request, sizeof request) &&
           pgm_setsockopt(sock, IPPROTO_PGM, PGM_SEND_GROUP, &request, sizeof request) &&
           pgm_connect(sock, error);
}

pgm_sock_t *sim_open_classic(sim_host *host, const char *options, int roles, int family,
                             uint16_t source_port)
{
    sim_world *world = host->world;
    pgm_error_t *error = NULL;
    pgm_sock_t *sock = NULL;
    sim_use_host(host);
    world->has_classic_sockets = world->has_classic_sockets || pgm_init(&error);
    if (error || !pgm_socket(&sock, (sa_family_t)family, SOCK_SEQPACKET, IPPROTO_UDP, &error))
        return adopt(world, NULL, error);
    if (set_classic_options(sock, roles) && pgm_configure(sock, options, &error) &&
        bind_and_connect(sock, host, family, source_port, &error))
        return adopt(world, sock, NULL);
    adopt(world, NULL, error);
    pgm_close(sock, false);
    return NULL;
}

const char *sim_open_error(const sim_world *world)
{
    return world->open_error;
}

pgm_tsi_t sim_tsi(pgm_sock_t *sock)
{
    struct pgm_sockaddr_t address = { 0 };
    socklen_t length = sizeof address;
    pgm_getsockname(sock, &address, &length);
    return address.sa_addr;
}

void sim_crash(sim_world *world, pgm_sock_t *sock)
{
    sim_socket *socket = g_hash_table_lookup(world->socket_by_sock, sock);
    socket = socket ? socket : sim_socket_of(world, sock);
    socket->is_mute = true;
    if (sock->server)
        ((sim_socket *)pgm_replay_server_socket(sock->server)->poller)->is_mute = true;
    pgm_interrupt(sock);
}
