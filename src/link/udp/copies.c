#include "link/udp/copies.h"

#include "base/fan_out.h"
#include "base/log.h"

#include <glib.h>
#include <stdlib.h>

/* This many for each of several dead hosts could fill the socket within one round. */
enum { MANY_PACKETS = 8 };

static bool is_passing(int reason)
{
    const pgm_send_result result = pgm_send_result_of(reason);
    return result == PGM_SEND_FULL || result == PGM_SEND_NO_BUFFER;
}

/* Each of these returns how many packets are dealt with; if that is not all, errno says why. */

static size_t send_to(pgm_copies *copies, const pgm_destination *route, const pgm_outgoing *packets,
                      size_t count)
{
    pgm_target target = { .address = route->peer, .local = route->local };
    if (target.local.family == AF_UNSPEC)
        target.local = copies->usual_local;
    if (target.address.port == 0)
        target.address.port = (uint16_t)copies->ip->config->multicast_port;
    if (!copies->ip->has_ports)
        target.address.port = 0;
    if (target.address.scope == 0)
        target.address.scope = copies->ip->public.interface;
    const size_t sent = pgm_writer_send(copies->writer, &target, packets, count);
    if (sent == count || target.local.family == AF_UNSPEC ||
        pgm_send_result_of(errno) != PGM_SEND_LINK_DOWN)
        return sent;
    /* This host may no longer have the address that the peer wrote to. */
    target.local.family = AF_UNSPEC;
    return sent + pgm_writer_send(copies->writer, &target, packets + sent, count - sent);
}

static void warn_of_mtu(pgm_copies *copies, const pgm_addr *destination)
{
    char text[PGM_ADDRESS_STRLEN];
    if (!copies->has_warned_of_mtu)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "the path to %s refuses packets of mtu=%u; set a smaller mtu",
                pgm_addr_format(destination, text, sizeof text), copies->ip->config->mtu);
    copies->has_warned_of_mtu = true;
}

static size_t send_to_destination(pgm_copies *copies, pgm_destination *to,
                                  const pgm_outgoing *packets, size_t count)
{
    if (to == copies->destinations.each || count >= MANY_PACKETS || to->reach != PGM_REACH_OPEN)
        pgm_destinations_review(&copies->destinations, copies->writer->fd, copies->ip->family);
    if (to->reach == PGM_REACH_OPEN)
        return send_to(copies, to, packets, count);
    if (copies->destinations.are_awaited) {
        errno = ENOBUFS;
        return 0;
    }
    if (to->reach == PGM_REACH_PROBE_DUE && send_to(copies, to, packets, 1) == 1)
        to->reach = PGM_REACH_PROBED;
    copies->ip->stats->send_errors++;
    return count;
}

typedef struct round_outcome {
    size_t reached; /* the most that any destination took */
    int reason;     /* why that one took no more */
    bool is_blocked;
} round_outcome;

/* Gives each destination what it is owed of these packets, until the socket is full. */
static round_outcome go_round(pgm_copies *copies, const pgm_outgoing *packets, size_t count)
{
    round_outcome outcome = { .reason = EHOSTUNREACH };
    for (size_t i = 0; i < copies->destinations.count && !outcome.is_blocked; i++) {
        pgm_destination *to =
            &copies->destinations.each[(copies->first + i) % copies->destinations.count];
        if (to->owed == 0)
            continue;
        to->owed -= send_to_destination(copies, to, &packets[count - to->owed], to->owed);
        outcome.is_blocked = to->owed > 0 && is_passing(errno);
        if (outcome.is_blocked || (to->owed > 0 && count - to->owed >= outcome.reached))
            outcome.reason = errno;
        if (to->owed > 0 && errno == EMSGSIZE)
            warn_of_mtu(copies, &to->peer);
        outcome.reached = MAX(outcome.reached, count - to->owed);
        if (!outcome.is_blocked)
            to->owed = 0;
    }
    return outcome;
}

/* Without memory the other destinations lose these packets, and ask for them. */
static void keep_round(pgm_copies *copies, const pgm_outgoing *packets, size_t count)
{
    pgm_kept_round *kept = &copies->unfinished;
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
    copies->ip->public.owes_copies = kept->count > 0;
}

bool pgm_copies_pay(pgm_copies *copies)
{
    const round_outcome outcome =
        go_round(copies, copies->unfinished.packets, copies->unfinished.count);
    copies->ip->public.owes_copies = outcome.is_blocked;
    errno = outcome.reason;
    return !outcome.is_blocked;
}

static round_outcome begin_round(pgm_copies *copies, const pgm_outgoing *packets, size_t count)
{
    const size_t all = copies->destinations.count;
    const size_t served = pgm_fan_out_count(all, packets);
    copies->first = pgm_fan_out_first(&copies->turn, all, packets);
    for (size_t i = 0; i < all; i++)
        copies->destinations.each[(copies->first + i) % all].owed = i < served ? count : 0;
    round_outcome outcome = go_round(copies, packets, count);
    if (outcome.is_blocked)
        return outcome;
    /* A few destinations that cannot be reached are no sign that the link is down. */
    copies->failed_in_a_row = outcome.reached == count ? 0 : copies->failed_in_a_row + served;
    if (copies->failed_in_a_row < all)
        outcome.reached = count;
    return outcome;
}

void pgm_copies_follow(pgm_copies *copies, const pgm_outgoing *packets, size_t count)
{
    if (begin_round(copies, packets, count).is_blocked)
        keep_round(copies, packets, count);
}

/* Starting a round again would favour the first destinations, and might never reach the last. */
static size_t fan_out(pgm_copies *copies, const pgm_outgoing *packets, size_t count)
{
    if (copies->ip->public.owes_copies && !pgm_copies_pay(copies))
        return 0;
    if (copies->destinations.count <= 1) {
        errno = 0;
        return copies->destinations.count
                   ? send_to(copies, copies->destinations.each, packets, count)
                   : count;
    }
    count = MIN(count, PGM_FAN_OUT_PACKETS);
    round_outcome outcome = begin_round(copies, packets, count);
    if (outcome.is_blocked && outcome.reached > 0) {
        keep_round(copies, packets, count);
        outcome.reached = count;
    }
    errno = outcome.reached == count ? 0 : outcome.reason;
    return outcome.reached;
}

static size_t send_to_destinations(pgm_copies *copies, const pgm_outgoing *packets, size_t count)
{
    size_t done = 0;
    do {
        done += fan_out(copies, &packets[done], count - done);
    } while (done < count && errno == 0);
    return done;
}

size_t pgm_copies_send(pgm_copies *copies, const pgm_outgoing *packets, size_t count)
{
    if (!packets->to)
        return send_to_destinations(copies, packets, count);
    const pgm_destination route = pgm_destination_for(&copies->destinations, packets->to);
    return send_to(copies, &route, packets, count);
}

void pgm_copies_free(pgm_copies *copies)
{
    free(copies->unfinished.bytes);
    pgm_destinations_free(&copies->destinations);
}
