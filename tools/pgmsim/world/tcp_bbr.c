/* The first version of BBR, which is the one in Linux. It takes no notice of loss. */
#include "world/tcp.h"

#define STARTUP_GAIN 2.885
#define TRIP_MEMORY (10 * SIM_SECOND)
#define PROBE_RTT_TIME (200 * SIM_MS)

enum { PHASES = 8, FLAT_ROUNDS = 3, ACK_ALLOWANCE = 6 };

static double note_rate(tcp_control *control, const tcp_ack *ack)
{
    if (ack->starts_round)
        control->bbr.rates[++control->bbr.round % TCP_BBR_ROUNDS] = 0;
    double *current = &control->bbr.rates[control->bbr.round % TCP_BBR_ROUNDS];
    *current = MAX(*current, ack->delivery_rate);
    double best = 0;
    for (unsigned i = 0; i < TCP_BBR_ROUNDS; i++)
        best = MAX(best, control->bbr.rates[i]);
    return best;
}

static void note_trip(tcp_control *control, const tcp_ack *ack)
{
    const bool is_stale =
        control->bbr.shortest_trip_at > 0 && ack->now > control->bbr.shortest_trip_at + TRIP_MEMORY;
    if (is_stale || ack->round_trip < control->shortest_trip) {
        control->shortest_trip = ack->round_trip;
        control->bbr.shortest_trip_at = ack->now;
    }
    if (is_stale) {
        control->bbr.state = BBR_PROBE_RTT;
        control->bbr.probe_ends = PGM_NEVER;
    }
}

static void begin_cycle(tcp_control *control, uint64_t now)
{
    control->bbr.state = BBR_PROBE_BW;
    control->bbr.phase = (2 + sim_random(&control->random) % (PHASES - 1)) % PHASES;
    control->bbr.phase_began = now;
}

static bool is_phase_over(const tcp_control *control, const tcp_ack *ack, double pipe)
{
    const bool has_lasted = ack->now > control->bbr.phase_began + control->shortest_trip;
    if (control->bbr.phase == 0)
        return has_lasted && (ack->shows_congestion || (double)ack->in_flight >= 1.25 * pipe);
    return has_lasted || (control->bbr.phase == 1 && (double)ack->in_flight <= pipe);
}

static void advance(tcp_control *control, const tcp_ack *ack, double rate, double pipe)
{
    switch (control->bbr.state) {
    case BBR_STARTUP:
        if (ack->starts_round && rate >= 1.25 * control->bbr.full_rate) {
            control->bbr.full_rate = rate;
            control->bbr.flat_rounds = 0;
        } else if (ack->starts_round && ++control->bbr.flat_rounds >= FLAT_ROUNDS) {
            control->bbr.state = BBR_DRAIN;
        }
        break;
    case BBR_DRAIN:
        if ((double)ack->in_flight <= pipe + ACK_ALLOWANCE)
            begin_cycle(control, ack->now);
        break;
    case BBR_PROBE_BW:
        if (is_phase_over(control, ack, pipe)) {
            control->bbr.phase = (control->bbr.phase + 1) % PHASES;
            control->bbr.phase_began = ack->now;
        }
        break;
    case BBR_PROBE_RTT:
        if (ack->in_flight <= TCP_LEAST_WINDOW)
            control->bbr.probe_ends = MIN(control->bbr.probe_ends, ack->now + PROBE_RTT_TIME);
        if (ack->now >= control->bbr.probe_ends) {
            control->bbr.shortest_trip_at = ack->now;
            begin_cycle(control, ack->now);
        }
        break;
    }
}

static double pacing_gain(const tcp_control *control)
{
    static const double cycle[PHASES] = { 1.25, 0.75, 1, 1, 1, 1, 1, 1 };
    if (control->bbr.state == BBR_PROBE_BW)
        return cycle[control->bbr.phase];
    if (control->bbr.state == BBR_PROBE_RTT)
        return 1;
    return control->bbr.state == BBR_STARTUP ? STARTUP_GAIN : 1 / STARTUP_GAIN;
}

void tcp_bbr_take(tcp_control *control, const tcp_ack *ack)
{
    const double rate = note_rate(control, ack);
    note_trip(control, ack);
    const double pipe = rate * (double)control->shortest_trip;
    advance(control, ack, rate, pipe);
    const double pace = 0.99 * pacing_gain(control) * rate;
    if (control->bbr.state == BBR_STARTUP) {
        const double first_pace = STARTUP_GAIN * TCP_FIRST_WINDOW / (double)ack->round_trip;
        control->pace = MAX(control->pace > 0 ? control->pace : first_pace, pace);
        control->window += control->window < STARTUP_GAIN * pipe + TCP_FIRST_WINDOW;
        return;
    }
    control->pace = pace;
    control->window =
        control->bbr.state == BBR_PROBE_RTT ? TCP_LEAST_WINDOW : 2 * pipe + ACK_ALLOWANCE;
}
