#include "probe.h"

#include "link/udp/factory.h"
#include "os/host_poller.h"
#include "tool.h"
#include "wire/checksum.h"

#define MAGIC "pgmprobe"

enum { SMALLEST = 128 };

static void interrupt(void *poller)
{
    pgm_poller *self = poller;
    self->ops->signal(self, PGM_FD_STOP, true);
}

bool probe_membership(probe *self, pgm_membership_change change, pgm_error_t **error)
{
    const pgm_membership request = { .change = change,
                                     .group = g_array_index(self->patient->groups, pgm_addr, 0) };
    return pgm_links_change_membership(&self->links, &request, error);
}

static bool open_links(probe *self, pgm_error_t **error)
{
    const patient *subject = self->patient;
    const pgm_link_request request = { .config = &subject->config,
                                       .stats = &self->stats,
                                       .poller = self->poller,
                                       .interface = subject->interface.index,
                                       .address = subject->interface.address };
    pgm_link_factory *factory = pgm_ip_factory_new(
        subject->family, subject->endpoint.is_raw ? IPPROTO_PGM : IPPROTO_UDP, error);
    const bool is_open = factory && pgm_links_open(&self->links, factory, &request, error);
    if (factory)
        factory->destroy(factory);

    return is_open &&
           (!subject->config.can_receive || probe_membership(self, PGM_MEMBER_JOIN, error)) &&
           pgm_links_connect(&self->links, &g_array_index(subject->groups, pgm_addr, 0), error);
}

bool probe_open(probe *self, patient *subject, probe_handler handle, void *role)
{
    pgm_error_t *error = NULL;

    *self = (probe){ .patient = subject,
                     .port = subject->endpoint.port % UINT16_MAX + 1,
                     .handle = handle,
                     .role = role };
    subject->config.timestamps = true;
    self->poller = pgm_host_poller_new(&error);
    if (self->poller && open_links(self, &error)) {
        tool_drop_privileges();
        tool_on_stop(interrupt, self->poller);
        return true;
    }
    finding *found = finding_add(subject->findings, SEVERITY_PROBLEM, "cannot-open",
                                 "The probe cannot open the endpoint");
    finding_cause(found, "%s", error->message);
    finding_fix(found, "sudo ss -uapn sport = :%u  # shows who has the port",
                subject->endpoint.port);
    pgm_error_free(error);
    probe_close(self);
    return false;
}

void probe_close(probe *self)
{
    tool_on_stop(NULL, NULL);
    pgm_links_close(&self->links);
    if (self->poller)
        self->poller->ops->destroy(self->poller);
}

/* Converts either way. */
static probe_note swap_order(probe_note note)
{
    note.sent_us = GUINT64_TO_BE(note.sent_us);
    note.nak_us = GUINT64_TO_BE(note.nak_us);
    note.round = GUINT32_TO_BE(note.round);
    note.rounds = GUINT32_TO_BE(note.rounds);
    note.listener = GUINT32_TO_BE(note.listener);
    note.size = GUINT16_TO_BE(note.size);
    note.mtu = GUINT16_TO_BE(note.mtu);
    return note;
}

static bool read_note(const pgm_packet *packet, probe_note *note)
{
    const uint64_t latest_us = G_MAXINT64 / 8; /* so that sums of differences cannot overflow */

    if ((packet->type != PGM_ODATA && packet->type != PGM_RDATA) ||
        packet->payload_length < sizeof *note)
        return false;
    memcpy(note, packet->payload, sizeof *note);
    *note = swap_order(*note);
    return memcmp(note->magic, MAGIC, sizeof note->magic) == 0 &&
           note->rounds <= PROBE_MOST_ROUNDS && note->round < PROBE_MOST_ROUNDS &&
           note->sent_us < latest_us && note->nak_us < latest_us;
}

uint16_t probe_endpoint_port(const pgm_packet *packet)
{
    probe_note note;

    if (!read_note(packet, &note))
        return ntohs(packet->port);
    return packet->port == 1 ? UINT16_MAX : (uint16_t)(packet->port - 1);
}

static void take_packet(probe *self, const pgm_incoming *origin, const uint8_t *bytes,
                        size_t length)
{
    pgm_packet packet;
    probe_note note;

    if (pgm_packet_parse(bytes, length, &packet) != PGM_PARSED || !pgm_packet_verify(bytes, length))
        return;
    if (packet.port == self->port && packet.type == PGM_NAK)
        self->handle(self, origin, &packet, NULL);
    else if (packet.port == self->port && read_note(&packet, &note))
        self->handle(self, origin, &packet, &note);
    else if (pgm_addr_is_multicast(&origin->to))
        self->other_packets++;
    else /* a real source on this host may be waiting for it */
        pgm_links_forward(&self->links, origin, bytes, length);
}

/* Returns whether it may hold more. */
static bool read_link(probe *self, pgm_link *link)
{
    const pgm_arrivals arrivals = link->ops->receive(link, false);

    for (size_t i = 0; i < arrivals.count; i++) {
        const pgm_incoming *each = &arrivals.datagrams[i];
        for (size_t at = 0; at < each->length; at += each->segment)
            take_packet(self, each, each->bytes + at, MIN(each->segment, each->length - at));
    }
    return arrivals.may_have_more;
}

bool probe_wait(probe *self, gint64 deadline_us)
{
    pgm_poller *poller = self->poller;
    const gint64 drained_by = MAX(deadline_us, g_get_monotonic_time()) + PROBE_ROUND_US;

    while (!tool_stopping()) {
        bool more = false;
        if (pgm_poller_is_raised(poller, PGM_FD_REVIEW))
            pgm_links_review(&self->links, poller);
        for (unsigned i = 0; i < self->links.count; i++)
            more |= read_link(self, self->links.each[i]);

        gint64 now = g_get_monotonic_time();
        if (now >= (more ? drained_by : deadline_us))
            return true;
        if (!more)
            poller->ops->wait(poller, 1U << PGM_FD_REVIEW,
                              poller->ops->now(poller) + (uint64_t)(deadline_us - now));
    }
    return false;
}

void probe_transmit(probe *self, pgm_packet *packet, const probe_note *note, const pgm_addr *to)
{
    const size_t outside = self->links.each[0]->header_size;
    const size_t header = pgm_packet_header_size(packet);
    const size_t length =
        note ? MAX(note->size, outside + header + sizeof *note) - outside : header;
    g_autofree uint8_t *bytes = g_malloc0(length);
    pgm_send_result result = PGM_SENT;

    packet->port = self->port;
    packet->payload_length = (uint16_t)(length - header);
    if (note) {
        probe_note stamped = *note;
        memcpy(stamped.magic, MAGIC, sizeof stamped.magic);
        stamped.sent_us = (uint64_t)g_get_real_time();
        stamped = swap_order(stamped);
        memcpy(bytes + header, &stamped, sizeof stamped);
    }
    pgm_packet_build(packet, pgm_checksum(bytes + header, length - header), bytes);
    const pgm_outgoing outgoing = { .bytes = bytes, .to = to, .length = (uint16_t)length };
    pgm_links_send(&self->links, &outgoing, 1, &result);
}

int64_t probe_arrival_us(const pgm_incoming *origin)
{
    return origin->arrival_ns ? (int64_t)(origin->arrival_ns / 1000) : g_get_real_time();
}

size_t probe_sizes(uint16_t mtu, uint16_t sizes[PROBE_MOST_SIZES])
{
    /* What tunnels, PPPoE and jumbo frames commonly leave. */
    static const uint16_t usual[] = { SMALLEST, 576,  1000, 1280, 1360, 1400, 1420,
                                      1450,     1476, 1492, 1500, 4000, 9000 };
    size_t count = 0;

    for (; count < G_N_ELEMENTS(usual) && usual[count] < mtu; count++)
        sizes[count] = usual[count];
    sizes[count] = mtu;
    return count + 1;
}
