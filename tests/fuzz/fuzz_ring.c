/* A reader of a ring of garbage: the input is a script of sound packets, scribbles and reads. */
#include "link/ipc/ring.h"
#include "wire/packet.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE = PGM_RING_SMALLEST, STEP = 10 };
enum { PUT, SCRIBBLE, SCRIBBLE_AT_READER, SET_END, MOVE_END, ATTACH, READ, ACTIONS };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* On the heap and of exact size, so that ASan sees a step outside either. */
static uint8_t *memory;
static uint8_t *copy;

static void read_some(pgm_ring_reader *reader, unsigned count)
{
    while (count-- > 0 && pgm_ring_has_more(reader)) {
        const uint64_t before = reader->position;
        const size_t length = pgm_ring_read(reader, copy);
        pgm_packet packet;
        /* A reader that stood still would keep its socket spinning. */
        if (length > PGM_RING_MAX_PACKET || reader->position == before)
            abort();
        if (length > 0)
            (void)pgm_packet_parse(copy, length, &packet);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!memory) {
        memory = malloc(PGM_RING_HEAD_SIZE + SIZE);
        copy = calloc(1, PGM_RING_MAX_PACKET);
    }
    memset(memory, 0, PGM_RING_HEAD_SIZE + SIZE);
    pgm_ring_writer writer = { .ring = pgm_ring_in(memory, SIZE) };
    const pgm_ring ring = writer.ring;
    pgm_ring_reader reader;
    pgm_ring_reader_init(&reader, ring, 0);
    for (; size >= STEP; data += STEP, size -= STEP) {
        uint64_t value;
        memcpy(&value, data + 2, sizeof value);
        switch (data[0] % ACTIONS) {
        case PUT:
            for (unsigned i = 0; i <= data[1] % 32U; i++)
                pgm_ring_put(&writer, copy, (uint16_t)value, value >> 16);
            pgm_ring_publish(&writer);
            break;
        case SCRIBBLE:
            memcpy(ring.records + (value >> 32) * 64 % SIZE, &value, sizeof value);
            break;
        case SCRIBBLE_AT_READER:
            memcpy(ring.records + (reader.position / 8 + data[1]) * 8 % SIZE, &value, sizeof value);
            break;
        case SET_END:
            *ring.end = value;
            break;
        case MOVE_END:
            *ring.end += (uint64_t)(int32_t)value * 64;
            break;
        case ATTACH:
            pgm_ring_reader_init(&reader, ring, value);
            break;
        default:
            read_some(&reader, data[1]);
        }
    }
    read_some(&reader, 64);
    return 0;
}
