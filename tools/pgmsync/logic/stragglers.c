#include "stragglers.h"

#include <stdlib.h>

#define LOOK_PERIOD (500 * MS)
#define WARMING_UP SECOND
#define WORTH_A_TRIAL (3 * SECOND) /* what must be left of the pass */
#define FIRST_REST (10 * SECOND)
#define KEEPING_UP (100 * MS)

enum { GAIN = 2, LOOKS_TO_SPEED_UP = 3, MOST_DOUBLINGS = 20 };

struct view {
    struct stragglers *stragglers;
    struct pgm_receiver_stats *receivers;
    size_t count;
    GHashTable *needy; /* the receivers through which some host lacks something */
    double rate;
};

struct stragglers stragglers_new(excuser *excuse, void *owner)
{
    return (struct stragglers){ .excuse = excuse,
                                .owner = owner,
                                .on_trial = g_array_new(FALSE, FALSE, sizeof(uint32_t)) };
}

void stragglers_free(struct stragglers *stragglers)
{
    g_array_unref(stragglers->on_trial);
}

bool stragglers_are_due(const struct stragglers *stragglers, const struct campaign *campaign,
                        uint64_t now)
{
    return now >= stragglers->looked_at + LOOK_PERIOD ||
           campaign->chunks.passes != stragglers->pass;
}

static GHashTable *find_needy(const struct fleet *fleet)
{
    GHashTable *needy = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < fleet->hosts->len; i++) {
        const struct host *host = fleet->hosts->pdata[i];
        if (host->standing == HOST_ACTIVE && host->status.lacking > 0 &&
            !stage_is_local(host->status.stage))
            g_hash_table_add(needy, GUINT_TO_POINTER(host->receiver));
    }
    return needy;
}

static bool is_needy(const struct view *view, const struct pgm_receiver_stats *receiver)
{
    return g_hash_table_contains(view->needy, GUINT_TO_POINTER(receiver->id));
}

static bool is_heeded(const struct pgm_receiver_stats *receiver)
{
    return !(receiver->flags & (PGM_RECEIVER_EXCUSED | PGM_RECEIVER_LEFT)) &&
           (!(receiver->flags & PGM_RECEIVER_EVICTED) || receiver->flags & PGM_RECEIVER_ACKER);
}

static unsigned count_needy(const struct view *view, bool only_heeded)
{
    unsigned count = 0;
    for (size_t i = 0; i < view->count; i++)
        count += is_needy(view, &view->receivers[i]) &&
                 (only_heeded ? is_heeded(&view->receivers[i])
                              : !(view->receivers[i].flags & PGM_RECEIVER_LEFT));
    return count;
}

static double longest_heeded_lag(const struct view *view)
{
    uint64_t lag = 0;
    for (size_t i = 0; i < view->count; i++)
        lag = MAX(lag, is_heeded(&view->receivers[i]) ? view->receivers[i].unread_packets : 0);
    return (double)lag;
}

static void heed_again(const struct view *view, double up_to_lag)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct pgm_receiver_stats *receiver = &view->receivers[i];
        if (receiver->flags & PGM_RECEIVER_EXCUSED && (double)receiver->unread_packets <= up_to_lag)
            view->stragglers->excuse(view->stragglers->owner, receiver->id, false);
    }
}

/* The one that congestion control follows has little on its way, and is a suspect all the same. */
static uint64_t suspicion_of(const struct pgm_receiver_stats *receiver)
{
    const uint64_t lag = receiver->unread_packets;
    return receiver->flags & PGM_RECEIVER_ACKER ? 4 * lag + 256 : lag;
}

static int by_suspicion(const void *one, const void *other)
{
    return (suspicion_of(one) < suspicion_of(other)) - (suspicion_of(one) > suspicion_of(other));
}

/* Returns whether there was anybody left to excuse. */
static bool excuse_more(const struct view *view, unsigned most)
{
    const unsigned must_stay = (count_needy(view, false) + 1) / 2;
    unsigned staying = count_needy(view, true);
    unsigned excused = 0;
    qsort(view->receivers, view->count, sizeof *view->receivers, by_suspicion);
    for (size_t i = 0; i < view->count && excused < most; i++) {
        const struct pgm_receiver_stats *receiver = &view->receivers[i];
        if (!is_heeded(receiver))
            continue;
        if (is_needy(view, receiver) && staying-- <= must_stay)
            break;
        view->stragglers->excuse(view->stragglers->owner, receiver->id, true);
        g_array_append_val(view->stragglers->on_trial, receiver->id);
        excused++;
    }
    return excused > 0;
}

static void end_trial(struct stragglers *stragglers, uint64_t next_at)
{
    g_array_set_size(stragglers->on_trial, 0);
    stragglers->step = 0;
    stragglers->next_trial_at = next_at;
}

static void run_trial(const struct view *view, uint64_t now)
{
    struct stragglers *stragglers = view->stragglers;
    if (stragglers->step > 0 && view->rate >= GAIN * stragglers->usual_rate) {
        end_trial(stragglers, now + 2 * WARMING_UP);
    } else if (excuse_more(view, 1U << MIN(stragglers->step, MOST_DOUBLINGS))) {
        stragglers->last_step = ++stragglers->step;
    } else if (stragglers->step == 0 ||
               ++stragglers->step > stragglers->last_step + LOOKS_TO_SPEED_UP) {
        stragglers->rest = stragglers->step == 0 ? 0 : MAX(2 * stragglers->rest, FIRST_REST);
        for (guint i = 0; i < stragglers->on_trial->len; i++)
            stragglers->excuse(stragglers->owner, g_array_index(stragglers->on_trial, uint32_t, i),
                               false);
        end_trial(stragglers, now + stragglers->rest);
    }
}

void stragglers_look(struct stragglers *stragglers, const struct campaign *campaign,
                     const struct pgm_socket_stats *source, struct pgm_receiver_stats *receivers,
                     size_t count, uint64_t now)
{
    const double elapsed = (double)MAX(now - stragglers->looked_at, 1);
    g_autoptr(GHashTable) needy = find_needy(&campaign->fleet);
    const struct view view = { stragglers, receivers, count, needy,
                               (double)(source->data_packets_sent - stragglers->packets) /
                                   elapsed };
    const bool was_held = 2 * (double)(source->congested_us - stragglers->held_us) >= elapsed;
    const bool has_far_to_go =
        (double)campaign->queued_bytes * elapsed >=
        WORTH_A_TRIAL * (double)(campaign->sent_bytes - stragglers->chunk_bytes);

    if (campaign->chunks.passes != stragglers->pass || campaign->queued_bytes == 0 ||
        count_needy(&view, true) == 0) {
        heed_again(&view, G_MAXDOUBLE);
        end_trial(stragglers, now + WARMING_UP);
        stragglers->usual_rate = 0;
    } else if (stragglers->step > 0) {
        run_trial(&view, now);
    } else {
        heed_again(&view, view.rate * KEEPING_UP + longest_heeded_lag(&view));
        stragglers->usual_rate = MAX(view.rate, (stragglers->usual_rate + view.rate) / 2);
        if (now >= stragglers->next_trial_at && was_held && has_far_to_go)
            run_trial(&view, now);
    }
    stragglers->looked_at = now;
    stragglers->packets = source->data_packets_sent;
    stragglers->held_us = source->congested_us;
    stragglers->chunk_bytes = campaign->sent_bytes;
    stragglers->pass = campaign->chunks.passes;
}
