#include "frame.h"
#include "wire/bytes.h"

#include <isa-l/crc64.h>
#include <string.h>

void frame_write_header(uint8_t *bytes, enum frame_type type, uint64_t position)
{
    /* The first byte starts no text, ASCII or UTF-8. */
    bytes[0] = 0x8c;
    bytes[1] = 'C';
    bytes[2] = FRAME_VERSION;
    bytes[3] = (uint8_t)type;
    pgm_put64(bytes + 4, position);
}

size_t frame_write_start(uint8_t *bytes, uint64_t expected, const char *name)
{
    frame_write_header(bytes, FRAME_START, expected);
    if (name == NULL)
        return FRAME_HEADER_SIZE;
    const size_t length = strnlen(name, FRAME_LONGEST_NAME);
    bytes[FRAME_HEADER_SIZE] = (uint8_t)length;
    memcpy(bytes + FRAME_HEADER_SIZE + 1, name, length);
    return FRAME_HEADER_SIZE + 1 + length;
}

void frame_write_end(uint8_t *bytes, uint64_t size, uint64_t crc)
{
    frame_write_header(bytes, FRAME_END, size);
    pgm_put64(bytes + FRAME_HEADER_SIZE, crc);
}

bool frame_read(const uint8_t *bytes, size_t length, struct frame *frame)
{
    if (length < FRAME_HEADER_SIZE || bytes[0] != 0x8c || bytes[1] != 'C')
        return false;
    *frame = (struct frame){ .version = bytes[2] };
    if (frame->version != FRAME_VERSION)
        return true;
    frame->type = bytes[3];
    frame->position = pgm_get64(bytes + 4);
    frame->data = bytes + FRAME_HEADER_SIZE;
    frame->length = length - FRAME_HEADER_SIZE;
    if (frame->type == FRAME_START)
        return true;
    if (frame->type == FRAME_END) {
        if (length < FRAME_END_SIZE)
            return false;
        frame->crc = pgm_get64(frame->data);
    }
    return frame->position <= INT64_MAX - length;
}

bool frame_has_name(const struct frame *start, const char *name)
{
    const size_t length = strlen(name);
    return start->length > length && start->data[0] == length &&
           memcmp(start->data + 1, name, length) == 0;
}

uint32_t frame_label_of_name(const char *name)
{
    return (uint32_t)frame_crc(0, (const uint8_t *)name, strlen(name)) | 1;
}

uint32_t frame_label_of_source(const pgm_tsi_t *tsi)
{
    return pgm_get32(tsi->gsi.identifier);
}

uint64_t frame_crc(uint64_t crc, const uint8_t *data, size_t length)
{
    return crc64_ecma_refl(crc, data, length);
}
