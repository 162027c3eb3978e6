/* The libpgm calls that make, bind, connect and close a socket. Each failure has an error object,
 * with a code that libzmq does not take for a bug of its own. */
#include "api/libpgm/caller.h"
#include "base/log.h"
#include "engine/control.h"
#include "loop/worlds.h"

#include <netinet/in.h>
#include <pgm/ext.h>
#include <stdlib.h>
#include <string.h>

/* libzmq throws the error away, and then aborts. */
static void log_failure(void)
{
    pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION, "%s", pgm_last_error());
}

/* Whoever has set PGM_OPTIONS may be the cause, and must not be left with only that abort. */
static bool must_print_failure(pgm_sock_t *sock)
{
    return pgm_sock_config(sock)->habits.serves_libzmq && secure_getenv("PGM_OPTIONS") != NULL;
}

static void print_failure(void)
{
    pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "libzmq cannot go on: %s", pgm_last_error());
}

static bool check_kind(pgm_sock_t **sock, sa_family_t family, int type, int protocol)
{
    if (!sock)
        return pgm_fail("pgm_socket() needs a place for the socket");
    if (family != AF_INET && family != AF_INET6)
        return pgm_fail("address family %d is neither AF_INET nor AF_INET6", family);
    if (type != SOCK_SEQPACKET)
        return pgm_fail("socket type %d is not SOCK_SEQPACKET", type);
    if (protocol != IPPROTO_UDP && protocol != IPPROTO_PGM)
        return pgm_fail("protocol %d is neither IPPROTO_UDP nor IPPROTO_PGM", protocol);
    return true;
}

bool pgm_socket(pgm_sock_t **sock, sa_family_t family, int type, int protocol, pgm_error_t **error)
{
    if (!check_kind(sock, family, type, protocol))
        return pgm_explain_failure(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_INVAL);
    const pgm_habits habits = pgm_habits_of_caller(__builtin_return_address(0));
    pgm_config config;
    pgm_config_init(&config, &habits);
    if (protocol == IPPROTO_PGM)
        config.unicast_port = config.multicast_port = 0;
    pgm_sock_t *created = pgm_sock_new(pgm_current_world(), family, protocol, &config, error);
    if (created)
        *sock = created;
    else
        log_failure();
    return created != NULL;
}

static bool check_name(const struct pgm_sockaddr_t *name, socklen_t length)
{
    /* OpenPGM's C++ classes pass the size of a pointer to it. */
    if (!name || (length != sizeof *name && length != sizeof(void *)))
        return pgm_fail("the address to bind is not a struct pgm_sockaddr_t");
    if (name->sa_addr.sport && name->sa_addr.sport == name->sa_port)
        return pgm_fail("the source port and the data port are both %u; they must differ",
                        name->sa_port);
    return true;
}

static bool check_requests(const struct pgm_interface_req_t *send_request, socklen_t send_length,
                           const struct pgm_interface_req_t *recv_request, socklen_t recv_length)
{
    /* Programs built before the request had an address pass only its first two fields. */
    const size_t shortest = offsetof(struct pgm_interface_req_t, ir_address);
    if (!send_request || !recv_request || recv_length < shortest ||
        (send_length != shortest && send_length != sizeof *send_request))
        return pgm_fail("an interface to bind to is not a struct pgm_interface_req_t");
    return true;
}

bool pgm_bind3(pgm_sock_t *sock, const struct pgm_sockaddr_t *address, socklen_t address_length,
               const struct pgm_interface_req_t *send_request, socklen_t send_length,
               const struct pgm_interface_req_t *recv_request, socklen_t recv_length,
               pgm_error_t **error)
{
    if (!check_name(address, address_length) ||
        !check_requests(send_request, send_length, recv_request, recv_length) ||
        !pgm_sock_enter(sock))
        return pgm_explain_failure(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED);
    struct pgm_interface_req_t request = { 0 };
    memcpy(&request, send_request, send_length);
    const pgm_addr own = pgm_addr_from_sockaddr((const struct sockaddr *)&request.ir_address);
    const uint32_t interface = request.ir_interface ? request.ir_interface : request.ir_scope_id;

    const bool is_new = pgm_sock_stage(sock) == PGM_CREATED;
    const bool is_bound = pgm_sock_bind(sock, address, interface, &own, error);
    const bool must_print = !is_bound && must_print_failure(sock);
    pgm_sock_leave(sock);
    if (must_print)
        print_failure();
    else if (is_new && !is_bound)
        log_failure();
    return is_bound || pgm_explain_failure(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED);
}

bool pgm_bind(pgm_sock_t *sock, const struct pgm_sockaddr_t *address, socklen_t address_length,
              pgm_error_t **error)
{
    const struct pgm_interface_req_t any = { 0 };
    return pgm_bind3(sock, address, address_length, &any, sizeof any, &any, sizeof any, error);
}

bool pgm_connect(pgm_sock_t *sock, pgm_error_t **error)
{
    bool is_connected = false;
    if (pgm_sock_enter(sock)) {
        is_connected = pgm_sock_connect(sock, error);
        const bool must_print = !is_connected && must_print_failure(sock);
        pgm_sock_leave(sock);
        if (must_print)
            print_failure();
    }
    return is_connected || pgm_explain_failure(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED);
}

bool pgm_getsockname(pgm_sock_t *sock, struct pgm_sockaddr_t *address, socklen_t *length)
{
    if (!address || !length || *length != sizeof *address)
        return pgm_fail("pgm_getsockname() needs a struct pgm_sockaddr_t and its length");
    if (!pgm_sock_enter(sock))
        return false;
    const bool is_bound = pgm_sock_stage(sock) != PGM_CREATED;
    if (is_bound)
        *address = pgm_sock_name(sock);
    pgm_sock_leave(sock);
    return is_bound || pgm_fail("the socket has no name until it is bound");
}

bool pgm_close(pgm_sock_t *sock, bool flush)
{
    return pgm_sock_close(sock, flush);
}
