/* Exports made-up statistics for a minute, so that tests know exactly what pgmtop must show: a
 * source with a crybaby among its receivers, and a receiver that has lost data.
 *
 *   ops_exhibit [NAME [fork]]     NAME goes into the program's name and an endpoint */
#include "stats/store.h"

#include <glib.h>
#include <pgm/ext.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LIFE_US = 60 * G_USEC_PER_SEC, BYTES_A_US = 1, RECEIVERS = 40 };

static const pgm_tsi_t tsi = { { { 1, 2, 3, 4, 5, 6 } }, 0x0707 };

static pgm_stats_store *make_sender(const char *name)
{
    pgm_stats_store *store = pgm_stats_new(true, 0, RECEIVERS);
    g_autofree char *endpoint = g_strdup_printf("epgm://%s;239.192.0.1:7500", name);

    for (unsigned i = 1; i <= RECEIVERS; i++) {
        struct pgm_receiver_stats *receiver = pgm_stats_add_receiver(store);
        g_snprintf(receiver->address, sizeof receiver->address, "10.0.0.%u", i);
        receiver->flags = i == 7 ? PGM_RECEIVER_CRYBABY : 0;
        receiver->repair_requests = i == 7 ? 9000 : i;
        pgm_stats_socket(store)->repair_requests += receiver->repair_requests;
    }
    pgm_stats_socket(store)->rate_limited_us = 1500000;
    pgm_stats_publish(store, endpoint, &tsi, PGM_SENDER);
    return store;
}

static pgm_stats_store *make_receiver(void)
{
    pgm_stats_store *store = pgm_stats_new(true, 4, 0);
    const struct pgm_event loss = { .type = PGM_EVENT_LOSS,
                                    .causes = PGM_LOSS_OUT_OF_WINDOW,
                                    .tsi = tsi,
                                    .sqn = 4242,
                                    .count = 17,
                                    .time_us = (uint64_t)g_get_real_time() + G_USEC_PER_SEC,
                                    .address = "10.0.0.99" };

    *pgm_stats_add_source(store) =
        (struct pgm_source_stats){ .tsi = tsi,
                                   .address = "10.0.0.99",
                                   .data_packets = 100000,
                                   .packets_lost = 17,
                                   .repairs_received = 30,
                                   .messages_timed = 99000,
                                   .delivery_p50_us = 123,
                                   .delivery_p99_us = 4560,
                                   .clock_doubts = PGM_CLOCK_SOURCE_UNSYNCHRONISED,
                                   .repair_times = { [9] = 25, [13] = 5 } };
    pgm_stats_socket(store)->packets_received = 100000;
    pgm_stats_log_loss(store, &loss);
    pgm_stats_publish(store, "epgm://eth0;239.192.0.2:7500", &tsi, PGM_RECEIVER);
    return store;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "exhibit";
    const gint64 start = g_get_monotonic_time();

    prctl(PR_SET_NAME, name);
    pgm_stats_store *sender = make_sender(name);
    pgm_stats_store *receiver = make_receiver();
    if (argc > 2 && fork() == 0) {
        g_usleep(LIFE_US);
        _exit(0);
    }
    printf("%d ready\n", getpid());
    (void)fflush(stdout);
    for (gint64 age = 0; age < LIFE_US; age = g_get_monotonic_time() - start) {
        pgm_stats_socket(sender)->data_bytes_sent = (uint64_t)age * BYTES_A_US;
        g_usleep(5000);
    }
    pgm_stats_free(sender);
    pgm_stats_free(receiver);
    return 0;
}
