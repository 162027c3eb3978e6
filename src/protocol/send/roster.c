#include "protocol/send/roster.h"

#include <stdlib.h>

#define CROWD_MEMORY (10 * PGM_SECOND)

/* A crybaby asks for at least a tenth of the stream, and for four times what the others do. */
enum { CRYBABY_MIN_REQUESTS = 32, CRYBABY_STREAM_SHARE = 10, CRYBABY_FACTOR = 4 };
enum { FORGET_ATTEMPTS = 8, FIRST_QUEUE = 16 };

bool pgm_roster_init(pgm_roster *roster, pgm_context *context)
{
    *roster = (pgm_roster){ .context = context, .others.who.stats = &roster->others_stats };
    pgm_chain_init(&roster->by_use);
    pgm_chain_init(&roster->crowd);
    pgm_chain_init(&roster->turns);
    pgm_chain_init(&roster->resting);
    return pgm_hash_index_init(&roster->index, context->config->max_receivers);
}

void pgm_roster_free(pgm_roster *roster)
{
    for (pgm_node *link = pgm_chain_first(&roster->by_use); link;) {
        pgm_member *member = PGM_OWNER(link, pgm_member, by_use);
        link = pgm_chain_after(&roster->by_use, link);
        free(member->requests);
        free(member);
    }
    free(roster->others.requests);
    pgm_hash_index_free(&roster->index);
}

static void leave_crowd(pgm_roster *roster, pgm_member *member)
{
    roster->crowd_size -= pgm_node_is_chained(&member->in_crowd);
    pgm_node_remove(&member->in_crowd);
    member->who.stats->flags &= ~(uint32_t)PGM_RECEIVER_CRYBABY;
}

static bool forget_one(pgm_roster *roster)
{
    for (int attempt = 0; attempt < FORGET_ATTEMPTS && roster->count > 0; attempt++) {
        pgm_member *member = PGM_OWNER(roster->by_use.next, pgm_member, by_use);
        if (member->count > 0 || pgm_node_is_chained(&member->in_flow) ||
            member->who.stats->flags & PGM_RECEIVER_ACKER) {
            pgm_chain_append(&roster->by_use, &member->by_use);
            continue;
        }
        leave_crowd(roster, member);
        pgm_node_remove(&member->by_use);
        pgm_node_remove(&member->in_flight);
        pgm_hash_index_remove(&roster->index, &member->hashed);
        pgm_stats_remove_receiver(roster->context->store, member->who.stats);
        free(member->requests);
        free(member);
        roster->count--;
        return true;
    }
    return false;
}

static void set_address(pgm_member *member, const pgm_addr *address)
{
    member->who.address = *address;
    pgm_addr_format(address, member->who.stats->address, sizeof member->who.stats->address);
}

static pgm_member *add_member(pgm_roster *roster, const pgm_addr *from, uint32_t id, uint64_t hash)
{
    if (roster->count >= roster->context->config->max_receivers && !forget_one(roster))
        return NULL;
    pgm_member *member = calloc(1, sizeof *member);
    if (!member || !(member->who.stats = pgm_stats_add_receiver(roster->context->store))) {
        free(member);
        return NULL;
    }
    set_address(member, from);
    member->id = member->who.stats->id = id;
    member->who.serial = roster->last_serial = (uint16_t)(roster->last_serial % UINT16_MAX + 1);
    pgm_hash_index_add(&roster->index, &member->hashed, hash);
    roster->count++;
    return member;
}

static uint32_t id_of(const pgm_packet *packet)
{
    return packet->has & PGM_HAS_RECEIVER ? packet->receiver.id : 0;
}

/* One with an id may speak from any of its paths. */
static uint64_t hash_of(const pgm_roster *roster, uint32_t id, const pgm_addr *from)
{
    const uint64_t secret = roster->context->secret;
    return id ? pgm_keyed_hash(secret, &id, sizeof id)
              : pgm_keyed_hash(secret, from->bytes, sizeof from->bytes);
}

pgm_member *pgm_roster_find(pgm_roster *roster, const pgm_packet *packet, const pgm_addr *from)
{
    const uint32_t id = id_of(packet);
    const uint64_t hash = hash_of(roster, id, from);
    for (pgm_hashed *entry = NULL; (entry = pgm_hash_index_find(&roster->index, hash, entry));) {
        pgm_member *candidate = PGM_OWNER(entry, pgm_member, hashed);
        if (candidate->id == id && (id || pgm_addr_same_host(&candidate->who.address, from)))
            return candidate;
    }
    return NULL;
}

pgm_member *pgm_roster_meet(pgm_roster *roster, const pgm_packet *packet, const pgm_addr *from)
{
    const uint32_t id = id_of(packet);
    pgm_member *member = pgm_roster_find(roster, packet, from);
    if (!member && !(member = add_member(roster, from, id, hash_of(roster, id, from))))
        return &roster->others;
    /* With two paths it has two addresses, and the first stands for both. */
    if (roster->context->path_count == 1 && !pgm_addr_same_host(&member->who.address, from))
        set_address(member, from);
    pgm_chain_append(&roster->by_use, &member->by_use);
    member->heard_at = roster->context->now;
    if (id && packet->receiver.round_trip_us)
        member->who.stats->round_trip_us = packet->receiver.round_trip_us;
    return member;
}

static uint64_t fade_and_add(pgm_fading *count, uint64_t more, uint64_t now)
{
    const uint64_t halvings = now / PGM_SECOND - count->since;
    count->value = (halvings < 64 ? count->value >> halvings : 0) + more;
    count->since = now / PGM_SECOND;
    return count->value;
}

void pgm_roster_note_data(pgm_roster *roster, size_t packets)
{
    fade_and_add(&roster->sent, packets, roster->context->now);
}

bool pgm_roster_note_nak(pgm_roster *roster, pgm_member *member, unsigned requests,
                         bool is_for_history)
{
    const uint64_t now = roster->context->now;
    member->who.stats->naks++;
    member->who.stats->repair_requests += requests;
    member->asked_at = now;
    roster->crowd_size += !pgm_node_is_chained(&member->in_crowd);
    pgm_chain_append(&roster->crowd, &member->in_crowd);

    /* A late receiver asks for much, with no fault on its path. */
    if (is_for_history)
        return false;
    const uint64_t own = fade_and_add(&member->asked, requests, now);
    const uint64_t all = fade_and_add(&roster->asked, requests, now);
    const uint64_t usual = (all - pgm_min(own, all)) / pgm_max(roster->crowd_size - 1, 1);
    const uint64_t bar =
        pgm_max(fade_and_add(&roster->sent, 0, now) / CRYBABY_STREAM_SHARE, usual * CRYBABY_FACTOR);
    if (own < bar / 2)
        member->who.stats->flags &= ~(uint32_t)PGM_RECEIVER_CRYBABY;
    return own >= pgm_max(bar, CRYBABY_MIN_REQUESTS);
}

uint32_t pgm_roster_crowd(pgm_roster *roster)
{
    for (pgm_node *link; (link = pgm_chain_first(&roster->crowd));) {
        pgm_member *member = PGM_OWNER(link, pgm_member, in_crowd);
        if (member->asked_at + CROWD_MEMORY > roster->context->now)
            break;
        leave_crowd(roster, member);
    }
    return roster->crowd_size;
}

static bool grow_queue(pgm_member *member)
{
    const uint32_t capacity = member->capacity ? 2 * member->capacity : FIRST_QUEUE;
    pgm_request *requests =
        capacity <= PGM_MAX_QUEUED_REQUESTS ? malloc(capacity * sizeof *requests) : NULL;
    if (!requests)
        return false;
    for (uint32_t i = 0; i < member->count; i++)
        requests[i] = member->requests[(member->first + i) & (member->capacity - 1)];
    free(member->requests);
    member->requests = requests;
    member->capacity = capacity;
    member->first = 0;
    return true;
}

bool pgm_roster_enqueue(pgm_roster *roster, pgm_member *member, pgm_request request)
{
    if (member->count == member->capacity && !grow_queue(member))
        return false;
    member->requests[(member->first + member->count++) & (member->capacity - 1)] = request;
    member->who.stats->repairs_queued = member->count;
    roster->context->stats->repairs_queued++;
    if (member->count == 1)
        pgm_chain_append(&roster->turns, &member->in_turn);
    return true;
}

void pgm_roster_rest(pgm_roster *roster, pgm_member *member, uint64_t until)
{
    roster->wake_at = pgm_chain_first(&roster->resting) ? pgm_min(roster->wake_at, until) : until;
    member->rests_until = until;
    pgm_chain_append(&roster->resting, &member->in_turn);
}

void pgm_roster_wake(pgm_roster *roster, pgm_member *member)
{
    if (member->rests_until)
        pgm_chain_append(&roster->turns, &member->in_turn);
    member->rests_until = 0;
}

static void wake_rested(pgm_roster *roster, uint64_t now)
{
    roster->wake_at = PGM_NEVER;
    for (pgm_node *link = pgm_chain_first(&roster->resting); link;) {
        pgm_member *member = PGM_OWNER(link, pgm_member, in_turn);
        link = pgm_chain_after(&roster->resting, link);
        if (member->rests_until <= now)
            pgm_roster_wake(roster, member);
        else
            roster->wake_at = pgm_min(roster->wake_at, member->rests_until);
    }
}

pgm_member *pgm_roster_turn(pgm_roster *roster)
{
    if (roster->context->now >= roster->wake_at)
        wake_rested(roster, roster->context->now);
    return PGM_OWNER(pgm_chain_first(&roster->turns), pgm_member, in_turn);
}

pgm_request pgm_roster_dequeue(pgm_roster *roster, pgm_member *member)
{
    const pgm_request request = pgm_roster_peek(member);
    member->first++;
    member->urgent -= member->urgent > 0;
    member->who.stats->repairs_queued = --member->count;
    roster->context->stats->repairs_queued--;
    if (member->count > 0)
        pgm_chain_append(&roster->turns, &member->in_turn);
    else
        pgm_node_remove(&member->in_turn);
    return request;
}

void pgm_roster_drop_requests(pgm_roster *roster)
{
    wake_rested(roster, PGM_NEVER);
    for (pgm_member *member; (member = pgm_roster_turn(roster));)
        pgm_roster_dequeue(roster, member);
}
