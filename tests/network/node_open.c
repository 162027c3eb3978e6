#include "node.h"

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

enum { MS = 1000, PORT = 7500 };

static bool set(pgm_sock_t *sock, int option, int value)
{
    return pgm_setsockopt(sock, IPPROTO_PGM, option, &value, sizeof value);
}

/* Leaves the UDP ports at their defaults, which differ. */
static bool set_required_options(pgm_sock_t *sock, int roles)
{
    static const int heartbeats[] = { 10 * MS, 20 * MS, 50 * MS, 100 * MS };
    static const int options[][2] = {
        { PGM_MTU, 1500 },
        { PGM_TXW_SQNS, 50000 },
        { PGM_AMBIENT_SPM, 200 * MS },
        { PGM_RXW_SQNS, 50000 },
        { PGM_PEER_EXPIRY, 60000 * MS },
        { PGM_SPMR_EXPIRY, 10 * MS },
        { PGM_NAK_BO_IVL, 5 * MS },
        { PGM_NAK_RPT_IVL, 100 * MS },
        { PGM_NAK_RDATA_IVL, 100 * MS },
        { PGM_NAK_DATA_RETRIES, 100 },
        { PGM_NAK_NCF_RETRIES, 100 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (!set(sock, options[i][0], options[i][1]))
            return false;
    return pgm_setsockopt(sock, IPPROTO_PGM, PGM_HEARTBEAT_SPM, heartbeats, sizeof heartbeats) &&
           (roles != PGM_SENDER || set(sock, PGM_SEND_ONLY, 1)) &&
           (roles != PGM_RECEIVER || set(sock, PGM_RECV_ONLY, 1));
}

/* In libzmq's order, with the hop count set after bind. */
static bool bind_and_connect(pgm_sock_t *sock, const struct pgm_addrinfo_t *network,
                             pgm_error_t **error)
{
    const pid_t process = getpid();
    struct pgm_sockaddr_t name = { .sa_port = PORT };
    const struct pgm_interface_req_t interface = { .ir_interface =
                                                       network->ai_recv_addrs->gsr_interface };
    return pgm_gsi_create_from_data(&name.sa_addr.gsi, (const uint8_t *)&process, sizeof process) &&
           pgm_bind3(sock, &name, sizeof name, &interface, sizeof interface, &interface,
                     sizeof interface, error) &&
           pgm_setsockopt(sock, IPPROTO_PGM, PGM_JOIN_GROUP, network->ai_recv_addrs,
                          sizeof(struct group_req)) &&
           pgm_setsockopt(sock, IPPROTO_PGM, PGM_SEND_GROUP, network->ai_send_addrs,
                          sizeof(struct group_req)) &&
           set(sock, PGM_MULTICAST_HOPS, 7) && pgm_connect(sock, error);
}

pgm_sock_t *open_socket(const char *where, int roles, pgm_error_t **error)
{
    if (strstr(where, "://"))
        return pgm_open(where, roles, error);

    g_auto(GStrv) parts = g_strsplit(where, "?", 2);
    struct pgm_addrinfo_t *network = NULL;
    pgm_sock_t *sock = NULL;
    if (!pgm_init(error) || !pgm_getaddrinfo(parts[0], NULL, &network, error))
        return NULL;
    const bool is_open = pgm_socket(&sock, network->ai_send_addrs->gsr_group.ss_family,
                                    SOCK_SEQPACKET, IPPROTO_UDP, error) &&
                         set_required_options(sock, roles) &&
                         pgm_configure(sock, parts[1] ? parts[1] : "", error) &&
                         bind_and_connect(sock, network, error);
    pgm_freeaddrinfo(network);
    return is_open ? sock : NULL;
}
