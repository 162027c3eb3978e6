/* The send path: admission, batching, and waiting for limits.
 *
 * While a batch fills, a call makes no system call, and with a service thread reads no clock. The
 * network is looked at after a flush, so a source answers NAKs even if its program only sends. */
#include "engine/admission.h"

#include "base/log.h"
#include "engine/keeper.h"

enum {
    POLL_INTERVAL_US = 50,
    POLLED_INTERVAL_US = 1000 /* where the program watches a descriptor itself */
};

bool pgm_take_turn(pgm_sock_t *sock)
{
    if (!pgm_sock_enter_connected(sock))
        return false;
    if (!sock->source) {
        pgm_sock_leave(sock);
        return pgm_fail("the socket only receives");
    }
    for (const unsigned turn = sock->next_turn++; turn != sock->current_turn;)
        pthread_cond_wait(&sock->changed, &sock->mutex);
    return true;
}

void pgm_end_turn(pgm_sock_t *sock)
{
    if (++sock->current_turn != sock->next_turn || sock->is_closing)
        pthread_cond_broadcast(&sock->changed);
    pgm_sock_leave(sock);
}

static void refresh_time(pgm_send_call *call)
{
    pgm_sock_read_clock(call->sock);
    call->has_fresh_time = true;
    call->is_blind = false;
}

static bool has_batch(const pgm_sock_t *sock)
{
    return pgm_source_batched(sock->source) > 0 ||
           (sock->source->bundle.packet && !sock->config.bundle_waits);
}

/* Charges the time since a refusal to what caused it. */
static void end_refusal(pgm_sock_t *sock)
{
    struct pgm_socket_stats *stats = sock->context.stats;
    const uint64_t waited = sock->context.now - sock->refused_at;
    if (sock->refusal == PGM_WAIT_FOR_RATE)
        stats->rate_limited_us += waited;
    else if (sock->refusal == PGM_WAIT_FOR_RECEIVERS)
        stats->congested_us += waited;
    else if (sock->refusal == PGM_WAIT_FOR_JOURNAL)
        stats->journal_limited_us += waited;
    if (sock->refusal == PGM_WAIT_FOR_RECEIVERS && sock->source->was_held_by_flow)
        stats->flow_limited_us += waited;
    sock->refusal = PGM_ADMITTED;
    sock->can_resume = sock->told_resume = false;
}

/* libzmq aborts on an error, so it is told to come back later. */
static int refuse_for_journal(const pgm_sock_t *sock)
{
    pgm_set_last_error(sock->journal_failure);
    return sock->config.habits.serves_libzmq ? PGM_IO_STATUS_RATE_LIMITED : PGM_IO_STATUS_ERROR;
}

int pgm_send_begin(pgm_send_call *call, pgm_sock_t *sock)
{
    if (!pgm_take_turn(sock))
        return PGM_IO_STATUS_ERROR;
    const pgm_source *source = sock->source;
    if (pgm_sock_is_stopping(sock) || source->is_finishing || pgm_sock_seal_failure(sock)) {
        const bool is_stopping = pgm_sock_is_stopping(sock);
        const char *cause =
            source->is_finishing ? "the stream has ended" : pgm_sock_seal_failure(sock);
        pgm_end_turn(sock);
        if (is_stopping)
            return PGM_IO_STATUS_EOF;
        return pgm_refuse(cause);
    }
    if (sock->journal_failure) {
        const int status = refuse_for_journal(sock);
        pgm_end_turn(sock);
        return status;
    }
    if (sock->config.send_timestamps)
        sock->source->sent_ns = sock->poller->ops->wall_clock(sock->poller) * 1000;
    *call = (pgm_send_call){ .sock = sock, .had_batch = has_batch(sock) };
    /* Only a thread can keep time for a call that does not. */
    call->is_blind = sock->service && pgm_batcher_pass(&sock->batcher);
    if (!call->is_blind) {
        refresh_time(call);
        end_refusal(sock);
        if (sock->keeper)
            pgm_keeper_note_call(sock);
        pgm_batcher_look(&sock->batcher, sock->context.now);
        sock->sender = pthread_self();
        /* Beside a system call a bundle of one costs nothing, but over ipc it shows. */
        sock->source->bundle.is_bypassed = pgm_config_is_local(&sock->config) &&
                                           !sock->batcher.is_holding &&
                                           !sock->config.bundle_waits && sock->config.rate == 0;
        const bool bundles =
            sock->batcher.blind_calls > 0 && sock->config.bundle && !sock->config.send_timestamps;
        atomic_store_explicit(&sock->bundles, bundles, memory_order_relaxed);
    }
    return PGM_IO_STATUS_NORMAL;
}

bool pgm_send_into_bundle(pgm_sock_t *sock, const struct pgm_iovec *message)
{
    if (!sock || !atomic_load_explicit(&sock->bundles, memory_order_relaxed) ||
        pgm_sock_is_inherited(sock) || pthread_mutex_trylock(&sock->mutex) != 0)
        return false;
    const bool is_taken =
        sock->batcher.blind_calls > 0 && sock->stage == PGM_CONNECTED && sock->service &&
        sock->current_turn == sock->next_turn && sock->blockage == PGM_SENT &&
        !sock->lost_data_to_mtu && !pgm_sock_is_stopping(sock) && !sock->source->is_finishing &&
        !pgm_sock_has_backlog(sock) && pgm_source_extend_bundle(sock->source, message, 1) == 1 &&
        pgm_batcher_pass(&sock->batcher);
    pthread_mutex_unlock(&sock->mutex);
    return is_taken;
}

/* How many packets like the newest the kernel takes as one. */
static size_t full_run(pgm_sock_t *sock)
{
    const pgm_source *source = sock->source;
    const size_t size = source->headroom + pgm_txw_get(&source->txw, source->txw.end - 1)->length;
    if (size != sock->run_packet_size) {
        sock->run_packet_size = size;
        sock->run_packets = pgm_run_capacity(&sock->config, size);
    }
    return sock->run_packets;
}

static void look_at_network(pgm_send_call *call, bool is_busy)
{
    pgm_sock_t *sock = call->sock;
    /* Unless we are busy, the service thread is watching, and the program is spared the wait. */
    if (sock->service && !is_busy)
        return;
    const uint64_t interval = sock->is_polled && !is_busy ? POLLED_INTERVAL_US : POLL_INTERVAL_US;
    if (sock->context.now < sock->stepped_at + interval)
        return;
    if (is_busy)
        pgm_sock_attend(sock);
    else
        pgm_sock_step(sock);
}

/* With more to come, a part of a run stays behind to be completed, and so does the open bundle. */
static void flush_batch(pgm_send_call *call, size_t run, bool expects_more)
{
    pgm_sock_t *sock = call->sock;
    pgm_batcher *batcher = &sock->batcher;
    if (!expects_more && pgm_sock_bundle_is_batched(sock))
        pgm_source_close_bundle(sock->source);
    const size_t unsent = pgm_source_batched(sock->source);
    if (unsent == 0)
        return;
    const size_t count = expects_more && run > 1 && unsent > run ? unsent - unsent % run : unsent;
    if (!call->has_fresh_time || unsent > 1)
        refresh_time(call);
    const bool is_busy = expects_more || batcher->is_holding;
    if (is_busy)
        pgm_sock_put_off_timer(sock, pgm_batcher_foresee(batcher, count));
    const uint64_t started = sock->context.now;
    pgm_sock_transmit(sock, count);
    const bool is_timed = sock->config.batch || sock->config.bundle;
    if (is_timed) {
        pgm_sock_read_clock(sock);
        pgm_batcher_flushed(batcher, started, sock->context.now, count);
    }
    const uint64_t ended = sock->context.now;
    look_at_network(call, is_busy);
    pgm_batcher_excuse(batcher, sock->context.now - ended);
    call->had_batch = has_batch(sock);
    call->has_fresh_time = false;
}

static void note_start_of_batch(pgm_send_call *call)
{
    if (call->had_batch)
        return;
    if (!call->has_fresh_time)
        refresh_time(call);
    pgm_batcher_begin(&call->sock->batcher, call->sock->context.now);
    call->had_batch = true;
}

static int status_of_refusal(const pgm_sock_t *sock)
{
    if (sock->refusal == PGM_WAIT_FOR_RECEIVERS && sock->config.reports_congestion)
        return PGM_IO_STATUS_CONGESTION;
    /* The descriptor for output stays writable while a link is down, so only a timer can wait. */
    return sock->refusal == PGM_WAIT_FOR_OUTPUT && sock->blockage == PGM_SEND_FULL
               ? PGM_IO_STATUS_WOULD_BLOCK
               : PGM_IO_STATUS_RATE_LIMITED;
}

static const char *reason_for_refusal(const pgm_sock_t *sock)
{
    if (sock->refusal == PGM_WAIT_FOR_RATE)
        return "the rate limit holds it back";
    if (sock->refusal == PGM_WAIT_FOR_RECEIVERS)
        return "receivers hold it back";
    if (sock->refusal == PGM_WAIT_FOR_JOURNAL)
        return "the journal's disk holds it back";
    return sock->blockage == PGM_SEND_LINK_DOWN ? "the link is down" : "the kernel's queue is full";
}

static int stop_waiting(const pgm_sock_t *sock, int status)
{
    char text[100];
    (void)snprintf(text, sizeof text, "the send stopped waiting: %s", reason_for_refusal(sock));
    pgm_set_last_error(text);
    return status;
}

/* Sleeps once, after a refusal. NORMAL means: offer again. */
static int await_way(pgm_send_call *call)
{
    pgm_sock_t *sock = call->sock;
    const pgm_config *config = &sock->config;
    if (call->gives_up_at == 0)
        call->gives_up_at =
            config->send_timeout ? pgm_later(sock->context.now, config->send_timeout) : PGM_NEVER;
    call->was_woken |= pgm_sock_take_wake(sock, PGM_FD_WAKE_WRITER);
    if (call->was_woken || sock->context.now >= call->gives_up_at) {
        return stop_waiting(sock, status_of_refusal(sock));
    }
    const uint64_t resume_at =
        sock->refusal == PGM_WAIT_FOR_OUTPUT ? PGM_NEVER : sock->source->resume_at;
    sock->is_send_asleep = true;
    const bool was_signalled = pgm_sock_wait(sock, false, pgm_min(resume_at, call->gives_up_at));
    sock->is_send_asleep = false;
    pgm_sock_attend(sock);
    /* Any other wait comes to an end by itself. */
    if (was_signalled && !sock->source->is_aborted && config->habits.signal_ends_wait &&
        sock->blockage == PGM_SEND_LINK_DOWN) {
        call->gives_up_at = sock->context.now;
        return stop_waiting(sock, PGM_IO_STATUS_ERROR);
    }
    end_refusal(sock);
    return PGM_IO_STATUS_NORMAL;
}

int pgm_send_make_way(pgm_send_call *call, pgm_admission admission)
{
    pgm_sock_t *sock = call->sock;
    pgm_source *source = sock->source;
    call->is_blind = false;
    if (admission == PGM_ADMISSION_NO_MEMORY) {
        pgm_fail("no memory for the message; repeat the call to try again");
        return PGM_IO_STATUS_ERROR;
    }
    if (sock->journal_failure)
        return refuse_for_journal(sock);
    if (admission == PGM_WAIT_FOR_RATE && !call->has_fresh_time) {
        refresh_time(call);
        return PGM_IO_STATUS_NORMAL;
    }
    if (!call->has_looked || call->looked_at_end != source->txw.end) {
        call->has_looked = true;
        call->looked_at_end = source->txw.end;
        pgm_sock_read_clock(sock);
        pgm_sock_transmit(sock, SIZE_MAX);
        pgm_sock_attend(sock);
    } else if (pgm_sock_is_stopping(sock)) {
        return PGM_IO_STATUS_EOF;
    } else {
        sock->refusal = admission;
        sock->refused_at = sock->context.now;
        pgm_batcher_held_up(&sock->batcher);
        const int status = sock->config.nonblocking ? status_of_refusal(sock) : await_way(call);
        if (status != PGM_IO_STATUS_NORMAL)
            return status;
        if (source->is_aborted)
            return PGM_IO_STATUS_EOF;
    }
    call->has_fresh_time = true;
    call->had_batch = has_batch(sock);
    if (sock->batcher.was_held_up)
        pgm_batcher_look(&sock->batcher, sock->context.now);
    return PGM_IO_STATUS_NORMAL;
}

int pgm_send_make_room(pgm_send_call *call, size_t size)
{
    return pgm_backlog_make_room(&call->sock->source->backlog, size)
               ? PGM_IO_STATUS_NORMAL
               : pgm_send_make_way(call, PGM_ADMISSION_NO_MEMORY);
}

void pgm_send_later(pgm_send_call *call, const struct pgm_iovec *pieces, size_t length)
{
    pgm_backlog_keep(call->sock->source, pieces, length);
    end_refusal(call->sock);
    call->is_blind = false; /* the call must end by setting the timer */
}

/* A message that has begun to leave cannot be taken back, so it is taken whole. */
static int leave_refused(pgm_send_call *call, const struct pgm_iovec *pieces, size_t length,
                         int status)
{
    pgm_source *source = call->sock->source;
    if (source->partial.total == 0 || pgm_sock_has_backlog(call->sock))
        return status;
    if (status == PGM_IO_STATUS_EOF) {
        pgm_source_abandon_message(source);
        return status;
    }
    pgm_send_later(call, pieces, length);
    return PGM_IO_STATUS_NORMAL;
}

static int refuse_for_mtu(const pgm_sock_t *sock)
{
    pgm_fail("mtu=%u leaves no room for data beside its topic and position", sock->config.mtu);
    return PGM_IO_STATUS_ERROR;
}

int pgm_send_clear_way(pgm_send_call *call)
{
    int status = PGM_IO_STATUS_NORMAL;
    for (pgm_admission admission; status == PGM_IO_STATUS_NORMAL &&
                                  (admission = pgm_sock_clear_way(call->sock)) != PGM_ADMITTED;)
        status = pgm_send_make_way(call, admission);
    return status;
}

int pgm_send_gap(pgm_send_call *call, const pgm_declared_gap *gap)
{
    pgm_source *source = call->sock->source;
    /* A journal can keep a gap only at a position. */
    const pgm_declared_gap least = { 1, gap->causes, false };
    if (call->sock->keeper && gap->messages == 0)
        gap = &least;
    const pgm_facts facts = { .has = (uint8_t)((source->labels.next.has & ~PGM_FACT_TOPIC) |
                                               PGM_FACT_GAP) };
    if (pgm_source_fragment_size(source, &facts) == 0)
        return refuse_for_mtu(call->sock);
    for (;;) {
        int status = pgm_send_clear_way(call);
        if (status != PGM_IO_STATUS_NORMAL)
            return status;
        if (gap->messages >= UINT64_MAX - pgm_source_next_position(source))
            return pgm_refuse("the gap reaches past the last position");
        const pgm_admission admission = pgm_source_declare_gap(source, gap);
        if (admission == PGM_ADMITTED)
            return PGM_IO_STATUS_NORMAL;
        if ((status = pgm_send_make_way(call, admission)) != PGM_IO_STATUS_NORMAL)
            return status;
    }
}

void pgm_send_full_runs(pgm_send_call *call)
{
    pgm_sock_t *sock = call->sock;
    if (!call->has_admitted || pgm_source_batched(sock->source) == 0 || pgm_sock_is_backed_up(sock))
        return;
    const size_t run = full_run(sock);
    if (pgm_source_batched(sock->source) >= run) {
        note_start_of_batch(call);
        flush_batch(call, run, true);
    }
}

int pgm_send_message(pgm_send_call *call, const struct pgm_iovec *pieces, size_t length)
{
    pgm_sock_t *sock = call->sock;
    if (length > sock->sizes.message) {
        pgm_fail("a message of %zu bytes is over this socket's limit of %zu; `max-message` raises "
                 "it, up to %d",
                 length, sock->sizes.message, PGM_MAX_MESSAGE);
        return PGM_IO_STATUS_ERROR;
    }
    const pgm_labels *labels = &sock->source->labels;
    if (length + PGM_FACTS_HEAD + PGM_MAX_FACTS > sock->sizes.fragment) {
        const size_t fragment = pgm_source_fragment_size(sock->source, &labels->next);
        if (fragment == 0)
            return refuse_for_mtu(sock);
        if (length > fragment && pgm_send_make_room(call, length) != PGM_IO_STATUS_NORMAL)
            return PGM_IO_STATUS_ERROR;
    }
    pgm_send_full_runs(call);
    for (;;) {
        pgm_admission admission = pgm_sock_clear_way(sock);
        if (admission == PGM_ADMITTED)
            admission = pgm_source_offer(sock->source, pieces, length);
        if (admission == PGM_ADMITTED) {
            call->has_admitted = true;
            return PGM_IO_STATUS_NORMAL;
        }
        const int status = pgm_send_make_way(call, admission);
        if (status != PGM_IO_STATUS_NORMAL)
            return leave_refused(call, pieces, length, status);
    }
}

int pgm_send_each(pgm_send_call *call, const struct pgm_iovec *messages, size_t count, size_t *done)
{
    call->sock->source->bundle.is_bypassed &= count == 1;
    for (const size_t first = *done; *done < count; ++*done) {
        const struct pgm_iovec *message = &messages[*done];
        if (*done > first &&
            pgm_source_slip_into_bundle(call->sock->source, message->iov_base, message->iov_len))
            continue;
        const int status = message->iov_base || message->iov_len == 0
                               ? pgm_send_message(call, message, message->iov_len)
                               : pgm_refuse("a message is NULL");
        if (status != PGM_IO_STATUS_NORMAL)
            return status;
        *done += pgm_source_extend_bundle(call->sock->source, message + 1, count - *done - 1);
    }
    return PGM_IO_STATUS_NORMAL;
}

/* Until all is written, and not just until there is room. */
static int await_journal(pgm_send_call *call)
{
    pgm_source *source = call->sock->source;
    source->tapped.most_unwritten = 1;
    const int status = pgm_send_make_way(call, pgm_source_gate(source));
    source->tapped.most_unwritten = PGM_MAX_UNWRITTEN;
    return status;
}

static int await_copies(pgm_send_call *call)
{
    pgm_sock_t *sock = call->sock;
    sock->source->spread.is_awaited = true;
    sock->source->resume_at = pgm_spread_deadline(sock->source);
    return pgm_send_make_way(call, sock->blockage == PGM_SENT ? PGM_WAIT_FOR_RECEIVERS
                                                              : PGM_WAIT_FOR_OUTPUT);
}

int pgm_send_drain(pgm_send_call *call)
{
    pgm_sock_t *sock = call->sock;
    int status = PGM_IO_STATUS_NORMAL;
    while (status == PGM_IO_STATUS_NORMAL) {
        const pgm_admission admission = pgm_sock_clear_way(sock);
        if (admission != PGM_ADMITTED) {
            status = pgm_send_make_way(call, admission);
            continue;
        }
        pgm_source_close_bundle(sock->source);
        if (pgm_source_unsent(sock->source) == 0 &&
            !pgm_spread_is_unfinished(&sock->source->spread))
            break;
        if (pgm_source_unsent(sock->source) == 0) {
            status = await_copies(call);
            continue;
        }
        if (pgm_source_sendable(sock->source) == 0) {
            status = await_journal(call);
            continue;
        }
        sock->source->resume_at = pgm_source_paced_until(sock->source);
        status = pgm_send_make_way(call, sock->source->resume_at ? PGM_WAIT_FOR_RECEIVERS
                                                                 : PGM_WAIT_FOR_OUTPUT);
    }
    return status;
}

static void send_or_hold(pgm_send_call *call)
{
    pgm_sock_t *sock = call->sock;
    const pgm_source *source = sock->source;
    const bool starts_batch = !call->had_batch;
    note_start_of_batch(call);
    const size_t unsent = pgm_source_batched(source);
    const size_t run = unsent > 0 && sock->config.batch ? full_run(sock) : 1;
    const bool is_last_for_now =
        starts_batch && pgm_bucket_wait(&source->data_rate, sock->context.now);
    const bool expects_more =
        !is_last_for_now &&
        (call->is_blind || pgm_batcher_holds(&sock->batcher, sock->context.now));
    if (!expects_more || unsent >= run)
        flush_batch(call, run, expects_more);
    /* With no thread to try again, the pace or a want of buffers would strand the message. */
    if (!sock->service && !sock->config.nonblocking &&
        (pgm_sock_is_short_of_buffers(sock) || pgm_source_paced_until(source) ||
         pgm_spread_is_unfinished(&source->spread)))
        pgm_send_drain(call);
}

/* With no thread to keep time, a program that slowed down would be left to fill its batch or
 * bundle, however long that took. */
static void send_overdue(const pgm_send_call *call)
{
    pgm_sock_t *sock = call->sock;
    const uint64_t held_until = pgm_sock_held_until(sock);
    if (held_until == PGM_NEVER || sock->refusal != PGM_ADMITTED)
        return;
    if (!call->has_fresh_time)
        pgm_sock_read_clock(sock);
    if (sock->context.now >= held_until)
        pgm_sock_step(sock);
}

/* On a virtual machine, setting a timer can take as long as sending. */
static void settle(pgm_sock_t *sock)
{
    const uint64_t timer_at = sock->timer_at;
    const uint64_t before = sock->context.now;
    pgm_sock_settle(sock);
    if (sock->timer_at == timer_at || !sock->batcher.is_holding)
        return;
    pgm_sock_read_clock(sock);
    pgm_batcher_excuse(&sock->batcher, sock->context.now - before);
}

int pgm_send_end(pgm_send_call *call, int status)
{
    pgm_sock_t *sock = call->sock;
    call->is_blind &= call->had_batch; /* or there may be no timer for what it leaves */
    if (has_batch(sock) && sock->refusal == PGM_ADMITTED)
        send_or_hold(call);
    if (!sock->service)
        send_overdue(call);
    if (!call->is_blind)
        settle(sock);
    if (sock->lost_data_to_mtu && !sock->config.habits.sends_ip_fragments &&
        status == PGM_IO_STATUS_NORMAL) {
        sock->lost_data_to_mtu = false;
        pgm_fail("the path refuses packets of mtu=%u, and data was lost; set a lower `mtu`",
                 sock->config.mtu);
        status = PGM_IO_STATUS_ERROR;
    }
    /* A call that had to take its message cannot show the wake, so the next one does. */
    if (call->was_woken && status == PGM_IO_STATUS_NORMAL)
        sock->poller->ops->signal(sock->poller, PGM_FD_WAKE_WRITER, true);
    pgm_end_turn(sock);
    return status;
}
