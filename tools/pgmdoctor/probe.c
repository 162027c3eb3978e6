#include "probe.h"

#include "tool.h"
#include "wire/checksum.h"

#define MAGIC "pgmprobe"

enum { UDP_HEADER = 8, IPV4_HEADER = 20, IPV6_HEADER = 40, SMALLEST = 128 };

static void interrupt(void *transport)
{
    pgm_transport *self = transport;
    self->ops->signal(self, PGM_FD_STOP, true);
}

bool probe_membership(probe *self, pgm_membership_change change, pgm_error_t **error)
{
    const pgm_membership request = { .change = change,
                                     .group = g_array_index(self->patient->groups, pgm_addr, 0) };
    return self->transport->ops->membership(self->transport, &request, error);
}

static bool connect_transport(probe *self, pgm_error_t **error)
{
    const patient *subject = self->patient;
    pgm_transport *transport = self->transport;

    return transport->ops->bind(transport, &subject->config, &self->stats, subject->interface.index,
                                &subject->interface.address, error) &&
           (!subject->config.can_receive || probe_membership(self, PGM_MEMBER_JOIN, error)) &&
           transport->ops->connect(transport, &g_array_index(subject->groups, pgm_addr, 0), error);
}

bool probe_open(probe *self, patient *subject, probe_handler handle, void *role)
{
    pgm_error_t *error = NULL;

    *self = (probe){ .patient = subject,
                     .port = subject->endpoint.port % UINT16_MAX + 1,
                     .handle = handle,
                     .role = role };
    subject->config.timestamps = true;
    self->transport = pgm_kernel_transport_new(subject->family, subject->endpoint.is_raw, &error);
    if (self->transport && connect_transport(self, &error)) {
        tool_drop_privileges();
        tool_on_stop(interrupt, self->transport);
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
    if (self->transport)
        self->transport->ops->destroy(self->transport);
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
    else if (!origin->is_relayed) /* a real source on this host may be waiting for it */
        self->transport->ops->relay(self->transport, origin, bytes, length);
}

bool probe_wait(probe *self, gint64 deadline_us)
{
    pgm_transport *transport = self->transport;
    const gint64 drained_by = MAX(deadline_us, g_get_monotonic_time()) + PROBE_ROUND_US;

    while (!tool_stopping()) {
        const pgm_incoming *datagrams = NULL;
        bool more = false;
        size_t count = transport->ops->receive(transport, &datagrams, &more);
        for (const pgm_incoming *each = datagrams; count > 0; each++, count--)
            for (size_t at = 0; at < each->length; at += each->segment)
                take_packet(self, each, each->bytes + at, MIN(each->segment, each->length - at));

        gint64 now = g_get_monotonic_time();
        if (now >= (more ? drained_by : deadline_us))
            return true;
        if (!more)
            transport->ops->wait(transport, 0,
                                 transport->ops->now(transport) + (uint64_t)(deadline_us - now));
    }
    return false;
}

void probe_transmit(probe *self, pgm_packet *packet, const probe_note *note, const pgm_addr *to)
{
    const size_t outside = (self->patient->family == AF_INET ? IPV4_HEADER : IPV6_HEADER) +
                           (self->patient->endpoint.is_raw ? 0U : UDP_HEADER);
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
    self->transport->ops->send(self->transport, &outgoing, 1, &result);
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
