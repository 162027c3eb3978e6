#include "base/log.h"
#include "base/log_handler.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <errno.h>
#include <glib.h>
#include <pgm/ext.h>
#include <stdlib.h>

static char latest[2048];

static void keep_line(const int level, const char *line, void *closure)
{
    (void)level, (void)closure;
    g_strlcpy(latest, line, sizeof latest);
    errno = ENOTTY;
}

static int set_up(void **state)
{
    (void)state;
    pgm_messages_init();
    pgm_log_set_handler(keep_line, NULL);
    pgm_min_log_level = PGM_LOG_LEVEL_NORMAL;
    *latest = '\0';
    return 0;
}

static void text_cannot_control_a_terminal(void **state)
{
    (void)state;
    pgm_fail("%s", "a\x1b[2J\n\xc2\x9b \xff caf\xc3\xa9");
    assert_string_equal(latest, "Warn: a\\x1b[2J\\x0a\\xc2\\x9b \\xff caf\xc3\xa9");
    assert_string_equal(pgm_last_error(), latest + strlen("Warn: "));
}

static void long_lines_are_cut_between_characters(void **state)
{
    g_autoptr(GString) text = g_string_new("");

    (void)state;
    for (int i = 0; i < 1000; i++)
        g_string_append(text, "\xe2\x82\xac\t");
    pgm_fail("%s", text->str);
    assert_in_range(strlen(latest), 1000, 1040);
    assert_true(g_utf8_validate(latest, -1, NULL));
}

static void the_mask_applies_to_traces_only(void **state)
{
    (void)state;
    pgm_log_mask = PGM_LOG_ROLE_NAK;
    pgm_log(PGM_LOG_LEVEL_MINOR, PGM_LOG_ROLE_NAK, "below the level");
    pgm_min_log_level = PGM_LOG_LEVEL_DEBUG;
    pgm_log(PGM_LOG_LEVEL_TRACE, PGM_LOG_ROLE_FEC, "masked");
    assert_string_equal(latest, "");
    pgm_log(PGM_LOG_LEVEL_TRACE, PGM_LOG_ROLE_NAK, "wanted");
    assert_string_equal(latest, "Trace: wanted");
    pgm_log(PGM_LOG_LEVEL_ERROR, PGM_LOG_ROLE_FEC, "serious");
    assert_string_equal(latest, "Error: serious");
}

static void reporting_keeps_errno_and_may_quote_itself(void **state)
{
    (void)state;
    errno = ENODEV;
    pgm_set_error(NULL, PGM_ERROR_DOMAIN_IF, PGM_ERROR_NODEV, "inner");
    assert_false(pgm_fail("outer: %s", pgm_last_error()));
    assert_string_equal(pgm_last_error(), "outer: inner");
    assert_int_equal(errno, ENODEV);
}

static void *fail_elsewhere(void *unused)
{
    pgm_fail("theirs");
    return unused;
}

static void each_thread_has_its_own_last_error(void **state)
{
    (void)state;
    pgm_fail("mine");
    g_thread_join(g_thread_new("other", fail_elsewhere, NULL));
    assert_string_equal(latest, "Warn: theirs");
    assert_string_equal(pgm_last_error(), "mine");
}

static void call_back_in(const int level, const char *line, void *closure)
{
    (void)level, (void)line;
    ++*(int *)closure;
    pgm_fail("from within");
    pgm_log_set_handler(keep_line, NULL);
}

static void a_handler_may_call_the_library(void **state)
{
    int calls = 0;

    (void)state;
    pgm_log_set_handler(call_back_in, &calls);
    pgm_fail("first");
    pgm_fail("second");
    assert_int_equal(calls, 1);
    assert_string_equal(latest, "Warn: second");
}

static unsigned long lines_taken;
static unsigned long lines_dropped;
static GMutex gate;

static void count_line(const int level, const char *line, void *closure)
{
    (void)level, (void)closure;
    g_mutex_lock(&gate);
    if (strstr(line, "lines came faster"))
        lines_dropped += strtoul(line + strlen("Warn: "), NULL, 10);
    else
        lines_taken++;
    g_mutex_unlock(&gate);
}

static void a_call_logs_its_failure_once_it_has_unlocked(void **state)
{
    (void)state;
    pgm_log_hold(PGM_LOG_BY_THREAD);
    pgm_fail("mine");
    assert_string_equal(latest, "");
    pgm_log_release();
    assert_string_equal(latest, "Warn: mine");
}

static void lines_that_a_slow_handler_cannot_take_are_counted(void **state)
{
    enum { LINES = 10000 };
    (void)state;
    pgm_log_set_handler(count_line, NULL);
    g_mutex_lock(&gate);
    pgm_log_hold(PGM_LOG_BY_THREAD);
    for (int i = 0; i < LINES; i++)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK, "news");
    pgm_log_release();
    for (; lines_taken + lines_dropped < LINES; g_mutex_lock(&gate)) {
        g_mutex_unlock(&gate);
        g_usleep(100);
    }
    assert_in_range(lines_taken, 4096, 2 * 4096);
    assert_int_equal(lines_taken + lines_dropped, LINES);
    g_mutex_unlock(&gate);
    pgm_log_set_handler(NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(text_cannot_control_a_terminal, set_up),
        cmocka_unit_test_setup(long_lines_are_cut_between_characters, set_up),
        cmocka_unit_test_setup(the_mask_applies_to_traces_only, set_up),
        cmocka_unit_test_setup(reporting_keeps_errno_and_may_quote_itself, set_up),
        cmocka_unit_test_setup(each_thread_has_its_own_last_error, set_up),
        cmocka_unit_test_setup(a_handler_may_call_the_library, set_up),
        cmocka_unit_test_setup(a_call_logs_its_failure_once_it_has_unlocked, set_up),
        cmocka_unit_test_setup(lines_that_a_slow_handler_cannot_take_are_counted, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
