/* Reed-Solomon erasure coding of a transmission group, with OpenPGM's matrix, on ISA-L.
 * k is a power of two from 2 to 128, and parity is numbered from 0 to 254 - k. A group may have
 * fewer than k members; the others count as zeros. Allocates nothing. */
#ifndef PGM_FEC_REED_SOLOMON_H
#define PGM_FEC_REED_SOLOMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PGM_FEC_MAX_GROUP = 128, PGM_FEC_MAX_BLOCK = 255, PGM_FEC_META_SIZE = 24 };

/* A payload, taken as padded with zeros, and a few bytes about it that are coded alongside. */
typedef struct pgm_fec_symbol {
    uint8_t *payload;
    uint16_t length;
    uint8_t meta[PGM_FEC_META_SIZE];
} pgm_fec_symbol;

/* Fills parity->meta and parity->length bytes of parity->payload, which no member may exceed. */
void pgm_fec_encode(unsigned k, unsigned index, const pgm_fec_symbol *members, unsigned count,
                    pgm_fec_symbol *parity);

/* Rebuilds members[erased[0 .. erasures - 1]] from the other members and as many parity symbols,
 * numbered by `indexes`. The parity symbols have one length, which no member exceeds, and each
 * erased member's payload has room for it and is given that length.
 * Returns false if the indexes repeat or are out of range. */
bool pgm_fec_decode(unsigned k, pgm_fec_symbol *members, unsigned count, const uint8_t *erased,
                    pgm_fec_symbol *parity, const uint8_t *indexes, unsigned erasures);

#endif
