/* The host's clocks, in microseconds. Any thread. */
#ifndef PGM_OS_CLOCK_H
#define PGM_OS_CLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* CLOCK_MONOTONIC for deadlines; CLOCK_REALTIME counts from 1970. */
static inline uint64_t pgm_clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

struct timespec pgm_to_timespec(uint64_t microseconds);

/* Tells this boot of this kernel from any other, in containers too; 0 if it cannot be read. */
uint64_t pgm_clock_host(void);

/* Processes of one host that get the same number have the same CLOCK_MONOTONIC. */
uint64_t pgm_clock_namespace(void);

/* Whether the kernel says that something, such as NTP or PTP, keeps its time of day right. A
 * seccomp filter may kill the process that asks, so under one it is asked only if `is_wanted`. */
bool pgm_clock_is_synchronised(bool is_wanted);

/* A descriptor that is readable from its deadline until it is set again, or -1 with errno set. */
int pgm_timer_open(void);

/* PGM_NEVER stops it. Safe in a signal handler. */
void pgm_timer_set(int timer, uint64_t deadline);

/* Makes it readable now. Safe in a signal handler. */
void pgm_timer_ring(int timer);

#endif
