/* The one service step, shared by the send calls, the receive calls and the GSource. */
#include "engine/catching_up.h"
#include "engine/keeper.h"
#include "engine/replay_server.h"

#define BUSY_FOR (2 * PGM_SECOND)
#define BUSY_LOOK (2 * PGM_MS)
#define IDLE_LOOK (50 * PGM_MS)
#define REVIEW_RETRY (100 * PGM_MS)

enum { MAX_ROUNDS = 4, LOOKS_PER_STEP = 1024, SMALLEST_PACKET = 32, LEAST_DRAINED = 16 << 20 };

static void read_wall_clock(pgm_sock_t *sock)
{
    pgm_poller *poller = sock->poller;
    pgm_context *context = &sock->context;
    const pgm_config *config = &sock->config;
    context->wall_offset = poller->ops->wall_clock(poller) - context->now;
    sock->wall_read_at = context->now;
    if (config->send_timestamps && config->can_send)
        context->needs_time_of_day = context->needs_clock_state = true;
    if (context->needs_clock_state && context->now >= sock->clock_state_due) {
        context->clock =
            poller->ops->clock_state(poller, config->send_timestamps || config->timestamps);
        sock->clock_state_due = context->now + PGM_SECOND;
    }
}

void pgm_sock_read_clock(pgm_sock_t *sock)
{
    const uint64_t now = sock->context.now = sock->poller->ops->now(sock->poller);
    if (sock->context.needs_time_of_day || sock->wall_read_at == 0 ||
        now >= sock->wall_read_at + PGM_SECOND)
        read_wall_clock(sock);
}

/* Receivers send their NAKs to the address in the latest SPM. */
static void follow_addresses(pgm_sock_t *sock)
{
    for (unsigned i = 0; i < sock->links.count; i++) {
        pgm_link *link = sock->links.each[i];
        if (!link->has_moved)
            continue;
        link->has_moved = false;
        sock->context.addresses[i] = link->address;
        sock->unlisted_inputs &= ~(1U << i);
        sock->unlisted_inputs |= (unsigned)link->has_unlisted_input << i;
        if (sock->source) {
            pgm_spm_send(sock->source);
            pgm_spm_restart_heartbeat(sock->source);
        }
    }
}

void pgm_sock_run(pgm_sock_t *sock)
{
    pgm_context *context = &sock->context;
    follow_addresses(sock);
    if (sock->keeper)
        pgm_keeper_run(sock);
    if (sock->links.listener_waits && sock->receiver->fallback.has_met_multicaster)
        pgm_links_start_listener(&sock->links, &context->group);
    if (pgm_sock_has_backlog(sock)) {
        pgm_sock_transmit(sock, SIZE_MAX);
        pgm_sock_clear_way(sock);
        pgm_sock_transmit(sock, SIZE_MAX);
    }
    if (sock->source && context->now >= pgm_sock_held_until(sock)) {
        if (sock->blockage == PGM_SENT)
            pgm_batcher_end(&sock->batcher);
        pgm_sock_transmit_all(sock);
    }
    if (context->now >= sock->refers_at)
        pgm_replay_server_refer(sock);
    if (sock->config.part == PGM_PART_REPLAY_SERVER) {
        pgm_sock_transmit(sock, 0);
        pgm_replay_server_run(sock->server);
    }
    for (int round = 0; round < MAX_ROUNDS; round++) {
        if (sock->seal)
            pgm_seal_run(sock->seal);
        if (sock->source)
            pgm_source_run(sock->source);
        if (pgm_sock_catching_up(sock))
            pgm_splicer_prepare(sock->catching_up->splicer);
        if (sock->receiver)
            pgm_receiver_run(sock->receiver);
        if (pgm_sock_catching_up(sock))
            pgm_catching_up_run(sock);
        const bool may_have_more = context->outbox.count > PGM_OUTBOX_SIZE / 2;
        pgm_sock_transmit(sock, 0);
        if (!may_have_more || sock->blockage != PGM_SENT)
            break;
    }
}

static void take_departure(pgm_sock_t *sock, const pgm_departure *departure)
{
    if (departure->is_source && sock->receiver)
        pgm_receiver_lose_source(sock->receiver, &departure->address);
    else if (!departure->is_source && sock->source)
        pgm_source_lose_receiver(sock->source, &departure->address, departure->has_died);
}

/* Returns true if the link may hold more. */
static bool read_link(pgm_sock_t *sock, pgm_link *link)
{
    /* A link that must be asked to show packets knows whether anybody has waited for it. */
    const bool is_spinning = sock->config.busy_poll > 0 || sock->is_spinning || link->ops->arm;
    const pgm_arrivals arrivals = link->ops->receive(link, is_spinning && !sock->has_slept);
    pgm_sock_read_clock(sock);
    if (sock->receiver)
        pgm_sock_note_drops(sock);
    if (sock->receiver && (arrivals.may_have_more || arrivals.count > PGM_FEW_AT_ONCE))
        sock->receiver->crowding.backlog_read_at = sock->context.now;
    for (size_t i = 0; i < arrivals.count; i++)
        pgm_sock_take(sock, &arrivals.datagrams[i]);
    for (size_t i = 0; i < arrivals.departed_count; i++)
        take_departure(sock, &arrivals.departed[i]);
    if (arrivals.has_newcomer && sock->source)
        pgm_source_greet_receiver(sock->source);
    return arrivals.may_have_more;
}

bool pgm_sock_watch_memory(pgm_sock_t *sock)
{
    pgm_link *link = sock->links.local;
    if (!link || sock->links.repeats_locally || sock->seal)
        return false;
    for (unsigned look = 0; look < LOOKS_PER_STEP; look++) {
        if (link->ops->has_input(link)) {
            read_link(sock, link);
            return sock->context.outbox.count == 0;
        }
        if (atomic_load_explicit(&sock->contenders, memory_order_relaxed) > 0)
            break;
    }
    return false;
}

static void drain_link(pgm_sock_t *sock, pgm_link *link)
{
    const struct pgm_socket_stats *stats = sock->context.stats;
    /* Packets may come faster than they are read. */
    uint64_t room = pgm_max(stats->receive_buffer, LEAST_DRAINED) / SMALLEST_PACKET;
    for (uint64_t before = stats->packets_received; room > 0 && read_link(sock, link);
         before = stats->packets_received)
        room -= pgm_clamp(stats->packets_received - before, 1, room);
}

void pgm_sock_drain(pgm_sock_t *sock)
{
    sock->has_slept = true;
    if (sock->links.listener)
        drain_link(sock, sock->links.listener);
    for (unsigned i = 0; i < sock->links.count; i++)
        drain_link(sock, sock->links.each[i]);
    sock->has_slept = false;
    sock->stepped_at = sock->context.now;
}

bool pgm_sock_step(pgm_sock_t *sock)
{
    const uint64_t packets = sock->context.stats->packets_received;
    bool has_more = sock->links.listener && read_link(sock, sock->links.listener);
    for (unsigned i = 0; i < sock->links.count; i++)
        has_more |= read_link(sock, sock->links.each[i]);
    if (sock->links.repeats_locally)
        has_more |= read_link(sock, sock->links.local);
    if (pgm_sock_catching_up(sock))
        has_more |= pgm_catching_up_read(sock, sock->context.stats->packets_received > packets);
    sock->has_slept = false;
    sock->stepped_at = sock->context.now;
    if (pgm_poller_is_raised(sock->poller, PGM_FD_REVIEW) ||
        sock->context.now >= sock->links_reviewed_at + PGM_REVIEW_INTERVAL) {
        sock->links_reviewed_at = sock->context.now;
        pgm_links_review(&sock->links, sock->poller);
    }
    pgm_sock_run(sock);
    if (sock->config.max_age && sock->receiver && pgm_chain_first(&sock->receiver->stale))
        pgm_sock_skip_stale(sock);
    return has_more;
}

bool pgm_sock_attend(pgm_sock_t *sock)
{
    const bool has_more = pgm_sock_step(sock);
    sock->attended_at = sock->context.now;
    return has_more;
}

/* Programs fetch a socket's descriptors once, so one that is opened later needs the timer. */
static uint64_t time_to_read_unlisted(const pgm_sock_t *sock)
{
    const uint64_t busy_at = pgm_max(sock->source->data_sent_at, sock->source->repairs.needed_at);
    return sock->stepped_at + (sock->stepped_at < busy_at + BUSY_FOR ? BUSY_LOOK : IDLE_LOOK);
}

uint64_t pgm_sock_deadline(const pgm_sock_t *sock)
{
    uint64_t deadline = sock->receiver ? pgm_receiver_deadline(sock->receiver) : PGM_NEVER;
    if (sock->keeper)
        deadline = pgm_min(deadline, pgm_keeper_deadline(sock));
    /* A budget runs out whether or not NAKs can leave. */
    if (sock->blockage != PGM_SENT)
        return sock->receiver && pgm_receiver_can_run(sock->receiver)
                   ? pgm_min(deadline, sock->retry_at)
                   : sock->retry_at;
    if (sock->seal)
        deadline = pgm_min(deadline, pgm_seal_deadline(sock->seal));
    if (pgm_sock_catching_up(sock))
        deadline = pgm_min(deadline, pgm_catching_up_deadline(sock));
    if (sock->config.part == PGM_PART_REPLAY_SERVER)
        deadline = pgm_min(deadline, pgm_replay_server_deadline(sock->server));
    deadline = pgm_min(deadline, sock->refers_at);
    if (sock->links.owes_review)
        deadline = pgm_min(deadline, sock->links_reviewed_at + REVIEW_RETRY);
    if (!sock->source)
        return deadline;
    if (sock->unlisted_inputs)
        deadline = pgm_min(deadline, time_to_read_unlisted(sock));
    return pgm_min(pgm_min(deadline, pgm_backlog_deadline(&sock->source->backlog)),
                   pgm_min(pgm_source_deadline(sock->source), pgm_sock_held_until(sock)));
}
