#include "engine/replay.h"

#include "base/hash_index.h"
#include "engine/inner.h"

#include <glib.h>
#include <inttypes.h>

#define UNHEARD_LIFE (5 * PGM_SECOND)
#define SILENT_LIFE (10 * PGM_SECOND)
#define FULL_RETRY 100
#define SHORTEST_IDLE 250
#define LONGEST_IDLE (16 * PGM_MS)
#define LONGEST_BUNDLE_NS (UINT64_C(3600) * 1000000000) /* within its 32 bits of microseconds */

enum { RUNS_PER_TURN = 4 };

/* The outside, as the replay's socket sees it. */

static pgm_poller *servers_poller(pgm_poller *poller)
{
    return PGM_OWNER(poller, pgm_replay, poller)->server->poller;
}

static uint64_t read_now(pgm_poller *poller)
{
    return servers_poller(poller)->ops->now(servers_poller(poller));
}

static uint64_t read_wall_clock(pgm_poller *poller)
{
    return servers_poller(poller)->ops->wall_clock(servers_poller(poller));
}

static pgm_clock_state read_clock_state(pgm_poller *poller, bool is_wanted)
{
    return servers_poller(poller)->ops->clock_state(servers_poller(poller), is_wanted);
}

static void ignore_timer(G_GNUC_UNUSED pgm_poller *poller, G_GNUC_UNUSED uint64_t deadline)
{
}

static void ignore_signal(G_GNUC_UNUSED pgm_poller *poller, G_GNUC_UNUSED pgm_descriptor which,
                          G_GNUC_UNUSED bool is_raised)
{
}

static void keep_poller(G_GNUC_UNUSED pgm_poller *poller)
{
}

static pgm_poller *lend_poller(pgm_world *world, G_GNUC_UNUSED pgm_error_t **error)
{
    static const pgm_poller_ops ops = { .now = read_now,
                                        .wall_clock = read_wall_clock,
                                        .clock_state = read_clock_state,
                                        .set_timer = ignore_timer,
                                        .signal = ignore_signal,
                                        .destroy = keep_poller };
    pgm_replay *replay = PGM_OWNER(world, pgm_replay, world);
    pgm_context *context = &replay->server->context;
    const uint64_t drawn = pgm_random(context);
    replay->poller.ops = &ops;
    replay->poller.seed = pgm_keyed_hash(context->secret, &drawn, sizeof drawn);
    return &replay->poller;
}

static size_t send_packets(pgm_link *link, const pgm_outgoing *packets, size_t count)
{
    pgm_replay *replay = PGM_OWNER(link, pgm_replay, link);
    pgm_link *shared = replay->server->links.each[0];
    pgm_outgoing addressed[PGM_MAX_RUN_PACKETS];
    size_t done = 0;
    for (size_t step = 0, sent = 0; done < count && sent == step; done += sent) {
        step = pgm_min(count - done, pgm_run_capacity(&replay->sock->config, packets[done].length));
        for (size_t i = 0; i < step; i++) {
            addressed[i] = packets[done + i];
            addressed[i].to = &replay->receiver;
        }
        sent = shared->ops->send(shared, addressed, step);
    }
    return done;
}

static bool connect_link(G_GNUC_UNUSED pgm_link *link, G_GNUC_UNUSED const pgm_addr *group,
                         G_GNUC_UNUSED pgm_error_t **error)
{
    return true;
}

static bool is_up(G_GNUC_UNUSED const pgm_link *link)
{
    return true;
}

static void keep_link(G_GNUC_UNUSED pgm_link *link)
{
}

static unsigned lend_link(pgm_link_factory *factory, G_GNUC_UNUSED const pgm_link_request *request,
                          pgm_link *links[PGM_MAX_PATHS], G_GNUC_UNUSED pgm_error_t **error)
{
    static const pgm_link_ops ops = {
        .connect = connect_link, .send = send_packets, .is_up = is_up, .destroy = keep_link
    };
    pgm_replay *replay = PGM_OWNER(factory, pgm_replay, factory);
    replay->link = *replay->server->links.each[0];
    replay->link.ops = &ops;
    replay->link.descriptors = (pgm_poll_set){ .output = -1, .interface_news = -1 };
    links[0] = &replay->link;
    return 1;
}

static void keep_factory(G_GNUC_UNUSED pgm_link_factory *factory)
{
}

static pgm_link_factory *lend_factory(pgm_world *world, G_GNUC_UNUSED pgm_poller *poller,
                                      G_GNUC_UNUSED int family, G_GNUC_UNUSED int protocol,
                                      G_GNUC_UNUSED pgm_error_t **error)
{
    pgm_replay *replay = PGM_OWNER(world, pgm_replay, world);
    replay->factory = (pgm_link_factory){ .open = lend_link, .destroy = keep_factory };
    return &replay->factory;
}

/* The replay itself. */

static bool open_socket(pgm_replay *replay, const pgm_catch_up *request)
{
    const pgm_sock_t *server = replay->server;
    pgm_config config;
    pgm_inner_configure(
        &config, &server->config, PGM_PART_REPLAY_SOURCE,
        "congestion=on&bundle=on&window=16MiB&spm=500ms&audience=1&max-receivers=4");
    config.to = (pgm_addr_list){ 1, { replay->receiver } };
    config.mtu = (uint32_t)pgm_min(config.mtu, pgm_max(request->mtu, 256));
    config.drop_ppm = 0;
    replay->world = (pgm_world){ .new_poller = lend_poller,
                                 .new_link_factory = lend_factory,
                                 .is_simulated = server->world->is_simulated };
    replay->sock = pgm_inner_bind(server, &replay->world, &config, request->ticket, NULL);
    if (!replay->sock || !pgm_sock_connect(replay->sock, NULL))
        return false;
    pgm_source_number_from(replay->sock->source, request->stream, request->position);
    return true;
}

pgm_replay *pgm_replay_new(pgm_sock_t *server, pgm_journal_reader *reader,
                           const pgm_catch_up *request, const pgm_addr *receiver)
{
    pgm_replay *replay = calloc(1, sizeof *replay);
    if (!replay) {
        pgm_journal_reader_close(reader);
        return NULL;
    }
    replay->server = server;
    replay->reader = reader;
    replay->receiver = *receiver;
    replay->ticket = request->ticket;
    replay->heard_at = server->context.now;
    pgm_journal_seek(reader, request->position);
    if (open_socket(replay, request))
        return replay;
    pgm_replay_free(replay);
    return NULL;
}

static bool has_lost_reader(const pgm_source *source)
{
    return source->flow.has_heard_reader && !pgm_chain_first(&source->flow.readers);
}

void pgm_replay_free(pgm_replay *replay)
{
    pgm_source *source = replay->sock ? replay->sock->source : NULL;
    if (source && source->flow.confirmations == 0) {
        pgm_source_abort(source, 0);
        pgm_sock_transmit(replay->sock, SIZE_MAX);
        pgm_sock_run(replay->sock);
    }
    pgm_inner_free(replay->sock);
    pgm_journal_reader_close(replay->reader);
    pgm_node_remove(&replay->in_server);
    free(replay);
}

static uint64_t read_end_of(const pgm_replay *replay)
{
    const pgm_source *source = replay->sock->source;
    pgm_node *reader = pgm_chain_first(&source->flow.readers);
    return reader ? PGM_OWNER(reader, pgm_member, in_flow)->reader.read_end : 0;
}

bool pgm_replay_take(pgm_replay *replay, const uint8_t *bytes, size_t length,
                     const pgm_incoming *origin)
{
    pgm_incoming one = *origin;
    one.bytes = bytes;
    one.length = one.segment = (uint32_t)length;
    replay->heard_at = replay->sock->context.now =
        pgm_max(replay->sock->context.now, replay->server->context.now);
    replay->is_heard = true;
    const uint64_t read_end = read_end_of(replay);
    pgm_sock_take(replay->sock, &one);
    if (replay->idle_time == 0)
        replay->feed_at = 0;
    return read_end && read_end_of(replay) > read_end;
}

void pgm_log_damage(const pgm_journal_reader *reader, const pgm_record *record)
{
    const pgm_journal_damage damage = pgm_journal_last_damage(reader);
    g_autofree char *shown = g_strescape(damage.path, NULL);
    pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
            "\"%s\" is damaged at byte %" PRIu64 ", so %" PRIu64 " positions from %" PRIu64
            " cannot be replayed",
            shown, damage.offset, record->count, record->position);
}

static void finish(pgm_replay *replay)
{
    pgm_source_finish(replay->sock->source);
    replay->feed_at = PGM_NEVER;
}

/* False if there are no messages now. */
static bool read_messages(pgm_replay *replay)
{
    pgm_error_t *error = NULL;
    const pgm_record *first = replay->records;
    int count = 0;
    do {
        count = pgm_journal_read(replay->reader, replay->records, PGM_REPLAY_RECORDS, &error);
    } while (count > 0 && first->count == 0);
    if (error)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION, "a replay ends early: %s",
                error->message);
    pgm_error_free(error);
    if (count == 0 && replay->follows) {
        replay->idle_time = pgm_clamp(2 * replay->idle_time, SHORTEST_IDLE, LONGEST_IDLE);
        replay->feed_at = replay->sock->context.now + replay->idle_time;
        pgm_source_close_bundle(replay->sock->source);
        return false;
    }
    if (count <= 0 || pgm_record_is_hole(first)) {
        finish(replay);
        return false;
    }
    replay->count = (size_t)count;
    replay->done = replay->alike_end = 0;
    replay->idle_time = 0;
    for (size_t i = 0; i < replay->count; i++)
        replay->messages[i] = (struct pgm_iovec){ (void *)first[i].data, first[i].length };
    return true;
}

static void label_next(pgm_replay *replay)
{
    pgm_source *source = replay->sock->source;
    const pgm_record *next = &replay->records[replay->done];
    pgm_labels_set_topic(&source->labels, next->topic, next->topic_length);
    replay->alike_end = pgm_max(replay->alike_end, replay->done + 1);
    while (replay->alike_end < replay->count &&
           replay->records[replay->alike_end].topic_length == next->topic_length &&
           (next->topic_length == 0 || replay->records[replay->alike_end].topic == next->topic))
        replay->alike_end++;
    if (next->time_ns - replay->bundle_time_ns > LONGEST_BUNDLE_NS) {
        replay->bundle_time_ns = next->time_ns;
        pgm_source_close_bundle(source);
    }
    source->sent_ns = next->time_ns;
}

/* Offers the next message, and those that join it in a bundle. False if that must wait. */
static bool offer(pgm_replay *replay)
{
    pgm_sock_t *sock = replay->sock;
    pgm_source *source = sock->source;
    const struct pgm_iovec *message = &replay->messages[replay->done];
    label_next(replay);
    if (message->iov_len > sock->sizes.message ||
        (source->labels.next.topic_length > 0 &&
         pgm_source_fragment_size(source, &source->labels.next) == 0)) {
        const pgm_declared_gap gap = { .messages = 1,
                                       .causes = PGM_LOSS_TOO_LARGE,
                                       .is_exact = true };
        if (pgm_source_declare_gap(source, &gap) == PGM_ADMITTED) {
            replay->done++;
            return true;
        }
        replay->feed_at = sock->context.now + PGM_MS;
        return false;
    }
    const pgm_admission admission = pgm_source_offer(source, message, message->iov_len);
    if (admission == PGM_ADMITTED) {
        replay->done++;
        replay->done +=
            pgm_source_extend_bundle(source, message + 1, replay->alike_end - replay->done);
    } else if (admission == PGM_ADMISSION_NO_MEMORY) {
        replay->feed_at = sock->context.now + LONGEST_IDLE;
    } else if (admission != PGM_WAIT_FOR_OUTPUT) {
        replay->feed_at = source->resume_at;
    }
    return admission == PGM_ADMITTED;
}

static void feed(pgm_replay *replay, pgm_bucket *rate)
{
    pgm_sock_t *sock = replay->sock;
    pgm_source *source = sock->source;
    const size_t run = pgm_run_capacity(&sock->config, sock->config.mtu);
    const uint64_t turn_end = source->txw.end + RUNS_PER_TURN * run;
    while (source->txw.end < turn_end && sock->blockage == PGM_SENT) {
        if ((replay->feed_at = pgm_bucket_wait(rate, sock->context.now)) ||
            (replay->done == replay->count && !read_messages(replay)))
            break;
        const uint64_t before = source->txw.end;
        const bool is_taken = offer(replay);
        for (uint64_t sqn = pgm_max(before, source->txw.trail); sqn < source->txw.end; sqn++)
            pgm_bucket_charge(rate,
                              source->packet_overhead + pgm_txw_get(&source->txw, sqn)->length,
                              sock->context.now);
        if (!is_taken)
            break;
        if (pgm_source_unsent(source) >= run) {
            pgm_sock_read_clock(sock);
            pgm_sock_transmit(sock, SIZE_MAX);
        }
    }
    pgm_labels_set_topic(&source->labels, NULL, 0);
    pgm_sock_transmit(sock, SIZE_MAX);
}

static uint64_t end_of_patience(const pgm_replay *replay)
{
    return replay->heard_at + (replay->is_heard ? SILENT_LIFE : UNHEARD_LIFE);
}

bool pgm_replay_run(pgm_replay *replay, pgm_bucket *rate)
{
    pgm_sock_t *sock = replay->sock;
    pgm_source *source = sock->source;
    pgm_sock_read_clock(sock);
    if (has_lost_reader(source) || sock->context.now >= end_of_patience(replay))
        return false;
    pgm_sock_run(sock);
    if (source->is_finishing)
        replay->feed_at = pgm_flow_wait_for_end(&source->flow);
    else if (sock->context.now >= replay->feed_at)
        feed(replay, rate);
    if (source->is_finishing && replay->feed_at == 0)
        replay->feed_at = PGM_NEVER;
    return !has_lost_reader(source) && !sock->lost_data_to_mtu;
}

uint64_t pgm_replay_deadline(const pgm_replay *replay)
{
    const pgm_sock_t *sock = replay->sock;
    if (sock->blockage == PGM_SEND_FULL)
        return sock->context.now + FULL_RETRY;
    const bool can_feed =
        sock->blockage == PGM_SENT && pgm_source_unsent(sock->source) < PGM_MAX_UNSENT;
    return pgm_min(pgm_min(pgm_sock_deadline(sock), end_of_patience(replay)),
                   can_feed ? replay->feed_at : PGM_NEVER);
}
