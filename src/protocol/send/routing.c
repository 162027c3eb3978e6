#include "protocol/send/routing.h"

#include <math.h>
#include <stdlib.h>

#define SHARE_MEMORY 100e3 /* bytes; about the stretch over which a receiver measures loss */

enum { LOG_SIZE = 4096 };

struct pgm_narrow_repair {
    pgm_recipients recipients;
    uint32_t tally;
    uint32_t sent_bytes;
    uint32_t bytes;
};

void pgm_routing_free(pgm_routing *routing)
{
    free(routing->log);
}

static bool is_guest(const pgm_member *member)
{
    return member->who.stats->flags & PGM_RECEIVER_UNICAST;
}

void pgm_routing_place(const pgm_audience *audience, pgm_member *member, const pgm_addr *from)
{
    member->who.stats->flags &= ~(uint32_t)PGM_RECEIVER_UNICAST;
    const bool is_over_ipc = from->family == AF_INET && from->scope != 0;
    if (pgm_has_guests(audience) && !is_over_ipc &&
        pgm_audience_find(audience, from, 0) < audience->count) {
        member->who.stats->flags |= PGM_RECEIVER_UNICAST;
        member->guest_address = *from;
    }
}

/* A member with no id may stand for several receivers. */
static bool is_sole_guest(const pgm_member *member, const pgm_tx_packet *packet)
{
    return packet->is_for_a_guest && packet->asked_by == member->who.serial && member->id;
}

bool pgm_routing_has_reached(const pgm_audience *audience, const pgm_member *member,
                             const pgm_tx_packet *packet)
{
    if (!pgm_has_guests(audience))
        return true;
    return is_guest(member) ? packet->is_for_all_guests || is_sole_guest(member, packet)
                            : packet->is_for_group;
}

void pgm_routing_add(const pgm_audience *audience, const pgm_member *member, pgm_tx_packet *packet,
                     bool is_shared)
{
    /* What two guests have lost, the others are likely to have lost too. */
    const bool has_other_guest =
        is_guest(member) && packet->is_for_a_guest && !is_sole_guest(member, packet);
    const bool is_waiting = packet->is_wanted || packet->parity_wanted > 0;
    if (!is_waiting)
        packet->is_for_group = packet->is_for_a_guest = packet->is_for_all_guests = false;
    packet->is_for_all_guests |= has_other_guest && (is_waiting || is_shared);
    packet->is_for_a_guest |= is_guest(member);
    packet->is_for_group |= !is_guest(member) || !pgm_has_guests(audience);
}

/* A source with no group reaches those whom it cannot place only by sending to all. */
static pgm_recipients one_kind(const pgm_audience *audience, uint8_t flag)
{
    return (pgm_recipients){ .flags = audience->context->config->unicast ? 0 : flag };
}

pgm_recipients pgm_recipients_of_ncf(const pgm_audience *audience, const pgm_member *asker)
{
    if (!pgm_has_guests(audience))
        return (pgm_recipients){ 0 };
    return is_guest(asker) ? (pgm_recipients){ .guest = asker->guest_address }
                           : one_kind(audience, PGM_OUT_GROUP_ONLY);
}

pgm_recipients pgm_recipients_of_repair(const pgm_audience *audience, const pgm_member *member,
                                        const pgm_tx_packet *packet)
{
    if (!pgm_has_guests(audience) || (packet->is_for_group && packet->is_for_a_guest))
        return (pgm_recipients){ 0 };
    if (packet->is_for_group)
        return one_kind(audience, PGM_OUT_GROUP_ONLY);
    return !packet->is_for_all_guests && is_guest(member) && is_sole_guest(member, packet)
               ? (pgm_recipients){ .guest = member->guest_address }
               : one_kind(audience, PGM_OUT_COPIES_ONLY);
}

/* Without memory, receivers seem to lose what they were spared. */
void pgm_routing_note_sent(pgm_routing *routing, const pgm_recipients *recipients, uint64_t tally,
                           uint64_t sent_bytes, size_t bytes)
{
    if (recipients->flags == 0 && recipients->guest.family == AF_UNSPEC)
        return;
    if (!routing->log && !(routing->log = malloc(LOG_SIZE * sizeof *routing->log)))
        return;
    routing->log[routing->logged++ % LOG_SIZE] =
        (struct pgm_narrow_repair){ *recipients, (uint32_t)tally, (uint32_t)sent_bytes,
                                    (uint32_t)bytes };
}

static bool was_spared(const pgm_member *member, const pgm_recipients *recipients)
{
    if (recipients->flags)
        return is_guest(member) == (recipients->flags == PGM_OUT_GROUP_ONLY);
    return !is_guest(member) ||
           !pgm_recipients_equal(recipients, &(pgm_recipients){ .guest = member->guest_address });
}

/* Goes through the log as far as the receiver has got, which it tells in packets or in bytes. What
 * the log has forgotten is taken to have been spared, as most is. */
static uint32_t catch_up(const pgm_routing *routing, const pgm_member *member, pgm_spared *spared,
                         uint32_t position, bool is_in_bytes)
{
    if (routing->logged - spared->seen > LOG_SIZE) {
        const uint64_t forgotten = routing->logged - LOG_SIZE - spared->seen;
        spared->seen += forgotten;
        spared->sum += (uint32_t)forgotten * (is_in_bytes ? routing->log->bytes : 1);
    }
    for (; spared->seen < routing->logged; spared->seen++) {
        const struct pgm_narrow_repair *repair = &routing->log[spared->seen % LOG_SIZE];
        if ((int32_t)(position - (is_in_bytes ? repair->sent_bytes : repair->tally)) <= 0)
            break;
        if (was_spared(member, &repair->recipients))
            spared->sum += is_in_bytes ? repair->bytes : 1;
    }
    return spared->sum;
}

static void credit_delivery(const pgm_routing *routing, pgm_member *member,
                            pgm_delivery_report *report)
{
    const uint32_t before = member->spared_bytes.sum;
    const uint32_t spared = catch_up(routing, member, &member->spared_bytes, report->sent, true);
    const uint32_t sent = report->sent - member->reported_bytes;
    if (sent <= INT32_MAX) {
        member->spared_share = (float)((member->spared_share * SHARE_MEMORY + (spared - before)) /
                                       (SHARE_MEMORY + sent));
    }
    member->reported_bytes = report->sent;
    report->arrived += spared;
    report->loss = (uint8_t)fmax(report->loss - 256.0 * member->spared_share, 0);
}

void pgm_routing_credit(const pgm_routing *routing, pgm_member *member, pgm_packet *report)
{
    if (report->has & PGM_HAS_INTAKE)
        report->intake.arrived +=
            catch_up(routing, member, &member->spared_packets, report->intake.passed, false);
    if (report->has & PGM_HAS_DELIVERY)
        credit_delivery(routing, member, &report->delivery);
}
