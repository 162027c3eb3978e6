#include "os/interface_monitor.h"

#include "os/shared.h"
#include "os/thread.h"

#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdalign.h>
#include <stdlib.h>

struct pgm_interface_monitor {
    pgm_shared shared;
    struct mnl_socket *news; /* may be NULL */
    pthread_mutex_t mutex;
    pgm_node followers;
    pgm_interfaces interfaces;
    _Atomic uint64_t notices;
    bool owes_listing;
    alignas(struct nlmsghdr) char buffer[32 << 10];
};

/* The first, after NULL. */
static pgm_follower *next_follower(const pgm_interface_monitor *self, const pgm_follower *previous)
{
    const pgm_node *after = previous ? &previous->node : &self->followers;
    return PGM_OWNER(pgm_chain_after(&self->followers, after), pgm_follower, node);
}

static void close_news(pgm_shared *shared)
{
    pgm_interface_monitor *self = (pgm_interface_monitor *)shared;
    if (self->news)
        mnl_socket_close(self->news);
    self->news = NULL;
}

static pgm_shared *create(void)
{
    const unsigned subjects = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR;
    pgm_interface_monitor *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->news = mnl_socket_open2(NETLINK_ROUTE, SOCK_NONBLOCK | SOCK_CLOEXEC);
    /* All later sockets would have to do without, so a passing want is a failure. */
    if (!self->news && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        free(self);
        return NULL;
    }
    if (self->news && mnl_socket_bind(self->news, subjects, MNL_SOCKET_AUTOPID) != 0)
        close_news(&self->shared);
    pgm_mutex_init(&self->mutex);
    pgm_chain_init(&self->followers);
    return &self->shared;
}

static void destroy(pgm_shared *shared)
{
    pgm_interface_monitor *self = (pgm_interface_monitor *)shared;
    close_news(shared);
    pgm_interfaces_free(&self->interfaces);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}

pgm_interface_monitor *pgm_monitor_get(void)
{
    static const pgm_shared_kind kind = { create, destroy, close_news };
    return (pgm_interface_monitor *)pgm_shared_get(&kind, 0);
}

void pgm_monitor_put(pgm_interface_monitor *monitor)
{
    pgm_shared_put((pgm_shared *)monitor);
}

int pgm_monitor_descriptor(const pgm_interface_monitor *monitor)
{
    return monitor->news ? mnl_socket_get_fd(monitor->news) : -1;
}

uint64_t pgm_monitor_mark(pgm_interface_monitor *monitor)
{
    return monitor->notices;
}

static void concern(pgm_follower *follower, bool was_deleted)
{
    follower->is_concerned = follower->monitor->owes_listing = true;
    follower->was_deleted |= was_deleted;
}

static int find_name(const struct nlattr *attribute, void *name)
{
    if (mnl_attr_get_type(attribute) == IFLA_IFNAME &&
        mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING) == 0)
        *(const char **)name = mnl_attr_get_str(attribute);
    return MNL_CB_OK;
}

static int take_notice(const struct nlmsghdr *notice, void *monitor)
{
    const pgm_interface_monitor *self = monitor;
    const char *name = "";
    uint32_t index = 0;
    bool is_deletion = false;
    if (notice->nlmsg_type == RTM_NEWLINK || notice->nlmsg_type == RTM_DELLINK) {
        const struct ifinfomsg *link = mnl_nlmsg_get_payload(notice);
        mnl_attr_parse(notice, sizeof *link, find_name, (void *)&name);
        index = (uint32_t)link->ifi_index;
        /* A bridge announces that a port has left it in the same way, but with its own family. */
        is_deletion = notice->nlmsg_type == RTM_DELLINK && link->ifi_family == AF_UNSPEC;
    } else {
        index = ((const struct ifaddrmsg *)mnl_nlmsg_get_payload(notice))->ifa_index;
    }
    for (pgm_follower *follower = NULL; (follower = next_follower(self, follower));) {
        if (follower->latest_index == index || strcmp(follower->name, name) == 0)
            concern(follower, is_deletion);
        /* News of its addresses may come before the next listing. */
        if (!is_deletion && strcmp(follower->name, name) == 0)
            follower->latest_index = index;
    }
    return MNL_CB_OK;
}

static void read_notices(pgm_interface_monitor *self)
{
    while (self->news) {
        const ssize_t length = mnl_socket_recvfrom(self->news, self->buffer, sizeof self->buffer);
        if (length >= 0) {
            mnl_cb_run(self->buffer, (size_t)length, 0, 0, take_notice, self);
        } else if (errno == ENOBUFS || errno == ENOSPC) { /* news was lost: assume the worst */
            for (pgm_follower *follower = NULL; (follower = next_follower(self, follower));) {
                concern(follower, true);
            }
        } else {
            return;
        }
        self->notices++;
    }
}

/* Each is woken once, and its own timer then brings it back to read again. */
static void tell_of_failure(const pgm_interface_monitor *self)
{
    for (pgm_follower *follower = NULL; (follower = next_follower(self, follower));) {
        if (follower->is_concerned && !follower->knows_of_failure)
            follower->poller->ops->signal(follower->poller, PGM_FD_REVIEW, true);
        follower->knows_of_failure = follower->is_concerned;
    }
}

static void tell_concerned(pgm_interface_monitor *self)
{
    pgm_interfaces listed;
    if (!self->owes_listing)
        return;
    if (!pgm_interfaces_list(&listed, NULL)) {
        tell_of_failure(self);
        return;
    }
    pgm_interfaces_free(&self->interfaces);
    self->interfaces = listed;
    self->owes_listing = false;
    const pgm_follower *previous = NULL;
    for (pgm_follower *follower = NULL; (follower = next_follower(self, follower));) {
        if (!follower->is_concerned)
            continue;
        follower->latest_index =
            previous && strcmp(previous->name, follower->name) == 0
                ? previous->latest_index
                : pgm_interface_index(pgm_monitor_descriptor(self), follower->name);
        follower->is_concerned = follower->knows_of_failure = false;
        follower->has_news = true;
        follower->poller->ops->signal(follower->poller, PGM_FD_REVIEW, true);
        previous = follower;
    }
}

bool pgm_monitor_read(pgm_interface_monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
    read_notices(monitor);
    tell_concerned(monitor);
    const bool is_done = !monitor->owes_listing;
    pthread_mutex_unlock(&monitor->mutex);
    return is_done;
}

void pgm_follow(pgm_follower *follower, pgm_interface_monitor *monitor, pgm_poller *poller,
                uint64_t mark)
{
    follower->monitor = monitor;
    follower->poller = poller;
    follower->latest_index = follower->index;
    pthread_mutex_lock(&monitor->mutex);
    pgm_chain_append(&monitor->followers, &follower->node);
    if (mark != monitor->notices)
        concern(follower, false);
    tell_concerned(monitor);
    pthread_mutex_unlock(&monitor->mutex);
}

void pgm_unfollow(pgm_follower *follower)
{
    pgm_interface_monitor *monitor = follower->monitor;
    if (!monitor || monitor->shared.is_inherited)
        return;
    pthread_mutex_lock(&monitor->mutex);
    pgm_node_remove(&follower->node);
    pthread_mutex_unlock(&monitor->mutex);
    follower->monitor = NULL;
}

void pgm_follower_suspect(pgm_follower *follower)
{
    pgm_interface_monitor *monitor = follower->monitor;
    pthread_mutex_lock(&monitor->mutex);
    if (!monitor->news)
        concern(follower, false);
    read_notices(monitor);
    tell_concerned(monitor);
    pthread_mutex_unlock(&monitor->mutex);
}

bool pgm_follower_review(pgm_follower *follower, const pgm_addr *first, const pgm_addr *current,
                         pgm_interface_state *state)
{
    pgm_interface_monitor *monitor = follower->monitor;
    if (!atomic_exchange(&follower->has_news, false))
        return false;
    pthread_mutex_lock(&monitor->mutex);
    *state = (pgm_interface_state){ .is_new = follower->was_deleted ||
                                              follower->index != follower->latest_index };
    follower->was_deleted = false;
    follower->index = follower->latest_index;
    const pgm_interface *best =
        first ? pgm_interfaces_best(&monitor->interfaces, follower->index, first->family) : NULL;
    if (best && pgm_address_can_replace(&best->address, first))
        state->address = best->address;
    for (size_t i = 0; i < monitor->interfaces.count; i++) {
        const pgm_interface *item = &monitor->interfaces.items[i];
        if (item->index != follower->index)
            continue;
        state->flags = item->flags;
        if (first && !pgm_addr_same_host(&state->address, first) &&
            (pgm_addr_same_host(&item->address, first) ||
             pgm_addr_same_host(&item->address, current)))
            state->address = item->address;
    }
    pthread_mutex_unlock(&monitor->mutex);
    return true;
}
