/* What parity codes about a packet besides its payload: OPT_FRAGMENT from its fourth byte on,
 * whether it is a bundle, its length, and its time of sending. */
#ifndef PGM_PROTOCOL_PARITY_META_H
#define PGM_PROTOCOL_PARITY_META_H

#include "fec/reed_solomon.h"
#include "wire/bytes.h"
#include "wire/packet.h"

enum {
    PGM_META_FRAGMENT_SIZE = 13,
    PGM_META_BUNDLE = 13,
    PGM_META_LENGTH = 14,
    PGM_META_SENT = 16,
    PGM_CODED_LENGTH_SIZE = 2
};

/* `fragment` is NULL for a packet without the option. */
static inline pgm_fec_symbol pgm_member_symbol(uint8_t *payload, uint16_t length,
                                               const pgm_fragment *fragment, bool is_bundle)
{
    pgm_fec_symbol symbol = { .payload = payload, .length = length };
    if (fragment) {
        pgm_put32(symbol.meta + 1, fragment->first_sqn);
        pgm_put32(symbol.meta + 5, fragment->offset);
        pgm_put32(symbol.meta + 9, fragment->total);
    } else {
        symbol.meta[0] = PGM_OP_ENCODED_NULL;
    }
    symbol.meta[PGM_META_BUNDLE] = is_bundle;
    pgm_put16(symbol.meta + PGM_META_LENGTH, length);
    return symbol;
}

/* False if the rebuilt packet had no such option. */
static inline bool pgm_meta_fragment(const uint8_t *meta, pgm_fragment *fragment)
{
    *fragment = (pgm_fragment){ pgm_get32(meta + 1), pgm_get32(meta + 5), pgm_get32(meta + 9) };
    return !(meta[0] & PGM_OP_ENCODED_NULL);
}

#endif
