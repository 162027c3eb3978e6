#include "parties.h"

#include "journal/reader.h"

#include <inttypes.h>

enum { BATCH = 32, MOST_AT_ONCE = 200 };

sim_world *world;
size_t shortest;
size_t longest;
bool has_topics;

static GPtrArray *parties;

static void free_party(void *data)
{
    party *self = data;
    if (self->writer)
        pgm_journal_writer_abandon(self->writer);
    g_string_free(self->story, true);
    g_free(self->options);
    g_free(self);
}

int begin_parties(G_GNUC_UNUSED void **state)
{
    world = new_world(1);
    parties = g_ptr_array_new_with_free_func(free_party);
    shortest = 8;
    longest = 300;
    has_topics = false;
    return 0;
}

int end_parties(void **state)
{
    g_clear_pointer(&parties, g_ptr_array_unref);
    g_unsetenv("PGM_OPTIONS");
    return end_simulation(state);
}

void reseed(uint64_t seed)
{
    g_ptr_array_set_size(parties, 0);
    world = new_world(seed);
}

party *new_party(void)
{
    party *self = g_new0(party, 1);
    self->host = sim_add_host(world);
    self->story = g_string_new(NULL);
    g_ptr_array_add(parties, self);
    return self;
}

static size_t length_at(uint64_t position)
{
    return shortest + (size_t)(sim_random(&position) % (longest - shortest + 1));
}

static const char *topic_at(uint64_t position)
{
    return !has_topics ? "" : position / 3 % 2 ? "odd" : "even";
}

static void keep_options(party *self, const char *options)
{
    if (options) {
        g_free(self->options);
        self->options = g_strdup(options);
    }
}

static uint64_t end_of_journal(const char *options)
{
    const char *named = strstr(options, "journal=") + strlen("journal=");
    g_autofree char *folder = g_strndup(named, strcspn(named, "&"));
    pgm_journal_summary summary;
    pgm_journal_reader *reader = pgm_journal_reader_open(&sim_disk_of(world)->calls, folder, NULL);
    assert_true(reader && pgm_journal_summarize(reader, &summary, NULL));
    pgm_journal_reader_close(reader);
    return summary.end;
}

party *start_publisher(party *self, const char *options)
{
    keep_options(self, options);
    const bool is_plain = self->options[0] == '!';
    g_autofree char *all =
        g_strconcat("nonblock&rate=1Gbit&",
                    is_plain || strstr(self->options, "journal=") ? "" : "journal=/source&",
                    self->options + is_plain, NULL);
    self->sock = must_open(self->host, all, PGM_SENDER);
    self->next = is_plain ? MAX(self->next, 1) : end_of_journal(all);
    self->last = self->next - 1;
    return self;
}

static bool send_next(party *self)
{
    const size_t length = length_at(self->next);
    g_autofree uint8_t *bytes = memset(g_malloc(length), (uint8_t)self->next, length);
    memcpy(bytes, &self->next, sizeof self->next);
    const struct pgm_send_info info = { topic_at(self->next), strlen(topic_at(self->next)), 0, 0,
                                        0 };
    size_t sent = 0;
    pgm_send_messages(self->sock, &(struct pgm_iovec){ bytes, length }, 1, &info, sizeof info,
                      &sent);
    self->next += sent;
    return sent > 0;
}

static void send_some(void *data)
{
    party *self = data;
    self->is_due = self->sock && self->next <= self->last;
    if (!self->is_due)
        return;
    for (int i = self->interval ? 1 : MOST_AT_ONCE;
         i > 0 && self->next <= self->last && send_next(self); i--)
        continue;
    sim_after(world, self->interval ? self->interval : 100, send_some, self);
}

void begin_publishing(party *self, uint64_t count, uint64_t interval)
{
    self->last += count;
    self->interval = interval;
    if (!self->is_due)
        send_some(self);
}

static bool has_sent_all(void *data)
{
    return !((party *)data)->is_due;
}

void publish(party *self, uint64_t count)
{
    begin_publishing(self, count, 0);
    assert_true(sim_run_until(world, has_sent_all, self, 60 * SIM_SECOND));
    sim_run_for(world, 50 * SIM_MS);
}

static void end_run(party *self)
{
    if (self->run_from)
        g_string_append_printf(self->story, " %" PRIu64 "-%" PRIu64, self->run_from, self->end - 1);
    self->run_from = 0;
}

static void hear_message(party *self, const struct pgm_message *message)
{
    struct pgm_message_info info;
    uint64_t position = 0;
    const uint8_t *bytes = message->data;
    memcpy(&position, bytes, sizeof position);
    pgm_get_message_info(message, &info, sizeof info);
    if ((info.position && info.position != position) || message->length != length_at(position) ||
        (message->length > 8 && bytes[message->length - 1] != (uint8_t)position) ||
        info.topic_length != strlen(topic_at(position)))
        sim_fail(world, "position %" PRIu64 " has the content of %" PRIu64, info.position,
                 position);
    if (position != self->end)
        end_run(self);
    self->run_from = self->run_from ? self->run_from : position;
    self->end = position + 1;
    self->stream = info.stream;
    self->messages++;
}

static void hear_event(party *self, const struct pgm_event *event)
{
    static const char *const names[] = { [PGM_EVENT_SOURCE_ENDED] = " ended",
                                         [PGM_EVENT_SOURCE_ABORTED] = " aborted",
                                         [PGM_EVENT_CATCHING_UP] = " catching-up",
                                         [PGM_EVENT_LIVE] = " live",
                                         [PGM_EVENT_NEW_STREAM] = " new-stream" };
    const char *name = event->type < G_N_ELEMENTS(names) ? names[event->type] : NULL;
    if (name || event->type == PGM_EVENT_LOSS)
        end_run(self);
    g_string_append(self->story, name ? name : "");
    if (event->type == PGM_EVENT_CATCHING_UP && event->code)
        g_string_append(self->story, "-late");
    if (event->type == PGM_EVENT_LIVE)
        self->live_at = sim_now(world);
    self->silences += event->type == PGM_EVENT_SOURCE_SILENT;
    if (event->type != PGM_EVENT_LOSS)
        return;
    self->loss = *event;
    self->lost += event->messages;
    self->end = MAX(self->end, event->end_position);
    if (event->code && event->messages == event->end_position - event->position)
        g_string_append_printf(self->story, " lost:%" PRIu64 "-%" PRIu64, event->position,
                               event->end_position - 1);
    else
        g_string_append(self->story, " lost:some");
}

static void record(party *self, const struct pgm_message *message)
{
    struct pgm_message_info info;
    const uint64_t now_ns = (sim_now(world) - SIM_START + 1700000000 * SIM_SECOND) * 1000;
    pgm_get_message_info(message, &info, sizeof info);
    if (pgm_journal_get_progress(self->writer).stream == 0)
        assert_true(
            pgm_journal_begin(self->writer, info.stream, MAX(info.position, 1), now_ns, NULL));
    const uint64_t next = pgm_journal_next_position(self->writer);
    if (info.stream && info.position < next)
        return;
    if (info.stream && info.position > next)
        pgm_journal_append_note(self->writer, &(pgm_record){ .kind = PGM_RECORD_LOST,
                                                             .count = info.position - next,
                                                             .time_ns = now_ns });
    pgm_journal_set_source(self->writer, &message->tsi);
    pgm_journal_append(self->writer, now_ns, info.topic, info.topic_length,
                       &(struct pgm_iovec){ (void *)message->data, message->length },
                       message->length);
    pgm_journal_submit(self->writer);
    assert_true(pgm_journal_write(self->writer, now_ns, NULL));
}

static bool read_some(void *data)
{
    party *self = data;
    struct pgm_message messages[BATCH];
    struct pgm_event event;
    bool has_any = false;
    for (size_t count = 0;; has_any = true) {
        const int status = pgm_recv_batch(self->sock, messages, BATCH, MSG_DONTWAIT, &count);
        if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT) {
            pgm_last_event(self->sock, &event);
            hear_event(self, &event);
        } else if (status != PGM_IO_STATUS_NORMAL) {
            return has_any;
        }
        for (size_t i = 0; i < count; i++) {
            hear_message(self, &messages[i]);
            if (self->writer)
                record(self, &messages[i]);
        }
        if (self->time_per_batch) {
            pause_reading(self, self->time_per_batch);
            return true;
        }
    }
}

party *start_subscriber(party *self, const char *options)
{
    keep_options(self, options);
    g_autofree char *all = g_strconcat("events&", self->options, NULL);
    self->sock = must_open(self->host, all, PGM_RECEIVER);
    self->watch =
        sim_add_watch(world, self->sock, strstr(all, "service=off") ? SIM_FD(ANY) : SIM_FD(RESULT),
                      read_some, self);
    end_run(self);
    self->end = 0;
    return self;
}

party *start_recorder(party *self, const char *folder, const char *options)
{
    g_autofree char *all =
        options ? g_strconcat("catch-up-journal=", folder, "&", options, NULL) : NULL;
    self->folder = folder;
    self->writer =
        pgm_journal_writer_open(&sim_disk_of(world)->calls, folder,
                                &(pgm_journal_options){ .sync_ns = PGM_SYNC_NEVER }, 0, NULL);
    assert_non_null(self->writer);
    return start_subscriber(self, all);
}

static void stop(party *self, bool is_sudden)
{
    pgm_sock_t *sock = g_steal_pointer(&self->sock);
    if (self->watch)
        sim_pause_watch(g_steal_pointer(&self->watch), PGM_NEVER);
    if (is_sudden)
        sim_crash(world, sock);
    sim_disk_of(world)->is_frozen = is_sudden;
    pgm_close(sock, !is_sudden);
    sim_disk_of(world)->is_frozen = false;
    if (self->writer)
        pgm_journal_writer_abandon(g_steal_pointer(&self->writer));
}

void kill_party(party *self)
{
    stop(self, true);
}

void close_party(party *self)
{
    stop(self, false);
}

void pause_reading(party *self, uint64_t time)
{
    sim_pause_watch(self->watch, sim_now(world) + time);
}

void cut_off(party *self, bool is_cut)
{
    self->host->in[0].is_cut = self->host->out[0].is_cut = is_cut;
}

typedef struct goal {
    const party *who;
    uint64_t position;
} goal;

static bool is_reached(void *data)
{
    const goal *self = data;
    return self->who->end > self->position;
}

void await_position(party *self, uint64_t position)
{
    if (!sim_run_until(world, is_reached, &(goal){ self, position }, 120 * SIM_SECOND))
        fail_msg("position %" PRIu64 " never came: %s (%s)", position, story_of(self),
                 sim_failure(world) ? sim_failure(world) : "the world runs");
    sim_run_for(world, 50 * SIM_MS);
}

const char *story_of(party *self)
{
    static char text[2000];
    end_run(self);
    g_strlcpy(text, self->story->str + (self->story->len > 0), sizeof text);
    g_string_truncate(self->story, 0);
    return text;
}

void assert_story_like(party *self, const char *pattern)
{
    g_autofree char *whole = g_strconcat("^", pattern, "$", NULL);
    const char *story = story_of(self);
    if (!g_regex_match_simple(whole, story, 0, 0))
        fail_msg("\"%s\" is not like \"%s\"", story, pattern);
}

struct pgm_socket_stats stats_of(const party *self)
{
    struct pgm_socket_stats stats;
    assert_true(pgm_get_stats(self->sock, &stats, sizeof stats));
    return stats;
}

static void note_name(void *names, const char *name)
{
    g_ptr_array_add(names, g_strdup(name));
}

void wipe(const char *folder)
{
    pgm_disk *disk = &sim_disk_of(world)->calls;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    disk->list(disk, folder, note_name, names);
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        assert_int_equal(disk->remove(disk, path), 0);
    }
}
