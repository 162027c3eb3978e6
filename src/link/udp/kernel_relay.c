/* Sources that share a host and a UDP port.
 *
 * The kernel gives a unicast NAK to just one of their sockets. That socket sends it on, unchanged,
 * to the broadcast address of the loopback network, where all of them hear it, OpenPGM's too.
 * That loses the sender's address, so a note goes first, which is not PGM and which others drop. */
#include "link/udp/kernel.h"

typedef struct origin_note {
    uint8_t magic[8]; /* the fifth byte, where PGM has its type, is no type */
    uint8_t address[16];
    uint8_t is_ipv6;
    uint8_t path;
    uint8_t port[2];
} origin_note;

static const uint8_t note_magic[8] = { 'f', 'r', 'o', 'm', 0xff, 0, 0, 1 };

const pgm_addr pgm_relay_address = { .bytes = { 127, 255, 255, 255 }, .family = AF_INET };

static bool open_relay_sender(pgm_kernel *kernel)
{
    struct sockaddr_in local = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t length = sizeof local;
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    kernel->relay_sender = fd;
    if (fd < 0 || !pgm_set_int_option(fd, SOL_SOCKET, SO_BROADCAST, 1) ||
        bind(fd, (struct sockaddr *)&local, length) != 0 ||
        getsockname(fd, (struct sockaddr *)&local, &length) != 0) {
        pgm_close_descriptor(&kernel->relay_sender);
        return false;
    }
    kernel->relay_port = ntohs(local.sin_port);
    return true;
}

void pgm_kernel_relay(pgm_transport *self, const pgm_incoming *origin, const uint8_t *bytes,
                      size_t length)
{
    pgm_kernel *kernel = pgm_kernel_of(self);
    if (kernel->is_raw || kernel->config->unicast || origin->is_relayed ||
        pgm_addr_is_multicast(&origin->to))
        return;
    if (kernel->relay_sender < 0 && !open_relay_sender(kernel))
        return;

    origin_note note = { .is_ipv6 = origin->from.family == AF_INET6,
                         .path = origin->path,
                         .port = { (uint8_t)(origin->from.port >> 8),
                                   (uint8_t)origin->from.port } };
    memcpy(note.magic, note_magic, sizeof note.magic);
    memcpy(note.address, origin->from.bytes, sizeof note.address);
    pgm_addr everyone = pgm_relay_address;
    everyone.port = origin->to.port;
    struct sockaddr_storage name;
    const socklen_t name_length = pgm_addr_to_sockaddr(&everyone, &name);
    struct iovec vectors[] = { { &note, sizeof note }, { (void *)bytes, length } };
    struct mmsghdr messages[2];
    for (unsigned i = 0; i < 2; i++)
        messages[i].msg_hdr = (struct msghdr){
            .msg_name = &name, .msg_namelen = name_length, .msg_iov = &vectors[i], .msg_iovlen = 1
        };
    kernel->stats->send_errors += sendmmsg(kernel->relay_sender, messages, 2, 0) != 2;
}

bool pgm_relay_accept(pgm_kernel *kernel, pgm_incoming *datagram)
{
    const uint16_t relay_port = datagram->from.port;
    if (!kernel->config->can_send || kernel->config->unicast || relay_port == kernel->relay_port)
        return false;

    pgm_relay_note *kept = &kernel->relay_notes[relay_port % PGM_RELAY_NOTES];
    origin_note note;
    if (datagram->length == sizeof note &&
        memcmp(datagram->bytes, note_magic, sizeof note_magic) == 0) {
        memcpy(&note, datagram->bytes, sizeof note);
        *kept =
            (pgm_relay_note){ .origin = { .family = note.is_ipv6 ? AF_INET6 : AF_INET,
                                          .port = (uint16_t)(note.port[0] << 8 | note.port[1]) },
                              .relay_port = relay_port,
                              .path = note.path < kernel->public.path_count ? note.path : 0 };
        memcpy(kept->origin.bytes, note.address, note.is_ipv6 ? 16 : 4);
        return false;
    }
    if (kept->relay_port == relay_port) {
        datagram->from = kept->origin;
        datagram->path = kept->path;
        kept->relay_port = 0;
    }
    datagram->to = kernel->public.addresses[datagram->path];
    datagram->to.port = (uint16_t)kernel->config->unicast_port;
    datagram->is_relayed = true;
    return datagram->from.family == kernel->family;
}
