#include "seal/sessions.h"

#include <stdlib.h>

enum {
    SPARE_SESSIONS = 1024, /* for sources that have left, and must be remembered for a while */
    UNTIMELY_SESSIONS = 64,
    MOST_HELD_BYTES = 16 << 20,
    LONGEST_LAG_MS = 3000 /* of one path behind the other */
};

bool pgm_sessions_init(pgm_sessions *table, pgm_context *context, pgm_requesters *requesters)
{
    const pgm_config *config = context->config;
    const size_t sources = config->can_receive ? config->max_sources : 0;
    const size_t bytes = pgm_min(config->max_memory / 4, MOST_HELD_BYTES);
    *table = (pgm_sessions){ .context = context,
                             .requesters = requesters,
                             .capacity = sources ? 2 * sources + SPARE_SESSIONS : 1,
                             .timely = { sources + UNTIMELY_SESSIONS, bytes },
                             .untimely = { UNTIMELY_SESSIONS, bytes / 4 } };
    pgm_chain_init(&table->unproven);
    pgm_chain_init(&table->known);
    return pgm_hash_index_init(&table->by_salt, table->capacity) &&
           pgm_hash_index_init(&table->by_tsi, table->capacity);
}

static pgm_sealed_session *first_of(const pgm_node *list)
{
    return PGM_OWNER(pgm_chain_first(list), pgm_sealed_session, in_order);
}

void pgm_sessions_remove(pgm_sessions *table, pgm_sealed_session *session)
{
    for (pgm_held_packet *held; (held = pgm_session_release(session));)
        free(held);
    if (session->standing != PGM_UNPROVEN) {
        table->known_count--;
        pgm_requesters_forget(table->requesters, &session->addressee);
    } else if (session->pool) {
        session->pool->sessions_left++;
    }
    if (session->standing == PGM_PROVEN)
        pgm_hash_index_remove(&table->by_tsi, &session->by_tsi);
    pgm_hash_index_remove(&table->by_salt, &session->by_salt);
    pgm_node_remove(&session->in_order);
    table->last_found = NULL;
    pgm_wipe(&session->key, sizeof session->key);
    free(session);
}

static void remove_all(pgm_sessions *table, const pgm_node *list)
{
    for (pgm_node *node = pgm_chain_first(list); node;) {
        pgm_sealed_session *session = PGM_OWNER(node, pgm_sealed_session, in_order);
        node = pgm_chain_after(list, node);
        pgm_sessions_remove(table, session);
    }
}

void pgm_sessions_free(pgm_sessions *table)
{
    remove_all(table, &table->unproven);
    remove_all(table, &table->known);
    pgm_hash_index_free(&table->by_salt);
    pgm_hash_index_free(&table->by_tsi);
}

static uint64_t hash_of(const pgm_sessions *table, const void *name, size_t size)
{
    return pgm_keyed_hash(table->context->secret, name, size);
}

pgm_sealed_session *pgm_sessions_find(pgm_sessions *table, const pgm_salt *salt)
{
    if (table->last_found && pgm_salt_equal(&table->last_found->addressee.latest.salt, salt))
        return table->last_found;
    const uint64_t hash = hash_of(table, salt, sizeof *salt);
    for (pgm_hashed *entry = NULL; (entry = pgm_hash_index_find(&table->by_salt, hash, entry));) {
        pgm_sealed_session *session = PGM_OWNER(entry, pgm_sealed_session, by_salt);
        if (pgm_salt_equal(&session->addressee.latest.salt, salt))
            return table->last_found = session;
    }
    return NULL;
}

pgm_sealed_session *pgm_sessions_named(const pgm_sessions *table, const pgm_tsi_t *tsi)
{
    const uint64_t hash = hash_of(table, tsi, sizeof *tsi);
    for (pgm_hashed *entry = NULL; (entry = pgm_hash_index_find(&table->by_tsi, hash, entry));) {
        pgm_sealed_session *session = PGM_OWNER(entry, pgm_sealed_session, by_tsi);
        if (memcmp(&session->tsi, tsi, sizeof *tsi) == 0)
            return session;
    }
    return NULL;
}

pgm_sealed_session *pgm_sessions_at(const pgm_sessions *table, const pgm_addr *address)
{
    for (pgm_node *node = table->known.prev; node != &table->known; node = node->prev) {
        pgm_sealed_session *session = PGM_OWNER(node, pgm_sealed_session, in_order);
        if (session->standing == PGM_PROVEN && pgm_addr_same_host(session->addresses, address) &&
            (address->port == 0 || address->port == session->addresses->port))
            return session;
    }
    return NULL;
}

pgm_sealed_session *pgm_sessions_add(pgm_sessions *table, const pgm_sealed *header,
                                     pgm_session_pool *pool)
{
    pgm_sealed_session *session =
        pool && pool->sessions_left == 0 ? NULL : calloc(1, sizeof *session);
    if (!session)
        return NULL;
    if (pool)
        pool->sessions_left--;
    session->pool = pool;
    session->tsi = header->tsi;
    session->port = header->port;
    session->addressee.latest.salt = header->mark.salt;
    session->held_end = &session->held;
    session->met_at = session->challenge_at = table->context->now;
    for (unsigned path = 0; path < PGM_MAX_PATHS; path++)
        session->windows[path] =
            (pgm_count_window){ .words = session->words[path], .size = PGM_SESSION_WORDS };
    pgm_hash_index_add(&table->by_salt, &session->by_salt,
                       hash_of(table, &header->mark.salt, PGM_SALT_SIZE));
    pgm_chain_append(&table->unproven, &session->in_order);
    return session;
}

/* A session is forgotten only when no answer and no sealed time could vouch again for a packet
 * that it has delivered. */
static bool make_room(pgm_sessions *table)
{
    if (table->known_count < table->capacity)
        return true;
    const pgm_config *config = table->context->config;
    const uint64_t reach = pgm_max(PGM_PROOF_LIFE, config->passive ? config->max_skew : 0);
    pgm_sealed_session *oldest = first_of(&table->known);
    if (table->context->now < oldest->heard_at + 2 * reach + 5 * PGM_SECOND)
        return false;
    pgm_sessions_remove(table, oldest);
    table->has_forgotten = true;
    return true;
}

/* An answer that was kept back, or a recording, must not oust the source that runs now. */
static bool is_later(const pgm_sealed_session *session, const pgm_sealed_session *other)
{
    return session->challenged_at && other->challenged_at
               ? session->challenged_at >= other->challenged_at
               : pgm_sealed_time_since(session->latest_time_ms, other->latest_time_ms) >= 0;
}

bool pgm_sessions_prove(pgm_sessions *table, pgm_sealed_session *session)
{
    if (!make_room(table))
        return false;
    if (session->pool)
        session->pool->sessions_left++;
    table->known_count++;
    pgm_chain_append(&table->known, &session->in_order);
    session->addressee.least_echo = session->proof_count;
    pgm_sealed_session *former = pgm_sessions_named(table, &session->tsi);
    session->awaits_spm = former || table->has_forgotten;
    session->standing = former && !is_later(session, former) ? PGM_RETIRED : PGM_PROVEN;
    if (session->standing == PGM_RETIRED)
        return true;
    if (former) {
        former->standing = PGM_RETIRED;
        pgm_hash_index_remove(&table->by_tsi, &former->by_tsi);
    }
    pgm_hash_index_add(&table->by_tsi, &session->by_tsi,
                       hash_of(table, &session->tsi, sizeof session->tsi));
    return true;
}

bool pgm_session_is_fresh(const pgm_sealed_session *session, const pgm_sealed *header)
{
    return header->mark.count >= session->proof_count ||
           pgm_sealed_time_since(header->time_ms, session->fresh_from_ms) >= 0;
}

static bool may_be_copy(const pgm_sealed_session *session, uint64_t count, uint8_t path,
                        pgm_novelty at_least)
{
    for (unsigned other = 0; other < PGM_MAX_PATHS; other++) {
        if (other != path && pgm_window_judge(&session->windows[other], count) >= at_least)
            return true;
    }
    return false;
}

/* Each path has a window of its own, because the protocol judges a path by the copies that it
 * brings, and one may lag far behind. */
bool pgm_session_is_replay(const pgm_sealed_session *session, const pgm_sealed *header,
                           uint8_t path)
{
    const uint64_t count = header->mark.count;
    return session->standing == PGM_RETIRED ||
           pgm_window_judge(&session->windows[path], count) != PGM_COUNT_NEW ||
           !pgm_session_is_fresh(session, header) ||
           (may_be_copy(session, count, path, PGM_COUNT_SEEN) &&
            pgm_sealed_time_since(session->latest_time_ms, header->time_ms) > LONGEST_LAG_MS);
}

bool pgm_sessions_note(pgm_sessions *table, pgm_sealed_session *session, const pgm_sealed *header,
                       const pgm_incoming *origin)
{
    const uint64_t count = header->mark.count;
    pgm_count_window *window = &session->windows[origin->path];
    const bool is_copy = may_be_copy(session, count, origin->path, PGM_COUNT_SEEN) &&
                         !may_be_copy(session, count, origin->path, PGM_COUNT_TOO_OLD);
    if (count > window->highest)
        session->addresses[table->context->path_count > 1 ? origin->path : 0] = origin->from;
    pgm_window_note(window, count);
    if (count > session->addressee.latest.count) {
        session->addressee.latest.count = count;
        session->latest_time_ms = header->time_ms;
    }
    if (session->standing != PGM_UNPROVEN && table->known.prev != &session->in_order)
        pgm_chain_append(&table->known, &session->in_order);
    session->heard_at = table->context->now;
    return is_copy;
}

bool pgm_session_hold(pgm_sealed_session *session, const pgm_sealed *header,
                      const pgm_incoming *opened, uint64_t now)
{
    const size_t size = sizeof(pgm_held_packet) + opened->length;
    pgm_held_packet *held = size <= session->pool->bytes_left ? malloc(size) : NULL;
    if (!held)
        return false;
    session->pool->bytes_left -= size;
    *held = (pgm_held_packet){ .header = *header, .origin = *opened, .arrived_at = now };
    held->origin.bytes = memcpy(held->bytes, opened->bytes, opened->length);
    *session->held_end = held;
    session->held_end = &held->next;
    return true;
}

pgm_held_packet *pgm_session_release(pgm_sealed_session *session)
{
    pgm_held_packet *held = session->held;
    if (!held)
        return NULL;
    session->held = held->next;
    if (!session->held)
        session->held_end = &session->held;
    session->pool->bytes_left += sizeof *held + held->origin.length;
    return held;
}
