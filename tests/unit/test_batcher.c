/* The batcher and the spinner, against models of a program and a kernel. */
#include "engine/batcher.h"
#include "engine/spinner.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

enum { RUN = 46, LONGEST_US = 500, NS = 1000, CALL_NS = 4000, PACKET_NS = 3000 };

/* Times are nanoseconds. */
typedef struct model {
    pgm_batcher batcher;
    uint64_t now;
    uint64_t due[RUN];
    size_t held;
    unsigned calls;
    unsigned timeouts;
    unsigned delayed; /* messages that took longer than two lone ones */
    uint64_t last_delay;
} model;

static model new_model(void)
{
    model self = { .now = PGM_SECOND * NS };
    pgm_batcher_init(&self.batcher);
    return self;
}

static void flush(model *self)
{
    const uint64_t started = self->now;
    self->now += CALL_NS + PACKET_NS * self->held;
    pgm_batcher_flushed(&self->batcher, started / NS, self->now / NS, self->held);
    for (size_t i = 0; i < self->held; i++) {
        self->last_delay = self->now - self->due[i];
        self->delayed += self->last_delay > 2ULL * (CALL_NS + PACKET_NS);
    }
    self->held = 0;
    self->calls++;
}

static void wait_until(model *self, uint64_t time)
{
    const uint64_t deadline = pgm_batcher_deadline(&self->batcher, LONGEST_US) * NS;
    if (self->held > 0 && deadline < time) {
        self->now = pgm_max(self->now, deadline);
        pgm_batcher_end(&self->batcher);
        self->timeouts++;
        flush(self);
    }
    self->now = pgm_max(self->now, time);
}

static void offer(model *self, uint64_t due)
{
    wait_until(self, due);
    const bool is_blind = pgm_batcher_pass(&self->batcher);
    if (!is_blind)
        pgm_batcher_look(&self->batcher, self->now / NS);
    if (self->held == 0)
        pgm_batcher_begin(&self->batcher, self->now / NS);
    self->due[self->held++] = due;
    if (self->held == RUN || !(is_blind || pgm_batcher_holds(&self->batcher, self->now / NS)))
        flush(self);
    self->now += 100;
}

static void feed(model *self, uint64_t start, uint64_t interval, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        offer(self, start + i * interval);
}

/* Each message takes the program `work`, whatever the kernel does. */
static void flat_out(model *self, uint64_t work, unsigned count)
{
    while (count-- > 0)
        offer(self, self->now + work);
}

TEST(a_feed_that_the_kernel_keeps_up_with_is_not_held)
{
    for (uint64_t interval = 9000; interval < 200000; interval += interval / 8) {
        model self = new_model();
        feed(&self, self.now, interval, 20000);
        assert_in_range(self.delayed, 0, 20000 / 100);
    }
}

TEST(a_program_that_outruns_the_kernel_fills_runs)
{
    for (uint64_t work = 0; work <= 2500; work += 250) {
        model self = new_model();
        flat_out(&self, work, 1000 * RUN);
        assert_in_range(self.calls, 1000, 1050);
        assert_int_equal(self.timeouts, 0);
    }
}

TEST(a_feed_catches_up_in_batches_and_is_then_not_held)
{
    model self = new_model();
    const uint64_t start = self.now;
    self.now += 10 * PGM_MS * NS;
    feed(&self, start, 10000, 1600);
    assert_in_range(self.last_delay, 0, 10000);
    assert_in_range(self.calls, 1, 400);
    self.delayed = 0;
    feed(&self, start + 1600ULL * 10000, 10000, 10000);
    assert_in_range(self.delayed, 0, 10000 / 100);
}

TEST(a_feed_that_is_a_little_too_fast_for_lone_sends_gets_small_batches)
{
    model self = new_model();
    const uint64_t start = self.now;
    feed(&self, start, 6000, 20000);
    assert_in_range(self.now - start, 0, 20000ULL * 6000 + 200000);
    assert_in_range(self.calls, 20000 / 8, 20000);
}

TEST(the_end_of_a_burst_waits_no_longer_than_the_kernel_was_busy)
{
    for (unsigned count = 1; count < 400; count++) {
        model self = new_model();
        const uint64_t start = self.now;
        feed(&self, start, 0, count);
        wait_until(&self, start + PGM_SECOND * NS);
        assert_int_equal(self.held, 0);
        assert_in_range(self.last_delay, 0, 2ULL * count * (CALL_NS + PACKET_NS));
    }
}

TEST(short_bursts_soon_cease_to_wait_for_a_timer)
{
    model self = new_model();
    for (int burst = 0; burst < 200; burst++)
        feed(&self, self.now + PGM_MS * NS, 0, 12);
    assert_in_range(self.timeouts, 1, 200 / 5);
}

TEST(a_stream_is_batched_again_after_false_starts)
{
    model self = new_model();
    for (int burst = 0; burst < 200; burst++)
        feed(&self, self.now + PGM_MS * NS, 0, 12);
    self.calls = 0;
    flat_out(&self, 0, 100 * RUN);
    assert_in_range(self.calls, 100, 180);
}

/* Returns the time spent spinning, and counts the sleeps. */
static uint64_t receive(pgm_spinner *spinner, uint64_t gap, unsigned count, unsigned *sleeps)
{
    uint64_t spun = 0;
    for (*sleeps = 0; count-- > 0;) {
        const uint64_t allowance = pgm_spinner_allowance(spinner);
        spun += pgm_min(gap, allowance);
        *sleeps += gap > allowance;
        pgm_spinner_note(spinner, gap, gap > allowance);
    }
    return spun;
}

TEST(a_receiver_spins_for_a_dense_stream_and_hardly_for_a_sparse_one)
{
    pgm_spinner spinner = { 0 };
    unsigned sleeps = 0;
    receive(&spinner, 10, 1000, &sleeps);
    assert_in_range(sleeps, 1, 25);
    assert_in_range(receive(&spinner, 60, 1000, &sleeps), 0, 1000 + 2 * PGM_LONGEST_SPIN_US);
    assert_in_range(receive(&spinner, PGM_MS, 1000, &sleeps), 0, PGM_LONGEST_SPIN_US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_feed_that_the_kernel_keeps_up_with_is_not_held),
        cmocka_unit_test(a_program_that_outruns_the_kernel_fills_runs),
        cmocka_unit_test(a_feed_catches_up_in_batches_and_is_then_not_held),
        cmocka_unit_test(a_feed_that_is_a_little_too_fast_for_lone_sends_gets_small_batches),
        cmocka_unit_test(the_end_of_a_burst_waits_no_longer_than_the_kernel_was_busy),
        cmocka_unit_test(short_bursts_soon_cease_to_wait_for_a_timer),
        cmocka_unit_test(a_stream_is_batched_again_after_false_starts),
        cmocka_unit_test(a_receiver_spins_for_a_dense_stream_and_hardly_for_a_sparse_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
