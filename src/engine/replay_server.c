#include "engine/replay_server.h"

#include "base/hash_index.h"
#include "config/paths.h"
#include "engine/inner.h"
#include "engine/replay.h"
#include "protocol/handshake.h"

#include <arpa/inet.h>
#include <glib.h>

#define REFERRAL_SPACING (10 * PGM_MS)
#define SUMMARY_LIFE PGM_MS
#define STRANGERS_SUMMARY_LIFE (20 * PGM_MS)
#define NEED_MEMORY (500 * PGM_MS)
#define FRUITLESS_NEED (30 * PGM_SECOND)

struct pgm_replay_server {
    /* Fixed from the start */
    pgm_sock_t *sock;
    char *folder;
    bool is_of_source;
    bool hears_any_address;
    bool serves_only_this_host;
    uint64_t pass;
    uint32_t most_replays;
    struct pgm_socket_stats *owners_stats; /* it writes only its own fields */

    /* The owner's */
    uint64_t referred_at;
    _Atomic uint64_t needed_until;

    /* Under the server's lock */
    pgm_addr addresses[PGM_MAX_PATHS]; /* of the owner's links */
    pgm_tsi_t source;
    pgm_journal_reader *reader; /* for answers; NULL until there is a journal */
    pgm_journal_summary summary;
    uint64_t summarized_at;
    uint64_t told_damage_at; /* a position */
    bool is_failing;
    pgm_node replays;
    uint32_t replay_count;
    uint64_t advanced_at; /* when a receiver last got further, or the need began */
    uint64_t needed_at;
    pgm_bucket rate;
    uint64_t key_changes;
};

/* The owner's side. */

static const char *journal_to_serve(const pgm_config *config)
{
    if (config->part != PGM_PART_OWN || config->catch_up_receivers == 0)
        return "";
    return config->catch_up_journal[0] != '\0' || !config->can_send ? config->catch_up_journal
                                                                    : config->journal;
}

static pgm_replay_server *new_server(pgm_sock_t *owner, pgm_sock_t *sock)
{
    const pgm_config *config = &owner->config;
    pgm_context *context = &owner->context;
    const bool is_local = pgm_config_is_local(config);
    pgm_replay_server *server = g_new(pgm_replay_server, 1);
    *server = (pgm_replay_server){
        .sock = sock,
        .folder = pgm_config_path(config, journal_to_serve(config), &context->group,
                                  ntohs(context->port), !owner->world->is_simulated),
        .is_of_source = config->catch_up_journal[0] == '\0',
        .hears_any_address = config->unicast,
        .serves_only_this_host = is_local || config->ttl == 0,
        .pass = is_local ? pgm_keyed_hash(sock->context.secret, "pass", 4) : 0,
        .most_replays = config->catch_up_receivers,
        .owners_stats = context->stats,
    };
    if (server->is_of_source)
        server->source = context->tsi;
    memcpy(server->addresses, context->addresses, sizeof server->addresses);
    pgm_chain_init(&server->replays);
    pgm_bucket_set_rate(&server->rate, config->catch_up_rate);
    return server;
}

static void free_server(pgm_replay_server *server)
{
    if (server->reader)
        pgm_journal_reader_close(server->reader);
    g_free(server->folder);
    g_free(server);
}

static bool open_server(pgm_sock_t *owner, pgm_error_t **error)
{
    pgm_config config;
    pgm_inner_configure(&config, &owner->config, PGM_PART_REPLAY_SERVER,
                        "service=thread&subscribers=1&max-receivers=1");
    config.multicast_port = owner->config.catch_up_port;
    config.send_buffer = owner->config.send_buffer;
    pgm_sock_t *sock = pgm_inner_bind(owner, owner->world, &config, 0, error);
    if (!sock)
        return false;
    sock->server = new_server(owner, sock);
    /* Not by pgm_sock_lock(), whose end would let the log handler run under the owner's lock. */
    pthread_mutex_lock(&sock->mutex);
    const bool is_connected = pgm_sock_connect(sock, error);
    pthread_mutex_unlock(&sock->mutex);
    if (is_connected) {
        owner->server = sock->server;
        owner->context.stats->catch_up_port = sock->links.each[0]->port;
    } else {
        free_server(sock->server);
        pgm_inner_free(sock);
    }
    return is_connected;
}

bool pgm_replay_server_start(pgm_sock_t *owner, pgm_error_t **error)
{
    if (owner->server || journal_to_serve(&owner->config)[0] == '\0')
        return true;
    if (!pgm_config_is_local(&owner->config) || owner->config.catch_up_port)
        return open_server(owner, error);
    /* Shared memory works on a host with no network at all. */
    if (!open_server(owner, NULL))
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK,
                "nobody can catch up from the journal, which needs loopback: %s", pgm_last_error());
    return true;
}

void pgm_replay_server_hear_call(pgm_sock_t *owner)
{
    const uint64_t referred_at = owner->server->referred_at;
    owner->refers_at =
        pgm_max(owner->context.now, referred_at ? referred_at + REFERRAL_SPACING : 0);
}

void pgm_replay_server_refer(pgm_sock_t *owner)
{
    pgm_replay_server *server = owner->server;
    pgm_context *context = &owner->context;
    if (pthread_mutex_trylock(&server->sock->mutex) == 0) {
        memcpy(server->addresses, context->addresses, sizeof server->addresses);
        pthread_mutex_unlock(&server->sock->mutex);
    }
    const pgm_catch_up referral = { .step = PGM_CATCH_UP_REFERRAL,
                                    .port = (uint16_t)context->stats->catch_up_port,
                                    .pass = server->pass };
    pgm_post_catch_up(context, &referral, context->port, owner->source ? NULL : &context->group,
                      PGM_ALL_PATHS);
    server->referred_at = context->now;
    owner->refers_at = PGM_NEVER;
}

uint64_t pgm_replay_server_needed_until(const pgm_replay_server *server)
{
    return server ? atomic_load_explicit(&server->needed_until, memory_order_relaxed) : 0;
}

pgm_sock_t *pgm_replay_server_socket(const pgm_replay_server *server)
{
    return server->sock;
}

void pgm_replay_server_stop(pgm_replay_server *server)
{
    if (!server)
        return;
    const bool is_inherited = pgm_sock_is_inherited(server->sock);
    pgm_sock_close(server->sock, false);
    if (!is_inherited)
        free_server(server);
}

/* Its own side. */

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it */
static void count(uint64_t *statistic, int64_t change)
{
    __atomic_fetch_add(statistic, (uint64_t)change, __ATOMIC_RELAXED);
}

/* A replay keeps the source though the disk holds this thread up, but not if it never gets further.
 */
static void note_need(pgm_replay_server *server)
{
    const uint64_t now = server->sock->context.now;
    if (now >= server->needed_at + FRUITLESS_NEED || server->needed_at == 0)
        server->advanced_at = now;
    server->needed_at = now;
    const uint64_t limit = server->advanced_at + FRUITLESS_NEED;
    atomic_store_explicit(&server->needed_until,
                          server->replay_count ? limit : pgm_min(limit, now + NEED_MEMORY),
                          memory_order_relaxed);
}

static bool is_own_address(const pgm_replay_server *server, const pgm_addr *address)
{
    return pgm_addr_is_loopback(address) || pgm_addr_same_host(address, &server->addresses[0]) ||
           pgm_addr_same_host(address, &server->addresses[1]);
}

static pgm_replay *replay_for(const pgm_replay_server *server, const pgm_addr *receiver)
{
    const pgm_node *all = &server->replays;
    for (pgm_node *node = pgm_chain_first(all); node; node = pgm_chain_after(all, node)) {
        pgm_replay *replay = PGM_OWNER(node, pgm_replay, in_server);
        if (replay->receiver.port == receiver->port &&
            pgm_addr_same_host(&replay->receiver, receiver))
            return replay;
    }
    return NULL;
}

/* A journal is no more public than its stream: it is served where that is sent. */
bool pgm_replay_server_admit(pgm_replay_server *server, const pgm_tsi_t *tsi, const uint8_t *bytes,
                             size_t length, const pgm_incoming *origin)
{
    if ((!server->hears_any_address && !is_own_address(server, &origin->to)) ||
        (server->serves_only_this_host && !is_own_address(server, &origin->from)))
        return false;
    pgm_replay *replay = pgm_tsi_is_nobody(tsi) ? NULL : replay_for(server, &origin->from);
    if (replay && replay->ticket == pgm_ticket_of(tsi) &&
        pgm_replay_take(replay, bytes, length, origin))
        server->advanced_at = server->sock->context.now;
    return pgm_tsi_is_nobody(tsi);
}

static bool note_outcome(pgm_replay_server *server, pgm_error_t *error)
{
    const bool is_failure = error && error->code != PGM_ERROR_NOENT;
    if (is_failure && !server->is_failing)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION, "catching up cannot be served: %s",
                error->message);
    server->is_failing = is_failure;
    const bool is_good = error == NULL;
    pgm_error_free(error);
    return is_good;
}

static pgm_journal_reader *open_reader(pgm_replay_server *server)
{
    pgm_error_t *error = NULL;
    pgm_journal_reader *reader =
        pgm_journal_reader_open(server->sock->world->disk, server->folder, &error);
    note_outcome(server, error);
    return reader;
}

static void summarize(pgm_replay_server *server, uint64_t life)
{
    const uint64_t now = server->sock->context.now;
    if (server->summarized_at && now < server->summarized_at + life)
        return;
    server->summarized_at = now;
    pgm_error_t *error = NULL;
    if (server->reader || (server->reader = open_reader(server)))
        pgm_journal_summarize(server->reader, &server->summary, &error);
    if (!server->reader || !note_outcome(server, error))
        server->summary.stream = 0;
}

/* Moves the answer's position on to the first message from there on. False if reading fails. */
static bool find_message(pgm_replay_server *server, pgm_catch_up *answer)
{
    pgm_error_t *error = NULL;
    pgm_record record;
    pgm_journal_seek(server->reader, answer->position);
    while (answer->position < answer->end &&
           pgm_journal_read(server->reader, &record, 1, &error) > 0) {
        if (record.kind == PGM_RECORD_MESSAGE) {
            answer->source = server->is_of_source ? server->source : record.source;
            return true;
        }
        if (record.kind == PGM_RECORD_DAMAGED && record.position != server->told_damage_at) {
            server->told_damage_at = record.position;
            pgm_log_damage(server->reader, &record);
        }
        answer->flags |=
            pgm_record_is_hole(&record) && record.is_estimate ? PGM_CATCH_UP_ESTIMATE : 0;
        answer->position = record.position + record.count;
    }
    answer->position = answer->end = pgm_max(answer->position, answer->end);
    return note_outcome(server, error);
}

static bool look_up(pgm_replay_server *server, const pgm_catch_up *question, pgm_catch_up *answer)
{
    answer->end = server->summary.end;
    answer->position = question->position;
    if (question->flags & PGM_CATCH_UP_BY_TIME) {
        pgm_error_t *error = NULL;
        bool is_cut_short = false;
        pgm_journal_seek_time(server->reader, pgm_min(question->position, UINT64_MAX / 1000) * 1000,
                              &answer->position, &is_cut_short, &error);
        if (!note_outcome(server, error))
            return false;
        answer->flags |= is_cut_short ? PGM_CATCH_UP_CUT_SHORT : 0;
    }
    answer->position = pgm_clamp(answer->position, 1, answer->end);
    if (answer->position == answer->end)
        return true;
    note_need(server);
    return find_message(server, answer);
}

static void end_replay(pgm_replay_server *server, pgm_replay *replay)
{
    pgm_replay_free(replay);
    server->replay_count--;
    note_need(server);
    count(&server->owners_stats->replays, -1);
}

static bool is_detached(const pgm_replay_server *server)
{
    return !server->is_of_source && !server->summary.is_copy;
}

static bool start_replay(pgm_replay_server *server, const pgm_catch_up *request, const pgm_addr *to)
{
    pgm_replay *replay = replay_for(server, to);
    if (replay && replay->ticket == request->ticket)
        return true;
    if (replay)
        end_replay(server, replay);
    pgm_journal_reader *reader =
        server->replay_count < server->most_replays ? open_reader(server) : NULL;
    replay = reader ? pgm_replay_new(server->sock, reader, request, to) : NULL;
    if (!replay)
        return false;
    replay->follows = is_detached(server);
    pgm_chain_append(&server->replays, &replay->in_server);
    server->replay_count++;
    note_need(server);
    count(&server->owners_stats->replays, 1);
    count(&server->owners_stats->replays_served, 1);
    return true;
}

/* Until a sender has returned a cookie, it gets one packet as long as its own, and costs no more
 * than a look at the journal's ends now and then. */
void pgm_replay_server_take(pgm_replay_server *server, const pgm_catch_up *message,
                            const pgm_addr *from)
{
    pgm_context *context = &server->sock->context;
    pgm_catch_up answer = { .step = PGM_CATCH_UP_REFERRAL,
                            .port = server->sock->links.each[0]->port };
    if (message->step == PGM_CATCH_UP_CALL)
        pgm_post_catch_up(context, &answer, context->port, from, 0);
    if ((message->step != PGM_CATCH_UP_QUESTION && message->step != PGM_CATCH_UP_REQUEST) ||
        message->pass != server->pass)
        return;
    const bool is_proven = pgm_cookie_is_good(context, message->cookie, from, 2);
    /* A receiver may take "nothing from there on" for a loss, so that is never said from memory. */
    const uint64_t life = message->position < server->summary.end ? SUMMARY_LIFE : 0;
    summarize(server, is_proven ? life : STRANGERS_SUMMARY_LIFE);
    const bool is_for_us =
        is_proven && message->stream && message->stream == server->summary.stream;
    if (is_for_us && message->step == PGM_CATCH_UP_REQUEST && message->ticket & 1 &&
        message->position > 0 && message->position <= INT64_MAX &&
        start_replay(server, message, from))
        return;
    const bool is_busy = server->replay_count >= server->most_replays && !replay_for(server, from);
    answer =
        (pgm_catch_up){ .step = PGM_CATCH_UP_ANSWER,
                        .flags = (uint8_t)((server->is_of_source ? PGM_CATCH_UP_OF_SOURCE : 0) |
                                           (is_detached(server) ? PGM_CATCH_UP_DETACHED : 0) |
                                           (is_busy ? PGM_CATCH_UP_BUSY : 0)),
                        .stream = server->summary.stream,
                        .ticket = message->ticket,
                        .cookie = pgm_cookie_for(context, from),
                        .source = server->source };
    if (is_for_us && message->step == PGM_CATCH_UP_QUESTION && !look_up(server, message, &answer))
        return;
    if (is_busy && answer.position < answer.end)
        count(&server->owners_stats->replays_refused, 1);
    pgm_post_catch_up(context, &answer, context->port, from, 0);
}

static void follow_keys(pgm_replay_server *server)
{
    const pgm_node *all = &server->replays;
    pgm_sock_review_keys(server->sock);
    if (server->key_changes == server->sock->context.stats->key_changes)
        return;
    server->key_changes = server->sock->context.stats->key_changes;
    for (pgm_node *node = pgm_chain_first(all); node; node = pgm_chain_after(all, node))
        pgm_keyring_renew(PGM_OWNER(node, pgm_replay, in_server)->sock->seal->ring);
}

void pgm_replay_server_run(pgm_replay_server *server)
{
    pgm_node *all = &server->replays;
    if (server->sock->seal)
        follow_keys(server);
    pgm_replay *first_fed = NULL;
    for (pgm_node *node = pgm_chain_first(all); node;) {
        pgm_replay *replay = PGM_OWNER(node, pgm_replay, in_server);
        const struct pgm_socket_stats *stats = replay->sock->context.stats;
        const uint64_t sent = stats->messages_sent;
        node = pgm_chain_after(all, node);
        note_need(server);
        const bool goes_on = pgm_replay_run(replay, &server->rate);
        count(&server->owners_stats->replay_messages_sent, (int64_t)(stats->messages_sent - sent));
        if (!goes_on)
            end_replay(server, replay);
        else if (!first_fed && stats->messages_sent > sent)
            first_fed = replay;
    }
    /* Under `catch-up-rate`, whoever comes first takes all that there is. */
    if (first_fed)
        pgm_chain_append(all, &first_fed->in_server);
}

uint64_t pgm_replay_server_deadline(const pgm_replay_server *server)
{
    const pgm_node *all = &server->replays;
    uint64_t deadline = PGM_NEVER;
    for (pgm_node *node = pgm_chain_first(all); node; node = pgm_chain_after(all, node))
        deadline = pgm_min(deadline, pgm_replay_deadline(PGM_OWNER(node, pgm_replay, in_server)));
    return deadline;
}

void pgm_replay_server_end_replays(pgm_replay_server *server)
{
    for (pgm_node *node; (node = pgm_chain_first(&server->replays));)
        end_replay(server, PGM_OWNER(node, pgm_replay, in_server));
}
