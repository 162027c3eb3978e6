#include "protocol/send/repair.h"

#include "protocol/send/retention.h"
#include "protocol/send/source.h"

#define DEFAULT_HOLDOFF PGM_MS
#define ABSENCE PGM_SECOND
#define MAX_HOLDOFF (200 * PGM_MS)

/* This many duplicate requests, at eight or more for each repair, are news worth an early SPM. */
enum { IMPLOSION_REQUESTS = 32, IMPLOSION_RATIO = 8 };

enum { MOSTLY_SOUND_PERCENT = 10, SHORT_QUEUE = 8 };

/* A request that comes within a round trip of the repair crossed it on the way. */
static bool is_held_off(const pgm_source *source, const pgm_member *member,
                        const pgm_tx_packet *packet, uint64_t repaired_at)
{
    uint64_t holdoff = source->context->config->holdoff;
    if (holdoff == 0) {
        const uint64_t round_trip = member->who.stats->round_trip_us;
        holdoff =
            round_trip ? round_trip : pgm_max(source->repairs.round_trip.smoothed, DEFAULT_HOLDOFF);
        /* Whoever asks twice has already waited for a round trip. */
        holdoff = pgm_min(holdoff, MAX_HOLDOFF) / (packet->asked_by == member->who.serial ? 2 : 1);
    }
    holdoff = pgm_max(holdoff, source->repairs.crossing);
    return repaired_at && source->context->now < pgm_later(repaired_at, holdoff);
}

/* Receivers widen their back-off by how often they echo each other. One that repeats itself is not
 * counted, or it could slow everyone down; nor is one that asks too long after the last repair for
 * any back-off to have spared it. */
static void note_asker(pgm_source *source, const pgm_member *member, pgm_tx_packet *packet)
{
    const uint64_t repaired_at = pgm_max(packet->repaired_at, packet->parity_at);
    const uint64_t recently = pgm_max(source->reach.longest, DEFAULT_HOLDOFF);
    const bool is_fresh_need = !packet->is_wanted && packet->parity_wanted == 0 &&
                               source->context->now > repaired_at + recently;
    if (packet->asked_by == 0 || (is_fresh_need && packet->asked_by != member->who.serial))
        source->repairs.first_requests++;
    else if (packet->asked_by != member->who.serial)
        source->repairs.echoed_requests++;
    packet->asked_by = member->who.serial;
}

static bool enqueue(pgm_source *source, pgm_member *member, uint64_t sqn, bool is_parity)
{
    if (pgm_roster_enqueue(&source->roster, member, (pgm_request){ (uint32_t)sqn, is_parity })) {
        pgm_rations_note_request(source, member, sqn);
        return true;
    }
    source->context->stats->requests_refused++;
    member->who.stats->requests_refused++;
    return false;
}

/* These two return whether to confirm the request. */
static bool request_packet(pgm_source *source, pgm_member *member, uint64_t sqn,
                           pgm_tx_packet *packet)
{
    const bool is_recent = is_held_off(source, member, packet, packet->repaired_at);
    const bool is_served =
        !packet->is_wanted &&
        ((is_recent && pgm_routing_has_reached(&source->audience, member, packet)) ||
         pgm_rations_are_spent(source, member, packet));
    if (!is_served)
        pgm_routing_add(&source->audience, member, packet, is_recent);
    note_asker(source, member, packet);
    if (is_served || packet->is_wanted)
        source->context->stats->requests_duplicate++;
    /* A repair that waits in a long queue joins a short one too; the first to reach it sends it. */
    const bool is_rationed = pgm_rations_are_short(source, member);
    if (!is_served && (!packet->is_wanted || (packet->waits_on_rations && !is_rationed) ||
                       member->count < packet->queue_depth / 2U)) {
        const uint16_t depth = (uint16_t)member->count;
        if (enqueue(source, member, sqn, false)) {
            packet->queue_depth = depth;
            packet->waits_on_rations =
                is_rationed && (packet->waits_on_rations || !packet->is_wanted);
            packet->is_wanted = true;
        }
    }
    /* A confirmation would keep others from asking, for a repair that may be long in coming. */
    return packet->is_wanted && !(packet->waits_on_rations && member->reception.lossy_since);
}

static bool request_parity(pgm_source *source, pgm_member *member, uint64_t group, unsigned count,
                           pgm_tx_packet *first)
{
    const bool is_recent = is_held_off(source, member, first, first->parity_at);
    if (!is_recent || !pgm_routing_has_reached(&source->audience, member, first))
        first->parity_recent = 0;
    if (count > first->parity_recent)
        pgm_routing_add(&source->audience, member, first, is_recent);
    note_asker(source, member, first);
    const unsigned needed = count - (unsigned)pgm_min(first->parity_recent, count);
    const unsigned shared = (unsigned)pgm_min(first->parity_wanted, needed);
    if (needed == shared)
        source->context->stats->requests_duplicate++;
    for (unsigned i = member->count == 0 ? 0 : shared; i < needed; i++) {
        if (!enqueue(source, member, group, true))
            return false;
        first->parity_wanted = (uint8_t)pgm_max(first->parity_wanted, i + 1);
    }
    return needed > 0;
}

/* Returns how many packets it asks for. */
static unsigned take_request(pgm_source *source, pgm_member *member, const pgm_packet *nak,
                             uint32_t requested)
{
    const bool is_parity = nak->flags & PGM_OPT_PARITY;
    const uint32_t span = is_parity ? source->context->config->fec_group : 1;
    const unsigned count = (requested & (span - 1)) + 1;
    const uint64_t sqn = pgm_sqn_unwrap(requested & ~(span - 1), source->sent_end);
    pgm_tx_packet *packet = sqn + span <= source->sent_end ? pgm_txw_get(&source->txw, sqn) : NULL;
    if (packet && pgm_rations_refuse(source, member, packet)) {
        source->context->stats->requests_refused += count;
        member->who.stats->requests_refused += count;
        return count;
    }
    if (!packet) {
        source->context->stats->requests_out_of_window += count;
        member->who.stats->requests_late += count;
        pgm_spm_request(source); /* its trail says that there is no use in asking */
    }
    const pgm_recipients asker = pgm_recipients_of_ncf(&source->audience, member);
    if (!packet || (is_parity ? request_parity(source, member, sqn, count, packet)
                              : request_packet(source, member, sqn, packet)))
        pgm_ncfs_add(&source->repairs.ncfs, source->context, nak, requested, &asker);
    /* Requests for what is gone must not keep a closing source waiting. */
    if (packet)
        source->repairs.needed_at = source->context->now;
    return count;
}

/* A receiver whose NAKs get lost sends each twice, which says nothing of what it misses. */
static bool is_twin(pgm_member *member, const pgm_packet *nak)
{
    const uint64_t former = member->last_nak;
    member->last_nak = nak->has & PGM_HAS_ECHO ? (uint64_t)nak->sqn << 32 | nak->echo.clock_us : 0;
    return former != 0 && former == member->last_nak && member->id != 0;
}

void pgm_repair_take_nak(pgm_source *source, pgm_member *member, const pgm_packet *nak)
{
    pgm_context *context = source->context;
    if (nak->flags & PGM_OPT_PARITY && !pgm_parity_policy_serves(source)) {
        if (source->parity.was_on_demand)
            pgm_spm_request(source); /* the receiver has missed the end of the offer */
        else
            context->stats->dropped_malformed++;
        return;
    }
    context->stats->naks_received++;
    if (source->is_aborted || is_twin(member, nak))
        return;
    if (context->config->txw_age)
        pgm_source_trim(source);
    if (nak->has & PGM_HAS_RECEIVER && nak->receiver.round_trip_us)
        pgm_round_trip_add(&source->repairs.round_trip,
                           pgm_min(nak->receiver.round_trip_us, MAX_HOLDOFF));

    source->repairs.crossing = pgm_reach_crossing(source, &member->reception, nak);
    unsigned requests = take_request(source, member, nak, nak->sqn);
    for (unsigned i = 0; nak->has & PGM_HAS_NAK_LIST && i < nak->list_length; i++)
        requests += take_request(source, member, nak, nak->list[i]);
    context->stats->repair_requests += requests;
    pgm_parity_policy_note_requests(source, member, requests);
    if (context->now >= member->asked_at + ABSENCE)
        pgm_ending_note_return(source);
    if (member->who.stats->naks == 0)
        member->history_end = source->sent_end;
    if (pgm_roster_note_nak(&source->roster, member, requests,
                            pgm_sqn_unwrap(nak->sqn, source->sent_end) < member->history_end))
        pgm_inquiry_suspect(source, member->who.stats);

    if (source->roster.crowd_size > 2 * pgm_max(source->spm.crowd, 1) ||
        (source->repairs.first_requests > 0 &&
         source->repairs.echoed_requests >=
             pgm_max(IMPLOSION_REQUESTS,
                     (uint64_t)IMPLOSION_RATIO * source->repairs.first_requests)))
        pgm_spm_request(source);
}

uint64_t pgm_repair_wait(const pgm_source *source)
{
    const uint64_t now = source->context->now;
    const uint64_t turn_at = pgm_roster_turn_at(&source->roster);
    if (turn_at)
        return turn_at;
    if (pgm_spread_is_unfinished(&source->spread) && now < source->spread.holds_repairs_until)
        return source->spread.holds_repairs_until;
    return pgm_max(
        pgm_max(pgm_bucket_wait(&source->repair_rate, now),
                pgm_bucket_wait(&source->total_rate, now)),
        pgm_max(pgm_pace_repair_wait(&source->pace, now),
                source->congestion ? pgm_bucket_wait(&source->congestion->repairs, now) : 0));
}

/* On a long path that is mostly sound, a second repair goes twice to spare a third round trip. */
static unsigned copies_of(const pgm_source *source, const pgm_member *member,
                          const pgm_tx_packet *packet)
{
    const struct pgm_receiver_stats *asker = member->who.stats;
    const bool is_worth_two = packet->repairs == 2 && asker->round_trip_us >= PGM_LONG_TRIP &&
                              asker->loss_percent < MOSTLY_SOUND_PERCENT &&
                              packet->queue_depth < SHORT_QUEUE && !source->congestion &&
                              source->roster.crowd_size <= 2 &&
                              pgm_repair_interval(source) < asker->round_trip_us / 16;
    return is_worth_two && source->repairs.staged_count + 2 <= PGM_MAX_STAGED_REPAIRS ? 2 : 1;
}

/* Returns the size of the repair, IP header included, or 0 if there is nothing to send. */
static size_t stage(pgm_source *source, const pgm_member *member, pgm_request request)
{
    const pgm_context *context = source->context;
    const uint64_t sqn = pgm_sqn_unwrap(request.sqn, source->sent_end);
    pgm_tx_packet *packet = pgm_txw_get(&source->txw, sqn);
    if (!packet || !(request.is_parity ? packet->parity_wanted > 0 : packet->is_wanted))
        return 0;
    if (request.is_parity)
        packet->parity_wanted--;
    else
        packet->is_wanted = false;
    if (pgm_rations_refuse(source, member, packet))
        return 0;
    if (!request.is_parity) {
        packet->repaired_at = context->now;
        packet->repairs = (uint8_t)pgm_min(packet->repairs + 1U, UINT8_MAX);
        const unsigned copies = copies_of(source, member, packet);
        for (unsigned i = 0; i < copies; i++)
            source->repairs.staged[source->repairs.staged_count++] =
                (pgm_staged_repair){ .sqn = sqn };
        size_t options = source->marks_data ? 2 * PGM_OPTION_HEAD : 0;
        if (packet->fragment.total)
            options = (size_t)packet->pad_length + PGM_OPTION_HEAD + PGM_FRAGMENT_OPTION;
        if (context->config->send_timestamps)
            options += PGM_STAMP_OPTION;
        uint8_t facts = 0;
        if (packet->has_facts && pgm_tx_facts(source, packet, &facts))
            options += PGM_FACTS_HEAD + (size_t)facts;
        if (source->pace.rate)
            options += (options ? 0U : PGM_OPTION_HEAD) +
                       source->congestion->controller->option_size(context);
        return copies * (context->ip_overhead + PGM_DATA_HEADER_SIZE + options + packet->length);
    }
    pgm_parity *parity = pgm_parity_for_repair(source, sqn);
    if (!parity && source->parity.is_automatic) {
        pgm_parity_policy_pass_over(source, sqn + context->config->fec_group);
        pgm_spm_request(source);
    }
    if (!parity)
        return 0;
    packet->parity_recent = (uint8_t)pgm_min(packet->parity_recent + 1U, UINT8_MAX);
    packet->parity_at = context->now;
    source->repairs.staged[source->repairs.staged_count++] =
        (pgm_staged_repair){ .sqn = sqn, .parity = parity };
    return context->ip_overhead + parity->length;
}

void pgm_repair_stage(pgm_source *source)
{
    const uint64_t now = source->context->now;
    while (source->repairs.staged_count < PGM_MAX_STAGED_REPAIRS && pgm_repair_wait(source) == 0) {
        pgm_member *member = pgm_roster_turn(&source->roster);
        if (!member)
            break;
        const uint64_t rest = pgm_rations_wait(source, member);
        if (rest) {
            pgm_roster_rest(&source->roster, member, rest);
            continue;
        }
        const pgm_request request = pgm_roster_dequeue(&source->roster, member);
        const size_t bytes = stage(source, member, request);
        if (bytes == 0)
            continue;
        const uint64_t sqn = pgm_sqn_unwrap(request.sqn, source->sent_end);
        pgm_rations_charge(source, member, pgm_txw_get(&source->txw, sqn)->length, bytes);
        source->repairs.staged[source->repairs.staged_count - 1].needed_by =
            pgm_audience_place_of(&source->audience, &member->who.address);
        source->repairs.staged[source->repairs.staged_count - 1].recipients =
            pgm_recipients_of_repair(&source->audience, member, pgm_txw_get(&source->txw, sqn));
        pgm_reach_note_repair(source);
        member->who.stats->repairs_sent++;
        source->repairs.needed_at = now;
        pgm_bucket_charge(&source->repair_rate, bytes, now);
        pgm_bucket_charge(&source->total_rate, bytes, now);
        pgm_pace_charge(&source->pace, bytes, now);
        if (source->congestion)
            pgm_bucket_charge(&source->congestion->repairs, 1, now);
    }
}
