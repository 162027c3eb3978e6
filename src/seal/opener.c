/* The way in. Until a packet has opened, it changes only counters, the allowances and the keyring's
 * fixed table of derived keys. */
#include "seal/mismatch.h"
#include "seal/seal.h"
#include "wire/catch_up.h"

#include <stdlib.h>

typedef struct arrival {
    pgm_envelope envelope;
    pgm_incoming opened;
} arrival;

static uint64_t skew_ms(const pgm_seal *seal, const pgm_sealed *header)
{
    const int64_t skew = pgm_sealed_time_since(header->time_ms, pgm_seal_time_ms(seal->context));
    return (uint64_t)(skew < 0 ? -skew : skew);
}

static bool is_timely(const pgm_seal *seal, const pgm_sealed *header)
{
    return skew_ms(seal, header) <= seal->context->config->max_skew / PGM_MS;
}

/* A sender that we know needs no allowance for its next epoch, which nobody else can label. What a
 * receiver overhears of its neighbours must not use up what its sources need. */
static pgm_allowance *allowance_for(pgm_seal *seal, const arrival *packet,
                                    const pgm_sender_key *key, bool is_known)
{
    const pgm_sealed *header = &packet->envelope.header;
    if (is_known && pgm_epoch_of(header->mark.count) > key->epoch)
        return NULL;
    const bool is_overheard = header->is_upstream && pgm_addr_is_multicast(&packet->opened.to);
    return is_timely(seal, header) && !is_overheard ? &seal->timely : &seal->untimely;
}

static bool unseal(pgm_seal *seal, arrival *packet, pgm_sender_key *key, bool is_known)
{
    pgm_envelope *envelope = &packet->envelope;
    struct pgm_socket_stats *stats = seal->context->stats;
    envelope->allowance = allowance_for(seal, packet, key, is_known);
    const pgm_opening result = pgm_keyring_open(seal->ring, envelope, key, seal->opened);
    stats->key_derivations = pgm_keyring_derivations(seal->ring);
    if (result == PGM_WRONG_KEY)
        pgm_note_mismatch(seal->context, PGM_MISMATCH_KEY, &packet->opened.from);
    else if (result == PGM_FORGED)
        stats->dropped_forged++;
    else if (result == PGM_OVER_ALLOWANCE)
        stats->dropped_seal_limit++;
    return result == PGM_OPENED;
}

/* Towards a source */

static bool takes_knocks(const pgm_config *config)
{
    return config->can_send && config->max_subscribers > 0;
}

static bool has_part_in_catching_up(const pgm_context *context)
{
    return context->config->catches_up || context->config->part != PGM_PART_OWN ||
           context->stats->catch_up_port;
}

static pgm_addressee *find_addressee(pgm_seal *seal, const arrival *packet)
{
    const pgm_context *context = seal->context;
    const pgm_tsi_t *tsi = &packet->envelope.header.tsi;
    if (context->config->can_send && memcmp(tsi, &context->tsi, sizeof *tsi) == 0)
        return &seal->own;
    if (pgm_tsi_is_nobody(tsi) &&
        (takes_knocks(context->config) || has_part_in_catching_up(context)))
        return &seal->nobody;
    pgm_sealed_session *session =
        pgm_addr_is_multicast(&packet->opened.to) ? pgm_sessions_named(&seal->sessions, tsi) : NULL;
    return session ? &session->addressee : NULL;
}

/* To the source it is also an SPM request, from a receiver that it has yet to serve. A knock is
 * not, because it may be a recording. */
static void take_challenge(pgm_seal *seal, arrival *packet, bool is_knock)
{
    const pgm_context *context = seal->context;
    if (packet->opened.length < PGM_CHALLENGE_SIZE)
        return;
    pgm_answerer_take(&seal->answerer, seal->opened, &packet->opened, is_knock);
    if (is_knock)
        return;
    pgm_answerer_run(&seal->answerer);
    pgm_put_names(seal->opened, PGM_SPMR, &context->tsi, context->port);
    packet->opened.length = packet->opened.segment = PGM_COMMON_HEADER_SIZE;
    seal->take(seal->owner, &packet->opened, 0);
}

static void take_request(pgm_seal *seal, arrival *packet, const pgm_addressee *addressee)
{
    const uint8_t type = seal->opened[PGM_AT_TYPE];
    if (type == PGM_CHALLENGE && (addressee == &seal->own || addressee == &seal->nobody)) {
        if (addressee == &seal->own || takes_knocks(seal->context->config))
            take_challenge(seal, packet, addressee == &seal->nobody);
    } else if (pgm_catch_up_read(seal->opened, packet->opened.length, &(pgm_catch_up){ 0 })) {
        seal->take(seal->owner, &packet->opened, 0);
    } else if (!pgm_type_is_upstream(type) || addressee == &seal->nobody) {
        seal->context->stats->dropped_malformed++;
    } else {
        if (type == PGM_SPMR && seal->context->config->max_subscribers > 0)
            seal->subscribers[seal->subscribers_heard++ % PGM_RECENT_SUBSCRIBERS] =
                (struct pgm_recent_subscriber){
                    packet->opened.from,
                    pgm_personal_code(&seal->context->group, &packet->envelope.header.mark.salt)
                };
        seal->take(seal->owner, &packet->opened, 0);
    }
}

static void open_upstream(pgm_seal *seal, arrival *packet)
{
    pgm_envelope *envelope = &packet->envelope;
    struct pgm_socket_stats *stats = seal->context->stats;
    pgm_addressee *addressee = find_addressee(seal, packet);
    if (!addressee) {
        stats->dropped_foreign += !pgm_addr_is_multicast(&packet->opened.to);
        return;
    }
    const bool is_knock = addressee == &seal->nobody;
    pgm_requesters *table = is_knock ? &seal->knockers : &seal->requesters;
    envelope->source = addressee->latest;
    if (!is_knock)
        envelope->source.count = pgm_echoed_count(&envelope->header, addressee->latest.count);
    pgm_requester *requester = pgm_requesters_find(table, &envelope->header.mark.salt, addressee);
    if (pgm_requester_is_replay(requester, addressee, envelope)) {
        /* A knock that this socket forwards comes back to it. */
        stats->dropped_replayed += !(is_knock && packet->opened.is_forwarded);
        return;
    }
    pgm_sender_key key = requester ? requester->key : (pgm_sender_key){ 0 };
    const bool is_open = unseal(seal, packet, &key, requester != NULL);
    const bool is_noted =
        is_open && pgm_requesters_note(table, requester, addressee, envelope, &key);
    pgm_wipe(&key, sizeof key);
    stats->dropped_no_memory += is_open && !is_noted;
    if (!is_noted)
        return;
    /* It is live and holds the key, so a crowd of any size gets in. */
    if (envelope->has_paid && !is_knock)
        pgm_allowance_refund(envelope->allowance);
    take_request(seal, packet, addressee);
}

/* From a source */

static bool is_for_our_group(const pgm_seal *seal, const arrival *packet)
{
    const uint32_t binding = packet->envelope.header.binding;
    const pgm_addr *group = &seal->context->group;
    if (pgm_addr_is_multicast(&packet->opened.to))
        return binding == pgm_group_code(&packet->opened.to);
    return binding == pgm_group_code(group) ||
           binding == pgm_personal_code(group, &seal->own.latest.salt);
}

static void deliver(pgm_seal *seal, pgm_sealed_session *session, const pgm_incoming *opened,
                    uint64_t held)
{
    const uint8_t type = opened->bytes[PGM_AT_TYPE];
    session->awaits_spm &= type != PGM_SPM;
    if (type != PGM_ANSWER && (!session->awaits_spm || type == PGM_SPMR || type == PGM_POLL))
        seal->take(seal->owner, opened, held);
}

static void release_held(pgm_seal *seal, pgm_sealed_session *session)
{
    for (pgm_held_packet *held; (held = pgm_session_release(session)); free(held)) {
        if (session->standing == PGM_PROVEN && pgm_session_is_fresh(session, &held->header))
            deliver(seal, session, &held->origin, seal->context->now - held->arrived_at);
        else
            seal->context->stats->dropped_replayed++;
    }
}

/* What the opened packet of an unproven session shows, if anything. */
static bool find_proof(const pgm_seal *seal, const arrival *packet, pgm_proof *proof)
{
    const pgm_sealed *header = &packet->envelope.header;
    const pgm_config *config = seal->context->config;
    if (pgm_challenger_is_answered(&seal->challenger, seal->opened, packet->opened.length, proof))
        return true;
    if (pgm_salt_equal(&header->mark.salt, &seal->own.latest.salt)) {
        *proof = (pgm_proof){ .challenged_at = seal->context->now, .reach = PGM_PROOF_LIFE };
        return true;
    }
    if (!config->passive || !is_timely(seal, header))
        return false;
    const int64_t ahead_ms =
        pgm_sealed_time_since(header->time_ms, pgm_seal_time_ms(seal->context));
    *proof = (pgm_proof){ .reach = config->max_skew + (uint64_t)ahead_ms * PGM_MS };
    return true;
}

/* A relay's copy of a stream must not retire the session that brings it now. */
static bool is_rival(const pgm_seal *seal, const pgm_sealed_session *session)
{
    const pgm_sealed_session *former = pgm_sessions_named(&seal->sessions, &session->tsi);
    return former && seal->context->now < former->heard_at + PGM_RIVAL_PATIENCE &&
           former->addresses[0].family && session->addresses[0].family &&
           !pgm_addr_same_host(former->addresses, session->addresses);
}

static void admit(pgm_seal *seal, pgm_sealed_session *session, const arrival *packet,
                  const pgm_proof *proof)
{
    const pgm_sealed *header = &packet->envelope.header;
    if (is_rival(seal, session)) {
        seal->context->stats->dropped_looped++;
        session->is_reported = true;
        if (!session->pool)
            pgm_sessions_remove(&seal->sessions, session);
        return;
    }
    session->proof_count = header->mark.count;
    session->fresh_from_ms = header->time_ms - proof->reach / PGM_MS;
    session->challenged_at = proof->challenged_at;
    if (!pgm_sessions_prove(&seal->sessions, session)) {
        seal->context->stats->dropped_source_limit++;
        pgm_sessions_remove(&seal->sessions, session);
        return;
    }
    seal->has_new_source = true;
    release_held(seal, session);
    if (session->standing == PGM_PROVEN)
        deliver(seal, session, &packet->opened, 0);
}

static void hold(pgm_seal *seal, pgm_sealed_session *session, const arrival *packet)
{
    if (seal->opened[PGM_AT_TYPE] != PGM_ANSWER &&
        !pgm_session_hold(session, &packet->envelope.header, &packet->opened, seal->context->now))
        seal->context->stats->dropped_seal_limit++;
}

static void meet(pgm_seal *seal, const arrival *packet, const pgm_sender_key *key)
{
    pgm_context *context = seal->context;
    pgm_sessions *table = &seal->sessions;
    const pgm_sealed *header = &packet->envelope.header;
    pgm_proof proof;
    const bool is_proven = find_proof(seal, packet, &proof);
    if (!is_proven && context->config->passive) {
        context->stats->clock_skew_ms = skew_ms(seal, header);
        pgm_note_mismatch(context, PGM_MISMATCH_CLOCK, &packet->opened.from);
        return;
    }
    pgm_session_pool *pool = is_timely(seal, header) ? &table->timely : &table->untimely;
    pgm_sealed_session *session = pgm_sessions_add(table, header, is_proven ? NULL : pool);
    if (!session) {
        context->stats->dropped_seal_limit++;
        return;
    }
    session->key = *key;
    pgm_sessions_note(table, session, header, &packet->opened);
    if (is_proven) {
        admit(seal, session, packet, &proof);
    } else {
        hold(seal, session, packet);
        seal->challenger.deadline = context->now;
    }
}

static void follow(pgm_seal *seal, pgm_sealed_session *session, const arrival *packet)
{
    const bool is_copy =
        pgm_sessions_note(&seal->sessions, session, &packet->envelope.header, &packet->opened);
    pgm_proof proof;
    /* Each path has SPMs of its own, which name its way back. */
    if (is_copy && seal->opened[PGM_AT_TYPE] == PGM_SPM && seal->context->path_count > 1)
        seal->context->stats->dropped_replayed++;
    else if (session->standing == PGM_PROVEN)
        deliver(seal, session, &packet->opened, 0);
    else if (find_proof(seal, packet, &proof))
        admit(seal, session, packet, &proof);
    else
        hold(seal, session, packet);
}

static void open_downstream(pgm_seal *seal, arrival *packet)
{
    const pgm_sealed *header = &packet->envelope.header;
    struct pgm_socket_stats *stats = seal->context->stats;
    if (!seal->context->config->can_receive || !is_for_our_group(seal, packet)) {
        stats->dropped_foreign += !pgm_salt_equal(&header->mark.salt, &seal->own.latest.salt);
        return;
    }
    pgm_sealed_session *session = pgm_sessions_find(&seal->sessions, &header->mark.salt);
    if (!session) {
        pgm_sender_key key = { 0 };
        if (unseal(seal, packet, &key, false))
            meet(seal, packet, &key);
        pgm_wipe(&key, sizeof key);
    } else if (pgm_session_is_replay(session, header, packet->opened.path)) {
        stats->dropped_replayed++;
    } else if (unseal(seal, packet, &session->key, session->standing == PGM_PROVEN)) {
        follow(seal, session, packet);
    }
}

void pgm_seal_open(pgm_seal *seal, const pgm_incoming *packet)
{
    arrival self = {
        .envelope = { .bytes = packet->bytes, .length = packet->length, .now = seal->context->now },
        .opened = *packet
    };
    self.opened.bytes = seal->opened;
    self.opened.length = self.opened.segment = packet->length - PGM_SEAL_OVERHEAD;
    pgm_sealed_read(packet->bytes, &self.envelope.header);
    if (self.envelope.header.is_upstream)
        open_upstream(seal, &self);
    else
        open_downstream(seal, &self);
}
