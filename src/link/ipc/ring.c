#include "link/ipc/ring.h"

#include "base/numbers.h"

#include <string.h>

enum { SEGMENTS = 8, CACHE_LINE = 64, LINES_PREPARED = 4, MOST_PASSED_OVER = 4096 };

typedef struct record {
    uint32_t length; /* of the packet that follows; 0: the rest of the segment is unused */
    uint32_t serial;
    uint64_t time;
} record;

static uint64_t span_of(uint64_t length)
{
    return (sizeof(record) + length + CACHE_LINE - 1) & ~(uint64_t)(CACHE_LINE - 1);
}

static uint64_t segment_start(const pgm_ring *ring, uint64_t position)
{
    return position & ~(ring->size / SEGMENTS - 1);
}

static uint64_t left_in_segment(const pgm_ring *ring, uint64_t position)
{
    return segment_start(ring, position) + ring->size / SEGMENTS - position;
}

static uint8_t *place_of(const pgm_ring *ring, uint64_t position)
{
    return ring->records + (position & (ring->size - 1));
}

/* Only processors that reorder stores or loads need an instruction for these two. */
static void order_stores(void)
{
#if !defined(__SANITIZE_THREAD__)
    atomic_thread_fence(memory_order_release);
#endif
}

static void order_loads(void)
{
#if !defined(__SANITIZE_THREAD__)
    atomic_thread_fence(memory_order_acquire);
#endif
}

void pgm_ring_put(pgm_ring_writer *writer, const uint8_t *packet, uint16_t length, uint64_t time)
{
    const pgm_ring *ring = &writer->ring;
    const uint64_t span = span_of(length);
    const uint64_t left = left_in_segment(ring, writer->position);
    if (span > left) {
        memset(place_of(ring, writer->position), 0, sizeof(record));
        writer->position += left;
    }
    if (writer->position == segment_start(ring, writer->position)) {
        pgm_ring_publish(writer);
        order_stores();
    }
    uint8_t *place = place_of(ring, writer->position);
    memcpy(place, &(record){ length, writer->serial++, time }, sizeof(record));
    memcpy(place + sizeof(record), packet, length);
    writer->position += span;
}

#if defined(__x86_64__)
__attribute__((target("prfchw")))
#endif
void pgm_ring_prepare(const pgm_ring_writer *writer)
{
    for (uint64_t line = 0; line < LINES_PREPARED; line++)
        __builtin_prefetch(place_of(&writer->ring, writer->position + line * CACHE_LINE), 1);
}

/* The start of the segment that lies so many behind the writer's. */
static uint64_t behind(const pgm_ring *ring, uint64_t end, unsigned segments)
{
    const uint64_t start = segment_start(ring, end);
    return start - pgm_min(start, segments * (ring->size / SEGMENTS));
}

static uint64_t read_end(const pgm_ring *ring)
{
    return atomic_load_explicit(ring->end, memory_order_acquire);
}

static bool is_overtaken(const pgm_ring_reader *reader, uint64_t end)
{
    return reader->position < behind(&reader->ring, end, SEGMENTS - 1);
}

void pgm_ring_reader_init(pgm_ring_reader *reader, pgm_ring ring, uint64_t since)
{
    *reader = (pgm_ring_reader){ .ring = ring,
                                 .position = behind(&ring, read_end(&ring), SEGMENTS - 1),
                                 .since = pgm_max(since, 1) };
}

static size_t skip_nonsense(pgm_ring_reader *reader, uint64_t end)
{
    reader->nonsense++;
    reader->position = end;
    return 0;
}

static void note_read(pgm_ring_reader *reader, const record *head)
{
    if (reader->since == 0)
        reader->overtaken += (uint32_t)(head->serial - reader->serial);
    reader->since = 0;
    reader->serial = head->serial + 1;
    reader->time = head->time;
}

size_t pgm_ring_read(pgm_ring_reader *reader, uint8_t *copy)
{
    const pgm_ring *ring = &reader->ring;
    for (unsigned passed = 0; passed < MOST_PASSED_OVER; passed++) {
        const uint64_t end = read_end(ring);
        if (end == reader->position)
            return 0;
        if (end < reader->position || (end | reader->position) % CACHE_LINE != 0)
            return skip_nonsense(reader, end);
        /* From any older place, it would be overtaken again at once. */
        if (is_overtaken(reader, end))
            reader->position = behind(ring, end, SEGMENTS / 2);

        const uint8_t *place = place_of(ring, reader->position);
        __builtin_prefetch(place + CACHE_LINE);
        const volatile record *shared = (const volatile record *)(const void *)place;
        const record head = { shared->length, shared->serial, shared->time };
        const uint64_t left = left_in_segment(ring, reader->position);
        const uint64_t span = head.length ? span_of(head.length) : left;
        const bool is_sound =
            head.length <= PGM_RING_MAX_PACKET && span <= pgm_min(left, end - reader->position);
        const bool is_wanted = is_sound && head.length > 0 && head.time >= reader->since;
        if (is_wanted)
            memcpy(copy, place + sizeof(record), head.length);
        order_loads();
        if (is_overtaken(reader, read_end(ring)))
            continue;
        if (!is_sound)
            return skip_nonsense(reader, end);
        reader->position += span;
        if (is_wanted) {
            note_read(reader, &head);
            return head.length;
        }
    }
    return 0;
}
