/* The table of options, and how keys, profiles, libpgm's options and PGM_OPTIONS combine. */
#include "api/libpgm/habits.h"
#include "config/libpgm.h"

#include <pgm/ext.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static pgm_config config;
static char logged[1024];

static void keep_line(const int level, const char *line, void *closure)
{
    (void)level;
    (void)closure;
    g_strlcpy(logged, line, sizeof logged);
}

static int reset(void **state)
{
    (void)state;
    logged[0] = '\0';
    pgm_log_set_handler(keep_line, NULL);
    return unsetenv("PGM_OPTIONS");
}

static void assert_contains(const char *text, const char *part)
{
    if (strstr(text, part) == NULL)
        fail_msg("no \"%s\" in: %s", part, text);
}

static bool try_endpoint(int roles, const char *options)
{
    pgm_config_init(&config, NULL);
    config.can_send = (roles & PGM_SENDER) != 0;
    config.can_receive = (roles & PGM_RECEIVER) != 0;
    return pgm_config_parse(&config, options, NULL) && pgm_config_finish(&config, NULL);
}

static void endpoint(int roles, const char *options)
{
    if (!try_endpoint(roles, options))
        fail_msg("%s", pgm_last_error());
}

static bool set(int number, int value, bool is_bound)
{
    return pgm_libpgm_set(&config, pgm_libpgm_numbered(number), &value, sizeof value, is_bound);
}

static int get(int number)
{
    int value;
    socklen_t length = sizeof value;
    assert_true(pgm_libpgm_get(&config, pgm_libpgm_numbered(number), &value, &length));
    return value;
}

static const int required[][2] = {
    { PGM_MTU, 1500 },           { PGM_TXW_SQNS, 80 },        { PGM_RXW_SQNS, 90 },
    { PGM_AMBIENT_SPM, 1000 },   { PGM_HEARTBEAT_SPM, 2000 }, { PGM_PEER_EXPIRY, 3000 },
    { PGM_SPMR_EXPIRY, 4000 },   { PGM_NAK_BO_IVL, 5000 },    { PGM_NAK_RPT_IVL, 6000 },
    { PGM_NAK_RDATA_IVL, 7000 }, { PGM_NAK_DATA_RETRIES, 8 }, { PGM_NAK_NCF_RETRIES, 9 },
};

static void classic_without(int left_out)
{
    pgm_config_init(&config, &pgm_libpgm_habits);
    for (size_t i = 0; i < G_N_ELEMENTS(required); i++)
        assert_true(required[i][0] == left_out || set(required[i][0], required[i][1], false));
}

static void the_tables_are_in_order_and_their_defaults_valid(void **state)
{
    (void)state;
    for (int i = 0; i < PGM_LIBPGM_OPTION_COUNT; i++)
        assert_int_equal(pgm_libpgm_options[i].number, PGM_SEND_SOCK + i);
    pgm_config_init(&config, NULL);
    g_autofree char *help = pgm_options_help();
    for (int i = 0; i < PGM_OPTION_COUNT; i++) {
        const pgm_option *option = &pgm_options[i];
        assert_int_equal(option->number, PGM_FIRST_OPTION + i);
        assert_true((option->initial == NULL) != (option->derived == NULL));
        assert_contains(help, option->name);
        g_autofree char *text = pgm_option_text(&config, option);
        const bool is_no_path = option->type == PGM_TYPE_PATH && text[0] == '\0';
        const char *values[] = { is_no_path ? NULL : text, option->initial,
                                 option->classic_initial };
        for (size_t j = 0; j < G_N_ELEMENTS(values); j++)
            assert_true(values[j] == NULL ||
                        pgm_option_set_text(&config, option, values[j], PGM_FROM_KEY) == NULL);
    }
}

static void every_number_holds_its_whole_range_and_no_more(void **state)
{
    (void)state;
    pgm_config_init(&config, NULL);
    for (const pgm_option *option = pgm_options; option < pgm_options + PGM_OPTION_COUNT;
         option++) {
        if (!pgm_option_is_number(option) || option->type == PGM_TYPE_FLAG)
            continue;
        assert_null(pgm_option_set_number(&config, option, option->min, PGM_FROM_KEY));
        assert_int_equal(pgm_option_number(&config, option), option->min);
        assert_null(pgm_option_set_number(&config, option, option->max, PGM_FROM_KEY));
        g_autofree char *above = pgm_option_set_number(&config, option, option->max + 1, 0);
        g_autofree char *below = pgm_option_set_number(&config, option, -2, 0);
        assert_true(above != NULL && below != NULL);
        assert_int_equal(pgm_option_number(&config, option), option->max);
    }
}

static void defaults_differ_by_kind_of_socket(void **state)
{
    (void)state;
    endpoint(PGM_SENDER, "");
    assert_true(config.rate == 1250000 && config.repair_rate == 1250000);
    assert_true(config.batch && config.service_thread && config.export_stats);
    assert_true(config.ttl == 16 && config.loop == 1 && config.tos == -1 && config.cpu == -1);
    assert_true(config.txw_bytes == 64 << 20 && config.max_message == 16 << 20);

    classic_without(0);
    assert_true(pgm_config_finish(&config, NULL));
    assert_true(config.rate == 0 && config.repair_rate == 0 && config.max_message == 0);
    assert_true(!config.batch && !config.service_thread && config.loop == -1);
    assert_true(config.txw_packets == 80 && config.rxw_packets == 90);
    assert_true(config.nak_backoff == 5000 && config.heartbeat_count == 1);
}

static void keys_reach_their_fields(void **state)
{
    (void)state;
    endpoint(PGM_SENDER, "dscp=AF41&fec=16+4&heartbeat=1ms, 2s&retries=7&drop=5%&Repair_Rate=8k&"
                         "bundle&order=Arrival&busy-poll=on&to=10.0.0.2,[fd00::2]:9,10.0.0.2");
    assert_int_equal(config.tos, 0x88);
    assert_true(config.fec_group == 16 && config.fec_proactive == 4 && config.fec_on_demand);
    assert_true(config.heartbeat_count == 2 && config.heartbeats[1] == 2000000);
    assert_true(config.ncf_retries == 7 && config.data_retries == 7);
    assert_true(config.drop_ppm == 50000 && config.repair_rate == 1000 && config.bundle);
    assert_true(config.order == PGM_ORDER_ARRIVAL && config.busy_poll == INT64_MAX);
    assert_true(config.unicast && config.to.count == 2 && config.to.items[1].port == 9);
    assert_int_equal(config.max_subscribers, 0);
    endpoint(PGM_SENDER, "unicast=on");
    assert_int_equal(config.max_subscribers, 64);
}

static void a_mistake_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "rtae=1M", "did you mean rate?" },
        { "hops=4", "did you mean ttl?" },
        { "colour=red", "pgmcast-options(7)" },
        { "ttl=256", "\"ttl=256\": write 0 to 255" },
        { "ttl", "write 0 to 255" },
        { "ttl=", "write 0 to 255" },
        { "batch=on loop=on", "put & between" },
        { "budget=5", "its unit" },
        { "nak-backoff=fast", "or write adaptive" },
        { "order=random", "sequence or arrival" },
        { "window=64M", "packets or bytes" },
        { "window=0", "1 to" },
        { "receive-window=5s", "packets (5000) or a size" },
        { "fec=12", "power of two" },
        { "fec=4+5", "at most 4" },
        { "fec=8&fec-on-demand=off", "never send parity" },
        { "heartbeat=1ms,,2ms", "its unit" },
        { "source=239.1.1.1", "one host" },
        { "source=10.0.0.1:5", "has a port" },
        { "to=server", "not an IP address" },
        { "redundant=on", "interface's name" },
        { "congestion=floor", "min-rate=" },
        { "congestion=off&min-rate=1M", "congestion is off" },
        { "rate=1M&min-rate=2M", "above rate=1Mbit" },
        { "passive=on&flow=on", "passive=on forbids" },
        { "to=10.0.0.2&redundant=eth1", "cannot go with" },
        { "from=10.0.0.2&unicast=off", "unicast is off" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        if (try_endpoint(PGM_SENDER | PGM_RECEIVER, cases[i][0]))
            fail_msg("accepted %s", cases[i][0]);
        assert_contains(pgm_last_error(), cases[i][1]);
    }
    assert_false(try_endpoint(PGM_SENDER, "ttl=4&mtu=1"));
    assert_int_equal(config.ttl, 16);
}

static void one_window_limit_lifts_the_others(void **state)
{
    (void)state;
    endpoint(PGM_SENDER, "window=5000");
    assert_true(config.txw_packets == 5000 && config.rxw_packets == 5000);
    assert_true(config.txw_bytes == 1 << 30 && config.rxw_bytes == 1 << 30);
    endpoint(PGM_SENDER, "window=1MiB");
    assert_true(config.txw_bytes == 1 << 20 && config.rxw_bytes == 2 << 20);
    assert_int_equal(config.txw_packets, 1 << 30);
    endpoint(PGM_SENDER, "receive-window=2k packets&window=10s&repair-age=20s&max-memory=8MiB");
    assert_true(config.txw_age == 10000000 && config.rxw_packets == 2000);
    assert_int_equal(config.rxw_bytes, 8 << 20);
}

static void congestion_control_brings_flow_control_and_lifts_the_default_rate(void **state)
{
    (void)state;
    endpoint(PGM_SENDER, "congestion=on");
    assert_true(config.congestion == PGM_FOLLOW_SLOWEST && config.flow && config.rate == 0);
    endpoint(PGM_SENDER, "min-rate=20M&flow=off&rate=1G");
    assert_true(config.congestion == PGM_FOLLOW_TO_FLOOR && !config.flow);
    assert_true(config.rate == 125000000 && config.fallback_rate == 2500000);
    endpoint(PGM_RECEIVER, "congestion=on");
    assert_true(config.congestion == PGM_FOLLOW_NOBODY && config.flow);
    endpoint(PGM_RECEIVER, "profile=bulk&passive=on");
    assert_false(config.flow);
}

static void keys_win_over_a_profile_wherever_they_stand(void **state)
{
    (void)state;
    endpoint(PGM_SENDER, "budget=5ms&profile=video&fec=off");
    assert_true(config.budget == 5000 && config.fec_group == 0 && config.join == PGM_JOIN_LIVE);
    endpoint(PGM_SENDER, "fec=auto&profile=video&fec-on-demand=off");
    assert_true(config.fec_is_auto && config.fec_proactive == 0 && !config.fec_on_demand);
    endpoint(PGM_SENDER, "profile=bulk");
    assert_true(config.congestion == PGM_FOLLOW_SLOWEST && config.txw_bytes == 256 << 20);
    endpoint(PGM_SENDER, "profile=bulk&rate=1G");
    assert_int_equal(config.congestion, PGM_FOLLOW_NOBODY);
    endpoint(PGM_SENDER, "profile=Low Latency");
    assert_true(config.burst == 16 && config.heartbeats[0] == 250);
}

static void a_classic_socket_needs_each_required_option(void **state)
{
    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(required); i++) {
        pgm_error_t *error = NULL;
        classic_without(required[i][0]);
        assert_false(pgm_config_finish(&config, &error));
        assert_true(error->domain == PGM_ERROR_DOMAIN_SOCKET && error->code == PGM_ERROR_FAILED);
        assert_contains(error->message, pgm_libpgm_numbered(required[i][0])->name);
        pgm_error_free(error);
    }
    classic_without(PGM_NAK_BO_IVL);
    assert_true(set(PGM_SEND_ONLY, 1, false) && pgm_config_finish(&config, NULL));
    classic_without(PGM_TXW_SQNS);
    assert_true(set(PGM_TXW_SECS, 3, false) && set(PGM_TXW_MAX_RTE, 150000, false));
    assert_true(pgm_config_finish(&config, NULL));
    assert_true(config.txw_packets == 300 && config.total_rate == 150000);
    assert_int_equal(get(PGM_TXW_SQNS), 300);
}

static void the_environment_wins_over_the_program(void **state)
{
    (void)state;
    setenv("PGM_OPTIONS", "\"batch=on&loop=on&rate=1G&window=1MiB&profile=low-latency\"", 1);
    classic_without(0);
    assert_true(set(PGM_TXW_MAX_RTE, 1000, false) && set(PGM_ODATA_MAX_RTE, 1000, false));
    assert_true(pgm_config_finish(&config, NULL));
    assert_true(set(PGM_MULTICAST_LOOP, 0, true) && set(PGM_MULTICAST_HOPS, 1, true));
    assert_true(config.loop == 1 && config.ttl == 1 && config.service_thread);
    assert_true(config.total_rate == 0 && get(PGM_ODATA_MAX_RTE) == 125000000);
    assert_true(config.txw_packets > 80 && config.txw_bytes == 1 << 20 && config.nak_backoff == 0);

    endpoint(PGM_SENDER, "rate=1M&burst=32");
    assert_true(config.rate == 125000000 && config.burst == 32);
}

static void a_mistake_in_the_environment_is_reported(void **state)
{
    (void)state;
    assert_true(pgm_config_check_environment(&pgm_libpgm_habits, &(pgm_config){ 0 }, NULL));
    setenv("PGM_OPTIONS", "bacth=on", 1);
    pgm_error_t *error = NULL;
    assert_false(pgm_config_check_environment(&pgm_libpgm_habits, &(pgm_config){ 0 }, &error));
    assert_int_equal(error->domain, PGM_ERROR_DOMAIN_IF);
    assert_contains(logged, "PGM_OPTIONS: unknown option \"bacth\": did you mean batch?");
    pgm_error_free(error);
    assert_false(try_endpoint(PGM_SENDER, ""));
    assert_contains(pgm_last_error(), "PGM_OPTIONS");
}

static void an_option_that_comes_too_late_changes_nothing(void **state)
{
    (void)state;
    classic_without(0);
    assert_true(pgm_config_finish(&config, NULL));
    assert_true(set(PGM_RECV_ONLY, 1, true) && set(PGM_MTU, 9000, true));
    assert_true(config.can_send && config.mtu == 1500);
    assert_contains(logged, "PGM_MTU has no effect");
}

static void an_absurd_rate_is_named(void **state)
{
    (void)state;
    classic_without(0);
    assert_false(set(PGM_ODATA_MAX_RTE, -1, false));
    assert_contains(logged, "is -1");
    /* What libzmq makes of 3 Gbit/s. */
    assert_true(set(PGM_ODATA_MAX_RTE, -161870912, false));
    assert_contains(logged, "-161870912");
    assert_int_equal(config.rate, 1 << 28);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_tables_are_in_order_and_their_defaults_valid, reset),
        cmocka_unit_test_setup(every_number_holds_its_whole_range_and_no_more, reset),
        cmocka_unit_test_setup(defaults_differ_by_kind_of_socket, reset),
        cmocka_unit_test_setup(keys_reach_their_fields, reset),
        cmocka_unit_test_setup(a_mistake_is_named, reset),
        cmocka_unit_test_setup(one_window_limit_lifts_the_others, reset),
        cmocka_unit_test_setup(congestion_control_brings_flow_control_and_lifts_the_default_rate,
                               reset),
        cmocka_unit_test_setup(keys_win_over_a_profile_wherever_they_stand, reset),
        cmocka_unit_test_setup(a_classic_socket_needs_each_required_option, reset),
        cmocka_unit_test_setup(the_environment_wins_over_the_program, reset),
        cmocka_unit_test_setup(a_mistake_in_the_environment_is_reported, reset),
        cmocka_unit_test_setup(an_option_that_comes_too_late_changes_nothing, reset),
        cmocka_unit_test_setup(an_absurd_rate_is_named, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
