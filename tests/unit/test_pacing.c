/* The token bucket. */
#include "protocol/token_bucket.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

TEST(a_bucket_keeps_its_rate_and_never_asks_for_a_short_wait)
{
    for (uint64_t rate = 1250; rate <= 1250000000; rate *= 10) {
        pgm_bucket bucket = { 0 };
        pgm_bucket_set_rate(&bucket, rate);
        uint64_t now = PGM_SECOND;
        for (int sent = 0; sent < 100000; sent++) {
            const uint64_t until = pgm_bucket_wait(&bucket, now);
            assert_true(until == 0 || until >= now + PGM_BUCKET_ADVANCE_US);
            now = pgm_max(now, until);
            pgm_bucket_charge(&bucket, 1500, now);
        }
        assert_in_range(now - PGM_SECOND, 149000000 * PGM_SECOND / rate,
                        150000000 * PGM_SECOND / rate);
    }
}

TEST(idle_time_buys_only_a_short_burst)
{
    pgm_bucket bucket = { 0 };
    pgm_bucket_set_rate(&bucket, 1000000);
    pgm_bucket_charge(&bucket, 1, PGM_SECOND);
    uint64_t burst = 0;
    for (; pgm_bucket_wait(&bucket, 100 * PGM_SECOND) == 0; burst += 100)
        pgm_bucket_charge(&bucket, 100, 100 * PGM_SECOND);
    assert_in_range(burst, PGM_BUCKET_DEPTH_US, PGM_BUCKET_DEPTH_US + 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_keeps_its_rate_and_never_asks_for_a_short_wait),
        cmocka_unit_test(idle_time_buys_only_a_short_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
