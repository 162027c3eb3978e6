#include "link/udp/forwarding.h"

#include "os/shared.h"
#include "os/system.h"
#include "os/thread.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

typedef struct origin_note {
    uint8_t magic[8]; /* the fifth byte, where PGM has its type, is no type */
    uint8_t address[16];
    uint8_t is_ipv6;
    uint8_t path;
    uint8_t port[2];
} origin_note;

typedef struct pgm_forwarder {
    pgm_shared shared;
    pthread_mutex_t mutex; /* keeps a note and its packet together */
    int fd;
} pgm_forwarder;

static const uint8_t note_magic[8] = { 'f', 'r', 'o', 'm', 0xff, 0, 0, 1 };

const pgm_addr pgm_forwarding_address = { .bytes = { 127, 255, 255, 255 }, .family = AF_INET };

static void close_socket(pgm_shared *shared)
{
    pgm_close_descriptor(&((pgm_forwarder *)shared)->fd);
}

static void destroy(pgm_shared *shared)
{
    close_socket(shared);
    pthread_mutex_destroy(&((pgm_forwarder *)shared)->mutex);
    free(shared);
}

static pgm_shared *create(void)
{
    const struct sockaddr_in local = { .sin_family = AF_INET,
                                       .sin_addr = { htonl(INADDR_LOOPBACK) } };
    pgm_forwarder *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    pgm_mutex_init(&self->mutex);
    self->fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (self->fd >= 0 && pgm_set_int_option(self->fd, SOL_SOCKET, SO_BROADCAST, 1) &&
        bind(self->fd, (const struct sockaddr *)&local, sizeof local) == 0)
        return &self->shared;
    destroy(&self->shared);
    return NULL;
}

bool pgm_forward(pgm_forwarding *forwarding, const pgm_incoming *origin, const uint8_t *bytes,
                 size_t length)
{
    static const pgm_shared_kind kind = { create, destroy, close_socket };
    if (!forwarding->forwarder)
        forwarding->forwarder = (pgm_forwarder *)pgm_shared_get(&kind, 0);
    pgm_forwarder *forwarder = forwarding->forwarder;
    if (!forwarder)
        return false;

    origin_note note = { .is_ipv6 = origin->from.family == AF_INET6,
                         .path = origin->path,
                         .port = { (uint8_t)(origin->from.port >> 8),
                                   (uint8_t)origin->from.port } };
    memcpy(note.magic, note_magic, sizeof note.magic);
    memcpy(note.address, origin->from.bytes, sizeof note.address);

    pgm_addr everyone = pgm_forwarding_address;
    everyone.port = origin->to.port;
    struct sockaddr_storage name;
    const socklen_t name_length = pgm_addr_to_sockaddr(&everyone, &name);
    struct iovec vectors[] = { { &note, sizeof note }, { (void *)bytes, length } };
    struct mmsghdr messages[2];
    for (unsigned i = 0; i < 2; i++)
        messages[i].msg_hdr = (struct msghdr){
            .msg_name = &name, .msg_namelen = name_length, .msg_iov = &vectors[i], .msg_iovlen = 1
        };
    pthread_mutex_lock(&forwarder->mutex);
    const int sent = sendmmsg(forwarder->fd, messages, 2, 0);
    pthread_mutex_unlock(&forwarder->mutex);
    return sent == 2;
}

bool pgm_forwarding_restore(pgm_forwarding *forwarding, pgm_incoming *datagram)
{
    const uint16_t port = datagram->from.port;
    struct pgm_noted_origin *kept = &forwarding->origins[port % PGM_ORIGIN_NOTES];
    origin_note note;
    if (datagram->length == sizeof note &&
        memcmp(datagram->bytes, note_magic, sizeof note_magic) == 0) {
        memcpy(&note, datagram->bytes, sizeof note);
        *kept = (struct pgm_noted_origin){ .address = { .family = note.is_ipv6 ? AF_INET6 : AF_INET,
                                                        .port = (uint16_t)(note.port[0] << 8 |
                                                                           note.port[1]) },
                                           .forwarder_port = port,
                                           .path = note.path };
        memcpy(kept->address.bytes, note.address, note.is_ipv6 ? 16 : 4);
        return false;
    }
    if (kept->forwarder_port == port) {
        datagram->from = kept->address;
        datagram->path = kept->path;
        kept->forwarder_port = 0;
    }
    datagram->is_forwarded = true;
    return true;
}

void pgm_forwarding_free(pgm_forwarding *forwarding)
{
    pgm_shared_put((pgm_shared *)forwarding->forwarder);
}
