/* Packets to the links, and what to do when they refuse them: data is kept and tried again. */
#include "engine/keeper.h"

#include <errno.h>

#define BUFFER_RETRY PGM_MS
#define LINK_RETRY (50 * PGM_MS)
#define PATH_MTU_REMINDER (10 * PGM_SECOND)

/* Bounds one call's repairs; the deadline then brings the caller straight back. */
enum { MAX_ROUNDS = 4 };

/* So many in a row are no chance. */
enum { MANY_REFUSALS = 32 };

static void set_link_down(pgm_sock_t *sock, bool is_down, int reason)
{
    if (sock->context.stats->link_down == is_down)
        return;
    sock->context.stats->link_down = is_down;
    sock->link_down_at = sock->context.now;
    pgm_announce_own(&sock->context, is_down ? PGM_EVENT_LINK_DOWN : PGM_EVENT_LINK_UP, NULL,
                     (uint32_t)reason);
}

/* A link with no carrier may still serve this host's own receivers. */
static void note_data_passing(pgm_sock_t *sock)
{
    const bool is_up = !pgm_links_are_down(&sock->links);
    set_link_down(sock, !is_up, is_up ? 0 : ENETDOWN);
}

static void set_blockage(pgm_sock_t *sock, pgm_send_result result)
{
    sock->blockage = result;
    sock->retry_at = sock->context.now + (result == PGM_SEND_LINK_DOWN ? LINK_RETRY : BUFFER_RETRY);
}

static void pay_copies(pgm_sock_t *sock)
{
    if (sock->blockage == PGM_SENT && pgm_links_owe(&sock->links))
        set_blockage(sock, pgm_links_pay(&sock->links));
}

static void note_too_big(pgm_sock_t *sock)
{
    const uint64_t now = sock->context.now;
    if (sock->path_mtu_told_at && now < sock->path_mtu_told_at + PATH_MTU_REMINDER)
        return;
    sock->path_mtu_told_at = now;
    pgm_announce_own(&sock->context, PGM_EVENT_PATH_MTU, NULL, sock->config.mtu);
}

/* A rule that refuses some packets is loss like any other. One that refuses all is a failure. */
static void note_firewall(pgm_sock_t *sock, size_t sent, bool has_passed, bool is_data)
{
    if (has_passed)
        sock->passed_at = sock->context.now;
    if (is_data) {
        sock->data_refusals = has_passed ? 0 : sock->data_refusals + sent;
        sock->has_passed_data |= has_passed;
    }
}

bool pgm_sock_is_walled_in(const pgm_sock_t *sock)
{
    return sock->context.stats->firewall_refusals > 0 &&
           (sock->passed_at < sock->source->fin_sent_at ||
            sock->data_refusals >= (sock->has_passed_data ? MANY_REFUSALS : 1));
}

/* Returns how many are dealt with, and sets the blockage if that is not all. A packet that can
 * never be sent is passed over, so that receivers learn of its loss and the rest goes on. */
static size_t send_packets(pgm_sock_t *sock, const pgm_outgoing *packets, size_t count,
                           size_t first_data)
{
    size_t done = 0;
    while (done < count && sock->blockage == PGM_SENT) {
        pgm_send_result result = PGM_SENT;
        const struct pgm_socket_stats *stats = sock->context.stats;
        const uint64_t refusals = stats->firewall_refusals;
        const uint64_t calls = stats->send_calls; /* counts only those that sent something */
        const size_t sent =
            sock->seal ? pgm_sock_send_sealed(sock, packets + done, count - done, &result)
                       : pgm_links_send(&sock->links, packets + done, count - done, &result);
        const int reason = errno;
        if (sent > 0 && !packets[done].to &&
            (packets[done].path == PGM_ALL_PATHS || sock->context.path_count == 1))
            note_data_passing(sock);
        if (sent > 0)
            note_firewall(sock, sent,
                          stats->firewall_refusals == refusals || stats->send_calls > calls,
                          first_data != SIZE_MAX);
        done += sent;
        if (done == count || result == PGM_SENT)
            continue;
        if (result == PGM_SEND_TOO_BIG) {
            sock->lost_data_to_mtu |= done++ >= first_data;
            note_too_big(sock);
            continue;
        }
        set_blockage(sock, result);
        if (result == PGM_SEND_LINK_DOWN)
            set_link_down(sock, true, reason);
    }
    return done;
}

static void send_control(pgm_sock_t *sock)
{
    pgm_outbox *outbox = &sock->context.outbox;
    const size_t done = send_packets(sock, outbox->packets, outbox->count, SIZE_MAX);
    if (sock->source)
        pgm_source_sent_control(sock->source, outbox->packets, done);
    if (!outbox->is_cut_off && pgm_links_are_down(&sock->links))
        outbox->cut_off_at = sock->context.now;
    outbox->is_cut_off = pgm_links_are_down(&sock->links);
    if (done < outbox->count || outbox->is_cut_off)
        outbox->stuck_at = sock->context.now;
    /* Control packets are repeated anyway. They would be stale by the time that a link is back,
     * and a full outbox would stop the receiver's timers. */
    const size_t kept = sock->blockage == PGM_SEND_LINK_DOWN ? 0 : PGM_OUTBOX_SIZE / 2;
    pgm_outbox_remove(outbox, outbox->count - pgm_min(outbox->count - done, kept));
}

/* True once no round of unicast copies is unfinished. */
static bool send_later_copies(pgm_sock_t *sock, bool is_hurried)
{
    size_t count;
    for (const pgm_outgoing *packets;
         sock->blockage == PGM_SENT &&
         (packets = pgm_spread_collect(sock->source, is_hurried, &count));)
        pgm_spread_sent(sock->source, send_packets(sock, packets, count, SIZE_MAX));
    return !pgm_spread_is_unfinished(&sock->source->spread);
}

static void send_data(pgm_sock_t *sock, size_t data_limit)
{
    pgm_source *source = sock->source;
    const uint64_t end = source->sent_end + pgm_min(data_limit, pgm_source_sendable(source));
    if (pgm_spread_is_unfinished(&source->spread))
        send_later_copies(sock, false);
    for (int round = 0;
         sock->blockage == PGM_SENT && (round < MAX_ROUNDS || source->sent_end < end); round++) {
        const size_t count = pgm_source_collect(source, (size_t)(end - source->sent_end));
        if (count == 0 ||
            (pgm_spread_is_unfinished(&source->spread) && pgm_spread_is_overtaken(source, count) &&
             !send_later_copies(sock, true)))
            break;
        if (source->audience.count > 1 && !pgm_spread_is_unfinished(&source->spread))
            pgm_spread_plan(source, count);
        const bool has_more_repairs = pgm_source_staged_repairs(source) == PGM_MAX_STAGED_REPAIRS;
        pgm_source_sent(source, send_packets(sock, source->collected, count,
                                             pgm_source_staged_repairs(source)));
        if (count < PGM_MAX_COLLECTED && !has_more_repairs)
            break;
    }
}

void pgm_sock_transmit(pgm_sock_t *sock, size_t data_limit)
{
    if (sock->keeper)
        data_limit = pgm_keeper_exchange(sock, data_limit);
    if (sock->blockage != PGM_SENT && sock->blockage != PGM_SEND_FULL &&
        sock->context.now < sock->retry_at)
        return;
    /* Only offering the data that was refused can show that the way is clear. */
    if (sock->blockage != PGM_SENT)
        data_limit = SIZE_MAX;
    sock->blockage = PGM_SENT;
    pgm_audience *audience = sock->source ? &sock->source->audience : NULL;
    if (audience && audience->has_changed)
        audience->has_changed =
            !pgm_links_set_destinations(&sock->links, audience->destinations, audience->count);
    pay_copies(sock);
    if (sock->context.outbox.count > 0)
        send_control(sock);
    if (sock->source)
        send_data(sock, data_limit);
    pay_copies(sock);
}

void pgm_sock_transmit_all(pgm_sock_t *sock)
{
    pgm_source_close_bundle(sock->source);
    pgm_sock_transmit(sock, SIZE_MAX);
}

void pgm_sock_note_idle(pgm_sock_t *sock, bool will_wait)
{
    if (!sock->source || sock->refusal != PGM_ADMITTED ||
        !pthread_equal(sock->sender, pthread_self()))
        return;
    /* Many a program that is flat out looks at its socket once after each message. */
    const uint64_t messages = sock->context.stats->messages_sent;
    const bool is_first_look = sock->idle_after != messages;
    sock->idle_after = messages;
    if (is_first_look && !will_wait)
        return;
    const bool was_holding = sock->batcher.is_holding;
    pgm_batcher_end(&sock->batcher);
    if (!was_holding)
        return;
    if (pgm_sock_bundle_is_batched(sock))
        pgm_source_close_bundle(sock->source);
    pgm_sock_transmit(sock, SIZE_MAX);
}

static uint64_t bundle_held_until(const pgm_sock_t *sock)
{
    const pgm_source *source = sock->source;
    const pgm_config *config = &sock->config;
    if (!source->bundle.packet)
        return PGM_NEVER;
    if (config->bundle_waits)
        return pgm_later(source->bundle.opened_at, config->bundle_delay);
    const uint64_t longest = pgm_min(config->batch_delay, config->bundle_delay);
    return pgm_max(pgm_batcher_deadline(&sock->batcher, longest), pgm_source_bundle_wait(source));
}

static uint64_t journal_held_until(const pgm_sock_t *sock)
{
    const pgm_source *source = sock->source;
    if (pgm_source_batched(source) == 0)
        return PGM_NEVER;
    return sock->config.batch ? pgm_batcher_deadline(&sock->batcher, sock->config.batch_delay)
                              : sock->context.now;
}

uint64_t pgm_sock_held_until(const pgm_sock_t *sock)
{
    const pgm_source *source = sock->source;
    const uint64_t bundle = bundle_held_until(sock);
    if (pgm_source_unsent(source) == 0)
        return bundle;
    if (sock->keeper)
        return pgm_min(bundle, journal_held_until(sock));
    const uint64_t paced_until = pgm_source_paced_until(source);
    if (paced_until)
        return sock->config.bundle_waits ? pgm_min(bundle, paced_until) : paced_until;
    const bool is_batched = sock->config.batch && sock->blockage == PGM_SENT;
    return is_batched
               ? pgm_min(bundle, pgm_batcher_deadline(&sock->batcher, sock->config.batch_delay))
               : sock->context.now;
}
