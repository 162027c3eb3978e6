#include "summary.h"

#include "output.h"
#include "tool.h"
#include "verdict.h"

#include <inttypes.h>

enum { NAKERS_IN_TEXT = 5 };

static double seconds(int64_t ns)
{
    return (double)ns / 1e9;
}

/* Bytes a second. The first packet only starts the clock. */
static double mean_rate(const struct source *source)
{
    const int64_t span = source->last_data_ns - source->first_data_ns;
    return span > 0 ? (double)(source->bytes - source->first_bytes) / seconds(span) : 0;
}

static double peak_rate(const struct source *source)
{
    return MAX(mean_rate(source), (double)source->peak_bytes / seconds(PEAK_INTERVAL_NS));
}

static int compare_nakers(const void *left, const void *right)
{
    const struct naker *a = left;
    const struct naker *b = right;
    if (a->requested != b->requested)
        return a->requested > b->requested ? -1 : 1;
    return memcmp(a->address.bytes, b->address.bytes, sizeof a->address.bytes);
}

static size_t listed_ranges(const struct gaps *gaps)
{
    return (size_t)MIN(gaps->unrepaired_range_count, LISTED_RANGES);
}

static void add_json_durations(tool_json *json, const char *key, const struct durations *durations)
{
    tool_json *times = tool_json_object(json, key);
    tool_json_count(times, "count", durations->count);
    if (durations->count > 0) {
        add_json_real(times, "median", durations_quantile(durations, 0.5));
        add_json_real(times, "p99", durations_quantile(durations, 0.99));
        add_json_real(times, "max", durations_quantile(durations, 1));
    }
}

static void add_json_gaps(tool_json *json, const struct gaps *gaps)
{
    tool_json_count(json, "gaps", gaps->count);
    tool_json_count(json, "longest_gap", gaps->longest);
    tool_json_count(json, "missing", gaps->missing);
    tool_json_count(json, "reordered", gaps->reordered);
    tool_json_count(json, "repaired", gaps->repaired);
    tool_json_count(json, "rebuilt", gaps->rebuilt);
    tool_json_count(json, "unrepaired", gaps->unrepaired);
    tool_json_count(json, "pending", gaps->pending);
    tool_json_count(json, "duplicates", gaps->duplicates);
    tool_json *ranges = tool_json_array(json, "unrepaired_ranges");
    for (size_t i = 0; i < listed_ranges(gaps); i++) {
        tool_json *range = tool_json_array(ranges, NULL);
        tool_json_count(range, NULL, (uint32_t)gaps->unrepaired_ranges[i].first);
        tool_json_count(range, NULL, (uint32_t)gaps->unrepaired_ranges[i].last);
    }
    add_json_durations(json, "repair_time", &gaps->repair_times);
}

static void print_json(const struct source *source, const GList *nakers,
                       const struct verdict *verdict)
{
    tool_json *json = tool_json_new();
    tool_json_text(json, "tsi", tsi_label(&source->tsi).text);
    tool_json_count(json, "port", source->port);
    if (source->address.family != AF_UNSPEC) {
        tool_json_text(json, "src", address_label(&source->address).text);
        tool_json_text(json, "dst", address_label(&source->group).text);
    }
    add_json_time(json, "first_time", source->first_ns);
    add_json_time(json, "last_time", source->last_ns);
    tool_json *packets = tool_json_object(json, "packets");
    for (unsigned type = 0; type < TYPE_COUNT; type++)
        if (type_name(type))
            tool_json_count(packets, type_name(type), source->packets[type]);
    tool_json_count(packets, "parity", source->parity);
    tool_json_count(packets, "damaged", source->damaged);
    tool_json_count(json, "bytes", source->bytes);
    add_json_real(json, "bits_per_second", mean_rate(source) * 8);
    add_json_real(json, "peak_bits_per_second", peak_rate(source) * 8);
    if (source->packets[PGM_ODATA] > 0) {
        tool_json_count(json, "first_sqn", (uint32_t)source->gaps.start);
        tool_json_count(json, "last_sqn", (uint32_t)source->gaps.lead);
    }
    add_json_gaps(json, &source->gaps);
    add_json_durations(json, "answer_time", &source->answer_times);
    tool_json *list = tool_json_array(json, "nakers");
    for (; nakers; nakers = nakers->next) {
        const struct naker *naker = nakers->data;
        tool_json *item = tool_json_object(list, NULL);
        tool_json_text(item, "address", address_label(&naker->address).text);
        tool_json_count(item, "naks", naker->naks);
        tool_json_count(item, "requested", naker->requested);
    }
    tool_json_count(json, "restarts", source->restarts);
    if (source->ending)
        tool_json_text(json, "ending", source->ending);
    tool_json_count(json, "copies", source->copies);
    tool_json *judged = tool_json_object(json, "verdict");
    tool_json_text(judged, "severity", gravity_name(verdict->gravity));
    tool_json_text(judged, "id", verdict->id);
    tool_json_text(judged, "summary", verdict->text);
    output_json(json);
}

/* Adds "3 things" to a comma list, unless there are none. */
static void print_count(bool *is_first, uint64_t count, const char *what)
{
    if (count == 0)
        return;
    output_printf("%s%" PRIu64 " %s", *is_first ? "" : ", ", count, what);
    *is_first = false;
}

static void print_durations(const char *heading, const struct durations *durations)
{
    if (durations->count > 0)
        output_printf("  %-14smedian %s, 99%% within %s, longest %s\n", heading,
                      tool_duration(durations_quantile(durations, 0.5)).text,
                      tool_duration(durations_quantile(durations, 0.99)).text,
                      tool_duration(durations_quantile(durations, 1)).text);
}

static void print_gaps(const struct gaps *gaps)
{
    if (gaps->missing == 0) {
        output_text("  gaps          none\n");
        return;
    }
    output_printf("  gaps          %" PRIu64 ", the longest of %" PRIu64 "\n"
                  "  missing       %" PRIu64 " (%.3g%%): ",
                  gaps->count, gaps->longest, gaps->missing,
                  100 * (double)gaps->missing / (double)gaps->sent);
    bool is_first = true;
    print_count(&is_first, gaps->repaired, "repaired");
    print_count(&is_first, gaps->rebuilt, "rebuilt from parity");
    print_count(&is_first, gaps->reordered, "only out of order");
    print_count(&is_first, gaps->unrepaired, "never repaired");
    print_count(&is_first, gaps->pending, "still awaited at the end");
    output_text("\n");
    print_durations("repair time", &gaps->repair_times);
    for (size_t i = 0; i < listed_ranges(gaps); i++) {
        const struct range *range = &gaps->unrepaired_ranges[i];
        output_printf("%s%" PRIu32, i == 0 ? "  unrepaired    " : ", ", (uint32_t)range->first);
        if (range->last > range->first)
            output_printf("-%" PRIu32, (uint32_t)range->last);
    }
    if (gaps->unrepaired > 0)
        output_text(gaps->unrepaired_range_count > LISTED_RANGES ? ", ...\n" : "\n");
}

static void print_nakers(const GList *nakers)
{
    uint64_t total = 0;
    for (const GList *item = nakers; item; item = item->next)
        total += ((const struct naker *)item->data)->requested;
    for (int shown = 0; nakers && shown < NAKERS_IN_TEXT; nakers = nakers->next, shown++) {
        const struct naker *naker = nakers->data;
        output_printf("  %-14s%s: %" PRIu64 " NAKs for %" PRIu64 " packets (%.0f%%)\n",
                      shown == 0 ? "NAKs from" : "", address_label(&naker->address).text,
                      naker->naks, naker->requested,
                      100 * (double)naker->requested / (double)total);
    }
    if (nakers)
        output_printf("  %-14sand %u more\n", "", g_list_length((GList *)nakers));
}

static void print_text(const struct source *source, const GList *nakers)
{
    output_printf("source %s, port %u, ", tsi_label(&source->tsi).text, source->port);
    if (source->address.family == AF_UNSPEC)
        output_text("itself not heard\n");
    else
        output_printf("%s > %s\n", address_label(&source->address).text,
                      address_label(&source->group).text);
    output_printf("  seen          %s to %s (%s)", time_label(source->first_ns).text,
                  time_label(source->last_ns).text,
                  tool_duration(seconds(MAX(source->last_ns - source->first_ns, 0))).text);
    if (source->restarts > 0)
        output_printf(", started %" PRIu64 " times", source->restarts + 1);
    if (source->ending)
        output_printf(", ended with %s", source->ending);

    output_text("\n  packets       ");
    bool is_first = true;
    for (unsigned type = 0; type < TYPE_COUNT; type++)
        print_count(&is_first, source->packets[type], type_name(type));
    print_count(&is_first, source->parity, "parity");
    print_count(&is_first, source->damaged, "damaged");
    output_text("\n");
    if (source->packets[PGM_ODATA] > 0)
        output_printf("  data          %s, sqn %" PRIu32 " to %" PRIu32 "\n"
                      "  rate          %s; %s in the busiest 100 ms\n",
                      tool_size(source->bytes).text, (uint32_t)source->gaps.start,
                      (uint32_t)source->gaps.lead, tool_rate(mean_rate(source)).text,
                      tool_rate(peak_rate(source)).text);
    if (source->gaps.duplicates > 0)
        output_printf("  duplicates    %" PRIu64 " ODATA\n", source->gaps.duplicates);
    if (source->copies > 0)
        output_printf("  left out      %" PRIu64
                      " copies seen on other interfaces or sent to other receivers\n",
                      source->copies);
    if (source->address.family != AF_UNSPEC)
        print_gaps(&source->gaps);
    print_durations("NAK to repair", &source->answer_times);
    print_nakers(nakers);
}

/* Each source that is not well, the worst last, and then one line for all. */
static void print_verdicts(const struct sources *sources)
{
    const guint count = sources->all->len;
    struct verdict *verdicts = g_new(struct verdict, count);
    const struct verdict *worst = NULL;
    guint unwell = 0;

    for (guint i = 0; i < count; i++) {
        verdicts[i] = verdict_on(sources, g_ptr_array_index(sources->all, i));
        unwell += verdicts[i].gravity >= GRAVITY_WARNING;
        if (!worst || verdicts[i].gravity > worst->gravity)
            worst = &verdicts[i];
    }
    if (!worst) {
        output_text("Verdict: none, for no PGM source was seen.\n");
        g_free(verdicts);
        return;
    }
    output_text("\n");
    for (enum gravity level = GRAVITY_NOTE; count > 1 && level <= GRAVITY_PROBLEM; level++) {
        for (guint i = 0; i < count; i++) {
            const struct source *source = g_ptr_array_index(sources->all, i);
            if (verdicts[i].gravity == level)
                output_printf("%-8s %s: %s [%s]\n", gravity_name(level),
                              tsi_label(&source->tsi).text, verdicts[i].text, verdicts[i].id);
        }
    }
    output_printf("Verdict: %s. ", gravity_name(worst->gravity));
    if (count > 1)
        output_printf("%u of %u sources %s in trouble.\n", unwell, count,
                      unwell == 1 ? "is" : "are");
    else
        output_printf("%s [%s]\n", worst->text, worst->id);
    g_free(verdicts);
}

void summary_print(const struct sources *sources)
{
    for (guint i = 0; i < sources->all->len; i++) {
        const struct source *source = g_ptr_array_index(sources->all, i);
        g_autoptr(GList) nakers =
            g_list_sort(g_hash_table_get_keys(source->nakers), compare_nakers);
        if (output_is_json()) {
            const struct verdict verdict = verdict_on(sources, source);
            print_json(source, nakers, &verdict);
        } else {
            output_text(i > 0 ? "\n" : "");
            print_text(source, nakers);
        }
    }
    if (!output_is_json())
        print_verdicts(sources);
    output_flush();
    if (sources->unowned_damaged > 0)
        tool_error("%" PRIu64 " damaged or foreign packets belong to no known source",
                   sources->unowned_damaged);
    if (sources->untracked > 0)
        tool_error("only the first %u sources are followed, which leaves out %" PRIu64
                   " packets; choose some with --source or --port",
                   sources->all->len, sources->untracked);
}
