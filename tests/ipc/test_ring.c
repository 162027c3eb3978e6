/* The ring alone: wrapping, being overtaken, and starting late. */
#include "link/ipc/ring.h"
#include "support.h"

#include <string.h>

enum { SIZE = PGM_RING_SMALLEST };

static _Alignas(64) uint8_t memory[PGM_RING_HEAD_SIZE + SIZE];
static uint8_t copy[PGM_RING_MAX_PACKET];
static pgm_ring_writer writer;
static pgm_ring_reader reader;

static int set_up(void **state)
{
    (void)state;
    memset(memory, 0, sizeof memory);
    writer = (pgm_ring_writer){ .ring = pgm_ring_in(memory, SIZE) };
    pgm_ring_reader_init(&reader, writer.ring, 0);
    return 0;
}

static uint16_t length_of(uint32_t number)
{
    return number % 97 == 0 ? PGM_RING_MAX_PACKET : (uint16_t)(4 + number * 2654435761U % 3000);
}

/* Its time is its number plus one. */
static void put(uint32_t number)
{
    static uint8_t packet[PGM_RING_MAX_PACKET];
    memset(packet, (int)number, length_of(number));
    memcpy(packet, &number, sizeof number);
    pgm_ring_put(&writer, packet, length_of(number), number + 1ULL);
    pgm_ring_publish(&writer);
}

static uint32_t check_copy(size_t length)
{
    uint32_t number;
    memcpy(&number, copy, sizeof number);
    assert_int_equal(length, length_of(number));
    for (size_t at = sizeof number; at < length; at += 61)
        assert_int_equal(copy[at], (uint8_t)number);
    assert_true(length == sizeof number || copy[length - 1] == (uint8_t)number);
    return number;
}

static void packets_of_every_size_come_round_and_round(void **state)
{
    (void)state;
    for (uint32_t number = 0; writer.position < 10ULL * SIZE; number++) {
        put(number);
        assert_int_equal(check_copy(pgm_ring_read(&reader, copy)), number);
        assert_false(pgm_ring_has_more(&reader));
    }
    assert_int_equal(reader.overtaken + reader.nonsense, 0);
}

static void an_overtaken_reader_counts_exactly_what_it_missed(void **state)
{
    (void)state;
    put(0);
    assert_int_equal(check_copy(pgm_ring_read(&reader, copy)), 0);
    uint32_t end = 1;
    while (writer.position < 3ULL * SIZE)
        put(end++);
    const uint32_t first = check_copy(pgm_ring_read(&reader, copy));
    assert_true(first > 1);
    assert_int_equal(reader.overtaken, first - 1);
    for (uint32_t number = first + 1; number < end; number++)
        assert_int_equal(check_copy(pgm_ring_read(&reader, copy)), number);
}

static void a_late_reader_starts_at_its_own_time(void **state)
{
    (void)state;
    for (uint32_t number = 0; number < 2000; number++)
        put(number);
    pgm_ring_reader_init(&reader, writer.ring, 1991);
    assert_int_equal(check_copy(pgm_ring_read(&reader, copy)), 1990);
    assert_int_equal(reader.overtaken, 0);
}

static gpointer write_flat_out(gpointer stop)
{
    for (uint32_t number = 0; !atomic_load((atomic_bool *)stop); number++)
        put(number);
    return NULL;
}

/* The reader is put back where the writer is about to strike. */
static void no_packet_is_torn_by_a_writer_that_overtakes_its_copying(void **state)
{
    (void)state;
    atomic_bool stop = false;
    GThread *thread = g_thread_new("writer", write_flat_out, &stop);
    for (unsigned read = 0; read < 300000;) {
        if (read % 8 == 0)
            pgm_ring_reader_init(&reader, writer.ring, 0);
        const size_t length = pgm_ring_read(&reader, copy);
        assert_int_equal(reader.nonsense, 0);
        if (length > 0)
            check_copy(length);
        read += length > 0;
    }
    stop = true;
    g_thread_join(thread);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(packets_of_every_size_come_round_and_round, set_up),
        cmocka_unit_test_setup(an_overtaken_reader_counts_exactly_what_it_missed, set_up),
        cmocka_unit_test_setup(a_late_reader_starts_at_its_own_time, set_up),
        cmocka_unit_test_setup(no_packet_is_torn_by_a_writer_that_overtakes_its_copying, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
