/* The statistics by which tools tell a fault from its look-alikes. */
#include "support.h"

static const node *only_receiver(const char *flags)
{
    return &simulate("--receivers 1 %s", flags)->receivers[0];
}

TEST(lost_messages_are_counted_exactly_where_packets_tell)
{
    static const char *const cases[] = { "--size 1400 --messages 2000 --at 500ms+300ms:r1:cut",
                                         "--size 20000 --messages 300 --loss 2%" };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const node *receiver =
            &simulate("--receivers 1 --options passive=on --hold 1s %s", cases[i])->receivers[0];
        assert_at_least(receiver->messages_lost, 50);
        assert_exactly(receiver->totals.messages_lost, receiver->messages_lost);
        assert_exactly(receiver->totals.packets_uncounted, 0);
        assert_exactly(event_of(receiver, PGM_EVENT_LOSS)->code, 1);
        assert_at_least(event_of(receiver, PGM_EVENT_LOSS)->messages, 1);
    }
}

TEST(elsewhere_the_count_is_a_lower_bound_and_says_so)
{
    static const char *const cases[] = { "--size 100 --messages 30000 --options bundle=on",
                                         "--size 0-30000 --messages 1000",
                                         "--size 0-30000 --messages 1000 --options order=arrival",
                                         "--size 3000 --interval 1ms-20ms --options fec=8+1" };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const node *receiver =
            &simulate("--receivers 1 --options passive=on --loss 5%% --burst 4 --hold 1s %s",
                      cases[i])
                 ->receivers[0];
        assert_between(receiver->totals.messages_lost, 5, receiver->messages_lost);
        assert_between(receiver->totals.packets_uncounted, 1, receiver->totals.packets_lost);
    }
}

TEST(a_full_window_is_laid_to_the_reader_only_if_it_is_slow)
{
    const node *slow =
        only_receiver("--messages 6000 --read-time 10ms --options window=64KiB&rate=100Mbit");
    assert_at_least(slow->stats.dropped_window_full, 1000);
    assert_at_least(slow->totals.unread_drops, 0.9 * (double)slow->stats.dropped_window_full);

    const node *waiting = only_receiver(
        "--messages 6000 --loss 1% --delay 20ms --options receive-window=64KiB&rate=100Mbit");
    assert_at_least(waiting->stats.dropped_window_full, 1000);
    assert_at_most(waiting->totals.unread_drops, 0.1 * (double)waiting->stats.dropped_window_full);
    assert_exactly(waiting->totals.unread_since_us, 0);
}

TEST(ncfs_for_others_do_not_pass_for_answers)
{
    const run *done =
        simulate("--receivers 3 --messages 3000 --loss 3%% --for r1:return-loss=100%%");
    const struct pgm_source_stats *walled = &done->receivers[0].totals;
    const struct pgm_source_stats *heard = &done->receivers[1].totals;
    assert_at_least(walled->ncfs_received, 50);
    assert_at_least(walled->naks_while_alive, 50);
    assert_at_most(walled->requests_confirmed, (double)walled->packets_requested / 50);
    assert_at_least(heard->requests_confirmed, (double)heard->packets_requested / 2);
}

TEST(waiting_for_flow_control_is_told_from_other_waits)
{
    const char *flags = "--receivers 1 --messages 2000 --options";
    const struct pgm_socket_stats *source =
        &simulate("%s flow=on&window=100 --read-time 5ms", flags)->sources[0].stats;
    assert_at_least(source->flow_limited_us, 5e6);
    assert_exactly(source->flow_limited_us, source->congested_us);
    source = &simulate("%s congestion=on --bottleneck 5Mbit", flags)->sources[0].stats;
    assert_at_least(source->congested_us, 1e6);
    assert_at_most(source->flow_limited_us, (double)source->congested_us / 4);
}

TEST(a_source_knows_how_much_each_receiver_misses)
{
    const run *done = simulate("--receivers 1 --messages 3000 --loss 10%%");
    const struct pgm_receiver_stats *receiver = (const void *)done->sources[0].receivers->data;
    assert_at_least(receiver->packets_due, 3000);
    assert_between((double)receiver->packets_missed / (double)receiver->packets_due, 0.08, 0.12);

    done = simulate("--receivers 1 --messages 3000 --read-time 3ms --options receive-window=64KiB");
    receiver = (const void *)done->sources[0].receivers->data;
    assert_at_least(receiver->repair_requests, 500);
    assert_at_most(receiver->packets_missed, 50);
}

/* The first receiver always asks before the others can. */
TEST(loss_that_all_share_names_no_crybaby)
{
    for (int seed = 1; seed <= 9; seed++) {
        const run *done =
            simulate("--receivers 3 --messages 3000 --shared-loss 12%% "
                     "--options nak-backoff=50ms --for r1:options=nak-backoff=100us --seed %d",
                     seed);
        assert_at_least(done->sources[0].stats.shared_losses, 1);
        assert_false(flags_of(&done->receivers[0]) & PGM_RECEIVER_CRYBABY);
    }
}

static bool count_witnesses(const sim_packet *packet, enum sim_stage stage,
                            G_GNUC_UNUSED sim_host *host, void *count)
{
    *(unsigned *)count += stage == SIM_SENT && packet->pgm.has & PGM_HAS_ECHO &&
                          packet->pgm.echo.flags & PGM_ECHO_WITNESS;
    return true;
}

TEST(few_of_many_witnesses_speak)
{
    for (int seed = 1; seed <= 4; seed++) {
        unsigned witnesses = 0;
        run *plan = prepare("--receivers 300 --messages 600 --shared-loss 20%% --seed %d "
                            "--options nak-backoff=5s --for r1:options=nak-backoff=100us",
                            seed);
        sim_add_filter(plan->world, count_witnesses, &witnesses);
        complete(plan);
        assert_between(witnesses, 1, 30);
    }
}

TEST(lesser_loss_elsewhere_does_not_excuse_a_crybaby)
{
    static const char *const cases[] = { "--loss 2% --for r1:loss=40%",
                                         "--for r2:loss=10% --for r1:loss=70%",
                                         "--shared-loss 2% --for r1:loss=40%" };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const run *done = simulate("--receivers 4 --messages 3000 %s", cases[i]);
        assert_exactly(done->sources[0].stats.shared_losses, 0);
        assert_has(flags_of(&done->receivers[0]), PGM_RECEIVER_CRYBABY);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(lost_messages_are_counted_exactly_where_packets_tell),
        SIM_TEST(elsewhere_the_count_is_a_lower_bound_and_says_so),
        SIM_TEST(a_full_window_is_laid_to_the_reader_only_if_it_is_slow),
        SIM_TEST(ncfs_for_others_do_not_pass_for_answers),
        SIM_TEST(a_source_knows_how_much_each_receiver_misses),
        SIM_TEST(loss_that_all_share_names_no_crybaby),
        SIM_TEST(few_of_many_witnesses_speak),
        SIM_TEST(lesser_loss_elsewhere_does_not_excuse_a_crybaby),
        SIM_TEST_OF_BOTH_CONTROLLERS(waiting_for_flow_control_is_told_from_other_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
