/* The reader against sound, later and forged statistics; rates; and symptoms. */
#include "fields.h"
#include "stats/store.h"
#include "watch.h"

#include <fcntl.h>
#include <math.h>
#include <pgm/ext.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct fixture {
    pgm_stats_store *store;
    int fd;
    struct pgm_socket_stats *socket;
    struct pgm_source_stats *source;
    struct pgm_receiver_stats *receiver;
    watch host;
} fixture;

static int set_up(void **state)
{
    fixture *self = *state = g_new0(fixture, 1);

    /* The store's file gets the lowest free descriptor. */
    self->fd = dup(STDOUT_FILENO);
    close(self->fd);
    self->store = pgm_stats_new(true, 3, 3);
    self->socket = pgm_stats_socket(self->store);
    self->source = pgm_stats_add_source(self->store);
    self->receiver = pgm_stats_add_receiver(self->store);
    self->socket->packets_received = self->source->data_packets = 1000;
    g_strlcpy(self->source->address, "10.0.0.1", sizeof self->source->address);
    pgm_stats_publish(self->store, "epgm://eth0;239.192.0.1:7500", &(pgm_tsi_t){ 0 },
                      PGM_SENDER | PGM_RECEIVER);
    return 0;
}

static int tear_down(void **state)
{
    fixture *self = *state;

    watch_clear(&self->host);
    pgm_stats_free(self->store);
    g_free(self);
    return 0;
}

static const socket_view *look(fixture *self, int64_t second)
{
    host_view *host = host_view_new();
    size_t records = RECORDS_A_HOST;
    socket_view *view = NULL;

    assert_int_equal(socket_view_read(self->fd, &records, &view), READ_OK);
    view->program = g_strdup("test");
    host->uptime_us = second * G_USEC_PER_SEC;
    host->time_us = (int64_t)view->opened_us + host->uptime_us;
    g_ptr_array_add(host->sockets, view);
    watch_advance(&self->host, host);
    return view;
}

typedef union image {
    struct pgm_stats_header header;
    uint64_t words[4096];
} image;

static void take_image(const fixture *self, image *copy)
{
    memset(copy, 0, sizeof *copy);
    assert_in_range(pread(self->fd, copy, sizeof *copy, 0), 1, sizeof *copy - 1);
}

static read_result read_image(const image *copy, size_t size, int seals, socket_view **view)
{
    int fd = memfd_create("forged", MFD_ALLOW_SEALING);
    size_t records = RECORDS_A_HOST;

    assert_int_equal(write(fd, copy, size), size);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
    read_result result = socket_view_read(fd, &records, view);
    close(fd);
    return result;
}

static void nobody_else_can_write_or_shrink_the_file(void **state)
{
    const fixture *self = *state;

    assert_int_equal(pwrite(self->fd, "x", 1, 0), -1);
    assert_int_equal(ftruncate(self->fd, 0), -1);
    assert_int_equal(fcntl(self->fd, F_GETFD), FD_CLOEXEC);
}

static void records_of_other_lengths_are_read_and_other_versions_are_not(void **state)
{
    fixture *self = *state;
    socket_view *view = NULL;
    image copy;

    self->socket->messages_sent = 5;
    pgm_stats_publish_options(self->store, "flow=on&rate=1Mbit");
    take_image(self, &copy);
    copy.header.socket.stride = sizeof(uint64_t);
    copy.header.sources.stride += 64;
    copy.header.header_size += 64;
    assert_int_equal(read_image(&copy, sizeof copy, F_SEAL_SHRINK, &view), READ_OK);
    assert_int_equal(view->total.messages_sent, 5);
    assert_int_equal(view->total.packets_received, 0);
    assert_int_equal(view->received.total.data_packets, 1000);
    assert_string_equal(socket_option(view, "rate"), "1Mbit");
    socket_view_free(view);

    copy.header.header_size = offsetof(struct pgm_stats_header, options);
    assert_int_equal(read_image(&copy, sizeof copy, F_SEAL_SHRINK, &view), READ_OK);
    assert_null(view->options);
    socket_view_free(view);

    assert_int_equal(read_image(&copy, sizeof copy, 0, &view), READ_NOTHING);
    copy.header.version++;
    assert_int_equal(read_image(&copy, sizeof copy, F_SEAL_SHRINK, &view), READ_UNKNOWN_VERSION);
}

static void forged_memory_is_refused_or_made_harmless(void **state)
{
    static const uint64_t nasty[] = { 0, 1, 8, 4096, 1ULL << 32, 1ULL << 63, -8ULL, -1ULL };
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(GPtrArray) no_others = g_ptr_array_new();
    unsigned outcomes[3] = { 0 };
    image copy;

    for (int run = 0; run < 3000; run++) {
        socket_view *view = NULL;
        take_image(*state, &copy);
        for (int changes = g_rand_int_range(random, 1, 12); changes > 0; changes--) {
            uint64_t *word = &copy.words[g_rand_int_range(random, 0, run % 2 ? 56 : 400)];
            uint64_t noise = g_rand_int(random) * 0x1b5b9d3779b97f4bULL;
            *word = noise & 1 ? nasty[(noise >> 8) % G_N_ELEMENTS(nasty)] : noise;
        }
        size_t size = run % 10 ? sizeof copy : (size_t)g_rand_int_range(random, 0, 20000);
        outcomes[read_image(&copy, size, F_SEAL_SHRINK, &view)]++;
        if (!view)
            continue;
        assert_true(g_utf8_validate(view->endpoint, -1, NULL));
        assert_null(strchr(view->endpoint, '\033'));
        for (guint i = 0; i < view->sources->len; i++)
            assert_true(g_str_is_ascii(g_array_index(view->sources, source_view, i).total.address));
        view->program = g_strdup("test");
        view->lately = view->total;
        find_symptoms(view, &(host_view){ .sockets = no_others });
        socket_view_free(view);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
        assert_true(outcomes[i] > 10);
}

static void the_number_of_records_copied_is_bounded(void **state)
{
    fixture *self = *state;
    socket_view *view = NULL;
    size_t records = 100;

    for (uint32_t sqn = 0; sqn < 500; sqn++)
        pgm_stats_log_loss(self->store, &(struct pgm_event){ .sqn = sqn });
    assert_int_equal(look(self, 1)->losses->len, PGM_STATS_LOSS_LOG);
    assert_int_equal(socket_view_read(self->fd, &records, &view), READ_OK);
    assert_true(view->is_cut);
    assert_int_equal(records, 0);
    assert_int_equal(g_array_index(view->losses, struct pgm_event, 99).sqn, 499);
    socket_view_free(view);
}

static void rates_follow_a_source_and_not_its_slot(void **state)
{
    fixture *self = *state;
    const socket_view *view = look(self, 10);

    assert_float_equal(per_second(view, view->received.recent.data_packets), 100, 0.001);
    self->source->data_packets += 60;
    pgm_stats_remove_source(self->store, self->source);
    pgm_stats_add_source(self->store)->data_packets = 2000;
    view = look(self, 12);
    assert_float_equal(per_second(view, view->received.recent.data_packets), 1030, 0.001);
    assert_int_equal(g_array_index(view->sources, source_view, 0).recent.data_packets, 2000);
}

static const host_view *look_at_nothing(fixture *self, int64_t second, bool is_hidden)
{
    host_view *host = host_view_new();

    host->uptime_us = second * G_USEC_PER_SEC;
    host->time_us = self->host.latest->time_us + host->uptime_us - self->host.latest->uptime_us;
    if (is_hidden)
        g_hash_table_add(host->hiding, GINT_TO_POINTER(0));
    watch_advance(&self->host, host);
    return host;
}

static void a_socket_that_ends_stays_for_five_minutes_with_its_last_counts(void **state)
{
    fixture *self = *state;
    double steps[HISTORY_SLOTS];

    look(self, 1000);
    self->source->packets_lost = 14;
    pgm_stats_log_loss(self->store, &(struct pgm_event){ .type = PGM_EVENT_LOSS, .count = 14 });
    pgm_stats_remove_source(self->store, self->source);
    pgm_stats_free(g_steal_pointer(&self->store));

    assert_int_equal(look_at_nothing(self, 1002, false)->ended->len, 1);
    const host_view *host = look_at_nothing(self, 1290, false);
    const socket_view *ended = host->ended->pdata[0];
    assert_int_equal(ended->received.total.packets_lost, 14);
    assert_int_equal(ended->losses->len, 1);
    assert_null(ended->mapped);
    assert_float_equal(history_read(host->history, TREND_LOST, steps, HISTORY_SLOTS), 7, 0.001);
    assert_float_equal(history_read(ended->history, TREND_LOST, steps, HISTORY_SLOTS), 7, 0.001);
    assert_true(steps[HISTORY_SLOTS - 1] == 0);
    assert_int_equal(look_at_nothing(self, 1303, false)->ended->len, 0);
}

static void a_socket_that_is_only_out_of_sight_has_not_ended(void **state)
{
    fixture *self = *state;

    look(self, 1);
    assert_int_equal(look_at_nothing(self, 2, true)->ended->len, 0);
    look(self, 3);
    look_at_nothing(self, 4, false);
    look(self, 5);
    assert_int_equal(self->host.latest->ended->len, 0);
}

static void history_has_only_what_was_watched_and_forgets_it_in_five_minutes(void **state)
{
    enum { STEPS = 30 };
    fixture *self = *state;
    double steps[STEPS];

    self->socket->data_bytes_sent = 1 << 30;
    look(self, 1000);
    self->socket->data_bytes_sent += 4000;
    look(self, 1020);
    self->socket->data_bytes_sent += 50;
    const socket_view *view = look(self, 1021);
    assert_float_equal(history_read(view->history, TREND_SENT, steps, STEPS), 200, 0.001);
    assert_true(isnan(steps[STEPS - 4]));
    assert_true(steps[STEPS - 3] == 200 && steps[STEPS - 2] == 200 && steps[STEPS - 1] == 50);

    assert_true(history_read(look(self, 1305)->history, TREND_SENT, steps, STEPS) == 200);
    assert_true(steps[0] == 200 && steps[2] == 0);
    assert_true(history_read(look(self, 9000)->history, TREND_SENT, steps, STEPS) == 0);
}

static void a_symptom_lasts_half_a_minute_and_is_gone_within_one(void **state)
{
    fixture *self = *state;

    for (int second = 1; second < 200; second++) {
        self->socket->kernel_drops += second == 100;
        guint count = look(self, second)->findings->len;
        if (second < 100 || second > 160)
            assert_int_equal(count, 0);
        else if (second < 130)
            assert_int_equal(count, 1);
    }
}

/* As `pgmtop --once` sees a socket that was opened an hour ago. */
static void a_slow_reader_is_measured_by_its_present_pace(void **state)
{
    fixture *self = *state;

    pgm_stats_publish_options(self->store, "");
    self->source->messages_delivered = 36000000;
    self->socket->data_packets_sent = self->source->data_packets;
    look(self, 3600);
    self->source->messages_delivered += 7;
    self->source->data_packets += 7;
    self->source->unread_drops = self->socket->dropped_window_full = 493;
    self->socket->data_packets_sent += 500;
    self->source->window_packets = self->receiver->unread_packets = 2000;
    self->source->unread_since_us = (uint64_t)self->host.latest->time_us;

    const socket_view *view = look(self, 3601);
    const finding *found = findings_find(view->findings, "slow-reader");
    assert_non_null(strstr(found->cause, "the program took 7 messages a second"));
    assert_float_equal(view->received.backlog_seconds, 4, 0.001);
    assert_float_equal(g_array_index(view->receivers, receiver_view, 0).backlog_seconds, 4, 0.001);
}

static void expect_only(fixture *self, const char *id)
{
    const GPtrArray *findings = look(self, 10)->findings;

    assert_int_equal(findings->len, id != NULL);
    if (id) {
        const finding *found = findings->pdata[0];
        assert_string_equal(found->id, id);
        assert_non_null(found->cause);
        assert_non_null(found->fix);
    }
    watch_clear(&self->host);
}

static void each_symptom_is_told_from_the_others(void **state)
{
    static const struct {
        const char *id;
        struct pgm_socket_stats socket;
        struct pgm_source_stats source;
        struct pgm_receiver_stats receiver;
    } cases[] = {
        { NULL, .source = { .gaps = 5, .naks_sent = 5, .repairs_received = 5 } },
        { NULL, .source = { .gaps = 500, .reordered = 500 } },
        { "network-loss", .source = { .gaps = 50, .naks_sent = 50, .repairs_received = 50 } },
        { "kernel-drops", .socket.kernel_drops = 2, .source = { .gaps = 50 } },
        { "naks-unanswered", .source = { .gaps = 50, .naks_sent = 50 } },
        { "repairs-missing", .source = { .gaps = 50, .naks_sent = 50, .ncfs_received = 50 } },
        { "data-lost", .source.packets_lost = 1 },
        { "source-silent", .source.state = PGM_SOURCE_SILENT },
        { "slow-reader", .source.window_percent = 95 },
        { "crybaby", .receiver = { .flags = PGM_RECEIVER_CRYBABY, .repair_requests = 9 } },
        { "receiver-behind", .receiver.flags = PGM_RECEIVER_EVICTED },
        { "receiver-lossy", .receiver.flags = PGM_RECEIVER_EVICTED | PGM_RECEIVER_LOSSY },
        { "receiver-small-mtu",
          .receiver = { .flags = PGM_RECEIVER_CRYBABY | PGM_RECEIVER_SMALL_MTU,
                        .repair_requests = 9 } },
        { "link-down", .socket.link_down = 1 },
        { "bad-packets", .socket.dropped_checksum = 1 },
        { "source-limit", .socket.dropped_source_limit = 1 },
        { "window-too-small", .socket.requests_out_of_window = 1 },
        { "no-feedback",
          .socket = { .congestion_state = PGM_CONGESTION_NO_FEEDBACK, .data_packets_sent = 1 } },
    };
    fixture *self = *state;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        *self->socket = cases[i].socket;
        *self->source = cases[i].source;
        *self->receiver = cases[i].receiver;
        self->socket->packets_received = self->source->data_packets = 1000;
        expect_only(self, cases[i].id);
    }
}

static void packets_that_are_of_no_source_do_not_count_as_hearing(void **state)
{
    fixture *self = *state;

    self->source->data_packets = 0;
    pgm_stats_remove_source(self->store, self->source);
    self->socket->dropped_filtered = self->socket->packets_received;
    const finding *found = findings_find(look(self, 10)->findings, "nothing-heard");
    assert_non_null(strstr(found->fix, "source=none"));
}

/* A socket of today's library, ten seconds old, whose first finding must hold `words`. */
static void look_alikes_are_told_apart_by_their_evidence(void **state)
{
    static const struct {
        const char *id, *words, *options;
        uint32_t causes;
        struct pgm_socket_stats socket;
        struct pgm_source_stats source;
        struct pgm_receiver_stats receiver;
    } cases[] = {
        { "crybaby", "no other receiver misses the same", "",
          .receiver = { .flags = PGM_RECEIVER_CRYBABY,
                        .repair_requests = 13061,
                        .repairs_sent = 1728,
                        .packets_due = 3450,
                        .packets_missed = 3121 } },
        { "crybaby", "had reached it", "",
          .receiver = { .flags = PGM_RECEIVER_CRYBABY,
                        .repair_requests = 874,
                        .repairs_sent = 874,
                        .packets_due = 4677 } },
        { "receiver-overflows", "reads too slowly", "", .socket.requests_out_of_window = 60,
          .receiver = { .requests_late = 60, .packets_due = 3400 } },
        { "window-too-small", "window=64MiB", "", .socket.requests_out_of_window = 60,
          .receiver = { .requests_late = 60, .packets_due = 3400, .packets_missed = 64 } },
        { "naks-unanswered", "cannot be told", "",
          .source = { .gaps = 20,
                      .naks_sent = 99,
                      .naks_while_alive = 99,
                      .packets_requested = 400,
                      .ncfs_received = 500,
                      .requests_confirmed = 2,
                      .repairs_received = 2 } },
        { "naks-unanswered", "no route", "", .socket.send_errors = 9,
          .source = { .naks_sent = 9, .naks_while_alive = 9, .packets_requested = 9 } },
        { NULL, .options = "", .source = { .gaps = 1, .naks_sent = 50, .packets_requested = 50 } },
        { "repairs-missing", "cannot be told", "",
          .source = { .gaps = 20,
                      .naks_sent = 99,
                      .naks_while_alive = 99,
                      .packets_requested = 99,
                      .requests_confirmed = 99,
                      .largest_packet = 1440 } },
        { "repairs-missing", "shrunk since", "",
          .source = { .gaps = 900,
                      .naks_sent = 3000,
                      .naks_while_alive = 3000,
                      .packets_requested = 70000,
                      .requests_confirmed = 30,
                      .largest_packet = 1400 } },
        { "data-lost", "window=256MiB", "", PGM_LOSS_OUT_OF_WINDOW,
          .source = { .gaps = 9,
                      .naks_sent = 9,
                      .naks_while_alive = 9,
                      .packets_requested = 9,
                      .ncfs_received = 9,
                      .packets_lost = 9 } },
        { "data-lost", "did not close normally", "", PGM_LOSS_SOURCE_GONE,
          .source = { .state = PGM_SOURCE_ABORTED, .packets_lost = 1 } },
        { "data-lost", "linger", "", PGM_LOSS_SOURCE_GONE,
          .source = { .state = PGM_SOURCE_ENDED, .packets_lost = 1 } },
        { "data-lost", "raise budget", "", PGM_LOSS_BUDGET,
          .source = { .gaps = 1, .parity_received = 99, .packets_lost = 1 } },
        { "data-lost", "At least 3 messages (9 packets)", "", PGM_LOSS_PASSIVE,
          .source = { .packets_lost = 9, .messages_lost = 3, .packets_uncounted = 2 } },
        { "window-behind-gap", "receive-window=", "",
          .source = { .window_percent = 99, .missing = 1 } },
        { "network-loss", "Other receivers miss the same", "",
          .source = { .gaps = 100, .naks_suppressed = 60 } },
        { "network-loss", "cannot be told", "",
          .source = { .gaps = 100, .naks_suppressed = 60, .duplicates = 700 } },
        { "window-too-small", "repair-age=none", "repair-age=1s",
          .socket.requests_out_of_window = 1 },
        { "window-too-small", "window=64MiB", "window=1s&repair-age=1s",
          .socket.requests_out_of_window = 1 },
        { "congestion-limited", "min-rate", "congestion=on",
          .socket = { .congestion_state = PGM_CONGESTION_FOLLOWING,
                      .data_packets_sent = 1,
                      .congested_us = 9000000,
                      .flow_limited_us = 1000000 } },
        { "flow-limited", "90%", "congestion=on",
          .socket = { .congestion_state = PGM_CONGESTION_FOLLOWING,
                      .data_packets_sent = 1,
                      .congested_us = 9000000,
                      .flow_limited_us = 8000000 } },
    };
    fixture *self = *state;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        *self->socket = cases[i].socket;
        *self->source = cases[i].source;
        *self->receiver = cases[i].receiver;
        self->source->data_packets = 1000;
        self->source->tsi.sport = (uint16_t)i;
        pgm_stats_publish_options(self->store, cases[i].options);
        pgm_stats_log_loss(self->store, &(struct pgm_event){ .causes = cases[i].causes,
                                                             .tsi = self->source->tsi,
                                                             .time_us = G_MAXINT64 });
        const GPtrArray *findings = look(self, 10)->findings;
        assert_int_equal(findings->len, cases[i].id != NULL);
        if (cases[i].id) {
            const finding *found = findings->pdata[0];
            g_autofree char *all = g_strjoin(" ", found->summary, found->cause, found->fix, NULL);
            assert_string_equal(found->id, cases[i].id);
            if (!strstr(all, cases[i].words))
                fail_msg("\"%s\" is not in: %s", cases[i].words, all);
        }
        watch_clear(&self->host);
    }
}

static void shared_loss_is_told_from_equal_loss(void **state)
{
    fixture *self = *state;
    struct pgm_receiver_stats *other = pgm_stats_add_receiver(self->store);

    *other = *self->receiver =
        (struct pgm_receiver_stats){ .packets_due = 2300, .packets_missed = 280 };
    self->socket->data_packets_sent = 2000;
    self->socket->repairs_sent = 285;
    expect_only(self, "shared-loss");
    self->socket->repairs_sent = 490;
    expect_only(self, "path-loss");
    self->socket->repairs_sent = self->socket->parity_sent = 285;
    expect_only(self, "path-loss");
    other->packets_missed = self->receiver->packets_missed = 50;
    expect_only(self, NULL);
}

static void shared_loss_neither_hides_a_worse_receiver_nor_blames_each(void **state)
{
    fixture *self = *state;
    struct pgm_receiver_stats *other = pgm_stats_add_receiver(self->store);

    *other = *self->receiver = (struct pgm_receiver_stats){ .flags = PGM_RECEIVER_LOSSY,
                                                            .packets_due = 2000,
                                                            .packets_missed = 1600,
                                                            .repair_requests = 9 };
    self->socket->shared_losses = 1;
    const GPtrArray *findings = look(self, 10)->findings;
    assert_int_equal(findings->len, 1);
    assert_int_equal(findings_find(findings, "shared-loss")->severity, SEVERITY_PROBLEM);

    other->flags = 0;
    other->packets_missed = 100;
    watch_clear(&self->host);
    assert_non_null(findings_find(look(self, 10)->findings, "receiver-lossy"));

    self->receiver->flags = 0;
    self->receiver->packets_missed = 660;
    watch_clear(&self->host);
    findings = look(self, 10)->findings;
    assert_int_equal(findings->len, 2);
    assert_non_null(strstr(findings_find(findings, "crybaby")->cause, "33.0%"));
}

static void a_higher_rate_is_not_advised_while_receivers_miss_much(void **state)
{
    fixture *self = *state;

    self->socket->data_packets_sent = 2000;
    self->socket->rate_limited_us = 9000000;
    *self->receiver = (struct pgm_receiver_stats){ .packets_due = 2000 };
    assert_non_null(strstr(findings_find(look(self, 10)->findings, "rate-limited")->fix, "rate="));
    self->receiver->packets_missed = 900;
    watch_clear(&self->host);
    assert_null(strstr(findings_find(look(self, 10)->findings, "rate-limited")->fix, "rate="));
}

static void a_buffer_is_blamed_only_for_its_own_losses(void **state)
{
    fixture *self = *state;
    struct pgm_event loss = { .causes = PGM_LOSS_PASSIVE, .time_us = G_MAXINT64 };

    self->socket->kernel_drops = self->source->packets_lost = 1;
    pgm_stats_publish_options(self->store, "service=off");
    pgm_stats_log_loss(self->store, &loss);
    assert_non_null(strstr(findings_find(look(self, 1)->findings, "data-lost")->fix, "passive"));
    loss.causes |= PGM_LOSS_KERNEL_DROPS;
    pgm_stats_log_loss(self->store, &loss);
    assert_non_null(strstr(findings_find(look(self, 2)->findings, "data-lost")->fix, "buffer"));

    self->source->unread_since_us = 1;
    const GPtrArray *findings = look(self, 3)->findings;
    assert_int_equal(findings->len, 3);
    for (guint i = 0; i < findings->len; i++)
        assert_non_null(strstr(((const finding *)findings->pdata[i])->fix, "read faster"));
}

static void a_buffer_is_enlarged_by_whatever_keeps_it_small(G_GNUC_UNUSED void **state)
{
    static const struct {
        uint64_t size, wanted, limit;
        bool needs_limit, needs_option;
    } cases[] = { { 8192, 8192, 212992, false, true },
                  { 212992, 4 << 20, 212992, true, false },
                  { 4 << 20, 4 << 20, 4 << 20, true, true },
                  { 4 << 20, 4 << 20, 64 << 20, false, true } };
    g_autoptr(GPtrArray) findings = findings_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        finding *found = finding_add(findings, SEVERITY_WARNING, "kernel-drops", "-");
        advise_larger_buffer(found, cases[i].size, cases[i].wanted, cases[i].limit);
        assert_int_equal(strstr(found->fix, "rmem_max") != NULL, cases[i].needs_limit);
        assert_int_equal(strstr(found->fix, "receive-buffer=") != NULL, cases[i].needs_option);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(nobody_else_can_write_or_shrink_the_file),
        TEST(records_of_other_lengths_are_read_and_other_versions_are_not),
        TEST(forged_memory_is_refused_or_made_harmless),
        TEST(the_number_of_records_copied_is_bounded),
        TEST(rates_follow_a_source_and_not_its_slot),
        TEST(a_socket_that_ends_stays_for_five_minutes_with_its_last_counts),
        TEST(a_socket_that_is_only_out_of_sight_has_not_ended),
        TEST(history_has_only_what_was_watched_and_forgets_it_in_five_minutes),
        TEST(a_symptom_lasts_half_a_minute_and_is_gone_within_one),
        TEST(a_slow_reader_is_measured_by_its_present_pace),
        TEST(each_symptom_is_told_from_the_others),
        TEST(packets_that_are_of_no_source_do_not_count_as_hearing),
        TEST(look_alikes_are_told_apart_by_their_evidence),
        TEST(shared_loss_is_told_from_equal_loss),
        TEST(shared_loss_neither_hides_a_worse_receiver_nor_blames_each),
        TEST(a_higher_rate_is_not_advised_while_receivers_miss_much),
        TEST(a_buffer_is_blamed_only_for_its_own_losses),
        TEST(a_buffer_is_enlarged_by_whatever_keeps_it_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
