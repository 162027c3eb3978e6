#include "datagram.h"

#include "reassembly.h"
#include "wire/layout.h"

#include <glib.h>
#include <net/ethernet.h>
#include <pcap/dlt.h>

enum {
    ETHERTYPE_QINQ = 0x88a8,
    ETHERTYPE_OLD_QINQ = 0x9100,
    VLAN_TAG_SIZE = 4,
    IPV4_SIZE = 20,
    IPV6_SIZE = 40,
    EXTENSION_UNIT = 8,
    UDP_SIZE = 8,
    NO_ETHERTYPE = -1
};

static const struct link {
    int type;
    int ethertype_at;
    size_t size;
} links[] = {
    { DLT_EN10MB, 12, 14 },        { DLT_LINUX_SLL, 14, 16 },     { DLT_LINUX_SLL2, 0, 20 },
    { DLT_RAW, NO_ETHERTYPE, 0 },  { DLT_IPV4, NO_ETHERTYPE, 0 }, { DLT_IPV6, NO_ETHERTYPE, 0 },
    { DLT_NULL, NO_ETHERTYPE, 4 }, { DLT_LOOP, NO_ETHERTYPE, 4 },
};

static const struct link *find_link(int type)
{
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        if (links[i].type == type)
            return &links[i];
    return NULL;
}

bool datagram_knows_link(int link_type)
{
    return find_link(link_type) != NULL;
}

static bool strip_link(const struct frame *frame, struct span *data)
{
    const struct link *link = find_link(frame->link_type);
    if (frame->data.kept <= link->size)
        return false;
    *data = span_skip(frame->data, link->size);
    if (link->ethertype_at == NO_ETHERTYPE)
        return true;

    uint16_t type = pgm_get16(frame->data.bytes + link->ethertype_at);
    while ((type == ETHERTYPE_VLAN || type == ETHERTYPE_QINQ || type == ETHERTYPE_OLD_QINQ) &&
           data->kept > VLAN_TAG_SIZE) {
        type = pgm_get16(data->bytes + 2);
        *data = span_skip(*data, VLAN_TAG_SIZE);
    }
    return type == ETHERTYPE_IP || type == ETHERTYPE_IPV6;
}

/* Offload leaves a length of 0 in some headers. The frame's own then serves, but a damaged one must
 * not stand for millions of hidden packets. */
static struct span limit_to_stated(struct span data, size_t stated)
{
    const size_t most = stated > 0 ? stated : MAX(data.kept, UINT16_MAX);
    return most < data.length ? span_limit(data, most) : data;
}

static void set_addresses(struct datagram *datagram, uint16_t family, const uint8_t *both)
{
    const size_t size = family == AF_INET ? 4 : 16;
    datagram->from = datagram->to = (pgm_addr){ .family = family };
    memcpy(datagram->from.bytes, both, size);
    memcpy(datagram->to.bytes, both + size, size);
}

static bool strip_ipv4(struct datagram *datagram, struct fragment *fragment)
{
    const uint8_t *ip = datagram->data.bytes;
    const size_t size = (size_t)(ip[0] & 0x0f) * 4;
    if (size < IPV4_SIZE || datagram->data.kept < size)
        return false;
    const struct span whole = limit_to_stated(datagram->data, pgm_get16(ip + 2));
    if (whole.length < size)
        return false;
    set_addresses(datagram, AF_INET, ip + 12);
    datagram->ttl = ip[8];
    datagram->data = span_skip(whole, size);
    *fragment = (struct fragment){ .id = pgm_get16(ip + 4),
                                   .protocol = ip[9],
                                   .offset = (size_t)(pgm_get16(ip + 6) & IP_OFFMASK) * 8,
                                   .has_more = pgm_get16(ip + 6) & IP_MF };
    return true;
}

static bool is_extension(uint8_t protocol)
{
    return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
           protocol == IPPROTO_DSTOPTS || protocol == IPPROTO_FRAGMENT;
}

static bool strip_ipv6(struct datagram *datagram, struct fragment *fragment)
{
    struct span *data = &datagram->data;
    const uint8_t *ip = data->bytes;
    if (data->kept < IPV6_SIZE)
        return false;
    set_addresses(datagram, AF_INET6, ip + 8);
    datagram->ttl = ip[7];
    *data = limit_to_stated(span_skip(*data, IPV6_SIZE), pgm_get16(ip + 4));
    *fragment = (struct fragment){ .protocol = ip[6] };

    while (is_extension(fragment->protocol) && fragment->offset == 0 && !fragment->has_more) {
        const uint8_t *header = data->bytes;
        size_t size = EXTENSION_UNIT;
        if (data->kept < size)
            return false;
        if (fragment->protocol == IPPROTO_FRAGMENT) {
            fragment->id = pgm_get32(header + 4);
            fragment->offset = pgm_get16(header + 2) & ~7U;
            fragment->has_more = header[3] & 1;
        } else {
            size += (size_t)header[1] * EXTENSION_UNIT;
        }
        if (data->length < size)
            return false;
        fragment->protocol = header[0];
        *data = span_skip(*data, size);
    }
    return true;
}

bool datagram_from_frame(const struct frame *frame, struct reassembly *reassembly,
                         struct datagram *datagram)
{
    struct span *data = &datagram->data;
    struct fragment fragment;
    if (!strip_link(frame, data))
        return false;
    const int version = data->bytes[0] >> 4;
    if (!(version == 4 && strip_ipv4(datagram, &fragment)) &&
        !(version == 6 && strip_ipv6(datagram, &fragment)))
        return false;

    datagram->is_udp = fragment.protocol == IPPROTO_UDP;
    if (!datagram->is_udp && fragment.protocol != IPPROTO_PGM)
        return false;
    if ((fragment.offset > 0 || fragment.has_more) &&
        !reassembly_add(reassembly, &fragment, frame->time_ns, datagram))
        return false;
    if (!datagram->is_udp)
        return true;

    if (data->kept < UDP_SIZE)
        return false;
    datagram->from.port = pgm_get16(data->bytes);
    datagram->to.port = pgm_get16(data->bytes + 2);
    *data = span_skip(*data, UDP_SIZE);
    return true;
}
