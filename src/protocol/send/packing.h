/* Making one packet of the transmit window, whether it holds a message, a fragment or a bundle. */
#ifndef PGM_PROTOCOL_SEND_PACKING_H
#define PGM_PROTOCOL_SEND_PACKING_H

#include "protocol/send/labels.h"
#include <pgm/msgv.h>

/* A position in a message that is in pieces. */
typedef struct pgm_pieces {
    const struct pgm_iovec *piece;
    size_t offset;
} pgm_pieces;

/* What is left of `size` beside these facts. */
size_t pgm_pack_room(const pgm_source *source, size_t size, const pgm_facts *facts);

/* sizes.whole and sizes.fragment beside these facts; 0 if `mtu` leaves no room for them. */
size_t pgm_source_whole_size(const pgm_source *source, const pgm_facts *facts);
size_t pgm_source_fragment_size(const pgm_source *source, const pgm_facts *facts);

/* In these two, `options` counts the bytes of those that only some packets carry. The first returns
 * NULL if there is no memory, and the second charges the limits. */
pgm_tx_packet *pgm_pack_prepare(pgm_source *source, size_t options, size_t capacity,
                                const pgm_facts *facts);
void pgm_pack_append(pgm_source *source, pgm_tx_packet *packet, size_t options);

/* Both return the payload's checksum, or 0 on a link that needs none. */
uint16_t pgm_pack_copy(const pgm_source *source, pgm_pieces *from, uint8_t *to, size_t length);
uint16_t pgm_pack_sum(const pgm_source *source, pgm_tx_packet *packet, size_t length);

/* While a relay's packets keep the numbers that they had on its input, their hops go without
 * saying, and so a full packet still fits. */
bool pgm_pack_is_in_step(const pgm_source *source);

#endif
