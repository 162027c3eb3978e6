#include "flow.h"

#include <glib.h>

static const int64_t episode_pause_ns = NS_PER_SECOND / 4;

static void join(struct episode *episode, const struct episode *next)
{
    episode->first_ns = MIN(episode->first_ns, next->first_ns);
    episode->last_ns = MAX(episode->last_ns, next->last_ns);
    episode->packets += next->packets;
    if (!next->has_sqns)
        return;
    if (!episode->has_sqns)
        episode->first_sqn = next->first_sqn;
    episode->last_sqn = next->last_sqn;
    episode->has_sqns = true;
}

static int64_t pause_before(const struct episode *episode)
{
    return episode->first_ns - episode[-1].last_ns;
}

/* Where there are too many, the closest two become one, so that the list still covers all. */
static void add_episode(struct tally *tally, const struct episode *episode)
{
    struct episode *added = &tally->episodes[tally->episode_count++];
    *added = *episode;
    if (tally->episode_count == 1 ||
        (pause_before(added) > episode_pause_ns && tally->episode_count <= MAX_EPISODES))
        return;
    struct episode *closest = added;
    for (struct episode *other = tally->episodes + 1; other < added; other++)
        if (pause_before(other) < pause_before(closest))
            closest = other;
    join(closest - 1, closest);
    memmove(closest, closest + 1, (size_t)(added - closest) * sizeof *closest);
    tally->episode_count--;
}

static void add_packets(struct tally *tally, uint64_t packets, size_t smallest)
{
    tally->smallest = tally->packets > 0 ? MIN(tally->smallest, smallest) : smallest;
    tally->packets += packets;
}

void tally_add(struct tally *tally, uint8_t type, size_t size, struct episode episode)
{
    add_packets(tally, episode.packets, size);
    tally->by_type[type] += episode.packets;
    add_episode(tally, &episode);
}

void tally_move(struct tally *to, struct tally *from)
{
    if (from->packets == 0)
        return;
    add_packets(to, from->packets, from->smallest);
    for (size_t type = 0; type < TYPE_COUNT; type++)
        to->by_type[type] += from->by_type[type];
    for (size_t i = 0; i < from->episode_count; i++)
        add_episode(to, &from->episodes[i]);
    *from = (struct tally){ 0 };
}
