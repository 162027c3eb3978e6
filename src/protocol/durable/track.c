#include "protocol/durable/track.h"

/* Enough for what comes live while the end of a replay is on its way. */
enum { OVERLAP_BYTES = 16 << 20 };

pgm_track *pgm_track_new(pgm_receiver *receiver, uint64_t stream, uint64_t next)
{
    pgm_track *track = calloc(1, sizeof *track);
    if (!track)
        return NULL;
    track->receiver = receiver;
    track->stream = stream;
    track->next = next;
    track->tsi = pgm_tsi_of_ticket(stream | 1);
    pgm_chain_init(&track->held);
    return track;
}

static pgm_stretch *first_of(const pgm_track *track)
{
    return PGM_OWNER(pgm_chain_first(&track->held), pgm_stretch, link);
}

static pgm_stretch *last_of(const pgm_track *track)
{
    return PGM_OWNER(pgm_chain_last(&track->held), pgm_stretch, link);
}

static bool is_ending(const pgm_item *item)
{
    return item && item->peer && item->is_event && item->event.type != PGM_EVENT_LOSS;
}

static uint64_t bytes_of(const pgm_stretch *stretch)
{
    uint64_t bytes = sizeof *stretch;
    for (unsigned i = 0; i < stretch->item.message.count; i++)
        bytes += stretch->item.message.parts[i]->truesize;
    return bytes;
}

static void unchain(pgm_track *track, pgm_stretch *stretch)
{
    track->held_bytes -= bytes_of(stretch);
    pgm_node_remove(&stretch->link);
}

void pgm_track_release(pgm_track *track, pgm_stretch *stretch)
{
    pgm_assembly_clear(&stretch->item.message, &track->receiver->pool);
    free(stretch);
}

static void drop(pgm_track *track, pgm_stretch *stretch)
{
    if (!is_ending(&stretch->item))
        track->dropped_end = pgm_max(track->dropped_end, stretch->end);
    unchain(track, stretch);
    pgm_track_release(track, stretch);
}

void pgm_track_drop_held(pgm_track *track)
{
    for (pgm_node *node = pgm_chain_first(&track->held); node;) {
        pgm_stretch *stretch = PGM_OWNER(node, pgm_stretch, link);
        node = pgm_chain_after(&track->held, node);
        if (!is_ending(&stretch->item))
            drop(track, stretch);
    }
}

void pgm_track_free(pgm_track *track)
{
    for (pgm_node *node = pgm_chain_first(&track->held); node;) {
        pgm_stretch *stretch = PGM_OWNER(node, pgm_stretch, link);
        node = pgm_chain_after(&track->held, node);
        pgm_track_release(track, stretch);
    }
    pgm_node_remove(&track->link);
    free(track);
}

static bool vouches(const pgm_track *track, uint64_t from)
{
    return pgm_max(from, track->dropped_end) <= track->next;
}

bool pgm_track_note_run(pgm_track *track, uint64_t from, uint64_t end)
{
    track->end = pgm_max(track->end, end);
    if (end >= track->run_end) {
        track->run_from = from;
        track->run_end = end;
    }
    return track->state == PGM_LIVE && !pgm_track_has_notice(track) && !track->replay.ticket &&
           !pgm_chain_first(&track->held) && vouches(track, from);
}

static uint64_t overlap_bytes(const pgm_track *track)
{
    return pgm_min(OVERLAP_BYTES, track->receiver->context->config->rxw_bytes / 2);
}

bool pgm_track_is_far_behind(const pgm_track *track)
{
    return track->replay.ticket && track->run_end > track->next &&
           track->run_end - track->next >
               2 * overlap_bytes(track) / pgm_max(track->bytes_per_message, 1);
}

bool pgm_track_is_near(const pgm_track *track)
{
    return track->end - pgm_min(track->end, track->next) <=
           overlap_bytes(track) / 4 / pgm_max(track->bytes_per_message, 1);
}

/* Without a replay, no journal may have what is dropped, so as much is kept as a window would. */
static void trim(pgm_track *track)
{
    const pgm_config *config = track->receiver->context->config;
    const uint64_t limit = pgm_track_is_far_behind(track) ? 0
                           : track->replay.ticket         ? overlap_bytes(track)
                                                          : config->rxw_bytes;
    const pgm_skb_pool *pool = &track->receiver->pool;
    const pgm_node *last = pgm_chain_last(&track->held);
    pgm_node *node = pgm_chain_first(&track->held);
    while (node != last && (track->held_bytes > limit || pool->bytes > pool->max_bytes / 2)) {
        pgm_stretch *stretch = PGM_OWNER(node, pgm_stretch, link);
        node = node->next;
        drop(track, stretch);
    }
}

void pgm_track_hold(pgm_track *track, uint64_t from, uint64_t end, pgm_item *item)
{
    pgm_stretch *last = last_of(track);
    const bool is_in_turn = is_ending(item) || (end > track->next && (!last || end > last->end));
    if (!item && is_in_turn && last && last->from == from && !last->item.is_event) {
        last->end = end;
        return;
    }
    pgm_stretch *stretch = is_in_turn ? malloc(sizeof *stretch) : NULL;
    if (!stretch) {
        if (item && !is_ending(item)) {
            track->dropped_end = pgm_max(track->dropped_end, end);
            pgm_assembly_clear(&item->message, &track->receiver->pool);
        }
        return;
    }
    *stretch = (pgm_stretch){ .from = from, .end = end };
    if (item) {
        stretch->item = *item;
        item->message.count = 0;
    }
    const uint64_t bytes = bytes_of(stretch);
    if (item && !item->is_event)
        track->bytes_per_message =
            (7 * track->bytes_per_message + bytes / pgm_max(item->bundled, 1)) / 8;
    track->held_bytes += bytes;
    pgm_chain_append(&track->held, &stretch->link);
    trim(track);
}

pgm_stretch *pgm_track_due(pgm_track *track)
{
    pgm_stretch *first = first_of(track);
    if (!first || track->next == 0 || (first->end > track->next && !vouches(track, first->from)))
        return NULL;
    unchain(track, first);
    return first;
}

uint64_t pgm_track_resumption(const pgm_track *track)
{
    const pgm_stretch *first = first_of(track);
    if (!first)
        return track->end;
    return first->end <= track->next
               ? track->next
               : pgm_min(pgm_max(first->from, track->dropped_end), first->end);
}

bool pgm_track_has_met_live(const pgm_track *track)
{
    return track->run_from && track->run_end >= track->end &&
           track->run_end > track->chase.stale_end && vouches(track, track->run_from);
}

bool pgm_track_is_at_ending(const pgm_track *track)
{
    const pgm_stretch *last = last_of(track);
    return last && is_ending(&last->item) && track->next >= track->end;
}

bool pgm_track_is_drained(const pgm_track *track)
{
    return track->start && track->next >= track->end && !first_of(track) &&
           !pgm_track_has_notice(track);
}

void pgm_track_lose(pgm_track *track, uint64_t end, uint32_t causes)
{
    if (end <= track->next)
        return;
    if (track->next > 0) {
        track->loss.from = track->loss.from ? track->loss.from : track->next;
        track->loss.causes |= causes;
    }
    track->next = end;
}

void pgm_track_lose_some(pgm_track *track)
{
    track->loss.from = track->loss.from ? track->loss.from : track->next;
    track->loss.causes |= PGM_LOSS_NOT_KEPT;
    track->loss.is_vague = true;
}

static void take_loss(pgm_track *track, struct pgm_event *event)
{
    event->type = PGM_EVENT_LOSS;
    event->causes = track->loss.causes;
    event->position = track->loss.from;
    event->end_position = track->next > track->loss.from ? track->next : 0;
    event->messages = track->loss.is_vague ? 0 : track->next - track->loss.from;
    event->code = !track->loss.is_vague;
    if (!pgm_tsi_is_nobody(&track->loss.tsi))
        event->tsi = track->loss.tsi;
    track->lost_end = track->next + (track->next == track->loss.from);
    memset(&track->loss, 0, sizeof track->loss);
}

bool pgm_track_take_notice(pgm_track *track, struct pgm_event *event)
{
    if (!pgm_track_has_notice(track))
        return false;
    *event = (struct pgm_event){ .tsi = track->tsi,
                                 .stream = track->stream,
                                 .position = track->loss.from ? track->loss.from : track->next };
    memcpy(event->address, track->address, sizeof event->address);
    if (track->is_news) {
        event->type = PGM_EVENT_NEW_STREAM;
        track->is_news = false;
    } else if (track->state == PGM_CATCHING_UP && track->told_state != PGM_CATCHING_UP) {
        event->type = PGM_EVENT_CATCHING_UP;
        event->end_position = track->end;
        event->messages = track->end - pgm_min(track->end, event->position);
        event->code = track->starts_late;
        track->starts_late = false;
        track->told_state = PGM_CATCHING_UP;
    } else if (track->loss.from) {
        take_loss(track, event);
    } else {
        event->type = PGM_EVENT_LIVE;
        track->told_state = track->state;
    }
    return true;
}
