/* pgmrelay in virtual time. Each site is a group of its own, and each link between sites unicast.
 */
#include "relays.h"

#include "world/sealing.h"

#define HOME "epgm://239.192.0.1:7500"
#define AWAY "epgm://239.192.0.2:7500"
#define THIRD "epgm://239.192.0.3:7500"
#define LINK "epgm://239.192.0.9:7600"

/* The source's site, a long link, and another site. */
typedef struct two_sites {
    sim_world *world;
    sim_host *hosts[3]; /* of the relays, and of the source */
    simulated_relay *relays[2];
    numbered_feed feed;
    numbered_reader *readers[3];
    sim_host *reader_hosts[3];
    pgm_sock_t *source;
} two_sites;

typedef struct setting {
    const char *source;
    const char *link_out; /* options on the first relay's side of the link, and on the second's */
    const char *link_in;
    const char *site;
    size_t longest;
    bool has_labels;
    const char *letters; /* that the far site gets */
} setting;

static const setting settings[] = {
    { "rate=50Mbit", "to=10.1.0.2", "unicast=on", "", 1448, false, NULL },
    { "rate=50Mbit", "subscribers=4", "from=10.1.0.1&unicast=on", "", 30000, true, NULL },
    { "bundle=on&bundle-delay=3ms&send-timestamps=on", "to=10.1.0.2", "unicast=on", "", 100, true,
      NULL },
    { "bundle=on&bundle-delay=3ms", "to=10.1.0.2&topics=a,b", "unicast=on&topics=b,c", "fec=8+1",
      100, true, "b" },
    { "congestion=on", "to=10.1.0.2&KEY", "unicast=on&KEY", "bundle=on&KEY", 3000, false, NULL },
    { "rate=50Mbit&flow=on", "unicast=on&mtu=700", "from=10.1.0.1", "", 2000, true, NULL },
    { "bundle=on&bundle-delay=30ms", "to=10.1.0.2&mtu=600&rate=2Mbit", "unicast=on", "", 100, true,
      NULL },
};

static char *with(const char *endpoint, const char *options, const char *more)
{
    g_auto(GStrv) parts = g_strsplit(options, "KEY", -1);
    g_autofree char *joined = g_strjoinv(sim_key_option(), parts);
    return g_strdup_printf("%s?%s&%s", endpoint, joined, more);
}

static void build(two_sites *self, uint64_t seed, const setting *as)
{
    *self = (two_sites){ .world = new_relay_world(seed),
                         .feed = { as->longest, as->has_labels, as->has_labels,
                                   as->has_labels ? 3 : 0, 0 } };
    for (int i = 0; i < 3; i++)
        self->hosts[i] = sim_add_host(self->world);
    self->hosts[1]->in[0].delay = 20 * SIM_MS;
    g_autofree char *link_out = with(LINK, as->link_out, "");
    g_autofree char *link_in = with(LINK, as->link_in, "");
    g_autofree char *site = with(AWAY, as->site, "");
    g_autofree char *reading = with(AWAY, as->site, "events=on&flow=on");
    g_autofree char *sending = with(HOME, as->source, "");
    self->relays[0] = start_relay(self->hosts[0], HOME, link_out);
    self->relays[1] = start_relay(self->hosts[1], link_in, site);
    for (int i = 0; i < 3; i++) {
        self->reader_hosts[i] = sim_add_host(self->world);
        self->readers[i] = numbered_listen(&self->feed, self->reader_hosts[i], reading);
    }
    sim_run_for(self->world, 10 * SIM_MS);
    self->source = must_open(self->hosts[2], sending, PGM_SENDER);
}

static void lose_everywhere(two_sites *self, double share)
{
    for (int i = 0; i < 3; i++)
        self->hosts[i]->in[0].loss = self->reader_hosts[i]->in[0].loss = share;
}

static void send_for(two_sites *self, uint64_t time)
{
    const uint64_t interval = self->feed.longest > 5000  ? 20 * SIM_MS
                              : self->feed.longest > 500 ? 4 * SIM_MS
                                                         : SIM_MS;
    numbered_run(&self->feed, self->world, self->source, (unsigned)(time / interval), interval);
}

static void expect_one_whole_stream(two_sites *self, const char *letters)
{
    const pgm_tsi_t tsi = sim_tsi(self->source);
    if (!pgm_finish(self->source))
        fail_msg("%s", pgm_last_error());
    sim_run_for(self->world, 8 * SIM_SECOND);
    for (int i = 0; i < 3; i++) {
        const numbered_reader *reader = self->readers[i];
        assert_exactly(reader->events[PGM_EVENT_LOSS], 0);
        numbered_check(reader, letters);
        assert_exactly(reader->events[PGM_EVENT_SOURCE_STARTED], 1);
        assert_exactly(reader->events[PGM_EVENT_SOURCE_GONE], 0);
        assert_exactly(reader->events[PGM_EVENT_SOURCE_ENDED], 1);
        assert_memory_equal(&reader->source, &tsi, sizeof tsi);
    }
}

TEST(a_stream_crosses_two_relays_whole_and_leaves_no_socket_behind)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        two_sites self;
        unsigned sockets;
        build(&self, i, &settings[i]);
        lose_everywhere(&self, 0.03);
        send_for(&self, SIM_SECOND);
        expect_one_whole_stream(&self, settings[i].letters);
        relay_counters(self.relays[0], &sockets);
        assert_exactly(sockets, 1);
    }
}

TEST(a_sites_losses_are_repaired_at_its_relay_and_full_packets_stay_whole)
{
    two_sites self;
    unsigned sockets;
    struct pgm_socket_stats origin;
    build(&self, 1, &settings[0]);
    self.reader_hosts[0]->in[0].loss = 0.2;
    send_for(&self, SIM_SECOND);
    sim_run_for(self.world, SIM_SECOND);
    pgm_get_stats(self.source, &origin, sizeof origin);
    const struct pgm_socket_stats far = relay_counters(self.relays[1], &sockets);
    assert_exactly(origin.naks_received + relay_counters(self.relays[0], &sockets).naks_received,
                   0);
    assert_at_least(far.repairs_sent, 30);
    assert_exactly(far.data_packets_sent, origin.data_packets_sent);
    numbered_check(self.readers[0], NULL);
}

/* A bundle that is too large for an output is taken apart, here across the refusals of a rate. */
TEST(bundles_pass_whole_where_they_fit_and_keep_their_times_either_way)
{
    enum { MESSAGES = 300 };
    for (int fits = 0; fits < 2; fits++) {
        sim_world *world = new_relay_world(1);
        numbered_feed feed = { 100, true, true, 3, 0 };
        uint64_t sent_us[MESSAGES];
        uint64_t offset_ns = 0;
        unsigned sockets;
        const simulated_relay *relay =
            start_relay(sim_add_host(world), HOME, fits ? AWAY : AWAY "?mtu=500&rate=200kbit");
        const numbered_reader *reader = numbered_listen(&feed, sim_add_host(world), AWAY);
        pgm_sock_t *timer = must_open(sim_add_host(world), AWAY "?timeout=1s", PGM_RECEIVER);
        pgm_sock_t *source = must_open(
            sim_add_host(world), HOME "?bundle=on&bundle-delay=1s&send-timestamps=on", PGM_SENDER);
        for (int i = 0; i < MESSAGES; i++) {
            sent_us[i] = sim_now(world);
            numbered_run(&feed, world, source, 1, 100);
        }
        sim_run_for(world, 5 * SIM_SECOND);
        numbered_check(reader, NULL);
        for (int i = 0; i < MESSAGES; i++) {
            struct pgm_message message;
            struct pgm_message_info info;
            size_t count;
            assert_int_equal(pgm_recv_batch(timer, &message, 1, 0, &count), PGM_IO_STATUS_NORMAL);
            assert_true(pgm_get_message_info(&message, &info, sizeof info));
            offset_ns = i == 0 ? info.sent_ns - 1000 * sent_us[0] : offset_ns;
            assert_int_equal(info.sent_ns, offset_ns + 1000 * sent_us[i]);
        }
        struct pgm_socket_stats origin;
        pgm_get_stats(source, &origin, sizeof origin);
        const struct pgm_socket_stats relayed = relay_counters(relay, &sockets);
        assert_exactly(relayed.messages_sent, MESSAGES);
        assert_exactly(relayed.data_packets_sent == origin.data_packets_sent, fits);
    }
}

TEST(relays_that_are_killed_and_started_again_cost_nothing_but_time)
{
    const char *wanted = g_getenv("PGMSIM_RESTART_RUNS");
    const size_t runs = wanted ? strtoul(wanted, NULL, 10) : 2 * G_N_ELEMENTS(settings);
    const char *first = g_getenv("PGMSIM_FIRST_SEED");
    for (size_t seed = first ? strtoul(first, NULL, 10) : 0; seed < runs; seed++) {
        const setting *as = &settings[seed % G_N_ELEMENTS(settings)];
        uint64_t random = seed;
        if (wanted)
            print_error("seed %zu\n", seed);
        two_sites self;
        build(&self, seed, as);
        lose_everywhere(&self, 0.02);
        send_for(&self, SIM_SECOND);
        for (int kill = 0; kill < 3; kill++) {
            simulated_relay *victim = self.relays[sim_random(&random) % 2];
            kill_relay(victim);
            if (strstr(as->source, "congestion"))
                sim_run_for(self.world, sim_random(&random) % SIM_SECOND);
            else
                send_for(&self, sim_random(&random) % SIM_SECOND);
            restart_relay(victim);
            send_for(&self, 3500 * SIM_MS + sim_random(&random) % SIM_SECOND);
        }
        expect_one_whole_stream(&self, as->letters);
    }
}

TEST(what_left_the_window_during_a_restart_is_one_exact_loss)
{
    two_sites self;
    build(&self, 1, &(setting){ "window=600", "to=10.1.0.2", "unicast=on", "", 1000, true, NULL });
    send_for(&self, SIM_SECOND);
    kill_relay(self.relays[0]);
    send_for(&self, 4 * SIM_SECOND);
    sim_run_for(self.world, 100 * SIM_MS);
    restart_relay(self.relays[0]);
    sim_run_for(self.world, 5 * SIM_SECOND);
    send_for(&self, SIM_SECOND);
    sim_run_for(self.world, SIM_SECOND);
    numbered_check(self.readers[0], NULL);
    assert_exactly(self.readers[0]->events[PGM_EVENT_LOSS], 1);
    assert_exactly(self.readers[0]->lost, 400);
    assert_exactly(self.readers[0]->inexact_reports, 0);
}

TEST(a_loss_before_a_relay_reaches_the_far_end_with_its_size_and_cause)
{
    for (size_t i = 0; i < 2; i++) {
        two_sites self;
        build(&self, i,
              &(setting){ "", "to=10.1.0.2", "unicast=on&passive=on", "", 1000, i, NULL });
        send_for(&self, 500 * SIM_MS);
        for (int sqn = 150; sqn < 157; sqn++)
            sim_drop(self.world, self.hosts[1], PGM_ODATA, sqn, 1);
        send_for(&self, 500 * SIM_MS);
        sim_run_for(self.world, SIM_SECOND);
        const numbered_reader *reader = self.readers[0];
        assert_exactly(reader->loss.causes, PGM_LOSS_DECLARED | PGM_LOSS_PASSIVE);
        assert_exactly(reader->inexact_reports, 0);
        assert_exactly(reader->lost, 7);
        assert_exactly(reader->delivered + 7, self.feed.sent);
    }
}

TEST(an_abort_a_silence_and_a_death_each_reach_the_far_end)
{
    two_sites self;
    build(&self, 1, &settings[0]);
    send_for(&self, 100 * SIM_MS);
    sim_run_for(self.world, 100 * SIM_MS);
    assert_true(pgm_abort(self.source, 42));
    sim_run_for(self.world, SIM_SECOND);
    assert_exactly(self.readers[0]->last_event.type, PGM_EVENT_SOURCE_ABORTED);
    assert_exactly(self.readers[0]->last_event.code, 42);

    build(&self, 2, &settings[0]);
    send_for(&self, 100 * SIM_MS);
    self.hosts[2]->out[0].is_cut = true;
    sim_run_for(self.world, 20 * SIM_SECOND);
    assert_exactly(self.readers[0]->last_event.type, PGM_EVENT_SOURCE_SILENT);
    self.hosts[2]->out[0].is_cut = false;
    sim_run_for(self.world, 3 * SIM_SECOND);
    assert_exactly(self.readers[0]->last_event.type, PGM_EVENT_SOURCE_RESUMED);
    sim_crash(self.world, self.source);
    sim_run_for(self.world, 302 * SIM_SECOND);
    assert_exactly(self.readers[0]->last_event.type, PGM_EVENT_SOURCE_GONE);
    assert_exactly(self.readers[0]->events[PGM_EVENT_SOURCE_ABORTED], 0);
}

TEST(flow_control_and_its_verdict_reach_back_to_the_source)
{
    for (int is_lost = 0; is_lost < 2; is_lost++) {
        sim_world *world = new_relay_world(1);
        numbered_feed feed = { 1000, false, false, 0, 0 };
        start_relay(sim_add_host(world), HOME "?window=200", AWAY "?window=200");
        numbered_reader *reader =
            numbered_listen(&feed, sim_add_host(world), AWAY "?flow=on&window=200");
        pgm_sock_t *source = must_open(sim_add_host(world),
                                       HOME "?flow=on&window=200&nonblock=on&evict=2s", PGM_SENDER);
        numbered_run(&feed, world, source, 100, SIM_MS);
        sim_pause_watch(reader->watch, sim_now(world) + (is_lost ? 100 : 6) * SIM_SECOND);
        for (int step = 0; step < 5000; step++, sim_run_for(world, SIM_MS))
            numbered_send(&feed, source);
        assert_at_most(feed.sent, 1000);
        numbered_run(&feed, world, source, 1000, SIM_MS);
        assert_exactly(pgm_finish(source), !is_lost);
        assert_exactly(reader->delivered == feed.sent, !is_lost);
    }
}

TEST(a_source_counts_a_relay_only_once_its_audience_is_there)
{
    sim_world *world = new_relay_world(1);
    numbered_feed feed = { 1000, false, false, 0, 0 };
    start_relay(sim_add_host(world), HOME, AWAY "?audience=2");
    pgm_sock_t *source = must_open(sim_add_host(world), HOME "?flow=on", PGM_SENDER);
    for (unsigned readers = 1; readers <= 2; readers++) {
        struct pgm_receiver_stats relay = { 0 };
        numbered_listen(&feed, sim_add_host(world), AWAY "?flow=on");
        sim_run_for(world, 2 * SIM_SECOND);
        pgm_get_receivers(source, &relay, 1, sizeof relay);
        assert_exactly(relay.flags & PGM_RECEIVER_FLOW, readers == 2 ? PGM_RECEIVER_FLOW : 0);
    }
}

TEST(a_slow_output_loses_alone_and_says_exactly_what)
{
    sim_world *world = new_relay_world(1);
    numbered_feed feed = { 200000, false, true, 0, 0 };
    sim_host *host = sim_add_host(world);
    simulated_relay *relay = start_relay(host, HOME, AWAY "?rate=20Mbit " THIRD);
    sim_host *far[] = { sim_add_host(world), sim_add_host(world) };
    numbered_reader *slow = numbered_listen(&feed, far[0], AWAY);
    numbered_reader *fast = numbered_listen(&feed, far[1], THIRD);
    far[0]->in[0].loss = far[1]->in[0].loss = 0.001;
    pgm_sock_t *source = must_open(sim_add_host(world), HOME "?rate=2Gbit", PGM_SENDER);
    numbered_run(&feed, world, source, 760, SIM_MS);
    sim_run_for(world, 100 * SIM_MS);
    assert_exactly(fast->delivered, feed.sent);
    sim_run_for(world, 32 * SIM_SECOND);
    numbered_check(slow, NULL);
    assert_exactly(slow->loss.causes, PGM_LOSS_DECLARED | PGM_LOSS_OVERFLOW);
    assert_exactly(slow->inexact_reports, 0);
    assert_true(relay_said(relay, "too slow"));
}

/* A libpgm program with a fixed port has the same TSI each time that it runs. */
TEST(a_source_that_restarts_under_its_tsi_loses_nothing_that_waits_for_a_slow_output)
{
    for (int crashes = 0; crashes < 2; crashes++) {
        sim_world *world = new_relay_world(1);
        numbered_feed feed = { 1000, false, false, 0, 0 };
        unsigned sockets;
        const simulated_relay *relay =
            start_relay(sim_add_host(world), HOME, AWAY "?rate=200kbit " THIRD);
        const numbered_reader *slow =
            numbered_listen(&feed, sim_add_host(world), AWAY "?events=on");
        const numbered_reader *fast = numbered_listen(&feed, sim_add_host(world), THIRD);
        sim_host *host = sim_add_host(world);
        for (int run = 0; run < 3; run++) {
            pgm_sock_t *source = sim_open_classic(host, "service=on", PGM_SENDER, AF_INET, 1234);
            numbered_run(&feed, world, source, 300, 5 * SIM_MS);
            if (crashes && run < 2)
                sim_crash(world, source);
            pgm_close(source, true);
        }
        sim_run_for(world, 2 * SIM_SECOND);
        assert_exactly(fast->delivered, feed.sent);
        sim_run_for(world, 30 * SIM_SECOND);
        assert_exactly(slow->delivered, feed.sent);
        assert_exactly(slow->events[PGM_EVENT_SOURCE_ENDED], crashes ? 1 : 3);
        assert_exactly(slow->events[PGM_EVENT_SOURCE_GONE], crashes ? 2 : 0);
        relay_counters(relay, &sockets);
        assert_exactly(sockets, 1);
    }
}

/* The reader fails the test for a message that comes out of order. */
TEST(the_runs_of_a_durable_source_stay_in_order_on_a_slow_output)
{
    for (int crashes = 0; crashes < 2; crashes++) {
        sim_world *world = new_relay_world(1);
        numbered_feed feed = { 1000, false, true, 7, 0 };
        start_relay(sim_add_host(world), HOME, LINK "?rate=600kbit " THIRD);
        start_relay(sim_add_host(world), LINK, AWAY "?rate=200kbit");
        const numbered_reader *slow = numbered_listen(&feed, sim_add_host(world), AWAY);
        const numbered_reader *fast = numbered_listen(&feed, sim_add_host(world), THIRD);
        sim_host *host = sim_add_host(world);
        for (int run = 0; run < 3; run++) {
            pgm_sock_t *source = must_open(host, HOME, PGM_SENDER);
            numbered_run(&feed, world, source, 300, 2 * SIM_MS);
            if (crashes && run < 2)
                sim_crash(world, source);
            pgm_close(source, true);
        }
        sim_run_for(world, SIM_SECOND);
        assert_exactly(fast->delivered, feed.sent);
        sim_run_for(world, 30 * SIM_SECOND);
        assert_exactly(slow->delivered, feed.sent);
    }
}

TEST(a_loop_is_found_and_stopped)
{
    const char *loops[][4] = {
        { HOME, AWAY, AWAY, HOME },
        { HOME, LINK "?to=10.1.0.2", LINK "?unicast=on", HOME },
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(loops); i++) {
        sim_world *world = new_relay_world(i);
        numbered_feed feed = { 3000, true, true, 0, 0 };
        unsigned sockets;
        start_relay(sim_add_host(world), loops[i / 2][0], loops[i / 2][1]);
        simulated_relay *back = start_relay(sim_add_host(world), loops[i / 2][2], loops[i / 2][3]);
        numbered_reader *reader = numbered_listen(&feed, sim_add_host(world), HOME "?events=on");
        pgm_sock_t *source = must_open(sim_add_host(world), HOME, PGM_SENDER);
        sim_run_for(world, i % 2 ? 5 * SIM_SECOND : 0);
        numbered_run(&feed, world, source, 300, 5 * SIM_MS);
        assert_true(relay_said(back, "loop"));
        assert_exactly(relay_counters(back, &sockets).data_packets_sent, 0);
        assert_exactly(totals_of(reader->sock).duplicates, 0);
        numbered_check(reader, NULL);
    }
}

TEST(a_loop_of_unicast_ends_where_it_began)
{
    for (int is_sealed = 0; is_sealed < 2; is_sealed++) {
        sim_world *world = new_relay_world(1);
        numbered_feed feed = { 3000, false, false, 0, 0 };
        unsigned sockets;
        g_autofree char *from = with(HOME, is_sealed ? "KEY" : "", "unicast=on");
        g_autofree char *back = with(HOME, is_sealed ? "KEY" : "", "to=10.1.0.1&mtu=600");
        g_autofree char *forth = with(HOME, is_sealed ? "KEY" : "", "to=10.1.0.1");
        simulated_relay *first =
            start_relay(sim_add_host(world), from, LINK "?to=10.1.0.2 " AWAY "?mtu=900");
        start_relay(sim_add_host(world), LINK "?unicast=on", back);
        numbered_reader *reader = numbered_listen(&feed, sim_add_host(world), AWAY "?events=on");
        pgm_sock_t *source = must_open(sim_add_host(world), forth, PGM_SENDER);
        numbered_run(&feed, world, source, 300, 5 * SIM_MS);
        assert_true(pgm_finish(source));
        assert_at_least(relay_counters(first, &sockets).dropped_looped, 5);
        sim_run_for(world, 40 * SIM_SECOND);
        assert_true(is_sealed || relay_said(first, "loop"));
        numbered_check(reader, NULL);
        assert_exactly(reader->events[PGM_EVENT_SOURCE_STARTED], 1);
        relay_counters(first, &sockets);
        assert_exactly(sockets, 1);
    }
}

TEST(many_streams_share_one_port_for_subscribers_and_a_late_relay_says_that_it_is)
{
    sim_world *world = new_relay_world(1);
    sim_host *host = sim_add_host(world);
    pgm_sock_t *sources[4];
    pgm_sock_t *receiver = must_open(
        sim_add_host(world), LINK "?from=10.1.0.1&unicast=on&events=on&timeout=9s", PGM_RECEIVER);
    for (int i = 0; i < 4; i++) {
        sources[i] = must_open(sim_add_host(world), HOME, PGM_SENDER);
        send_text(sources[i], "first");
        sim_run_for(world, SIM_SECOND);
        if (i == 0)
            start_relay(host, HOME, LINK "?subscribers=2");
        const struct pgm_event started = next_event(receiver);
        const pgm_tsi_t tsi = sim_tsi(sources[i]);
        assert_exactly(started.type, PGM_EVENT_SOURCE_STARTED);
        assert_exactly(started.code, i > 0);
        assert_memory_equal(&started.tsi, &tsi, sizeof tsi);
        if (i > 0)
            expect_text(receiver, "first");
    }
    for (int i = 0; i < 4; i++) {
        send_text(sources[i], "second");
        expect_text(receiver, "second");
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        RELAY_TEST(a_stream_crosses_two_relays_whole_and_leaves_no_socket_behind),
        RELAY_TEST(a_sites_losses_are_repaired_at_its_relay_and_full_packets_stay_whole),
        RELAY_TEST(bundles_pass_whole_where_they_fit_and_keep_their_times_either_way),
        RELAY_TEST(relays_that_are_killed_and_started_again_cost_nothing_but_time),
        RELAY_TEST(what_left_the_window_during_a_restart_is_one_exact_loss),
        RELAY_TEST(a_loss_before_a_relay_reaches_the_far_end_with_its_size_and_cause),
        RELAY_TEST(an_abort_a_silence_and_a_death_each_reach_the_far_end),
        RELAY_TEST(flow_control_and_its_verdict_reach_back_to_the_source),
        RELAY_TEST(a_source_counts_a_relay_only_once_its_audience_is_there),
        RELAY_TEST(a_slow_output_loses_alone_and_says_exactly_what),
        RELAY_TEST(a_source_that_restarts_under_its_tsi_loses_nothing_that_waits_for_a_slow_output),
        RELAY_TEST(the_runs_of_a_durable_source_stay_in_order_on_a_slow_output),
        RELAY_TEST(a_loop_is_found_and_stopped),
        RELAY_TEST(a_loop_of_unicast_ends_where_it_began),
        RELAY_TEST(many_streams_share_one_port_for_subscribers_and_a_late_relay_says_that_it_is),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
