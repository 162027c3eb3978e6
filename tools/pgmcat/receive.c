/* The receiving end: follows one source, and accounts for every byte of its stream. */
#include "causes.h"
#include "choice.h"
#include "frame.h"
#include "output.h"
#include "progress.h"

#include <inttypes.h>
#include <pgm/ext.h>
#include <string.h>

enum { BATCH = 256, GOING_ON = -1, CONFIRM_US = 15 * G_USEC_PER_SEC, USUAL_MESSAGE = 1400 };

struct receiver {
    const struct request *request;
    pgm_config config;
    pgm_sock_t *sock;
    struct choice choice;
    struct output output;
    int64_t deadline; /* for a source to appear, or 0 */

    bool following;
    bool source_ended;
    pgm_tsi_t source;
    char address[PGM_ADDRESS_STRLEN];
    uint64_t expected; /* or FRAME_SIZE_UNKNOWN */
    uint64_t position; /* of the next byte */
    uint64_t received;
    uint64_t crc;
    bool has_gaps;
    struct pgm_event loss; /* reported, but not yet measured in bytes; or type 0 */
    bool has_explained;
    size_t longest_message;

    struct iovec held[BATCH]; /* to write before the next receive call */
    size_t held_count;
};

/* Functions that return an int give an exit status, or GOING_ON. */

static bool write_held(struct receiver *receiver)
{
    const size_t count = receiver->held_count;
    receiver->held_count = 0;
    return output_write(&receiver->output, receiver->held, count);
}

static void follow(struct receiver *receiver, const pgm_tsi_t *tsi, uint64_t expected)
{
    receiver->following = true;
    receiver->source = *tsi;
    receiver->expected = expected;
    memcpy(receiver->address, find_source(receiver->sock, tsi).address, sizeof receiver->address);
    choice_settle(&receiver->choice, tsi);
    if (!pgm_tsi_equal(&receiver->loss.tsi, tsi))
        receiver->loss.type = 0;
    progress_start(expected);
}

static void report_loss(struct receiver *receiver)
{
    char text[512];
    if (receiver->loss.type == 0)
        return;
    complain("%s", pgm_event_describe(&receiver->loss, text, sizeof text));
    if (!receiver->has_explained)
        explain_loss(receiver->sock, &receiver->loss);
    receiver->has_explained = true;
    receiver->loss.type = 0;
}

static int miss_the_rest(struct receiver *receiver, const char *why)
{
    report_loss(receiver);
    if (receiver->expected != FRAME_SIZE_UNKNOWN && receiver->position < receiver->expected)
        complain("missing bytes %" PRIu64 " to %" PRIu64 ": %s", receiver->position,
                 receiver->expected - 1, why);
    else
        complain("missing everything from byte %" PRIu64 " on: %s", receiver->position, why);
    return PGMCAT_INCOMPLETE;
}

static const char *describe_late_start(const struct receiver *receiver)
{
    if (receiver->config.join == PGM_JOIN_OLDEST)
        return "late start, and the sender no longer holds them (count this host in its "
               "--receivers)";
    return "late start (count this host in the sender's --receivers, so that it waits)";
}

static int reach(struct receiver *receiver, uint64_t position)
{
    const bool is_late = receiver->position == 0 && receiver->loss.type == 0;
    if (position == receiver->position) {
        receiver->loss.type = 0; /* it took no data */
        return GOING_ON;
    }
    if (position < receiver->position)
        return miss_the_rest(receiver, "the sender went back in its stream");

    report_loss(receiver);
    complain("missing bytes %" PRIu64 " to %" PRIu64 ": %s", receiver->position, position - 1,
             is_late ? describe_late_start(receiver) : "lost and not repaired");
    receiver->has_gaps = true;
    if (!receiver->request->keep_going)
        return PGMCAT_INCOMPLETE;
    if (!write_held(receiver) || !output_skip(&receiver->output, position - receiver->position))
        return TOOL_FAILED;
    receiver->position = position;
    return GOING_ON;
}

static int take_data(struct receiver *receiver, const uint8_t *data, size_t length)
{
    receiver->held[receiver->held_count++] = (struct iovec){ (void *)data, length };
    receiver->crc = frame_crc(receiver->crc, data, length);
    receiver->position += length;
    receiver->received += length;
    return GOING_ON;
}

static int take_frame(struct receiver *receiver, const struct frame *frame)
{
    if (frame->version != FRAME_VERSION) {
        complain("%s sends format %u, and this pgmcat reads format %u: upgrade it",
                 receiver->address, frame->version, FRAME_VERSION);
        return TOOL_FAILED;
    }
    if (frame->type != FRAME_DATA && frame->type != FRAME_END)
        return GOING_ON;
    const int status = reach(receiver, frame->position);
    if (status != GOING_ON)
        return status;
    if (frame->type == FRAME_DATA)
        return take_data(receiver, frame->data, frame->length);

    receiver->expected = frame->position;
    if (receiver->has_gaps)
        return PGMCAT_INCOMPLETE;
    if (frame->crc == receiver->crc)
        return TOOL_OK;
    complain("the stream was damaged on the way: its CRC is not the sender's");
    return PGMCAT_INCOMPLETE;
}

static int take_first_message(struct receiver *receiver, const struct pgm_message *message)
{
    const char *name = receiver->request->name;
    struct frame frame;
    /* The batch may hold more from a source that has just been refused. */
    if (!choice_is_candidate(&receiver->choice, &message->tsi))
        return GOING_ON;
    if (!frame_read(message->data, message->length, &frame)) {
        choice_refuse(&receiver->choice, &message->tsi, "it is not pgmcat (--plain would take it)");
        return GOING_ON;
    }
    if (name != NULL && frame.type == FRAME_START && !frame_has_name(&frame, name)) {
        choice_refuse_name(&receiver->choice, &message->tsi);
        return GOING_ON;
    }
    follow(receiver, &message->tsi,
           frame.type == FRAME_START ? frame.position : FRAME_SIZE_UNKNOWN);
    return take_frame(receiver, &frame);
}

static int take_message(struct receiver *receiver, const struct pgm_message *message)
{
    struct frame frame;
    if (!receiver->following)
        return receiver->request->plain ? GOING_ON : take_first_message(receiver, message);
    if (!pgm_tsi_equal(&message->tsi, &receiver->source)) {
        choice_refuse(&receiver->choice, &message->tsi,
                      "it is a second sender on this group and port");
        return GOING_ON;
    }
    receiver->longest_message = MAX(receiver->longest_message, message->length);
    if (receiver->request->plain)
        return take_data(receiver, message->data, message->length);
    return frame_read(message->data, message->length, &frame)
               ? take_frame(receiver, &frame)
               : miss_the_rest(receiver, "the sender broke pgmcat's format");
}

static const char *describe_abort(uint32_t code)
{
    switch (code) {
    case ABORT_INTERRUPTED:
        return "the sender aborted: it was interrupted";
    case ABORT_INPUT_FAILED:
        return "the sender aborted: it could not read all of its input";
    case ABORT_TOO_FEW_RECEIVERS:
        return "the sender aborted: too few receivers came";
    case ABORT_SEND_FAILED:
        return "the sender aborted: it could not send";
    default:
        return "the sender aborted";
    }
}

/* A plain stream has no offsets, so the library's events are all there is to go by. */
static int note_plain_gap(struct receiver *receiver, const char *why)
{
    report_loss(receiver);
    complain("missing data after %" PRIu64 " bytes: %s", receiver->position, why);
    receiver->has_gaps = true;
    return receiver->request->keep_going ? GOING_ON : PGMCAT_INCOMPLETE;
}

static int take_end(struct receiver *receiver, const struct pgm_event *event)
{
    receiver->source_ended = true;
    if (event->type == PGM_EVENT_SOURCE_ABORTED)
        return miss_the_rest(receiver, describe_abort(event->code));
    if (event->type == PGM_EVENT_SOURCE_GONE) {
        const int status = miss_the_rest(receiver, "the sender is gone");
        explain_gone(receiver->sock);
        return status;
    }
    if (receiver->request->plain)
        return receiver->has_gaps ? PGMCAT_INCOMPLETE : TOOL_OK;
    return miss_the_rest(receiver, receiver->loss.type != 0 ? "lost and not repaired"
                                                            : "the sender closed early");
}

static int take_loss(struct receiver *receiver, const struct pgm_event *event)
{
    const bool is_second = receiver->loss.type != 0;
    if (is_second && !receiver->request->keep_going)
        return miss_the_rest(receiver, "lost and not repaired");
    report_loss(receiver);
    receiver->loss = *event;
    return receiver->request->plain ? note_plain_gap(receiver, "lost and not repaired") : GOING_ON;
}

static int take_event_before_data(struct receiver *receiver, const struct pgm_event *event)
{
    const bool lost_some =
        receiver->loss.type != 0 && pgm_tsi_equal(&receiver->loss.tsi, &event->tsi);
    const bool is_over =
        event->type == PGM_EVENT_SOURCE_ENDED || event->type == PGM_EVENT_SOURCE_GONE;
    if (event->type == PGM_EVENT_SOURCE_STARTED) {
        if (!choice_consider(&receiver->choice, event) || !receiver->request->plain)
            return GOING_ON;
        follow(receiver, &event->tsi, FRAME_SIZE_UNKNOWN);
        /* What a journal cannot give comes as a loss. */
        return event->code == 1 || (event->stream && receiver->config.catches_up)
                   ? GOING_ON
                   : note_plain_gap(receiver, "late start");
    }
    if (event->type == PGM_EVENT_LOSS && lost_some) {
        follow(receiver, &event->tsi, FRAME_SIZE_UNKNOWN);
        return take_loss(receiver, event);
    }
    if (event->type == PGM_EVENT_SOURCE_ABORTED || (lost_some && is_over)) {
        follow(receiver, &event->tsi, FRAME_SIZE_UNKNOWN);
        return take_end(receiver, event);
    }
    if (event->type == PGM_EVENT_LOSS)
        receiver->loss = *event;
    if (event->type == PGM_EVENT_SOURCE_ENDED) {
        say("too late for a transfer from %s; waiting for the next", event->address);
        choice_forget(&receiver->choice, &event->tsi);
    }
    return GOING_ON;
}

static int take_event(struct receiver *receiver, const struct pgm_event *event)
{
    char text[512];
    if (event->type == PGM_EVENT_LINK_DOWN || event->type == PGM_EVENT_LINK_UP ||
        event->type == PGM_EVENT_UNICAST_FALLBACK || event->type == PGM_EVENT_MULTICAST_RESTORED)
        say("%s", pgm_event_describe(event, text, sizeof text));
    if (!receiver->following)
        return take_event_before_data(receiver, event);
    if (!pgm_tsi_equal(&event->tsi, &receiver->source))
        return GOING_ON;

    switch (event->type) {
    case PGM_EVENT_LOSS:
        return take_loss(receiver, event);
    case PGM_EVENT_SOURCE_ENDED:
    case PGM_EVENT_SOURCE_ABORTED:
    case PGM_EVENT_SOURCE_GONE:
        return take_end(receiver, event);
    case PGM_EVENT_SOURCE_SILENT:
    case PGM_EVENT_SOURCE_RESUMED:
        say("%s", pgm_event_describe(event, text, sizeof text));
        return GOING_ON;
    default:
        return GOING_ON;
    }
}

/* The data behind a gap would tell its size, but on a bad path none may come for minutes. */
static int take_pause(struct receiver *receiver)
{
    const bool lost_data = receiver->following && receiver->loss.type != 0;
    return lost_data && !receiver->request->keep_going
               ? miss_the_rest(receiver, "lost and not repaired")
               : GOING_ON;
}

static int take_next(struct receiver *receiver)
{
    struct pgm_message messages[BATCH];
    struct pgm_event event;
    size_t count = 0;
    int status = GOING_ON;
    const size_t bite =
        output_appetite(&receiver->output) / MAX(receiver->longest_message, USUAL_MESSAGE) + 1;
    switch (pgm_recv_batch(receiver->sock, messages, MIN(bite, BATCH), 0, &count)) {
    case PGM_IO_STATUS_NORMAL:
        for (size_t i = 0; i < count && status == GOING_ON; i++)
            status = take_message(receiver, &messages[i]);
        return write_held(receiver) ? status : TOOL_FAILED;
    case PGM_IO_STATUS_RESET:
    case PGM_IO_STATUS_EVENT:
        return pgm_last_event(receiver->sock, &event) ? take_event(receiver, &event) : GOING_ON;
    case PGM_IO_STATUS_EOF:
        return tool_stopping() ? TOOL_FAILED : miss_the_rest(receiver, "the socket gave up");
    case PGM_IO_STATUS_ERROR:
        complain("cannot receive: %s", pgm_last_error());
        return TOOL_FAILED;
    default:
        return take_pause(receiver);
    }
}

static int take_stream(struct receiver *receiver)
{
    int status = GOING_ON;
    while ((status = take_next(receiver)) == GOING_ON) {
        progress_update(receiver->position);
        if (!receiver->following)
            explain_mismatch(receiver->sock);
        if (receiver->following || receiver->deadline == 0 ||
            g_get_monotonic_time() < receiver->deadline)
            continue;
        explain_no_transfer(&receiver->choice);
        return PGMCAT_INCOMPLETE;
    }
    return status;
}

/* Reading the end of the source is what tells it that this receiver has everything, so that waits
 * until the file is stored. */
static void confirm(struct receiver *receiver)
{
    const int64_t deadline = g_get_monotonic_time() + CONFIRM_US;
    while (!receiver->source_ended && g_get_monotonic_time() < deadline) {
        struct pgm_message message;
        struct pgm_event event;
        size_t count = 0;
        const int status = pgm_recv_batch(receiver->sock, &message, 1, 0, &count);
        if (status == PGM_IO_STATUS_EOF || status == PGM_IO_STATUS_ERROR)
            return;
        receiver->source_ended =
            status == PGM_IO_STATUS_EVENT && pgm_last_event(receiver->sock, &event) &&
            pgm_tsi_equal(&event.tsi, &receiver->source) &&
            (event.type == PGM_EVENT_SOURCE_ENDED || event.type == PGM_EVENT_SOURCE_ABORTED ||
             event.type == PGM_EVENT_SOURCE_GONE);
    }
}

static void report(const struct receiver *receiver, int status)
{
    struct pgm_source_stats totals = { 0 };
    (void)pgm_get_source_totals(receiver->sock, &totals, sizeof totals);
    if (status == TOOL_OK)
        progress_summarise("received", receiver->received,
                           totals.repairs_received + totals.rebuilt_from_parity);
    else if (status == PGMCAT_INCOMPLETE && receiver->following)
        complain("the stream from %s is incomplete: %" PRIu64 " bytes received", receiver->address,
                 receiver->received);
}

int receive_stream(const struct request *request)
{
    struct receiver receiver = { .request = request, .expected = FRAME_SIZE_UNKNOWN };
    g_autofree char *endpoint = endpoint_for_receiver(request, &receiver.config);
    output_open(&receiver.output, request->path);
    progress_init(request->quiet, receiver.output.fd);
    receiver.sock = open_receiver(endpoint);
    tool_drop_privileges();
    choice_init(&receiver.choice, receiver.sock, request);
    if (request->timeout_us > 0)
        receiver.deadline = g_get_monotonic_time() + request->timeout_us;
    say("waiting for a sender");

    int status = take_stream(&receiver);
    progress_stop();
    enum output_fate fate = OUTPUT_COMMIT;
    if (status != TOOL_OK)
        fate = request->keep_going && receiver.received > 0 ? OUTPUT_KEEP_PARTIAL : OUTPUT_DISCARD;
    if (!output_close(&receiver.output, fate))
        status = TOOL_FAILED;
    report(&receiver, status);
    if (status == TOOL_OK)
        confirm(&receiver);
    choice_clear(&receiver.choice);
    tool_close(receiver.sock, false);
    return status;
}
