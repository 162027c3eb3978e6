/* The simulator is the judge of all else, so: its links do what they say, it repeats itself, and
 * its checker objects to each kind of breach. */
#include "support.h"

enum { PROBES = 20000 };

typedef struct probe_result {
    unsigned arrived;
    unsigned runs_of_loss;
    unsigned overtaken;
    uint64_t last_arrival;
} probe_result;

/* Sends numbered 1000-byte datagrams over a link, one every 100 us. */
static probe_result probe(sim_link link)
{
    sim_world *world = new_world(7);
    sim_peer *from = sim_add_peer(world, AF_INET);
    sim_peer *to = sim_add_peer(world, AF_INET);
    probe_result result = { 0 };
    uint32_t bytes[(1000 - 28) / sizeof(uint32_t)] = { 0 };
    uint32_t next = 0;
    sim_peer_host(to)->in[0] = link;
    for (bytes[0] = 0; bytes[0] < PROBES; bytes[0]++) {
        sim_peer_send_bytes(from, NULL, bytes, sizeof bytes);
        sim_run_for(world, 100);
    }
    for (const sim_packet *packet; (packet = sim_peer_expect(to, SIM_ANY, SIM_SECOND));) {
        uint32_t number = 0;
        memcpy(&number, packet->bytes, sizeof number);
        result.arrived++;
        result.runs_of_loss += number > next;
        result.overtaken += number < next;
        result.last_arrival = packet->time - SIM_START;
        next = MAX(next, number + 1);
    }
    return result;
}

TEST(links_lose_what_they_are_told_to)
{
    probe_result result = probe((sim_link){ .loss = 0.1 });
    assert_between(PROBES - result.arrived, 1850, 2150);
    assert_between(result.runs_of_loss, 1650, 1950);
    result = probe((sim_link){ .loss = 0.1, .burst = 10 });
    assert_between(PROBES - result.arrived, 1500, 2500);
    assert_between((double)(PROBES - result.arrived) / result.runs_of_loss, 8, 12);
}

TEST(a_policer_drops_the_excess_and_delays_nothing)
{
    const probe_result result =
        probe((sim_link){ .policed_rate = 4000000, .policed_burst = 100000 });
    assert_between(result.arrived, 8095, 8105);
    assert_at_most(result.last_arrival, 2000 * SIM_MS);
}

static const figures *measure_tcp(const char *flags)
{
    return meter_whole(simulate("--receivers 2 --until 40s --interval 1s --size 1 --measure 10s "
                                "--bottleneck 10Mbit --delay 20ms %s",
                                flags)
                           ->meter);
}

TEST(cubic_fills_the_queue_and_bbr_does_not)
{
    const figures *cubic = measure_tcp("--for r1:tcp=cubic");
    assert_at_least(cubic->flows[1].goodput, 9.5 * MBIT);
    assert_between(cubic->queue_median, 140 * SIM_MS, 220 * SIM_MS);
    const figures *bbr = measure_tcp("--for r1:tcp=bbr");
    assert_at_least(bbr->flows[1].goodput, 9 * MBIT);
    assert_at_most(bbr->queue_median, 10 * SIM_MS);
}

/* Mathis's formula gives 2.5 Mbit/s. */
TEST(random_loss_slows_cubic_and_not_bbr)
{
    assert_between(measure_tcp("--for r1:tcp=cubic --loss 2%")->flows[1].goodput, 2 * MBIT,
                   3.5 * MBIT);
    assert_at_least(measure_tcp("--for r1:tcp=bbr --loss 2%")->flows[1].goodput, 8.5 * MBIT);
}

TEST(two_tcp_flows_of_a_kind_share_a_link)
{
    assert_between(measure_tcp("--tcp cubic --queue 64KiB --for r2:tcp-start=2s")->flows[1].share,
                   0.35, 0.65);
    assert_between(measure_tcp("--tcp bbr --queue 64KiB --for r2:tcp-start=2s")->flows[1].share,
                   0.35, 0.65);
}

TEST(links_delay_reorder_and_duplicate)
{
    const probe_result result = probe((sim_link){ .delay = 30 * SIM_MS, .jitter = SIM_MS });
    assert_exactly(result.arrived, PROBES);
    assert_exactly(result.overtaken, 0);
    assert_between(result.last_arrival, 2030 * SIM_MS, 2031 * SIM_MS);
    assert_between(probe((sim_link){ .reorder = 0.1, .reorder_delay = SIM_MS }).overtaken, 1600,
                   2000);
    assert_between(probe((sim_link){ .duplicate = 0.1 }).arrived, 21800, 22200);
}

TEST(a_bottleneck_queues_and_then_drops)
{
    const probe_result result = probe((sim_link){ .rate = 1000000, .queue = 100000 });
    assert_between(result.arrived, 2098, 2103);
    assert_between(result.last_arrival, 2098 * SIM_MS, 2103 * SIM_MS);
}

TEST(a_seed_repeats_itself_and_another_does_not)
{
    const char *flags = "--sources 3 --loss 5% --jitter 1ms --size 0-9000 --messages 100";
    const node first = simulate("%s --seed 5", flags)->receivers[3];
    const node *again = &simulate("%s --seed 5", flags)->receivers[3];
    assert_memory_equal(&again->totals, &first.totals, sizeof first.totals);
    assert_exactly(again->last_time, first.last_time);
    assert_int_not_equal(simulate("%s --seed 6", flags)->receivers[3].last_time, first.last_time);
}

static void assert_failure(sim_world *world, const char *words)
{
    const char *failure = sim_failure(world);
    if (!failure || !strstr(failure, words))
        fail_msg("expected \"%s\", but the verdict is: %s", words, failure ? failure : "none");
}

static bool ignore(void *data)
{
    (void)data;
    return false;
}

TEST(spinning_and_blocking_for_ever_are_noticed)
{
    sim_world *world = sim_new(1);
    pgm_sock_t *sock = must_open(sim_add_host(world), "", PGM_RECEIVER);
    struct pgm_message message;
    size_t count = 0;
    assert_exactly(pgm_recv_batch(sock, &message, 1, 0, &count), PGM_IO_STATUS_EOF);
    assert_failure(world, "blocks for ever");
    sim_free(world);

    world = sim_new(1);
    sock = must_open(sim_add_host(world), "", PGM_RECEIVER);
    sim_add_watch(world, sock, SIM_FD(ANY), ignore, NULL);
    send_text(must_open(sim_add_host(world), "", PGM_SENDER), "never read");
    sim_run_for(world, SIM_SECOND);
    assert_failure(world, "spins");
    sim_free(world);
}

TEST(stalls_and_missing_messages_are_noticed)
{
    run *test = prepare("--receivers 1 --messages 5 --patience 1s "
                        "--options nak-backoff=1min&linger=500ms");
    sim_drop(test->world, NULL, PGM_ODATA, 2, 1);
    sim_drop(test->world, NULL, PGM_RDATA, 2, SIM_ANY);
    run_to_end(test);
    assert_failure(test->world, "r1, packet 2 of stream 1: stalled");
    test = prepare("--receivers 2 --messages 5 --at 0:r2:cut --expect-all");
    run_to_end(test);
    assert_failure(test->world, "r2, packet 0 of stream 1: not delivered");
}

/* Plays a receiver of four one-packet messages: a digit delivers that packet, 'x' then a digit
 * reports it lost, '!' spoils the next delivery, and '.' announces the end. */
static void play(const char *script, enum pgm_order order, const char *verdict)
{
    sim_world *world = sim_new(1);
    const pgm_config config = { .order = order };
    ledger_book *book = ledger_book_new(world, "r1", &config);
    ledger_stream *stream = ledger_stream_new(world, 0, (pgm_tsi_t){ 0 });
    const uint8_t *contents[5] = { 0 };
    for (uint32_t sqn = 0; sqn < 4; sqn++) {
        contents[sqn] = ledger_offer(stream, 10, 0);
        ledger_sent(stream, &(pgm_packet){ .type = PGM_ODATA, .sqn = sqn });
    }
    for (const char *step = script; *step; step++) {
        const char mark = g_ascii_isdigit(*step) || *step == '.' ? 0 : *step++;
        const uint32_t sqn = (uint32_t)(*step - '0');
        const struct pgm_event event = { .type = mark ? PGM_EVENT_LOSS : PGM_EVENT_SOURCE_ENDED,
                                         .causes = PGM_LOSS_BUDGET,
                                         .sqn = sqn,
                                         .count = 1 };
        if (mark == 'x' || *step == '.')
            ledger_event(book, stream, &event);
        else
            ledger_delivered(book, stream, sqn, 0,
                             &(struct pgm_iovec){ (void *)contents[sqn + (mark == '!')], 10 }, 1);
    }
    if (verdict)
        assert_failure(world, verdict);
    else
        assert_null(sim_failure(world));
    ledger_book_free(book);
    ledger_stream_free(stream);
    sim_free(world);
}

TEST(the_ledger_objects_to_each_breach)
{
    play("0x123.", PGM_ORDER_SEQUENCE, NULL);
    play("302x1.", PGM_ORDER_ARRIVAL, NULL);
    play("011", PGM_ORDER_ARRIVAL, "delivered twice");
    play("02", PGM_ORDER_SEQUENCE, "neither delivered nor reported");
    play("10", PGM_ORDER_SEQUENCE, "out of order");
    play("0!1", PGM_ORDER_SEQUENCE, "wrong length or bytes");
    play("0x11", PGM_ORDER_ARRIVAL, "delivered after it was reported lost");
    play("01x1", PGM_ORDER_ARRIVAL, "reported lost after it was delivered");
    play("x0x0", PGM_ORDER_ARRIVAL, "reported lost twice");
    play("0123x4", PGM_ORDER_SEQUENCE, "never sent");
    play("01234", PGM_ORDER_SEQUENCE, "no message starts there");
    play("013.", PGM_ORDER_ARRIVAL, "when its source ended");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(links_lose_what_they_are_told_to),
        SIM_TEST(a_policer_drops_the_excess_and_delays_nothing),
        SIM_TEST(cubic_fills_the_queue_and_bbr_does_not),
        SIM_TEST(random_loss_slows_cubic_and_not_bbr),
        SIM_TEST(two_tcp_flows_of_a_kind_share_a_link),
        SIM_TEST(links_delay_reorder_and_duplicate),
        SIM_TEST(a_bottleneck_queues_and_then_drops),
        SIM_TEST(a_seed_repeats_itself_and_another_does_not),
        SIM_TEST(spinning_and_blocking_for_ever_are_noticed),
        SIM_TEST(stalls_and_missing_messages_are_noticed),
        SIM_TEST(the_ledger_objects_to_each_breach),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
