#include "os/clock.h"

#include "base/datagram.h"
#include "base/numbers.h"

#include <fcntl.h>
#include <glib.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <unistd.h>

#ifndef TFD_IOC_SET_TICKS /* the kernel's header for it clashes with the C library's */
#define TFD_IOC_SET_TICKS _IOW('T', 0, uint64_t)
#endif

struct timespec pgm_to_timespec(uint64_t microseconds)
{
    const uint64_t longest = sizeof(time_t) < 8 ? INT32_MAX : UINT32_MAX;
    return (struct timespec){ .tv_sec = (time_t)pgm_min(microseconds / PGM_SECOND, longest),
                              .tv_nsec = (long)(microseconds % PGM_SECOND) * 1000 };
}

/* The two halves of the boot's UUID, XORed. */
static uint64_t read_boot_id(void)
{
    char text[40] = "";
    const int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const ssize_t length = read(fd, text, sizeof text);
    close(fd);
    uint64_t id = 0;
    for (ssize_t at = 0, digits = 0; at < length; at++) {
        if (g_ascii_isxdigit(text[at]))
            id ^= (uint64_t)g_ascii_xdigit_value(text[at]) << (60 - 4 * (digits++ % 16));
    }
    return id;
}

uint64_t pgm_clock_host(void)
{
    static _Atomic uint64_t id;
    if (id == 0)
        id = read_boot_id();
    return id;
}

uint64_t pgm_clock_namespace(void)
{
    struct stat file;
    return stat("/proc/self/ns/time", &file) == 0 ? file.st_ino : 0;
}

bool pgm_clock_is_synchronised(bool is_wanted)
{
    if (!is_wanted && prctl(PR_GET_SECCOMP) > 0)
        return false;
    const int state = adjtimex(&(struct timex){ 0 });
    return state >= 0 && state != TIME_ERROR;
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
