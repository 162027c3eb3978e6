#include "history.h"

#include <math.h>

#define SLOT_US ((int64_t)HISTORY_SECONDS * G_USEC_PER_SEC / HISTORY_SLOTS)

typedef struct slot {
    float seconds; /* of it that were watched */
    float amounts[TREND_COUNT];
} slot;

struct history {
    int64_t newest; /* slots are numbered from the clock's start */
    slot slots[HISTORY_SLOTS];
};

history *history_new(void)
{
    return g_new0(history, 1);
}

static void combine(float *total, trend which, double amount)
{
    *total = (float)(which == TREND_BACKLOG ? MAX(*total, amount) : *total + amount);
}

void history_add(history *self, int64_t from_us, int64_t to_us, const double figures[TREND_COUNT])
{
    const int64_t last = (to_us - 1) / SLOT_US;

    for (int64_t at = MAX(MAX(from_us, 0) / SLOT_US, last - HISTORY_SLOTS + 1); at <= last; at++) {
        slot *each = &self->slots[at % HISTORY_SLOTS];
        const double seconds =
            (double)(MIN(to_us, (at + 1) * SLOT_US) - MAX(from_us, at * SLOT_US)) / G_USEC_PER_SEC;
        if (at > self->newest)
            *each = (slot){ 0 };
        each->seconds += (float)seconds;
        for (trend which = 0; which < TREND_COUNT; which++)
            combine(&each->amounts[which], which,
                    figures[which] * (which == TREND_BACKLOG ? 1 : seconds));
    }
    self->newest = MAX(self->newest, last);
}

/* Steps begin at fixed times, so that a bar keeps its height as it moves to the left. */
double history_read(const history *self, trend which, double *steps, int count)
{
    const int64_t slots_a_step = HISTORY_SLOTS / count;
    double highest = 0;

    for (int step = 0; step < count; step++) {
        const int64_t first = (self->newest / slots_a_step - (count - 1 - step)) * slots_a_step;
        float seconds = 0;
        float amount = 0;
        for (int64_t at = MAX(first, 0); at < first + slots_a_step && at <= self->newest; at++) {
            seconds += self->slots[at % HISTORY_SLOTS].seconds;
            combine(&amount, which, self->slots[at % HISTORY_SLOTS].amounts[which]);
        }
        steps[step] = seconds <= 0 ? NAN : which == TREND_BACKLOG ? amount : amount / seconds;
        highest = fmax(highest, steps[step]);
    }
    return highest;
}
