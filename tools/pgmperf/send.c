/* The sender: flat out, or one message an interval. */
#include "perf.h"
#include "tool.h"

#include <stdlib.h>

enum { BUFFER_ALIGNMENT = 64, BUFFER_BYTES = 1 << 18, UNRELIABLE_ENDS = 5, END_PAUSE_US = 10000 };

/* A batch shares one time stamp, so a slow link gets smaller ones. */
#define LONGEST_CALL_NS (NS_PER_SECOND / 1000)

enum { QUICK_CALL_NS = 400, CALLS_TIMED_TOGETHER = 16 };

struct sender {
    const struct settings *settings;
    uint8_t *buffers; /* each holds its own pattern, so a send writes only a header */
    size_t stride;
    unsigned buffer_count;
    unsigned next_buffer;
    size_t batch_limit;
    struct iovec batch[LINK_SEND_BATCH];
    uint32_t sequences[PERF_MAX_STREAMS];
    uint64_t sent;
    struct meter meter;
    struct histogram cost;
};

static void make_buffers(struct sender *sender)
{
    const size_t largest = sender->settings->largest;
    sender->stride = (largest + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
    sender->buffer_count = (unsigned)CLAMP(BUFFER_BYTES / sender->stride, 2, MESSAGE_PATTERNS);
    sender->buffers = aligned_alloc(BUFFER_ALIGNMENT, sender->stride * sender->buffer_count);
    if (sender->buffers == NULL)
        tool_fail("no memory for messages of %zu bytes", largest);
    for (unsigned i = 0; i < sender->buffer_count; i++)
        message_fill(sender->buffers + i * sender->stride, largest, i);
}

/* Stamps the next `count` messages, and returns their bytes. */
static uint64_t prepare_batch(struct sender *sender, uint32_t sequence, size_t count, uint64_t due)
{
    const struct settings *settings = sender->settings;
    struct iovec *batch = sender->batch;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct message message = { sequence + (uint32_t)i, sender->next_buffer, MESSAGE_DATA,
                                         due + i * settings->interval };
        batch[i].iov_base = sender->buffers + sender->next_buffer * sender->stride;
        batch[i].iov_len =
            settings->smallest == settings->largest
                ? settings->largest
                : message_length(message.sequence, settings->smallest, settings->largest);
        message_stamp(batch[i].iov_base, batch[i].iov_len, &message);
        bytes += batch[i].iov_len;
        if (++sender->next_buffer == sender->buffer_count)
            sender->next_buffer = 0;
    }
    return bytes;
}

static size_t send_in_calls(struct sender *sender, struct link *link, size_t count)
{
    const size_t most = sender->settings->batch;
    size_t taken = 0;
    for (size_t sent = most; taken < count && sent == most; taken += sent)
        sent = link->send(link, sender->batch + taken, MIN(count - taken, most));
    return taken;
}

/* Reading the clock takes longer than a call that only adds to a packet, so such calls are timed
 * together. A paced run and one of many streams time each call. */
static size_t next_batch_limit(const struct sender *sender, size_t count, uint64_t time)
{
    const struct settings *settings = sender->settings;
    if (settings->interval == 0 && time > LONGEST_CALL_NS)
        return MAX(count / 2, 1);
    const bool is_quick = settings->interval == 0 && settings->streams == 1 &&
                          time < QUICK_CALL_NS * ((count - 1) / settings->batch + 1);
    return is_quick ? MIN(4 * sender->batch_limit, MAX(settings->batch, CALLS_TIMED_TOGETHER))
           : sender->batch_limit > settings->batch ? MAX(sender->batch_limit / 4, settings->batch)
                                                   : MIN(2 * sender->batch_limit, settings->batch);
}

/* A paced message carries the time at which it was due, so that a stall counts against every
 * message that it holds up, and not only the first. Returns the time afterwards. */
static uint64_t send_batch(struct sender *sender, struct link *link, uint32_t *sequence,
                           size_t count, uint64_t due, uint64_t now)
{
    const struct settings *settings = sender->settings;
    uint64_t bytes = prepare_batch(sender, *sequence, count, due);
    const size_t taken = send_in_calls(sender, link, count);
    const uint64_t after = perf_now();
    for (size_t i = taken; i < count; i++)
        bytes -= sender->batch[i].iov_len;
    sender->batch_limit = next_batch_limit(sender, count, after - now);
    *sequence += (uint32_t)taken;
    sender->sent += taken;
    if (taken > 0 && after - sender->meter.first_ns >= settings->warmup)
        histogram_add(&sender->cost, (after - now) / taken, taken);
    meter_add(&sender->meter, settings->warmup, after, taken, bytes);
    return after;
}

static void send_all(struct sender *sender, struct link **links)
{
    const struct settings *settings = sender->settings;
    const uint64_t start = perf_now();
    uint64_t now = start;
    sender->meter.first_ns = start;
    for (unsigned stream = 0; sender->sent < settings->count;) {
        const uint64_t due = settings->interval ? start + sender->sent * settings->interval : now;
        uint64_t count = MIN(settings->count - sender->sent, sender->batch_limit);
        if (due - start >= settings->duration)
            break;
        if (settings->interval != 0) {
            now = perf_wait(links[stream], due, settings->interval);
            count = MIN(count, (now - due) / settings->interval + 1);
        }
        if (tool_stopping())
            break;
        now = send_batch(sender, links[stream], &sender->sequences[stream],
                         MIN(count, sender->buffer_count), due, now);
        if (++stream == settings->streams)
            stream = 0;
    }
}

void perf_send_end(struct link *link, uint32_t count)
{
    _Alignas(BUFFER_ALIGNMENT) uint8_t bytes[MESSAGE_MIN];
    const struct iovec end = { bytes, sizeof bytes };
    message_stamp(bytes, sizeof bytes, &(struct message){ count, 0, MESSAGE_END, perf_now() });
    (void)link->send(link, &end, 1);
    for (int i = 1; link->is_unreliable && i < UNRELIABLE_ENDS; i++) {
        g_usleep(END_PAUSE_US);
        (void)link->send(link, &end, 1);
    }
}

int perf_send(const struct settings *settings, struct link **links, struct report *report)
{
    struct sender *sender = g_new0(struct sender, 1);
    sender->settings = settings;
    sender->batch_limit = 1;
    make_buffers(sender);
    send_all(sender, links);
    report_value(report, "messages", "Messages sent", REPORT_COUNT, (double)sender->sent);
    meter_report(&sender->meter, report);
    report_times(report, "send_cost_ns", "Send cost", &sender->cost);

    for (unsigned i = 0; i < settings->streams; i++)
        perf_send_end(links[i], sender->sequences[i]);
    for (unsigned i = 0; i < settings->streams && links[i]->finish != NULL; i++)
        links[i]->finish(links[i]);
    report_value(report, "open_seconds", NULL, REPORT_SECONDS,
                 (double)(perf_now() - sender->meter.first_ns) / 1e9);
    free(sender->buffers);
    g_free(sender);
    return TOOL_OK;
}
