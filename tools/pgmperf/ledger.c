#include "ledger.h"

struct gap {
    uint64_t first;
    uint64_t end;
};

static struct gap *gap_at(const struct ledger *ledger, guint index)
{
    return &g_array_index(ledger->gaps, struct gap, index);
}

static void forget_gaps(struct ledger *ledger, guint count)
{
    for (guint i = 0; i < count; i++) {
        const uint64_t length = gap_at(ledger, i)->end - gap_at(ledger, i)->first;
        ledger->runs[MIN(63 - __builtin_clzll(length), LEDGER_RUN_BUCKETS - 1)]++;
    }
    g_array_remove_range(ledger->gaps, 0, count);
}

static void skip(struct ledger *ledger, uint32_t count)
{
    if (ledger->gaps == NULL)
        ledger->gaps = g_array_new(FALSE, FALSE, sizeof(struct gap));
    const struct gap gap = { ledger->next, ledger->next + count };
    g_array_append_val(ledger->gaps, gap);
    ledger->missing += count;
    ledger->next = gap.end;
}

static bool fill(struct ledger *ledger, uint64_t position)
{
    const guint count = ledger->gaps != NULL ? ledger->gaps->len : 0;
    guint low = 0;
    for (guint high = count; low < high;) {
        const guint middle = (low + high) / 2;
        if (gap_at(ledger, middle)->end <= position)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count || gap_at(ledger, low)->first > position)
        return false;

    const struct gap after = { position + 1, gap_at(ledger, low)->end };
    gap_at(ledger, low)->end = position;
    if (after.first < after.end)
        g_array_insert_val(ledger->gaps, low + 1, after);
    if (gap_at(ledger, low)->first == position)
        g_array_remove_index(ledger->gaps, low);
    ledger->missing--;
    return true;
}

/* How far sequence is past the next one expected, or 0 if it is not. */
static uint32_t distance_ahead(const struct ledger *ledger, uint32_t sequence)
{
    const uint32_t distance = sequence - (uint32_t)ledger->next;
    return distance <= INT32_MAX || sequence >= ledger->next ? distance : 0;
}

enum ledger_result ledger_add(struct ledger *ledger, uint32_t sequence)
{
    if (G_UNLIKELY(sequence != (uint32_t)ledger->next)) {
        if (ledger->gaps != NULL && ledger->gaps->len >= 2 * LEDGER_GAPS)
            forget_gaps(ledger, LEDGER_GAPS);
        const uint32_t ahead = distance_ahead(ledger, sequence);
        if (ahead == 0) {
            const uint32_t behind = (uint32_t)ledger->next - sequence;
            return fill(ledger, ledger->next - behind) ? LEDGER_LATE : LEDGER_DUPLICATE;
        }
        skip(ledger, ahead);
    }
    ledger->next++;
    return LEDGER_NEW;
}

void ledger_end(struct ledger *ledger, uint32_t count)
{
    if (!ledger->ended && distance_ahead(ledger, count) > 0)
        skip(ledger, distance_ahead(ledger, count));
    ledger->ended = true;
}

void ledger_close(struct ledger *ledger)
{
    if (ledger->gaps == NULL)
        return;
    forget_gaps(ledger, ledger->gaps->len);
    g_array_unref(ledger->gaps);
    ledger->gaps = NULL;
}
