/* Packets in shared memory, from one writer to any number of readers, of which it knows nothing.
 *
 * Positions count bytes from the ring's birth. The ring has eight segments and no record crosses
 * from one into the next, so a reader that was overtaken can start again at any of them. The writer
 * shows that it enters a segment before it writes there, and a reader looks at that again after it
 * has copied a record: so neither waits, and a writer may die at any instruction.
 *
 * A reader believes nothing that it finds here. Does no I/O. */
#ifndef PGM_LINK_IPC_RING_H
#define PGM_LINK_IPC_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PGM_RING_HEAD_SIZE = 4096, /* before the records */
    PGM_RING_MAX_PACKET = UINT16_MAX,
    PGM_RING_SMALLEST = 1 << 20,
    PGM_RING_LARGEST = 1 << 30
};

typedef struct pgm_ring {
    _Atomic uint64_t *end; /* of what may be read */
    uint8_t *records;
    uint64_t size; /* of the records: a power of two within the limits above */
} pgm_ring;

/* `memory` has PGM_RING_HEAD_SIZE + size bytes. */
static inline pgm_ring pgm_ring_in(void *memory, uint64_t size)
{
    return (pgm_ring){ memory, (uint8_t *)memory + PGM_RING_HEAD_SIZE, size };
}

/* All but the ring starts as 0. */
typedef struct pgm_ring_writer {
    pgm_ring ring;
    uint64_t position;
    uint32_t serial;
} pgm_ring_writer;

void pgm_ring_put(pgm_ring_writer *writer, const uint8_t *packet, uint16_t length, uint64_t time);

/* Lets readers see all that was put. */
static inline void pgm_ring_publish(pgm_ring_writer *writer)
{
    atomic_store(writer->ring.end, writer->position);
}

/* Takes the next record's memory back from the readers' caches, before a packet has to wait for it.
 */
void pgm_ring_prepare(const pgm_ring_writer *writer);

typedef struct pgm_ring_reader {
    pgm_ring ring;
    uint64_t position;
    uint64_t since; /* 0 once a packet as young as this was found */
    uint32_t serial;
    uint64_t time;      /* of the last packet read, on the writer's clock */
    uint64_t overtaken; /* packets that it missed, and */
    uint64_t nonsense;  /* times that the ring made no sense: the owner clears both */
} pgm_ring_reader;

/* It will read the packets that were put at `since` or later. */
void pgm_ring_reader_init(pgm_ring_reader *reader, pgm_ring ring, uint64_t since);

static inline bool pgm_ring_has_more(const pgm_ring_reader *reader)
{
    return atomic_load(reader->ring.end) != reader->position;
}

/* Copies the next packet to room for PGM_RING_MAX_PACKET bytes, and returns its length. Returns 0
 * if there is none, or if finding it takes long; pgm_ring_has_more() tells which. */
size_t pgm_ring_read(pgm_ring_reader *reader, uint8_t *copy);

#endif
