/* The sending end: cuts the input into packets, and says who got them all. */
#include "causes.h"
#include "frame.h"
#include "progress.h"
#include "sender.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pgm/ext.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BATCH = 128,
    WATCH_MS = 100,
    COUNT_RECEIVERS_MS = 10,
    /* Lets receivers that were started at the same moment join before the first byte. */
    LEAD_IN_MS = 200
};

static void open_input(struct sender *sender, const char *path)
{
    struct stat file;
    sender->input_name = path != NULL ? path : "standard input";
    sender->input = path != NULL ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : STDIN_FILENO;
    if (sender->input < 0 || fstat(sender->input, &file) != 0)
        tool_fail("cannot read %s: %s", sender->input_name, g_strerror(errno));
    if (S_ISDIR(file.st_mode))
        tool_fail("%s is a directory; send it with: tar -c DIRECTORY | pgmcat send ENDPOINT",
                  sender->input_name);
    const off_t start = lseek(sender->input, 0, SEEK_CUR);
    if (S_ISREG(file.st_mode) && start >= 0 && start < file.st_size) {
        sender->file_size = file.st_size;
        sender->expected = (uint64_t)(file.st_size - start);
    }
}

unsigned reason_to_stop(const struct sender *sender)
{
    if (tool_stopping())
        return ABORT_INTERRUPTED;
    return sender->has_given_up ? ABORT_SEND_FAILED : NO_ABORT;
}

static unsigned pause_for(const struct sender *sender, int milliseconds)
{
    struct pollfd stop = { tool_stop_fd(), POLLIN, 0 };
    (void)poll(&stop, 1, milliseconds);
    return reason_to_stop(sender);
}

static unsigned report_too_few(const struct sender *sender, unsigned present)
{
    const struct request *request = sender->request;
    if (outlet_is_walled_in(&sender->outlet))
        return ABORT_SEND_FAILED;
    complain("only %u of %u receivers came within %s; nothing was sent", present,
             request->receivers, tool_duration((double)request->timeout_us / 1e6).text);
    if (!explain_mismatch(sender->outlet.sock))
        complain("cannot tell whether the rest are not running, wait for another group, port or "
                 "name, have another key or none, or are cut off in one direction or both");
    return ABORT_TOO_FEW_RECEIVERS;
}

static unsigned wait_for_receivers(struct sender *sender)
{
    const struct request *request = sender->request;
    const int64_t deadline = g_get_monotonic_time() + request->timeout_us;
    unsigned reason = NO_ABORT;
    if (request->receivers == 0)
        reason = pause_for(sender, LEAD_IN_MS);
    else
        say("waiting for %u receiver%s", request->receivers, request->receivers == 1 ? "" : "s");
    while (reason == NO_ABORT) {
        const unsigned present = roll_count_present(&sender->roll);
        if (present >= request->receivers)
            break;
        if (request->timeout_us > 0 && g_get_monotonic_time() >= deadline)
            return report_too_few(sender, present);
        reason = pause_for(sender, COUNT_RECEIVERS_MS);
    }
    roll_next_stage(&sender->roll);
    return reason;
}

static void report_events(pgm_sock_t *sock)
{
    struct pgm_message unused;
    struct pgm_event event;
    size_t count = 0;
    char text[512];
    while (pgm_recv_batch(sock, &unused, 1, MSG_DONTWAIT, &count) == PGM_IO_STATUS_EVENT &&
           pgm_last_event(sock, &event)) {
        if (event.type == PGM_EVENT_RECEIVER_JOINED)
            say("%s joined", event.address);
        else if (event.type == PGM_EVENT_RECEIVER_READMITTED)
            say("%s", pgm_event_describe(&event, text, sizeof text));
        else
            complain("%s", pgm_event_describe(&event, text, sizeof text));
    }
}

/* A thread, because the sender blocks for as long as its input or its slowest receiver does. */
static gpointer watch(gpointer data)
{
    struct sender *sender = data;
    for (bool last = false; !last;) {
        last = g_async_queue_timeout_pop(sender->end_of_watch, (guint64)WATCH_MS * 1000) != NULL;
        report_events(sender->sock);
        progress_update(sender->position);
        if (!last && !sender->has_given_up && !outlet_look(&sender->outlet, sender->is_in_call)) {
            sender->has_given_up = true;
            pgm_interrupt(sender->sock);
        }
    }
    return NULL;
}

unsigned send_all(struct sender *sender, const struct pgm_iovec *messages, size_t count)
{
    const char *topic = sender->request->topic;
    const struct pgm_send_info info = { .topic = topic, .topic_length = topic ? strlen(topic) : 0 };
    while (count > 0) {
        size_t sent = 0;
        sender->is_in_call = true;
        const int status =
            pgm_send_messages(sender->sock, messages, count, &info, sizeof info, &sent);
        sender->is_in_call = false;
        if (reason_to_stop(sender) != NO_ABORT)
            return reason_to_stop(sender);
        if (status == PGM_IO_STATUS_ERROR || status == PGM_IO_STATUS_EOF) {
            complain("cannot send: %s", pgm_last_error());
            return ABORT_SEND_FAILED;
        }
        messages += sent;
        count -= sent;
    }
    return NO_ABORT;
}

static unsigned send_marker(struct sender *sender, void *bytes, size_t length)
{
    const struct pgm_iovec message = { .iov_base = bytes, .iov_len = length };
    return sender->request->plain ? NO_ABORT : send_all(sender, &message, 1);
}

ssize_t read_some(const struct sender *sender, const struct iovec *rooms, size_t count)
{
    for (;;) {
        struct pollfd ready[] = { { sender->input, POLLIN, 0 }, { tool_stop_fd(), POLLIN, 0 } };
        const int events = poll(ready, G_N_ELEMENTS(ready), WATCH_MS);
        if (reason_to_stop(sender) != NO_ABORT)
            return -1;
        if (events <= 0)
            continue;
        const ssize_t length = readv(sender->input, rooms, (int)count);
        /* Ctrl-C also ends the program that feeds the pipe: that is no end of the stream. */
        if (tool_stopping())
            return -1;
        if (length >= 0 || (errno != EINTR && errno != EAGAIN))
            return length;
    }
}

unsigned explain_failed_read(const struct sender *sender)
{
    if (reason_to_stop(sender) != NO_ABORT)
        return reason_to_stop(sender);
    complain("cannot read %s: %s", sender->input_name, g_strerror(errno));
    return ABORT_INPUT_FAILED;
}

static unsigned send_rooms(struct sender *sender, const struct iovec *rooms, size_t filled,
                           size_t header)
{
    struct pgm_iovec messages[BATCH];
    uint64_t position = sender->position;
    size_t count = 0;
    for (; filled > 0; count++) {
        uint8_t *data = rooms[count].iov_base;
        const size_t length = MIN(filled, rooms[count].iov_len);
        if (header > 0)
            frame_write_header(data - header, FRAME_DATA, position);
        messages[count] =
            (struct pgm_iovec){ .iov_base = data - header, .iov_len = header + length };
        sender->crc = frame_crc(sender->crc, data, length);
        position += length;
        filled -= length;
    }
    const unsigned reason = send_all(sender, messages, count);
    sender->position = position;
    return reason;
}

/* A file that only grew is taken to have been appended to, which spoils nothing that was read. */
static unsigned check_end_of_input(const struct sender *sender, const struct stat *before)
{
    struct stat file;
    if (!S_ISREG(before->st_mode) || fstat(sender->input, &file) != 0)
        return NO_ABORT;
    if (file.st_size < MAX(sender->file_size, before->st_size)) {
        complain("%s shrank while it was being sent", sender->input_name);
        return ABORT_INPUT_FAILED;
    }
    if (file.st_size > before->st_size || file.st_size == 0 ||
        (file.st_mtim.tv_sec == before->st_mtim.tv_sec &&
         file.st_mtim.tv_nsec == before->st_mtim.tv_nsec))
        return NO_ABORT;
    complain("%s was written to while it was being sent, so the stream may mix old and new",
             sender->input_name);
    return ABORT_INPUT_FAILED;
}

/* Few packets a turn at a low rate, or the progress bar would move in leaps. */
static size_t packets_per_turn(pgm_sock_t *sock, size_t packet)
{
    const uint64_t rate = tool_stats(sock).rate_limit;
    return rate ? (size_t)CLAMP(rate / 10 / packet, 1, BATCH) : BATCH;
}

static unsigned send_data(struct sender *sender, size_t packet)
{
    const size_t header = sender->request->plain ? 0 : FRAME_HEADER_SIZE;
    g_autofree uint8_t *buffer = g_malloc(BATCH * packet);
    struct iovec rooms[BATCH];
    for (size_t i = 0; i < BATCH; i++)
        rooms[i] = (struct iovec){ buffer + i * packet + header, packet - header };

    struct stat before = { 0 };
    (void)fstat(sender->input, &before);
    unsigned reason = NO_ABORT;
    while (reason == NO_ABORT) {
        const ssize_t length = read_some(sender, rooms, packets_per_turn(sender->sock, packet));
        if (length == 0)
            return check_end_of_input(sender, &before);
        if (length < 0)
            return explain_failed_read(sender);
        reason = send_rooms(sender, rooms, (size_t)length, header);
    }
    return reason;
}

static unsigned send_input(struct sender *sender)
{
    uint8_t marker[FRAME_LONGEST_START];
    int packet = 0;
    socklen_t length = sizeof packet;
    if (!pgm_getsockopt(sender->sock, IPPROTO_PGM, PGM_MSSS, &packet, &length) ||
        packet < FRAME_END_SIZE) {
        complain("the mtu leaves no room for data");
        return ABORT_SEND_FAILED;
    }
    progress_start(sender->expected);
    unsigned reason = send_marker(
        sender, marker, frame_write_start(marker, sender->expected, sender->request->name));
    if (reason == NO_ABORT)
        reason = sender->request->lines ? send_lines(sender) : send_data(sender, (size_t)packet);
    if (reason != NO_ABORT)
        return reason;
    roll_next_stage(&sender->roll);
    frame_write_end(marker, sender->position, sender->crc);
    return send_marker(sender, marker, FRAME_END_SIZE);
}

/* No receiver has said how far it read. `failure` is why pgm_finish() failed, or NULL. */
static int report_unconfirmed(const struct sender *sender, const struct pgm_socket_stats *stats,
                              const char *failure)
{
    if (failure != NULL && stats->link_down) {
        complain("cannot send the end of the stream: the interface is down, or has no address");
        return TOOL_FAILED;
    }
    if (failure != NULL) {
        complain("%s", failure);
        return stats->firewall_refusals > 0 ? TOOL_FAILED : PGMCAT_INCOMPLETE;
    }
    if (sender->config.flow && stats->naks_received + stats->acks_received > 0)
        complain("no receiver confirmed the stream, though some were heard: one that has flow=off, "
                 "or is another program, never does");
    else if (sender->config.flow && pgm_config_is_local(&sender->config))
        complain(
            "no receiver confirmed the stream: none that has flow=on is attached to this name");
    else if (sender->config.flow)
        complain(
            "no receiver confirmed the stream; pgmcat cannot tell whether none listens to this "
            "group and port, or the network keeps them from being heard");
    return TOOL_OK;
}

static int report(struct sender *sender, const char *failure)
{
    if (outlet_is_walled_in(&sender->outlet))
        return TOOL_FAILED;
    outlet_look_last(&sender->outlet);
    const struct pgm_socket_stats stats = tool_stats(sender->sock);
    progress_summarise("sent", sender->position, stats.repairs_sent);
    const int status = roll_report(&sender->roll, sender->request->receivers);
    if (status < 0 && roll_report_strangers(&sender->roll))
        return PGMCAT_INCOMPLETE;
    return status >= 0 ? status : report_unconfirmed(sender, &stats, failure);
}

/* Returns why it failed, to g_free(), or NULL. */
static char *finish(struct sender *sender)
{
    sender->is_in_call = true;
    return pgm_finish(sender->sock) ? NULL : g_strdup(pgm_last_error());
}

int send_stream(const struct request *request)
{
    struct sender sender = { .request = request, .expected = FRAME_SIZE_UNKNOWN };
    g_autofree char *endpoint = endpoint_for_sender(request, &sender.config);
    open_input(&sender, request->path);
    progress_init(request->quiet, sender.input);
    sender.sock = tool_open(endpoint, PGM_SENDER);
    tool_drop_privileges();
    roll_init(&sender.roll, sender.sock);
    sender.roll.is_feed = request->lines;
    sender.outlet = (struct outlet){ .sock = sender.sock, .config = &sender.config };
    sender.end_of_watch = g_async_queue_new();
    GThread *watcher = g_thread_new("watch", watch, &sender);

    unsigned reason = wait_for_receivers(&sender);
    if (reason == NO_ABORT)
        reason = send_input(&sender);
    progress_stop();
    if (reason != NO_ABORT)
        (void)pgm_abort(sender.sock, reason);
    g_autofree char *failure = reason == NO_ABORT ? finish(&sender) : NULL;

    g_async_queue_push(sender.end_of_watch, &sender);
    g_thread_join(watcher);
    g_async_queue_unref(sender.end_of_watch);
    int status = reason == ABORT_TOO_FEW_RECEIVERS ? PGMCAT_INCOMPLETE : TOOL_FAILED;
    if (reason == NO_ABORT && reason_to_stop(&sender) == NO_ABORT && !sender.has_bad_input)
        status = report(&sender, failure);
    roll_clear(&sender.roll);
    tool_close(sender.sock, false);
    return status;
}
