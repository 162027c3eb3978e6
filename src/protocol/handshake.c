#include "protocol/handshake.h"

#include "base/hash_index.h"

void pgm_post_subscription(pgm_context *context, const pgm_tsi_t *source, uint8_t step,
                           uint64_t cookie, const pgm_addr *to)
{
    static const pgm_tsi_t nobody;
    pgm_packet packet;
    pgm_packet_begin(context, &packet, PGM_SPMR, source ? source : &nobody);
    packet.has = PGM_HAS_SUBSCRIBE;
    packet.subscribe.step = step;
    packet.subscribe.cookie = cookie;
    pgm_post(context, &packet, to, 0, 0);
}

void pgm_post_catch_up(pgm_context *context, const pgm_catch_up *message, uint16_t port,
                       const pgm_addr *to, uint8_t path)
{
    uint8_t bytes[PGM_CATCH_UP_SIZE];
    pgm_catch_up_write(message, port, bytes);
    if (sizeof bytes <= pgm_packet_room(context))
        pgm_post_bytes(context, bytes, sizeof bytes, to, path);
}

static uint64_t cookie_of_period(const pgm_context *context, const pgm_addr *address, uint64_t age)
{
    uint64_t input[4] = { context->now / PGM_COOKIE_PERIOD - age, address->port };
    memcpy(&input[2], address->bytes, sizeof address->bytes);
    return pgm_keyed_hash(context->secret, input, sizeof input);
}

uint64_t pgm_cookie_for(const pgm_context *context, const pgm_addr *address)
{
    return cookie_of_period(context, address, 0);
}

bool pgm_cookie_is_good(const pgm_context *context, uint64_t cookie, const pgm_addr *address,
                        unsigned periods)
{
    for (unsigned age = 0; age < periods; age++) {
        if (cookie == cookie_of_period(context, address, age))
            return true;
    }
    return false;
}
