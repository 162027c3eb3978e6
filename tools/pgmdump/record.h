/* One PGM packet as it was captured. */
#ifndef PGMDUMP_RECORD_H
#define PGMDUMP_RECORD_H

#include "datagram.h"
#include "wire/sealed.h"

enum checksum_state { CHECKSUM_GOOD, CHECKSUM_BAD, CHECKSUM_NONE, CHECKSUM_UNKNOWN };

/* All but the first two say why a sealed packet stayed shut. */
enum seal_state {
    SEAL_NONE,
    SEAL_OPEN,
    SEAL_NO_KEY,
    SEAL_WRONG_KEY,
    SEAL_FORGED,
    SEAL_NO_SOURCE,
    SEAL_CUT,
    SEAL_STATES
};

/* Its pointers are valid until the next record is read. */
struct record {
    uint64_t frame;
    int64_t time_ns;
    struct point point;
    const struct datagram *datagram;
    struct span data; /* of a sealed packet that opened, what was inside */
    enum seal_state seal;
    pgm_sealed sealed; /* unless that is SEAL_NONE */
    size_t options_at; /* 0 if the type's own fields could not be read */
    const char *fault; /* why a receiver would drop it, the checksum apart, or NULL */
    enum checksum_state checksum;
    bool is_parsed; /* the header and all options */
    /* The snap length hid it in a super-packet. It is taken to be the next ODATA of its run. */
    bool is_inferred;
    pgm_packet packet;
};

static inline bool record_has_header(const struct record *record)
{
    return record->data.kept >= PGM_COMMON_HEADER_SIZE;
}

static inline size_t record_wire_length(const struct record *record)
{
    return record->data.length + (record->seal == SEAL_OPEN ? PGM_SEAL_OVERHEAD : 0U);
}

/* Whether analysis may believe its type and sequence numbers. */
static inline bool record_is_sound(const struct record *record)
{
    return record->options_at != 0 && !record->fault && record->checksum != CHECKSUM_BAD;
}

static inline bool record_is_parity(const struct record *record)
{
    return record->packet.flags & PGM_OPT_PARITY;
}

/* ODATA that carries messages. Each is sent once. */
static inline bool record_is_original(const struct record *record)
{
    return record->packet.type == PGM_ODATA && !record_is_parity(record);
}

/* A data packet's, or a guess where the snap length cut its options. */
static inline size_t record_payload_length(const struct record *record)
{
    return record->is_parsed ? record->packet.payload_length
                             : pgm_get16(record->data.bytes + PGM_AT_TSDU_LENGTH);
}

static inline uint64_t tsi_key(const pgm_tsi_t *tsi)
{
    uint64_t key;
    _Static_assert(sizeof key == sizeof *tsi, "a TSI is 8 bytes");
    memcpy(&key, tsi, sizeof key);
    return key;
}

/* For tables of those keys. Before GLib 2.76 g_int64_hash() takes only the low half, which all the
 * sources of a host share. */
static inline unsigned tsi_key_hash(const void *key)
{
    return (unsigned)(*(const uint64_t *)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

enum { TYPE_COUNT = PGM_ACK + 1 };

/* "ODATA" and so on, or NULL. */
static inline const char *type_name(unsigned type)
{
    static const char *const names[TYPE_COUNT] = {
        [PGM_SPM] = "SPM",     [PGM_POLL] = "POLL", [PGM_POLR] = "POLR", [PGM_ODATA] = "ODATA",
        [PGM_RDATA] = "RDATA", [PGM_NAK] = "NAK",   [PGM_NNAK] = "NNAK", [PGM_NCF] = "NCF",
        [PGM_SPMR] = "SPMR",   [PGM_ACK] = "ACK",
    };
    return type < TYPE_COUNT ? names[type] : NULL;
}

#endif
