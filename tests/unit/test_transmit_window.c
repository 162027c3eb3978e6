#include "base/numbers.h"
#include "protocol/send/transmit_window.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

enum { HEADROOM = 36 };

static pgm_tx_packet *append(pgm_txw *txw, size_t length, uint64_t keep_from, uint64_t now)
{
    pgm_tx_packet *packet = pgm_txw_prepare(txw, HEADROOM, length, keep_from);
    assert_non_null(packet);
    memset(pgm_tx_payload(packet) - HEADROOM, (int)(txw->end & 0xff), HEADROOM + length);
    packet->length = (uint16_t)length;
    packet->stored_at = now;
    pgm_txw_append(txw, packet);
    return packet;
}

TEST(a_full_window_drops_its_oldest_and_reuses_the_block)
{
    pgm_txw txw;
    pgm_txw_init(&txw, 100, 3, UINT64_MAX);
    const pgm_tx_packet *oldest = append(&txw, 64, UINT64_MAX, 1);
    append(&txw, 64, UINT64_MAX, 1);
    append(&txw, 64, UINT64_MAX, 1);
    assert_ptr_equal(append(&txw, 64, UINT64_MAX, 1), oldest);
    assert_null(pgm_txw_get(&txw, 100));
    assert_non_null(pgm_txw_get(&txw, 101));
    assert_null(pgm_txw_get(&txw, 104));
    pgm_txw_free(&txw);
}

TEST(packets_that_must_be_kept_outlast_the_limit_until_trimmed)
{
    pgm_txw txw;
    pgm_txw_init(&txw, 0, 1, UINT64_MAX);
    for (int i = 0; i < 200; i++)
        append(&txw, 10, 0, 1);
    assert_int_equal(txw.trail, 0);
    pgm_txw_trim(&txw, 150, 0);
    assert_int_equal(txw.trail, 150);
    pgm_txw_trim(&txw, 200, 0);
    assert_int_equal(txw.trail, 199);
    pgm_txw_free(&txw);
}

TEST(a_small_packet_takes_little_memory)
{
    pgm_txw txw;
    pgm_txw_init(&txw, 0, 10, UINT64_MAX);
    assert_in_range(append(&txw, 64, 0, 1)->block_size, 64, 192);
    pgm_txw_free(&txw);
}

typedef struct model_packet {
    size_t length;
    size_t size;
    uint64_t stored_at;
} model_packet;

static void compare_with_model(guint32 seed)
{
    enum { STEPS = 1500 };
    static model_packet model[STEPS];
    GRand *random = g_rand_new_with_seed(seed);
    const uint64_t first = pgm_sqn_origin(UINT32_MAX - 700);
    const uint64_t max_packets = (uint64_t)g_rand_int_range(random, 1, 400);
    const uint64_t max_bytes = (uint64_t)g_rand_int_range(random, 1000, 400000);
    uint64_t trail = 0;
    uint64_t bytes = 0;
    pgm_txw txw;
    pgm_txw_init(&txw, first, max_packets, max_bytes);

    for (uint64_t end = 0; end < STEPS;) {
        const uint64_t keep = end - pgm_min(end, (uint64_t)g_rand_int_range(random, 0, 8));
        if (g_rand_int_range(random, 0, 20) == 0) {
            const uint64_t oldest = end - pgm_min(end, (uint64_t)g_rand_int_range(random, 0, 500));
            pgm_txw_trim(&txw, first + keep, oldest);
            while (trail < keep && (end - trail > max_packets || model[trail].stored_at < oldest ||
                                    bytes - model[trail].size >= max_bytes))
                bytes -= model[trail++].size;
        } else {
            while (trail < keep && (end - trail >= max_packets || bytes >= max_bytes))
                bytes -= model[trail++].size;
            const size_t length = (size_t)g_rand_int_range(random, 0, seed % 2 ? 1500 : 9000);
            model[end] =
                (model_packet){ length, append(&txw, length, first + keep, end)->block_size, end };
            bytes += model[end++].size;
        }
        assert_int_equal(txw.trail, first + trail);
        assert_int_equal(txw.bytes, bytes);
        const uint64_t probe = (uint64_t)g_rand_int_range(random, 0, (gint32)end + 2);
        pgm_tx_packet *packet = pgm_txw_get(&txw, first + probe);
        assert_int_equal(packet != NULL, probe >= trail && probe < end);
        if (packet) {
            assert_int_equal(packet->length, model[probe].length);
            assert_int_equal(pgm_tx_payload(packet)[packet->length - 1], (first + probe) & 0xff);
        }
    }
    pgm_txw_free(&txw);
    g_rand_free(random);
}

TEST(the_window_agrees_with_a_plain_array)
{
    for (guint32 seed = 1; seed <= 40; seed++)
        compare_with_model(seed);
}

static void assert_whole(const pgm_txw *txw, uint64_t sqn)
{
    pgm_tx_packet *packet = pgm_txw_get(txw, sqn);
    const uint8_t *bytes = pgm_tx_payload(packet) - HEADROOM;
    assert_int_equal(bytes[0], sqn & 0xff);
    assert_memory_equal(bytes, bytes + 1, HEADROOM + packet->length - 1U);
}

TEST(a_large_window_keeps_packets_of_any_size_whole_in_few_chunks)
{
    enum { BYTES = 8 << 20 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GHashTable) chunks = g_hash_table_new(NULL, NULL);
    pgm_txw txw;
    pgm_txw_init(&txw, 0, UINT64_MAX, BYTES);
    pgm_tx_packet *kept = pgm_txw_prepare_aside(&txw, HEADROOM, 100, UINT64_MAX);
    for (int i = 0; i < 30000; i++) {
        const int32_t room = g_rand_int_range(random, 1, i % 100 ? 3000 : 65000);
        pgm_tx_packet *packet = pgm_txw_prepare(&txw, HEADROOM, (size_t)room, UINT64_MAX);
        packet->length = (uint16_t)g_rand_int_range(random, 0, room + 1);
        memset(pgm_tx_payload(packet) - HEADROOM, (int)(txw.end & 0xff), HEADROOM + packet->length);
        pgm_txw_append(&txw, pgm_txw_fit(&txw, packet));
        assert_whole(&txw, txw.trail);
    }
    for (uint64_t sqn = txw.trail; sqn < txw.end; sqn++) {
        const pgm_tx_packet *packet = pgm_txw_get(&txw, sqn);
        assert_whole(&txw, sqn);
        assert_true(packet->is_in_arena);
        g_hash_table_add(chunks, (char *)packet - (uintptr_t)packet % PGM_ARENA_CHUNK);
    }
    assert_in_range(g_hash_table_size(chunks), 1, BYTES / PGM_ARENA_CHUNK + 2);
    pgm_txw_discard(&txw, kept);
    pgm_txw_free(&txw);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_window_drops_its_oldest_and_reuses_the_block),
        cmocka_unit_test(packets_that_must_be_kept_outlast_the_limit_until_trimmed),
        cmocka_unit_test(a_small_packet_takes_little_memory),
        cmocka_unit_test(the_window_agrees_with_a_plain_array),
        cmocka_unit_test(a_large_window_keeps_packets_of_any_size_whole_in_few_chunks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
