/* Clocks, sleeping, and the descriptors that programs poll.
 *
 * Keeping a descriptor true costs system calls, and a socket inside an epoll set costs its sender
 * time with every packet. So none is kept true until somebody can see it. */
#include "link/udp/kernel.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <time.h>

enum { MICROSECONDS = 1000000, MAX_INPUTS = PGM_MAX_SIDE_INPUTS + 2 };

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * MICROSECONDS + (uint64_t)time.tv_nsec / 1000;
}

static struct timespec to_timespec(uint64_t microseconds)
{
    const uint64_t seconds = microseconds / MICROSECONDS;
    return (struct timespec){ .tv_sec = seconds < INT32_MAX ? (time_t)seconds : INT32_MAX,
                              .tv_nsec = (long)(microseconds % MICROSECONDS) * 1000 };
}

uint64_t pgm_kernel_now(pgm_transport *self)
{
    (void)self;
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t pgm_kernel_wall_clock(pgm_transport *self)
{
    (void)self;
    return read_clock(CLOCK_REALTIME);
}

bool pgm_readiness_open(pgm_kernel *kernel, pgm_error_t **error)
{
    kernel->deadline = PGM_NEVER;
    kernel->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    kernel->receive_poller = epoll_create1(EPOLL_CLOEXEC);
    kernel->any_poller = epoll_create1(EPOLL_CLOEXEC);
    bool is_open = kernel->timer >= 0 && kernel->receive_poller >= 0 && kernel->any_poller >= 0;
    for (unsigned i = 0; i < PGM_SIGNAL_COUNT; i++) {
        kernel->signals[i].fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
        is_open &= kernel->signals[i].fd >= 0;
    }
    /* This one is raised without the lock, and so cannot wait for a watcher. */
    kernel->signals[PGM_FD_STOP].watchers = 1;
    return is_open || pgm_kernel_fail(error, "cannot open a socket's descriptors");
}

void pgm_readiness_close(pgm_kernel *kernel)
{
    pgm_close_descriptor(&kernel->receive_poller);
    pgm_close_descriptor(&kernel->any_poller);
    pgm_close_descriptor(&kernel->timer);
    for (unsigned i = 0; i < PGM_SIGNAL_COUNT; i++)
        pgm_close_descriptor(&kernel->signals[i].fd);
}

static void publish(pgm_signal *flag)
{
    const int saved = errno; /* this may be a signal handler */
    eventfd_t value = 0;
    if (!flag->is_raised) {
        if (atomic_exchange(&flag->is_written, false))
            (void)eventfd_read(flag->fd, &value);
    } else if (flag->watchers > 0 && !atomic_exchange(&flag->is_written, true)) {
        (void)eventfd_write(flag->fd, 1);
    }
    errno = saved;
}

void pgm_kernel_signal(pgm_transport *self, pgm_descriptor which, bool raised)
{
    pgm_signal *flag = &pgm_kernel_of(self)->signals[which];
    if (flag->is_raised == raised)
        return;
    flag->is_raised = raised;
    publish(flag);
}

/* The main input comes first. Some may be -1. */
static unsigned list_inputs(const pgm_kernel *kernel, struct pollfd *polled)
{
    unsigned count = 0;
    polled[count++] = (struct pollfd){ .fd = kernel->main_input.fd, .events = POLLIN };
    polled[count++] = (struct pollfd){ .fd = kernel->monitor, .events = POLLIN };
    for (unsigned i = 0; i < kernel->side_count; i++)
        polled[count++] = (struct pollfd){ .fd = kernel->side_inputs[i].fd, .events = POLLIN };
    return count;
}

static void sleep_on(struct pollfd *polled, unsigned count, uint64_t deadline)
{
    if (deadline == PGM_NEVER) {
        (void)ppoll(polled, count, NULL, NULL);
        return;
    }
    const uint64_t now = read_clock(CLOCK_MONOTONIC);
    const struct timespec span = to_timespec(deadline > now ? deadline - now : 0);
    (void)ppoll(polled, count, &span, NULL);
}

void pgm_kernel_wait(pgm_transport *self, unsigned descriptors, uint64_t deadline)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    struct pollfd polled[MAX_INPUTS + PGM_SIGNAL_COUNT + 1];
    const unsigned inputs = list_inputs(kernel, polled);
    unsigned count = inputs;
    if (descriptors & 1U << PGM_FD_SEND)
        polled[count++] = (struct pollfd){ .fd = kernel->paths[0].sender, .events = POLLOUT };

    /* Either signal() sees the watcher and writes, or the flag is seen here. */
    descriptors |= 1U << PGM_FD_STOP;
    bool is_raised = false;
    for (unsigned i = 0; i < PGM_SIGNAL_COUNT; i++) {
        if (descriptors & 1U << i) {
            kernel->signals[i].watchers++;
            is_raised |= kernel->signals[i].is_raised;
            polled[count++] = (struct pollfd){ .fd = kernel->signals[i].fd, .events = POLLIN };
        }
    }
    if (!is_raised)
        sleep_on(polled, count, deadline);
    for (unsigned i = 0; i < PGM_SIGNAL_COUNT; i++)
        if (descriptors & 1U << i)
            kernel->signals[i].watchers--;
    for (unsigned i = 1; i < inputs; i++)
        if (polled[i].revents)
            atomic_store_explicit(&kernel->is_side_ready, true, memory_order_relaxed);
}

static void arm_timer(const pgm_kernel *kernel)
{
    struct itimerspec setting = { 0 };
    if (kernel->deadline != PGM_NEVER)
        setting.it_value = to_timespec(kernel->deadline > 0 ? kernel->deadline : 1);
    (void)timerfd_settime(kernel->timer, TFD_TIMER_ABSTIME, &setting, NULL);
}

void pgm_kernel_set_timer(pgm_transport *self, uint64_t deadline)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    if (deadline == kernel->deadline)
        return;
    kernel->deadline = deadline;
    if (kernel->handed_out & 1U << PGM_FD_TIMER)
        arm_timer(kernel);
}

static bool watch(int poller, int fd)
{
    struct epoll_event event = { .events = EPOLLIN };
    return fd < 0 || epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0 || errno == EEXIST;
}

static bool watch_inputs(const pgm_kernel *kernel, int poller)
{
    struct pollfd inputs[MAX_INPUTS];
    const unsigned count = list_inputs(kernel, inputs);
    for (unsigned i = 0; i < count; i++)
        if (!watch(poller, inputs[i].fd))
            return false;
    return watch(poller, kernel->timer);
}

bool pgm_readiness_update(pgm_kernel *kernel)
{
    if ((kernel->handed_out & 1U << PGM_FD_RECEIVE) &&
        !watch_inputs(kernel, kernel->receive_poller))
        return false;
    return !(kernel->handed_out & 1U << PGM_FD_ANY) ||
           (watch_inputs(kernel, kernel->any_poller) &&
            watch(kernel->any_poller, kernel->signals[PGM_FD_PENDING].fd) &&
            watch(kernel->any_poller, kernel->signals[PGM_FD_STOP].fd));
}

static bool hand_out(pgm_kernel *kernel, pgm_descriptor which)
{
    unsigned wanted = 1U << which;
    if (which == PGM_FD_RECEIVE || which == PGM_FD_ANY)
        wanted |= 1U << PGM_FD_TIMER;
    if (which == PGM_FD_ANY)
        wanted |= 1U << PGM_FD_PENDING;
    const unsigned fresh = wanted & ~kernel->handed_out;
    kernel->handed_out |= wanted;
    for (unsigned i = 0; i < PGM_SIGNAL_COUNT; i++) {
        if (fresh & 1U << i) {
            kernel->signals[i].watchers++;
            publish(&kernel->signals[i]);
        }
    }
    if (fresh & 1U << PGM_FD_TIMER)
        arm_timer(kernel);
    if (pgm_readiness_update(kernel))
        return true;
    kernel->handed_out &= ~(fresh & (1U << PGM_FD_RECEIVE | 1U << PGM_FD_ANY));
    return false;
}

int pgm_kernel_descriptor(pgm_transport *self, pgm_descriptor which)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    if (!(kernel->handed_out & 1U << which) && !hand_out(kernel, which))
        return -1;
    switch (which) {
    case PGM_FD_TIMER:
        return kernel->timer;
    case PGM_FD_RECEIVE:
        return kernel->receive_poller;
    case PGM_FD_ANY:
        return kernel->any_poller;
    case PGM_FD_SEND:
        return kernel->paths[0].sender;
    default:
        return kernel->signals[which].fd;
    }
}
