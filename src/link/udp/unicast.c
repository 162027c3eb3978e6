#include "link/udp/unicast.h"

#include "base/log.h"
#include "link/fan_out.h"
#include "link/udp/destinations.h"
#include "link/udp/forwarding.h"
#include "os/system.h"

#include <glib.h>
#include <stdlib.h>

/* Each destination gets this many packets before the next has its turn. */
enum { FAN_OUT_PACKETS = 64 };

/* This many for each of several dead hosts could fill the socket within one round. */
enum { MANY_PACKETS = 8 };

/* The packets of a round that filled the socket half way through the destinations. They are copied,
 * because the next that are offered may be others: a repair, an SPM, or these with a new header. */
typedef struct kept_round {
    pgm_outgoing packets[FAN_OUT_PACKETS];
    size_t count;
    uint8_t *bytes;
} kept_round;

typedef struct unicast_link {
    pgm_ip_link ip;
    pgm_destinations destinations;
    kept_round unfinished;
    uint32_t turn;
    size_t first; /* of this round */
    bool has_warned_of_mtu;
} unicast_link;

static bool is_passing(int reason)
{
    const pgm_send_result result = pgm_send_result_of(reason);
    return result == PGM_SEND_FULL || result == PGM_SEND_NO_BUFFER;
}

/* Each of these returns how many packets are dealt with; if that is not all, errno says why. */

static size_t send_to(unicast_link *link, const pgm_route *route, const pgm_outgoing *packets,
                      size_t count)
{
    pgm_target target = { .address = route->peer, .local = route->local };
    if (target.address.port == 0)
        target.address.port = (uint16_t)link->ip.config->multicast_port;
    if (!link->ip.has_ports)
        target.address.port = 0;
    if (target.address.scope == 0)
        target.address.scope = link->ip.public.interface;
    const size_t sent = pgm_writer_send(&link->ip.writer, &target, packets, count);
    if (sent == count || target.local.family == AF_UNSPEC ||
        pgm_send_result_of(errno) != PGM_SEND_LINK_DOWN)
        return sent;
    /* This host may no longer have the address that the peer wrote to. */
    target.local.family = AF_UNSPEC;
    return sent + pgm_writer_send(&link->ip.writer, &target, packets + sent, count - sent);
}

static void warn_of_mtu(unicast_link *link, const pgm_addr *destination)
{
    char text[PGM_ADDRESS_STRLEN];
    if (!link->has_warned_of_mtu)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "the path to %s refuses packets of mtu=%u; set a smaller mtu",
                pgm_addr_format(destination, text, sizeof text), link->ip.config->mtu);
    link->has_warned_of_mtu = true;
}

static size_t send_to_destination(unicast_link *link, pgm_route *to, const pgm_outgoing *packets,
                                  size_t count)
{
    if (to == link->destinations.each || count >= MANY_PACKETS || to->reach != PGM_REACH_OPEN)
        pgm_destinations_review(&link->destinations, link->ip.writer.fd, link->ip.family);
    if (to->reach == PGM_REACH_OPEN)
        return send_to(link, to, packets, count);
    if (link->destinations.are_awaited) {
        errno = ENOBUFS;
        return 0;
    }
    if (to->reach == PGM_REACH_PROBE_DUE && send_to(link, to, packets, 1) == 1)
        to->reach = PGM_REACH_PROBED;
    link->ip.stats->send_errors++;
    return count;
}

typedef struct round_outcome {
    size_t reached; /* the most that any destination took */
    int reason;     /* why that one took no more */
    bool is_blocked;
} round_outcome;

/* Gives each destination what it is owed of these packets, until the socket is full. */
static round_outcome go_round(unicast_link *link, const pgm_outgoing *packets, size_t count)
{
    round_outcome outcome = { .reason = EHOSTUNREACH };
    for (size_t i = 0; i < link->destinations.count && !outcome.is_blocked; i++) {
        pgm_route *to = &link->destinations.each[(link->first + i) % link->destinations.count];
        if (to->owed == 0)
            continue;
        to->owed -= send_to_destination(link, to, &packets[count - to->owed], to->owed);
        outcome.is_blocked = to->owed > 0 && is_passing(errno);
        if (outcome.is_blocked || (to->owed > 0 && count - to->owed >= outcome.reached))
            outcome.reason = errno;
        if (to->owed > 0 && errno == EMSGSIZE)
            warn_of_mtu(link, &to->peer);
        outcome.reached = MAX(outcome.reached, count - to->owed);
        if (!outcome.is_blocked)
            to->owed = 0;
    }
    return outcome;
}

/* Without memory the other destinations lose these packets, and ask for them. */
static void keep_round(unicast_link *link, const pgm_outgoing *packets, size_t count)
{
    kept_round *kept = &link->unfinished;
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += packets[i].length;
    free(kept->bytes);
    uint8_t *next = kept->bytes = malloc(size + 1);
    for (kept->count = 0; next && kept->count < count; kept->count++) {
        pgm_outgoing *copy = &kept->packets[kept->count];
        *copy = packets[kept->count];
        copy->bytes = memcpy(next, copy->bytes, copy->length);
        next += copy->length;
    }
    link->ip.public.owes_copies = kept->count > 0;
}

static bool pay(pgm_link *self)
{
    unicast_link *link = (unicast_link *)self;
    const round_outcome outcome = go_round(link, link->unfinished.packets, link->unfinished.count);
    self->owes_copies = outcome.is_blocked;
    errno = outcome.reason;
    return !outcome.is_blocked;
}

/* Starting a round again would favour the first destinations, and might never reach the last. */
static size_t fan_out(unicast_link *link, const pgm_outgoing *packets, size_t count)
{
    if (link->ip.public.owes_copies && !pay(&link->ip.public))
        return 0;
    if (link->destinations.count <= 1) {
        errno = 0;
        return link->destinations.count ? send_to(link, link->destinations.each, packets, count)
                                        : count;
    }
    count = MIN(count, FAN_OUT_PACKETS);
    for (size_t i = 0; i < link->destinations.count; i++)
        link->destinations.each[i].owed = count;
    link->first = pgm_fan_out_first(&link->turn, link->destinations.count, packets);
    round_outcome outcome = go_round(link, packets, count);
    if (outcome.is_blocked && outcome.reached > 0) {
        keep_round(link, packets, count);
        outcome.reached = count;
    }
    errno = outcome.reached == count ? 0 : outcome.reason;
    return outcome.reached;
}

static size_t send_to_destinations(unicast_link *link, const pgm_outgoing *packets, size_t count)
{
    size_t done = 0;
    do {
        done += fan_out(link, &packets[done], count - done);
    } while (done < count && errno == 0);
    return done;
}

static size_t send_packets(pgm_link *self, const pgm_outgoing *packets, size_t count)
{
    unicast_link *link = (unicast_link *)self;
    if (!packets->to)
        return send_to_destinations(link, packets, count);
    if (pgm_addr_is_multicast(packets->to))
        return count;
    const pgm_route route = pgm_route_to(&link->destinations, packets->to);
    return send_to(link, &route, packets, count);
}

static bool set_destinations(pgm_link *self, const pgm_addr *destinations, size_t count)
{
    unicast_link *link = (unicast_link *)self;
    return pgm_destinations_set(&link->destinations, destinations, count);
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
        pgm_destinations_note(&link->destinations, datagram);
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
    free(link->unfinished.bytes);
    pgm_destinations_free(&link->destinations);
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
