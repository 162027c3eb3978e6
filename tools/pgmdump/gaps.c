#include "gaps.h"

#include "fec/reed_solomon.h"

enum {
    MAX_OPEN_GAPS = 1 << 16, /* over all sources */
    PARITY_TALLIES = 1024
};

static const int64_t patience_ns = NS_PER_SECOND;
static const struct range no_range = { 0, -1 };
static unsigned open_gaps;

struct gap {
    struct range range;
    int64_t noticed_ns;
};

/* The parity heard for a group that lacks members. */
struct parity_tally {
    struct range covered;
    unsigned count;
    uint8_t is_heard[(PGM_FEC_MAX_BLOCK + 7) / 8];
};

static uint64_t size_of(struct range range)
{
    return (uint64_t)(range.last - range.first + 1);
}

/* Open gaps do not overlap, so a range of one position finds the gap that holds it. */
static int compare_ranges(const void *left, const void *right, void *unused)
{
    const struct range *a = left;
    const struct range *b = right;
    (void)unused;
    return a->last < b->first ? -1 : a->first > b->last;
}

static struct gap *find_gap(const struct gaps *gaps, struct range range)
{
    return g_tree_lookup(gaps->open, &range);
}

static gboolean take_first(void *gap, G_GNUC_UNUSED void *value, void *first)
{
    *(struct gap **)first = gap;
    return TRUE;
}

static struct gap *oldest_gap(const struct gaps *gaps)
{
    struct gap *oldest = NULL;
    if (gaps->open)
        g_tree_foreach(gaps->open, take_first, (void *)&oldest);
    return oldest;
}

static void remove_gap(struct gaps *gaps, struct gap *gap)
{
    g_tree_remove(gaps->open, gap);
    open_gaps--;
}

static void give_up(struct gaps *gaps, struct gap *gap)
{
    if (gaps->unrepaired_range_count < LISTED_RANGES)
        gaps->unrepaired_ranges[gaps->unrepaired_range_count] = gap->range;
    gaps->unrepaired_range_count++;
    gaps->unrepaired += size_of(gap->range);
    remove_gap(gaps, gap);
}

static void insert_gap(struct gaps *gaps, struct range range, int64_t noticed_ns)
{
    struct gap *gap = g_new(struct gap, 1);
    *gap = (struct gap){ range, noticed_ns };
    g_tree_insert(gaps->open, gap, gap);
    /* Each source may keep a few, so that one with endless loss does not starve the others. */
    if (++open_gaps > MAX_OPEN_GAPS && g_tree_nnodes(gaps->open) > PGM_FEC_MAX_GROUP)
        give_up(gaps, oldest_gap(gaps));
}

/* Returns the gap's former state, with a range that is empty if the position was not missing. */
static struct gap fill(struct gaps *gaps, int64_t position)
{
    struct gap *gap = find_gap(gaps, (struct range){ position, position });
    if (!gap)
        return (struct gap){ no_range, 0 };
    const struct gap was = *gap;
    remove_gap(gaps, gap);
    if (was.range.first < position)
        insert_gap(gaps, (struct range){ was.range.first, position - 1 }, was.noticed_ns);
    if (position < was.range.last)
        insert_gap(gaps, (struct range){ position + 1, was.range.last }, was.noticed_ns);
    return was;
}

int64_t gaps_position(const struct gaps *gaps, uint32_t sqn)
{
    return gaps->lead + (int32_t)(sqn - (uint32_t)gaps->lead);
}

static void start_at(struct gaps *gaps, const pgm_packet *packet)
{
    gaps->has_started = true;
    gaps->lead = gaps_position(gaps, packet->type == PGM_SPM ? packet->lead : packet->sqn - 1);
    gaps->trail = gaps_position(gaps, packet->trail);
    gaps->start = gaps->lead + 1;
    gaps->open = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
}

/* All up to `position` was sent, and what is new of that has not been seen. */
static struct range advance(struct gaps *gaps, int64_t position, int64_t now_ns)
{
    if (position <= gaps->lead)
        return no_range;
    const struct range range = { gaps->lead + 1, position };
    const bool goes_on = find_gap(gaps, (struct range){ gaps->lead, gaps->lead }) != NULL;
    gaps->count += !goes_on;
    gaps->latest = size_of(range) + (goes_on ? gaps->latest : 0);
    gaps->longest = MAX(gaps->longest, gaps->latest);
    gaps->missing += size_of(range);
    gaps->lead = position;
    insert_gap(gaps, range, now_ns);
    return range;
}

static struct parity_tally *tally_of(const struct gaps *gaps, int64_t position)
{
    return &gaps->parity[(uint64_t)position / gaps->group_size % PARITY_TALLIES];
}

static void rebuild_if_enough(struct gaps *gaps, struct parity_tally *tally, int64_t now_ns)
{
    unsigned lacking = 0;
    for (int64_t at = tally->covered.first; at <= tally->covered.last; at++)
        lacking += find_gap(gaps, (struct range){ at, at }) != NULL;
    if (lacking > tally->count)
        return;
    for (int64_t at = tally->covered.first; at <= tally->covered.last; at++) {
        const struct gap was = fill(gaps, at);
        if (size_of(was.range) == 0)
            continue;
        gaps->rebuilt++;
        durations_add(&gaps->repair_times, now_ns - was.noticed_ns);
    }
    tally->count = 0;
}

static struct range add_parity(struct gaps *gaps, const struct record *record)
{
    const pgm_packet *packet = &record->packet;
    const uint32_t k = gaps->group_size;
    const uint32_t members =
        packet->has & PGM_HAS_CURR_TGSIZE ? MIN(packet->current_group_size, k) : k;
    const uint64_t index =
        packet->sqn % k +
        (packet->has & PGM_HAS_PARITY_GRP ? (uint64_t)packet->parity_group * k : 0);
    const int64_t first = gaps_position(gaps, packet->sqn - packet->sqn % k);
    const struct range covered = { first, first + members - 1 };
    const struct range revealed = advance(gaps, covered.last, record->time_ns);
    if (members == 0 || index >= PGM_FEC_MAX_BLOCK || !find_gap(gaps, covered))
        return revealed;

    if (!gaps->parity)
        gaps->parity = g_new0(struct parity_tally, PARITY_TALLIES);
    struct parity_tally *tally = tally_of(gaps, first);
    if (tally->count == 0 || memcmp(&tally->covered, &covered, sizeof covered) != 0)
        *tally = (struct parity_tally){ .covered = covered };
    const uint8_t bit = (uint8_t)(1U << index % 8);
    tally->count += !(tally->is_heard[index / 8] & bit);
    tally->is_heard[index / 8] |= bit;
    rebuild_if_enough(gaps, tally, record->time_ns);
    return revealed;
}

static void add_old_data(struct gaps *gaps, const struct record *record, int64_t position)
{
    const struct gap was = fill(gaps, position);
    const bool is_repair = record->packet.type == PGM_RDATA;
    if (size_of(was.range) == 0) {
        gaps->duplicates += !is_repair && position >= gaps->start;
        return;
    }
    if (is_repair) {
        gaps->repaired++;
        durations_add(&gaps->repair_times, record->time_ns - was.noticed_ns);
    } else {
        gaps->reordered++;
    }
    if (gaps->parity && tally_of(gaps, position)->count > 0)
        rebuild_if_enough(gaps, tally_of(gaps, position), record->time_ns);
}

static struct range add_data(struct gaps *gaps, const struct record *record)
{
    const int64_t position = gaps_position(gaps, record->packet.sqn);
    const bool is_new_original = position > gaps->lead && record->packet.type == PGM_ODATA;
    const struct range revealed = advance(gaps, position - is_new_original, record->time_ns);
    if (is_new_original)
        gaps->lead = position;
    else
        add_old_data(gaps, record, position);
    return revealed;
}

static void learn_group_size(struct gaps *gaps, uint32_t k)
{
    if (k >= 2 && k <= PGM_FEC_MAX_GROUP && (k & (k - 1)) == 0)
        gaps->group_size = k;
}

struct range gaps_add(struct gaps *gaps, const struct record *record)
{
    const pgm_packet *packet = &record->packet;
    const bool is_spm = packet->type == PGM_SPM;
    if (!gaps->has_started && (is_spm || record_is_original(record)))
        start_at(gaps, packet);
    if (!gaps->has_started || !(is_spm || pgm_type_is_data(packet->type)))
        return no_range;

    if (packet->has & (PGM_HAS_PARITY_PRM | PGM_HAS_PARITY_OFFER))
        learn_group_size(gaps, packet->parity_group_size);
    gaps->trail = MAX(gaps->trail, gaps_position(gaps, packet->trail));
    if (is_spm)
        return advance(gaps, gaps_position(gaps, packet->lead), record->time_ns);
    if (record_is_parity(record))
        return gaps->group_size ? add_parity(gaps, record) : no_range;
    return add_data(gaps, record);
}

void gaps_settle(struct gaps *gaps, int64_t end_ns)
{
    for (struct gap *gap = oldest_gap(gaps); gap; gap = oldest_gap(gaps)) {
        if (gap->range.last < gaps->trail || end_ns - gap->noticed_ns >= patience_ns) {
            give_up(gaps, gap);
        } else {
            gaps->pending += size_of(gap->range);
            remove_gap(gaps, gap);
        }
    }
    if (gaps->has_started)
        gaps->sent += size_of((struct range){ gaps->start, gaps->lead });
    g_clear_pointer(&gaps->open, g_tree_unref);
    g_clear_pointer(&gaps->parity, g_free);
    gaps->has_started = false;
}
