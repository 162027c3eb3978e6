/* What a source hears from a receiver that catches up, and receivers that choose their sources. */
#include "parties.h"

static uint32_t flags_at(const party *publisher)
{
    struct pgm_receiver_stats receiver;
    assert_int_equal(pgm_get_receivers(publisher->sock, &receiver, 1, sizeof receiver), 1);
    return receiver.flags & (PGM_RECEIVER_DONE | PGM_RECEIVER_INCOMPLETE);
}

TEST(one_that_caught_up_confirms_the_stream_once_its_program_has_it)
{
    static const char *const starts[] = { "join=oldest&flow=on", "join=500&flow=on" };
    for (unsigned seed = 0; seed < G_N_ELEMENTS(starts); seed++) {
        reseed(seed);
        party *publisher = start_publisher(new_party(), "flow=on&window=10");
        publish(publisher, 3000);
        party *late = new_party();
        late->time_per_batch = 200 * SIM_MS;
        await_position(start_subscriber(late, starts[seed]), 501);
        assert_int_equal(pgm_finish(publisher->sock), seed == 0);
        assert_exactly(late->end, 3001);
        assert_exactly(flags_at(publisher),
                       PGM_RECEIVER_DONE | (seed ? PGM_RECEIVER_INCOMPLETE : 0));
    }
}

TEST(one_whose_program_stalls_is_not_waited_for_without_end)
{
    party *publisher = start_publisher(new_party(), "flow=on&window=10");
    publish(publisher, 3000);
    party *late = new_party();
    late->time_per_batch = 1000 * SIM_SECOND;
    start_subscriber(late, "join=oldest&flow=on");
    const uint64_t began = sim_now(world);
    sim_run_for(world, SIM_SECOND);
    assert_false(pgm_finish(publisher->sock));
    assert_at_most(sim_now(world) - began, 60 * SIM_SECOND);
}

TEST(one_that_chooses_takes_a_source_from_its_own_first_message)
{
    party *publisher = start_publisher(new_party(), "window=10");
    publish(publisher, 100);
    close_party(publisher);
    party *early = start_subscriber(new_party(), "join=oldest&choose=on");
    sim_run_for(world, SIM_SECOND);
    publish(start_publisher(publisher, NULL), 100);
    party *late = start_subscriber(new_party(), "join=oldest&choose=on");
    await_position(late, 200);
    assert_story(early, "live 101-200");
    assert_story(late, "catching-up 101-200 live");
}

TEST(what_a_former_source_still_owes_is_then_a_loss_of_its_own)
{
    party *publisher = start_publisher(new_party(), "window=10&catch-up-rate=1Mbit");
    publish(publisher, 3000);
    party *late = start_subscriber(new_party(), "join=oldest&choose=on");
    await_position(late, 100);
    const pgm_tsi_t former = sim_tsi(publisher->sock);
    kill_party(publisher);
    publish(start_publisher(publisher, NULL), 100);
    await_position(late, 3100);
    assert_story_like(late, "catching-up 1-\\d+ lost:\\d+-3000 live 3001-3100");
    assert_memory_equal(&late->loss.tsi, &former, sizeof former);
}

TEST(one_that_chooses_takes_no_recorders_numbering)
{
    start_recorder(new_party(), "/recorder", "");
    party *publisher = start_publisher(new_party(), "!");
    publish(publisher, 100);
    close_party(publisher);
    party *reader = start_subscriber(new_party(), "join=oldest&choose=on");
    sim_run_for(world, SIM_SECOND);
    publish(start_publisher(publisher, NULL), 100);
    assert_story(reader, "101-200");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CATCH_UP_TEST(one_that_caught_up_confirms_the_stream_once_its_program_has_it),
        CATCH_UP_TEST(one_whose_program_stalls_is_not_waited_for_without_end),
        CATCH_UP_TEST(one_that_chooses_takes_a_source_from_its_own_first_message),
        CATCH_UP_TEST(what_a_former_source_still_owes_is_then_a_loss_of_its_own),
        CATCH_UP_TEST(one_that_chooses_takes_no_recorders_numbering),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
