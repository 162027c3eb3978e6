/* Unicast copies: spread out in time, with repairs only for those who need them. */
#include "support.h"

#define SUBSCRIBERS "--expect-all --options unicast=on --for r:options=from=10.1.0.1 --delay 5ms "
#define SHORT_QUEUE SUBSCRIBERS "--receivers 20 --messages 200 --bottleneck 20Mbit --queue 8KiB "

static double seconds_to_last_delivery(const run *done)
{
    uint64_t last = 0;
    for (uint64_t i = 0; i < done->plan->receivers; i++)
        last = MAX(last, done->receivers[i].last_time);
    return (double)(last - SIM_START) / SIM_SECOND;
}

/* The copies alone take 2.4 s, and the queue holds a quarter of a round. */
TEST(a_short_queue_does_not_stop_congestion_control)
{
    assert_at_most(seconds_to_last_delivery(simulate(SHORT_QUEUE "--options congestion=on")), 12);
    assert_at_most(seconds_to_last_delivery(simulate(SHORT_QUEUE "--options congestion=on --seal")),
                   12);
}

TEST(a_short_queue_costs_a_set_rate_little)
{
    static const char *const styles[] = { "poll", "blocking", "classic", "classic-blocking" };
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        const run *done = simulate(SHORT_QUEUE "--options rate=600kbit --for s:api=%s", styles[i]);
        assert_at_most(seconds_to_last_delivery(done), 7);
    }
}

typedef struct arrivals {
    uint32_t sqn;
    uint64_t first;
    uint64_t last;
} arrivals;

static bool time_copies(const sim_packet *packet, enum sim_stage stage,
                        G_GNUC_UNUSED sim_host *host, void *data)
{
    arrivals *seen = data;
    if (stage == SIM_ARRIVED && packet->pgm.type == PGM_ODATA && packet->pgm.sqn == seen->sqn) {
        seen->first = seen->first ? seen->first : packet->time;
        seen->last = packet->time;
    }
    return true;
}

static uint64_t time_of_a_round(run *prepared)
{
    arrivals seen = { .sqn = 40 };
    sim_add_filter(prepared->world, time_copies, &seen);
    complete(prepared);
    assert_at_least(seen.first, 1);
    return seen.last - seen.first;
}

#define LISTED                                                             \
    "--expect-all --receivers 6 --messages 60 --for r:options=unicast=on " \
    "--for s:options=to=10.1.0.2,10.1.0.3,10.1.0.4,10.1.0.5,10.1.0.6,10.1.0.7 "

TEST(a_set_rate_delays_no_copy_until_packets_are_lost)
{
    assert_exactly(time_of_a_round(prepare(LISTED "--options rate=1Mbit")), 0);
    run *lossy = prepare(LISTED "--options rate=1Mbit");
    sim_drop(lossy->world, lossy->receivers[0].host, PGM_ODATA, 5, 1);
    assert_between(time_of_a_round(lossy), 5 * SIM_MS, 11 * SIM_MS);
}

TEST(a_source_that_does_not_linger_still_sends_its_last_copies_and_its_end)
{
    run *lossy = prepare(LISTED "--options rate=1Mbit&linger=0&events=on");
    sim_drop(lossy->world, lossy->receivers[0].host, PGM_ODATA, 5, 1);
    complete(lossy);
    for (uint64_t i = 0; i < lossy->plan->receivers; i++)
        assert_exactly(count_events(&lossy->receivers[i], PGM_EVENT_SOURCE_ENDED), 1);
}

TEST(no_spm_tells_of_a_packet_whose_copies_are_still_to_come)
{
    run *prepared = prepare(LISTED "--options rate=100kbit&congestion=on&spm=20ms");
    assert_at_least(time_of_a_round(prepared), 50 * SIM_MS);
    assert_exactly(prepared->naks.packets, 0);
}

static bool count_answers(const sim_packet *packet, enum sim_stage stage,
                          G_GNUC_UNUSED sim_host *host, void *data)
{
    *(unsigned *)data +=
        stage == SIM_ARRIVED && (packet->pgm.type == PGM_RDATA || packet->pgm.type == PGM_NCF);
    return true;
}

TEST(only_the_receiver_that_asked_gets_the_confirmation_and_the_repair)
{
    unsigned answers = 0;
    run *prepared = prepare(LISTED "--options rate=10Mbit");
    sim_drop(prepared->world, prepared->receivers[2].host, PGM_ODATA, 5, 1);
    sim_add_filter(prepared->world, count_answers, &answers);
    complete(prepared);
    assert_exactly(answers, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(a_short_queue_does_not_stop_congestion_control),
        SIM_TEST(a_short_queue_costs_a_set_rate_little),
        SIM_TEST(a_set_rate_delays_no_copy_until_packets_are_lost),
        SIM_TEST(a_source_that_does_not_linger_still_sends_its_last_copies_and_its_end),
        SIM_TEST(no_spm_tells_of_a_packet_whose_copies_are_still_to_come),
        SIM_TEST(only_the_receiver_that_asked_gets_the_confirmation_and_the_repair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
