/* A program that changes its user just as a thread of the library gives up its capabilities. */
#include "os/thread.h"
#include "support.h"

#include <grp.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SOMEBODY = 61001, WIDE_OPENING_US = 50000 };

static atomic_bool has_read_capabilities;
static atomic_bool has_dropped_them;
static atomic_bool may_end;

long real_syscall(long number, long a, long b, long c, long d) __asm__("__real_syscall");
long slow_syscall(long number, long a, long b, long c, long d) __asm__("__wrap_syscall");

long slow_syscall(long number, long a, long b, long c, long d)
{
    const long result = real_syscall(number, a, b, c, d);
    if (number == SYS_capget) {
        has_read_capabilities = true;
        g_usleep(WIDE_OPENING_US);
    }
    return result;
}

static void *drop_and_stay(void *unused)
{
    pgm_thread_drop_capabilities();
    has_dropped_them = true;
    while (!may_end)
        g_usleep(1000);
    return unused;
}

/* The C library aborts if setgroups() works in one thread and fails in another. */
static void the_thread_can_follow_the_program_back_to_root(void **state)
{
    (void)state;
    if (geteuid() != 0 || seteuid(SOMEBODY) != 0)
        skip();
    pthread_t thread;
    assert_int_equal(pgm_thread_start(&thread, 0, drop_and_stay, NULL), 0);
    EVENTUALLY(has_read_capabilities);
    assert_int_equal(seteuid(0), 0);
    EVENTUALLY(has_dropped_them);
    assert_int_equal(setgroups(0, NULL), 0);
    may_end = true;
    assert_int_equal(pthread_join(thread, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_thread_can_follow_the_program_back_to_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
