/* Round trips: ping sends one message at a time, and pong sends each back. */
#include "perf.h"
#include "tool.h"

#include <inttypes.h>
#include <string.h>

/* Returns when the answer came, or 0 if none did by the deadline. */
static uint64_t await_answer(struct link *link, const struct message *ping, size_t length,
                             uint64_t deadline)
{
    struct arrival arrivals[LINK_RECEIVE_BATCH];
    for (uint64_t now = 0; now < deadline && !tool_stopping();) {
        const size_t count = link->receive(link, arrivals);
        now = perf_now();
        for (size_t i = 0; i < count; i++) {
            struct message answer;
            if (message_verify(arrivals[i].data, arrivals[i].length, &answer) &&
                answer.kind == MESSAGE_PONG && answer.sequence == ping->sequence &&
                arrivals[i].length == length && message_age(&answer, ping->sent_ns) == 0)
                return now;
        }
    }
    return 0;
}

int perf_ping(const struct settings *settings, struct link **links, struct report *report)
{
    struct link *link = links[0];
    static struct histogram trips;
    uint8_t *bytes = g_malloc(settings->largest);
    const uint64_t start = perf_now();
    struct meter meter = { .first_ns = start };
    uint64_t answered = 0;
    uint64_t unanswered = 0;
    message_fill(bytes, settings->largest, 0);
    for (uint64_t sent = 0; sent < settings->count; sent++) {
        const uint64_t now = perf_wait(link, start + sent * settings->interval, settings->interval);
        if (now - start >= settings->duration || tool_stopping())
            break;
        const struct message ping = { (uint32_t)sent, 0, MESSAGE_PING, now };
        const size_t length = message_length(ping.sequence, settings->smallest, settings->largest);
        message_stamp(bytes, length, &ping);
        (void)link->send(link, &(struct iovec){ bytes, length }, 1);
        const uint64_t back = await_answer(link, &ping, length, now + settings->timeout);
        if (back == 0) {
            unanswered += !tool_stopping();
            if (answered == 0)
                break;
            continue;
        }
        answered++;
        if (now - start >= settings->warmup)
            histogram_add(&trips, back - now, 1);
        meter_add(&meter, settings->warmup, back, 1, length);
    }
    report_value(report, "messages", "Answered", REPORT_COUNT, (double)answered);
    report_value(report, "missing", "Unanswered", REPORT_COUNT, (double)unanswered);
    meter_report(&meter, report);
    report_times(report, "round_trip_ns", "Round trip", &trips);
    g_free(bytes);
    perf_send_end(link, (uint32_t)(answered + unanswered));
    if (link->finish != NULL && answered > 0)
        link->finish(link);

    if (answered == 0)
        tool_error("no answer: is 'pgmperf pong' running on this endpoint?");
    else if (unanswered > 0)
        tool_error("%" PRIu64 " messages got no answer", unanswered);
    return answered == 0 || unanswered > 0 ? TOOL_FAILED : TOOL_OK;
}

int perf_pong(const struct settings *settings, struct link **links, struct report *report)
{
    struct link *link = links[0];
    struct arrival arrivals[LINK_RECEIVE_BATCH];
    uint8_t *bytes = g_malloc(MESSAGE_MAX);
    uint64_t answered = 0;
    for (unsigned ends = 0; ends < settings->streams && !tool_stopping();) {
        const size_t count = link->receive(link, arrivals);
        for (size_t i = 0; i < count; i++) {
            const size_t length = arrivals[i].length;
            struct message message;
            if (length > MESSAGE_MAX || !message_verify(arrivals[i].data, length, &message))
                continue;
            ends += message.kind == MESSAGE_END;
            if (message.kind != MESSAGE_PING)
                continue;
            message.kind = MESSAGE_PONG;
            memcpy(bytes, arrivals[i].data, length);
            message_stamp(bytes, length, &message);
            answered += link->send(link, &(struct iovec){ bytes, length }, 1);
        }
    }
    report_value(report, "messages", "Answered", REPORT_COUNT, (double)answered);
    g_free(bytes);
    return TOOL_OK;
}
