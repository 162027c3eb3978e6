#include "base/addr.h"
#include "os/resolve.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <net/if.h>
#include <netinet/in.h>

static pgm_addr parsed(const char *text)
{
    pgm_addr addr;

    assert_true(pgm_addr_parse(text, &addr));
    return addr;
}

static void assert_host(const pgm_addr *addr, const char *expected)
{
    char text[INET6_ADDRSTRLEN];

    assert_string_equal(pgm_addr_format(addr, text, sizeof text), expected);
}

static void literals_survive_a_round_trip(void **state)
{
    static const struct {
        const char *text;
        const char *host;
        uint16_t port;
        uint32_t scope;
    } cases[] = {
        { "10.0.0.1", "10.0.0.1", 0, 0 },         { "10.0.0.1:65535", "10.0.0.1", 65535, 0 },
        { "FD00::0:1", "fd00::1", 0, 0 },         { "[fd00::1]", "fd00::1", 0, 0 },
        { "[fd00::1]:7500", "fd00::1", 7500, 0 }, { "[fe80::1%7]:1", "fe80::1", 1, 7 }
    };

    (void)state;
    for (size_t i = 0; i < PGM_N_ELEMENTS(cases); i++) {
        const pgm_addr addr = parsed(cases[i].text);
        struct sockaddr_storage stored;

        assert_host(&addr, cases[i].host);
        assert_int_equal(addr.port, cases[i].port);
        assert_int_equal(addr.scope, cases[i].scope);
        assert_true(pgm_addr_to_sockaddr(&addr, &stored) >= sizeof(struct sockaddr_in));
        const pgm_addr again = pgm_addr_from_sockaddr((struct sockaddr *)&stored);
        assert_memory_equal(&addr, &again, sizeof addr);
    }
    assert_int_equal(parsed("fe80::1%lo").scope, if_nametoindex("lo"));
}

static void malformed_literals_change_nothing(void **state)
{
    static const char *const cases[] = { "",
                                         "eth0",
                                         "10.0.0",
                                         "10.0.0.256",
                                         "10.0.0.1:",
                                         "10.0.0.1:0",
                                         "10.0.0.1:65536",
                                         "10.0.0.1:+1",
                                         "10.0.0.1 ",
                                         "10.0.0.1:18446744073709551617",
                                         "[10.0.0.1]",
                                         "[fd00::1",
                                         "[fd00::1]x",
                                         "[]",
                                         "fe80::1%",
                                         "fe80::1%no-such-one",
                                         NULL };
    char too_long[200] = "";
    pgm_addr addr = parsed("10.9.9.9");

    (void)state;
    for (size_t i = 0; i < PGM_N_ELEMENTS(cases); i++)
        assert_false(pgm_addr_parse(cases[i], &addr));
    memset(too_long, ':', sizeof too_long - 1);
    assert_false(pgm_addr_parse(too_long, &addr));
    assert_host(&addr, "10.9.9.9");
}

static bool is_multicast(const char *text)
{
    const pgm_addr addr = parsed(text);

    return pgm_addr_is_multicast(&addr);
}

static void kinds_of_address(void **state)
{
    const pgm_addr none = pgm_addr_from_sockaddr(NULL);
    const pgm_addr any = parsed("::");
    const pgm_addr loopback = parsed("::1");

    (void)state;
    assert_true(is_multicast("224.0.0.0") && is_multicast("239.255.255.255") &&
                is_multicast("ff02::1"));
    assert_false(is_multicast("223.255.255.255") || is_multicast("255.255.255.255") ||
                 is_multicast("e000::1"));
    assert_true(pgm_addr_is_unspecified(&none) && pgm_addr_is_unspecified(&any));
    assert_false(pgm_addr_is_unspecified(&loopback));
    assert_host(&none, "");
}

static void networks_may_be_short_or_have_a_prefix(void **state)
{
    static const char *const malformed[] = { "",       "/",   "10..1", "1.2.3.4.5",  "10/33",
                                             "::/129", "10/", "10/-1", "10.0.0.1:80" };
    pgm_resolved network;

    (void)state;
    assert_true(pgm_resolve_network_literal("10.1", &network));
    assert_host(network.items, "10.1.0.0");
    assert_int_equal(network.prefix, PGM_NO_PREFIX);
    assert_true(pgm_resolve_network_literal("[fd00::/64]", &network));
    assert_host(network.items, "fd00::");
    assert_int_equal(network.prefix, 64);
    for (size_t i = 0; i < PGM_N_ELEMENTS(malformed); i++)
        assert_false(pgm_resolve_network_literal(malformed[i], &network));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_survive_a_round_trip),
        cmocka_unit_test(malformed_literals_change_nothing),
        cmocka_unit_test(kinds_of_address),
        cmocka_unit_test(networks_may_be_short_or_have_a_prefix),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
