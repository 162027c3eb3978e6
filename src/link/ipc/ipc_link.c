#include "link/ipc/ipc_link.h"

#include "base/log.h"
#include "config/local.h"
#include "link/ipc/inlet.h"
#include "link/ipc/outlet.h"
#include "os/clock.h"
#include "os/system.h"

#include <pgm/ext.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* How often a caller that never sleeps has the sockets read, which takes a system call. */
#define LOOK_INTERVAL PGM_MS

enum { MAX_EVENTS = 64 };

typedef struct ipc_link {
    pgm_link public;
    pgm_ipc_hub hub;
    pgm_ipc_outlet *outlet; /* NULL unless it sends */
    pgm_ipc_inlet inlet;    /* zeroed unless it receives */
    uint16_t port;
    bool is_armed;
    bool owes_look;
    bool is_disowned;
    uint64_t looked_at;
    uint64_t looked_at_tick;
} ipc_link;

static bool has_inlet(const ipc_link *link)
{
    return link->inlet.feeds.hub != NULL;
}

static void try_again(pgm_ipc_watch *watch)
{
    ipc_link *link = PGM_OWNER(watch, ipc_link, hub.retry);
    pgm_timer_set(watch->fd, PGM_NEVER);
    link->hub.will_retry = false;
    link->inlet.must_search = true;
    if (link->outlet)
        pgm_ipc_outlet_admit(link->outlet);
}

static void read_sockets(ipc_link *link)
{
    struct epoll_event events[MAX_EVENTS];
    const int count = epoll_wait(link->hub.epoll, events, MAX_EVENTS, 0);
    for (int i = 0; i < count; i++) {
        pgm_ipc_watch *watch = events[i].data.ptr;
        watch->handle(watch);
    }
    link->hub.batch->has_left_some |= count == MAX_EVENTS;
    if (has_inlet(link))
        pgm_ipc_inlet_review(&link->inlet);
}

static bool has_input(const pgm_link *self)
{
    return pgm_ipc_feeds_have_more(&((const ipc_link *)self)->inlet.feeds);
}

/* The socket's time is that of its last call, which may be long ago. The kernel's tick is not, and
 * costs next to nothing to read. Packets that are waiting go first, but never twice in a row. */
static bool is_time_to_look(ipc_link *link, bool is_spinning)
{
    const uint64_t tick = pgm_clock_read(CLOCK_MONOTONIC_COARSE);
    if (!link->owes_look && !link->hub.batch->has_left_some) {
        if (is_spinning && !link->is_armed && tick == link->looked_at_tick &&
            *link->hub.now < link->looked_at + LOOK_INTERVAL)
            return false;
        if ((link->owes_look = has_input(&link->public)))
            return false;
    }
    link->owes_look = link->hub.batch->has_left_some = false;
    link->looked_at = *link->hub.now;
    link->looked_at_tick = tick;
    return true;
}

static pgm_arrivals receive(pgm_link *self, bool is_spinning)
{
    ipc_link *link = (ipc_link *)self;
    pgm_ipc_batch *batch = link->hub.batch;
    batch->count = batch->used = batch->departed_count = 0;
    batch->has_newcomer = false;
    if (is_time_to_look(link, is_spinning))
        read_sockets(link);
    if (link->is_armed)
        pgm_ipc_feeds_want_waking(&link->inlet.feeds, false);
    link->is_armed = false;
    const bool has_more = pgm_ipc_feeds_read(&link->inlet.feeds);
    return (pgm_arrivals){ .datagrams = batch->datagrams,
                           .count = batch->count,
                           .may_have_more = has_more || batch->has_left_some,
                           .departed = batch->departed,
                           .departed_count = batch->departed_count,
                           .has_newcomer = batch->has_newcomer };
}

static bool arm(pgm_link *self)
{
    ipc_link *link = (ipc_link *)self;
    if (has_input(self))
        return false;
    link->is_armed = true;
    pgm_ipc_feeds_want_waking(&link->inlet.feeds, true);
    return !has_input(self);
}

static size_t send_packets(pgm_link *self, const pgm_outgoing *packets, size_t count)
{
    ipc_link *link = (ipc_link *)self;
    if (!packets->to && link->outlet)
        pgm_ipc_outlet_send(link->outlet, packets, count);
    for (size_t i = 0; packets->to && i < count; i++)
        pgm_ipc_feeds_send(&link->inlet.feeds, &packets[i]);
    return count;
}

/* The socket's one group stands for the name. */
static bool change_membership(pgm_link *self, const pgm_membership *request, pgm_error_t **error)
{
    errno = EOPNOTSUPP;
    return (request->change == PGM_MEMBER_JOIN && !self->local_name) ||
           pgm_system_fail(error, "an ipc:// socket has no groups to join or leave");
}

static void close_halves(ipc_link *link)
{
    if (link->outlet)
        pgm_ipc_outlet_close(g_steal_pointer(&link->outlet));
    if (has_inlet(link))
        pgm_ipc_inlet_close(&link->inlet);
    link->inlet = (pgm_ipc_inlet){ 0 };
}

/* The reading half comes first, so that it hears its own source as on a network. */
static bool open_halves(ipc_link *link, const char *name, pgm_error_t **error)
{
    pgm_ipc_hub *hub = &link->hub;
    const pgm_config *config = hub->config;
    const bool is_endpoint = pgm_config_is_local(config);
    close_halves(link);
    if (pgm_ipc_place_init(&hub->place, name, config->ipc_access, error) &&
        (!is_endpoint || !config->can_receive || pgm_ipc_inlet_open(&link->inlet, hub, error)) &&
        (!config->can_send ||
         (link->outlet = pgm_ipc_outlet_open(hub, is_endpoint ? PGM_IPC_SEATS : 1, error))))
        return true;
    close_halves(link);
    return false;
}

static bool connect_link(pgm_link *self, const pgm_addr *send_group, pgm_error_t **error)
{
    ipc_link *link = (ipc_link *)self;
    const pgm_config *config = link->hub.config;
    link->hub.group = *send_group;
    g_autofree char *name = pgm_config_local_name(config, send_group, link->port);
    if (open_halves(link, name, config->habits.serves_libzmq ? NULL : error)) {
        self->local_name = link->hub.place.name;
        return true;
    }
    if (config->habits.prints_environment_mistakes &&
        pgm_config_origin(config, PGM_SO_IPC) == PGM_FROM_ENVIRONMENT)
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "PGM_OPTIONS: %s", pgm_last_error());
    /* libzmq would abort its program, which can still serve the network. */
    return config->habits.serves_libzmq;
}

static bool is_up(const pgm_link *self)
{
    (void)self;
    return true;
}

static void close_descriptors(ipc_link *link)
{
    pgm_close_descriptor(&link->hub.epoll);
    pgm_close_descriptor(&link->hub.retry.fd);
    pgm_close_descriptor(&link->public.descriptors.output);
}

/* A child that kept the connections would hide its parent's death. */
static void disown(pgm_link *self)
{
    ipc_link *link = (ipc_link *)self;
    link->is_disowned = true;
    close_descriptors(link);
    if (link->outlet)
        pgm_ipc_outlet_disown(link->outlet);
    if (has_inlet(link))
        pgm_ipc_inlet_disown(&link->inlet);
}

static void destroy(pgm_link *self)
{
    ipc_link *link = (ipc_link *)self;
    if (link->is_disowned)
        return;
    close_halves(link);
    close_descriptors(link);
    free(link->hub.batch);
    free(link);
}

/* Sending never has to wait, so the descriptor for output is one that is always writable. */
static bool open_descriptors(ipc_link *link)
{
    pgm_ipc_hub *hub = &link->hub;
    pgm_poll_set *descriptors = &link->public.descriptors;
    descriptors->inputs[0] = hub->epoll = epoll_create1(EPOLL_CLOEXEC);
    return hub->epoll >= 0 && pgm_ipc_watch_open(hub, &hub->retry, pgm_timer_open()) &&
           (!pgm_config_is_local(hub->config) ||
            (descriptors->output = eventfd(0, EFD_CLOEXEC)) >= 0);
}

pgm_link *pgm_ipc_link_open(const pgm_link_request *request, pgm_error_t **error)
{
    static const pgm_link_ops ops = { .membership = change_membership,
                                      .connect = connect_link,
                                      .send = send_packets,
                                      .receive = receive,
                                      .has_input = has_input,
                                      .arm = arm,
                                      .is_up = is_up,
                                      .disown = disown,
                                      .destroy = destroy };
    ipc_link *link = malloc(sizeof *link);
    if (!link) {
        pgm_system_fail(error, "cannot make a socket");
        return NULL;
    }
    *link = (ipc_link){
        .public = { .ops = &ops,
                    .scheme = "ipc",
                    .traits = { .keeps_packets_intact = true, .has_no_ports = true },
                    .address = pgm_addr_of_process(0),
                    .mtu = PGM_RING_MAX_PACKET,
                    .interface_name = "ipc",
                    .descriptors = { .input_count = 1, .output = -1, .interface_news = -1 } },
        .hub = { .config = request->config,
                 .stats = request->stats,
                 .now = request->now,
                 .epoll = -1,
                 .retry = { -1, try_again },
                 .batch = pgm_ipc_batch_new() },
        .port = request->port,
    };
    if (link->hub.batch && open_descriptors(link))
        return &link->public;
    pgm_system_fail(error, "cannot make a socket");
    destroy(&link->public);
    return NULL;
}
