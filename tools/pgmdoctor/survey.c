#include "survey.h"

#include "probe.h"
#include "wire/layout.h"

#include <linux/filter.h>
#include <net/ethernet.h>
#include <netpacket/packet.h>
#include <unistd.h>

enum { IPV4_SIZE = 20, IPV6_SIZE = 40, UDP_SIZE = 8, PACKETS_A_STEP = 512 };

static bool pass_multicast_only(int fd, int family)
{
    const bool is_ipv4 = family == AF_INET;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_H | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PROTOCOL)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, is_ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6, 0, 3),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, is_ipv4 ? 16 : 24),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, is_ipv4 ? 224 : 255, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT16_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog program = { G_N_ELEMENTS(steps), steps };

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

void survey_begin(patient *self, bool all_groups)
{
    const struct sockaddr_ll everywhere = { .sll_family = AF_PACKET,
                                            .sll_protocol = htons(ETH_P_ALL) };
    const struct packet_mreq request = { .mr_ifindex = (int)self->interface.index,
                                         .mr_type = PACKET_MR_ALLMULTI };
    int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return;
    if (!pass_multicast_only(fd, self->family) ||
        bind(fd, (const struct sockaddr *)&everywhere, sizeof everywhere) != 0) {
        close(fd);
        return;
    }
    if (all_groups)
        (void)setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request);
    self->survey = g_new0(survey, 1);
    self->survey->fd = fd;
}

void survey_end(patient *self)
{
    if (self->survey)
        close(self->survey->fd);
    g_clear_pointer(&self->survey, g_free);
}

/* Returns where PGM would start, or 0. */
static size_t read_headers(const uint8_t *ip, size_t length, sighting *seen)
{
    const bool is_ipv4 = ip[0] >> 4 == 4;
    const size_t size = is_ipv4 ? 4 : 16;
    const uint8_t *addresses = ip + (is_ipv4 ? 12 : 8);
    const uint8_t protocol = ip[is_ipv4 ? 9 : 6];
    const size_t end = is_ipv4 ? (size_t)(ip[0] & 0x0f) * 4 : IPV6_SIZE;

    if (end < IPV4_SIZE || end + UDP_SIZE > length)
        return 0;
    seen->sender.family = seen->group.family = is_ipv4 ? AF_INET : AF_INET6;
    memcpy(seen->sender.bytes, addresses, size);
    memcpy(seen->group.bytes, addresses + size, size);
    if (protocol != IPPROTO_UDP)
        return protocol == IPPROTO_PGM ? end : 0;
    seen->group.port = pgm_get16(ip + end + 2);
    return end + UDP_SIZE;
}

/* The length that the first packet gives itself: with offload, a datagram is a run of them. */
static size_t first_length(const uint8_t *bytes, size_t length)
{
    size_t first = PGM_DATA_HEADER_SIZE;

    if (length < first + PGM_OPTION_HEAD_SIZE || !pgm_type_is_data(bytes[PGM_AT_TYPE]))
        return length;
    if (bytes[PGM_AT_FLAGS] & PGM_OPT_PRESENT)
        first += pgm_get16(bytes + first + 2);
    return MIN(first + pgm_get16(bytes + PGM_AT_TSDU_LENGTH), length);
}

static bool read_pgm(const uint8_t *bytes, size_t length, sighting *seen)
{
    pgm_packet packet;

    if (pgm_is_sealed(bytes, length)) {
        pgm_sealed_read(bytes, &seen->seal);
        seen->is_sealed = true;
        seen->seen_ms = (uint64_t)g_get_real_time() / 1000;
        seen->pgm_port = ntohs(seen->seal.port);
        return !seen->seal.is_upstream && seen->seal.binding == pgm_group_code(&seen->group);
    }
    length = first_length(bytes, length);
    if (pgm_packet_parse(bytes, length, &packet) != PGM_PARSED ||
        !pgm_packet_verify(bytes, length) || pgm_type_is_upstream(packet.type))
        return false;
    seen->pgm_port = probe_endpoint_port(&packet);
    seen->is_probe = seen->pgm_port != ntohs(packet.port);
    return true;
}

static void remember(survey *self, const sighting *seen)
{
    for (size_t i = 0; i < self->count; i++) {
        sighting *known = &self->streams[i];
        if (pgm_addr_same_host(&known->group, &seen->group) &&
            known->group.port == seen->group.port && known->pgm_port == seen->pgm_port &&
            known->interface == seen->interface && known->is_outgoing == seen->is_outgoing &&
            known->is_sealed == seen->is_sealed && known->is_probe == seen->is_probe) {
            known->packets++;
            return;
        }
    }
    if (self->count < SURVEY_MOST_STREAMS)
        self->streams[self->count++] = *seen;
}

void survey_read(survey *self)
{
    uint8_t bytes[UINT16_MAX];

    for (int i = 0; self && i < PACKETS_A_STEP; i++) {
        struct sockaddr_ll link = { 0 };
        socklen_t link_size = sizeof link;
        ssize_t length =
            recvfrom(self->fd, bytes, sizeof bytes, 0, (struct sockaddr *)&link, &link_size);
        if (length < 0)
            return;
        sighting seen = { .interface = (uint32_t)link.sll_ifindex,
                          .is_outgoing = link.sll_pkttype == PACKET_OUTGOING,
                          .packets = 1 };
        size_t start = length >= IPV4_SIZE ? read_headers(bytes, (size_t)length, &seen) : 0;
        if (start && read_pgm(bytes + start, (size_t)length - start, &seen))
            remember(self, &seen);
    }
}
