/* The messages of a transfer (docs/pgmcat.md): one START, DATA in order, and one END. */
#ifndef PGMCAT_FRAME_H
#define PGMCAT_FRAME_H

#include <pgm/tsi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FRAME_VERSION = 1, FRAME_HEADER_SIZE = 12, FRAME_END_SIZE = FRAME_HEADER_SIZE + 8 };
enum { FRAME_LONGEST_NAME = 255, FRAME_LONGEST_START = FRAME_HEADER_SIZE + 1 + FRAME_LONGEST_NAME };

#define FRAME_SIZE_UNKNOWN UINT64_MAX

enum frame_type { FRAME_START = 1, FRAME_DATA, FRAME_END };

struct frame {
    uint8_t version;
    uint8_t type;      /* receivers skip types that they do not know */
    uint64_t position; /* START: the expected size; DATA: its offset; END: the size */
    uint64_t crc;      /* END only */
    const uint8_t *data;
    size_t length;
};

void frame_write_header(uint8_t *bytes, enum frame_type type, uint64_t position);

/* Returns its length. `name` may be NULL. */
size_t frame_write_start(uint8_t *bytes, uint64_t expected, const char *name);

/* Writes FRAME_END_SIZE bytes. */
void frame_write_end(uint8_t *bytes, uint64_t size, uint64_t crc);

/* False if the message is not a frame. Of another version, only `version` is read. */
bool frame_read(const uint8_t *bytes, size_t length, struct frame *frame);

bool frame_has_name(const struct frame *start, const char *name);

/* A named transfer's source has a `label`, so that receivers know it before its START. */
uint32_t frame_label_of_name(const char *name);
uint32_t frame_label_of_source(const pgm_tsi_t *tsi);

/* Extends a CRC-64/XZ, which starts at 0. */
uint64_t frame_crc(uint64_t crc, const uint8_t *data, size_t length);

#endif
