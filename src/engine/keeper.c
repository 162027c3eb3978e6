#include "engine/keeper.h"

#include "config/journal.h"
#include "journal/crew.h"
#include "journal/options.h"

#include <arpa/inet.h>

#define SIMULATED_RETRY (100 * PGM_MS)

enum { MOST_MARKS = 64, NS_PER_US = 1000 };

/* Waking the writing thread costs as much as writing tens of kilobytes, so a program that streams
 * lets one of these gather first. */
enum { WAKE_BYTES = 480 << 10, WAKE_PACKETS = PGM_MAX_UNWRITTEN / 3, WAKE_DELAY_US = 2000 };

/* A batch of so many shows a program that is flat out, and is remembered for so long. */
enum { STREAM_PACKETS = 16, STREAM_MEMORY_US = 10000 };

/* Once this ticket is written, the packets below `end` may leave. */
typedef struct mark {
    uint64_t ticket;
    uint64_t end;
} mark;

struct pgm_keeper {
    pgm_tap tap;
    pgm_sock_t *sock;
    pgm_journal_writer *writer;
    pgm_crew *crew;    /* NULL in the simulator, */
    uint64_t write_at; /* which has this instead */
    atomic_bool is_program_coming;
    atomic_bool is_failing;
    atomic_uint_least64_t released_ticket;
    char *failures[PGM_JOB_COUNT];
    uint64_t ticket;
    mark announced; /* to the writing thread */
    uint64_t announced_at;
    uint64_t streams_until; /* the program is taken to be flat out, whatever its pauses */
    pgm_record_kind ending; /* the latest that it has recorded, or 0 */
    mark marks[MOST_MARKS];
    unsigned first_mark;
    unsigned mark_count;
};

static uint64_t wall_ns(const pgm_sock_t *sock)
{
    return (sock->context.now + sock->context.wall_offset) * NS_PER_US;
}

static uint64_t time_of_message(const pgm_sock_t *sock)
{
    return sock->config.send_timestamps ? sock->source->sent_ns : wall_ns(sock);
}

static bool make_room(pgm_tap *tap, size_t length)
{
    return pgm_journal_make_room(((pgm_keeper *)tap)->writer, length);
}

static void take_message(pgm_tap *tap, const struct pgm_iovec *pieces, size_t length)
{
    const pgm_keeper *keeper = (pgm_keeper *)tap;
    const pgm_facts *facts = &keeper->sock->source->labels.next;
    pgm_journal_append(keeper->writer, time_of_message(keeper->sock), (const char *)facts->topic,
                       facts->topic_length, pieces, length);
}

static size_t take_each(pgm_tap *tap, const struct pgm_iovec *messages, size_t count)
{
    const pgm_keeper *keeper = (pgm_keeper *)tap;
    const pgm_facts *facts = &keeper->sock->source->labels.next;
    return pgm_journal_append_each(keeper->writer, time_of_message(keeper->sock),
                                   (const char *)facts->topic, facts->topic_length, messages,
                                   count);
}

static bool take_gap(pgm_tap *tap, const pgm_declared_gap *gap)
{
    const pgm_keeper *keeper = (pgm_keeper *)tap;
    return pgm_journal_append_note(keeper->writer, &(pgm_record){ .kind = PGM_RECORD_LOST,
                                                                  .code = gap->causes,
                                                                  .count = gap->messages,
                                                                  .time_ns = wall_ns(keeper->sock),
                                                                  .is_estimate = !gap->is_exact });
}

static void update_stats(pgm_sock_t *sock)
{
    struct pgm_socket_stats *stats = sock->context.stats;
    const pgm_journal_progress progress = pgm_journal_get_progress(sock->keeper->writer);
    stats->journal_epoch = progress.epoch;
    stats->journal_first = progress.first;
    stats->journal_written = progress.written_end - 1;
    stats->journal_synced = progress.synced_end - 1;
    stats->journal_bytes = progress.bytes;
    stats->journal_syncs = progress.syncs;
    stats->journal_failures = progress.failures;
    stats->journal_failing = sock->journal_failure != NULL;
}

static mark *mark_at(pgm_keeper *keeper, unsigned place)
{
    return &keeper->marks[(keeper->first_mark + place) % MOST_MARKS];
}

static bool has_written_mark(pgm_keeper *keeper)
{
    return keeper->mark_count > 0 &&
           mark_at(keeper, 0)->ticket <= pgm_journal_written_ticket(keeper->writer);
}

static void release(pgm_sock_t *sock)
{
    pgm_keeper *keeper = sock->keeper;
    if (!has_written_mark(keeper))
        return;
    do {
        sock->source->tapped.written_end = mark_at(keeper, 0)->end;
        atomic_store(&keeper->released_ticket, mark_at(keeper, 0)->ticket);
        keeper->first_mark = (keeper->first_mark + 1) % MOST_MARKS;
        keeper->mark_count--;
    } while (has_written_mark(keeper));
    update_stats(sock);
}

/* libzmq cannot tell its program of a failure. */
static void tell_of_failure(const pgm_sock_t *sock, const char *failure)
{
    if (sock->config.habits.serves_libzmq)
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "the journal has failed: %s", failure);
    else
        pgm_log(PGM_LOG_LEVEL_ERROR, PGM_LOG_ROLE_SESSION, "the journal has failed: %s", failure);
}

static void note_outcome(pgm_sock_t *sock, pgm_crew_job job, const char *failure)
{
    pgm_keeper *keeper = sock->keeper;
    if (failure && !sock->journal_failure)
        tell_of_failure(sock, failure);
    g_free(keeper->failures[job]);
    keeper->failures[job] = failure ? g_strconcat("the journal has failed: ", failure, NULL) : NULL;
    sock->journal_failure =
        keeper->failures[keeper->failures[PGM_JOB_WRITE] ? PGM_JOB_WRITE : PGM_JOB_TEND];
    atomic_store(&keeper->is_failing, sock->journal_failure != NULL);
    sock->source->tapped.is_stuck = sock->journal_failure != NULL;
    if (failure)
        pgm_batcher_end(&sock->batcher); /* so that the next call looks */
    update_stats(sock);
    release(sock);
}

static void note_error(pgm_sock_t *sock, pgm_crew_job job, bool is_done, pgm_error_t *error)
{
    note_outcome(sock, job, is_done ? NULL : error ? error->message : "out of memory");
    pgm_error_free(error);
}

/* A program that came back meanwhile outruns the kernel, though it cannot show that by its pauses.
 */
static void send_for_program(pgm_sock_t *sock)
{
    const bool has_data = pgm_source_sendable(sock->source) > 0;
    pgm_sock_transmit(sock, 0);
    if (has_data && sock->config.batch && atomic_load(&sock->contenders) > 0)
        pgm_batcher_held_up(&sock->batcher);
}

static bool take_report(void *owner, pgm_crew_job job, const char *failure)
{
    pgm_keeper *keeper = owner;
    pgm_sock_t *sock = keeper->sock;
    if (job != PGM_JOB_WRITE || failure || atomic_load(&keeper->is_failing))
        pgm_sock_lock(sock);
    else if (atomic_load(&keeper->is_program_coming) ||
             atomic_load(&keeper->released_ticket) >= pgm_journal_written_ticket(keeper->writer))
        return true;
    /* Whoever has the lock will most likely do the sending, and there may be more to write. */
    else if (!pgm_sock_try_lock(sock))
        return false;
    if (sock->keeper) {
        pgm_sock_read_clock(sock);
        note_outcome(sock, job, failure);
        /* So will a send that waits for this. */
        if (!sock->is_send_asleep || sock->refusal != PGM_WAIT_FOR_JOURNAL)
            send_for_program(sock);
        pgm_sock_settle(sock);
    }
    pgm_sock_leave(sock);
    return true;
}

static pgm_journal_writer *open_writer(pgm_sock_t *sock, pgm_error_t **error)
{
    pgm_config *config = &sock->config;
    if (!pgm_config_place_journal(config, &sock->context.group, ntohs(sock->context.port),
                                  !sock->world->is_simulated, error))
        return NULL;
    const pgm_journal_options options = pgm_journal_options_of(config);
    pgm_journal_writer *writer =
        pgm_journal_writer_open(sock->world->disk, config->journal, &options, wall_ns(sock), error);
    if (!writer)
        return NULL;
    const pgm_journal_progress found = pgm_journal_get_progress(writer);
    if (found.is_copy)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                      "%s holds a recorder's copy of another source's stream, so this source "
                      "cannot go on with it",
                      config->journal);
    else if (found.stream || pgm_journal_begin(writer, 0, 0, wall_ns(sock), error))
        return writer;
    pgm_journal_writer_abandon(writer);
    return NULL;
}

bool pgm_keeper_start(pgm_sock_t *sock, pgm_error_t **error)
{
    pgm_source *source = sock->source;
    if (!source || sock->config.journal[0] == '\0')
        return true;
    pgm_source_number_from(source, 1, 1);
    if (pgm_source_fragment_size(source, &source->labels.next) == 0) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_RANGE,
                      "mtu=%u leaves no room for data beside a journal's positions",
                      sock->config.mtu);
        return false;
    }
    pgm_journal_writer *writer = open_writer(sock, error);
    if (!writer)
        return false;
    pgm_keeper *keeper = g_new(pgm_keeper, 1);
    *keeper = (pgm_keeper){ .tap = { make_room, take_message, take_each, take_gap },
                            .sock = sock,
                            .writer = writer,
                            .write_at = PGM_NEVER,
                            .ticket = pgm_journal_written_ticket(writer) };
    pgm_journal_set_source(writer, &sock->context.tsi);
    if (!sock->world->is_simulated &&
        !(keeper->crew = pgm_crew_start(writer, take_report, keeper, error))) {
        pgm_journal_writer_close(writer, NULL);
        g_free(keeper);
        return false;
    }
    sock->keeper = keeper;
    pgm_source_attach_tap(source, &keeper->tap, pgm_journal_get_progress(writer).stream,
                          pgm_journal_next_position(writer));
    update_stats(sock);
    return true;
}

static void announce(pgm_keeper *keeper)
{
    if (keeper->announced.ticket == keeper->ticket)
        return;
    keeper->announced = (mark){ keeper->ticket, keeper->sock->source->txw.end };
    keeper->announced_at = keeper->sock->context.now;
    pgm_crew_wake(keeper->crew);
}

static void submit(pgm_sock_t *sock)
{
    pgm_keeper *keeper = sock->keeper;
    pgm_source *source = sock->source;
    const uint64_t ticket = pgm_journal_submit(keeper->writer);
    if (ticket == keeper->ticket && source->tapped.submitted_end == source->txw.end)
        return;
    if (sock->batcher.is_holding &&
        source->txw.end - source->tapped.submitted_end >= STREAM_PACKETS)
        keeper->streams_until = sock->context.now + STREAM_MEMORY_US;
    source->tapped.submitted_end = source->txw.end;
    keeper->mark_count += keeper->mark_count < MOST_MARKS;
    *mark_at(keeper, keeper->mark_count - 1) = (mark){ ticket, source->txw.end };
    if (ticket == keeper->ticket)
        return;
    keeper->ticket = ticket;
    if (!keeper->crew)
        keeper->write_at =
            pgm_min(keeper->write_at, sock->context.now + sock->world->disk->latency_us);
    else if (!sock->batcher.is_holding || ticket - keeper->announced.ticket >= WAKE_BYTES ||
             source->txw.end - keeper->announced.end >= WAKE_PACKETS ||
             sock->context.now >= keeper->announced_at + WAKE_DELAY_US)
        announce(keeper);
}

static bool is_program_coming(pgm_keeper *keeper)
{
    return atomic_load_explicit(&keeper->is_program_coming, memory_order_relaxed);
}

/* On a processor that it shares with the writing thread, the program pauses for every write. Were
 * that to end its batches, each message would wake that thread, and so bring the next pause. */
void pgm_keeper_note_call(pgm_sock_t *sock)
{
    const pgm_keeper *keeper = sock->keeper;
    if (keeper->crew && !sock->batcher.is_holding && sock->context.now < keeper->streams_until)
        pgm_batcher_held_up(&sock->batcher);
}

size_t pgm_keeper_exchange(pgm_sock_t *sock, size_t data_limit)
{
    if (data_limit > 0)
        submit(sock);
    release(sock);
    /* The thread writes in lumps. Sent so, they would look to the batcher like pauses. */
    return is_program_coming(sock->keeper) && data_limit < SIZE_MAX ? 2 * data_limit : SIZE_MAX;
}

static uint64_t time_to_tend(const pgm_sock_t *sock)
{
    const uint64_t now_ns = wall_ns(sock);
    const uint64_t due_at = pgm_journal_tend_at(sock->keeper->writer, now_ns);
    return due_at == UINT64_MAX
               ? PGM_NEVER
               : sock->context.now + (pgm_max(due_at, now_ns) - now_ns + NS_PER_US - 1) / NS_PER_US;
}

void pgm_keeper_run(pgm_sock_t *sock)
{
    pgm_keeper *keeper = sock->keeper;
    if (keeper->crew)
        return;
    if (sock->context.now >= keeper->write_at) {
        pgm_error_t *error = NULL;
        const bool is_written = pgm_journal_write(keeper->writer, wall_ns(sock), &error);
        keeper->write_at = is_written ? PGM_NEVER : sock->context.now + SIMULATED_RETRY;
        note_error(sock, PGM_JOB_WRITE, is_written, error);
    }
    if (sock->context.now >= time_to_tend(sock)) {
        pgm_error_t *error = NULL;
        const bool is_tended = pgm_journal_tend(keeper->writer, wall_ns(sock), &error);
        note_error(sock, PGM_JOB_TEND, is_tended, error);
    }
}

uint64_t pgm_keeper_deadline(const pgm_sock_t *sock)
{
    const pgm_keeper *keeper = sock->keeper;
    const uint64_t send_at = pgm_source_sendable(sock->source) > 0 && sock->blockage == PGM_SENT &&
                                     !is_program_coming(sock->keeper)
                                 ? pgm_max(pgm_source_paced_until(sock->source), sock->context.now)
                                 : PGM_NEVER;
    return keeper->crew ? send_at : pgm_min(send_at, pgm_min(keeper->write_at, time_to_tend(sock)));
}

uint64_t pgm_keeper_settle(pgm_sock_t *sock)
{
    pgm_keeper *keeper = sock->keeper;
    const uint64_t overdue_at = sock->batcher.looked_at + sock->config.batch_delay;
    const bool is_streaming = keeper->crew && sock->batcher.is_holding && sock->sleepers == 0 &&
                              sock->refusal == PGM_ADMITTED && sock->context.now < overdue_at;
    const bool is_coming = is_streaming && sock->service;
    if (is_coming != is_program_coming(keeper))
        atomic_store(&keeper->is_program_coming, is_coming);
    if (!is_streaming && keeper->crew)
        announce(keeper);
    else if (is_streaming && !is_coming && keeper->announced.ticket != keeper->ticket)
        pgm_crew_wake_soon(keeper->crew);
    /* The writing thread may have left something to the program just before that. */
    if (!is_coming)
        release(sock);
    return is_coming ? overdue_at : PGM_NEVER;
}

static void record_ending(pgm_sock_t *sock)
{
    pgm_keeper *keeper = sock->keeper;
    const pgm_source *source = sock->source;
    const pgm_record note = { .kind = source->is_aborted ? PGM_RECORD_ABORTED : PGM_RECORD_ENDED,
                              .code = source->abort_code,
                              .time_ns = wall_ns(sock) };
    if (source->is_finishing && keeper->ending != note.kind &&
        pgm_journal_append_note(keeper->writer, &note))
        keeper->ending = note.kind;
}

void pgm_keeper_write_now(pgm_sock_t *sock, bool may_unlock)
{
    pgm_keeper *keeper = sock->keeper;
    const uint64_t now_ns = wall_ns(sock);
    pgm_source_close_bundle(sock->source);
    record_ending(sock);
    submit(sock);
    pgm_error_t *error = NULL;
    if (may_unlock)
        pgm_sock_leave(sock);
    const bool is_written = pgm_journal_write(keeper->writer, now_ns, &error);
    if (may_unlock)
        pgm_sock_lock(sock);
    pgm_sock_read_clock(sock);
    note_error(sock, PGM_JOB_WRITE, is_written, error);
}

bool pgm_keeper_stop(pgm_sock_t *sock)
{
    pgm_keeper *keeper = sock->keeper;
    record_ending(sock);
    const uint64_t end = pgm_journal_next_position(keeper->writer);
    sock->source->tapped.tap = NULL;
    sock->keeper = NULL;
    sock->journal_failure = NULL;
    pgm_sock_leave(sock);
    pgm_error_t *error = NULL;
    const bool is_closed = keeper->crew ? pgm_crew_stop(keeper->crew, &error)
                                        : pgm_journal_writer_close(keeper->writer, &error);
    if (!is_closed)
        pgm_fail("the journal has failed: %s", error ? error->message : "out of memory");
    pgm_error_free(error);
    g_free(keeper->failures[PGM_JOB_WRITE]);
    g_free(keeper->failures[PGM_JOB_TEND]);
    g_free(keeper);
    pgm_sock_lock(sock);
    struct pgm_socket_stats *stats = sock->context.stats;
    stats->journal_failing = !is_closed;
    if (is_closed)
        stats->journal_written = stats->journal_synced = end - 1;
    return is_closed;
}

void pgm_keeper_disown(pgm_sock_t *sock)
{
    pgm_journal_writer_disown(sock->keeper->writer);
}
