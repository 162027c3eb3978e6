/* The age of what a ring holds, after a stall and when the time of day is set. */
#include "support.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HOUR = 3600, LARGE = 8000 };

static atomic_int seconds_added;

/* Takes the place of the C library's, so that a test can set the time of day. */
int clock_gettime(clockid_t clock, struct timespec *time) /* NOLINT(readability-inconsistent-*) */
{
    const int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += seconds_added;
    return result;
}

static item next_but_events(pgm_sock_t *reader)
{
    item next;
    while ((next = next_item(reader, 0)).status == PGM_IO_STATUS_EVENT)
        continue;
    return next;
}

static void a_step_forward_does_not_age_later_messages(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "max-age=100s");
    pgm_sock_t *source = open_source(name, "");
    send_numbers(source, 0, 1, USUAL_SIZE);
    expect_numbers(reader, 0, 1);
    seconds_added += HOUR;
    send_numbers(source, 1, 2, USUAL_SIZE);
    struct pgm_lag lag;
    assert_true(pgm_get_lag(reader, NULL, &lag, sizeof lag));
    assert_true(lag.time_us < UINT64_C(100) * G_USEC_PER_SEC);
    expect_numbers(reader, 1, 2);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
}

static void a_step_back_does_not_hide_a_later_source(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "service=off");
    seconds_added -= HOUR;
    pgm_sock_t *source = open_source(name, "");
    send_numbers(source, 0, 3, USUAL_SIZE);
    struct pgm_lag lag;
    assert_true(pgm_get_lag(reader, NULL, &lag, sizeof lag));
    assert_int_equal(lag.messages, 3);
    expect_numbers(reader, 0, 3);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
}

/* A ring loses its oldest packets, so what is left lies behind a long gap. */
static void overtake(pgm_sock_t *source, pgm_sock_t *reader, gulong stall_us)
{
    send_numbers(source, 0, 1, USUAL_SIZE);
    next_but_events(reader);
    send_numbers(source, 1, 800, LARGE);
    g_usleep(stall_us);
}

static void the_lag_of_an_overtaken_reader_has_its_age(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "service=off&timestamps=on");
    pgm_sock_t *source = open_source(name, "ipc-size=4MiB");
    overtake(source, reader, 50000);
    struct pgm_lag lag;
    assert_true(pgm_get_lag(reader, NULL, &lag, sizeof lag));
    assert_true(stats_of(reader).kernel_drops > 0);
    assert_true(lag.time_us >= 25000);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
}

static void repairs_do_not_pass_a_stale_backlog_off_as_fresh(void **state)
{
    (void)state;
    const char *name = fresh_name();
    pgm_sock_t *reader = open_reader(name, "service=off&max-age=200ms");
    pgm_sock_t *source = open_source(name, "ipc-size=4MiB");
    overtake(source, reader, 300000);
    const item next = next_but_events(reader);
    assert_int_equal(next.status, PGM_IO_STATUS_RESET);
    assert_true(next.event.causes & PGM_LOSS_TOO_OLD);
    assert_true(pgm_close(source, false) && pgm_close(reader, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_forward_does_not_age_later_messages),
        cmocka_unit_test(a_step_back_does_not_hide_a_later_source),
        cmocka_unit_test(the_lag_of_an_overtaken_reader_has_its_age),
        cmocka_unit_test(repairs_do_not_pass_a_stale_backlog_off_as_fresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
