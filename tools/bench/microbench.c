/* The parts of the packet path, each beside what it could have been. Prints one JSON object of
 * nanoseconds a packet. */
#include "protocol/receive/receive_window.h"
#include "protocol/send/transmit_window.h"
#include "wire/checksum.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { WINDOW = 4096, PAYLOAD = 1400, HEADROOM = 24, JUMP = 64, BUFFERS = 16, SCATTER = 1237 };
#define TRIAL_SECONDS 0.02

/* Handles WINDOW packets. */
typedef void round_of(const void *argument);

static pgm_txw txw;
static pgm_rxw rxw;
static pgm_skb_pool pool;
static pgm_trash_stack trash;
static GQueue list = G_QUEUE_INIT;
static GHashTable *table;
static void *blocks[WINDOW];
static uint8_t from[BUFFERS][PAYLOAD];
static uint8_t to[BUFFERS][PAYLOAD];

/* Stops the compiler from dropping the work behind a result. */
static void keep(uintptr_t result)
{
    __asm__ volatile("" : : "r"(result) : "memory");
}

static void *must(void *result)
{
    g_assert_nonnull(result);
    return result;
}

static double seconds(void)
{
    return (double)g_get_monotonic_time() / 1e6;
}

static void measure(const char *name, round_of *round, const void *argument)
{
    static char separator = '{';
    round(argument);
    const double start = seconds();
    uint64_t packets = 0;
    for (; packets == 0 || seconds() - start < TRIAL_SECONDS; packets += WINDOW)
        round(argument);
    (void)printf("%c\"%s\":%.2f", separator, name, (seconds() - start) * 1e9 / (double)packets);
    separator = ',';
}

static void append(const void *copies)
{
    for (size_t i = 0; i < WINDOW; i++) {
        pgm_tx_packet *packet = must(pgm_txw_prepare(&txw, HEADROOM, PAYLOAD, txw.end));
        if (copies != NULL)
            keep(pgm_checksum_copy(pgm_tx_payload(packet), from[i % BUFFERS], PAYLOAD));
        pgm_txw_append(&txw, packet);
    }
}

static uint64_t in_order(uint64_t i)
{
    return i;
}

static uint64_t in_reverse(uint64_t i)
{
    return WINDOW - 1 - i;
}

static uint64_t with_jumps(uint64_t i)
{
    return i * JUMP % WINDOW + i * JUMP / WINDOW;
}

struct order {
    uint64_t (*place)(uint64_t i);
};

/* Stores each packet, makes a placeholder for each one passed over, and reads what is ready. */
static void receive(const void *argument)
{
    const struct order *order = argument;
    const uint64_t first = rxw.next;
    for (uint64_t i = 0; i < WINDOW; i++) {
        pgm_skb *skb = must(pgm_skb_new(&pool, HEADROOM + PAYLOAD));
        pgm_notes(skb)->sqn = first + order->place(i);
        pgm_skb_set_payload(skb, HEADROOM, PAYLOAD);
        const pgm_insert_result result = pgm_rxw_insert(&rxw, skb);
        g_assert_true(result == PGM_INSERTED);
        for (pgm_gap *gap; (gap = pgm_rxw_open_gap(&rxw, first + i)) != NULL;)
            pgm_rxw_schedule(&rxw, gap, PGM_GAP_BACK_OFF, first + i);
        while (pgm_rxw_packet(&rxw, rxw.next) != NULL)
            pgm_rxw_advance(&rxw);
    }
    g_assert_true(rxw.next == first + WINDOW);
}

static void find_in_array(const void *unused)
{
    (void)unused;
    for (uint64_t i = 0; i < WINDOW; i++)
        keep((uintptr_t)pgm_txw_get(&txw, txw.trail + i * SCATTER % WINDOW));
}

static void find_in_list(const void *unused)
{
    (void)unused;
    for (guint i = 0; i < WINDOW; i++)
        keep((uintptr_t)g_queue_peek_nth(&list, i * SCATTER % WINDOW));
}

static void find_in_table(const void *unused)
{
    (void)unused;
    for (guint i = 0; i < WINDOW; i++)
        keep((uintptr_t)g_hash_table_lookup(table, GUINT_TO_POINTER(i * SCATTER % WINDOW)));
}

static void replace_by_trash(const void *unused)
{
    (void)unused;
    const size_t size = pgm_trash_round(PAYLOAD);
    for (size_t i = 0; i < WINDOW; i++) {
        pgm_trash_put(&trash, blocks[i], size);
        keep(0);
        blocks[i] = must(pgm_trash_take(&trash, size));
    }
}

static void replace_by_malloc(const void *unused)
{
    (void)unused;
    for (size_t i = 0; i < WINDOW; i++) {
        free(blocks[i]);
        blocks[i] = must(malloc(pgm_trash_round(PAYLOAD)));
    }
}

static void copy(const void *argument)
{
    const pgm_checksum_variant *variant = argument;
    /* Unknown to the compiler, as a packet's length is. */
    static volatile size_t length = PAYLOAD;
    for (size_t i = 0; i < WINDOW; i++)
        keep(variant != NULL ? variant->copy(to[i % BUFFERS], from[i % BUFFERS], length)
                             : (uintptr_t)memcpy(to[i % BUFFERS], from[i % BUFFERS], length));
}

static void read_clock(const void *clock)
{
    struct timespec now;
    for (size_t i = 0; i < WINDOW; i++)
        clock_gettime(*(const clockid_t *)clock, &now);
}

static void measure_windows(void)
{
    pgm_txw_init(&txw, 0, WINDOW, UINT32_MAX);
    measure("Transmit window: append", append, NULL);
    measure("Transmit window: append, copy and checksum 1,400 B", append, "");
    pgm_skb_pool_init(&pool, UINT32_MAX, 1);
    pgm_rxw_init(&rxw, &pool, 0, WINDOW, UINT32_MAX);
    measure("Receive window: in order", receive, &(struct order){ in_order });
    measure("Receive window: in reverse", receive, &(struct order){ in_reverse });
    measure("Receive window: in jumps of 64", receive, &(struct order){ with_jumps });
}

static void measure_alternatives(void)
{
    table = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < WINDOW; i++) {
        blocks[i] = must(malloc(pgm_trash_round(PAYLOAD)));
        g_queue_push_tail(&list, blocks[i]);
        g_hash_table_insert(table, GUINT_TO_POINTER(i), blocks[i]);
    }
    measure("Find a packet: pointer array (ours)", find_in_array, NULL);
    measure("Find a packet: hash table", find_in_table, NULL);
    measure("Find a packet: list", find_in_list, NULL);
    measure("Replace a buffer: trash stack (ours)", replace_by_trash, NULL);
    measure("Replace a buffer: free and malloc", replace_by_malloc, NULL);
}

int main(void)
{
    memset(from, 1, sizeof from);
    measure_windows();
    measure_alternatives();
    measure("Copy 1,400 B: memcpy", copy, NULL);
    size_t count = 0;
    const pgm_checksum_variant *variants = pgm_checksum_variants(&count);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = g_strconcat("Copy 1,400 B with checksum: ", variants[i].name, NULL);
        measure(name, copy, &variants[i]);
    }
    measure("Read the monotonic clock", read_clock, &(clockid_t){ CLOCK_MONOTONIC });
    measure("Read the coarse clock", read_clock, &(clockid_t){ CLOCK_MONOTONIC_COARSE });
    return puts("}") < 0;
}
