#include "protocol/handshake.h"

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
