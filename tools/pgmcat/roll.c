#include "roll.h"

#include "progress.h"

/* Three of the reports that an idle receiver sends. A wrong doubt only delays the start. */
enum { DOUBT_US = 1500000 };

static const char small_mtu[] = "the MTU of its path is too small; lower the mtu option";

struct entry {
    struct pgm_receiver_stats stats;
    enum stage met_in;
    int64_t met_at;
    int64_t heard_at;
    bool is_present;
    uint64_t reports_at_start;
    bool left_before_start;
    bool left_before_more;
};

void roll_init(struct roll *roll, pgm_sock_t *sock)
{
    *roll = (struct roll){ .sock = sock,
                           .entries = g_ptr_array_new_with_free_func(g_free),
                           .by_id = g_hash_table_new(g_int_hash, g_int_equal) };
}

void roll_clear(struct roll *roll)
{
    g_hash_table_unref(roll->by_id);
    g_ptr_array_unref(roll->entries);
}

static void note(struct roll *roll, const struct pgm_receiver_stats *stats, int64_t now)
{
    struct entry *entry = g_hash_table_lookup(roll->by_id, &stats->id);
    if (entry == NULL) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){ .stats.id = stats->id, .met_in = roll->stage, .met_at = now };
        g_ptr_array_add(roll->entries, entry);
        g_hash_table_insert(roll->by_id, &entry->stats.id, entry);
    }
    if (stats->reports != entry->stats.reports)
        entry->heard_at = now;
    entry->stats = *stats;
}

static struct pgm_receiver_stats *list_receivers(pgm_sock_t *sock, size_t *count)
{
    const size_t size = sizeof(struct pgm_receiver_stats);
    const size_t capacity = pgm_get_receivers(sock, NULL, 0, size);
    struct pgm_receiver_stats *all = g_new0(struct pgm_receiver_stats, capacity);
    *count = pgm_get_receivers(sock, all, capacity, size);
    *count = MIN(*count, capacity);
    return all;
}

static void refresh(struct roll *roll)
{
    size_t count = 0;
    g_autofree struct pgm_receiver_stats *all = list_receivers(roll->sock, &count);
    const int64_t now = g_get_monotonic_time();
    for (size_t i = 0; i < count; i++)
        if (all[i].flags & PGM_RECEIVER_FLOW)
            note(roll, &all[i], now);
}

/* A receiver that is killed says no goodbye, and one that takes its place must not make two. So
 * each has to have spoken since the newest on its host came, and lately. */
unsigned roll_count_present(struct roll *roll)
{
    g_autoptr(GHashTable) newest_on_host = g_hash_table_new(g_str_hash, g_str_equal);
    const struct entry *newest = NULL;
    unsigned present = 0;
    refresh(roll);
    for (guint i = roll->entries->len; i > 0; i--) {
        struct entry *entry = g_ptr_array_index(roll->entries, i - 1);
        const struct entry *neighbour = g_hash_table_lookup(newest_on_host, entry->stats.address);
        if (neighbour == NULL)
            g_hash_table_insert(newest_on_host, entry->stats.address, entry);
        if (newest == NULL)
            newest = entry;
        entry->is_present = !(entry->stats.flags & (PGM_RECEIVER_LEFT | PGM_RECEIVER_EVICTED)) &&
                            entry->heard_at >= newest->met_at - DOUBT_US &&
                            (neighbour == NULL || entry->heard_at >= neighbour->met_at);
        present += entry->is_present;
    }
    return present;
}

void roll_next_stage(struct roll *roll)
{
    /* Those that were counted stay counted, whatever has become of them since. */
    for (guint i = 0; roll->stage == BEFORE_START && i < roll->entries->len; i++) {
        struct entry *entry = g_ptr_array_index(roll->entries, i);
        entry->reports_at_start = entry->stats.reports;
        entry->left_before_start = entry->stats.flags & PGM_RECEIVER_LEFT;
    }
    if (roll->stage != BEFORE_START)
        refresh(roll);
    roll->stage++;
}

void roll_note_more_data(struct roll *roll)
{
    refresh(roll);
    for (guint i = 0; i < roll->entries->len; i++) {
        struct entry *entry = g_ptr_array_index(roll->entries, i);
        entry->left_before_more = entry->stats.flags & PGM_RECEIVER_LEFT;
    }
}

/* With --count, it need not wait to hear that the feed has ended. */
static bool left_with_everything(const struct entry *entry)
{
    return (entry->stats.flags & (PGM_RECEIVER_LEFT | PGM_RECEIVER_INCOMPLETE)) ==
               PGM_RECEIVER_LEFT &&
           entry->stats.unread_packets == 0 && !entry->left_before_more;
}

/* It joined a feed late, or left it early with nothing lost. */
static bool was_passing_by(const struct entry *entry)
{
    const uint32_t flags = entry->stats.flags;
    return flags & PGM_RECEIVER_INCOMPLETE
               ? entry->met_in != BEFORE_START && !(flags & PGM_RECEIVER_EVICTED)
               : (flags & (PGM_RECEIVER_LEFT | PGM_RECEIVER_DONE)) == PGM_RECEIVER_LEFT;
}

/* NULL if the receiver has everything. */
static const char *shortfall(const struct entry *entry)
{
    const uint32_t flags = entry->stats.flags;
    if ((flags & (PGM_RECEIVER_DONE | PGM_RECEIVER_INCOMPLETE)) == PGM_RECEIVER_DONE)
        return NULL;
    if (flags & PGM_RECEIVER_SMALL_MTU)
        return small_mtu;
    if (flags & PGM_RECEIVER_LOSSY)
        return "most packets do not reach it";
    if (flags & PGM_RECEIVER_INCOMPLETE)
        return entry->met_in == BEFORE_START ? "it lost data, and its own messages say why"
                                             : "it started late or lost data";
    if (flags & PGM_RECEIVER_LEFT)
        return "it left before the end";
    if (flags & PGM_RECEIVER_EVICTED)
        return "it stalled or vanished, and was no longer waited for";
    if (flags & PGM_RECEIVER_LEFT_BEHIND)
        return "it is slower than min-rate";
    return "it did not answer at the end";
}

/* One whose first report comes after the end is either far away, or there for the next transfer. */
static bool took_part(const struct entry *entry, GHashTable *hosts_so_far)
{
    if (entry->met_in == AFTER_END)
        return !g_hash_table_contains(hosts_so_far, entry->stats.address) &&
               (shortfall(entry) == NULL || entry->stats.repair_requests > 0);
    if (entry->met_in == IN_MID_STREAM || entry->is_present)
        return true;
    return !entry->left_before_start && entry->stats.reports > entry->reports_at_start;
}

int roll_report(struct roll *roll, unsigned wanted)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned counted = 0;
    unsigned whole = 0;
    bool has_had_visitors = false;
    refresh(roll);
    for (guint i = 0; i < roll->entries->len; i++) {
        struct entry *entry = g_ptr_array_index(roll->entries, i);
        if (!took_part(entry, hosts))
            continue;
        if (entry->met_in != AFTER_END)
            g_hash_table_add(hosts, entry->stats.address);
        if (roll->is_feed && was_passing_by(entry) &&
            (wanted == 0 || entry->met_in != BEFORE_START)) {
            has_had_visitors = true;
            continue;
        }
        const char *why = roll->is_feed && left_with_everything(entry) ? NULL : shortfall(entry);
        if (why == NULL)
            say("%s got everything", entry->stats.address);
        else
            complain("%s did not confirm the whole stream: %s", entry->stats.address, why);
        counted++;
        whole += why == NULL;
    }
    counted = MAX(counted, wanted);
    if (counted == 0)
        return has_had_visitors ? TOOL_OK : -1;
    (whole == counted ? say : complain)("%u of %u receivers got everything", whole, counted);
    return whole == counted ? TOOL_OK : PGMCAT_INCOMPLETE;
}

bool roll_report_strangers(const struct roll *roll)
{
    size_t count = 0;
    g_autofree struct pgm_receiver_stats *all = list_receivers(roll->sock, &count);
    bool is_any = false;
    for (size_t i = 0; i < count; i++) {
        const bool is_narrow = all[i].flags & PGM_RECEIVER_SMALL_MTU;
        if (all[i].flags & PGM_RECEIVER_FLOW || (!is_narrow && all[i].requests_late == 0))
            continue;
        complain("%s lacks data: %s", all[i].address,
                 is_narrow ? small_mtu : "it asked for some that the sender no longer held");
        is_any = true;
    }
    return is_any;
}
