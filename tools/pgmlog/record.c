/* pgmlog record. A durable stream is copied, with its identity and positions. Any other sources are
 * recorded together, as their messages arrive, under positions of the journal's own. The first
 * message decides which a journal is for. */
#include "bookmarks.h"
#include "config/catching_up.h"
#include "config/options.h"
#include "config/text.h"
#include "journal/crew.h"
#include "journal/options.h"
#include "os/clock.h"
#include "os/thread.h"
#include "tool_endpoint.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

enum { BATCH = 256, MOST_UNWRITTEN = 64 << 20, PATIENCE_US = 100000 };

struct recorder {
    const struct request *request;
    pgm_journal_writer *writer;
    pgm_crew *crew;
    pgm_bell written;
    _Atomic(char *) failure;
    _Atomic(pgm_sock_t *) sock;

    uint64_t stream; /* 0 until the journal has begun */
    bool is_copy;
    bool is_resumed;
    GHashTable *bookmarks;
    pgm_tsi_t source; /* of the latest message */
    bool has_told_of_others;

    uint64_t messages;
    uint64_t bytes;
    uint64_t holes;
};

static uint64_t now_ns(void)
{
    return pgm_clock_read(CLOCK_REALTIME) * NS_PER_US;
}

static void fail_later(struct recorder *recorder, const char *failure)
{
    char *copy = g_strdup(failure);
    if (!atomic_compare_exchange_strong(&recorder->failure, &(char *){ NULL }, copy))
        g_free(copy);
}

static bool take_report(void *owner, pgm_crew_job job, const char *failure)
{
    (void)job;
    struct recorder *recorder = owner;
    if (failure != NULL) {
        fail_later(recorder, failure);
        pgm_interrupt(recorder->sock);
    }
    pgm_bell_ring(&recorder->written);
    return true;
}

static GString *read_endpoint(const struct request *request, pgm_config *config)
{
    g_autoptr(GString) given = tool_endpoint_read(request->endpoint, PGM_RECEIVER, config);
    if (request->retain != NULL)
        tool_endpoint_add(given, "retain=%s", request->retain);
    if (request->sync != NULL)
        tool_endpoint_add(given, "sync=%s", request->sync);
    if (config->topics != NULL || config->order != PGM_ORDER_SEQUENCE)
        tool_usage_error("a recorder keeps every message in order, so leave out topics and order");
    if (config->cursor[0] != '\0')
        tool_usage_error("a recorder's journal is its cursor, so leave that out");
    if (config->nonblocking || tool_endpoint_gives(config, PGM_SO_EVENTS))
        tool_usage_error("a recorder sets nonblock and events itself, so leave those out");
    tool_endpoint_add(given, "events=on");
    return tool_endpoint_read(given->str, PGM_RECEIVER, config);
}

static void choose_start(const struct recorder *recorder, GString *endpoint,
                         const pgm_config *config)
{
    if (tool_endpoint_gives(config, PGM_SO_JOIN))
        return;
    if (recorder->is_copy && pgm_config_obstacle_to_catching_up(config) == NULL)
        tool_endpoint_add(endpoint, "join=%" PRIu64 "@%" PRIx64,
                          pgm_journal_next_position(recorder->writer), recorder->stream);
    else
        tool_endpoint_add(endpoint, "join=oldest");
}

static void offer_journal(const char *folder, GString *endpoint, const pgm_config *config)
{
    g_autofree char *tidy = pgm_tidy(folder);
    if (config->passive)
        return;
    /* An endpoint cannot spell every name, so such a folder stays open and goes by its descriptor.
     */
    if (strpbrk(folder, "&={}") == NULL && strcmp(tidy, folder) == 0)
        tool_endpoint_add(endpoint, "catch-up-journal=%s", folder);
    else
        tool_endpoint_add(endpoint, "catch-up-journal=/proc/self/fd/%d",
                          open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

/* Once the journal has its stream. */
static void start_writing(struct recorder *recorder)
{
    pgm_error_t *error = NULL;
    recorder->crew = pgm_crew_start(recorder->writer, take_report, recorder, &error);
    if (recorder->crew == NULL)
        fail_with(error);
}

static void note_identity(struct recorder *recorder)
{
    const pgm_journal_progress progress = pgm_journal_get_progress(recorder->writer);
    recorder->stream = progress.stream;
    recorder->is_copy = progress.is_copy;
}

/* Whether this journal is for that stream, which is 0 for a source without one. */
static bool is_for(const struct recorder *recorder, uint64_t stream)
{
    return recorder->stream != 0 && stream == (recorder->is_copy ? recorder->stream : 0);
}

static void append_note(struct recorder *recorder, const pgm_tsi_t *source, pgm_record note)
{
    /* A copy may be catching up, and the present would then be later than its next messages. */
    note.time_ns = recorder->is_copy ? 0 : now_ns();
    pgm_journal_set_source(recorder->writer, source);
    if (!pgm_journal_append_note(recorder->writer, &note))
        fail_later(recorder, "out of memory");
    recorder->holes += pgm_record_is_hole(&note);
}

static void lose_up_to(struct recorder *recorder, const pgm_tsi_t *source, uint64_t end,
                       pgm_record loss)
{
    const uint64_t next = pgm_journal_next_position(recorder->writer);
    if (end <= next)
        return;
    loss.kind = PGM_RECORD_LOST;
    loss.count = end - next;
    append_note(recorder, source, loss);
    tool_error("positions %" PRIu64 " to %" PRIu64 " are lost", next, end - 1);
}

static void begin(struct recorder *recorder, const struct pgm_message_info *info)
{
    pgm_error_t *error = NULL;
    if (!pgm_journal_begin(recorder->writer, info->stream, info->position, now_ns(), &error))
        fail_with(error);
    note_identity(recorder);
    start_writing(recorder);
}

static bool is_wanted(struct recorder *recorder, const struct pgm_message *message,
                      const struct pgm_message_info *info)
{
    if (is_for(recorder, info->stream))
        return recorder->is_copy ? info->position >= pgm_journal_next_position(recorder->writer)
                                 : !bookmarks_cover_message(recorder->bookmarks, message);
    if (!recorder->has_told_of_others)
        tool_error("%s sends another stream than the one in %s, and is not recorded; it needs a "
                   "folder of its own",
                   pgm_tsi_print(&message->tsi), recorder->request->folder);
    recorder->has_told_of_others = true;
    /* Or all of its journal would be fetched for nothing. */
    if (info->stream)
        pgm_ignore_source(recorder->sock, &message->tsi);
    return false;
}

static void take_message(struct recorder *recorder, const struct pgm_message *message,
                         uint64_t time_ns)
{
    struct pgm_message_info info;
    pgm_get_message_info(message, &info, sizeof info);
    if (recorder->stream == 0)
        begin(recorder, &info);
    if (recorder->failure != NULL || !is_wanted(recorder, message, &info))
        return;
    if (recorder->is_copy) {
        lose_up_to(recorder, &message->tsi, info.position, (pgm_record){ .is_estimate = true });
        time_ns = info.sent_ns ? MIN(info.sent_ns, time_ns) : time_ns;
    }
    pgm_journal_set_source(recorder->writer, &message->tsi);
    if (!pgm_journal_append(recorder->writer, time_ns, info.topic, info.topic_length,
                            &(struct pgm_iovec){ (void *)message->data, message->length },
                            message->length)) {
        fail_later(recorder, "out of memory");
        return;
    }
    pgm_journal_set_packet(recorder->writer, message->sqn, (uint16_t)message->index);
    recorder->source = message->tsi;
    recorder->messages++;
    recorder->bytes += message->length;
}

static void take_loss(struct recorder *recorder, const struct pgm_event *event)
{
    const pgm_record loss = { .kind = PGM_RECORD_LOST,
                              .code = event->causes,
                              .count = MAX(event->messages, 1),
                              .is_estimate = event->code != 1 };
    if (!is_for(recorder, event->stream))
        return;
    if (recorder->is_copy) {
        lose_up_to(recorder, &event->tsi, event->end_position, loss);
    } else if (!bookmarks_cover_loss(recorder->bookmarks, event)) {
        char text[512];
        append_note(recorder, &event->tsi, loss);
        tool_error("%s", pgm_event_describe(event, text, sizeof text));
    }
}

static void take_start(struct recorder *recorder, const struct pgm_event *event)
{
    if (!recorder->is_resumed || !is_for(recorder, 0) ||
        bookmarks_reach(recorder->bookmarks, event))
        return;
    append_note(recorder, &event->tsi,
                (pgm_record){ .kind = PGM_RECORD_LOST,
                              .code = PGM_LOSS_OUT_OF_WINDOW,
                              .count = 1,
                              .is_estimate = true });
    tool_error("%s no longer has all that it sent while no recorder ran",
               pgm_tsi_print(&event->tsi));
}

static void take_event(struct recorder *recorder)
{
    struct pgm_event event;
    if (!pgm_last_event(recorder->sock, &event))
        return;
    const bool is_ours =
        is_for(recorder, 0) || (recorder->is_copy && pgm_tsi_equal(&event.tsi, &recorder->source));
    if (event.type == PGM_EVENT_LOSS)
        take_loss(recorder, &event);
    else if (event.type == PGM_EVENT_SOURCE_STARTED)
        take_start(recorder, &event);
    else if (event.type == PGM_EVENT_SOURCE_ENDED && is_ours)
        append_note(recorder, &event.tsi, (pgm_record){ .kind = PGM_RECORD_ENDED });
    else if (event.type == PGM_EVENT_SOURCE_ABORTED && is_ours)
        append_note(recorder, &event.tsi,
                    (pgm_record){ .kind = PGM_RECORD_ABORTED, .code = event.code });
}

static void hand_to_disk(struct recorder *recorder)
{
    const uint64_t ticket = pgm_journal_submit(recorder->writer);
    if (ticket > pgm_journal_written_ticket(recorder->writer))
        pgm_crew_wake(recorder->crew);
    while (ticket - pgm_journal_written_ticket(recorder->writer) > MOST_UNWRITTEN &&
           recorder->failure == NULL)
        pgm_bell_wait(&recorder->written, PATIENCE_US);
}

static void listen_to_the_end(struct recorder *recorder)
{
    const uint64_t most = recorder->request->count ? recorder->request->count : UINT64_MAX;
    while (recorder->messages < most && recorder->failure == NULL) {
        struct pgm_message messages[BATCH];
        size_t count = 0;
        const int status = pgm_recv_batch(recorder->sock, messages,
                                          MIN(most - recorder->messages, BATCH), 0, &count);
        if (status == PGM_IO_STATUS_EOF)
            return;
        if (status == PGM_IO_STATUS_ERROR)
            fail_later(recorder, pgm_last_error());
        if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
            take_event(recorder);
        const uint64_t time_ns = now_ns();
        for (size_t i = 0; i < count; i++)
            take_message(recorder, &messages[i], time_ns);
        hand_to_disk(recorder);
    }
}

static void report(const struct recorder *recorder)
{
    if (recorder->request->is_json) {
        tool_json *json = tool_json_new();
        tool_json_count(json, "messages", recorder->messages);
        tool_json_count(json, "bytes", recorder->bytes);
        tool_json_count(json, "losses", recorder->holes);
        tool_json_print(json);
    } else if (!recorder->request->is_quiet) {
        tool_error("recorded %" PRIu64 " message%s (%s)", recorder->messages,
                   recorder->messages == 1 ? "" : "s", tool_size(recorder->bytes).text);
    }
}

int record_stream(const struct request *request)
{
    pgm_config config;
    g_autoptr(GString) endpoint = read_endpoint(request, &config);
    const pgm_journal_options options = pgm_journal_options_of(&config);
    pgm_error_t *error = NULL;
    struct recorder recorder = { .request = request };
    recorder.writer =
        pgm_journal_writer_open(&pgm_host_disk, request->folder, &options, now_ns(), &error);
    if (recorder.writer == NULL)
        fail_with(error);
    note_identity(&recorder);
    recorder.is_resumed = recorder.stream != 0;
    g_autoptr(GHashTable) bookmarks = bookmarks_find(request->folder);
    recorder.bookmarks = bookmarks;
    choose_start(&recorder, endpoint, &config);
    offer_journal(request->folder, endpoint, &config);
    recorder.sock = tool_open(endpoint->str, PGM_RECEIVER);
    if (recorder.is_resumed)
        start_writing(&recorder);
    tool_keep_user();
    tool_drop_privileges();
    if (!request->is_quiet)
        tool_error("recording into %s", request->folder);

    listen_to_the_end(&recorder);
    if (recorder.crew != NULL ? !pgm_crew_stop(recorder.crew, &error)
                              : !pgm_journal_writer_close(recorder.writer, &error))
        fail_later(&recorder, error != NULL ? error->message : "out of memory");
    tool_close(recorder.sock, false);
    if (recorder.failure != NULL)
        tool_fail("%s", recorder.failure);
    report(&recorder);
    return recorder.holes > 0 || recorder.messages < request->count ? PGMLOG_INCOMPLETE : TOOL_OK;
}
