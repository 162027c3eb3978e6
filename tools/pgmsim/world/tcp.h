/* A model of a TCP sender that always has data (tcp.c), and of its two controllers. It knows at
 * once of each loss that a later segment overtakes, as SACK tells, and no ACK is lost. Windows are
 * in segments and rates in segments a microsecond. */
#ifndef PGMSIM_TCP_H
#define PGMSIM_TCP_H

#include "world/internal.h"

enum { TCP_FIRST_WINDOW = 10, TCP_LEAST_WINDOW = 4, TCP_BBR_ROUNDS = 10 };

typedef struct tcp_ack {
    uint64_t now;
    uint64_t round_trip;
    uint64_t in_flight;
    double delivery_rate;
    bool starts_round;
    bool shows_congestion; /* the first loss of a round trip */
} tcp_ack;

typedef struct tcp_control {
    double window;
    double pace; /* 0: segments leave as ACKs come */
    uint64_t shortest_trip;
    uint64_t random;
    struct {
        double threshold; /* 0 during the first slow start */
        double plateau;
        double reno_window;
        uint64_t epoch;
    } cubic;
    struct {
        enum { BBR_STARTUP, BBR_DRAIN, BBR_PROBE_BW, BBR_PROBE_RTT } state;
        double rates[TCP_BBR_ROUNDS];
        unsigned round;
        double full_rate;
        unsigned flat_rounds;
        unsigned phase;
        uint64_t phase_began;
        uint64_t shortest_trip_at;
        uint64_t probe_ends;
    } bbr;
} tcp_control;

void tcp_cubic_take(tcp_control *control, const tcp_ack *ack);
void tcp_bbr_take(tcp_control *control, const tcp_ack *ack);

#endif
