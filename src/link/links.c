#include "link/links.h"

#include "base/log.h"

#include <errno.h>
#include <pgm/ext.h>

static void open_listener(pgm_links *links, pgm_link_factory *factory,
                          const pgm_link_request *request)
{
    links->listener =
        factory->open_listener(factory, request, links->each[0], &links->listener_waits);
    if (!links->listener)
        return;
    pgm_poll_set *all = &request->poller->links;
    all->inputs[all->input_count++] = links->listener->descriptors.inputs[0];
    all->interface_news = links->listener->descriptors.interface_news;
}

void pgm_links_start_listener(pgm_links *links, const pgm_addr *group)
{
    pgm_error_t *error = NULL;
    links->listener_waits = false;
    if (!links->listener || links->listener->ops->connect(links->listener, group, &error))
        return;
    pgm_log(PGM_LOG_LEVEL_NORMAL, PGM_LOG_ROLE_NETWORK, "multicast cannot be tried: %s",
            error ? error->message : "no memory");
    pgm_error_free(error);
}

bool pgm_links_open(pgm_links *links, pgm_link_factory *factory, const pgm_link_request *request,
                    pgm_error_t **error)
{
    links->count = factory->open(factory, request, links->each, error);
    if (links->count == 0)
        return false;
    pgm_poll_set *all = &request->poller->links;
    *all = links->each[0]->descriptors;
    for (unsigned i = 1; i < links->count; i++) {
        const pgm_poll_set *own = &links->each[i]->descriptors;
        for (unsigned input = 0; input < own->input_count; input++)
            all->inputs[all->input_count++] = own->inputs[input];
    }
    if (request->config->tries_multicast && factory->open_listener)
        open_listener(links, factory, request);
    return true;
}

void pgm_links_add_local(pgm_links *links, pgm_link *local, pgm_poller *poller)
{
    links->local = local;
    links->repeats_locally = links->count > 0;
    if (links->repeats_locally) {
        poller->links.inputs[poller->links.input_count++] = local->descriptors.inputs[0];
    } else {
        links->each[links->count++] = local;
        poller->links = local->descriptors;
    }
}

void pgm_links_close(pgm_links *links)
{
    if (links->repeats_locally)
        links->local->ops->destroy(links->local);
    if (links->listener)
        links->listener->ops->destroy(links->listener);
    links->local = links->listener = NULL;
    links->repeats_locally = false;
    while (links->count > 0) {
        pgm_link *link = links->each[--links->count];
        link->ops->destroy(link);
    }
}

const pgm_link *pgm_links_narrowest(const pgm_links *links)
{
    const pgm_link *narrowest = links->each[0];
    for (unsigned i = 1; i < links->count; i++) {
        if (links->each[i]->mtu < narrowest->mtu)
            narrowest = links->each[i];
    }
    return narrowest;
}

bool pgm_links_change_membership(pgm_links *links, const pgm_membership *request,
                                 pgm_error_t **error)
{
    if (request->interface != 0 && request->interface != links->each[0]->interface) {
        unsigned i = links->count - 1;
        while (i > 0 && links->each[i]->interface != request->interface)
            i--;
        return links->each[i]->ops->membership(links->each[i], request, error);
    }
    pgm_membership own = *request;
    own.interface = 0;
    for (unsigned i = 0; i < links->count; i++) {
        if (!links->each[i]->ops->membership(links->each[i], &own, error))
            return false;
    }
    return true;
}

void pgm_links_shut_out(pgm_links *links, const pgm_addr sources[PGM_MAX_PATHS])
{
    for (unsigned i = 0; i < links->count; i++) {
        if (links->each[i]->ops->shut_out)
            links->each[i]->ops->shut_out(links->each[i], &sources[i]);
    }
}

bool pgm_links_connect(pgm_links *links, const pgm_addr *send_group, pgm_error_t **error)
{
    for (unsigned i = 0; i < links->count; i++) {
        if (!links->each[i]->ops->connect(links->each[i], send_group, error))
            return false;
    }
    if (!links->listener_waits)
        pgm_links_start_listener(links, send_group);
    return !links->repeats_locally || links->local->ops->connect(links->local, send_group, error);
}

bool pgm_links_set_destinations(pgm_links *links, const pgm_addr *destinations, size_t count)
{
    for (unsigned i = 0; i < links->count; i++) {
        pgm_link *link = links->each[i];
        if (link->ops->set_destinations && !link->ops->set_destinations(link, destinations, count))
            return false;
    }
    return true;
}

/* Each of these returns how many packets are dealt with; if that is not all, errno says why. */

static size_t send_on(pgm_links *links, unsigned place, const pgm_outgoing *packets, size_t count)
{
    const size_t sent = links->each[place]->ops->send(links->each[place], packets, count);
    /* PGM_FD_SEND is the first link's, and says nothing of another. */
    if (sent < count && errno == EAGAIN && place > 0)
        errno = ENOBUFS;
    return sent;
}

static size_t send_on_all(pgm_links *links, const pgm_outgoing *packets, size_t count)
{
    const bool needs_one_copy = packets->to && !pgm_addr_is_multicast(packets->to);
    size_t best = 0;
    int reason = ENETDOWN;
    for (unsigned i = 0; i < links->count && !(needs_one_copy && best == count); i++) {
        const size_t sent = send_on(links, i, packets, count);
        if (sent > best || (sent == best && pgm_send_result_of(reason) == PGM_SEND_LINK_DOWN))
            reason = errno;
        best = pgm_max(best, sent);
    }
    errno = reason;
    return best;
}

static bool is_another_up(const pgm_links *links, unsigned place)
{
    for (unsigned i = 0; i < links->count; i++) {
        if (i != place && links->each[i]->ops->is_up(links->each[i]))
            return true;
    }
    return false;
}

bool pgm_links_are_down(const pgm_links *links)
{
    return !is_another_up(links, links->count);
}

/* The packets have the same `to` and `path`. */
static size_t send_alike(pgm_links *links, const pgm_outgoing *packets, size_t count)
{
    const bool has_own_path = packets->path < links->count;
    const size_t sent = has_own_path ? send_on(links, packets->path, packets, count)
                                     : send_on_all(links, packets, count);
    if (sent == count || errno == EMSGSIZE)
        return sent;
    if ((packets->to || packets->flags & PGM_OUT_LATER_COPIES) &&
        pgm_send_result_of(errno) == PGM_SEND_LINK_DOWN)
        return count;
    /* One link, dead or full, must not hold up another. */
    return has_own_path && is_another_up(links, packets->path) ? count : sent;
}

size_t pgm_links_send(pgm_links *links, const pgm_outgoing *packets, size_t count,
                      pgm_send_result *result)
{
    size_t done = 0;
    *result = PGM_SENT;
    while (done < count && *result == PGM_SENT) {
        const pgm_outgoing *first = &packets[done];
        size_t alike = 1;
        while (done + alike < count && first[alike].to == first->to &&
               first[alike].path == first->path)
            alike++;
        const size_t sent = send_alike(links, first, alike);
        if (links->repeats_locally && sent > 0 && !first->to &&
            !(first->flags & PGM_OUT_COPIES_ONLY) &&
            (first->path == PGM_ALL_PATHS || first->path == 0)) {
            const int reason = errno;
            links->local->ops->send(links->local, first, sent);
            errno = reason;
        }
        done += sent;
        if (sent < alike)
            *result = pgm_send_result_of(errno);
    }
    return done;
}

pgm_send_result pgm_links_pay(pgm_links *links)
{
    pgm_link *link = links->each[0];
    return !link->owes_copies || link->ops->pay(link) ? PGM_SENT : pgm_send_result_of(errno);
}

void pgm_links_disown(pgm_links *links)
{
    if (links->repeats_locally)
        links->local->ops->disown(links->local);
    if (links->listener)
        links->listener->ops->disown(links->listener);
    for (unsigned i = 0; i < links->count; i++) {
        if (links->each[i]->ops->disown)
            links->each[i]->ops->disown(links->each[i]);
    }
}

void pgm_links_forward(pgm_links *links, const pgm_incoming *origin, const uint8_t *bytes,
                       size_t length)
{
    pgm_link *link = links->each[0];
    if (link->ops->forward && !origin->is_forwarded)
        link->ops->forward(link, origin, bytes, length);
}

void pgm_links_review(pgm_links *links, pgm_poller *poller)
{
    poller->ops->signal(poller, PGM_FD_REVIEW, false);
    bool is_done = !links->listener || links->listener->ops->review(links->listener);
    for (unsigned i = 0; i < links->count; i++) {
        if (links->each[i]->ops->review)
            is_done &= links->each[i]->ops->review(links->each[i]);
    }
    if (!is_done && !links->owes_review)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "a change of interfaces has to wait: %s", pgm_last_error());
    links->owes_review = !is_done;
}
