/* A run's result, as lines for people or as one JSON object. */
#ifndef PGMPERF_REPORT_H
#define PGMPERF_REPORT_H

#include "histogram.h"
#include "tool_json.h"

#include <glib.h>
#include <stdbool.h>

struct report {
    bool histograms;
    tool_json *json; /* NULL in a report for people */
    GString *text;
};

enum report_unit {
    REPORT_COUNT,
    REPORT_BYTES,
    REPORT_SECONDS,
    REPORT_PER_SECOND,
    REPORT_BYTE_RATE
};

void report_begin(struct report *report, const char *mode, bool json, bool histograms);

/* `key` names the value in JSON and `label` for people; without a label it is for JSON only.
 * Keys must outlive the report. */
void report_value(struct report *report, const char *key, const char *label, enum report_unit unit,
                  double value);

/* The mean and percentiles, and the buckets if they were asked for. */
void report_times(struct report *report, const char *key, const char *label,
                  const struct histogram *times);

/* runs[i] counts the runs of 2^i to 2^(i+1)-1 missing messages. */
void report_loss_runs(struct report *report, const uint64_t *runs, unsigned buckets);

/* Prints the report and frees it. */
void report_end(struct report *report);

#endif
