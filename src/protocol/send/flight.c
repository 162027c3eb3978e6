#include "protocol/send/flight.h"

#include "protocol/send/source.h"

#define FIRST_WORD_WAIT PGM_SECOND
#define SHORTEST_PATIENCE PGM_SECOND
#define LONGEST_PATIENCE (15 * PGM_SECOND) /* a full packet takes 12 s at 1 kbit/s */
#define QUEUE_MEMORY (2 * PGM_SECOND)
#define SHORTEST_PROBE (10 * PGM_MS)

/* A round trip takes in the time of an SPM on the slowest link, and a packet is so many SPMs. */
enum { TRIPS_OF_PATIENCE = 16 };

void pgm_flight_init(pgm_flight *flight, const pgm_config *config)
{
    *flight = (pgm_flight){ .end = PGM_FIRST_FLIGHT };
    pgm_chain_init(&flight->members);
    pgm_bucket_set_rate(&flight->floor, config->min_rate);
}

static bool is_limited(const pgm_member *member)
{
    return (pgm_node_is_chained(&member->in_flow) ||
            member->who.stats->flags & PGM_RECEIVER_ACKER) &&
           member->reception.has_report && !member->reception.lossy_since;
}

static uint64_t end_of(const pgm_member *member)
{
    return member->reception.passed + member->reception.flight;
}

void pgm_flight_hear(pgm_flight *flight, pgm_member *member, uint64_t now)
{
    const uint64_t queued = member->reception.trip - member->reception.empty_trip;
    if (queued >= flight->queued || member->who.serial == flight->queued_for ||
        now >= flight->queued_at + QUEUE_MEMORY) {
        flight->queued = queued;
        flight->queued_at = now;
        flight->queued_for = member->who.serial;
    }
    flight->silent_until = 1;
    if (!is_limited(member)) {
        pgm_node_remove(&member->in_flight);
        return;
    }
    pgm_chain_append(&flight->members, &member->in_flight);
    flight->end = pgm_min(flight->end, end_of(member));
}

static uint64_t committed(const pgm_source *source)
{
    const uint64_t all = source->tally + source->repairs.staged_count + pgm_source_unsent(source);
    return all - pgm_min(all, source->congestion->extra_flight);
}

/* If the rest of a flight was lost, only an SPM can tell the receiver so. A heartbeat would come
 * too soon, after every packet on a slow path. Returns when to schedule the next. */
static uint64_t probe(pgm_source *source, uint64_t since, uint64_t trip)
{
    const uint64_t now = source->context->now;
    const uint64_t pause =
        SHORTEST_PROBE + pgm_max(pgm_max(trip, (now - since) / 2), pgm_spm_interval(source));
    source->spm.reply_at = pgm_min(source->spm.reply_at, now + pause);
    source->spm.heartbeat_at = pgm_max(source->spm.heartbeat_at, source->spm.reply_at);
    return pgm_max(source->spm.reply_at, now + SHORTEST_PROBE);
}

/* A receiver that nothing reaches is no measure of any path; flow control deals with it. */
uint64_t pgm_flight_wait_for(pgm_source *source, pgm_member *member)
{
    pgm_reception *reception = &member->reception;
    const uint64_t now = source->context->now;
    if (!is_limited(member) || committed(source) < end_of(member))
        return 0;
    /* Those that fell silent together are waited for together, and not one after another. */
    if (reception->stuck_since == 0)
        reception->stuck_since =
            member->heard_at < source->flight.in_vain_since ? source->flight.in_vain_since : now;
    const uint64_t limit =
        reception->stuck_since +
        pgm_min(SHORTEST_PATIENCE + TRIPS_OF_PATIENCE * reception->shortest_trip, LONGEST_PATIENCE);
    if (now >= limit) {
        source->flight.in_vain_since =
            pgm_max(source->flight.in_vain_since, reception->stuck_since);
        return 0;
    }
    reception->was_flight_full = true;
    return pgm_min(limit, probe(source, reception->stuck_since, reception->trip));
}

static uint64_t review(pgm_source *source)
{
    pgm_flight *flight = &source->flight;
    const pgm_node *members = &flight->members;
    const uint64_t now = source->context->now;
    if (flight->silent_until == 0)
        flight->silent_until = now + FIRST_WORD_WAIT;
    if (now < flight->silent_until)
        return pgm_min(flight->silent_until,
                       probe(source, flight->silent_until - FIRST_WORD_WAIT, 0));
    uint64_t end = UINT64_MAX;
    for (pgm_node *link = pgm_chain_first(members); link; link = pgm_chain_after(members, link)) {
        pgm_member *member = PGM_OWNER(link, pgm_member, in_flight);
        const uint64_t wait = pgm_flight_wait_for(source, member);
        if (wait)
            return wait;
        if (is_limited(member) && committed(source) < end_of(member))
            end = pgm_min(end, end_of(member));
    }
    flight->end = end;
    return 0;
}

uint64_t pgm_flight_wait(pgm_source *source)
{
    const uint64_t wait = committed(source) < source->flight.end ? 0 : review(source);
    return wait && source->context->config->min_rate
               ? pgm_min(wait, pgm_bucket_wait(&source->flight.floor, source->context->now))
               : wait;
}
