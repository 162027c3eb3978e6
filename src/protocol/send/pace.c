#include "protocol/send/pace.h"

#include <math.h>

#define SHORTEST_TURN (20 * PGM_MS)

enum { PACKETS_PER_TURN = 8, MOST_CONTROL_DEBT = 4 };

void pgm_pace_set(pgm_pace *pace, uint64_t rate, uint64_t now)
{
    if (rate == pace->rate)
        return;
    if (rate == 0) {
        *pace = (pgm_pace){ 0 };
        return;
    }
    const double scale = (double)pace->rate / (double)rate;
    if (pace->bucket.paid_until > (double)now)
        pace->bucket.paid_until = (double)now + (pace->bucket.paid_until - (double)now) * scale;
    if (pace->data_turn_at > now + SHORTEST_TURN)
        pace->data_turn_at =
            now + pgm_max((uint64_t)((double)(pace->data_turn_at - now) * scale), SHORTEST_TURN);
    if (pace->rate == 0)
        pace->bucket.paid_until = (double)now;
    pace->rate = rate;
    pgm_bucket_set_rate(&pace->bucket, rate);
}

static double paid_until(const pgm_pace *pace, uint64_t now)
{
    return fmax(pace->bucket.paid_until, (double)now - PGM_PACE_DEPTH_US);
}

static double time_of(const pgm_pace *pace, uint64_t bytes)
{
    return (double)bytes * pace->bucket.us_per_unit;
}

void pgm_pace_charge(pgm_pace *pace, size_t bytes, uint64_t now)
{
    if (pace->rate)
        pace->bucket.paid_until = paid_until(pace, now) + time_of(pace, bytes);
}

void pgm_pace_charge_data(pgm_pace *pace, size_t bytes, uint64_t now)
{
    pgm_pace_charge(pace, bytes, now);
    pace->unsent_bytes -= pgm_min(pace->unsent_bytes, bytes);
    pace->data_turn_at =
        now + pgm_max((uint64_t)time_of(pace, PACKETS_PER_TURN * bytes), SHORTEST_TURN);
}

void pgm_pace_charge_control(pgm_pace *pace, size_t bytes, size_t mtu, uint64_t now)
{
    if (pace->bucket.paid_until < (double)now + time_of(pace, MOST_CONTROL_DEBT * mtu))
        pgm_pace_charge(pace, bytes, now);
}

size_t pgm_pace_allowance(const pgm_pace *pace, uint64_t now)
{
    if (pace->rate == 0)
        return SIZE_MAX;
    if (pgm_pace_data_wait(pace, now))
        return 0;
    const double spare = fmax((double)(now + PGM_BUCKET_ADVANCE_US) - paid_until(pace, now), 0);
    return 1 + (size_t)fmin(spare / pace->bucket.us_per_unit, INT32_MAX);
}

uint64_t pgm_pace_admission_wait(const pgm_pace *pace, uint64_t now)
{
    if (pace->unsent_bytes == 0)
        return pgm_pace_data_wait(pace, now);
    const pgm_bucket after = { .paid_until =
                                   paid_until(pace, now) + time_of(pace, pace->unsent_bytes) };
    return pgm_bucket_wait(&after, now);
}
