/* pgmlog play: a journal's messages as a new stream. */
#include "config/options.h"
#include "os/clock.h"
#include "tool_endpoint.h"
#include "walk.h"

#include <inttypes.h>
#include <pgm/ext.h>
#include <poll.h>
#include <string.h>

#define LONGEST_SLEEP_US 3.6e9

struct player {
    struct walk walk;
    pgm_sock_t *sock;
    uint64_t first_time_ns; /* of the first message, */
    uint64_t began_at;      /* which was sent then */
    uint64_t sent;
    pgm_record ending; /* if no message has come since */
    bool has_holes;
};

static char *endpoint_for(const struct request *request)
{
    pgm_config config;
    GString *endpoint = tool_endpoint_read(request->endpoint, PGM_SENDER, &config);
    if (config.nonblocking || config.send_timeout > 0 || !config.service_thread)
        tool_usage_error("play cannot work with nonblock=on, send-timeout or service=off");
    if (!tool_endpoint_gives(&config, PGM_SO_RATE) && config.congestion == PGM_FOLLOW_NOBODY)
        tool_endpoint_add(endpoint, "rate=unlimited");
    if (!tool_endpoint_gives(&config, PGM_SO_FLOW) && request->speed == 0)
        tool_endpoint_add(endpoint, "flow=on");
    return g_string_free(endpoint, FALSE);
}

/* In microseconds; not above 0 if it is due. */
static double time_until(const struct player *player, const pgm_record *message, uint64_t now)
{
    const double speed = player->walk.request->speed;
    return speed == 0 ? 0
                      : (double)(message->time_ns - player->first_time_ns) / NS_PER_US / speed -
                            (double)(now - player->began_at);
}

/* Returns the time. */
static uint64_t await_turn(struct player *player, const pgm_record *message)
{
    uint64_t now = pgm_clock_read(CLOCK_MONOTONIC);
    if (player->began_at == 0) {
        player->began_at = now;
        player->first_time_ns = message->time_ns;
    }
    for (double wait; (wait = time_until(player, message, now)) > 0 && !tool_stopping();
         now = pgm_clock_read(CLOCK_MONOTONIC)) {
        const struct timespec limit = pgm_to_timespec((uint64_t)MIN(wait, LONGEST_SLEEP_US));
        (void)ppoll(&(struct pollfd){ tool_stop_fd(), POLLIN, 0 }, 1, &limit, NULL);
    }
    return now;
}

static bool have_same_topic(const pgm_record *a, const pgm_record *b)
{
    return a->topic_length == b->topic_length && memcmp(a->topic, b->topic, a->topic_length) == 0;
}

/* Sends the first, and those after it that are due and have its topic. Stores how many. */
static int send_run(struct player *player, const pgm_record *records, size_t count, size_t *sent)
{
    const uint64_t now = await_turn(player, records);
    struct pgm_iovec messages[WALK_BATCH];
    size_t due = 0;
    do
        messages[due] = (struct pgm_iovec){ (void *)records[due].data, records[due].length };
    while (++due < count && have_same_topic(records, &records[due]) &&
           time_until(player, &records[due], now) <= 0);
    const struct pgm_send_info info = { .topic = records->topic,
                                        .topic_length = records->topic_length };
    return pgm_send_messages(player->sock, messages, due, &info, sizeof info, sent);
}

static int play_note(struct player *player, const pgm_record *note)
{
    if (note->kind == PGM_RECORD_ENDED || note->kind == PGM_RECORD_ABORTED)
        player->ending = *note;
    if (!pgm_record_is_hole(note) || !walk_tell_of_hole(&player->walk, note))
        return PGM_IO_STATUS_NORMAL;
    player->has_holes = true;
    const bool is_exact = !note->is_estimate && player->walk.request->topic == NULL;
    return pgm_declare_gap(player->sock, is_exact ? note->count : 0, is_exact, note->code);
}

static int play_batch(struct player *player, const pgm_record *records, size_t count)
{
    if (records->kind != PGM_RECORD_MESSAGE)
        return play_note(player, records);
    player->ending.kind = 0;
    int status = PGM_IO_STATUS_NORMAL;
    for (size_t done = 0, sent; done < count && status == PGM_IO_STATUS_NORMAL; done += sent) {
        status = send_run(player, records + done, count - done, &sent);
        player->sent += sent;
    }
    return status;
}

static int end_stream(const struct player *player, int status)
{
    const struct request *request = player->walk.request;
    const bool is_stopped = tool_stopping() && !request->follows;
    if (status == PGM_IO_STATUS_ERROR)
        tool_error("cannot send: %s", pgm_last_error());
    if (status == PGM_IO_STATUS_ERROR || is_stopped) {
        pgm_abort(player->sock, 0);
        return TOOL_FAILED;
    }
    if (player->ending.kind == PGM_RECORD_ABORTED) {
        tool_error("the recorded stream was aborted, and so is this one");
        pgm_flush(player->sock);
        pgm_abort(player->sock, player->ending.code % 64);
        return PGMLOG_INCOMPLETE;
    }
    if (!pgm_finish(player->sock) && !tool_stopping()) {
        tool_error("%s", pgm_last_error());
        return PGMLOG_INCOMPLETE;
    }
    return player->has_holes || player->walk.is_cut_short ? PGMLOG_INCOMPLETE : TOOL_OK;
}

int play_messages(const struct request *request)
{
    g_autofree char *endpoint = endpoint_for(request);
    struct player player = { 0 };
    struct walk *walk = &player.walk;
    walk_open(walk, request);
    player.sock = tool_open(endpoint, PGM_SENDER);
    tool_keep_user();
    tool_drop_privileges();
    int status = PGM_IO_STATUS_NORMAL;
    while (status == PGM_IO_STATUS_NORMAL && !walk->is_over && !tool_stopping()) {
        const size_t count = walk_next(walk);
        if (count > 0)
            status = play_batch(&player, walk->records, count);
        else if (!walk->is_over)
            walk_wait();
    }
    const int result = end_stream(&player, status);
    tool_close(player.sock, false);
    walk_close(walk);
    if (result == TOOL_FAILED)
        tool_end_by_signal();
    if (request->is_json) {
        tool_json *json = tool_json_new();
        tool_json_count(json, "messages", player.sent);
        tool_json_bool(json, "complete", result == TOOL_OK);
        tool_json_print(json);
    } else if (!request->is_quiet) {
        tool_error("played %" PRIu64 " message%s", player.sent, player.sent == 1 ? "" : "s");
    }
    return result;
}
