#include "stats/describe.h"

#include <arpa/inet.h>
#include <glib.h>
#include <inttypes.h>
#include <pgm/stats.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const pgm_cause_words pgm_loss_causes[] = {
    { PGM_LOSS_NOT_KEPT, "not-kept", "no journal that answers holds them" },
    { PGM_LOSS_DECLARED, "declared", "the source or a relay before it did not have them" },
    { PGM_LOSS_KERNEL_DROPS, "kernel-drops", "this host's socket buffer overflowed" },
    { PGM_LOSS_LINK_DOWN, "link-down", "this host's link was down" },
    { PGM_LOSS_NO_MEMORY, "no-memory", "memory ran out" },
    { PGM_LOSS_PASSIVE, "passive", "a passive receiver sends no NAKs" },
    { PGM_LOSS_NO_SPM, "no-spm", "no SPM told where to send NAKs" },
    { PGM_LOSS_OUT_OF_WINDOW, "out-of-window", "out of the source's window" },
    { PGM_LOSS_RETRIES_SPENT, "retries-spent", "NAK retries spent" },
    { PGM_LOSS_BUDGET, "budget", "the latency budget ran out" },
    { PGM_LOSS_SKIPPED, "skipped", "the program skipped its backlog" },
    { PGM_LOSS_TOO_OLD, "too-old", "the backlog was older than max-age" },
    { PGM_LOSS_OVERFLOW, "overflow", "the receive window filled up" },
    { PGM_LOSS_SOURCE_GONE, "source-gone", "the source was gone before the repair" },
    { PGM_LOSS_TOO_LARGE, "too-large", "the message is over max-message" },
    { PGM_LOSS_INCOMPLETE, "incomplete", "part of the message is missing" },
    { 0, NULL, NULL },
};

typedef struct line {
    char *text;
    size_t size;
} line;

G_GNUC_PRINTF(2, 3) static void append(line *to, const char *format, ...)
{
    size_t used = strlen(to->text);
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(to->text + used, to->size - used, format, arguments);
    va_end(arguments);
}

/* The field may lack its NUL, and a tool may have read it from another process. */
static void append_address(line *to, const struct pgm_event *event)
{
    for (size_t i = 0; i < sizeof event->address && event->address[i]; i++)
        append(to, "%c", g_ascii_isgraph(event->address[i]) ? event->address[i] : '?');
}

static void append_source(line *to, const struct pgm_event *event)
{
    char tsi[PGM_TSISTRLEN];
    pgm_tsi_print_r(&event->tsi, tsi, sizeof tsi);
    append(to, "source %s", tsi);
    if (event->address[0]) {
        append(to, " at ");
        append_address(to, event);
    }
}

static void append_lost_packets(line *to, const struct pgm_event *event)
{
    if (event->count == 0)
        append(to, "lost data");
    else if (event->count == 1)
        append(to, "lost 1 packet (%" PRIu32 ")", event->sqn);
    else
        append(to, "lost %" PRIu64 " packets (%" PRIu32 "-%" PRIu32 ")", event->count, event->sqn,
               (uint32_t)(event->sqn + event->count - 1));
    append(to, " from ");
    append_source(to, event);
}

static void describe_loss(line *to, const struct pgm_event *event)
{
    const char *separator = ": ";

    if (event->causes & PGM_LOSS_NOT_KEPT && event->count == 0)
        append(to, "lost part of stream %016" PRIx64, event->stream);
    else
        append_lost_packets(to, event);
    if (event->messages > 0)
        append(to, ", with %s%" PRIu64 " message%s", event->code ? "" : "at least ",
               event->messages, event->messages == 1 ? "" : "s");
    if (event->position && event->end_position == event->position + 1)
        append(to, " (position %" PRIu64 ")", event->position);
    else if (event->position && event->end_position > event->position)
        append(to, " (positions %" PRIu64 "-%" PRIu64 ")", event->position,
               event->end_position - 1);
    for (const pgm_cause_words *cause = pgm_loss_causes; cause->bit; cause++) {
        if (event->causes & cause->bit) {
            append(to, "%s%s", separator, cause->explanation);
            separator = "; ";
        }
    }
}

static void describe_source(line *to, const struct pgm_event *event, const char *news)
{
    append_source(to, event);
    append(to, " %s", news);
}

static void describe_stream(line *to, const struct pgm_event *event, const char *news)
{
    append(to, "stream %016" PRIx64 " %s position %" PRIu64, event->stream, news, event->position);
}

static void describe_receiver(line *to, const struct pgm_event *event, const char *news)
{
    append(to, "receiver ");
    append_address(to, event);
    append(to, " %s", news);
}

static void describe(line *to, const struct pgm_event *event)
{
    switch (event->type) {
    case PGM_EVENT_LOSS:
        describe_loss(to, event);
        break;
    case PGM_EVENT_SOURCE_STARTED:
        describe_source(to, event, event->code ? "started" : "was joined in mid-stream");
        append(to, ", at packet %" PRIu32, event->sqn);
        break;
    case PGM_EVENT_SOURCE_ENDED:
        describe_source(to, event, "ended");
        break;
    case PGM_EVENT_SOURCE_ABORTED:
        describe_source(to, event, "aborted");
        append(to, " with code %" PRIu32, event->code);
        break;
    case PGM_EVENT_SOURCE_SILENT:
        describe_source(to, event, "went silent");
        break;
    case PGM_EVENT_SOURCE_RESUMED:
        describe_source(to, event, "resumed");
        break;
    case PGM_EVENT_SOURCE_GONE:
        describe_source(to, event, "is gone without closing");
        break;
    case PGM_EVENT_UNICAST_FALLBACK:
        append(to, "no multicast arrives from ");
        append_source(to, event);
        append(to, ": falling back to unicast");
        break;
    case PGM_EVENT_MULTICAST_RESTORED:
        append(to, "multicast arrives from ");
        append_source(to, event);
        append(to, ": leaving unicast");
        break;
    case PGM_EVENT_REPLY:
        append(to, "replies from receivers are waiting");
        break;
    case PGM_EVENT_CATCHING_UP:
        describe_stream(to, event, "is catching up from");
        if (event->messages > 0)
            append(to, ", %" PRIu64 " behind", event->messages);
        if (event->code)
            append(to, "; no journal goes back to the time that join names");
        break;
    case PGM_EVENT_LIVE:
        describe_stream(to, event, "is live from");
        break;
    case PGM_EVENT_NEW_STREAM:
        append(to,
               "stream %016" PRIx64 " is new to this receiver: its source is another, or its "
               "journal was wiped",
               event->stream);
        break;
    case PGM_EVENT_LINK_DOWN:
        append(to, "the link is down, so nothing leaves this host");
        /* GLib keeps the text of every number that it is asked about. */
        if (event->code > 0 && event->code < 256)
            append(to, ": %s", g_strerror((int)event->code));
        break;
    case PGM_EVENT_LINK_UP:
        append(to, "the link is up again");
        break;
    case PGM_EVENT_PATH_MTU:
        append(to, "the path refuses packets of the configured size: lower the mtu option");
        break;
    case PGM_EVENT_RECEIVER_JOINED:
        describe_receiver(to, event, "joined, with flow control");
        break;
    case PGM_EVENT_RECEIVER_EVICTED:
        describe_receiver(to, event, "was evicted for holding the source up");
        if (event->code == PGM_RECEIVER_LOSSY)
            append(to, ": it gets less than a quarter of what is sent");
        else if (event->code == PGM_RECEIVER_SMALL_MTU)
            append(to, ": the MTU of its path is too small");
        break;
    case PGM_EVENT_RECEIVER_LEFT_BEHIND:
        describe_receiver(to, event, "is slower than min-rate and was left behind");
        break;
    case PGM_EVENT_RECEIVER_READMITTED:
        describe_receiver(to, event, "has recovered, and is waited for again");
        break;
    case PGM_EVENT_RECEIVER_GONE:
        describe_receiver(to, event, "is gone without closing");
        break;
    case PGM_EVENT_RECEIVER_SMALL_MTU:
        describe_receiver(to, event, "gets small packets");
        append(to,
               " but none of %" PRIu32 " bytes or more: raise the MTU of its path, or lower the "
               "source's mtu option",
               event->code);
        break;
    default:
        append(to, "event of unknown type %" PRIu32, event->type);
        break;
    }
}

char *pgm_event_describe(const struct pgm_event *event, char *text, size_t size)
{
    if (!text || size == 0)
        return text;

    line to = { text, size };
    text[0] = '\0';
    if (event)
        describe(&to, event);
    else
        append(&to, "no event");
    return text;
}
