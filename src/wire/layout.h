/* Where things are in a packet, for the parser, the builder and pgmdump. */
#ifndef PGM_WIRE_LAYOUT_H
#define PGM_WIRE_LAYOUT_H

#include "wire/bytes.h"
#include "wire/packet.h"
#include <string.h>

enum {
    PGM_AT_TYPE = 4,
    PGM_AT_FLAGS = 5,
    PGM_AT_CHECKSUM = 6,
    PGM_AT_GSI = 8,
    PGM_AT_TSDU_LENGTH = 14,
    PGM_COMMON_HEADER_SIZE = 16
};

/* An option starts with its type, its length, flags that we ignore, and a byte of its own. */
enum {
    PGM_OPTION_AT_OWN_BYTE = 3,
    PGM_OPTION_HEAD_SIZE = 4,
    PGM_OPTION_WORD_SIZE = 8, /* a head and one 32-bit number */
    PGM_OPTION_PAIR_SIZE = 12,
    PGM_OPTION_FRAGMENT_SIZE = 16,
    PGM_OPTION_OFFER_SIZE = 16,
    PGM_OPTION_PACE_SIZE = 16,
    PGM_OPTION_DELIVERY_SIZE = 32,
    PGM_OPTION_INTAKE_SIZE = 20,
    PGM_OPTION_CLOCK_SIZE = 20,
    PGM_OPTION_TIMING_SIZE = 20,
    PGM_OPTION_ROUTE_SIZE = 20, /* and 8 for each step */
    PGM_OPTION_SESSION_SIZE = 24,
    PGM_OPTION_POSITIONS_SIZE = 28
};

enum { PGM_PACE_TRAIN = 0x80, PGM_PACE_INTERVAL_MASK = 0x7f };
enum { PGM_RST_NO_REPAIRS = 0x40, PGM_RST_CODE_MASK = 0x3f };

static inline bool pgm_type_is_data(uint8_t type)
{
    return type >= PGM_ODATA && type <= PGM_PRIVATE_RDATA;
}

/* Packets towards the source have their ports swapped. */
static inline bool pgm_type_is_upstream(uint8_t type)
{
    return type == PGM_NAK || type == PGM_NNAK || type == PGM_SPMR || type == PGM_POLR ||
           type == PGM_ACK;
}

/* Stores the checksum of a packet that sums to `sum` without it. Zero means that there is none, so
 * that travels as its other form. */
static inline void pgm_put_checksum(uint8_t *packet, uint32_t sum)
{
    const uint16_t checksum = sum == 0xffff ? 0xffff : (uint16_t)~sum;
    memcpy(packet + PGM_AT_CHECKSUM, &checksum, sizeof checksum);
}

/* pgm_packet_parse() for a packet of `length` bytes of which a capture kept the first `kept`.
 * Whatever the result, the type, TSI and port are set if 16 bytes were kept, and *options_at is
 * the end of the type's own fields, or 0 if those could not be read. */
pgm_parse_result pgm_packet_parse_head(const uint8_t *bytes, size_t kept, size_t length,
                                       pgm_packet *packet, size_t *options_at);

/* Decodes one option, whose length byte is at least 4 and lies within the packet, and adds its bit
 * to packet->has. Reads packet->flags. Returns false if it is malformed. */
bool pgm_option_parse(const uint8_t *option, pgm_packet *packet);

#endif
