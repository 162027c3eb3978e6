/* Signals as requests to stop. */
#include "tool.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <time.h>

typedef void (*stop_callback)(void *data);

static atomic_int stop_signal;
static _Atomic time_t stop_second;
static int stop_fd = -1;
static _Atomic stop_callback callback_on_stop;
static void *_Atomic callback_data;

static void end_by(int number)
{
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void run_callback(void)
{
    stop_callback callback = callback_on_stop;
    if (callback != NULL)
        callback(callback_data);
}

static void on_signal(int number)
{
    int saved_errno = errno;
    int earlier = 0;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (atomic_compare_exchange_strong(&stop_signal, &earlier, number)) {
        stop_second = now.tv_sec;
        (void)eventfd_write(stop_fd, 1);
        run_callback();
    } else if (number == SIGINT && now.tv_sec > stop_second + 1) {
        /* Not at once: timeout(1) and sudo can deliver one request twice. */
        end_by(number);
    }
    errno = saved_errno;
}

void tool_catch_signals(void)
{
    if (stop_fd >= 0)
        return;
    stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (stop_fd < 0)
        tool_fail("cannot watch for signals: %s", g_strerror(errno));

    struct sigaction action = { .sa_handler = on_signal };
    struct sigaction hangup;
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGPIPE, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

int tool_stopping(void)
{
    return stop_signal;
}

int tool_stop_fd(void)
{
    return stop_fd;
}

void tool_on_stop(void (*callback)(void *data), void *data)
{
    tool_catch_signals();
    callback_on_stop = NULL;
    callback_data = data;
    callback_on_stop = callback;
    if (stop_signal != 0)
        run_callback();
}

void tool_end_by_signal(void)
{
    if (stop_signal != 0)
        end_by(stop_signal);
}
