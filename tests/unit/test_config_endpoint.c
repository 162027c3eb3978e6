/* Endpoints as people type them: they work, or the message names the cause. */
#include "config/endpoint.h"

#include <glib.h>
#include <pgm/ext.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static pgm_endpoint endpoint;
static pgm_config config;

static void reads(const char *text)
{
    if (!pgm_endpoint_read(text, PGM_SENDER, &endpoint, &config, NULL))
        fail_msg("%s", pgm_last_error());
}

static void one_endpoint_in_many_spellings(void **state)
{
    (void)state;
    static const char *const spellings[] = {
        "epgm://eth0;239.192.0.1:7500?rate=100Mbit&ttl=4",
        "EPGM://eth0;239.192.0.1:7500?RATE=100MBIT&TTL=4",
        "  epgm:// eth0 ; 239.192.0.1 : 7500 ? rate = 100 Mbit/s & ttl = 4\r\n",
        "eth0;239.192.0.1:7500?ttl=4&rate=12.5MB/s",
        "epgm://eth0;239.192.0.1:7500/?&rate=100M&&ttl=4&",
        "'epgm://eth0;239.192.0.1:7500?rate=100M&ttl=4'",
        "\ufeff\u201cepgm://eth0;239.192.0.1:7500?rate=100\u00a0Mbit&ttl=4\u200b\u201d",
        "epgm://eth0;239.192.0.1:7500?rate=1M&ttl=4&rate=100M",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        reads(spellings[i]);
        assert_string_equal(endpoint.network, "eth0;239.192.0.1");
        assert_false(endpoint.is_raw);
        assert_int_equal(endpoint.port, 7500);
        assert_int_equal(config.unicast_port, 7500);
        assert_int_equal(config.multicast_port, 7500);
        assert_int_equal(config.rate, 12500000);
        assert_int_equal(config.ttl, 4);
        assert_true(config.can_send && !config.can_receive);
    }
}

static void the_parts_of_a_network(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        { "pgm://239.1.1.1:1", "", "239.1.1.1", ";239.1.1.1" },
        { "pgm://;239.1.1.1:1", "", "239.1.1.1", ";239.1.1.1" },
        { "pgm://LO;239.1.1.1:1", "lo", "239.1.1.1", "lo;239.1.1.1" },
        { "pgm://[ff08::1]:1", "", "ff08::1", ";ff08::1" },
        { "pgm://[fd00::1];[FF08::1]:1", "fd00::1", "FF08::1", "fd00::1;FF08::1" },
        { "pgm://fd00::/64;[ff08::1]:1", "fd00::/64", "ff08::1", "fd00::/64;ff08::1" },
        { "pgm://[ff02::1%1]:1", "", "ff02::1%1", ";ff02::1%1" },
        { "pgm://eth0:1;239.1.1.1:1", "eth0:1", "239.1.1.1", "eth0:1;239.1.1.1" },
        { "pgm://feed.example:1", "", "feed.example", ";feed.example" },
        { "pgm://10.0.0.0/24;239.1.1.1, 239.1.1.2;239.1.1.3:1", "10.0.0.0/24", "239.1.1.3",
          "10.0.0.0/24;239.1.1.1,239.1.1.2;239.1.1.3" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        reads(cases[i][0]);
        assert_true(endpoint.is_raw);
        assert_string_equal(endpoint.interface, cases[i][1]);
        assert_string_equal(endpoint.group, cases[i][2]);
        assert_string_equal(endpoint.network, cases[i][3]);
    }
}

static void a_mistake_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { NULL, "write one such as" },
        { " ", "write one such as" },
        { "epgm://", "group and port are missing" },
        { "epgm://eth0", "quote the endpoint" },
        { "udp://239.1.1.1:7500", "write epgm://" },
        { "epgm:/eth0;239.1.1.1:7500", "start with epgm://" },
        { "epgm://eth0;239.1.1.1", "port is missing" },
        { "epgm://[ff08::1]", "port is missing" },
        { "epgm://eth0;239.1.1.1:", "1 to 65535" },
        { "epgm://eth0;239.1.1.1:0", "1 to 65535" },
        { "epgm://eth0;239.1.1.1:65536", "1 to 65535" },
        { "epgm://eth0;ff08::1:7500", "brackets" },
        { "epgm://eth0:7500", "group is missing" },
        { "epgm://eth0;:7500", "group is missing" },
        { "epgm://eth0:239.1.1.1:7500", "a ; goes between" },
        { "epgm://eth0 239.1.1.1:7500", "a ; goes between" },
        { "epgm://eth0,239.1.1.1:7500", "group is missing after the interface" },
        { "epgm://239.1.1.1;eth0:7500", "interface comes first" },
        { "epgm://eth0,eth1;239.1.1.1:7500", "redundant=" },
        { "epgm://eth0;10.0.0.1:7500", "not a multicast group" },
        { "epgm://eth0;255.255.255.255:7500", "not a multicast group" },
        { "epgm://eth0;239.1.1:7500", "four numbers" },
        { "epgm://eth0;239.001.1.1:7500", "leading zeros" },
        { "epgm://e\x1bth0;239.1.1.1:7500", "\"e\\x1bth0\" is not an interface" },
        { "epgm://a;b;c;d:7500", "at most" },
        { "epgm://239.1.1.1:7500&ttl=4", "a ? goes between" },
        { "epgm://239.1.1.1:7500?ttl=4?rate=1M", "put & between" },
        { "epgm://239.1.1.1:7500?ttl=4&amp;rate=1M", "with & between" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        pgm_error_t *error = NULL;
        if (pgm_endpoint_read(cases[i][0], PGM_RECEIVER, &endpoint, &config, &error))
            fail_msg("accepted %s", cases[i][0]);
        if (strstr(error->message, cases[i][1]) == NULL)
            fail_msg("no \"%s\" in: %s", cases[i][1], error->message);
        pgm_error_free(error);
    }
}

static void long_names_and_bad_roles_are_refused(void **state)
{
    (void)state;
    g_autofree char *name = g_strnfill(300, 'a');
    g_autofree char *long_interface = g_strdup_printf("epgm://%s;239.1.1.1:1", name);
    g_autofree char *long_group = g_strdup_printf("epgm://eth0;%s:1", name);
    assert_false(pgm_endpoint_split(long_interface, &endpoint, NULL));
    assert_false(pgm_endpoint_split(long_group, &endpoint, NULL));
    assert_false(pgm_endpoint_read("epgm://239.1.1.1:1", 0, &endpoint, &config, NULL));
    assert_false(pgm_endpoint_read("epgm://239.1.1.1:1", 4, &endpoint, &config, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_endpoint_in_many_spellings),
        cmocka_unit_test(the_parts_of_a_network),
        cmocka_unit_test(a_mistake_is_named),
        cmocka_unit_test(long_names_and_bad_roles_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
