/* The modes of pgmperf, and what they share. */
#ifndef PGMPERF_PERF_H
#define PGMPERF_PERF_H

#include "link.h"
#include "message.h"

#include <stdio.h>

#define NS_PER_SECOND UINT64_C(1000000000)

enum { PERF_MAX_STREAMS = 4096, PERF_MAX_TOPICS = 1000000 };

/* The command line. Times are nanoseconds; a count or duration without limit is UINT64_MAX. */
struct settings {
    size_t smallest;
    size_t largest;
    uint64_t count;
    uint64_t duration;
    uint64_t interval;
    uint64_t warmup;
    uint64_t timeout;
    size_t batch;
    unsigned topics; /* 0: none */
    unsigned streams;
    FILE *samples;
};

/* A mode runs on open links (one, or one a stream when sending), adds its figures to the report
 * and returns the exit status. */
typedef int perf_mode(const struct settings *settings, struct link **links, struct report *report);

perf_mode perf_send;
perf_mode perf_receive;
perf_mode perf_ping;
perf_mode perf_pong;

/* The whole program, on the links that `open_link` makes. */
int perf_main(const char *name, link_opener *open_link, int argc, char **argv);

/* Sends the END of a stream of `count` messages. */
void perf_send_end(struct link *link, uint32_t count);

/* Nanoseconds since 1970, on a clock that does not jump after its first reading. */
uint64_t perf_now(void);

/* Waits until `due` or a request to stop, and returns the time. Spins, serving the link, if
 * `interval` is too short for sleep to be exact. */
uint64_t perf_wait(struct link *link, uint64_t due, uint64_t interval);

/* Messages, bytes and processor time from the end of the warm-up. Starts as all zeros. */
struct meter {
    uint64_t first_ns;
    uint64_t start_ns; /* 0 while warming up */
    uint64_t last_ns;
    uint64_t start_cpu_ns;
    uint64_t messages;
    uint64_t bytes;
};

/* Notes work that ended at `now`. The call that ends the warm-up starts the clock, and its own
 * messages are not counted. */
void meter_add(struct meter *meter, uint64_t warmup, uint64_t now, uint64_t messages,
               uint64_t bytes);

/* Adds the rates, the processor time and the peak memory. */
void meter_report(const struct meter *meter, struct report *report);

#endif
