#include "report.h"

#include "tool.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define LABEL "%-18s"
enum { BAR_WIDTH = 40 };

static const struct {
    const char *name;
    double share;
} percentiles[] = {
    { "p50", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "p99.9", 0.999 }, { "max", 1 },
};

static struct tool_text duration(double nanoseconds)
{
    return tool_duration(nanoseconds / 1e9);
}

void report_begin(struct report *report, const char *mode, bool json, bool histograms)
{
    *report = (struct report){ histograms, json ? tool_json_new() : NULL, g_string_new(NULL) };
    if (json)
        tool_json_text(report->json, "mode", mode);
}

static struct tool_text for_people(enum report_unit unit, double value)
{
    struct tool_text result;
    switch (unit) {
    case REPORT_BYTES:
        return tool_size((uint64_t)value);
    case REPORT_SECONDS:
        return tool_duration(value);
    case REPORT_BYTE_RATE:
        return tool_rate(value);
    case REPORT_PER_SECOND:
        return tool_count(value);
    default:
        g_snprintf(result.text, sizeof result.text, "%.0f", value);
        return result;
    }
}

void report_value(struct report *report, const char *key, const char *label, enum report_unit unit,
                  double value)
{
    if (report->json)
        tool_json_real(report->json, key, value, "%.15g");
    else if (label != NULL && isfinite(value))
        g_string_append_printf(report->text, LABEL "%s\n", label, for_people(unit, value).text);
}

static void add_json_bucket(tool_json *buckets, uint64_t bound, uint64_t count)
{
    if (count == 0)
        return;
    tool_json *pair = tool_json_array(buckets, NULL);
    tool_json_count(pair, NULL, bound);
    tool_json_count(pair, NULL, count);
}

static void add_json_times(struct report *report, const char *key, const struct histogram *times)
{
    tool_json *json = tool_json_object(report->json, key);
    tool_json_count(json, "count", times->count);
    tool_json_real(json, "mean", times->sum / (double)times->count, "%.1f");
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++)
        tool_json_count(json, percentiles[i].name,
                        histogram_percentile(times, percentiles[i].share));
    if (!report->histograms)
        return;
    tool_json *buckets = tool_json_array(json, "histogram");
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        add_json_bucket(buckets, histogram_bucket_top(i), times->buckets[i]);
}

/* One bar for each doubling of the time, from the first sample to the last. */
static void append_bars(GString *text, const struct histogram *times)
{
    uint64_t seen = 0;
    uint64_t in_row = 0;
    for (unsigned i = 0; seen < times->count; i++) {
        const uint64_t top = histogram_bucket_top(i);
        in_row += times->buckets[i];
        if ((top & (top + 1)) != 0 || seen + in_row == 0)
            continue;
        g_string_append_printf(text, "  under %-9s %10" PRIu64 " ", duration((double)top + 1).text,
                               in_row);
        for (uint64_t bar = 0; bar < in_row * BAR_WIDTH; bar += times->count)
            g_string_append_c(text, '#');
        g_string_append_c(text, '\n');
        seen += in_row;
        in_row = 0;
    }
}

void report_times(struct report *report, const char *key, const char *label,
                  const struct histogram *times)
{
    if (times->count == 0)
        return;
    if (report->json) {
        add_json_times(report, key, times);
        return;
    }
    g_string_append_printf(report->text, LABEL "mean %s", label,
                           duration(times->sum / (double)times->count).text);
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++) {
        const uint64_t value = histogram_percentile(times, percentiles[i].share);
        g_string_append_printf(report->text, ", %s %s", percentiles[i].name,
                               duration((double)value).text);
    }
    g_string_append_c(report->text, '\n');
    if (report->histograms)
        append_bars(report->text, times);
}

void report_loss_runs(struct report *report, const uint64_t *runs, unsigned buckets)
{
    if (report->json) {
        tool_json *json = tool_json_array(report->json, "loss_runs");
        for (unsigned i = 0; i < buckets; i++)
            add_json_bucket(json, UINT64_C(1) << i, runs[i]);
        return;
    }
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < buckets; i++) {
        const uint64_t shortest = UINT64_C(1) << i;
        if (runs[i] == 0)
            continue;
        g_string_append_printf(list, "%s%" PRIu64 " of %" PRIu64, list->len > 0 ? ", " : "",
                               runs[i], shortest);
        if (i > 0)
            g_string_append_printf(list, "-%" PRIu64, 2 * shortest - 1);
    }
    if (list->len > 0)
        g_string_append_printf(report->text, LABEL "%s\n", "Runs of losses", list->str);
}

void report_end(struct report *report)
{
    if (report->json)
        tool_json_finish(report->json, report->text);
    (void)fputs(report->text->str, stdout);
    g_string_free(report->text, TRUE);
}
