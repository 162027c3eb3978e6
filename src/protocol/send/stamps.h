/* Times of sending, with send-timestamps=on. A packet keeps its own in front of the room for its
 * header, so that other sources' packets are no larger for it. */
#ifndef PGM_PROTOCOL_SEND_STAMPS_H
#define PGM_PROTOCOL_SEND_STAMPS_H

#include "base/numbers.h"
#include "protocol/send/transmit_window.h"
#include "wire/bundle.h"
#include "wire/bytes.h"

#include <string.h>

enum { PGM_STAMP_ROOM = sizeof(uint64_t), PGM_STAMP_OPTION = 12 };

static inline void pgm_tx_set_sent(pgm_tx_packet *packet, uint64_t sent_ns)
{
    memcpy(packet + 1, &sent_ns, sizeof sent_ns);
}

static inline uint64_t pgm_tx_sent(const pgm_tx_packet *packet)
{
    uint64_t sent_ns;
    memcpy(&sent_ns, packet + 1, sizeof sent_ns);
    return sent_ns;
}

/* Notes when a message of an open bundle was sent, at the end of the bundle's `size` bytes. */
static inline void pgm_tx_stamp_bundled(pgm_tx_packet *packet, size_t size, size_t index,
                                        uint64_t sent_ns)
{
    if (index == 0)
        pgm_tx_set_sent(packet, sent_ns);
    const uint64_t delay_ns = sent_ns - pgm_min(sent_ns, pgm_tx_sent(packet));
    pgm_put32(pgm_tx_payload(packet) + pgm_bundle_delay_at(size, index),
              (uint32_t)pgm_min(delay_ns / 1000, UINT32_MAX));
}

#endif
