/* PGM directly in IP. A link has a socket that hears everything, and one that only writes. */
#include "link/udp/encapsulations.h"

#include "base/kernel_abi.h"
#include "os/system.h"

#include <stdlib.h>

enum { INPUT, OUTPUT };

/* Links take copies of the descriptors, so that a bind that failed can be tried again. */
typedef struct raw_ip {
    pgm_encapsulation public;
    int sockets[PGM_MAX_PATHS][2];
} raw_ip;

static bool take_sockets(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error)
{
    const int *pair = ((raw_ip *)self)->sockets[link->reader.path];
    link->reader.data = (pgm_input){ .fd = fcntl(pair[INPUT], F_DUPFD_CLOEXEC, 0),
                                     .has_ip_header = link->family == AF_INET,
                                     .hears_every_address = true };
    if (link->reader.data.fd < 0 || (link->writer.fd = fcntl(pair[OUTPUT], F_DUPFD_CLOEXEC, 0)) < 0)
        return pgm_system_fail(error, "cannot open a raw socket");
    pgm_input_prepare(&link->reader.data, link->family, link->config);
    return true;
}

/* IPv6 heeds a raw socket's memberships only once that is bound. */
static bool follow_address(pgm_ip_link *link)
{
    return link->family != AF_INET6 || link->public.address.scope != 0 ||
           pgm_bind_socket(link->reader.data.fd, &link->public.address, 0);
}

static bool open_for_multicast(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error)
{
    if (!take_sockets(self, link, error))
        return false;
    (void)follow_address(link);
    return pgm_ip_link_bind_writer(link, error);
}

/* The unicast link beside it has the first pair. */
static bool open_for_listening(pgm_encapsulation *self, pgm_ip_link *link, pgm_error_t **error)
{
    link->reader.path = 1;
    const bool is_open = take_sockets(self, link, error);
    link->reader.path = 0;
    pgm_close_descriptor(&link->writer.fd);
    return is_open;
}

static bool start_listening(pgm_ip_link *link, const pgm_addr *group)
{
    (void)group;
    return follow_address(link);
}

static void destroy(pgm_encapsulation *encapsulation)
{
    raw_ip *self = (raw_ip *)encapsulation;
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++) {
        pgm_close_descriptor(&self->sockets[path][INPUT]);
        pgm_close_descriptor(&self->sockets[path][OUTPUT]);
    }
    free(self);
}

static bool open_socket(int family, int *fd)
{
    *fd = socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_PGM);
    if (*fd >= 0)
        pgm_set_int_option(*fd, pgm_ip_level(family),
                           family == AF_INET ? IP_MULTICAST_ALL : IPV6_MULTICAST_ALL, 0);
    return *fd >= 0;
}

static bool open_sockets(raw_ip *self, int family)
{
    memset(self->sockets, -1, sizeof self->sockets);
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++) {
        int *pair = self->sockets[path];
        if (!open_socket(family, &pair[INPUT]) || !open_socket(family, &pair[OUTPUT]))
            return false;
        pgm_refuse_input(pair[OUTPUT]);
    }
    return true;
}

pgm_encapsulation *pgm_in_raw_ip(int family, pgm_error_t **error)
{
    raw_ip *self = calloc(1, sizeof *self);
    if (self && open_sockets(self, family)) {
        self->public = (pgm_encapsulation){ .scheme = "pgm",
                                            .open_for_multicast = open_for_multicast,
                                            .open_for_unicast = take_sockets,
                                            .open_for_listening = open_for_listening,
                                            .start_listening = start_listening,
                                            .follow_address = follow_address,
                                            .destroy = destroy };
        return &self->public;
    }
    if (errno == EPERM || errno == EACCES)
        pgm_system_fail(error, "pgm:// uses raw sockets, which need CAP_NET_RAW; "
                               "epgm:// runs over UDP and needs no privilege");
    else
        pgm_system_fail(error, "cannot open a raw socket");
    if (self)
        destroy(&self->public);
    return NULL;
}
