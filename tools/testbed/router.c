#include "router.h"

#include <net/ethernet.h>
#include <netinet/in.h>
#include <string.h>

enum { IGMP3_REPORT = 0x22, MLD2_REPORT = 143, REPORT_HEADER = 8, RECORD_HEADER = 4 };

/* RFC 3376, section 4.2.12. */
enum record_type { IS_INCLUDE = 1, IS_EXCLUDE, TO_INCLUDE, TO_EXCLUDE, ALLOW, BLOCK };

/* One host's wish for one group and one source, or for any source if that is all zeros.
 * Excluded sources are left for the host to drop. */
typedef struct interest {
    guint8 host[ETH_ALEN];
    guint8 group[16];
    guint8 source[16];
} interest;

typedef struct ip_packet {
    gsize address_size;
    const guint8 *source;
    const guint8 *destination;
    guint8 *hops;
    guint8 protocol;
    const guint8 *payload;
} ip_packet;

static gsize read16(const guint8 *bytes)
{
    return (gsize)bytes[0] << 8 | bytes[1];
}

GHashTable *interests_new(void)
{
    return g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
}

static void set_interest(GHashTable *interests, const interest *wish, gboolean is_wanted)
{
    GBytes *key = g_bytes_new(wish, sizeof *wish);
    if (is_wanted)
        g_hash_table_add(interests, g_bytes_ref(key));
    else
        g_hash_table_remove(interests, key);
    g_bytes_unref(key);
}

static gboolean has_host_and_group(gpointer key, G_GNUC_UNUSED gpointer value, gpointer wish)
{
    return memcmp(g_bytes_get_data(key, NULL), wish, offsetof(interest, source)) == 0;
}

static gboolean wants(GHashTable *interests, const ip_packet *packet)
{
    static const guint8 any[16];
    GHashTableIter cursor;
    gpointer key = NULL;
    g_hash_table_iter_init(&cursor, interests);
    while (g_hash_table_iter_next(&cursor, &key, NULL)) {
        const interest *wish = g_bytes_get_data(key, NULL);
        if (memcmp(wish->group, packet->destination, packet->address_size) == 0 &&
            (memcmp(wish->source, any, sizeof any) == 0 ||
             memcmp(wish->source, packet->source, packet->address_size) == 0))
            return TRUE;
    }
    return FALSE;
}

/* IGMPv3 and MLDv2 reports differ only in the size of an address. */
static void read_report(GHashTable *interests, const guint8 *host, const ip_packet *packet,
                        const guint8 *end)
{
    const gsize size = packet->address_size;
    const guint8 *record = packet->payload + REPORT_HEADER;
    while (record + RECORD_HEADER + size <= end) {
        const guint8 type = record[0];
        const guint8 *sources = record + RECORD_HEADER + size;
        const guint8 *sources_end = sources + read16(record + 2) * size;
        if (sources_end > end)
            return;
        interest wish = { 0 };
        memcpy(wish.host, host, sizeof wish.host);
        memcpy(wish.group, record + RECORD_HEADER, size);
        if (type != ALLOW && type != BLOCK)
            g_hash_table_foreach_remove(interests, has_host_and_group, &wish);
        if (type == IS_EXCLUDE || type == TO_EXCLUDE) {
            set_interest(interests, &wish, TRUE);
        } else {
            for (const guint8 *source = sources; source < sources_end; source += size) {
                memcpy(wish.source, source, size);
                set_interest(interests, &wish, type != BLOCK);
            }
        }
        record = sources_end + (gsize)record[1] * 4;
    }
}

static gboolean parse_ip(guint8 *frame, gsize length, ip_packet *packet)
{
    guint8 *ip = frame + ETH_HLEN;
    if (length >= ETH_HLEN + 20 && read16(ip - 2) == ETHERTYPE_IP) {
        *packet = (ip_packet){ 4, ip + 12, ip + 16, ip + 8, ip[9], ip + (gsize)(ip[0] & 15) * 4 };
    } else if (length >= ETH_HLEN + 48 && read16(ip - 2) == ETHERTYPE_IPV6) {
        *packet = (ip_packet){ 16, ip + 8, ip + 24, ip + 7, ip[6], ip + 40 };
        if (packet->protocol == IPPROTO_HOPOPTS) {
            packet->protocol = ip[40];
            packet->payload += ((gsize)ip[41] + 1) * 8;
        }
    } else {
        return FALSE;
    }
    return packet->payload < frame + length;
}

gboolean route_frame(guint8 *frame, gsize length, GHashTable *here, GHashTable *there)
{
    ip_packet packet;
    if (!parse_ip(frame, length, &packet))
        return TRUE;
    if ((packet.protocol == IPPROTO_IGMP && packet.payload[0] == IGMP3_REPORT) ||
        (packet.protocol == IPPROTO_ICMPV6 && packet.payload[0] == MLD2_REPORT)) {
        read_report(here, frame + ETH_ALEN, &packet, frame + length);
        return FALSE;
    }
    if (packet.protocol == IPPROTO_ICMPV6)
        return TRUE;
    const gboolean is_multicast = frame[0] & 1;
    if (*packet.hops <= 1 || (is_multicast && !wants(there, &packet)))
        return FALSE;
    --*packet.hops;
    if (packet.address_size == 4) {
        guint8 *checksum = packet.hops + 2;
        gsize sum = read16(checksum) + 0x100; /* RFC 1141 */
        sum += sum >> 16;
        checksum[0] = (guint8)(sum >> 8);
        checksum[1] = (guint8)sum;
    }
    return TRUE;
}
