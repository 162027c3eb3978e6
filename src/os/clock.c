#include "os/clock.h"

#include "base/datagram.h"
#include "base/numbers.h"

#include <sys/ioctl.h>
#include <sys/timerfd.h>

#ifndef TFD_IOC_SET_TICKS /* the kernel's header for it clashes with the C library's */
#define TFD_IOC_SET_TICKS _IOW('T', 0, uint64_t)
#endif

struct timespec pgm_to_timespec(uint64_t microseconds)
{
    const uint64_t longest = sizeof(time_t) < 8 ? INT32_MAX : UINT32_MAX;
    return (struct timespec){ .tv_sec = (time_t)pgm_min(microseconds / PGM_SECOND, longest),
                              .tv_nsec = (long)(microseconds % PGM_SECOND) * 1000 };
}

int pgm_timer_open(void)
{
    return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
}

void pgm_timer_set(int timer, uint64_t deadline)
{
    struct itimerspec setting = { 0 };
    if (deadline != PGM_NEVER)
        setting.it_value = pgm_to_timespec(pgm_max(deadline, 1));
    (void)timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

/* A deadline in the past costs an interrupt, and takes some microseconds to show. It serves on
 * kernels built without CONFIG_CHECKPOINT_RESTORE, which refuse the direct way. */
void pgm_timer_ring(int timer)
{
    const uint64_t ticks = 1;
    if (ioctl(timer, TFD_IOC_SET_TICKS, &ticks) != 0)
        pgm_timer_set(timer, 1);
}
