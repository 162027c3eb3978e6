/* pgm_setsockopt(), pgm_getsockopt(), pgm_configure() and pgm_open() on sockets of each stage. */
#include "world/sim.h"

#include <glib.h>
#include <netinet/in.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static sim_world *world;
static sim_host *host;

static int start(void **state)
{
    (void)state;
    world = sim_new(1);
    host = sim_add_host(world);
    sim_use_host(host);
    return !pgm_init(NULL);
}

static int stop(void **state)
{
    (void)state;
    sim_free(world);
    return !pgm_shutdown();
}

static void assert_refused(bool result, const char *cause)
{
    assert_false(result);
    if (strstr(pgm_last_error(), cause) == NULL)
        fail_msg("no \"%s\" in: %s", cause, pgm_last_error());
}

static bool set(pgm_sock_t *sock, int name, const void *value, size_t length)
{
    return pgm_setsockopt(sock, IPPROTO_PGM, name, value, (socklen_t)length);
}

static bool get(pgm_sock_t *sock, int name, void *value, socklen_t length)
{
    return pgm_getsockopt(sock, IPPROTO_PGM, name, value, &length);
}

static int get_int(pgm_sock_t *sock, int name)
{
    int value = 0;
    if (!get(sock, name, &value, sizeof value))
        fail_msg("%s", pgm_last_error());
    return value;
}

static pgm_sock_t *new_socket(void)
{
    pgm_sock_t *sock = NULL;
    assert_true(pgm_socket(&sock, AF_INET, SOCK_SEQPACKET, IPPROTO_UDP, NULL));
    return sock;
}

static struct sockaddr_storage address(const char *text)
{
    pgm_addr addr;
    struct sockaddr_storage storage = { 0 };
    assert_true(pgm_addr_parse(text, &addr));
    (void)pgm_addr_to_sockaddr(&addr, &storage);
    return storage;
}

static void a_key_is_also_a_socket_option(void **state)
{
    (void)state;
    pgm_sock_t *sock = new_socket();
    int64_t rate = 0;
    assert_true(pgm_configure(sock, "rate=100Gbit&ttl=3", NULL));
    assert_true(get(sock, PGM_SO_RATE, &rate, sizeof rate));
    assert_int_equal(rate, 12500000000);
    assert_refused(get(sock, PGM_SO_RATE, &rate, sizeof(int)), "int64_t");
    assert_int_equal(get_int(sock, PGM_SO_TTL), 3);

    assert_true(set(sock, PGM_SO_SPM, &(int){ 5000 }, sizeof(int)));
    assert_int_equal(get_int(sock, PGM_AMBIENT_SPM), 5000);
    assert_refused(set(sock, PGM_SO_TTL, &(int){ 256 }, sizeof(int)), "0 to 255");
    assert_refused(set(sock, PGM_SO_TTL, "1", 1), "an int or an int64_t");

    char text[8];
    struct pgm_fecinfo_t fec;
    assert_true(set(sock, PGM_SO_FEC, "16+4 and more", 4));
    assert_true(get(sock, PGM_SO_FEC, text, sizeof text));
    assert_string_equal(text, "16+4");
    assert_refused(get(sock, PGM_SO_FEC, text, 4), "5 bytes");
    assert_true(get(sock, PGM_USE_FEC, &fec, sizeof fec));
    assert_true(fec.group_size == 16 && fec.proactive_packets == 4);
    assert_true(pgm_close(sock, false));
}

static void a_bad_call_names_its_cause(void **state)
{
    (void)state;
    pgm_sock_t *sock = new_socket();
    int64_t wide = 1500;
    int value = 1;
    assert_refused(set(sock, PGM_MTU, &wide, sizeof wide), "4 bytes, not 8");
    assert_refused(set(sock, PGM_MTU, NULL, sizeof value), "no value");
    assert_refused(set(sock, PGM_MSS, &value, sizeof value), "only be read");
    assert_refused(set(sock, 7, &value, sizeof value), "no socket option");
    assert_refused(get(sock, PGM_TOS, &value, sizeof value), "only be set");
    assert_refused(get(sock, PGM_RECV_SOCK, &value, sizeof value), "after pgm_connect()");
    assert_false(set(NULL, PGM_NOBLOCK, &value, sizeof value));
    assert_false(pgm_configure(NULL, "ttl=1", NULL));

    struct group_req group = { .gr_group = address("10.0.0.1") };
    assert_refused(set(sock, PGM_JOIN_GROUP, &group, sizeof group), "not a multicast address");
    group.gr_group = address("ff08::1");
    assert_refused(set(sock, PGM_JOIN_GROUP, &group, sizeof group), "not an IPv4 address");
    struct group_filter filter = { .gf_group = address(SIM_GROUP), .gf_numsrc = 2 };
    assert_refused(set(sock, PGM_MSFILTER, &filter, sizeof filter), "bytes");
    filter.gf_numsrc = UINT32_MAX;
    assert_refused(set(sock, PGM_MSFILTER, &filter, sizeof filter), "at most 64");
    assert_true(pgm_close(sock, false));
}

static void a_connected_socket_tells_what_it_uses(void **state)
{
    (void)state;
    pgm_sock_t *sock = sim_open(host, "window=100&mtu=1000", PGM_SENDER);
    assert_non_null(sock);
    assert_int_equal(get_int(sock, PGM_TXW_BYTES), 100000);
    assert_int_equal(get_int(sock, PGM_RXW_BYTES), 0);
    assert_int_equal(get_int(sock, PGM_ODATA_MAX_RTE), 1250000);
    assert_int_equal(get_int(sock, PGM_UDP_ENCAP_UCAST_PORT), SIM_PORT);
    assert_int_equal(get_int(sock, PGM_SEND_ONLY), 1);
    assert_int_equal(get_int(sock, PGM_PDU), 16 << 20);

    struct group_req group;
    struct sockaddr_storage expected = address(SIM_GROUP);
    assert_true(get(sock, PGM_SEND_GROUP, &group, sizeof group));
    assert_memory_equal(&group.gr_group, &expected, sizeof expected);

    assert_refused(set(sock, PGM_MTU, &(int){ 1500 }, sizeof(int)), "before pgm_connect()");
    assert_refused(set(sock, PGM_SO_BATCH, &(int){ 0 }, sizeof(int)), "before pgm_bind()");
    assert_refused(pgm_configure(sock, "ttl=1", NULL), "before pgm_bind()");
}

static bool hears(pgm_sock_t *receiver, pgm_sock_t *source)
{
    char byte;
    size_t length;
    assert_int_equal(pgm_send(source, "x", 1, NULL), PGM_IO_STATUS_NORMAL);
    sim_run_for(world, 50 * SIM_MS);
    return pgm_recv(receiver, &byte, 1, 0, &length, NULL) == PGM_IO_STATUS_NORMAL;
}

static void memberships_and_blocking_change_while_running(void **state)
{
    (void)state;
    pgm_sock_t *receiver = sim_open(host, "join=live", PGM_RECEIVER);
    pgm_sock_t *source = sim_open(sim_add_host(world), "epgm://239.192.0.2:7500", PGM_SENDER);
    struct group_req group = { .gr_group = address("239.192.0.2") };
    assert_true(set(receiver, PGM_SO_NONBLOCK, &(int){ 1 }, sizeof(int)));
    assert_false(hears(receiver, source));
    assert_true(set(receiver, PGM_JOIN_GROUP, &group, sizeof group));
    assert_true(hears(receiver, source));
    assert_true(set(receiver, PGM_LEAVE_GROUP, &group, sizeof group));
    assert_false(hears(receiver, source));
}

static void open_refuses_what_cannot_work(void **state)
{
    (void)state;
    assert_refused(pgm_open("epgm://239.1.1.1:1?to=fd00::2", PGM_SENDER, NULL), "group is IPv4");
    assert_refused(pgm_open("epgm://[ff08::1]:1?source=10.0.0.1", PGM_RECEIVER, NULL), "is IPv6");
    assert_refused(pgm_open(NULL, PGM_SENDER, NULL), "bad endpoint");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_key_is_also_a_socket_option, start, stop),
        cmocka_unit_test_setup_teardown(a_bad_call_names_its_cause, start, stop),
        cmocka_unit_test_setup_teardown(a_connected_socket_tells_what_it_uses, start, stop),
        cmocka_unit_test_setup_teardown(memberships_and_blocking_change_while_running, start, stop),
        cmocka_unit_test_setup_teardown(open_refuses_what_cannot_work, start, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
