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
static const uint64_t empty_digest = UINT64_C(0xcbf29ce484222325);

static uint64_t mix(uint64_t digest, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return digest;
}

static uint64_t mix_host(uint64_t digest, const pgm_addr *address)
{
    return mix(digest, address->bytes, sizeof address->bytes);
}

/* The header's checksum stands for the payload. Of a packet that the snap length hid on one
 * interface and not on another, only the source and the number are known. */
static uint64_t digest_of(const struct record *record, uint64_t digest)
{
    if (!record_is_sound(record) || !record_is_original(record))
        return mix(digest, record->data.bytes, MIN(record->data.kept, TELLING_BYTES));
    digest = mix(digest, &record->packet.tsi, sizeof record->packet.tsi);
    return mix(digest, &record->packet.sqn, sizeof record->packet.sqn);
}

static bool was_seen_elsewhere(struct copies *copies, struct sighting now, bool is_vague)
{
    const struct sighting *first = g_hash_table_lookup(copies->index, &now);
    if (first) {
        const int64_t apart_ns = ABS(now.time_ns - first->time_ns);
        if (first->point != now.point ? apart_ns < longest_queue_ns
                                      : is_vague && apart_ns < longest_handover_ns)
            return true;
    }
    struct sighting *slot = &copies->ring[copies->count++ % REMEMBERED];
    if (g_hash_table_lookup(copies->index, slot) == slot)
        g_hash_table_remove(copies->index, slot);
    *slot = now;
    g_hash_table_add(copies->index, slot);
    return false;
}

static bool has_crossed_another_point(struct copies *copies, const struct record *record)
{
    if (record->point.id == 0)
        return false;
    const struct datagram *datagram = record->datagram;
    const uint64_t ends = mix_host(mix_host(empty_digest, &datagram->from), &datagram->to);
    const struct sighting now = { digest_of(record, ends), record->point.id, record->time_ns };
    return was_seen_elsewhere(copies, now, record->point.is_vague);
}

static bool has_gone_to_another_receiver(struct copies *copies, const struct record *record)
{
    const pgm_addr *to = &record->datagram->to;
    if (!record_is_sound(record) || pgm_type_is_upstream(record->packet.type) ||
        pgm_addr_is_multicast(to))
        return false;
    const uint64_t receiver = mix(mix_host(empty_digest, to), &to->port, sizeof to->port);
    const struct sighting now = { digest_of(record, empty_digest), receiver, record->time_ns };
    return was_seen_elsewhere(copies, now, false);
}

bool copies_is_copy(struct copies *copies, const struct record *record)
{
    return has_crossed_another_point(copies, record) ||
           has_gone_to_another_receiver(copies, record);
}
