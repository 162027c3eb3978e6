/* The token bucket and the batcher, which both turn times into decisions. */
#include "engine/batcher.h"
#include "protocol/token_bucket.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

enum { RUN = 44, KERNEL_US = 9 };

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

/* Sends batches of messages that come `interval` apart, and returns the size of the last. */
static size_t stream(pgm_batcher *batcher, uint64_t *now, uint64_t interval, int batches)
{
    size_t size = 0;
    while (batches-- > 0) {
        pgm_batcher_begin(batcher, *now += interval);
        size = pgm_min(batcher->target, RUN);
        *now += (size - 1) * interval;
        pgm_batcher_flushed(batcher, *now, *now + KERNEL_US + size / 2, RUN);
        *now = batcher->flushed_at;
    }
    return size;
}

TEST(only_a_program_that_outruns_the_kernel_is_batched)
{
    pgm_batcher batcher;
    uint64_t now = PGM_SECOND;
    pgm_batcher_init(&batcher);
    assert_int_equal(stream(&batcher, &now, 8, 1000), 1);
    assert_int_equal(stream(&batcher, &now, 0, 12), RUN);
    assert_int_equal(stream(&batcher, &now, 200, 1), 1);
}

TEST(a_batch_shrinks_when_the_program_slows)
{
    pgm_batcher batcher;
    uint64_t now = PGM_SECOND;
    pgm_batcher_init(&batcher);
    stream(&batcher, &now, 0, 12);
    assert_in_range(stream(&batcher, &now, 50, 12), 1, 2);
}

TEST(a_false_start_makes_the_next_one_harder)
{
    pgm_batcher batcher;
    uint64_t now = PGM_SECOND;
    pgm_batcher_init(&batcher);
    assert_int_equal(stream(&batcher, &now, 0, 5), 2);
    pgm_batcher_timed_out(&batcher);
    assert_int_equal(stream(&batcher, &now, 0, 10), 1);
    assert_int_equal(stream(&batcher, &now, 0, 20), RUN);
}

TEST(a_stream_with_pauses_is_batched_in_the_end)
{
    pgm_batcher batcher;
    uint64_t now = PGM_SECOND;
    pgm_batcher_init(&batcher);
    for (int false_start = 0; false_start < 5; false_start++)
        pgm_batcher_timed_out(&batcher);
    size_t size = 1;
    for (int burst = 0; burst < 20 && size == 1; burst++, now += PGM_MS)
        size = stream(&batcher, &now, 0, 100);
    assert_true(size > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_keeps_its_rate_and_never_asks_for_a_short_wait),
        cmocka_unit_test(idle_time_buys_only_a_short_burst),
        cmocka_unit_test(only_a_program_that_outruns_the_kernel_is_batched),
        cmocka_unit_test(a_batch_shrinks_when_the_program_slows),
        cmocka_unit_test(a_false_start_makes_the_next_one_harder),
        cmocka_unit_test(a_stream_with_pauses_is_batched_in_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
