#include "os/thread.h"

#include "base/hash_index.h"
#include "os/clock.h"

#include <linux/capability.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

void pgm_mutex_init(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    /* Some emulators and sandboxes lack the kernel's part. */
    if (pthread_mutex_init(mutex, &attributes) != 0)
        pthread_mutex_init(mutex, NULL);
    pthread_mutexattr_destroy(&attributes);
}

int pgm_thread_start(pthread_t *thread, unsigned priority, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (priority > 0) {
        const struct sched_param level = { .sched_priority = (int)priority };
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
        pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
        pthread_attr_setschedparam(&attributes, &level);
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int result = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result;
}

int pgm_thread_pin(pthread_t thread, unsigned cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    return pthread_setaffinity_np(thread, sizeof cpus, &cpus);
}

uint64_t pgm_thread_manner(void)
{
    cpu_set_t cpus;
    struct sched_param level = { 0 };
    CPU_ZERO(&cpus);
    (void)sched_getaffinity(0, sizeof cpus, &cpus);
    /* The C library's calls answer from a cache, or not at all. */
    const int policy = (int)syscall(SYS_sched_getscheduler, 0);
    (void)syscall(SYS_sched_getparam, 0, &level);
    const int scheduling[] = { policy, level.sched_priority, getpriority(PRIO_PROCESS, 0) };
    return pgm_keyed_hash(pgm_keyed_hash(0, scheduling, sizeof scheduling), &cpus, sizeof cpus);
}

enum { FILE_ACCESS = CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH) };

/* The first 32, which hold all that matter here. */
static struct __user_cap_data_struct own_capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { 0 } };
    (void)syscall(SYS_capget, &header, sets);
    return sets[0];
}

/* Those that change the user stay: libc aborts if setuid() works in one thread and fails in
 * another. */
static void keep_only(uint32_t capabilities)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    /* Nor may libc's signal change this thread's user between the reading and the writing. Its own
     * calls refuse to block that one. */
    const uint64_t all = UINT64_MAX;
    uint64_t before = all;
    (void)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    const struct __user_cap_data_struct own = own_capabilities();
    const uint32_t kept = capabilities | CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID);
    struct __user_cap_data_struct fewer[_LINUX_CAPABILITY_U32S_3] = {
        { .effective = own.effective & kept, .permitted = own.permitted & kept }
    };
    (void)syscall(SYS_capset, &header, fewer);
    (void)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
}

void pgm_thread_drop_capabilities(void)
{
    keep_only(0);
}

void pgm_thread_keep_only_file_access(void)
{
    keep_only(FILE_ACCESS);
}

bool pgm_thread_overrides_file_modes(void)
{
    return own_capabilities().permitted & FILE_ACCESS;
}

enum { QUIET, RUNG, AWAITED };

void pgm_bell_ring(pgm_bell *bell)
{
    if (atomic_exchange(bell, RUNG) == AWAITED)
        (void)syscall(SYS_futex, bell, FUTEX_WAKE_PRIVATE, 1);
}

void pgm_bell_wait(pgm_bell *bell, uint64_t longest)
{
    const struct timespec limit = pgm_to_timespec(longest);
    if (atomic_compare_exchange_strong(bell, &(unsigned){ QUIET }, AWAITED))
        (void)syscall(SYS_futex, bell, FUTEX_WAIT_PRIVATE, AWAITED,
                      longest == UINT64_MAX ? NULL : &limit);
    atomic_exchange(bell, QUIET);
}
