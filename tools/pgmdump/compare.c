/* Both captures are read as one, in order of corrected time. Each distinct packet waits a while
 * for its copies, and is then judged by how often each side saw it. A packet that one side lacks
 * has vanished only if that side was listening: it had an earlier packet of the flow, and either a
 * later one or any frame well after. */
#include "compare.h"

enum {
    MAX_FLOWS = 4096,
    MAX_WAITING = 1 << 18,
    MAX_LANDMARKS = 1 << 15,
    OFFSET_SAMPLES = 101,
    SPM_RANK_BONUS = 10,
    DRIFT_WEIGHT = 64
};

static const int64_t wait_ns = 2 * NS_PER_SECOND;
static const int64_t margin_ns = NS_PER_SECOND;

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}

static struct flow_key key_of(const struct record *record)
{
    struct flow_key key = { record->packet.tsi, record->datagram->from, record->datagram->to,
                            pgm_type_is_upstream(record->packet.type) };
    key.from.port = key.to.port = 0;
    return key;
}

static uint64_t hash_of(const struct flow_key *key)
{
    uint64_t words[sizeof *key / sizeof(uint64_t)];
    uint64_t hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        hash = mix(hash, words[i]);
    return hash;
}

/* Original data is known by its number alone, which a short snap length does not hide. */
static uint64_t digest_of(const struct record *record, uint64_t flow_hash)
{
    const pgm_packet *packet = &record->packet;
    const uint64_t sqn = packet->type == PGM_SPMR ? 0 : packet->sqn;
    const uint64_t checksum =
        record_is_original(record) ? 0 : pgm_get16(record->data.bytes + PGM_AT_CHECKSUM);
    return mix(flow_hash, sqn << 32 | checksum << 16 | (uint64_t)packet->flags << 8 | packet->type);
}

static bool is_sent_once(const struct record *record)
{
    return record_is_original(record) || record->packet.type == PGM_SPM;
}

static const struct record *next_sound(struct reader *reader)
{
    const struct record *record = reader_next(reader);
    while (record && !record_is_sound(record))
        record = reader_next(reader);
    return record;
}

/* A packet of A by which to find the offset. The longer A is, the higher the rank that is kept.
 * SPMs rank higher, as they may be all that gets through. */
struct landmark {
    uint64_t digest;
    int64_t time_ns;
    unsigned rank;
};

static bool next_landmark(struct reader *reader, struct landmark *landmark)
{
    const struct record *record = next_sound(reader);
    while (record && !is_sent_once(record))
        record = next_sound(reader);
    if (!record)
        return false;
    const struct flow_key key = key_of(record);
    const uint64_t digest = digest_of(record, hash_of(&key));
    *landmark = (struct landmark){ digest, record->time_ns,
                                   (unsigned)__builtin_clzll(digest | 1) +
                                       (record->packet.type == PGM_SPM ? SPM_RANK_BONUS : 0) };
    return true;
}

static gboolean ranks_below(void *landmark, void *unused, void *lowest)
{
    (void)unused;
    return ((struct landmark *)landmark)->rank < *(unsigned *)lowest;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

bool compare_align(struct reader *readers[SIDES], struct comparison *comparison)
{
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    struct landmark landmark;
    unsigned lowest = 0;
    while (next_landmark(readers[SIDE_A], &landmark)) {
        if (landmark.rank >= lowest && !g_hash_table_contains(kept, &landmark)) {
            struct landmark *copy = g_new(struct landmark, 1);
            *copy = landmark;
            g_hash_table_add(kept, copy);
        }
        if (g_hash_table_size(kept) > MAX_LANDMARKS) {
            lowest++;
            g_hash_table_foreach_remove(kept, ranks_below, &lowest);
        }
    }

    int64_t offsets[OFFSET_SAMPLES];
    size_t count = 0;
    while (count < OFFSET_SAMPLES && next_landmark(readers[SIDE_B], &landmark)) {
        const struct landmark *at_a = g_hash_table_lookup(kept, &landmark);
        if (at_a)
            offsets[count++] = landmark.time_ns - at_a->time_ns;
    }
    qsort(offsets, count, sizeof *offsets, compare_times);
    comparison->offset_ns = count > 0 ? offsets[count / 2] : 0;
    return count > 0;
}

struct waiting {
    uint64_t digest;
    GList link;
    struct flow *flow;
    int64_t first_ns[SIDES]; /* by each side's own clock */
    int64_t last_ns;         /* by A's */
    uint32_t copies[SIDES];
    uint32_t sqn;
    uint32_t size;
    uint8_t type;
    bool is_original;
};

struct matcher {
    struct comparison *comparison;
    const struct reader_totals *totals[SIDES];
    GHashTable *flows;
    GHashTable *waiting;
    GQueue queue; /* of the same, by their last sighting */
    int64_t offset_ns;
    bool sees_double; /* as a capture on "any" does, where copies cannot be counted */
};

static int64_t by_clock_of_a(const struct matcher *matcher, enum side side, int64_t time_ns)
{
    return side == SIDE_A ? time_ns : time_ns - matcher->offset_ns;
}

static bool was_surely_running(const struct matcher *matcher, enum side side, int64_t time_ns)
{
    const struct reader_totals *totals = matcher->totals[side];
    return by_clock_of_a(matcher, side, totals->first_ns) < time_ns &&
           by_clock_of_a(matcher, side, totals->last_ns) > time_ns + margin_ns;
}

static void count_common(const struct waiting *packet, uint32_t copies)
{
    struct flow *flow = packet->flow;
    for (enum side side = SIDE_A; side < SIDES; side++) {
        if (flow->common == 0)
            flow->first_common_ns[side] = packet->first_ns[side];
        tally_move(&flow->vanished[side], &flow->after[side]);
    }
    flow->common += copies;
    flow->largest_common = MAX(flow->largest_common, packet->size);
}

static void judge(const struct matcher *matcher, const struct waiting *packet)
{
    struct flow *flow = packet->flow;
    const enum side side = packet->copies[SIDE_A] >= packet->copies[SIDE_B] ? SIDE_A : SIDE_B;
    const enum side other = side == SIDE_A ? SIDE_B : SIDE_A;
    const uint32_t limit = matcher->sees_double ? 1 : UINT32_MAX;
    const uint32_t common = MIN(packet->copies[other], limit);
    const uint32_t extra = MIN(packet->copies[side], limit) - common;
    const int64_t time_ns = packet->first_ns[side];
    const bool is_early = flow->common == 0 || time_ns < flow->first_common_ns[side];

    if (common > 0)
        count_common(packet, common);
    if (extra == 0)
        return;
    const bool is_sure = was_surely_running(matcher, other, packet->last_ns);
    if (is_sure && side == SIDE_B && packet->type == PGM_NAK)
        flow->naks_in_overlap += extra;
    if (is_sure && !is_early)
        tally_move(&flow->vanished[side], &flow->after[side]);
    struct tally *tallies = is_early ? flow->before : is_sure ? flow->vanished : flow->after;
    tally_add(
        &tallies[side], packet->type, packet->size,
        (struct episode){ time_ns, time_ns, extra, packet->is_original, packet->sqn, packet->sqn });
}

static void judge_until(struct matcher *matcher, int64_t time_ns)
{
    for (struct waiting *packet = g_queue_peek_head(&matcher->queue);
         packet && (packet->last_ns < time_ns || matcher->queue.length > MAX_WAITING);
         packet = g_queue_peek_head(&matcher->queue)) {
        g_queue_unlink(&matcher->queue, &packet->link);
        judge(matcher, packet);
        g_hash_table_remove(matcher->waiting, packet);
    }
}

static struct flow *flow_of(struct matcher *matcher, const struct record *record)
{
    const struct flow_key key = key_of(record);
    const uint64_t hash = hash_of(&key);
    struct flow *flow = g_hash_table_lookup(matcher->flows, &hash);
    if (flow || matcher->comparison->flows->len == MAX_FLOWS)
        return flow;
    flow = g_new0(struct flow, 1);
    flow->key = key;
    flow->hash = hash;
    g_hash_table_insert(matcher->flows, &flow->hash, flow);
    g_ptr_array_add(matcher->comparison->flows, flow);
    return flow;
}

static struct waiting *take_from_queue(struct matcher *matcher, struct flow *flow,
                                       const struct record *record)
{
    const uint64_t digest = digest_of(record, flow->hash);
    struct waiting *packet = g_hash_table_lookup(matcher->waiting, &digest);
    if (packet) {
        g_queue_unlink(&matcher->queue, &packet->link);
        return packet;
    }
    packet = g_new(struct waiting, 1);
    *packet = (struct waiting){ .digest = digest,
                                .link.data = packet,
                                .flow = flow,
                                .sqn = record->packet.sqn,
                                .size = (uint32_t)record_wire_length(record),
                                .type = record->packet.type,
                                .is_original = record_is_original(record) };
    g_hash_table_add(matcher->waiting, packet);
    return packet;
}

static void add_sighting(struct matcher *matcher, enum side side, const struct record *record)
{
    const int64_t now_ns = by_clock_of_a(matcher, side, record->time_ns);
    struct flow *flow = flow_of(matcher, record);
    judge_until(matcher, now_ns - wait_ns);
    if (!flow) {
        matcher->comparison->untracked++;
        return;
    }

    struct waiting *packet = take_from_queue(matcher, flow, record);
    g_queue_push_tail_link(&matcher->queue, &packet->link);
    packet->last_ns = now_ns;
    if (packet->copies[side]++ == 0)
        packet->first_ns[side] = record->time_ns;
    if (!is_sent_once(record))
        return;
    matcher->sees_double |= packet->copies[side] > 1;
    if (packet->copies[SIDE_A] == 1 && packet->copies[SIDE_B] == 1) {
        const int64_t offset_ns = packet->first_ns[SIDE_B] - packet->first_ns[SIDE_A];
        matcher->offset_ns += (offset_ns - matcher->offset_ns) / DRIFT_WEIGHT;
    }
}

void compare_match(struct reader *readers[SIDES], struct comparison *comparison)
{
    struct matcher matcher = {
        .comparison = comparison,
        .totals = { reader_totals(readers[SIDE_A]), reader_totals(readers[SIDE_B]) },
        .flows = g_hash_table_new(g_int64_hash, g_int64_equal),
        .waiting = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .offset_ns = comparison->offset_ns,
    };
    comparison->flows = g_ptr_array_new_with_free_func(g_free);

    const struct record *next[SIDES] = { next_sound(readers[SIDE_A]), next_sound(readers[SIDE_B]) };
    while (next[SIDE_A] || next[SIDE_B]) {
        const bool a_is_next =
            !next[SIDE_B] ||
            (next[SIDE_A] && next[SIDE_A]->time_ns <= next[SIDE_B]->time_ns - matcher.offset_ns);
        const enum side side = a_is_next ? SIDE_A : SIDE_B;
        add_sighting(&matcher, side, next[side]);
        next[side] = next_sound(readers[side]);
    }
    judge_until(&matcher, INT64_MAX);
    g_hash_table_unref(matcher.waiting);
    g_hash_table_unref(matcher.flows);
}
