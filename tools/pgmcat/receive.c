/* The receiving end: follows one source, and accounts for every byte of its stream. */
#include "frame.h"
#include "output.h"
#include "progress.h"

#include <inttypes.h>
#include <pgm/ext.h>
#include <string.h>

enum { BATCH = 256, GOING_ON = -1, CONFIRM_US = 3 * G_USEC_PER_SEC };

struct receiver {
    const struct request *request;
    pgm_sock_t *sock;
    struct output output;
    int64_t deadline; /* for a source to appear, or 0 */

    bool following;
    bool source_ended;
    bool warned_of_others;
    pgm_tsi_t source;
    char address[PGM_ADDRESS_STRLEN];
    uint64_t expected; /* or FRAME_SIZE_UNKNOWN */
    uint64_t position; /* of the next byte */
    uint64_t received;
    uint64_t crc;
    bool has_gaps;
    struct pgm_event loss; /* reported, but not yet measured in bytes; or type 0 */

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

static void find_address(pgm_sock_t *sock, const pgm_tsi_t *tsi, char *address)
{
    const size_t capacity = pgm_get_sources(sock, NULL, 0, sizeof(struct pgm_source_stats));
    g_autofree struct pgm_source_stats *sources = g_new0(struct pgm_source_stats, capacity);
    const size_t count = pgm_get_sources(sock, sources, capacity, sizeof *sources);
    pgm_tsi_print_r(tsi, address, PGM_ADDRESS_STRLEN);
    for (size_t i = 0; i < MIN(count, capacity); i++)
        if (pgm_tsi_equal(&sources[i].tsi, tsi) && sources[i].address[0] != '\0')
            g_strlcpy(address, sources[i].address, PGM_ADDRESS_STRLEN);
}

static void follow(struct receiver *receiver, const pgm_tsi_t *tsi, uint64_t expected)
{
    receiver->following = true;
    receiver->source = *tsi;
    receiver->expected = expected;
    find_address(receiver->sock, tsi, receiver->address);
    if (!pgm_tsi_equal(&receiver->loss.tsi, tsi))
        receiver->loss.type = 0;
    progress_start(expected);
}

static void report_loss(struct receiver *receiver)
{
    char text[512];
    if (receiver->loss.type != 0)
        complain("%s", pgm_event_describe(&receiver->loss, text, sizeof text));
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
             is_late ? "late start (start receivers first, or give them join=oldest)"
                     : "lost and not repaired");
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

static int ignore(struct receiver *receiver, const pgm_tsi_t *tsi, const char *why)
{
    char address[PGM_ADDRESS_STRLEN];
    if (!receiver->warned_of_others) {
        find_address(receiver->sock, tsi, address);
        complain("ignoring %s: %s", address, why);
    }
    receiver->warned_of_others = true;
    /* Or that source would hear that its whole stream was read. */
    (void)pgm_ignore_source(receiver->sock, tsi);
    return GOING_ON;
}

static int take_message(struct receiver *receiver, const struct pgm_message *message)
{
    struct frame frame;
    if (receiver->following && !pgm_tsi_equal(&message->tsi, &receiver->source))
        return ignore(receiver, &message->tsi, "it is a second sender on this group and port");
    if (receiver->request->plain)
        return receiver->following ? take_data(receiver, message->data, message->length) : GOING_ON;
    if (!frame_read(message->data, message->length, &frame))
        return receiver->following
                   ? miss_the_rest(receiver, "the sender broke pgmcat's format")
                   : ignore(receiver, &message->tsi, "it is not pgmcat (--plain would take it)");
    if (!receiver->following)
        follow(receiver, &message->tsi,
               frame.type == FRAME_START ? frame.position : FRAME_SIZE_UNKNOWN);
    return take_frame(receiver, &frame);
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
    if (event->type == PGM_EVENT_SOURCE_GONE)
        return miss_the_rest(receiver, "the sender is gone");
    if (receiver->request->plain)
        return receiver->has_gaps ? PGMCAT_INCOMPLETE : TOOL_OK;
    return miss_the_rest(receiver, receiver->loss.type != 0 ? "lost and not repaired"
                                                            : "the sender closed early");
}

static int take_event_before_data(struct receiver *receiver, const struct pgm_event *event)
{
    const bool lost_some =
        receiver->loss.type != 0 && pgm_tsi_equal(&receiver->loss.tsi, &event->tsi);
    if (event->type == PGM_EVENT_SOURCE_STARTED && receiver->request->plain) {
        follow(receiver, &event->tsi, FRAME_SIZE_UNKNOWN);
        return event->code == 1 ? GOING_ON : note_plain_gap(receiver, "late start");
    }
    if (event->type == PGM_EVENT_LOSS) {
        receiver->loss = *event;
    } else if (event->type == PGM_EVENT_SOURCE_ABORTED ||
               (lost_some &&
                (event->type == PGM_EVENT_SOURCE_ENDED || event->type == PGM_EVENT_SOURCE_GONE))) {
        follow(receiver, &event->tsi, FRAME_SIZE_UNKNOWN);
        return take_end(receiver, event);
    } else if (event->type == PGM_EVENT_SOURCE_ENDED) {
        say("too late for a transfer from %s; waiting for the next", event->address);
    }
    return GOING_ON;
}

static int take_event(struct receiver *receiver, const struct pgm_event *event)
{
    char text[512];
    if (event->type == PGM_EVENT_LINK_DOWN || event->type == PGM_EVENT_LINK_UP)
        say("%s", pgm_event_describe(event, text, sizeof text));
    if (!receiver->following)
        return take_event_before_data(receiver, event);
    if (!pgm_tsi_equal(&event->tsi, &receiver->source))
        return GOING_ON;

    switch (event->type) {
    case PGM_EVENT_LOSS:
        report_loss(receiver);
        receiver->loss = *event;
        return receiver->request->plain ? note_plain_gap(receiver, "lost and not repaired")
                                        : GOING_ON;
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

static int take_next(struct receiver *receiver)
{
    struct pgm_message messages[BATCH];
    struct pgm_event event;
    size_t count = 0;
    int status = GOING_ON;
    switch (pgm_recv_batch(receiver->sock, messages, BATCH, 0, &count)) {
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
        return GOING_ON;
    }
}

static int take_stream(struct receiver *receiver)
{
    int status = GOING_ON;
    while ((status = take_next(receiver)) == GOING_ON) {
        progress_update(receiver->position);
        if (receiver->following || receiver->deadline == 0 ||
            g_get_monotonic_time() < receiver->deadline)
            continue;
        complain("no sender within %s; pgmdoctor can tell why nothing arrives",
                 tool_duration((double)receiver->request->timeout_us / 1e6).text);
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
            event.type == PGM_EVENT_SOURCE_ENDED && pgm_tsi_equal(&event.tsi, &receiver->source);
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
    g_autofree char *endpoint = endpoint_for_receiver(request);
    output_open(&receiver.output, request->path);
    progress_init(request->quiet, receiver.output.fd);
    receiver.sock = tool_open(endpoint, PGM_RECEIVER);
    tool_drop_privileges();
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
    tool_on_stop(NULL, NULL);
    pgm_close(receiver.sock, true);
    return status;
}
