#include "frame.h"

#include <isa-l/crc64.h>

static void write_number(uint8_t *bytes, uint64_t value)
{
    for (int i = 7; i >= 0; i--, value >>= 8)
        bytes[i] = (uint8_t)value;
}

static uint64_t read_number(const uint8_t *bytes)
{
    uint64_t value = 0;
    for (int i = 0; i < 8; i++)
        value = value << 8 | bytes[i];
    return value;
}

void frame_write_header(uint8_t *bytes, enum frame_type type, uint64_t position)
{
    /* The first byte starts no text, ASCII or UTF-8. */
    bytes[0] = 0x8c;
    bytes[1] = 'C';
    bytes[2] = FRAME_VERSION;
    bytes[3] = (uint8_t)type;
    write_number(bytes + 4, position);
}

void frame_write_end(uint8_t *bytes, uint64_t size, uint64_t crc)
{
    frame_write_header(bytes, FRAME_END, size);
    write_number(bytes + FRAME_HEADER_SIZE, crc);
}

bool frame_read(const uint8_t *bytes, size_t length, struct frame *frame)
{
    if (length < FRAME_HEADER_SIZE || bytes[0] != 0x8c || bytes[1] != 'C')
        return false;
    *frame = (struct frame){ .version = bytes[2] };
    if (frame->version != FRAME_VERSION)
        return true;
    frame->type = bytes[3];
    frame->position = read_number(bytes + 4);
    frame->data = bytes + FRAME_HEADER_SIZE;
    frame->length = length - FRAME_HEADER_SIZE;
    if (frame->type == FRAME_START)
        return true;
    if (frame->type == FRAME_END) {
        if (length < FRAME_END_SIZE)
            return false;
        frame->crc = read_number(frame->data);
    }
    return frame->position <= INT64_MAX - length;
}

uint64_t frame_crc(uint64_t crc, const uint8_t *data, size_t length)
{
    return crc64_ecma_refl(crc, data, length);
}
