#include "frame.h"

#include <isa-l/crc64.h>
#include <string.h>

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
    const uint8_t *gsi = tsi->gsi.identifier;
    return (uint32_t)gsi[0] << 24 | (uint32_t)gsi[1] << 16 | (uint32_t)gsi[2] << 8 | gsi[3];
}

uint64_t frame_crc(uint64_t crc, const uint8_t *data, size_t length)
{
    return crc64_ecma_refl(crc, data, length);
}
