/* CUBIC (RFC 9438), with fast convergence and the delay test of HyStart. */
#include "world/tcp.h"

#include <math.h>

#define BETA 0.7
#define AGGRESSION 0.4

enum { HYSTART_WINDOW = 16 };

static void begin_epoch(tcp_control *control, uint64_t now, double plateau)
{
    control->cubic.plateau = plateau;
    control->cubic.threshold = control->cubic.reno_window = control->window;
    control->cubic.epoch = now;
}

static void avoid_congestion(tcp_control *control, uint64_t now)
{
    const double plateau = control->cubic.plateau;
    const double return_time = cbrt(MAX(plateau - control->cubic.threshold, 0) / AGGRESSION);
    const double time = (double)(now + control->shortest_trip - control->cubic.epoch) / 1e6;
    const double target = plateau + AGGRESSION * pow(time - return_time, 3);
    control->cubic.reno_window += 3 * (1 - BETA) / (1 + BETA) / control->window;
    control->window += CLAMP(target / control->window - 1, 0, 0.5);
    control->window = MAX(control->window, control->cubic.reno_window);
}

void tcp_cubic_take(tcp_control *control, const tcp_ack *ack)
{
    const uint64_t shortest = control->shortest_trip = MIN(control->shortest_trip, ack->round_trip);
    const double window = control->window;
    if (ack->shows_congestion) {
        control->window = MAX(window * BETA, 2);
        begin_epoch(control, ack->now,
                    window < control->cubic.plateau ? window * (1 + BETA) / 2 : window);
    } else if (window < control->cubic.threshold) {
        control->window++;
    } else if (control->cubic.threshold > 0) {
        avoid_congestion(control, ack->now);
    } else if (++control->window >= HYSTART_WINDOW &&
               ack->round_trip > shortest + CLAMP(shortest / 8, 4 * SIM_MS, 16 * SIM_MS)) {
        begin_epoch(control, ack->now, control->window);
    }
}
