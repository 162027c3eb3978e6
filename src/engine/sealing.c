/* Joins a socket's seal to its key file, its links and the rest of the engine. */
#include "engine/sock.h"
#include "os/system.h"

#include <errno.h>

#define KEY_REVIEW PGM_SECOND

bool pgm_sock_load_keys(pgm_sock_t *sock, pgm_error_t **error)
{
    if (sock->config.part == PGM_PART_REPLAY_SOURCE) /* it has its server's */
        return true;
    pgm_key_file_close(sock->key_file);
    sock->key_file = NULL;
    return sock->config.key_file[0] == '\0' ||
           (sock->key_file =
                pgm_key_file_open(sock->config.key_file, PGM_ERROR_DOMAIN_SOCKET, error));
}

static void take_opened(void *owner, const pgm_incoming *opened, uint64_t held)
{
    pgm_sock_t *sock = owner;
    pgm_incoming on_first_path;
    if (sock->config.tries_multicast) {
        on_first_path = *opened;
        on_first_path.path = 0;
        opened = &on_first_path;
    }
    pgm_sock_take_plain(sock, opened->bytes, opened->length, opened, held);
    if (sock->context.outbox.count > PGM_OUTBOX_SIZE / 2)
        pgm_sock_transmit(sock, 0);
}

bool pgm_sock_start_seal(pgm_sock_t *sock, pgm_error_t **error)
{
    if (!sock->key_file)
        return true;
    const pgm_keys *keys = pgm_key_file_keys(sock->key_file);
    pgm_seal_entropy entropy;
    if (!pgm_random_bytes(&entropy, sizeof entropy))
        return pgm_system_fail(error, "cannot draw a random salt");
    pgm_crypto_start(pgm_registry_end_sealing);
    sock->seal = pgm_seal_new(&sock->context, keys, &entropy, take_opened, sock);
    sock->keys_reviewed_at = sock->context.now;
    sock->context.stats->keys = keys->count;
    if (!sock->seal)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOMEM,
                      "cannot seal: libcrypto offers no AES-256-GCM, or there is no memory");
    return sock->seal != NULL;
}

/* Only when a packet is at hand, so that an idle socket need not wake. */
void pgm_sock_review_keys(pgm_sock_t *sock)
{
    struct pgm_socket_stats *stats = sock->context.stats;
    if (sock->context.now < sock->keys_reviewed_at + KEY_REVIEW ||
        sock->config.part == PGM_PART_REPLAY_SOURCE)
        return;
    sock->keys_reviewed_at = sock->context.now;
    const pgm_key_news news = pgm_key_file_review(sock->key_file);
    stats->key_file_failing = news == PGM_KEYS_UNREADABLE;
    if (news != PGM_KEYS_CHANGED)
        return;
    pgm_keyring_renew(sock->seal->ring);
    stats->keys = pgm_key_file_keys(sock->key_file)->count;
    stats->key_changes++;
}

void pgm_sock_open_sealed(pgm_sock_t *sock, const pgm_incoming *packet)
{
    pgm_sock_review_keys(sock);
    pgm_incoming in_lane = *packet;
    in_lane.path = pgm_lane_of(&sock->context, packet);
    pgm_seal_open(sock->seal, &in_lane);
    if (sock->seal->has_new_source && sock->receiver) {
        pgm_tsi_t tsi;
        uint16_t port = 0;
        pgm_read_names(packet->bytes, &tsi, &port);
        pgm_subscriptions_hurry(&sock->receiver->subscriptions, &packet->from);
        pgm_fallback_expect(&sock->receiver->fallback, &tsi, &packet->from);
    }
    sock->seal->has_new_source = false;
}

size_t pgm_sock_send_sealed(pgm_sock_t *sock, const pgm_outgoing *packets, size_t count,
                            pgm_send_result *result)
{
    pgm_sock_review_keys(sock);
    *result = PGM_SENT;
    /* What the kernel refuses was sealed for nothing, so after a refusal one packet tries the way.
     */
    const size_t sealed = pgm_seal_packets(sock->seal, packets, sock->was_seal_wasted ? 1 : count);
    if (sealed == 0 && !sock->seal->failure)
        return 1;
    if (sealed == 0) {
        *result = PGM_SEND_LINK_DOWN; /* so data is kept, and tried again */
        errno = ENOKEY;
        return 0;
    }
    const size_t sent = pgm_links_send(&sock->links, sock->seal->sealed, sealed, result);
    sock->was_seal_wasted = sent == 0 && *result != PGM_SEND_TOO_BIG;
    return sent;
}
