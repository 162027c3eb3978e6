/* The receiver. Only a message that is intact, and new to its stream, counts. */
#include "ledger.h"
#include "perf.h"
#include "tool.h"

#include <inttypes.h>

struct stream {
    uint64_t source;
    struct ledger ledger;
};

struct receiver {
    const struct settings *settings;
    GHashTable *streams;
    struct stream *latest;
    unsigned streams_ended;
    uint64_t verified;
    uint64_t corrupt;
    uint64_t duplicates;
    uint64_t out_of_order;
    uint64_t ignored; /* from streams past PERF_MAX_STREAMS */
    uint64_t early;   /* came before they were sent, by the two clocks */
    uint64_t missing;
    uint64_t loss_runs[LEDGER_RUN_BUCKETS];
    struct meter meter;
    struct histogram latency;
};

static struct ledger *ledger_of(struct receiver *receiver, uint64_t source)
{
    struct stream *stream = receiver->latest;
    if (stream == NULL || stream->source != source)
        stream = g_hash_table_lookup(receiver->streams, &source);
    if (stream == NULL) {
        if (g_hash_table_size(receiver->streams) == PERF_MAX_STREAMS)
            return NULL;
        stream = g_new0(struct stream, 1);
        stream->source = source;
        g_hash_table_insert(receiver->streams, &stream->source, stream);
    }
    receiver->latest = stream;
    return &stream->ledger;
}

/* Returns true for data that counts. */
static bool accept_message(struct receiver *receiver, const struct arrival *arrival,
                           struct message *message)
{
    if (!message_verify(arrival->data, arrival->length, message)) {
        receiver->corrupt++;
        return false;
    }
    struct ledger *ledger = ledger_of(receiver, arrival->source);
    if (ledger == NULL || message->kind > MESSAGE_END) {
        receiver->ignored++;
        return false;
    }
    if (message->kind == MESSAGE_END) {
        receiver->streams_ended += !ledger->ended;
        ledger_end(ledger, message->sequence);
        return false;
    }
    const enum ledger_result result = ledger_add(ledger, message->sequence);
    receiver->duplicates += result == LEDGER_DUPLICATE;
    receiver->out_of_order += result == LEDGER_LATE;
    return result != LEDGER_DUPLICATE;
}

static void note_latency(struct receiver *receiver, const struct message *message, uint64_t now,
                         uint64_t times)
{
    if (times == 0 || receiver->meter.start_ns == 0)
        return;
    const int64_t age = message_age(message, now);
    if (age < 0)
        receiver->early += times;
    histogram_add(&receiver->latency, (uint64_t)MAX(age, 0), times);
    for (; receiver->settings->samples != NULL && times > 0; times--)
        (void)fprintf(receiver->settings->samples, "%" PRIu64 ",%" PRId64 "\n",
                      now - receiver->meter.first_ns, age);
}

static void take(struct receiver *receiver, const struct arrival *arrivals, size_t count,
                 uint64_t now)
{
    /* Neighbours that were sent together share one entry in the histogram. */
    struct message run = { 0 };
    uint64_t run_length = 0;
    uint64_t accepted = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct message message;
        if (!accept_message(receiver, &arrivals[i], &message))
            continue;
        if (message.sent_ns != run.sent_ns) {
            note_latency(receiver, &run, now, run_length);
            run = message;
            run_length = 0;
        }
        run_length++;
        accepted++;
        bytes += arrivals[i].length;
    }
    note_latency(receiver, &run, now, run_length);
    receiver->verified += accepted;
    if (accepted > 0)
        meter_add(&receiver->meter, receiver->settings->warmup, now, accepted, bytes);
}

static gboolean is_unfinished(gpointer source, gpointer value, gpointer unused)
{
    (void)source;
    (void)unused;
    const struct stream *stream = value;
    return stream->ledger.missing > 0 || !stream->ledger.ended;
}

static bool is_done(const struct receiver *receiver, const struct link *link)
{
    const unsigned expected =
        MAX(receiver->settings->streams, g_hash_table_size(receiver->streams));
    if (link->sources_done >= expected && receiver->latest != NULL)
        return true;
    return receiver->streams_ended >= expected &&
           (!link->tracks_sources || !g_hash_table_find(receiver->streams, is_unfinished, NULL));
}

static void receive_all(struct receiver *receiver, struct link *link)
{
    struct arrival arrivals[LINK_RECEIVE_BATCH];
    uint64_t heard = 0;
    while (!tool_stopping() && !is_done(receiver, link)) {
        const size_t count = link->receive(link, arrivals);
        const uint64_t now = perf_now();
        if (count > 0) {
            take(receiver, arrivals, count, now);
            heard = now;
        } else if (heard != 0 && now - heard >= receiver->settings->timeout) {
            break;
        }
    }
}

static void close_stream(gpointer source, gpointer value, gpointer data)
{
    (void)source;
    struct receiver *receiver = data;
    struct ledger *ledger = &((struct stream *)value)->ledger;
    ledger_close(ledger);
    receiver->missing += ledger->missing;
    for (unsigned i = 0; i < LEDGER_RUN_BUCKETS; i++)
        receiver->loss_runs[i] += ledger->runs[i];
}

static void report_count(struct report *report, const char *key, const char *label, uint64_t count)
{
    report_value(report, key, count > 0 ? label : NULL, REPORT_COUNT, (double)count);
}

static int conclude(const struct receiver *receiver, struct report *report)
{
    const unsigned heard = g_hash_table_size(receiver->streams);
    const unsigned unended = MAX(receiver->settings->streams, heard) - receiver->streams_ended;
    report_value(report, "messages", "Messages verified", REPORT_COUNT, (double)receiver->verified);
    report_value(report, "missing", "Missing", REPORT_COUNT, (double)receiver->missing);
    report_loss_runs(report, receiver->loss_runs, LEDGER_RUN_BUCKETS);
    report_count(report, "corrupt", "Corrupt", receiver->corrupt);
    report_count(report, "duplicates", "Duplicates", receiver->duplicates);
    report_count(report, "out_of_order", "Out of order", receiver->out_of_order);
    report_count(report, "ignored", "Ignored", receiver->ignored);
    report_count(report, "unended_streams", heard > 0 ? "Streams cut short" : NULL, unended);
    meter_report(&receiver->meter, report);
    report_times(report, "latency_ns", "Delivery time", &receiver->latency);

    if (receiver->early > 0)
        tool_error("%" PRIu64 " messages came before they were sent: the sender's clock is ahead, "
                   "so delivery times are wrong; 'ping' needs only one clock",
                   receiver->early);
    if (receiver->corrupt > 0)
        tool_error("%" PRIu64 " messages were corrupt, or not from pgmperf", receiver->corrupt);
    if (receiver->missing > 0)
        tool_error("%" PRIu64 " messages are missing", receiver->missing);
    if (unended > 0)
        tool_error(heard == 0 ? "no test message arrived"
                              : "a stream's end did not arrive, so more may be missing");
    return receiver->corrupt + receiver->missing + unended > 0 ? TOOL_FAILED : TOOL_OK;
}

int perf_receive(const struct settings *settings, struct link **links, struct report *report)
{
    g_autofree struct receiver *receiver = g_new0(struct receiver, 1);
    g_autoptr(GHashTable) streams =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    receiver->settings = settings;
    receiver->streams = streams;
    if (settings->samples != NULL)
        (void)fputs("time_ns,latency_ns\n", settings->samples);
    receive_all(receiver, links[0]);
    g_hash_table_foreach(streams, close_stream, receiver);
    return conclude(receiver, report);
}
