#include "loop/worlds.h"

#include "link/ipc/ipc_link.h"
#include "link/udp/factory.h"
#include "loop/service.h"
#include "os/host_poller.h"
#include "os/network_string.h"

static pgm_world *chosen_world;

void pgm_use_world(pgm_world *world)
{
    chosen_world = world;
}

pgm_world *pgm_current_world(void)
{
    return chosen_world ? chosen_world : &pgm_host_world;
}

static bool resolve(pgm_world *self, const char *network, struct pgm_addrinfo_t **result,
                    pgm_error_t **error)
{
    (void)self;
    return pgm_read_endpoint_network(network, result, error);
}

static pgm_poller *new_poller(pgm_world *self, pgm_error_t **error)
{
    (void)self;
    return pgm_host_poller_new(error);
}

static pgm_link_factory *new_link_factory(pgm_world *self, pgm_poller *poller, int family,
                                          int protocol, pgm_error_t **error)
{
    (void)self;
    (void)poller;
    return pgm_ip_factory_new(family, protocol, error);
}

pgm_world pgm_host_world = { .resolve = resolve,
                             .new_poller = new_poller,
                             .new_link_factory = new_link_factory,
                             .open_local_link = pgm_ipc_link_open,
                             .start_service = pgm_service_start,
                             .stop_service = pgm_service_stop,
                             .start_news = pgm_service_start_news,
                             .stop_news = pgm_service_stop_news,
                             .disk = &pgm_host_disk };
