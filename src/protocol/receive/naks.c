#include "protocol/receive/naks.h"

#include "protocol/receive/giving_up.h"
#include "protocol/receive/peer.h"

#define LEAST_BUDGETED_WAIT (500 * PGM_MS)
#define BACKLOG_MEMORY (500 * PGM_MS)
#define OWN_PAUSE (200 * PGM_MS)
#define READER_WAIT (20 * PGM_MS)
#define MEMORY_WAIT (10 * PGM_MS)

enum { TRIES_BEFORE_OVERFLOW = 12, HURRIED_TRIES = 12, QUEUE_TURNS = 16, QUICK_TRIES = 2 };
enum { UNLUCKY_AGEING = 4, FREE_REQUESTS = 2, KERNEL_PACKET_COST = 2304 };

/* A NAK being filled with the requests that are due. */
typedef struct request_list {
    pgm_packet nak;
    unsigned count;
    bool has_repeat; /* of a request that has failed once */
} request_list;

/* Waits grow with a gap's age, in case the path is dead or full. But while repairs fill other gaps,
 * an old one has only been unlucky, and under flow control the whole group is waiting for it.
 * That does not hold for what was turned away for lack of room, and a backlog takes its time. */
static uint64_t time_in_vain(const pgm_peer *peer, const pgm_gap *gap)
{
    const uint64_t now = peer->context->now;
    const uint64_t age = now - gap->found_at;
    if (peer->naks.served_at <= gap->found_at || !pgm_peer_reports_progress(peer) ||
        pgm_peer_has_set_retries(peer) || gap->sqn < peer->edges.overflow_end)
        return age;
    const uint64_t backlog = peer->window.gap_count * peer->naks.timing.repair_interval;
    return pgm_min(age, pgm_max(pgm_max((now - peer->naks.served_at) / UNLUCKY_AGEING, backlog),
                                pgm_nak_answer_time(&peer->naks.timing)));
}

static uint64_t patience_for(const pgm_peer *peer, const pgm_gap *gap, pgm_gap_state state)
{
    const pgm_config *config = peer->context->config;
    const pgm_nak_timing *timing = &peer->naks.timing;
    const uint64_t fixed = state == PGM_GAP_WAIT_NCF ? config->nak_repeat : config->nak_data_wait;
    /* A source that makes no last call must keep hearing NAKs, or it leaves. */
    const bool is_hurried =
        peer->life.ending == PGM_BY_FIN &&
        (!peer->spm.has_timing || gap->ncf_tries + gap->data_tries < HURRIED_TRIES);
    const uint64_t age = peer->context->now - gap->found_at;
    uint64_t patience = pgm_nak_patience(timing, fixed, time_in_vain(peer, gap), is_hurried);
    /* An NCF and its repair take the same path, so the round trip need not pass again. */
    if (!fixed && state == PGM_GAP_WAIT_DATA && gap->confirmed_at &&
        gap->data_tries < QUICK_TRIES && config->data_retries > 2 * QUICK_TRIES)
        patience = pgm_min(patience, pgm_nak_repair_patience(timing));
    /* One slow answer, as from a source that was paused, must not use up a budget in waiting. */
    if (!fixed && config->budget > age)
        patience = pgm_min(patience, pgm_max((config->budget - age) / 2, LEAST_BUDGETED_WAIT));
    return fixed || state == PGM_GAP_WAIT_NCF ? patience
                                              : pgm_max(patience, timing->repair_interval);
}

/* Adaptive waits end on a grid, so that thousands of gaps share their wake-ups and their NAKs. */
static void await(pgm_peer *peer, pgm_gap *gap, pgm_gap_state state)
{
    const pgm_config *config = peer->context->config;
    const uint64_t patience = patience_for(peer, gap, state);
    const bool is_fixed = state == PGM_GAP_WAIT_NCF ? config->nak_repeat : config->nak_data_wait;
    const uint64_t grid = is_fixed ? 0 : UINT64_MAX >> __builtin_clzll(patience / 8 | 1);
    pgm_rxw_schedule(&peer->window, gap, state, pgm_later(peer->context->now, patience) | grid);
}

static void note_answer(pgm_peer *peer, const pgm_gap *gap)
{
    if (gap->sqn != peer->naks.probe_sqn)
        return;
    /* A timer that is long overdue shows that the time went by in a pause of our own. */
    if (peer->context->now > pgm_later(gap->deadline, OWN_PAUSE)) {
        peer->naks.probe_sqn = 0;
        return;
    }
    const uint64_t elapsed = peer->context->now - peer->naks.probe_at;
    if (peer->naks.is_probe_repeated)
        pgm_nak_timing_answered_late(&peer->naks.timing, elapsed);
    else
        pgm_nak_timing_answered(&peer->naks.timing, elapsed);
    peer->naks.probe_sqn = 0;
}

/* The time that the source takes to give each receiver that asks a few repairs. */
static uint64_t few_turns(const pgm_peer *peer)
{
    return 4 * peer->naks.timing.repair_interval * pgm_max(peer->naks.timing.crowd, 1);
}

/* Receivers' queues take turns at the source, so it may serve a backlog in any order. */
static bool is_backlog_moving(const pgm_peer *peer, const pgm_gap *gap)
{
    return peer->naks.backlog_found_at <= gap->found_at &&
           peer->context->now < peer->naks.backlog_served_at + BACKLOG_MEMORY + few_turns(peer);
}

static void note_backlog_served(pgm_peer *peer, const pgm_gap *gap)
{
    const uint64_t now = peer->context->now;
    if (gap->found_at > peer->naks.backlog_found_at &&
        now < peer->naks.backlog_served_at + (BACKLOG_MEMORY + few_turns(peer)) / 2)
        return;
    peer->naks.backlog_found_at = gap->found_at;
    peer->naks.backlog_served_at = now;
}

/* A source that gets our reports has timed this path lately, so its reach needs little slack. */
static bool has_waited_its_turn(const pgm_peer *peer)
{
    const pgm_nak_timing *timing = &peer->naks.timing;
    const uint64_t elapsed = peer->context->now - peer->naks.probe_at;
    return pgm_nak_waited_its_turn(timing, elapsed) ||
           (pgm_peer_reports_progress(peer) && timing->was_answered && timing->reach &&
            elapsed > 2 * (timing->reach + timing->repair_interval + timing->queued));
}

void pgm_peer_note_filled(pgm_peer *peer, const pgm_gap *gap, unsigned flags)
{
    const uint64_t elapsed = peer->context->now - gap->found_at;
    if (!(flags & (PGM_SKB_REPAIR | PGM_SKB_REBUILT))) {
        pgm_nak_timing_reordered(&peer->naks.timing, elapsed);
        return;
    }
    const uint64_t bucket = elapsed ? 64 - (uint64_t)__builtin_clzll(elapsed) : 0;
    peer->stats->repair_times[pgm_min(bucket, PGM_REPAIR_TIME_BUCKETS - 1)]++;
    peer->stats->repair_time_us += elapsed;
    if (!(flags & PGM_SKB_REPAIR))
        return;
    if (gap->sqn == peer->naks.probe_sqn && has_waited_its_turn(peer))
        peer->naks.probe_sqn = 0;
    note_answer(peer, gap);
    note_backlog_served(peer, gap);
    if (gap->confirmed_at)
        pgm_round_trip_add(&peer->naks.timing.repair_lag, peer->context->now - gap->confirmed_at);
    pgm_nak_timing_repaired(&peer->naks.timing);
    peer->naks.served_ticket = pgm_max(peer->naks.served_ticket, gap->ticket);
    peer->naks.served_at = peer->context->now;
    peer->naks.repaired_sqn = gap->sqn;
    peer->naks.repaired_found_at = gap->found_at;
}

void pgm_peer_note_duplicate(pgm_peer *peer, uint64_t sqn, unsigned flags)
{
    if (sqn == peer->naks.repaired_sqn && !(flags & PGM_SKB_REPAIR)) {
        pgm_nak_timing_reordered(&peer->naks.timing,
                                 peer->context->now - peer->naks.repaired_found_at);
        peer->naks.repaired_sqn = 0;
    }
}

void pgm_peer_delay_naks(pgm_peer *peer)
{
    peer->naks.not_before = peer->context->now + pgm_nak_backoff(&peer->naks.timing, peer->context);
}

static void confirm_gap(pgm_peer *peer, pgm_gap *gap, const pgm_packet *ncf)
{
    if (gap->state == PGM_GAP_WAIT_DATA)
        return;
    peer->stats->requests_confirmed += gap->requests > 0;
    if (gap->state == PGM_GAP_BACK_OFF) {
        peer->stats->naks_suppressed++;
        gap->ticket = ++peer->naks.tickets;
    }
    gap->confirmed_at = ncf->type == PGM_NCF && peer->spm.has_timing ? peer->context->now : 0;
    note_answer(peer, gap);
    await(peer, gap, PGM_GAP_WAIT_DATA);
}

/* An NCF proves nothing about what was sent, for a source confirms whatever anyone asks. */
static void confirm(pgm_peer *peer, uint32_t requested, const pgm_packet *ncf)
{
    const bool is_parity = ncf->flags & PGM_OPT_PARITY;
    const uint32_t span = is_parity ? peer->window.group_size : 1;
    const uint64_t first = pgm_sqn_unwrap(requested & ~(span - 1), peer->window.end);
    bool is_enough = !is_parity;
    for (uint64_t sqn = first; sqn < first + span; sqn++) {
        pgm_gap *gap = pgm_rxw_gap(&peer->window, sqn);
        if (!gap)
            continue;
        if (!is_enough) {
            const unsigned need = pgm_peer_parity_need(peer, gap);
            if (need == 0 || need > (requested & (span - 1)) + 1)
                return;
            is_enough = true;
        }
        confirm_gap(peer, gap, ncf);
    }
}

static void open_gaps(pgm_peer *peer)
{
    pgm_context *context = peer->context;
    const uint64_t earliest = context->now + peer->naks.timing.reordering;
    uint64_t deadline = 0;
    for (pgm_gap *gap; (gap = pgm_rxw_open_gap(&peer->window, context->now));) {
        if (context->config->passive) {
            pgm_rxw_schedule(&peer->window, gap, PGM_GAP_WAIT_DATA, PGM_NEVER);
            continue;
        }
        if (deadline == 0) {
            /* A NAK that is already coming, and no later than ours would, takes these along. */
            const pgm_gap *last = pgm_rxw_last_gap(&peer->window, PGM_GAP_BACK_OFF);
            deadline = pgm_later(earliest, pgm_nak_backoff(&peer->naks.timing, context));
            if (last && last->deadline >= earliest && last->deadline < deadline)
                deadline = last->deadline;
            if (!peer->spm.has_come)
                pgm_peer_want_spm(peer);
        }
        pgm_rxw_schedule(&peer->window, gap, PGM_GAP_BACK_OFF, deadline);
    }
}

void pgm_peer_take_ncf(pgm_peer *peer, const pgm_packet *ncf)
{
    if (ncf->type == PGM_NCF)
        peer->stats->ncfs_received++;
    if (!peer->join.is_started)
        return;
    open_gaps(peer);
    const bool is_parity = ncf->flags & PGM_OPT_PARITY;
    if (peer->window.gap_count == 0 || (is_parity && peer->window.group_size == 1))
        return;
    confirm(peer, ncf->sqn, ncf);
    for (unsigned i = 0; ncf->has & PGM_HAS_NAK_LIST && i < ncf->list_length; i++)
        confirm(peer, ncf->list[i], ncf);
}

static pgm_gap *due_gap(const pgm_peer *peer, pgm_gap_state state)
{
    pgm_gap *gap = pgm_rxw_first_gap(&peer->window, state);
    return gap && gap->deadline <= peer->context->now ? gap : NULL;
}

/* True if what a full window turned away cannot be asked for until this gap is out of the way. */
static bool holds_up_repairs(const pgm_peer *peer, const pgm_gap *gap)
{
    const pgm_rxw *window = &peer->window;
    return gap->sqn == window->next && !pgm_peer_reports_progress(peer) &&
           window->scanned < peer->edges.overflow_end && !pgm_rxw_has_room(window, window->scanned);
}

/* For a request that may still be in the source's queue. If even its NCF is late on a long path,
 * the next repair will likely show that it was lost, and that is not worth another round trip. */
static void await_turn(pgm_peer *peer, pgm_gap *gap)
{
    const uint64_t now = peer->context->now;
    const uint64_t trip = peer->naks.timing.round_trip.smoothed;
    if (gap->state == PGM_GAP_WAIT_NCF && trip >= PGM_LONG_TRIP && now < gap->asked_at + 2 * trip &&
        !peer->context->config->nak_repeat)
        pgm_rxw_schedule(&peer->window, gap, gap->state, now + trip / 8);
    else
        await(peer, gap, gap->state);
}

/* *deadline is the end of the back-off that this round's retries share, or 0 until drawn. */
static void retry(pgm_peer *peer, pgm_gap *gap, uint64_t *deadline)
{
    pgm_context *context = peer->context;
    const bool lacks_ncf = gap->state == PGM_GAP_WAIT_NCF;
    const uint64_t since =
        context->now - pgm_min(patience_for(peer, gap, gap->state), context->now);
    const bool may_be_queued =
        gap->ticket > peer->naks.served_ticket &&
        context->now <
            gap->found_at + PGM_QUEUE_WAIT + (QUEUE_TURNS + peer->naks.most_gaps) * few_turns(peer);
    const bool is_in_slow_queue = !lacks_ncf && gap->ticket > peer->naks.served_ticket &&
                                  context->now > gap->found_at + 2 * BACKLOG_MEMORY &&
                                  is_backlog_moving(peer, gap);
    /* At a low rate, a few lost repairs are a long silence. */
    const uint64_t lull = PGM_MISSED_IN_A_ROW * peer->naks.timing.repair_interval;
    const bool is_being_served = peer->naks.served_at && peer->naks.served_at + lull > since;
    /* A source that makes its last call has nothing queued. */
    const bool is_called =
        peer->spm.timing.flags & PGM_TIMING_LAST_CALL &&
        peer->spm.timed_at > gap->asked_at + pgm_nak_answer_time(&peer->naks.timing);
    if (!is_called && ((may_be_queued && is_being_served) || is_in_slow_queue)) {
        await_turn(peer, gap);
        return;
    }
    if (lacks_ncf && gap->ncf_tries == 0 && peer->naks.timing.was_answered)
        peer->naks.timing.unanswered_at = context->now;
    if (gap->sqn == peer->naks.probe_sqn) {
        pgm_nak_timing_timed_out(&peer->naks.timing);
        peer->naks.is_probe_repeated = true;
        if (peer->naks.timing.was_answered)
            peer->naks.probe_sqn = 0;
    }
    const bool is_free = (may_be_queued || is_backlog_moving(peer, gap)) &&
                         peer->naks.repair_heard_at && peer->naks.repair_heard_at + lull > since;
    const pgm_gap_prospect prospect =
        is_free ? PGM_GAP_ASK_AGAIN : pgm_peer_spend_try(peer, gap, lacks_ncf);
    if (prospect == PGM_GAP_ONLY_WAIT)
        await(peer, gap, gap->state);
    if (prospect != PGM_GAP_ASK_AGAIN)
        return;
    if (gap->data_tries >= TRIES_BEFORE_OVERFLOW && holds_up_repairs(peer, gap)) {
        pgm_rxw_give_up(&peer->window, gap, PGM_LOSS_OVERFLOW);
        return;
    }
    if (*deadline == 0)
        *deadline = pgm_later(context->now, pgm_nak_backoff(&peer->naks.timing, context));
    pgm_rxw_schedule(&peer->window, gap, PGM_GAP_BACK_OFF, *deadline);
}

/* RFC 3208, section 9.3. Only retries that fall due with newer gaps are out of order. */
static void sort_requests(pgm_packet *nak)
{
    for (unsigned i = 0; i < nak->list_length; i++) {
        const uint32_t request = nak->list[i];
        unsigned at = i;
        for (; at > 0 && (int32_t)(request - nak->list[at - 1]) < 0; at--)
            nak->list[at] = nak->list[at - 1];
        const bool is_oldest = at == 0 && (int32_t)(request - nak->sqn) < 0;
        nak->list[at] = is_oldest ? nak->sqn : request;
        nak->sqn = is_oldest ? request : nak->sqn;
    }
}

static void send_list(pgm_peer *peer, request_list *list)
{
    if (list->count == 0)
        return;
    list->nak.list_length = (uint8_t)(list->count - 1);
    sort_requests(&list->nak);
    list->nak.has |= list->count > 1 ? PGM_HAS_NAK_LIST : 0U;
    pgm_peer_post(peer, &list->nak, PGM_OUT_ROUTER_ALERT);
    peer->stats->naks_sent++;
    if (peer->spm.has_timing && !peer->context->config->nak_repeat &&
        !pgm_outbox_is_full(peer->context) &&
        pgm_nak_wants_twin(&peer->naks.timing, list->has_repeat, peer->context->now)) {
        pgm_peer_post(peer, &list->nak, PGM_OUT_ROUTER_ALERT);
        peer->stats->naks_sent++;
    }
    peer->naks.asked_at = peer->context->now;
    list->count = 0;
    list->has_repeat = false;
}

static void add_to_list(pgm_peer *peer, request_list *list, uint64_t request, uint8_t flags)
{
    if (list->count > 0 && (list->count >= pgm_request_limit(peer->context, &list->nak) ||
                            list->nak.flags != flags || (flags && !peer->spm.has_session)))
        send_list(peer, list);
    if (list->count++ > 0) {
        list->nak.list[list->count - 2] = (uint32_t)request;
        return;
    }
    pgm_peer_begin_request(peer, &list->nak, PGM_NAK);
    list->nak.flags = flags;
    list->nak.sqn = (uint32_t)request;
    list->nak.nla = peer->paths.each[peer->paths.current].source;
    list->nak.group = peer->paths.group;
}

static void note_request(pgm_peer *peer, pgm_gap *gap)
{
    if (gap->requests == 0 && gap->ticket == 0 &&
        !pgm_rxw_gap(&peer->window, peer->naks.probe_sqn)) {
        peer->naks.probe_sqn = gap->sqn;
        peer->naks.probe_at = peer->context->now;
        peer->naks.is_probe_repeated = false;
    }
    /* On a path of unknown length, a repeat is no sign that a request has failed. */
    const bool may_be_early = peer->spm.has_timing && !peer->naks.timing.was_answered &&
                              peer->context->now < gap->found_at + PGM_LONGEST_TRIP;
    gap->requests += gap->requests == 0 || !may_be_early;
    gap->ticket = ++peer->naks.tickets;
    gap->asked_at = peer->context->now;
    await(peer, gap, PGM_GAP_WAIT_NCF);
}

static void request(pgm_peer *peer, request_list *list, pgm_gap *gap)
{
    const unsigned need = pgm_peer_parity_need(peer, gap);
    peer->stats->packets_requested += need ? need : 1;
    if (need == 0) {
        add_to_list(peer, list, gap->sqn, 0);
        list->has_repeat |= gap->requests == 1;
        note_request(peer, gap);
        return;
    }
    const uint32_t size = peer->window.group_size;
    const uint64_t group = gap->sqn & ~(uint64_t)(size - 1);
    add_to_list(peer, list, group | (need - 1), PGM_OPT_PARITY);
    for (uint64_t sqn = group; sqn < group + size; sqn++) {
        pgm_gap *member = pgm_rxw_gap(&peer->window, sqn);
        if (member)
            note_request(peer, member);
    }
}

/* Repairs that keep being turned away, by the window or by the kernel while the program is busy,
 * are asked for no faster than they can be taken. */
static bool can_take_repair(const pgm_peer *peer, const pgm_gap *gap)
{
    const pgm_rxw *window = &peer->window;
    if (gap->requests < FREE_REQUESTS || gap->sqn == window->next)
        return pgm_rxw_has_room(window, gap->sqn);
    const uint64_t buffered = peer->context->stats->receive_buffer / KERNEL_PACKET_COST;
    return pgm_rxw_has_room_to_ask(window, gap->sqn) &&
           (peer->receiver->kernel_dropped_at <= gap->asked_at || window->awaited <= buffered);
}

static void send_requests(pgm_peer *peer)
{
    pgm_context *context = peer->context;
    request_list list;
    list.count = 0;
    list.has_repeat = false;
    uint64_t backoff = PGM_NEVER;
    for (pgm_gap *gap;
         context->outbox.count + 2 <= PGM_OUTBOX_SIZE && (gap = due_gap(peer, PGM_GAP_BACK_OFF));) {
        const uint64_t wait =
            can_take_repair(peer, gap) ? pgm_peer_parity_wait(peer, gap) : READER_WAIT;
        if (wait == 0) {
            request(peer, &list, gap);
            continue;
        }
        if (backoff == PGM_NEVER)
            backoff = pgm_nak_backoff(&peer->naks.timing, context);
        pgm_rxw_schedule(&peer->window, gap, PGM_GAP_BACK_OFF, context->now + wait + backoff);
    }
    send_list(peer, &list);
}

void pgm_peer_run_naks(pgm_peer *peer)
{
    pgm_peer_expire_gaps(peer);
    open_gaps(peer);
    peer->naks.most_gaps = pgm_max(peer->naks.most_gaps, peer->window.gap_count);
    if (peer->window.gap_count == 0) {
        peer->naks.most_gaps = 0;
        pgm_peer_drop_parity(peer);
        return;
    }
    const bool went_unanswered = due_gap(peer, PGM_GAP_WAIT_NCF) != NULL;
    uint64_t deadline = 0;
    for (pgm_gap *gap;
         (gap = due_gap(peer, PGM_GAP_WAIT_NCF)) || (gap = due_gap(peer, PGM_GAP_WAIT_DATA));)
        retry(peer, gap, &deadline);
    pgm_paths_choose(&peer->paths, peer->context->now, went_unanswered);
    if (peer->spm.has_come && peer->context->now >= peer->naks.not_before)
        send_requests(peer);
    open_gaps(peer); /* giving up may have freed placeholders */
}

uint64_t pgm_peer_nak_deadline(const pgm_peer *peer)
{
    const pgm_rxw *window = &peer->window;
    const pgm_gap *oldest = pgm_rxw_oldest_gap(window);
    if (!oldest) {
        /* The packet at the head always has room, so only an allocation can have failed. */
        const bool is_stuck = window->scanned == window->next && window->next < window->end;
        return is_stuck ? peer->context->now + MEMORY_WAIT : PGM_NEVER;
    }
    uint64_t deadline = pgm_peer_gap_expiry(peer, oldest);
    for (pgm_gap_state state = 0; peer->spm.has_come && state < PGM_GAP_STATES; state++) {
        const pgm_gap *gap = pgm_rxw_first_gap(window, state);
        if (gap)
            deadline = pgm_min(deadline, pgm_max(gap->deadline, peer->naks.not_before));
    }
    return deadline;
}
