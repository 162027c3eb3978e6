/* Draws whole scenarios for the judge. The rate comes first, and sets the scale of the rest, so
 * that a run holds a few thousand packets whether it lasts a millisecond or an hour. */
#include "scenario/dice.h"

enum { PACKET_BUDGET = 2500, LONGEST_SECONDS = 120, HEADERS = 60 };

/* fec=auto takes some hundreds of packets to begin. */
enum { AUTO_PARITY_BUDGET = 4 * PACKET_BUDGET, AUTO_PARITY_PACKETS = 700 };

typedef struct scale {
    uint64_t kbits;    /* a second */
    uint64_t duration; /* about how long the sources send, in milliseconds */
    uint64_t spacing;  /* of messages at that rate, in microseconds */
    uint64_t packets;  /* from each source, roughly */
} scale;

static void add_workload(dice *self, scale *size, unsigned budget)
{
    static const unsigned rates[] = {
        1, 10, 100, 1000, 2000, 10000, 20000, 100000, 200000, 1000000
    };
    static const struct {
        const char *size;
        unsigned mean;
    } loads[] = { { "0-64", 16 },        { "200", 200 },         { "1400", 1400 },
                  { "1400", 1400 },      { "0-1500", 250 },      { "0-5000", 700 },
                  { "1380-1480", 1430 }, { "2000-20000", 8000 }, { "0-64KiB", 7000 },
                  { "100000", 100000 },  { "1MiB", 1 << 20 } };
    size->kbits = rates[below(self, G_N_ELEMENTS(rates))];
    const uint64_t most_bytes =
        MIN(size->kbits * 125 * LONGEST_SECONDS,
            UINT64_C(1400) * budget / ((uint64_t)self->sources * (self->receivers + 1)));
    unsigned load = below(self, G_N_ELEMENTS(loads));
    while (loads[load].mean > most_bytes)
        load = below(self, load);
    const uint64_t each = loads[load].mean + HEADERS;
    const unsigned most = (unsigned)MAX(most_bytes / MAX(each, size->kbits > 100 ? 1400 : 400), 1);
    const unsigned messages = 1 + below(self, one_in(self, 4) ? MIN(most, 20) : most);
    size->packets = messages * (1 + each / 1500);
    size->spacing = each * 8000 / size->kbits;
    size->duration = MAX(messages * each * 8 / size->kbits, 10);
    g_string_append_printf(self->line, " --messages %u --size %s --options max-message=16MiB",
                           messages, loads[load].size);
    if (one_in(self, 4)) {
        const unsigned interval = 1U << below(self, messages > 50 ? 5 : 12);
        g_string_append_printf(self->line, " --interval %s%ums", one_in(self, 2) ? "0-" : "",
                               interval);
        size->duration = MAX(size->duration, (uint64_t)messages * interval);
    }
    maybe(self, 5, "--hold ", "100ms 2s 20s");
}

/* Appends a rate that is one of some shares of the stream's, and 1 kbit/s or more for each stream
 * that shares it. */
static void add_shared_rate(dice *self, const scale *size, const char *prefix,
                            unsigned least_percent, unsigned streams)
{
    const uint64_t kbits = size->kbits * (least_percent << below(self, 4)) / 100;
    g_string_append_printf(self->line, " %s%" G_GUINT64_FORMAT "kbit", prefix, MAX(kbits, streams));
}

static void add_rate(dice *self, const scale *size, const char *prefix, unsigned least_percent)
{
    add_shared_rate(self, size, prefix, least_percent, 1);
}

static void add_control(dice *self, const scale *size)
{
    const unsigned control = below(self, 10);
    const bool follows = control < 3;
    if (!follows || size->kbits < 1000 || one_in(self, 2))
        g_string_append_printf(self->line, " --options rate=%" G_GUINT64_FORMAT "kbit",
                               size->kbits);
    if (follows)
        g_string_append(self->line, " --options congestion=on");
    if (control == 0 && one_in(self, 2))
        add_rate(self, size, "--options congestion=floor --options min-rate=", 5);
    if (control == 3 || control == 4)
        g_string_append(self->line, " --options flow=on");
    if (control < 5)
        maybe(self, 5, "--options evict=", "1s 3s 60s");
    else if (!self->is_unicast)
        maybe_for_receivers(self, 6, "options=passive=", "on");
    if (one_in(self, 8))
        add_rate(self, size, "--options repair-rate=", 25);
    if (one_in(self, 8))
        add_rate(self, size, "--options total-rate=", 100);
    if (one_in(self, follows ? 4 : 12))
        add_shared_rate(self, size, "--bottleneck ", follows ? 10 : 80,
                        self->is_unicast ? self->receivers : 1);
    if (one_in(self, follows ? 3 : 12))
        add_shared_rate(self, size, "--for r1:bandwidth=", follows ? 10 : 80, self->sources);
    if (strstr(self->line->str, "bottleneck") || strstr(self->line->str, "bandwidth"))
        choose(self, "--queue ", size->kbits < 1000 ? "4KiB 16KiB" : "16KiB 64KiB 256KiB");
    if (size->kbits >= 10000)
        maybe(self, 8, "--card ", "100Mbit 1Gbit");
}

static void add_network(dice *self)
{
    if (!one_in(self, 5))
        choose(self, "--loss ", "0.2% 1% 2% 5% 10%");
    maybe(self, 4, "--shared-loss ", "1% 5%");
    maybe(self, 4, "--return-loss ", "2% 10%");
    maybe(self, 6, "--burst ", "2 4");
    maybe(self, 2, "--delay ", "10us 1ms 5ms 20ms 50ms 160ms 400ms 1s");
    maybe_for_receivers(self, 5, "delay=", "5ms 60ms 300ms 1s");
    if (self->receivers > 1)
        maybe(self, 6, "--for r2:loss=", "20% 40% 90% 97%");
    maybe(self, 6, "--jitter ", "50us 2ms 20ms");
    maybe(self, 8, "--reorder ", "2% 30%");
    maybe(self, 8, "--duplicate ", "2% 30%");
    maybe(self, 12, "--corrupt ", "2%");
    maybe(self, 8, "--ipv6", " ");
    if (!self->has_classic)
        maybe(self, 10, "--raw", " ");
}

static void add_programs(dice *self, const scale *size)
{
    const char *styles =
        self->has_classic ? "poll blocking classic classic-blocking" : "poll blocking";
    choose(self, "--api ", styles);
    maybe_for_receivers(self, 4, "api=", styles);
    maybe_for_receivers(self, 4, "read-time=", "10us 1ms 10ms 100ms");
    maybe_for_receivers(self, 10, "options=service=", "off");
    maybe_for_receivers(self, 10, "buffer=", "16KiB 208KiB");
    maybe(self, 2, "--options events=", "on");
    maybe(self, 12, "--early-wake ", "30%");
    maybe(self, 12, "--no-buffer ", "1% 20%");
    if (one_in(self, 8))
        g_string_append_printf(self->line, " --for r%u:start=%ums", self->receivers,
                               11 + below(self, (unsigned)size->duration));
}

static void add_policies(dice *self)
{
    maybe(self, 6, "--options first-sqn=", "4294967295 4294967200 2147483600 12345");
    maybe(self, 6, "--options bundle=", "on");
    maybe(self, 8, "--options batch=", "on off");
    maybe(self, 4, "--options fec=", "2 4+1 8 16 16+4 64+2");
    maybe(self, 10, "--options mtu=", "576 1280");
    maybe(self, 10, "--options history=", "on");
    maybe(self, 12, "--options spm=", "100ms 5s 30s");
    maybe(self, 16, "--options profile=", "low-latency video");
    maybe(self, 20, "--options holdoff=", "100us 20ms");
    maybe_for_receivers(self, 6, "options=order=", "arrival");
    maybe_for_receivers(self, 6, "options=join=", "live oldest");
}

static void add_limits(dice *self)
{
    maybe(self, 3, "--options window=", "16 100 1000 256KiB 50ms 5s");
    maybe(self, 5, "--options linger=", "0 500ms 60s 10min");
    maybe(self, 12, "--options repair-age=", "10ms 1s");
    maybe_for_receivers(self, 8, "options=receive-window=", "8 200 128KiB");
    maybe_for_receivers(self, 8, "options=max-memory=", "1MiB 4MiB");
    maybe_for_receivers(self, 8, "options=budget=", "5ms 100ms 5s");
    maybe_for_receivers(self, 8, "options=retries=", "1 3 1000");
    maybe_for_receivers(self, 16, "options=max-message=", "1000 10000");
    maybe_for_receivers(self, 16, "options=peer-expiry=", "2s 40s");
}

static void add_fault(dice *self, const scale *size)
{
    static const unsigned longest[] = { 20, 300, 3000, 20000 };
    const bool is_source = one_in(self, 4);
    const unsigned who = 1 + below(self, is_source ? self->sources : self->receivers);
    const bool is_final = one_in(self, 5);
    GString *prefix = g_string_new(NULL);
    g_string_printf(prefix, "--at %ums", 10 + below(self, (unsigned)size->duration));
    if (!is_final) {
        const unsigned limit = longest[below(self, G_N_ELEMENTS(longest))];
        g_string_append_printf(prefix, "+%ums", 1 + below(self, limit));
    }
    g_string_append_printf(prefix, ":%c%u:", is_source ? 's' : 'r', who);
    if (self->is_redundant && !one_in(self, 3))
        choose(self, prefix->str, "cut1 cut2");
    else if (is_final)
        choose(self, prefix->str, is_source ? "kill abort" : "kill cut mute");
    else
        choose(self, prefix->str,
               is_source ? "cut down freeze restart" : "cut mute down freeze stall restart");
    g_string_free(prefix, true);
}

static void add_broken_multicast(dice *self, const scale *size)
{
    static const unsigned longest[] = { 300, 3000, 20000 };
    const bool is_ipv6 = strstr(self->line->str, "--ipv6") != NULL;
    if (self->has_classic)
        g_string_append(self->line, " --for 's:options=unicast=off&subscribers=64'");
    for (unsigned number = 1; number <= self->receivers; number++) {
        if (number > 1 && one_in(self, 3))
            continue;
        g_string_append_printf(self->line, " --for r%u:options=from=", number);
        for (unsigned source = 1; source <= self->sources; source++)
            g_string_append_printf(self->line, is_ipv6 ? "%sfd00:1::%x" : "%s10.1.0.%u",
                                   source > 1 ? "," : "", source);
        const unsigned fate = below(self, 6);
        if (fate == 0)
            g_string_append_printf(self->line, " --for r%u:options=unicast=on", number);
        if (fate == 1 || fate == 2)
            g_string_append_printf(self->line, " --for r%u:multicast=off", number);
        if (fate != 3 && fate != 4)
            continue;
        g_string_append_printf(self->line, " --at %ums",
                               10 + below(self, (unsigned)size->duration));
        if (fate == 4) {
            const unsigned limit = longest[below(self, G_N_ELEMENTS(longest))];
            g_string_append_printf(self->line, "+%ums", 1 + below(self, limit));
        }
        g_string_append_printf(self->line, ":r%u:no-multicast", number);
    }
}

static void add_long_workload(dice *self, scale *size)
{
    const gsize length = self->line->len;
    for (int tries = 0; tries == 0 || (tries < 20 && size->packets < AUTO_PARITY_PACKETS);
         tries++) {
        g_string_truncate(self->line, length);
        add_workload(self, size, AUTO_PARITY_BUDGET);
    }
}

/* Proactive parity needs a long path, and a source with time to spare. */
static void add_auto_parity(dice *self, const scale *size)
{
    g_string_append(self->line, " --options fec=auto");
    maybe(self, 2, "--delay ", "10ms 20ms 50ms");
    if (!strstr(self->line->str, "--interval") && size->kbits >= 1000 && !one_in(self, 4))
        g_string_append_printf(self->line, " --interval %" G_GUINT64_FORMAT "us",
                               MAX(size->spacing * 3, 300));
}

static char *draw(uint64_t seed, bool has_auto_parity, bool is_mixed)
{
    dice self = { .state = seed ^ UINT64_C(0x6a75646765) << 24, .line = g_string_new(NULL) };
    scale size;
    self.sources = one_in(&self, 5) ? 2 + below(&self, one_in(&self, 4) ? 15 : 2) : 1;
    self.receivers = 1 + below(&self, self.sources < 4 && one_in(&self, 8) ? 30 : 4);
    self.receivers += has_auto_parity && one_in(&self, 3) ? 3 : 0;
    self.has_classic = one_in(&self, 5);
    self.is_unicast = one_in(&self, 8);
    self.is_redundant = !self.is_unicast && one_in(&self, 8);
    if (is_mixed) {
        self.is_unicast = true; /* which rules out passive receivers */
        self.is_redundant = false;
    }
    g_string_printf(self.line, "--judge --seed %" G_GUINT64_FORMAT " --sources %u --receivers %u",
                    seed, self.sources, self.receivers);
    if (has_auto_parity)
        add_long_workload(&self, &size);
    else
        add_workload(&self, &size, PACKET_BUDGET);
    add_control(&self, &size);
    add_network(&self);
    add_programs(&self, &size);
    if (is_mixed)
        add_broken_multicast(&self, &size);
    else
        add_addressing(&self);
    add_policies(&self);
    if (one_in(&self, 2))
        add_limits(&self);
    for (unsigned faults = one_in(&self, 2) ? 0 : 1 + below(&self, 2); faults > 0; faults--)
        add_fault(&self, &size);
    if (self.receivers > 1)
        maybe(&self, 40, "--for r2:port-mtu=", "1200 1400");
    if (has_auto_parity)
        add_auto_parity(&self, &size);
    maybe(&self, 10, "--for r1:start=20ms --idle ", "30ms 700ms");
    return g_string_free(self.line, false);
}

char *scenario_drawn_line(uint64_t seed)
{
    return draw(seed, false, false);
}

char *scenario_drawn_line_with_auto_parity(uint64_t seed)
{
    return draw(seed, true, false);
}

char *scenario_mixed_line(uint64_t seed)
{
    return draw(seed, false, true);
}

bool scenario_has_controller(const char *line)
{
    return strstr(line, "congestion=on") || strstr(line, "min-rate=");
}

char *scenario_with_controller(char *line, const char *controller)
{
    if (!scenario_has_controller(line))
        return line;
    char *changed = g_strdup_printf("%s --for s:options=congestion=%s", line, controller);
    g_free(line);
    return changed;
}
