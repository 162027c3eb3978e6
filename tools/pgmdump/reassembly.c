#include "reassembly.h"

#include <glib.h>

enum { SLOTS = 64, LONGEST = 65536, BLOCK = 8, LIFETIME_SECONDS = 5 };

struct slot {
    uint64_t serial; /* 0: free */
    int64_t began_ns;
    pgm_addr from;
    pgm_addr to;
    uint32_t id;
    uint8_t protocol;
    size_t length; /* 0 until the last fragment comes */
    size_t kept;   /* where the snap length first cut a fragment */
    bool has_block[LONGEST / BLOCK];
};

struct reassembly {
    uint64_t serial;
    struct slot slots[SLOTS];
    uint8_t bytes[SLOTS][LONGEST];
};

struct reassembly *reassembly_new(void)
{
    return g_new0(struct reassembly, 1);
}

static struct slot *find_slot(struct reassembly *reassembly, const struct fragment *fragment,
                              int64_t time_ns, const struct datagram *datagram)
{
    struct slot *oldest = reassembly->slots;
    for (struct slot *slot = oldest; slot < reassembly->slots + SLOTS; slot++) {
        if (slot->serial != 0 && slot->id == fragment->id && slot->protocol == fragment->protocol &&
            time_ns - slot->began_ns < LIFETIME_SECONDS * NS_PER_SECOND &&
            pgm_addr_same_host(&slot->from, &datagram->from) &&
            pgm_addr_same_host(&slot->to, &datagram->to))
            return slot;
        if (slot->serial < oldest->serial)
            oldest = slot;
    }
    *oldest = (struct slot){ .serial = ++reassembly->serial,
                             .began_ns = time_ns,
                             .from = datagram->from,
                             .to = datagram->to,
                             .id = fragment->id,
                             .protocol = fragment->protocol,
                             .kept = LONGEST };
    return oldest;
}

static size_t blocks_in(size_t length)
{
    return (length + BLOCK - 1) / BLOCK;
}

bool reassembly_add(struct reassembly *reassembly, const struct fragment *fragment, int64_t time_ns,
                    struct datagram *datagram)
{
    const struct span piece = datagram->data;
    const size_t end = fragment->offset + piece.length;
    if (end > LONGEST || (fragment->has_more && piece.length % BLOCK != 0))
        return false;

    struct slot *slot = find_slot(reassembly, fragment, time_ns, datagram);
    uint8_t *bytes = reassembly->bytes[slot - reassembly->slots];
    memcpy(bytes + fragment->offset, piece.bytes, piece.kept);
    memset(slot->has_block + fragment->offset / BLOCK, true, blocks_in(piece.length));
    if (piece.kept < piece.length)
        slot->kept = MIN(slot->kept, fragment->offset + piece.kept);
    if (!fragment->has_more)
        slot->length = end;
    if (slot->length == 0 || memchr(slot->has_block, false, blocks_in(slot->length)))
        return false;

    slot->serial = 0;
    datagram->data = (struct span){ bytes, MIN(slot->kept, slot->length), slot->length };
    return true;
}
