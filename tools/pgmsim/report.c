#include "report.h"

#include "report_meter.h"
#include "tool.h"
#include "tool_json.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_NAMED = 5 };

typedef struct summary {
    uint64_t sent;
    uint64_t bytes;
    uint64_t delivered;
    uint64_t lost;
    uint64_t loss_reports;
    uint32_t causes;
    uint64_t complete; /* receivers that got every message */
    uint64_t kernel_drops;
    uint64_t suppressed;
    uint64_t window_bytes;
    uint64_t shared_losses;
    double seconds; /* from the first message to the last delivery */
    double least_goodput;
    double mean_goodput;
} summary;

static summary summarise(const run *finished)
{
    summary sum = { .shared_losses = run_shared_losses(finished) };
    uint64_t last_time = finished->data.last_time;
    for (uint64_t i = 0; i < finished->plan->sources; i++) {
        sum.sent += finished->sources[i].messages;
        sum.bytes += finished->sources[i].bytes;
        sum.window_bytes = MAX(sum.window_bytes, finished->sources[i].peak_window_bytes);
    }
    for (uint64_t i = 0; i < finished->plan->receivers; i++) {
        const node *receiver = &finished->receivers[i];
        const double goodput = run_goodput(receiver);
        sum.delivered += receiver->messages;
        sum.lost += receiver->messages_lost;
        sum.loss_reports += receiver->loss_reports;
        sum.causes |= receiver->loss_causes;
        sum.complete += receiver->messages >= sum.sent && receiver->loss_reports == 0;
        sum.kernel_drops += receiver->stats.kernel_drops;
        sum.suppressed += receiver->totals.naks_suppressed;
        sum.least_goodput = i == 0 ? goodput : MIN(sum.least_goodput, goodput);
        sum.mean_goodput += goodput / (double)finished->plan->receivers;
        last_time = MAX(last_time, receiver->last_time);
    }
    sum.seconds = (double)(last_time - finished->data.first_time) / 1e6;
    return sum;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* The library's names, written as words. Free with g_strfreev(). */
static char **causes_in_words(uint32_t causes)
{
    GPtrArray *words = g_ptr_array_new();
    for (uint32_t bit = 1; bit != 0; bit <<= 1) {
        const char *name = bit == PGM_LOSS_NO_SPM ? "no-SPM" : run_cause_name(bit);
        if (causes & bit)
            g_ptr_array_add(words, g_strdelimit(g_strdup(name), "-", ' '));
    }
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}

static void print_traffic(const run *finished, const char *name, const traffic *kind)
{
    if (kind->packets > 0)
        printf("  %-14s %10" PRIu64 " %11s %9.1f%%\n", name, kind->packets,
               tool_size(kind->bytes).text, 100 * ratio(kind->bytes, finished->data.bytes));
}

static gint by_fewest_messages(gconstpointer a, gconstpointer b)
{
    const node *first = *(const node *const *)a;
    const node *second = *(const node *const *)b;
    return (first->messages > second->messages) - (first->messages < second->messages);
}

static void print_worst_receivers(const run *finished, const summary *sum)
{
    GPtrArray *short_of_data = g_ptr_array_new();
    for (uint64_t i = 0; i < finished->plan->receivers; i++)
        if (finished->receivers[i].messages < sum->sent || finished->receivers[i].loss_reports)
            g_ptr_array_add(short_of_data, &finished->receivers[i]);
    g_ptr_array_sort(short_of_data, by_fewest_messages);
    for (unsigned i = 0; i < MIN(short_of_data->len, MAX_NAMED); i++) {
        const node *receiver = short_of_data->pdata[i];
        const uint64_t known = receiver->messages + receiver->messages_lost;
        printf("  %-14s got %" PRIu64, receiver->name, receiver->messages);
        if (receiver->loss_reports) {
            g_auto(GStrv) words = causes_in_words(receiver->loss_causes);
            g_autofree char *causes = g_strjoinv(", ", words);
            printf(", was told of %" PRIu64 " lost (%s)", receiver->messages_lost, causes);
        }
        if (known < sum->sent)
            printf(", never heard of %" PRIu64, sum->sent - known);
        printf("\n");
    }
    if (short_of_data->len > MAX_NAMED)
        printf("  and %u more\n", short_of_data->len - MAX_NAMED);
    g_ptr_array_unref(short_of_data);
}

static const char *receiver_name(const run *finished, const char *address)
{
    const node *found = run_find_node(finished, address);
    return found ? found->name : address;
}

static void print_named_by_sources(const run *finished, const char *title, uint32_t flag)
{
    unsigned count = 0;
    for (uint64_t i = 0; i < finished->plan->sources; i++) {
        const GArray *receivers = finished->sources[i].receivers;
        for (unsigned n = 0; n < receivers->len; n++) {
            const struct pgm_receiver_stats *seen =
                &g_array_index(receivers, struct pgm_receiver_stats, n);
            if ((seen->flags & flag) && count++ < MAX_NAMED)
                printf("%-*s%s", count == 1 ? 17 : 2, count == 1 ? title : ",",
                       receiver_name(finished, seen->address));
        }
    }
    if (count > MAX_NAMED)
        printf(" and %u more", count - MAX_NAMED);
    if (count > 0)
        printf("\n");
}

static struct tool_text delivery_time(const run *finished, double share)
{
    return tool_duration((double)run_delivery_time(finished, share) / 1e6);
}

void report_text(const run *finished)
{
    const scenario *plan = finished->plan;
    const summary sum = summarise(finished);
    printf("Sent             %" PRIu64 " message%s, %s, from %" PRIu64 " source%s in %s\n",
           sum.sent, plural(sum.sent), tool_size(sum.bytes).text, plan->sources,
           plural(plan->sources), tool_duration(sum.seconds).text);
    printf("Got everything   %" PRIu64 " of %" PRIu64 " receiver%s\n", sum.complete,
           plan->receivers, plural(plan->receivers));
    print_worst_receivers(finished, &sum);
    if (sum.delivered > 0) {
        printf("Goodput          %s a receiver, %s at the slowest\n",
               tool_rate(sum.mean_goodput).text, tool_rate(sum.least_goodput).text);
        printf("Delivery time    p50 %s, p99 %s, p99.9 %s, longest %s\n",
               delivery_time(finished, 0.5).text, delivery_time(finished, 0.99).text,
               delivery_time(finished, 0.999).text, delivery_time(finished, 1).text);
    }
    if (sum.shared_losses > 0 && finished->requests > 0)
        printf("Shared losses    %" PRIu64 ", and %.1f repair requests for each\n",
               sum.shared_losses, ratio(finished->requests, sum.shared_losses));
    if (sum.kernel_drops > 0)
        printf("Kernel drops     %" PRIu64 " packets overflowed receive buffers\n",
               sum.kernel_drops);
    printf("Source's window  %s\n", tool_size(sum.window_bytes).text);
    print_named_by_sources(finished, "Crybabies", PGM_RECEIVER_CRYBABY);
    print_named_by_sources(finished, "Left behind", PGM_RECEIVER_LEFT_BEHIND);
    print_named_by_sources(finished, "Evicted", PGM_RECEIVER_EVICTED);
    printf("\n%-16s %10s %11s %10s\n", "On the wire", "packets", "bytes", "of data");
    print_traffic(finished, "data", &finished->data);
    print_traffic(finished, "repairs", &finished->repairs);
    print_traffic(finished, "parity", &finished->parity);
    print_traffic(finished, "NAKs", &finished->naks);
    print_traffic(finished, "NCFs", &finished->ncfs);
    print_traffic(finished, "SPMs", &finished->spms);
    print_traffic(finished, "other feedback", &finished->feedback);
    if (finished->meter)
        report_meter_text(finished->meter);
}

static void add_real(tool_json *json, const char *key, double value)
{
    tool_json_real(json, key, value, "%.6f");
}

void report_json(const run *finished, double cpu_seconds)
{
    const summary sum = summarise(finished);
    tool_json *json = tool_json_new();
    tool_json_count(json, "seed", finished->plan->seed);
    tool_json_count(json, "sources", finished->plan->sources);
    tool_json_count(json, "receivers", finished->plan->receivers);
    tool_json_count(json, "receivers_complete", sum.complete);
    tool_json_count(json, "messages_sent", sum.sent);
    tool_json_count(json, "bytes_sent", sum.bytes);
    tool_json_count(json, "messages_delivered", sum.delivered);
    tool_json_count(json, "messages_lost", sum.lost);
    tool_json_count(json, "loss_reports", sum.loss_reports);
    tool_json *causes = tool_json_array(json, "loss_causes");
    g_auto(GStrv) words = causes_in_words(sum.causes);
    for (char **word = words; *word; word++)
        tool_json_text(causes, NULL, *word);
    add_real(json, "seconds", sum.seconds);
    add_real(json, "goodput_mean", sum.mean_goodput);
    add_real(json, "goodput_least", sum.least_goodput);
    tool_json *delivery = tool_json_object(json, "delivery_us");
    tool_json_count(delivery, "p50", run_delivery_time(finished, 0.5));
    tool_json_count(delivery, "p99", run_delivery_time(finished, 0.99));
    tool_json_count(delivery, "p999", run_delivery_time(finished, 0.999));
    tool_json_count(delivery, "max", run_delivery_time(finished, 1));
    tool_json_count(json, "data_packets", finished->data.packets);
    tool_json_count(json, "repairs", finished->repairs.packets);
    tool_json_count(json, "parity", finished->parity.packets);
    tool_json_count(json, "naks", finished->naks.packets);
    tool_json_count(json, "ncfs", finished->ncfs.packets);
    tool_json_count(json, "spms", finished->spms.packets);
    tool_json_count(json, "other_feedback", finished->feedback.packets);
    tool_json_count(json, "requests", finished->requests);
    tool_json_count(json, "requests_suppressed", sum.suppressed);
    tool_json_count(json, "shared_losses", sum.shared_losses);
    add_real(json, "requests_per_shared_loss", ratio(finished->requests, sum.shared_losses));
    tool_json_count(json, "kernel_drops", sum.kernel_drops);
    tool_json_count(json, "source_window_bytes", sum.window_bytes);
    add_real(json, "cpu_ns_per_packet", cpu_seconds * 1e9 * ratio(1, finished->packets_read));
    if (finished->meter)
        report_meter_json(finished->meter, json);
    tool_json_text(json, "failure", sim_failure(finished->world));
    tool_json_print(json);
}
