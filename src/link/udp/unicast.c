#include "link/udp/unicast.h"

#include "link/udp/copies.h"
#include "link/udp/forwarding.h"
#include "os/system.h"

typedef struct unicast_link {
    pgm_ip_link ip;
    pgm_copies copies;
} unicast_link;

static bool pay(pgm_link *self)
{
    return pgm_copies_pay(&((unicast_link *)self)->copies);
}

/* A source that multicasts takes requests on the unicast port, and one that does not on the other.
 */
static void try_other_port(unicast_link *link, const pgm_outgoing *packets, size_t count)
{
    const pgm_config *config = link->ip.config;
    if (packets->to->port != 0 || config->can_send || config->from.count == 0 ||
        config->unicast_port == config->multicast_port)
        return;
    pgm_addr to = *packets->to;
    to.port = (uint16_t)config->unicast_port;
    for (size_t i = 0; i < count; i++) {
        pgm_outgoing copy = packets[i];
        copy.to = &to;
        pgm_copies_send(&link->copies, &copy, 1);
    }
}

static size_t send_packets(pgm_link *self, const pgm_outgoing *packets, size_t count)
{
    unicast_link *link = (unicast_link *)self;
    if (packets->to && pgm_addr_is_multicast(packets->to))
        return count;
    if (packets->to)
        try_other_port(link, packets, count);
    return pgm_copies_send(&link->copies, packets, count);
}

static bool set_destinations(pgm_link *self, const pgm_addr *destinations, size_t count)
{
    unicast_link *link = (unicast_link *)self;
    return pgm_destinations_set(&link->copies.destinations, destinations, count);
}

static bool admit(pgm_reader *reader, pgm_input *input, pgm_incoming *datagram, uint32_t interface)
{
    (void)input;
    (void)interface;
    unicast_link *link = PGM_OWNER(reader, unicast_link, ip.reader);
    if (pgm_addr_is_multicast(&datagram->to)) {
        link->ip.stats->dropped_foreign++;
        return false;
    }
    if (pgm_addr_same_host(&datagram->to, &pgm_forwarding_address))
        return false;
    if (link->ip.config->can_send)
        pgm_destinations_note(&link->copies.destinations, datagram);
    return true;
}

/* The group is only a name here, but a program may join and leave it as it would a real one. */
static bool change_membership(pgm_link *self, const pgm_membership *request, pgm_error_t **error)
{
    pgm_ip_link *link = (pgm_ip_link *)self;
    return pgm_ip_link_check_group(link, &request->group, true, error) &&
           pgm_groups_change(&link->groups, request, self->interface_name, error);
}

static bool connect_link(pgm_link *self, const pgm_addr *send_group, pgm_error_t **error)
{
    pgm_ip_link *link = (pgm_ip_link *)self;
    return pgm_ip_link_check_group(link, send_group, true, error) && pgm_ip_link_tune(link, error);
}

static bool is_up(const pgm_link *self)
{
    (void)self;
    return true;
}

static void destroy(pgm_link *self)
{
    unicast_link *link = (unicast_link *)self;
    pgm_copies_free(&link->copies);
    pgm_ip_link_free(&link->ip);
}

pgm_link *pgm_unicast_link_open(const pgm_ip_plan *plan, pgm_error_t **error)
{
    static const pgm_link_ops ops = { .membership = change_membership,
                                      .connect = connect_link,
                                      .set_destinations = set_destinations,
                                      .send = send_packets,
                                      .pay = pay,
                                      .disown = pgm_ip_link_disown,
                                      .receive = pgm_ip_link_receive,
                                      .count_drops = pgm_ip_link_count_drops,
                                      .is_up = is_up,
                                      .destroy = destroy };
    unicast_link *link = pgm_ip_link_new(sizeof *link, &ops, plan, error);
    if (!link)
        return NULL;
    pgm_link *self = &link->ip.public;
    link->copies.ip = &link->ip;
    link->copies.writer = &link->ip.writer;
    const pgm_addr_list *to = &link->ip.config->to;
    const bool has_list = set_destinations(self, to->items, to->count) ||
                          pgm_system_fail(error, "cannot keep the list of destinations");
    if (!has_list ||
        !plan->encapsulation->open_for_unicast(plan->encapsulation, &link->ip, error)) {
        destroy(self);
        return NULL;
    }
    pgm_ip_link_list_descriptors(&link->ip);
    self->traits = (pgm_link_traits){ .sources_read_their_sending_port = true };
    link->ip.reader.admit = admit;
    return self;
}
