/* The statistics store as its socket sees it, and the words for events.
 * tests/ops covers the view from outside the process. */
#include "stats/describe.h"
#include "stats/layout.h"
#include "stats/store.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>

#include <cmocka.h>

static void records_are_zeroed_capped_and_reused(void **state)
{
    (void)state;
    pgm_stats_store *store = pgm_stats_new(false, 2, 1);
    struct pgm_source_stats *first = pgm_stats_add_source(store);
    struct pgm_source_stats *second = pgm_stats_add_source(store);
    struct pgm_receiver_stats *receiver = pgm_stats_add_receiver(store);

    assert_null(pgm_stats_add_source(store));
    assert_null(pgm_stats_add_receiver(store));
    first->data_packets = 5;
    second->data_packets = 7;
    receiver->naks = 9;
    pgm_stats_remove_source(store, first);
    pgm_stats_remove_receiver(store, receiver);
    assert_int_equal(pgm_stats_copy_sources(store, NULL, 0, sizeof *first), 1);
    assert_int_equal(pgm_stats_add_source(store)->data_packets, 0);
    assert_int_equal(pgm_stats_add_receiver(store)->naks, 0);
    assert_int_equal(second->data_packets, 7);
    pgm_stats_free(store);
}

static void totals_match_a_plain_model_through_churn(void **state)
{
    (void)state;
    enum { SLOTS = 16 };
    pgm_stats_store *store = pgm_stats_new(true, SLOTS, 0);
    struct pgm_source_stats *live[SLOTS] = { 0 };
    GRand *random = g_rand_new_with_seed(1);
    uint64_t packets = 0;
    size_t count = 0;

    for (int step = 0; step < 5000; step++) {
        struct pgm_source_stats **source = &live[g_rand_int_range(random, 0, SLOTS)];
        struct pgm_source_stats totals;
        if (*source) {
            pgm_stats_remove_source(store, *source);
            *source = NULL;
            count--;
        } else {
            *source = pgm_stats_add_source(store);
            (*source)->data_packets = (*source)->repair_times[3] = g_rand_int(random);
            (*source)->missing = 1;
            packets += (*source)->data_packets;
            count++;
        }
        pgm_stats_copy_totals(store, &totals, sizeof totals);
        assert_int_equal(totals.data_packets, packets);
        assert_int_equal(totals.repair_times[3], packets);
        assert_int_equal(totals.missing, count);
        assert_int_equal(pgm_stats_copy_sources(store, NULL, 0, sizeof totals), count);
    }
    g_rand_free(random);
    pgm_stats_free(store);
}

static void copies_suit_callers_of_other_releases(void **state)
{
    (void)state;
    pgm_stats_store *store = pgm_stats_new(false, 1, 1);
    uint64_t older[2] = { 1, 1 };
    struct {
        struct pgm_socket_stats known;
        uint64_t added_later;
    } newer = { .added_later = 1 };

    pgm_stats_socket(store)->messages_sent = 42;
    pgm_stats_copy_socket(store, older, sizeof older[0]);
    pgm_stats_copy_socket(store, &newer, sizeof newer);
    assert_int_equal(older[0], 42);
    assert_int_equal(older[1], 1);
    assert_int_equal(newer.known.messages_sent, 42);
    assert_int_equal(newer.added_later, 0);
    pgm_stats_free(store);
}

static void the_loss_log_keeps_the_latest_oldest_first(void **state)
{
    (void)state;
    pgm_stats_store *store = pgm_stats_new(false, 0, 0);
    struct pgm_event losses[PGM_STATS_LOSS_LOG * 2];

    assert_int_equal(pgm_stats_copy_losses(store, losses, 3), 0);
    for (uint32_t sqn = 0; sqn < 1000; sqn++)
        pgm_stats_log_loss(store, &(struct pgm_event){ .sqn = sqn });
    assert_int_equal(pgm_stats_copy_losses(store, losses, 3), 3);
    assert_int_equal(losses[0].sqn, 997);
    assert_int_equal(pgm_stats_copy_losses(store, losses, G_N_ELEMENTS(losses)),
                     PGM_STATS_LOSS_LOG);
    for (size_t i = 0; i < PGM_STATS_LOSS_LOG; i++)
        assert_int_equal(losses[i].sqn, 1000 - PGM_STATS_LOSS_LOG + i);
    pgm_stats_free(store);
}

static void counts_privately_when_it_cannot_export(void **state)
{
    (void)state;
    const unsigned resources[] = { RLIMIT_NOFILE, RLIMIT_FSIZE };

    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        struct rlimit usual;
        assert_int_equal(getrlimit(resources[i], &usual), 0);
        assert_int_equal(setrlimit(resources[i], &(struct rlimit){ 0, usual.rlim_max }), 0);
        pgm_stats_store *store = pgm_stats_new(true, 4, 4);
        assert_int_equal(setrlimit(resources[i], &usual), 0);
        assert_non_null(store);
        assert_non_null(pgm_stats_add_source(store));
        pgm_stats_free(store);
    }
}

static void ten_thousand_private_stores_touch_little_memory(void **state)
{
    (void)state;
    enum { STORES = 10000, KIB_EACH = 16 };
    static pgm_stats_store *stores[STORES];
    struct rusage before;
    struct rusage after;

    getrusage(RUSAGE_SELF, &before);
    for (size_t i = 0; i < STORES; i++) {
        stores[i] = pgm_stats_new(false, 1024, 1024);
        pgm_stats_add_source(stores[i])->data_packets++;
    }
    getrusage(RUSAGE_SELF, &after);
    for (size_t i = 0; i < STORES; i++)
        pgm_stats_free(stores[i]);
#ifdef __SANITIZE_THREAD__
    skip(); /* its shadow memory is several times ours */
#endif
    assert_in_range(after.ru_maxrss - before.ru_maxrss, 0, STORES * KIB_EACH);
}

static void the_layout_is_the_documented_one(void **state)
{
    (void)state;
    assert_int_equal(offsetof(struct pgm_stats_header, generation), 16);
    assert_int_equal(offsetof(struct pgm_stats_header, tsi), 40);
    assert_int_equal(offsetof(struct pgm_stats_header, socket), 304);
    assert_int_equal(offsetof(struct pgm_stats_header, losses), 400);
    assert_int_equal(sizeof(struct pgm_stats_slot), 16);
    assert_int_equal(offsetof(struct pgm_socket_stats, receive_buffer_wanted), 360);
    assert_int_equal(offsetof(struct pgm_source_stats, nak_backoff_us), 448);
    assert_int_equal(offsetof(struct pgm_receiver_stats, unread_packets), 104);
    assert_int_equal(offsetof(struct pgm_event, address), 40);
}

static void a_loss_is_described_with_range_source_and_causes(void **state)
{
    (void)state;
    struct pgm_event loss = { .type = PGM_EVENT_LOSS,
                              .causes = PGM_LOSS_PASSIVE | PGM_LOSS_KERNEL_DROPS,
                              .tsi = { { { 1, 2, 3, 4, 5, 6 } }, htons(7) },
                              .sqn = UINT32_MAX,
                              .count = 3,
                              .address = "10.0.0.1" };
    char text[256];

    assert_string_equal(pgm_event_describe(&loss, text, sizeof text),
                        "lost 3 packets (4294967295-1) from source 1.2.3.4.5.6.7 at 10.0.0.1: this "
                        "host's socket buffer overflowed; a passive receiver sends no NAKs");
    assert_string_equal(pgm_event_describe(&loss, text, 7), "lost 3");
    assert_string_equal(pgm_event_describe(&loss, text, 1), "");
    assert_null(pgm_event_describe(&loss, NULL, 0));
}

static void every_type_and_cause_has_its_own_words(void **state)
{
    (void)state;
    GHashTable *seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct pgm_event event = { .code = ENETDOWN };
    uint32_t causes = 0;
    char text[256];

    memset(event.address, '\033', sizeof event.address);
    for (event.type = PGM_EVENT_LOSS; event.type <= PGM_EVENT_RECEIVER_SMALL_MTU; event.type++) {
        pgm_event_describe(&event, text, sizeof text);
        assert_null(strstr(text, "unknown"));
        assert_null(strchr(text, '\033'));
        assert_true(g_hash_table_add(seen, g_strdup(text)));
    }
    event.type = 9999;
    assert_non_null(strstr(pgm_event_describe(&event, text, sizeof text), "unknown"));
    for (const pgm_cause_words *cause = pgm_loss_causes; cause->bit; cause++)
        causes |= cause->bit;
    assert_int_equal(causes, PGM_LOSS_NOT_KEPT * 2 - 1);
    g_hash_table_unref(seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_are_zeroed_capped_and_reused),
        cmocka_unit_test(totals_match_a_plain_model_through_churn),
        cmocka_unit_test(copies_suit_callers_of_other_releases),
        cmocka_unit_test(the_loss_log_keeps_the_latest_oldest_first),
        cmocka_unit_test(counts_privately_when_it_cannot_export),
        cmocka_unit_test(ten_thousand_private_stores_touch_little_memory),
        cmocka_unit_test(the_layout_is_the_documented_one),
        cmocka_unit_test(a_loss_is_described_with_range_source_and_causes),
        cmocka_unit_test(every_type_and_cause_has_its_own_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
