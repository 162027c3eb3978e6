/* Preloaded into a test's own program, to make the kernel seem to misbehave in the way that FAULT
 * names. Prints "faults: N" at exit, so that a test can tell that it bit.
 *
 *   ENOBUFS, EAGAIN   every third send fails so, and sendmmsg takes one message at a time
 *   EINTR             likewise, and so do reads and sleeps
 *   no-segment        the device refuses UDP_SEGMENT
 *   no-offload        the kernel knows neither UDP_SEGMENT nor UDP_GRO
 *   clock             the wall clock jumps two hours, back or forth, every 16 ms
 */
#include <errno.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const char *fault = "";
static atomic_uint injected;
static atomic_uint sends;

__attribute__((constructor)) static void start(void)
{
    const char *chosen = getenv("FAULT");
    fault = chosen ? chosen : "";
}

__attribute__((destructor)) static void end(void)
{
    (void)fprintf(stderr, "faults: %u\n", injected);
}

static bool is(const char *name)
{
    return strcmp(fault, name) == 0;
}

static int fail(int reason)
{
    injected++;
    errno = reason;
    return -1;
}

static int send_fault(void)
{
    return is("ENOBUFS") ? ENOBUFS : is("EAGAIN") ? EAGAIN : is("EINTR") ? EINTR : 0;
}

static bool is_interrupted(atomic_uint *calls)
{
    return is("EINTR") && ++*calls % 3 == 0;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */

ssize_t sendto(int fd, const void *bytes, size_t length, int flags, __CONST_SOCKADDR_ARG to,
               socklen_t to_length)
{
    if (send_fault() && ++sends % 3 == 0)
        return fail(send_fault());
    return syscall(SYS_sendto, fd, bytes, length, flags, to.__sockaddr__, to_length);
}

int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    const struct cmsghdr *control = CMSG_FIRSTHDR(&messages->msg_hdr);
    if (is("no-segment") && control && control->cmsg_level == SOL_UDP)
        return fail(EIO);
    if (send_fault() && ++sends % 3 == 0)
        return fail(send_fault());
    return (int)syscall(SYS_sendmmsg, fd, messages, send_fault() || is("no-segment") ? 1 : count,
                        flags);
}

int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout)
{
    static atomic_uint calls;
    if (is_interrupted(&calls))
        return fail(EINTR);
    return (int)syscall(SYS_recvmmsg, fd, messages, count, flags, timeout);
}

int ppoll(struct pollfd *polled, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    static atomic_uint calls;
    if (is_interrupted(&calls))
        return fail(EINTR);
    struct timespec span = timeout ? *timeout : (struct timespec){ 0 }; /* the kernel writes here */
    return (int)syscall(SYS_ppoll, polled, count, timeout ? &span : NULL, mask, sizeof(long long));
}

int setsockopt(int fd, int level, int name, const void *value, socklen_t length)
{
    if (is("no-offload") && level == SOL_UDP)
        return fail(ENOPROTOOPT);
    return (int)syscall(SYS_setsockopt, fd, level, name, value, length);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (is("clock") && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        time->tv_sec += time->tv_nsec & 1 << 24 ? 3600 : -3600;
        injected++;
    }
    return status;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    (void)zone;
    struct timespec exact;
    const int status = clock_gettime(CLOCK_REALTIME, &exact);
    *time = (struct timeval){ exact.tv_sec, exact.tv_nsec / 1000 };
    return status;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
