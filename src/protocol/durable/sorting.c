#include "protocol/durable/sorting.h"

#include "base/log.h"
#include "protocol/durable/streams.h"

#include <inttypes.h>

uint64_t pgm_item_position(pgm_item *item)
{
    return item->is_event ? item->event.position
                          : pgm_skb_message_facts(item->message.parts[0], item->index).position;
}

static void discard(pgm_receiver *receiver)
{
    pgm_item *item = &receiver->item;
    pgm_assembly_clear(&item->message, &item->peer->receiver->pool);
    item->peer = NULL;
}

/* No journal can help with those. */
static bool is_own_doing(const struct pgm_event *loss)
{
    return (loss->causes & ~(uint32_t)PGM_LOSS_INCOMPLETE) == PGM_LOSS_TOO_LARGE &&
           loss->position && loss->end_position;
}

static uint64_t end_of_run(const pgm_peer *peer)
{
    const pgm_assembly *begun = &peer->delivery.assembly;
    if (peer->delivery.loss_causes)
        return peer->numbering.lost_from;
    return begun->count > 0 ? pgm_skb_facts(begun->parts[0]).position
                            : peer->numbering.passed.position;
}

static void advance(pgm_track *track, uint64_t end)
{
    track->next = pgm_max(track->next, end);
    track->end = pgm_max(track->end, end);
}

/* Leaves in the item only what the program is still to get, and moves the track on to `end`. */
static bool present(pgm_splicer *splicer, pgm_track *track, uint64_t end)
{
    pgm_receiver *live = splicer->live;
    pgm_item *item = &live->item;
    bool has_some = end > track->next;
    while (has_some && item->bundled && pgm_item_position(item) < track->next)
        has_some = pgm_item_step(item);
    has_some = has_some && (item->bundled || pgm_item_position(item) >= track->next);
    item->sifted = 0;
    if (has_some && live->topics)
        has_some = pgm_topics_seek(item->peer, item);
    advance(track, end);
    if (has_some)
        splicer->presenter = track;
    else
        discard(live);
    return has_some;
}

static void take_start(pgm_splicer *splicer, pgm_track *track, uint64_t from)
{
    const pgm_config *config = splicer->context->config;
    if (track->next == 0 &&
        (config->join == PGM_JOIN_LIVE || (from == 1 && config->join != PGM_JOIN_TIME)))
        track->next = from;
    if (track->state == PGM_UNSURE && track->run_from == 0 && track->next > 2 * from + (1 << 20))
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                "nothing is delivered before position %" PRIu64 ", and the stream is at %" PRIu64,
                track->next, from);
}

static void take_run(pgm_splicer *splicer, pgm_track *track, uint64_t from, uint64_t end)
{
    if (from == 0 || end < from)
        return;
    take_start(splicer, track, from);
    const bool is_news = end > track->run_end;
    if (pgm_track_note_run(track, from, end))
        advance(track, end);
    else if (is_news && end > from)
        pgm_track_hold(track, from, end, NULL);
}

void pgm_sort_progress(pgm_splicer *splicer, pgm_track *track, const pgm_peer *source)
{
    take_run(splicer, track, source->numbering.run_from, end_of_run(source));
}

static pgm_handling take_message(pgm_splicer *splicer, pgm_track *track)
{
    pgm_item *item = &splicer->live->item;
    const pgm_numbering *numbering = &item->peer->numbering;
    const uint64_t from = numbering->run_from;
    const uint64_t end = numbering->passed.position;
    take_start(splicer, track, from);
    if (pgm_track_note_run(track, from, end))
        return present(splicer, track, end) ? PGM_HAND_OVER : PGM_TAKEN;
    pgm_track_hold(track, from, end, item);
    item->peer = NULL;
    return PGM_TAKEN;
}

static void take_loss(pgm_splicer *splicer, pgm_track *track, pgm_peer *peer, pgm_item *item)
{
    const struct pgm_event *loss = &item->event;
    const uint64_t from = peer->numbering.run_from;
    /* It is a loss only once no journal has made it good. */
    peer->stats->packets_lost -= pgm_min(loss->count, peer->stats->packets_lost);
    peer->stats->messages_lost -= pgm_min(loss->messages, peer->stats->messages_lost);
    peer->join.is_from_first = false;
    if (is_own_doing(loss) && from) {
        pgm_track_note_run(track, from, loss->end_position);
        pgm_track_hold(track, from, loss->end_position, item);
        return;
    }
    if (loss->position && loss->end_position && loss->end_position <= from)
        return;
    take_run(splicer, track, from, loss->position);
    const uint64_t end = loss->end_position ? loss->end_position
                         : loss->position   ? loss->position + loss->messages
                                            : 0;
    peer->numbering.run_from = loss->end_position;
    if (end >= track->run_end)
        pgm_track_note_run(track, loss->end_position, end);
    track->live_causes |= loss->causes;
    if (loss->causes & PGM_LOSS_SKIPPED && !pgm_chain_first(&track->held))
        pgm_track_lose(track, end, PGM_LOSS_SKIPPED);
}

static bool is_ending(const pgm_track *track, const struct pgm_event *event)
{
    return event->type == PGM_EVENT_SOURCE_ENDED || event->type == PGM_EVENT_SOURCE_ABORTED ||
           (event->type == PGM_EVENT_SOURCE_GONE &&
            memcmp(&event->tsi, &track->tsi, sizeof track->tsi) == 0);
}

static pgm_handling take_event(pgm_splicer *splicer, pgm_track *track)
{
    pgm_receiver *live = splicer->live;
    pgm_peer *peer = live->item.peer;
    pgm_item item = {
        .peer = &splicer->holder, .is_event = true, .tsi = peer->tsi, .event = live->item.event
    };
    if (item.event.type == PGM_EVENT_LOSS) {
        take_loss(splicer, track, peer, &item);
    } else if (is_ending(track, &item.event)) {
        pgm_sort_progress(splicer, track, peer);
        pgm_track_hold(track, track->end, track->end, &item);
    } else {
        return PGM_HAND_OVER;
    }
    pgm_receiver_consume(live);
    return PGM_TAKEN;
}

pgm_handling pgm_sort_live(pgm_splicer *splicer)
{
    pgm_item *item = &splicer->live->item;
    pgm_track *track = pgm_streams_meet(splicer, item->peer);
    splicer->presenter = NULL;
    if (track && item->is_event)
        return take_event(splicer, track);
    if (track && item->peer->numbering.run_from && pgm_notes(item->message.parts[0])->facts_at)
        return take_message(splicer, track);
    if (item->peer->numbering.stream || (item->is_event && item->event.type != PGM_EVENT_LOSS))
        return PGM_HAND_OVER;
    const pgm_handling handling = pgm_unnumbered_judge(splicer, item->peer);
    if (handling == PGM_TAKEN && item->is_event)
        pgm_receiver_consume(splicer->live);
    else if (handling == PGM_TAKEN)
        discard(splicer->live);
    return handling;
}

/* The stream's source gets the credit, whichever way a message came. */
static pgm_peer *stand_in(pgm_splicer *splicer, pgm_peer *peer, const pgm_track *track)
{
    const pgm_peer *source = pgm_streams_source(splicer, track);
    peer->stats = source ? source->stats : &splicer->unseen_stats;
    return peer;
}

void pgm_sort_renew_stand_in(pgm_splicer *splicer)
{
    pgm_peer *peer = splicer->live->item.peer;
    if (peer && peer->is_stand_in && splicer->presenter)
        stand_in(splicer, peer, splicer->presenter);
}

static bool present_notice(pgm_splicer *splicer, pgm_track *track)
{
    pgm_item *item = &splicer->live->item;
    while (pgm_track_take_notice(track, &item->event)) {
        const bool is_loss = item->event.type == PGM_EVENT_LOSS;
        item->peer = stand_in(splicer, &splicer->holder, track);
        item->is_event = true;
        item->tsi = item->event.tsi;
        if (is_loss) {
            item->peer->stats->messages_lost += item->event.messages;
            item->peer->stats->loss_reports++;
            splicer->presenter = track;
        }
        pgm_record_event(splicer->context, &item->event);
        if (is_loss || splicer->context->config->events)
            return true;
        item->peer = NULL;
    }
    return false;
}

static void take_refusal(pgm_track *track, const struct pgm_event *loss)
{
    advance(track, loss->position);
    pgm_track_lose(track, loss->end_position, loss->causes);
}

static bool present_stretch(pgm_splicer *splicer, pgm_track *track, pgm_stretch *stretch)
{
    pgm_item *item = &splicer->live->item;
    if (!stretch->item.peer) {
        advance(track, stretch->end);
        return false;
    }
    if (stretch->item.is_event && stretch->item.event.type == PGM_EVENT_LOSS) {
        take_refusal(track, &stretch->item.event);
        return false;
    }
    *item = stretch->item;
    item->peer = stand_in(splicer, &splicer->holder, track);
    stretch->item.message.count = 0;
    return item->is_event || present(splicer, track, stretch->end);
}

bool pgm_sort_held(pgm_splicer *splicer, pgm_track *track)
{
    splicer->presenter = NULL;
    for (;;) {
        pgm_recovery_run(&splicer->recovery, track);
        if (present_notice(splicer, track))
            return true;
        pgm_stretch *stretch = pgm_track_due(track);
        if (!stretch)
            return false;
        const bool is_presented = present_stretch(splicer, track, stretch);
        pgm_track_release(track, stretch);
        if (is_presented)
            return true;
    }
}

static pgm_track *track_of_replay(const pgm_splicer *splicer, const pgm_peer *peer)
{
    PGM_FOR_EACH_TRACK(track, splicer) {
        if (track->replay.ticket && track->replay.ticket == pgm_ticket_of(&peer->tsi))
            return track;
    }
    return NULL;
}

static bool is_in_step(const pgm_track *track, const pgm_peer *replay)
{
    const pgm_numbering *numbering = &replay->numbering;
    return numbering->stream == track->stream && numbering->run_from &&
           numbering->run_from <= track->next;
}

static void take_replays_event(pgm_splicer *splicer, pgm_track *track, pgm_peer *replay)
{
    pgm_receiver *replays = splicer->recovery.replays;
    const struct pgm_event event = replays->item.event;
    const bool is_loss = event.type == PGM_EVENT_LOSS;
    /* Another replay would fare no better. */
    const bool is_final = event.causes & (PGM_LOSS_TOO_LARGE | PGM_LOSS_NO_MEMORY) &&
                          !(event.causes & ~(uint32_t)(PGM_LOSS_TOO_LARGE | PGM_LOSS_NO_MEMORY |
                                                       PGM_LOSS_INCOMPLETE | PGM_LOSS_DECLARED)) &&
                          event.position && event.end_position && is_in_step(track, replay);
    const bool goes_on = is_final || event.type == PGM_EVENT_SOURCE_STARTED;
    if (is_final)
        take_refusal(track, &event);
    else if (is_in_step(track, replay))
        advance(track, is_loss ? event.position : end_of_run(replay));
    pgm_receiver_consume(replays);
    if (!goes_on)
        pgm_recovery_end_replay(&splicer->recovery, track);
}

static bool present_replayed(pgm_splicer *splicer, pgm_track *track, pgm_peer *replay)
{
    pgm_item *item = &splicer->live->item;
    pgm_item *replayed = &splicer->recovery.replays->item;
    *item = *replayed;
    replayed->message.count = 0;
    replayed->peer = NULL;
    splicer->recovery.replays->taken++;
    item->peer = stand_in(splicer, &splicer->replayer, track);
    item->tsi = track->tsi;
    if (!splicer->context->config->timestamps)
        item->message.arrival_ns = 0;
    for (unsigned i = 0; i < item->message.count; i++)
        item->message.parts[i]->tsi = track->tsi;
    const uint64_t end = replay->numbering.passed.position;
    splicer->context->stats->positions_replayed += end - pgm_min(end, track->next);
    return present(splicer, track, end);
}

static void note_filtered(pgm_splicer *splicer)
{
    PGM_FOR_EACH_TRACK(track, splicer) {
        const pgm_peer *replay = pgm_recovery_peer(&splicer->recovery, track);
        if (replay && is_in_step(track, replay) && !pgm_track_has_notice(track))
            advance(track, end_of_run(replay));
    }
}

bool pgm_sort_replayed(pgm_splicer *splicer)
{
    pgm_receiver *replays = splicer->recovery.replays;
    for (pgm_item *item; (item = pgm_receiver_peek(replays));) {
        pgm_peer *replay = item->peer;
        pgm_track *track = track_of_replay(splicer, replay);
        if (!track) { /* anybody can send a stream that names no source */
            pgm_receiver_ignore(replays, &replay->tsi);
            continue;
        }
        if (pgm_sort_held(splicer, track))
            return true;
        if (replays->item.peer != replay) /* it has met the live stream, and is over */
            continue;
        if (item->is_event)
            take_replays_event(splicer, track, replay);
        else if (!is_in_step(track, replay))
            pgm_recovery_end_replay(&splicer->recovery, track);
        else if (present_replayed(splicer, track, replay))
            return true;
        if (pgm_sort_held(splicer, track))
            return true;
    }
    if (replays->topics)
        note_filtered(splicer);
    return false;
}
