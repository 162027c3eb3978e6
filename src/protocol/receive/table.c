#include "protocol/receive/table.h"

#include "base/log.h"
#include "protocol/receive/peer.h"

#define TIME_TO_PROVE (2 * PGM_SECOND)
#define DELAY_MARGIN PGM_SECOND  /* a source seems younger by the time that its SPM takes */
#define USUAL_BEAT (50 * PGM_MS) /* between the SPMs of a source that lingers */

enum { EVICTION_ATTEMPTS = 4, HEIRS_SEARCHED = 1024 };

bool pgm_peer_table_init(pgm_receiver *receiver)
{
    pgm_peer_table *table = &receiver->peers;
    const uint32_t capacity = receiver->context->config->max_sources;
    pgm_chain_init(&table->unproven);
    pgm_chain_init(&table->retired);
    return pgm_hash_index_init(&table->index, capacity);
}

void pgm_peer_table_free(pgm_receiver *receiver)
{
    pgm_peer_table *table = &receiver->peers;
    while (table->heap.count > 0)
        pgm_peer_remove(pgm_peer_at(table, table->heap.count - 1));
    pgm_heap_free(&table->heap);
    pgm_hash_index_free(&table->index);
}

pgm_peer *pgm_peer_at(const pgm_peer_table *table, uint32_t place)
{
    return PGM_OWNER(table->heap.entries[place], pgm_peer, entry.deadline);
}

void pgm_peer_set_deadline(pgm_peer *peer, uint64_t deadline)
{
    pgm_heap_move(&peer->receiver->peers.heap, &peer->entry.deadline, deadline);
}

static uint64_t hash_of(const pgm_receiver *receiver, const pgm_tsi_t *tsi)
{
    return pgm_keyed_hash(receiver->context->secret, tsi, sizeof *tsi);
}

pgm_peer *pgm_peer_find(pgm_receiver *receiver, const pgm_tsi_t *tsi)
{
    pgm_peer_table *table = &receiver->peers;
    if (table->last_found && memcmp(&table->last_found->tsi, tsi, sizeof *tsi) == 0)
        return table->last_found;
    const uint64_t hash = hash_of(receiver, tsi);
    for (pgm_hashed *entry = NULL; (entry = pgm_hash_index_find(&table->index, hash, entry));) {
        pgm_peer *peer = PGM_OWNER(entry, pgm_peer, entry.hashed);
        if (memcmp(&peer->tsi, tsi, sizeof *tsi) == 0)
            return table->last_found = peer;
    }
    return NULL;
}

void pgm_peer_detach(pgm_peer *peer)
{
    pgm_peer_table *table = &peer->receiver->peers;
    pgm_hash_index_remove(&table->index, &peer->entry.hashed);
    if (table->last_found == peer)
        table->last_found = NULL;
}

void pgm_peer_remove(pgm_peer *peer)
{
    pgm_receiver *receiver = peer->receiver;
    pgm_peer_table *table = &receiver->peers;
    pgm_peer_detach(peer);
    pgm_node_remove(&peer->in_touched);
    pgm_node_remove(&peer->in_ready);
    pgm_node_remove(&peer->skip.in_stale);
    pgm_node_remove(&peer->entry.in_standing);
    pgm_heap_remove(&table->heap, &peer->entry.deadline);
    pgm_skb_queue_release(&peer->join.held.packets, &receiver->pool);
    pgm_peer_drop_deliveries(peer);
    pgm_peer_free_parity(peer);
    pgm_rxw_clear(&peer->window);
    pgm_stats_remove_source(peer->context->store, peer->stats);
    free(peer->delivery_times);
    free(peer);
}

/* Should it return, its old data must not be delivered again. */
void pgm_peer_forget(pgm_peer *peer)
{
    pgm_receiver *receiver = peer->receiver;
    const uint64_t known_since = pgm_min(peer->life.heard_at, peer->life.met_at + DELAY_MARGIN);
    /* A bookmark tells this source from a new one. Without room for it, only its age can. */
    if (!peer->spm.has_session || receiver->forgotten.count >= PGM_FORGOTTEN_SESSIONS)
        receiver->listening_since = pgm_max(
            receiver->listening_since, pgm_max(known_since + PGM_MS, receiver->bookmarked_since));
    receiver->bookmarked_since = pgm_max(receiver->bookmarked_since, known_since + PGM_MS);
    if (peer->spm.has_session)
        pgm_forgotten_add(&receiver->forgotten, (pgm_bookmark){ peer->tsi, peer->spm.session.nonce,
                                                                (uint32_t)peer->window.next });
    pgm_peer_remove(peer);
}

void pgm_peer_abandon(pgm_peer *peer)
{
    if (!peer->join.is_started)
        pgm_peer_join_without_spm(peer);
    pgm_peer_end(peer, PGM_BY_ABSENCE);
}

/* A program that is started again keeps its host's address, but seldom its TSI. That the
 * new stream is heard shows that the old one's silence is not the path's doing. */
static bool is_heir(const pgm_peer *heir, const pgm_peer *old)
{
    const uint64_t half_way = old->life.heard_at + (old->context->now - old->life.heard_at) / 2;
    return old->life.is_silent && heir != old && heir->life.met_at >= old->life.heard_at &&
           (heir->life.heard_at >= half_way || heir->life.ending == PGM_BY_FIN) &&
           strcmp(heir->stats->address, old->stats->address) == 0 &&
           pgm_addr_same_host(&heir->paths.group, &old->paths.group);
}

void pgm_peer_look_for_heir(pgm_peer *old)
{
    const pgm_peer_table *table = &old->receiver->peers;
    for (uint32_t i = 0; i < pgm_min(table->heap.count, HEIRS_SEARCHED); i++)
        old->life.has_heir |= is_heir(pgm_peer_at(table, i), old);
}

static void claim_inheritance(const pgm_peer *heir)
{
    const pgm_peer_table *table = &heir->receiver->peers;
    for (uint32_t i = 0; i < pgm_min(table->heap.count, HEIRS_SEARCHED); i++) {
        pgm_peer *old = pgm_peer_at(table, i);
        if (old->life.ending == PGM_NOT_ENDING && is_heir(heir, old)) {
            old->life.has_heir = true;
            pgm_peer_touch(old);
        }
    }
}

static bool may_still_linger(const pgm_peer *peer)
{
    const uint64_t beat = pgm_clamp(peer->spm.timing.beat_ms * PGM_MS, USUAL_BEAT, 3 * PGM_SECOND);
    return peer->context->now < peer->life.heard_at + 3 * beat;
}

/* Makes room by forgetting a source that is over. Failing that, ends one that spoke only briefly
 * and long ago, whose place is free once the program has heard of it. */
static bool make_room(pgm_receiver *receiver)
{
    pgm_peer_table *table = &receiver->peers;
    const uint64_t now = receiver->context->now;
    for (int attempt = 0; attempt < EVICTION_ATTEMPTS; attempt++) {
        pgm_peer *peer = PGM_OWNER(pgm_chain_first(&table->retired), pgm_peer, entry.in_standing);
        if (peer && (pgm_node_is_chained(&peer->in_ready) || may_still_linger(peer))) {
            pgm_chain_append(&table->retired, &peer->entry.in_standing);
        } else if (peer) {
            pgm_peer_forget(peer);
            return true;
        }
        peer = PGM_OWNER(pgm_chain_first(&table->unproven), pgm_peer, entry.in_standing);
        if (peer && now >= peer->life.heard_at + TIME_TO_PROVE)
            pgm_peer_abandon(peer);
    }
    return false;
}

static pgm_peer *new_peer(pgm_peer_table *table, const pgm_context *context)
{
    pgm_peer *peer = calloc(1, sizeof *peer);
    if (peer && pgm_heap_add(&table->heap, &peer->entry.deadline, PGM_NEVER)) {
        if ((peer->stats = pgm_stats_add_source(context->store)))
            return peer;
        pgm_heap_remove(&table->heap, &peer->entry.deadline);
    }
    free(peer);
    return NULL;
}

pgm_peer *pgm_peer_add(pgm_receiver *receiver, const pgm_tsi_t *tsi, const pgm_incoming *origin)
{
    pgm_context *context = receiver->context;
    pgm_peer_table *table = &receiver->peers;
    if (table->heap.count >= context->config->max_sources && !make_room(receiver)) {
        if (context->stats->dropped_source_limit++ == 0)
            pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                    "a new source is not followed, because max-sources=%u are already",
                    context->config->max_sources);
        return NULL;
    }
    pgm_peer *peer = new_peer(table, context);
    if (!peer) {
        context->stats->dropped_no_memory++;
        return NULL;
    }
    peer->tsi = peer->stats->tsi = *tsi;
    peer->port = context->port;
    peer->receiver = receiver;
    peer->context = context;
    peer->life.met_at = peer->life.heard_at = context->now;
    peer->life.listening_since = receiver->listening_since;
    pgm_paths_init(&peer->paths, context, origin);
    pgm_addr_format(&origin->from, peer->stats->address, sizeof peer->stats->address);
    pgm_nak_timing_init(&peer->naks.timing, context->config);
    pgm_rxw_init(&peer->window, &receiver->pool, 0, 0, 0);

    pgm_hash_index_add(&table->index, &peer->entry.hashed, hash_of(receiver, tsi));
    pgm_chain_append(&table->unproven, &peer->entry.in_standing);
    pgm_peer_touch(peer);
    claim_inheritance(peer);
    return peer;
}
