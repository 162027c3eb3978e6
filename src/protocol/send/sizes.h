/* How much of a packet is left for data, after the headers and options that a source may need. */
#ifndef PGM_PROTOCOL_SEND_SIZES_H
#define PGM_PROTOCOL_SEND_SIZES_H

#include "protocol/context.h"

/* Sizes on the wire. */
enum {
    PGM_OPTION_HEAD = 4, /* also all of OPT_LENGTH, OPT_SYN and the shortest OPT_PAD */
    PGM_FRAGMENT_OPTION = 16,
    PGM_MAX_PAD = 64,
    /* Options that a parity packet may need, and its coded length. */
    PGM_PARITY_OVERHEAD = PGM_OPTION_HEAD + PGM_FRAGMENT_OPTION + PGM_OPTION_HEAD + 8 + 8 + 2,
    /* With fec=auto, only parity that is asked for again and again needs OPT_PARITY_GRP. */
    PGM_AUTO_PARITY_OVERHEAD = PGM_PARITY_OVERHEAD - 8
};

typedef struct pgm_sizes {
    size_t whole;    /* the largest message that needs no fragments */
    size_t fragment; /* the payload of a full fragment */
    size_t bundle;
    size_t message;
    bool can_offer_parity; /* fec is auto, and its SPMs and parity have room */
    uint32_t spm_options;  /* bits of enum pgm_has */
} pgm_sizes;

/* Of the options that all new data carries, without OPT_LENGTH. */
size_t pgm_data_options_size(const pgm_context *context);

/* False if `mtu` leaves no room for data, or for OPT_SESSION where receivers depend on it. */
bool pgm_source_sizes(const pgm_context *context, pgm_sizes *sizes);

#endif
