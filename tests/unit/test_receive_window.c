#include "base/numbers.h"
#include "protocol/receive/receive_window.h"

#include <glib.h>
#include <pgm/event.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(G_GNUC_UNUSED void **state)
#define START pgm_sqn_origin(UINT32_MAX - 300)

static pgm_skb_pool pool;
static pgm_rxw rxw;

static void open_window(uint64_t max_packets, uint64_t max_bytes)
{
    pgm_skb_pool_init(&pool, 1 << 30, 1);
    pgm_rxw_init(&rxw, &pool, START, max_packets, max_bytes);
}

static void close_window(void)
{
    pgm_rxw_clear(&rxw);
    assert_int_equal(pool.bytes, 0);
    pgm_trash_empty(&pool.trash);
}

static pgm_insert_result insert(uint64_t offset)
{
    pgm_skb *skb = pgm_skb_new(&pool, 1400);
    pgm_notes(skb)->sqn = START + offset;
    const pgm_insert_result result = pgm_rxw_insert(&rxw, skb);
    if (result != PGM_INSERTED)
        pgm_skb_release(&pool, skb);
    return result;
}

TEST(a_packet_fills_its_gap_and_is_taken_once)
{
    open_window(100, 1 << 20);
    assert_int_equal(insert(1), PGM_INSERTED);
    pgm_rxw_schedule(&rxw, pgm_rxw_open_gap(&rxw, 5), PGM_GAP_BACK_OFF, 10);
    assert_null(pgm_rxw_open_gap(&rxw, 5));
    assert_int_equal(pgm_rxw_first_gap(&rxw, PGM_GAP_BACK_OFF)->sqn, START);
    assert_int_equal(insert(0), PGM_INSERTED);
    assert_null(pgm_rxw_first_gap(&rxw, PGM_GAP_BACK_OFF));
    assert_int_equal(insert(0), PGM_INSERT_DUPLICATE);
    pgm_rxw_advance(&rxw);
    assert_int_equal(insert(0), PGM_INSERT_DUPLICATE);
    close_window();
}

TEST(a_jump_of_two_billion_costs_bounded_memory)
{
    open_window(1 << 30, 1 << 30);
    pgm_rxw_extend(&rxw, START + INT32_MAX);
    for (pgm_gap *gap; (gap = pgm_rxw_open_gap(&rxw, 1));)
        pgm_rxw_schedule(&rxw, gap, PGM_GAP_BACK_OFF, 2);
    assert_int_equal(rxw.gap_count, PGM_MAX_GAPS);
    assert_in_range(pool.bytes, 1, 1 << 20);
    pgm_rxw_give_up_below(&rxw, rxw.end, PGM_LOSS_OUT_OF_WINDOW);
    assert_int_equal(pgm_rxw_skip_lost(&rxw), PGM_LOSS_OUT_OF_WINDOW);
    assert_int_equal(rxw.next, START + INT32_MAX);
    assert_int_equal(insert(INT32_MAX), PGM_INSERTED);
    close_window();
}

TEST(a_full_window_still_takes_the_repairs_that_it_waits_for)
{
    open_window(1000, 100000);
    uint64_t offset = 3;
    while (insert(offset) == PGM_INSERTED)
        offset++;
    assert_in_range(rxw.bytes, 80000, 100000);
    for (uint64_t missing = 3; missing-- > 0;)
        assert_int_equal(insert(missing), PGM_INSERTED);
    close_window();
}

TEST(new_data_leaves_room_for_every_known_gap)
{
    open_window(1000, 200000);
    uint64_t end = 50;
    while (insert(end) == PGM_INSERTED)
        end++;
    assert_true(end > 90);
    for (uint64_t offset = 50; offset-- > 0;)
        assert_int_equal(insert(offset), PGM_INSERTED);
    close_window();
}

TEST(read_packets_stay_until_their_group_is_read)
{
    open_window(100, 1 << 20);
    rxw.group_size = 4;
    for (uint64_t offset = 0; offset < 12; offset++) {
        insert(offset);
        pgm_rxw_advance(&rxw);
        assert_int_equal(pgm_rxw_packet(&rxw, START + offset) != NULL, rxw.next % 4 != 0);
    }
    close_window();
}

TEST(a_buffer_that_the_program_keeps_is_not_recycled)
{
    open_window(100, 1 << 20);
    insert(0);
    pgm_skb *kept = pgm_skb_get(pgm_rxw_packet(&rxw, START));
    pgm_rxw_advance(&rxw);
    insert(1);
    const pgm_skb *dropped = pgm_rxw_packet(&rxw, START + 1);
    assert_ptr_not_equal(dropped, kept);
    pgm_rxw_advance(&rxw);
    insert(2);
    assert_ptr_equal(pgm_rxw_packet(&rxw, START + 2), dropped);
    close_window();
    pgm_free_skb(kept);
}

enum { SPAN = 1000 };

typedef struct model {
    pgm_slot_kind kinds[SPAN + 1];
    uint64_t next;
    uint64_t end;
} model;

static void check_queues(const model *plain)
{
    uint32_t queued = 0;
    for (pgm_gap_state queue = 0; queue < PGM_GAP_STATES; queue++) {
        uint64_t deadline = 0;
        const pgm_node *head = &rxw.queues[queue];
        for (pgm_node *link = pgm_chain_first(head); link; link = pgm_chain_after(head, link)) {
            const pgm_gap *gap = PGM_OWNER(link, pgm_gap, by_deadline);
            assert_true(gap->deadline >= deadline && gap->state == queue);
            assert_ptr_equal(pgm_rxw_gap(&rxw, gap->sqn), gap);
            deadline = gap->deadline;
            queued++;
        }
    }
    uint32_t missing = 0;
    for (uint64_t offset = plain->next; offset < plain->end; offset++) {
        assert_int_equal(pgm_rxw_kind(&rxw, START + offset), plain->kinds[offset]);
        missing += plain->kinds[offset] == PGM_SLOT_MISSING;
    }
    assert_int_equal(queued, missing);
    assert_int_equal(rxw.gap_count, missing);
    assert_int_equal(rxw.next, START + plain->next);
    assert_int_equal(rxw.end, START + plain->end);
}

static void schedule_at_random(GRand *random, pgm_gap *gap)
{
    pgm_rxw_schedule(&rxw, gap, (pgm_gap_state)g_rand_int_range(random, 0, PGM_GAP_STATES),
                     (uint64_t)g_rand_int_range(random, 1, 50));
}

static void read_head(model *plain)
{
    if (plain->kinds[plain->next] == PGM_SLOT_PACKET) {
        assert_int_equal(pgm_notes(pgm_rxw_packet(&rxw, rxw.next))->sqn, rxw.next);
        pgm_rxw_advance(&rxw);
        plain->next++;
        return;
    }
    assert_int_equal(pgm_rxw_skip_lost(&rxw) != 0, plain->kinds[plain->next] == PGM_SLOT_LOST);
    while (plain->kinds[plain->next] == PGM_SLOT_LOST)
        plain->next++;
}

static void take_random_step(GRand *random, model *plain)
{
    const uint64_t reach = plain->next + (uint64_t)g_rand_int_range(random, 0, 70);
    const uint64_t offset = pgm_min(reach - pgm_min(reach, 5), SPAN - 1);
    const int action = g_rand_int_range(random, 0, 100);
    pgm_gap *gap = pgm_rxw_gap(&rxw, START + offset);
    if (action < 55) {
        const bool is_new = offset >= plain->next && plain->kinds[offset] != PGM_SLOT_PACKET;
        assert_int_equal(insert(offset), is_new ? PGM_INSERTED : PGM_INSERT_DUPLICATE);
        if (is_new)
            plain->kinds[offset] = PGM_SLOT_PACKET;
        plain->end = pgm_max(plain->end, offset + 1);
    } else if (action < 57) {
        pgm_rxw_give_up_below(&rxw, START + offset, PGM_LOSS_OUT_OF_WINDOW);
        for (uint64_t i = plain->next; i < offset; i++)
            plain->kinds[i] = plain->kinds[i] == PGM_SLOT_PACKET ? PGM_SLOT_PACKET : PGM_SLOT_LOST;
        plain->end = pgm_max(plain->end, offset);
    } else if (action < 62 && gap) {
        pgm_rxw_give_up(&rxw, gap, PGM_LOSS_RETRIES_SPENT);
        plain->kinds[offset] = PGM_SLOT_LOST;
    } else if (action < 75 && gap) {
        schedule_at_random(random, gap);
    } else {
        read_head(plain);
    }
}

TEST(the_window_agrees_with_a_plain_array)
{
    for (guint32 seed = 1; seed <= 30; seed++) {
        GRand *random = g_rand_new_with_seed(seed);
        model plain = { 0 };
        open_window(SPAN, 1 << 30);
        rxw.group_size = 1U << seed % 4;
        for (int step = 0; step < 3000; step++) {
            take_random_step(random, &plain);
            for (pgm_gap *gap; (gap = pgm_rxw_open_gap(&rxw, 1));)
                schedule_at_random(random, gap);
            check_queues(&plain);
        }
        assert_true(plain.next > 301); /* past the wrap of the low 32 bits */
        close_window();
        g_rand_free(random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_packet_fills_its_gap_and_is_taken_once),
        cmocka_unit_test(a_jump_of_two_billion_costs_bounded_memory),
        cmocka_unit_test(a_full_window_still_takes_the_repairs_that_it_waits_for),
        cmocka_unit_test(new_data_leaves_room_for_every_known_gap),
        cmocka_unit_test(read_packets_stay_until_their_group_is_read),
        cmocka_unit_test(a_buffer_that_the_program_keeps_is_not_recycled),
        cmocka_unit_test(the_window_agrees_with_a_plain_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
