/* Invents scenarios. Half are kind: nothing in them excuses a loss, so they expect everything. */
#include "scenario/dice.h"

static void add_workload(dice *self)
{
    static const struct {
        const char *size;
        unsigned messages;
    } loads[] = {
        { "0", 600 },         { "0-64", 3000 },    { "12-50", 3000 }, { "1400", 800 },
        { "1380-1480", 600 }, { "0-1500", 1500 },  { "0-5000", 800 }, { "2000-20000", 150 },
        { "0-64KiB", 150 },   { "0-1000000", 20 },
    };
    if (self->sources == 1 && self->receivers <= 2 && one_in(self, 12)) {
        choose(self, "--messages 1 --size ", "16MiB 4MiB-16MiB");
    } else {
        const unsigned load = below(self, G_N_ELEMENTS(loads));
        const unsigned most = loads[load].messages * 4 / (3 + self->sources * self->receivers);
        const unsigned messages = one_in(self, 8) ? below(self, 4) : 1 + below(self, most + 1);
        g_string_append_printf(self->line, " --messages %u --size %s", messages, loads[load].size);
    }
    maybe(self, 3, "--interval ", "10us 0-200us 1ms 0-10ms");
    choose(self, "--options max-message=16MiB --options rate=",
           self->is_kind ? "10Mbit 100Mbit 1Gbit" : "2Mbit 10Mbit 100Mbit 1Gbit unlimited");
}

static void add_programs(dice *self)
{
    const char *styles =
        self->has_classic ? "poll blocking classic classic-blocking" : "poll blocking";
    choose(self, "--api ", styles);
    maybe(self, 2, "--for s1:api=", styles);
    maybe_for_receivers(self, 2, "api=", styles);
    maybe_for_receivers(self, 5, "read-time=", "5us 100us 1ms");
    maybe_for_receivers(self, 5, "start=", "11ms 30ms 200ms");
    maybe(self, 2, "--options events=", "on");
    if (one_in(self, 4))
        g_string_append(self->line, " --for r:options=service=off");
    maybe(self, 8, "--early-wake ", "30%");
    maybe(self, 8, "--no-buffer ", "1% 20%");
    maybe(self, 6, "--options send-buffer=32KiB --card ", "20Mbit 500Mbit");
}

static void add_network(dice *self)
{
    if (!one_in(self, 5))
        choose(self, "--loss ", self->is_kind ? "0.5% 2% 5% 10%" : "1% 5% 20% 40%");
    maybe(self, 3, "--shared-loss ", "1% 5%");
    maybe(self, 3, "--return-loss ", self->is_kind ? "5% 10%" : "10% 60%");
    maybe(self, 4, "--burst ", self->is_kind ? "2 3" : "3 30");
    maybe(self, 2, "--delay ", "10us 1ms 20ms");
    maybe_for_receivers(self, 6, "delay=", "5ms 60ms");
    maybe(self, 4, "--jitter ", "50us 2ms");
    maybe(self, 4, "--reorder ", "2% 30%");
    maybe(self, 4, "--duplicate ", "2% 30%");
    maybe(self, 8, "--corrupt ", "2%");
    maybe(self, 8, "--ipv6", " ");
    if (!self->has_classic)
        maybe(self, 8, "--raw", " ");
    if (self->is_kind)
        return;
    maybe(self, 6, "--queue 32KiB --bottleneck ", "5Mbit 50Mbit");
    maybe_for_receivers(self, 6, "bandwidth=", "5Mbit 50Mbit");
    maybe_for_receivers(self, 6, "buffer=", "16KiB 208KiB");
}

static void add_policies(dice *self)
{
    maybe(self, 3, "--options first-sqn=", "4294967295 4294967200 4294966000 2147483600 12345");
    maybe(self, 4, "--options bundle=", "on");
    maybe(self, 4, "--options batch=", "on off");
    maybe(self, 8, "--options burst=", "1 5");
    maybe(self, 3, "--options fec=", "2 4+1 8 16 16+4 64+2 128");
    maybe(self, 8, "--options mtu=", "576 1280");
    maybe(self, 8, "--options repair-rate=", "5Mbit 50Mbit");
    maybe(self, 10, "--options history=", "on");
    maybe(self, 12, "--options total-rate=", "20Mbit");
    maybe(self, 12, "--options holdoff=", "100us 20ms");
    maybe(self, 12, "--options bundle-size=", "100 500");
    maybe_for_receivers(self, 4, "options=order=", "arrival");
    maybe_for_receivers(self, 4, "options=join=", "live oldest");
    if (one_in(self, 5)) {
        choose(self, "--options congestion=", "on on floor");
        if (g_str_has_suffix(self->line->str, "floor"))
            g_string_append(self->line, " --options min-rate=1Mbit");
    } else if (one_in(self, 8)) {
        g_string_append(self->line, " --options flow=on");
    } else if (!self->is_kind && !self->is_unicast) {
        maybe_for_receivers(self, 8, "options=passive=", "on");
    }
    if (self->is_kind)
        return;
    maybe(self, 3, "--options window=", "16 100 1000 256KiB 50ms");
    maybe_for_receivers(self, 6, "options=receive-window=", "8 200 128KiB");
    maybe_for_receivers(self, 4, "options=budget=", "500us 5ms 100ms");
    maybe_for_receivers(self, 6, "options=retries=", "1 3");
    maybe_for_receivers(self, 10, "options=max-message=", "1000 10000");
    maybe(self, 8, "--options repair-age=", "2ms 100ms");
    maybe(self, 6, "--options linger=", "0 20ms");
    maybe(self, 6, "--options evict=", "100ms 1s");
    maybe(self, 8, "--options spm=100ms --options peer-expiry=", "400ms 2s");
    maybe_for_receivers(self, 10, "options=max-memory=", "1MiB 20MiB");
    maybe(self, 10, "--options profile=", "low-latency video");
}

static void add_fault(dice *self)
{
    const bool is_source = one_in(self, 3);
    const unsigned time = 10 + below(self, one_in(self, 2) ? 30 : 500);
    const unsigned duration = 1 + below(self, self->is_kind || one_in(self, 2) ? 100 : 3000);
    const unsigned who = 1 + below(self, is_source ? self->sources : self->receivers);
    const bool is_final = !self->is_kind && one_in(self, 6);
    char *prefix = is_final ? g_strdup_printf("--at %ums:%c%u:", time, is_source ? 's' : 'r', who)
                            : g_strdup_printf("--at %ums+%ums:%c%u:", time, duration,
                                              is_source ? 's' : 'r', who);
    if (is_final)
        choose(self, prefix, is_source ? "kill abort" : "kill cut mute");
    else if (self->is_redundant && one_in(self, 2))
        choose(self, prefix, "cut1 cut2");
    else if (self->is_kind)
        choose(self, prefix, is_source ? "cut down freeze" : "cut mute down freeze stall");
    else
        choose(self, prefix,
               is_source ? "cut down freeze restart" : "cut mute down freeze stall restart");
    g_free(prefix);
}

char *scenario_random_line(uint64_t seed)
{
    dice self = { .state = seed, .line = g_string_new(NULL) };
    self.is_kind = one_in(&self, 2);
    self.sources = one_in(&self, 4) ? 2 + below(&self, one_in(&self, 4) ? 20 : 3) : 1;
    self.receivers = 1 + below(&self, one_in(&self, 6) ? 20 : 4);
    self.has_classic = one_in(&self, 3);
    self.is_unicast = one_in(&self, 7);
    self.is_redundant = !self.is_unicast && one_in(&self, 7);
    g_string_printf(self.line, "--seed %" G_GUINT64_FORMAT " --sources %u --receivers %u", seed,
                    self.sources, self.receivers);
    add_workload(&self);
    add_programs(&self);
    add_network(&self);
    add_addressing(&self);
    add_policies(&self);
    for (unsigned faults = below(&self, 4); faults > 0; faults--)
        add_fault(&self);
    if (self.is_kind)
        g_string_append(self.line, " --hold 30s --expect-all");
    else
        maybe(&self, 2, "--hold ", "100ms 5s");
    maybe(&self, 6, "--idle ", "25ms 700ms");
    return g_string_free(self.line, false);
}

char *scenario_intruded_line(uint64_t seed)
{
    g_autofree char *line = scenario_random_line(seed);
    return g_strconcat(line, " --intruder", NULL);
}
