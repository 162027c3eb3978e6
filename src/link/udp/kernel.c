/* The life of the kernel's transport: create, bind, connect, destroy. */
#include "link/udp/kernel.h"

#include <glib.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

/* libzmq aborts on BADF, FAULT, INVAL, NOPROTOOPT and FAILED, so none of them is here. */
static int error_code(int reason)
{
    switch (reason) {
    case EPERM:
    case EACCES:
        return PGM_ERROR_PERM;
    case EMFILE:
        return PGM_ERROR_MFILE;
    case ENFILE:
        return PGM_ERROR_NFILE;
    case ENOMEM:
        return PGM_ERROR_NOMEM;
    case ENOBUFS:
        return PGM_ERROR_NOBUFS;
    case EAFNOSUPPORT:
        return PGM_ERROR_AFNOSUPPORT;
    case EADDRINUSE:
        return PGM_ERROR_NOTUNIQ;
    case ENODEV:
    case ENETDOWN:
    case EADDRNOTAVAIL:
        return PGM_ERROR_NODEV;
    default:
        return PGM_ERROR_SYSTEM;
    }
}

bool pgm_kernel_fail(pgm_error_t **error, const char *format, ...)
{
    const int reason = errno;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, error_code(reason), "%s (%s)", text,
                  g_strerror(reason));
    errno = reason;
    return false;
}

void pgm_close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool bind_transport(pgm_transport *self, const pgm_config *config,
                           struct pgm_socket_stats *stats, uint32_t interface,
                           const pgm_addr *address, pgm_error_t **error)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    kernel->config = config;
    kernel->stats = stats;
    if (!pgm_kernel_set_destinations(self, config->to.items, config->to.count))
        return pgm_kernel_fail(error, "cannot keep the list of destinations");
    if (!pgm_links_choose(kernel, interface, address, error) || !pgm_sockets_bind(kernel, error))
        return false;
    return pgm_readiness_update(kernel) || pgm_kernel_fail(error, "cannot poll the sockets");
}

static bool connect_transport(pgm_transport *self, const pgm_addr *send_group, pgm_error_t **error)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    if (!pgm_groups_check_address(kernel, send_group, error) || !pgm_sockets_tune(kernel, error))
        return false;
    kernel->to_group.peer = *send_group;
    kernel->to_group.peer.port = 0;
    for (unsigned i = 0; i < self->path_count; i++) {
        pgm_path *path = &kernel->paths[i];
        if (path->is_up && !pgm_sockets_aim(kernel, path))
            return pgm_kernel_fail(error, "cannot send multicast on %s", path->link.name);
    }
    return true;
}

static void destroy(pgm_transport *self)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    pgm_readiness_close(kernel);
    pgm_sockets_close(kernel);
    pgm_close_descriptor(&kernel->monitor);
    pgm_close_descriptor(&kernel->relay_sender);
    pgm_groups_free(kernel);
    free(kernel->destinations);
    free(kernel->outbox);
    free(kernel->inbox);
    free(kernel);
}

static const pgm_transport_ops kernel_ops = {
    .bind = bind_transport,
    .membership = pgm_groups_change,
    .connect = connect_transport,
    .set_destinations = pgm_kernel_set_destinations,
    .send = pgm_kernel_send,
    .receive = pgm_kernel_receive,
    .relay = pgm_kernel_relay,
    .now = pgm_kernel_now,
    .wall_clock = pgm_kernel_wall_clock,
    .wait = pgm_kernel_wait,
    .set_timer = pgm_kernel_set_timer,
    .signal = pgm_kernel_signal,
    .descriptor = pgm_kernel_descriptor,
    .destroy = destroy,
};

static uint64_t random_seed(pgm_transport *self)
{
    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        return seed;
    /* Early in boot the kernel has no entropy to give. */
    return pgm_kernel_wall_clock(self) ^ (uint64_t)getpid() << 40 ^ (uintptr_t)self;
}

pgm_transport *pgm_kernel_transport_new(int family, bool is_raw, pgm_error_t **error)
{
    if (family != AF_INET && family != AF_INET6) {
        errno = EAFNOSUPPORT;
        pgm_kernel_fail(error, "address family %d is neither AF_INET nor AF_INET6", family);
        return NULL;
    }
    pgm_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        pgm_kernel_fail(error, "cannot make a socket");
        return NULL;
    }
    kernel->public.ops = &kernel_ops;
    kernel->public.seed = random_seed(&kernel->public);
    kernel->family = family;
    kernel->is_raw = is_raw;
    kernel->monitor = kernel->relay_sender = kernel->main_input.fd = -1;
    for (unsigned i = 0; i < PGM_MAX_PATHS; i++)
        kernel->paths[i].sender = -1;
    kernel->outbox = pgm_kernel_outbox_new();
    kernel->inbox = pgm_kernel_inbox_new();

    if (pgm_readiness_open(kernel, error) && (!is_raw || pgm_sockets_open_raw(kernel, error))) {
        if (kernel->outbox && kernel->inbox)
            return &kernel->public;
        errno = ENOMEM;
        pgm_kernel_fail(error, "cannot make a socket's buffers");
    }
    destroy(&kernel->public);
    return NULL;
}
