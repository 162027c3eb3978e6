#include "engine/catching_up.h"

#include "config/catching_up.h"
#include "config/moment.h"
#include "config/paths.h"
#include "engine/inner.h"

#include <arpa/inet.h>
#include <glib.h>

/* A write costs as much as several packets, so a fast stream makes few. */
#define SAVE_SPACING PGM_MS
#define SAVE_DELAY (20 * PGM_MS)
#define SAVE_RETRY PGM_SECOND
#define ANSWER_TIME (3 * PGM_SECOND)

static pgm_sock_t *bind_reader(const pgm_sock_t *sock, pgm_error_t **error)
{
    const pgm_config *owner = &sock->config;
    pgm_config config;
    pgm_inner_configure(&config, owner, PGM_PART_REPLAY_READER,
                        "flow=on&events=on&join=oldest&max-sources=128&receive-window=32MiB");
    config.receive_window.bytes = pgm_min(config.receive_window.bytes, owner->rxw_bytes);
    config.max_memory = owner->max_memory;
    config.max_message = owner->max_message;
    config.receive_buffer = owner->receive_buffer;
    config.timestamps = true; /* for its congestion control */
    pgm_sock_t *reader = pgm_inner_bind(sock, sock->world, &config, 0, error);
    if (reader)
        reader->context.needs_time_of_day = true;
    return reader;
}

bool pgm_catching_up_bind(pgm_sock_t *sock, pgm_error_t **error)
{
    if (!sock->config.catches_up)
        return true;
    const bool is_needed = pgm_config_needs_journal(&sock->config);
    pgm_sock_t *reader = bind_reader(sock, is_needed ? error : NULL);
    if (!reader)
        return !is_needed;
    sock->catching_up = reader->catching_up = g_new0(pgm_catching_up, 1);
    sock->catching_up->reader = reader;
    sock->poller->ops->watch_also(sock->poller, reader->poller);
    return true;
}

static bool find_places(pgm_sock_t *sock, pgm_error_t **error)
{
    pgm_catching_up *self = sock->catching_up;
    const pgm_config *config = &sock->config;
    self->places.count = 0;
    if (config->cursor[0] != '\0') {
        g_autofree char *path =
            pgm_config_path(config, config->cursor, &sock->context.group, ntohs(sock->context.port),
                            !sock->world->is_simulated);
        if (!(self->cursor = pgm_cursor_open(sock->world->disk, path, &self->places, error)))
            return false;
    }
    if (self->places.count == 0 && config->join == PGM_JOIN_POSITION && config->join_stream)
        pgm_places_advance(&self->places,
                           (pgm_place){ config->join_stream, config->join_position, false });
    return true;
}

bool pgm_catching_up_connect(pgm_sock_t *sock, pgm_error_t **error)
{
    pgm_catching_up *self = sock->catching_up;
    if (!self || self->reader == sock)
        return true;
    if (!find_places(sock, error) ||
        (self->reader->stage != PGM_CONNECTED && !pgm_sock_connect(self->reader, error)))
        return false;
    uint64_t start_time = 0;
    if (sock->config.join == PGM_JOIN_TIME) {
        pgm_parse_moment(sock->config.join_time, pgm_time_of_day(&sock->context), &start_time);
        start_time = pgm_max(start_time, 1);
    }
    self->splicer =
        pgm_splicer_new(sock->receiver, self->reader->receiver, &self->places, start_time);
    if (!self->splicer)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM, "no memory to connect");
    return self->splicer != NULL;
}

void pgm_catching_up_stop(pgm_sock_t *sock)
{
    pgm_catching_up *self = sock->catching_up;
    if (!self || self->reader == sock)
        return;
    if (self->splicer) {
        pgm_catching_up_save(sock);
        pgm_sock_read_clock(self->reader);
        pgm_splicer_free(self->splicer);
        pgm_sock_transmit(self->reader, 0);
        pgm_receiver_reclaim(self->reader->receiver);
    }
    pgm_cursor_close(self->cursor);
    self->splicer = NULL;
    self->cursor = NULL;
}

void pgm_catching_up_free(pgm_catching_up *self)
{
    pgm_inner_free(self->reader);
    g_free(self);
}

void pgm_catching_up_disown(pgm_catching_up *self)
{
    pgm_links_disown(&self->reader->links);
    if (self->cursor)
        pgm_cursor_disown(self->cursor);
}

void pgm_catching_up_take(pgm_sock_t *sock, const pgm_catch_up *message, const pgm_incoming *origin)
{
    pgm_catching_up *self = sock->catching_up;
    if (!self->splicer) /* a socket that also sends still reads while its source lingers */
        return;
    const bool is_private = sock == self->reader;
    pgm_addr from = origin->from;
    if (message->step == PGM_CATCH_UP_REFERRAL && !is_private) {
        from = pgm_config_is_local(&sock->config) ? pgm_addr_of_process(0) : from;
        from.port = message->port;
    }
    const bool is_own_server = sock->config.catch_up_journal[0] != '\0' &&
                               from.port == sock->context.stats->catch_up_port &&
                               pgm_addr_same_host(&from, &sock->context.addresses[origin->path]);
    if (is_own_server)
        return;
    if (is_private || message->step != PGM_CATCH_UP_ANSWER)
        pgm_splicer_take(self->splicer, message, &from);
}

bool pgm_catching_up_read(pgm_sock_t *sock, bool has_read_live)
{
    pgm_catching_up *self = sock->catching_up;
    pgm_sock_t *reader = self->reader;
    /* A receiver that is live is spared the system call. */
    if (has_read_live && sock->context.now >= self->expects_until)
        return false;
    reader->has_slept = true;
    const bool has_more = pgm_sock_step(reader);
    reader->context.news.first = reader->context.news.end = 0;
    return has_more;
}

static uint64_t time_to_save(const pgm_sock_t *sock)
{
    const pgm_catching_up *self = sock->catching_up;
    if (!self->is_unsaved)
        return PGM_NEVER;
    return self->saved_at + (sock->context.stats->cursor_failing ? SAVE_RETRY : SAVE_DELAY);
}

void pgm_catching_up_run(pgm_sock_t *sock)
{
    pgm_catching_up *self = sock->catching_up;
    pgm_sock_t *reader = self->reader;
    const uint64_t now = reader->context.now = pgm_max(reader->context.now, sock->context.now);
    self->is_unsaved |= pgm_splicer_run(self->splicer) && self->cursor;
    pgm_absence *absence = &self->splicer->absence;
    if (absence->has_changed)
        pgm_links_shut_out(&sock->links, absence->shut_out);
    absence->has_changed = false;
    if (reader->context.outbox.count > 0 || reader->receiver->peers.heap.count > 0)
        self->expects_until = now + ANSWER_TIME;
    if (reader->context.outbox.count > 0 || pgm_sock_deadline(reader) <= now)
        pgm_sock_run(reader);
    if (now >= time_to_save(sock))
        pgm_catching_up_save(sock);
}

bool pgm_catching_up_is_touched(const pgm_sock_t *sock)
{
    const pgm_sock_t *reader = sock->catching_up->reader;
    return pgm_chain_first(&reader->receiver->touched) ||
           (reader->context.outbox.count > 0 && reader->blockage == PGM_SENT);
}

uint64_t pgm_catching_up_deadline(const pgm_sock_t *sock)
{
    const pgm_catching_up *self = sock->catching_up;
    if (pgm_catching_up_is_touched(sock))
        return sock->context.now;
    return pgm_min(pgm_min(pgm_sock_deadline(self->reader), time_to_save(sock)),
                   pgm_splicer_deadline(self->splicer));
}

void pgm_catching_up_reclaim(pgm_sock_t *sock, bool has_finished)
{
    pgm_catching_up *self = sock->catching_up;
    pgm_receiver_reclaim(self->reader->receiver);
    if (!has_finished || !pgm_splicer_note_finished(self->splicer) || !self->cursor)
        return;
    self->is_unsaved = true;
    pgm_sock_read_clock(sock);
    if (sock->context.now >= self->saved_at + SAVE_SPACING && !sock->context.stats->cursor_failing)
        pgm_catching_up_save(sock);
}

bool pgm_catching_up_save(pgm_sock_t *sock)
{
    pgm_catching_up *self = sock->catching_up;
    struct pgm_socket_stats *stats = sock->context.stats;
    if (!self->is_unsaved)
        return true;
    pgm_error_t *error = NULL;
    self->saved_at = sock->context.now;
    self->is_unsaved = !pgm_cursor_save(self->cursor, &self->places, &error);
    if (error && !stats->cursor_failing)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_SESSION,
                "%s; after a restart, messages may come again", error->message);
    stats->cursor_failing = self->is_unsaved;
    pgm_error_free(error);
    return !self->is_unsaved;
}
