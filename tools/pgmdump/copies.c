#include "copies.h"

#include <glib.h>

enum { REMEMBERED = 1 << 16, TELLING_BYTES = 64 };

static const int64_t longest_queue_ns = 2 * NS_PER_SECOND;

/* Between two interfaces that a capture does not tell apart, a packet is only handed up the stack.
 */
static const int64_t longest_handover_ns = NS_PER_SECOND / 2000;

/* Its own key in the index. */
struct sighting {
    uint64_t digest;
    uint64_t point;
    int64_t time_ns;
};

struct copies {
    GHashTable *index;
    size_t count;
    struct sighting ring[REMEMBERED];
};

struct copies *copies_new(void)
{
    struct copies *copies = g_new0(struct copies, 1);
    copies->index = g_hash_table_new(g_int64_hash, g_int64_equal);
    return copies;
}

void copies_free(struct copies *copies)
{
    g_hash_table_unref(copies->index);
    g_free(copies);
}

/* FNV-1a */
static uint64_t mix(uint64_t digest, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return digest;
}

/* The header's checksum stands for the payload. Of a packet that the snap length hid on one
 * interface and not on another, only the source and the number are known. */
static uint64_t digest_of(const struct record *record)
{
    const struct datagram *datagram = record->datagram;
    uint64_t digest = UINT64_C(0xcbf29ce484222325);

    digest = mix(digest, datagram->from.bytes, sizeof datagram->from.bytes);
    digest = mix(digest, datagram->to.bytes, sizeof datagram->to.bytes);
    if (!record_is_sound(record) || !record_is_original(record))
        return mix(digest, record->data.bytes, MIN(record->data.kept, TELLING_BYTES));
    digest = mix(digest, &record->packet.tsi, sizeof record->packet.tsi);
    return mix(digest, &record->packet.sqn, sizeof record->packet.sqn);
}

bool copies_is_copy(struct copies *copies, const struct record *record)
{
    if (record->point.id == 0)
        return false;
    const struct sighting now = { digest_of(record), record->point.id, record->time_ns };
    const struct sighting *first = g_hash_table_lookup(copies->index, &now);
    if (first) {
        const int64_t apart_ns = ABS(now.time_ns - first->time_ns);
        if (first->point != now.point ? apart_ns < longest_queue_ns
                                      : record->point.is_vague && apart_ns < longest_handover_ns)
            return true;
    }
    struct sighting *slot = &copies->ring[copies->count++ % REMEMBERED];
    if (g_hash_table_lookup(copies->index, slot) == slot)
        g_hash_table_remove(copies->index, slot);
    *slot = now;
    g_hash_table_add(copies->index, slot);
    return false;
}
