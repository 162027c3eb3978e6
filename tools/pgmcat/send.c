/* The sending end: cuts the input into packets, and says who got them all. */
#include "frame.h"
#include "progress.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pgm/ext.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BATCH = 128,
    WATCH_US = 100000,
    COUNT_RECEIVERS_MS = 10,
    /* Lets receivers that were started at the same moment join before the first byte. */
    LEAD_IN_MS = 200,
    NO_ABORT = 0
};

struct sender {
    const struct request *request;
    pgm_sock_t *sock;
    int input;
    const char *input_name;
    off_t file_size;   /* when opened; 0 unless it is a regular file */
    uint64_t expected; /* or FRAME_SIZE_UNKNOWN */
    uint64_t crc;
    _Atomic uint64_t position;
    GAsyncQueue *end_of_watch;
};

/* Functions that return an unsigned give an abort_reason, or NO_ABORT. */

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

/* Returns those that report their progress, as struct pgm_receiver_stats. */
static GArray *list_receivers(pgm_sock_t *sock)
{
    const guint size = sizeof(struct pgm_receiver_stats);
    const size_t capacity = pgm_get_receivers(sock, NULL, 0, size);
    g_autofree struct pgm_receiver_stats *all = g_new0(struct pgm_receiver_stats, capacity);
    const size_t count = pgm_get_receivers(sock, all, capacity, size);
    GArray *list = g_array_new(FALSE, FALSE, size);
    for (size_t i = 0; i < MIN(count, capacity); i++)
        if (all[i].flags & PGM_RECEIVER_FLOW)
            g_array_append_val(list, all[i]);
    return list;
}

static unsigned count_present(pgm_sock_t *sock)
{
    g_autoptr(GArray) list = list_receivers(sock);
    unsigned present = 0;
    for (guint i = 0; i < list->len; i++)
        present += !(g_array_index(list, struct pgm_receiver_stats, i).flags &
                     (PGM_RECEIVER_LEFT | PGM_RECEIVER_EVICTED));
    return present;
}

static unsigned pause_for(int milliseconds)
{
    struct pollfd stop = { tool_stop_fd(), POLLIN, 0 };
    (void)poll(&stop, 1, milliseconds);
    return tool_stopping() ? ABORT_INTERRUPTED : NO_ABORT;
}

static unsigned wait_for_receivers(const struct sender *sender)
{
    const struct request *request = sender->request;
    const int64_t deadline = g_get_monotonic_time() + request->timeout_us;
    if (request->receivers == 0)
        return pause_for(LEAD_IN_MS);
    say("waiting for %u receiver%s", request->receivers, request->receivers == 1 ? "" : "s");
    for (unsigned present = 0; (present = count_present(sender->sock)) < request->receivers;) {
        if (request->timeout_us > 0 && g_get_monotonic_time() >= deadline) {
            complain("only %u of %u receivers came within %s; nothing was sent", present,
                     request->receivers, tool_duration((double)request->timeout_us / 1e6).text);
            return ABORT_TOO_FEW_RECEIVERS;
        }
        if (pause_for(COUNT_RECEIVERS_MS) != NO_ABORT)
            return ABORT_INTERRUPTED;
    }
    return NO_ABORT;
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
        else
            complain("%s", pgm_event_describe(&event, text, sizeof text));
    }
}

/* A thread, because the sender blocks for as long as its input or its slowest receiver does. */
static gpointer watch(gpointer data)
{
    struct sender *sender = data;
    for (bool last = false; !last;) {
        last = g_async_queue_timeout_pop(sender->end_of_watch, WATCH_US) != NULL;
        report_events(sender->sock);
        progress_update(sender->position);
    }
    return NULL;
}

static unsigned send_all(struct sender *sender, const struct pgm_iovec *messages, size_t count)
{
    while (count > 0) {
        size_t sent = 0;
        const int status = pgm_send_batch(sender->sock, messages, count, &sent);
        if (tool_stopping())
            return ABORT_INTERRUPTED;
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

/* Takes whatever is there, so that a trickle from a pipe is passed on at once. */
static ssize_t read_some(const struct sender *sender, const struct iovec *rooms, size_t count)
{
    for (;;) {
        struct pollfd ready[] = { { sender->input, POLLIN, 0 }, { tool_stop_fd(), POLLIN, 0 } };
        (void)poll(ready, G_N_ELEMENTS(ready), -1);
        const ssize_t length = tool_stopping() ? -1 : readv(sender->input, rooms, (int)count);
        /* Ctrl-C also ends the program that feeds the pipe: that is no end of the stream. */
        if (tool_stopping())
            return -1;
        if (length >= 0 || (errno != EINTR && errno != EAGAIN))
            return length;
    }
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

static unsigned check_end_of_input(const struct sender *sender)
{
    struct stat file;
    if (fstat(sender->input, &file) != 0 || file.st_size >= sender->file_size)
        return NO_ABORT;
    complain("%s shrank while it was being sent", sender->input_name);
    return ABORT_INPUT_FAILED;
}

/* Few packets a turn at a low rate, or the progress bar would move in leaps. */
static size_t packets_per_turn(pgm_sock_t *sock, size_t packet)
{
    struct pgm_socket_stats stats;
    if (!pgm_get_stats(sock, &stats, sizeof stats) || stats.rate_limit == 0)
        return BATCH;
    return (size_t)CLAMP(stats.rate_limit / 10 / packet, 1, BATCH);
}

static unsigned send_data(struct sender *sender, size_t packet)
{
    const size_t header = sender->request->plain ? 0 : FRAME_HEADER_SIZE;
    g_autofree uint8_t *buffer = g_malloc(BATCH * packet);
    struct iovec rooms[BATCH];
    for (size_t i = 0; i < BATCH; i++)
        rooms[i] = (struct iovec){ buffer + i * packet + header, packet - header };

    unsigned reason = NO_ABORT;
    while (reason == NO_ABORT) {
        const ssize_t length = read_some(sender, rooms, packets_per_turn(sender->sock, packet));
        if (length == 0)
            return check_end_of_input(sender);
        if (length < 0 && tool_stopping())
            return ABORT_INTERRUPTED;
        if (length < 0) {
            complain("cannot read %s: %s", sender->input_name, g_strerror(errno));
            return ABORT_INPUT_FAILED;
        }
        reason = send_rooms(sender, rooms, (size_t)length, header);
    }
    return reason;
}

static unsigned send_input(struct sender *sender)
{
    uint8_t marker[FRAME_END_SIZE];
    int packet = 0;
    socklen_t length = sizeof packet;
    if (!pgm_getsockopt(sender->sock, IPPROTO_PGM, PGM_MSSS, &packet, &length) ||
        packet < FRAME_END_SIZE) {
        complain("the mtu leaves no room for data");
        return ABORT_SEND_FAILED;
    }
    progress_start(sender->expected);
    frame_write_header(marker, FRAME_START, sender->expected);
    unsigned reason = send_marker(sender, marker, FRAME_HEADER_SIZE);
    if (reason == NO_ABORT)
        reason = send_data(sender, (size_t)packet);
    if (reason != NO_ABORT)
        return reason;
    frame_write_end(marker, sender->position, sender->crc);
    return send_marker(sender, marker, FRAME_END_SIZE);
}

/* NULL if the receiver has everything. */
static const char *shortfall(uint32_t flags)
{
    if (flags & PGM_RECEIVER_INCOMPLETE)
        return "it started late or lost data";
    if (flags & PGM_RECEIVER_DONE)
        return NULL;
    if (flags & PGM_RECEIVER_LEFT)
        return "it left before the end";
    if (flags & PGM_RECEIVER_EVICTED)
        return "it stalled or vanished, and was no longer waited for";
    if (flags & PGM_RECEIVER_LEFT_BEHIND)
        return "it is slower than min-rate";
    return "it did not answer at the end";
}

static int report_receivers(const struct sender *sender, const GArray *list)
{
    unsigned whole = 0;
    for (guint i = 0; i < list->len; i++) {
        const struct pgm_receiver_stats *receiver =
            &g_array_index(list, struct pgm_receiver_stats, i);
        const char *why = shortfall(receiver->flags);
        if (why == NULL)
            say("%s got everything", receiver->address);
        else
            complain("%s did not confirm the whole stream: %s", receiver->address, why);
        whole += why == NULL;
    }
    const unsigned wanted = MAX(list->len, sender->request->receivers);
    (whole == wanted ? say : complain)("%u of %u receivers got everything", whole, wanted);
    return whole == wanted ? TOOL_OK : PGMCAT_INCOMPLETE;
}

static int report(const struct sender *sender, bool finished)
{
    struct pgm_socket_stats stats = { 0 };
    g_autoptr(GArray) list = list_receivers(sender->sock);
    (void)pgm_get_stats(sender->sock, &stats, sizeof stats);
    progress_summarise("sent", sender->position, stats.repairs_sent);
    if (list->len > 0 || sender->request->receivers > 0)
        return report_receivers(sender, list);
    if (!finished) {
        complain("data was still wanted when the linger time ran out: raise linger or repair-rate");
        return PGMCAT_INCOMPLETE;
    }
    if (stats.congestion_state != PGM_CONGESTION_OFF)
        complain("no receiver confirmed the stream; start them first, or give --receivers");
    return TOOL_OK;
}

int send_stream(const struct request *request)
{
    struct sender sender = { .request = request, .expected = FRAME_SIZE_UNKNOWN };
    g_autofree char *endpoint = endpoint_for_sender(request);
    open_input(&sender, request->path);
    progress_init(request->quiet, sender.input);
    sender.sock = tool_open(endpoint, PGM_SENDER);
    tool_drop_privileges();
    sender.end_of_watch = g_async_queue_new();
    GThread *watcher = g_thread_new("watch", watch, &sender);

    unsigned reason = wait_for_receivers(&sender);
    if (reason == NO_ABORT)
        reason = send_input(&sender);
    progress_stop();
    if (reason != NO_ABORT)
        (void)pgm_abort(sender.sock, reason);
    const bool finished = reason == NO_ABORT && pgm_finish(sender.sock);

    g_async_queue_push(sender.end_of_watch, &sender);
    g_thread_join(watcher);
    g_async_queue_unref(sender.end_of_watch);
    int status = reason == ABORT_TOO_FEW_RECEIVERS ? PGMCAT_INCOMPLETE : TOOL_FAILED;
    if (reason == NO_ABORT && !tool_stopping())
        status = report(&sender, finished);
    tool_close(sender.sock, false);
    return status;
}
