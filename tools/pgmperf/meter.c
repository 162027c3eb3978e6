/* Time: reading it, waiting for it, and rates over it. */
#include "perf.h"
#include "tool.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SHORTEST_SLEEP_NS UINT64_C(1000000)

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The best of a few tries, because a thread can lose the processor between two readings. */
static uint64_t wall_clock_offset(void)
{
    uint64_t offset = 0;
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        const uint64_t before = read_clock(CLOCK_MONOTONIC);
        const uint64_t wall = read_clock(CLOCK_REALTIME);
        const uint64_t width = read_clock(CLOCK_MONOTONIC) - before;
        if (width < narrowest) {
            narrowest = width;
            offset = wall - before - width / 2;
        }
    }
    return offset;
}

uint64_t perf_now(void)
{
    static uint64_t offset;
    if (G_UNLIKELY(offset == 0))
        offset = wall_clock_offset();
    return read_clock(CLOCK_MONOTONIC) + offset;
}

uint64_t perf_wait(struct link *link, uint64_t due, uint64_t interval)
{
    uint64_t now = perf_now();
    for (; now < due && !tool_stopping(); now = perf_now()) {
        if (interval >= SHORTEST_SLEEP_NS) {
            const struct timespec rest = { (time_t)((due - now) / NS_PER_SECOND),
                                           (long)((due - now) % NS_PER_SECOND) };
            (void)nanosleep(&rest, NULL);
        } else if (link->serve != NULL) {
            link->serve(link);
        }
    }
    return now;
}

void meter_add(struct meter *meter, uint64_t warmup, uint64_t now, uint64_t messages,
               uint64_t bytes)
{
    if (meter->first_ns == 0)
        meter->first_ns = now;
    if (meter->start_ns != 0) {
        meter->messages += messages;
        meter->bytes += bytes;
    } else if (now - meter->first_ns >= warmup) {
        meter->start_ns = now;
        meter->start_cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    }
    meter->last_ns = now;
}

/* Not getrusage(), whose figure includes the parent's memory from before exec. */
static double peak_memory(void)
{
    static const char key[] = "VmHWM:";
    g_autofree char *status = NULL;
    const char *line = NULL;
    if (g_file_get_contents("/proc/self/status", &status, NULL, NULL))
        line = strstr(status, key);
    return line != NULL ? strtod(line + strlen(key), NULL) * 1024 : NAN;
}

void meter_report(const struct meter *meter, struct report *report)
{
    const bool measured = meter->messages > 0;
    const double seconds = measured ? (double)(meter->last_ns - meter->start_ns) / 1e9 : NAN;
    const uint64_t cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID) - meter->start_cpu_ns;
    report_value(report, "seconds", "Measured for", REPORT_SECONDS, seconds);
    report_value(report, "messages_per_second", "Messages a second", REPORT_PER_SECOND,
                 (double)meter->messages / seconds);
    report_value(report, "bytes_per_second", "Payload rate", REPORT_BYTE_RATE,
                 (double)meter->bytes / seconds);
    report_value(report, "cpu_seconds", "Processor time", REPORT_SECONDS,
                 measured ? (double)cpu_ns / 1e9 : NAN);
    report_value(report, "peak_memory_bytes", "Peak memory", REPORT_BYTES, peak_memory());
}
