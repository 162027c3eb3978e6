/* Writes each message of every source as a line. */
#include "causes.h"
#include "pgmcat.h"
#include "progress.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pgm/ext.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { BATCH = 256, GOING_ON = -1 };

struct listener {
    const struct request *request;
    pgm_sock_t *sock;
    int output;
    bool is_terminal;
    GString *text;
    uint64_t lines;
    int64_t deadline; /* for the first line, or 0 */
    bool catches_up;
    bool has_lost;
    bool has_told_of_escapes;
};

static const char *name_of_output(const struct request *request)
{
    return request->path != NULL ? request->path : "standard output";
}

/* A file whose last line lacks its end would have our first line joined to it. */
static bool ends_in_mid_line(const char *path)
{
    char last = '\n';
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0)
        return false;
    const bool is_read = lseek(file, -1, SEEK_END) >= 0 && read(file, &last, 1) == 1;
    close(file);
    return is_read && last != '\n';
}

static void open_output(struct listener *listener)
{
    const char *path = listener->request->path;
    listener->output = path != NULL
                           ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666)
                           : STDOUT_FILENO;
    if (listener->output < 0)
        tool_fail("cannot write %s: %s", path, g_strerror(errno));
    listener->is_terminal = isatty(listener->output);
    if (path != NULL && g_file_test(path, G_FILE_TEST_IS_REGULAR) && ends_in_mid_line(path))
        g_string_append_c(listener->text, '\n');
}

static void append_line(struct listener *listener, const struct pgm_message *message)
{
    if (tool_append_line(listener->text, message->data, message->length, listener->is_terminal) &&
        !listener->has_told_of_escapes) {
        complain("a message holds a line feed; each such is written as \\x0a");
        listener->has_told_of_escapes = true;
    }
}

static int write_text(struct listener *listener)
{
    for (size_t done = 0; done < listener->text->len;) {
        const ssize_t length =
            write(listener->output, listener->text->str + done, listener->text->len - done);
        const int reason = errno;
        done += (size_t)MAX(length, 0);
        /* A signal cuts a write short only where the output is stuck. */
        if (done < listener->text->len && tool_stopping()) {
            if (tool_stopping() != SIGPIPE)
                complain("stopped before %s had taken all that was received",
                         name_of_output(listener->request));
            return TOOL_FAILED;
        }
        if (length < 0 && reason == EAGAIN) {
            (void)poll(&(struct pollfd){ listener->output, POLLOUT, 0 }, 1, -1);
        } else if (length < 0 && reason != EINTR) {
            complain("cannot write %s: %s", name_of_output(listener->request), g_strerror(reason));
            return TOOL_FAILED;
        }
    }
    g_string_truncate(listener->text, 0);
    return GOING_ON;
}

static void report_event(struct listener *listener)
{
    struct pgm_event event;
    char text[512];
    if (!pgm_last_event(listener->sock, &event))
        return;
    pgm_event_describe(&event, text, sizeof text);
    listener->has_lost |= event.type == PGM_EVENT_LOSS;
    if (event.type == PGM_EVENT_LOSS)
        complain("after line %" PRIu64 ": %s", listener->lines, text);
    else if (event.type == PGM_EVENT_SOURCE_GONE || event.type == PGM_EVENT_SOURCE_ABORTED ||
             event.type == PGM_EVENT_NEW_STREAM)
        complain("%s", text);
    else if ((event.type == PGM_EVENT_SOURCE_STARTED && event.code == 0 &&
              !(event.stream && listener->catches_up)) ||
             event.type == PGM_EVENT_UNICAST_FALLBACK ||
             event.type == PGM_EVENT_MULTICAST_RESTORED || event.type == PGM_EVENT_CATCHING_UP ||
             event.type == PGM_EVENT_LIVE)
        say("%s", text);
}

static int take_next(struct listener *listener)
{
    const struct request *request = listener->request;
    struct pgm_message messages[BATCH];
    size_t count = 0;
    const size_t wanted =
        request->count ? (size_t)MIN(request->count - listener->lines, BATCH) : BATCH;
    if (wanted == 0)
        return TOOL_OK;
    if (listener->lines == 0 && listener->deadline &&
        g_get_monotonic_time() >= listener->deadline) {
        complain("no line within %s", tool_duration((double)request->timeout_us / 1e6).text);
        return PGMCAT_INCOMPLETE;
    }
    const int status = pgm_recv_batch(listener->sock, messages, wanted, 0, &count);
    if (count == 0)
        explain_mismatch(listener->sock);
    if (status == PGM_IO_STATUS_EOF)
        return TOOL_OK;
    if (status == PGM_IO_STATUS_ERROR) {
        complain("cannot receive: %s", pgm_last_error());
        return TOOL_FAILED;
    }
    if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
        report_event(listener);
    for (size_t i = 0; i < count; i++)
        append_line(listener, &messages[i]);
    listener->lines += count;
    return count > 0 ? write_text(listener) : GOING_ON;
}

int receive_lines(const struct request *request)
{
    pgm_config config;
    g_autofree char *endpoint = endpoint_for_receiver(request, &config);
    g_autoptr(GString) text = g_string_new(NULL);
    struct listener listener = { .request = request,
                                 .text = text,
                                 .catches_up = config.catches_up };
    open_output(&listener);
    progress_init(request->quiet, listener.output);
    listener.sock = open_receiver(endpoint);
    tool_drop_privileges();
    if (request->timeout_us > 0)
        listener.deadline = g_get_monotonic_time() + request->timeout_us;
    say("waiting for a sender");

    int status = GOING_ON;
    while (status == GOING_ON)
        status = take_next(&listener);
    if (config.cursor[0] != '\0' && text->len == 0 && !pgm_save_cursor(listener.sock, NULL)) {
        complain("%s", pgm_last_error());
        status = TOOL_FAILED;
    }
    tool_close(listener.sock, false);
    if (request->path != NULL && close(listener.output) != 0 && status == TOOL_OK)
        tool_fail("cannot write %s: %s", request->path, g_strerror(errno));
    if (status == TOOL_OK && listener.lines < request->count) {
        complain("stopped after %" PRIu64 " of %" PRIu64 " lines", listener.lines, request->count);
        status = PGMCAT_INCOMPLETE;
    }
    /* Being stopped is how it ends, unless that leaves work undone. */
    if (status != TOOL_OK)
        tool_end_by_signal();
    return status == TOOL_OK && listener.has_lost ? PGMCAT_INCOMPLETE : status;
}
