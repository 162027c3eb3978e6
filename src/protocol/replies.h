/* The replies that a source holds for its program: a queue that grows up to `replies`. */
#ifndef PGM_PROTOCOL_REPLIES_H
#define PGM_PROTOCOL_REPLIES_H

#include "wire/packet.h"

struct pgm_context;
struct pgm_reply;

typedef struct pgm_replies {
    struct pgm_held_reply *first;
    struct pgm_held_reply *last;
    uint32_t count;
    bool is_announced; /* since the program last found none */
} pgm_replies;

void pgm_replies_add(struct pgm_context *context, const pgm_packet *packet, const pgm_addr *from);
bool pgm_replies_take(pgm_replies *replies, struct pgm_reply *reply);
void pgm_replies_free(pgm_replies *replies);

#endif
