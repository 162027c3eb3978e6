/* A mock intruder. It acts only on hearing a true packet, so it falls silent with the group. */
#include "seal/keyring.h"
#include "world/insider.h"

enum { MOST_AGAIN = 3, AN_HOUR_MS = 3600000 };

typedef struct intruder {
    sim_host *host;
    uint64_t random;
    uint64_t heard;
} intruder;

static uint64_t below(intruder *self, uint64_t limit)
{
    return sim_random(&self->random) % limit;
}

static void on_due(void *host, sim_datagram *datagram)
{
    sim_transmit(datagram, ((sim_host *)host)->world->now);
}

static void send_after(sim_host *host, uint64_t delay, const sim_packet *like, const void *bytes,
                       size_t length)
{
    sim_packet envelope = *like;
    envelope.sender = host;
    envelope.time = host->world->now + delay;
    sim_datagram *datagram = sim_datagram_new(&envelope, bytes, length);
    datagram->is_raw = like->from.port == 0;
    sim_schedule(host->world, envelope.time, on_due, host, datagram);
    sim_datagram_release(datagram);
}

void sim_inject(sim_host *host, const sim_packet *like, const void *bytes, size_t length)
{
    send_after(host, 0, like, bytes, length);
}

/* From nothing to many seconds. */
static uint64_t some_delay(intruder *self)
{
    return below(self, UINT64_C(1) << below(self, 25));
}

static void send_later(intruder *self, const sim_packet *like, const void *bytes, size_t length)
{
    send_after(self->host, some_delay(self), like, bytes, length);
}

static void replay(intruder *self, const sim_packet *packet)
{
    sim_packet like = *packet;
    if (below(self, 4) == 0)
        like.path ^= 1;
    for (uint64_t times = 1 + below(self, MOST_AGAIN); times > 0; times--)
        send_later(self, &like, packet->bytes, packet->length);
}

static void alter(intruder *self, const sim_packet *packet)
{
    uint8_t *bytes = memcpy(g_malloc0(packet->length + 1), packet->bytes, packet->length);
    size_t length = packet->length;
    const size_t at = below(self, below(self, 2) ? PGM_SEALED_HEADER_SIZE : length);
    switch (below(self, 4)) {
    case 0:
        length = below(self, 2) ? at + 1 : length + 1;
        break;
    case 1: /* a count far ahead would move a careless window past the stream */
        bytes[PGM_SEALED_AT_COUNT + below(self, 4)] ^= 0x40;
        break;
    default:
        bytes[at] ^= (uint8_t)(1 + below(self, 255));
    }
    send_later(self, packet, bytes, length);
    g_free(bytes);
}

/* The same packet as a session of the past, or a live stream elsewhere, would have sealed it, and
 * with other data. The intruder has no key: the world makes these recordings for it. */
static void play_recording(intruder *self, const sim_packet *packet)
{
    pgm_sealed header;
    pgm_sealed_read(packet->bytes, &header);
    const pgm_keys *keys = sim_insider_keys(self->host->world, &header.mark.salt);
    pgm_keyring *ring = keys ? pgm_keyring_new(keys, 0) : NULL;
    if (!ring)
        return;
    const size_t length = packet->length - PGM_SEAL_OVERHEAD;
    const uint16_t port = header.port;
    const pgm_mark source = { .salt = { { 1 } }, .count = header.binding };
    uint8_t *plain = memcpy(g_malloc(length), packet->plain, length);
    uint8_t *sealed = g_malloc(packet->length);
    plain[length - 1] ^= 1;
    header.mark.salt = (pgm_salt){ { (uint8_t)below(self, 200) } };
    const uint64_t kind = below(self, 3);
    /* An answer of the past was to some other receiver. */
    for (size_t at = PGM_COMMON_HEADER_SIZE;
         kind == 0 && plain[PGM_AT_TYPE] == PGM_ANSWER && at < length; at += PGM_TOKEN_SIZE)
        plain[at] ^= 1;
    if (kind == 0)
        header.time_ms -= AN_HOUR_MS;
    else if (kind == 1)
        header.binding ^= 2;
    else
        header.port ^= 1;
    if (pgm_keyring_seal(ring, &header, &source, plain, length, sealed)) {
        memcpy(sealed + 2, &port, sizeof port);
        send_later(self, packet, sealed, packet->length);
    }
    pgm_keyring_free(ring);
    g_free(plain);
    g_free(sealed);
}

static bool overhear(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    intruder *self = data;
    if (stage != SIM_ARRIVED || !packet->plain || packet->sender == self->host)
        return true;
    /* Every member hears a packet for the group, and would hear each of its echoes. */
    const bool is_shared = pgm_addr_is_multicast(&packet->to);
    if (is_shared && below(self, host->world->machines->len / 2) > 0)
        return true;
    /* The opening of a stream, with its challenges, gets the most attention. */
    switch (below(self, self->heard++ < 200 ? 8 : 40)) {
    case 0:
    case 1:
        replay(self, packet);
        break;
    case 2:
        alter(self, packet);
        break;
    case 3:
        send_later(self, packet, packet->plain, packet->length - PGM_SEAL_OVERHEAD);
        break;
    case 4:
        play_recording(self, packet);
        break;
    case 5:
        send_after(self->host, below(self, 2 * SIM_MS), packet, packet->bytes, packet->length);
        return false;
    default:
        break;
    }
    return true;
}

void sim_add_intruder(sim_world *world, uint64_t seed)
{
    intruder *self = sim_allocate(world, sizeof *self);
    *self = (intruder){ .host = sim_add_host(world), .random = seed };
    sim_add_filter(world, overhear, self);
}
