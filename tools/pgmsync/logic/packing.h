/* The payload of a message, as it is or compressed with zstd, and when that is worth its time. */
#ifndef PGMSYNC_PACKING_H
#define PGMSYNC_PACKING_H

#include "bytes.h"
#include "chunking.h"

enum { LONGEST_PAYLOAD = LONGEST_CHUNK };

/* For one thread. Zeroed at first. */
struct packing {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    uint8_t *room;
};

void packing_clear(struct packing *packing);

/* Appends the payload, compressed if asked and if that makes it smaller by a fiftieth. */
void put_payload(GByteArray *to, struct packing *packing, const uint8_t *data, size_t length,
                 bool tries_compression);

/* Takes the rest of a message, which must come to exactly `length` bytes; else returns NULL. The
 * result lasts as long as the message, and until the next call. */
const uint8_t *take_payload(struct reader *reader, struct packing *packing, size_t length);

/* Compression pays if the network would take longer over the bytes saved than the processor takes
 * to save them. While it does not, ever fewer payloads are tried. Zeroed at first. */
struct thrift {

    double saved_bytes; /* these fade, and are of payloads that were tried */
    double packing_us;
    double sent_bytes; /* and these of all */
    double sending_us;
    unsigned pause;
    unsigned left_to_skip;
};

bool thrift_wants_to_try(struct thrift *thrift);
void thrift_note_try(struct thrift *thrift, size_t raw, size_t packed, uint64_t processor_us);
void thrift_note_sending(struct thrift *thrift, size_t bytes, uint64_t took_us);

#endif
