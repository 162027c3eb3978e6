/* Keeps the descriptors and the timer true: whenever a call would make progress, one is readable.
 *
 * Setting a timer is a system call and a timer that fires wakes a thread, so a busy socket must do
 * little of either. A deadline that moves away leaves the timer early, and it is moved only just
 * before it would fire. */
#include "engine/catching_up.h"
#include "engine/keeper.h"

#include <errno.h>

/* How long after the program's last step the service thread takes over again. */
#define GRACE (2 * PGM_MS)
#define MAX_HORIZON PGM_MS
#define BUSY_HORIZON 30 /* a program that is being batched is back by then */
#define TIME_TO_WAKE (200 * PGM_MS)
#define TIMER_IS_OLD (10 * PGM_MS)

enum { MOST_TURNS = 30 };

bool pgm_sock_has_item(pgm_sock_t *sock)
{
    const pgm_news *news = &sock->context.news;
    return news->first != news->end || (sock->receiver && pgm_receiver_peek(sock->receiver));
}

static void set_signal(pgm_sock_t *sock, pgm_descriptor which, bool is_raised)
{
    if (((sock->raised >> which & 1) != 0) == is_raised)
        return;
    sock->raised ^= 1U << which;
    sock->poller->ops->signal(sock->poller, which, is_raised);
}

static void set_timer(pgm_sock_t *sock, uint64_t time)
{
    sock->timer_at = time;
    sock->timer_set_at = sock->context.now;
    sock->poller->ops->set_timer(sock->poller, time);
}

void pgm_sock_put_off_timer(pgm_sock_t *sock, uint64_t busy_for)
{
    const uint64_t now = sock->context.now;
    if (sock->timer_at < now + busy_for + busy_for / 8 + BUSY_HORIZON)
        set_timer(sock,
                  now + busy_for - busy_for / 8 + pgm_max(sock->config.batch_delay, BUSY_HORIZON));
}

static void update_timer(pgm_sock_t *sock, uint64_t deadline)
{
    const uint64_t now = sock->context.now;
    if (deadline <= now) {
        if (sock->timer_at > now)
            set_timer(sock, now);
        return;
    }
    const uint64_t horizon = sock->batcher.is_holding ? BUSY_HORIZON : MAX_HORIZON;
    const bool is_about_to_fire = sock->timer_at <= now + pgm_min((deadline - now) / 2, horizon);
    if (deadline < sock->timer_at ||
        (deadline > sock->timer_at &&
         (is_about_to_fire || now >= sock->timer_set_at + TIMER_IS_OLD)))
        set_timer(sock, deadline);
}

/* True if the program may go to sleep on a descriptor that shows no packets, for something that
 * only a packet can bring. */
static bool relies_on_service(const pgm_sock_t *sock)
{
    return sock->awaits_results && !sock->is_behind &&
           (sock->receiver || sock->refusal != PGM_ADMITTED);
}

static bool is_attended(const pgm_sock_t *sock)
{
    return sock->sleepers > 0 || (!relies_on_service(sock) && sock->attended_at &&
                                  sock->context.now < sock->attended_at + GRACE);
}

/* Threads share one descriptor, so another's call must leave it readable for long enough that the
 * one that was refused wakes too. That one may never come, if it has left the polling to others. */
void pgm_sock_note_call(pgm_sock_t *sock)
{
    if (!sock->can_resume || sock->told_resume)
        return;
    pgm_sock_read_clock(sock);
    sock->told_resume = pthread_equal(sock->sender, pthread_self()) ||
                        sock->context.now >= sock->resumable_at + TIME_TO_WAKE;
}

/* Returns when to look again at a refused send. */
static uint64_t review_refusal(pgm_sock_t *sock)
{
    if (sock->refusal == PGM_ADMITTED || sock->can_resume || !sock->source)
        return PGM_NEVER;
    if (!sock->journal_failure && (pgm_sock_is_backed_up(sock) || pgm_sock_has_backlog(sock)))
        return PGM_NEVER;
    const pgm_admission admission = pgm_source_gate(sock->source);
    /* A send that waits for the journal goes on to send what is written, or to fail. */
    sock->can_resume = admission == PGM_ADMITTED || sock->journal_failure ||
                       (sock->refusal == PGM_WAIT_FOR_JOURNAL && admission != PGM_WAIT_FOR_JOURNAL);
    sock->resumable_at = sock->context.now;
    sock->has_shown_resume = false;
    const bool is_awaited = sock->wants_resume || sock->refusal == PGM_WAIT_FOR_RECEIVERS;
    return is_awaited && (admission == PGM_WAIT_FOR_RATE || admission == PGM_WAIT_FOR_RECEIVERS)
               ? sock->source->resume_at
               : PGM_NEVER;
}

/* News of interfaces has one descriptor for the whole process, which only a service thread or a
 * sleeping call watches. Sockets that are only polled take turns to look, so that the process does
 * so about once a second, however many there are. */
static uint64_t time_to_look_for_news(pgm_sock_t *sock)
{
    if (sock->service || sock->news_service || !sock->is_polled ||
        sock->poller->links.interface_news < 0)
        return PGM_NEVER;
    pgm_registry_add_turn(sock);
    const uint64_t period = pgm_clamp(pgm_registry_turns(), 1, MOST_TURNS) * PGM_SECOND;
    const uint64_t earliest = sock->links_reviewed_at + PGM_REVIEW_INTERVAL;
    return earliest + period - (earliest + sock->poller->seed % period) % period;
}

/* Asks the link through shared memory to show its next packet, if anybody relies on that, for it
 * costs the sender a system call. Returns true if packets are there already. */
static bool has_unshown_input(pgm_sock_t *sock, bool is_pending)
{
    pgm_link *local = sock->links.local;
    return local &&
           (sock->sleepers > 0 || (sock->is_polled && !is_pending) ||
            (sock->service && !is_attended(sock))) &&
           !local->ops->arm(local);
}

/* A program that waits for edges needs one for each reason, though the other keeps the signal up.
 */
static void renew_edge(pgm_sock_t *sock, bool has_input, bool may_resume)
{
    if (sock->wants_resume &&
        ((has_input && !sock->has_shown_input) || (may_resume && !sock->has_shown_resume)))
        set_signal(sock, PGM_FD_PENDING, false);
    sock->has_shown_input = has_input;
    sock->has_shown_resume = may_resume;
}

void pgm_sock_settle(pgm_sock_t *sock)
{
    const uint64_t now = sock->context.now;
    const uint64_t journal_at = sock->keeper ? pgm_keeper_settle(sock) : PGM_NEVER;
    const uint64_t resume_at = pgm_min(review_refusal(sock), journal_at);
    const bool has_input = pgm_sock_has_item(sock) ||
                           (sock->receiver && pgm_receiver_awaits_reclaim(sock->receiver)) ||
                           (pgm_sock_catching_up(sock) &&
                            pgm_receiver_awaits_reclaim(sock->catching_up->reader->receiver));
    const bool may_resume = sock->can_resume && sock->wants_resume && !sock->told_resume;
    bool is_pending = has_input || may_resume;
    uint64_t deadline = pgm_min(pgm_sock_deadline(sock), resume_at);
    if (has_unshown_input(sock, is_pending))
        deadline = now;

    if (sock->sleepers > 0) {
        /* A sleeping call keeps its own time, but another thread may have brought that forward. */
        if (deadline >= pgm_min(sock->reader_wakes_at, sock->writer_wakes_at))
            deadline = PGM_NEVER;
        else if (sock->readers > 0 && !sock->service)
            is_pending = true;
    } else {
        if (sock->service && !sock->world->is_simulated &&
            (sock->service_stands_back || is_attended(sock)))
            deadline = pgm_min(deadline, sock->attended_at + GRACE);
        deadline = pgm_min(deadline, time_to_look_for_news(sock));
        /* The next batch would want the timer straight back. */
        const uint64_t hot_until = pgm_batcher_deadline(&sock->batcher, sock->config.batch_delay);
        if (hot_until > now)
            deadline = pgm_min(deadline, hot_until);
    }
    sock->is_behind &= is_pending;
    if (sock->service_stands_back && sock->sleepers == 0 && relies_on_service(sock))
        deadline = now;
    set_signal(sock, PGM_FD_ACK,
               sock->can_resume &&
                   (sock->refusal == PGM_WAIT_FOR_RECEIVERS ||
                    (sock->refusal == PGM_WAIT_FOR_JOURNAL && sock->is_send_asleep)));
    set_signal(sock, PGM_FD_REPAIR,
               sock->source && sock->blockage == PGM_SENT && deadline <= now &&
                   pgm_roster_has_requests(&sock->source->roster));
    update_timer(sock, deadline);
    renew_edge(sock, has_input, may_resume);
    set_signal(sock, PGM_FD_PENDING, is_pending); /* last, for whom it wakes wants the lock */
}

bool pgm_sock_take_wake(pgm_sock_t *sock, pgm_descriptor which)
{
    const bool is_raised = pgm_poller_is_raised(sock->poller, which);
    if (is_raised)
        sock->poller->ops->signal(sock->poller, which, false);
    return is_raised;
}

bool pgm_sock_wait(pgm_sock_t *sock, bool is_reader, uint64_t limit)
{
    uint64_t *wakes_at = is_reader ? &sock->reader_wakes_at : &sock->writer_wakes_at;
    pgm_link *local = sock->links.local;
    if (local && !local->ops->arm(local))
        limit = sock->context.now;
    const uint64_t deadline = *wakes_at =
        pgm_min(limit, pgm_min(pgm_sock_deadline(sock), review_refusal(sock)));
    unsigned descriptors = sock->blockage == PGM_SEND_FULL ? 1U << PGM_FD_SEND : 0;
    if (!sock->service)
        descriptors |= 1U << PGM_FD_REVIEW;
    if (is_reader)
        descriptors |= 1U << PGM_FD_PENDING | 1U << PGM_FD_WAKE_READER;
    else if (sock->refusal == PGM_WAIT_FOR_RECEIVERS || sock->refusal == PGM_WAIT_FOR_JOURNAL)
        descriptors |= 1U << PGM_FD_ACK;
    if (!is_reader && sock->is_send_asleep)
        descriptors |= 1U << PGM_FD_WAKE_WRITER;
    sock->sleepers++;
    pgm_sock_settle(sock);
    pgm_sock_leave(sock);
    errno = 0;
    sock->poller->ops->wait(sock->poller, descriptors, deadline);
    const bool was_signalled = errno == EINTR;
    pgm_sock_lock(sock);
    sock->sleepers--;
    sock->has_slept = true;
    *wakes_at = PGM_NEVER;
    return was_signalled;
}

pgm_service_advice pgm_sock_serve(pgm_sock_t *sock)
{
    if (!pgm_sock_lock_unless_busy(sock))
        return PGM_COME_BACK_SOON;
    pgm_service_advice advice = PGM_WATCH_NOTHING;
    if (sock->stage == PGM_CONNECTED) {
        sock->has_slept = true;
        sock->is_behind = sock->raised >> PGM_FD_PENDING & 1;
        pgm_sock_step(sock);
        sock->service_stands_back = is_attended(sock);
        pgm_sock_settle(sock);
        advice = sock->service_stands_back ? PGM_WATCH_TIMER : PGM_WATCH_PACKETS;
    }
    pgm_sock_leave(sock);
    return advice;
}

bool pgm_sock_catch_up(pgm_sock_t *sock)
{
    pgm_sock_note_call(sock);
    if (!sock->awaits_results || !pgm_sock_has_item(sock))
        pgm_sock_attend(sock);
    pgm_sock_note_idle(sock, false);
    pgm_sock_settle(sock);
    return pgm_sock_has_item(sock) || atomic_load(&sock->is_interrupted);
}
