/* The kernel's links and poller on loopback, in unicast mode. tests/network has all that needs a
 * LAN. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "link/links.h"
#include "link/udp/factory.h"
#include "os/host_poller.h"

#include <glib.h>
#include <poll.h>
#include <pthread.h>

enum { PATIENCE_MS = 20000, MOST_PACKETS = 100, LONGEST = 1472 };

typedef struct host {
    pgm_config config;
    struct pgm_socket_stats stats;
    pgm_links links;
    pgm_poller *poller;
    const pgm_poller_ops *ops;
    pgm_addr address;
} host;

static pgm_addr parsed(const char *text)
{
    pgm_addr address;
    assert_true(pgm_addr_parse(text, &address));
    return address;
}

static void open_host(host *self)
{
    pgm_config_init(&self->config, NULL);
    self->config.can_send = self->config.can_receive = self->config.unicast = true;
    self->config.multicast_port = 0;
    self->poller = pgm_host_poller_new(NULL);
    assert_non_null(self->poller);
    self->ops = self->poller->ops;
    const pgm_addr group = parsed("239.192.0.1");
    const pgm_link_request request = { .config = &self->config,
                                       .stats = &self->stats,
                                       .poller = self->poller,
                                       .interface = 0,
                                       .address = parsed("127.0.0.1") };
    pgm_link_factory *factory = pgm_ip_factory_new(AF_INET, IPPROTO_UDP, NULL);
    assert_true(pgm_links_open(&self->links, factory, &request, NULL));
    factory->destroy(factory);
    assert_true(pgm_links_connect(&self->links, &group, NULL));

    struct sockaddr_storage name;
    socklen_t length = sizeof name;
    const int fd = self->ops->descriptor(self->poller, PGM_FD_SEND);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&name, &length), 0);
    self->address = pgm_addr_from_sockaddr((struct sockaddr *)&name);
}

static int open_pair(void **state)
{
    host *pair = *state = g_new0(host, 2);
    open_host(&pair[0]);
    open_host(&pair[1]);
    return !pgm_links_set_destinations(&pair[0].links, &pair[1].address, 1);
}

static int close_pair(void **state)
{
    host *pair = *state;
    for (int i = 0; i < 2; i++) {
        pgm_links_close(&pair[i].links);
        pair[i].ops->destroy(pair[i].poller);
    }
    g_free(pair);
    return 0;
}

static bool is_readable(const host *self, pgm_descriptor which, int timeout_ms)
{
    struct pollfd polled = { self->ops->descriptor(self->poller, which), POLLIN, 0 };
    return poll(&polled, 1, timeout_ms) == 1;
}

static void send_all(host *from, const pgm_outgoing *packets, size_t count)
{
    pgm_send_result result = PGM_SEND_FULL;
    assert_int_equal(pgm_links_send(&from->links, packets, count, &result), count);
    assert_int_equal(result, PGM_SENT);
}

static void expect(const host *at, const host *from, const pgm_outgoing *packets, size_t count)
{
    size_t seen = 0;
    while (seen < count) {
        assert_true(is_readable(at, PGM_FD_RECEIVE, PATIENCE_MS));
        const pgm_arrivals arrivals = at->links.each[0]->ops->receive(at->links.each[0], false);
        const pgm_incoming *datagram = arrivals.datagrams;
        for (size_t n = arrivals.count; n > 0; n--, datagram++) {
            assert_int_equal(datagram->from.port, from->address.port);
            for (uint32_t offset = 0; offset < datagram->length; offset += datagram->segment) {
                assert_true(seen < count);
                const pgm_outgoing *packet = &packets[seen++];
                assert_int_equal(MIN(datagram->segment, datagram->length - offset), packet->length);
                assert_memory_equal(datagram->bytes + offset, packet->bytes, packet->length);
            }
        }
    }
}

static void packets_keep_their_bounds_and_order_whatever_the_runs(void **state)
{
    host *pair = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static uint8_t bytes[MOST_PACKETS * (LONGEST + 1)];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)g_rand_int(random);

    for (int round = 0; round < 200; round++) {
        pgm_outgoing packets[MOST_PACKETS];
        const size_t count = (size_t)g_rand_int_range(random, 1, MOST_PACKETS);
        const int steadiness = g_rand_int_range(random, 1, 200);
        const uint8_t *next = bytes;
        uint16_t length = LONGEST;
        pair[0].config.burst = (uint32_t)g_rand_int_range(random, 1, 200);
        for (size_t i = 0; i < count; i++) {
            if (g_rand_int_range(random, 0, steadiness) == 0)
                length = (uint16_t)g_rand_int_range(random, 1, LONGEST);
            packets[i] = (pgm_outgoing){ .bytes = next, .length = length, .path = PGM_ALL_PATHS };
            next += length + g_rand_boolean(random);
        }
        send_all(&pair[0], packets, count);
        expect(&pair[1], &pair[0], packets, count);
    }
    assert_int_equal(pair[0].stats.send_errors, 0);
    pair[0].config.burst = 1024;
    assert_int_equal(pgm_run_capacity(&pair[0].config, 100), 63); /* older kernels refuse 64 */
}

static void an_unreachable_address_holds_up_nothing(void **state)
{
    host *pair = *state;
    const pgm_addr broadcast = parsed("127.255.255.255:9"); /* refused without SO_BROADCAST */
    const pgm_outgoing packets[] = {
        { .bytes = (const uint8_t *)"lost", .length = 4, .to = &broadcast },
        { .bytes = (const uint8_t *)"kept", .length = 4, .to = &pair[1].address },
    };
    send_all(&pair[0], packets, 2);
    expect(&pair[1], &pair[0], &packets[1], 1);
    assert_int_equal(pair[0].stats.send_errors, 1);
}

static void sending_stops_at_a_packet_that_is_too_big(void **state)
{
    host *pair = *state;
    static const uint8_t bytes[UINT16_MAX];
    const pgm_outgoing packets[] = { { .bytes = bytes, .length = 10 },
                                     { .bytes = bytes, .length = UINT16_MAX },
                                     { .bytes = bytes, .length = 10 } };
    pgm_send_result result = PGM_SENT;
    assert_int_equal(pgm_links_send(&pair->links, packets, 3, &result), 1);
    assert_int_equal(result, PGM_SEND_TOO_BIG);
}

static void descriptors_show_what_happened_before_they_were_asked_for(void **state)
{
    host *self = *state;
    self->ops->signal(self->poller, PGM_FD_PENDING, true);
    assert_true(is_readable(self, PGM_FD_ANY, PATIENCE_MS));
    assert_false(is_readable(self, PGM_FD_REPAIR, 0));
    self->ops->signal(self->poller, PGM_FD_PENDING, false);
    assert_false(is_readable(self, PGM_FD_ANY, 0));

    self++;
    self->ops->set_timer(self->poller, self->ops->now(self->poller));
    assert_true(is_readable(self, PGM_FD_RECEIVE, PATIENCE_MS));
    assert_true(is_readable(self, PGM_FD_PENDING, 0));
    self->ops->set_timer(self->poller, PGM_NEVER);
    assert_false(is_readable(self, PGM_FD_RECEIVE, 0));
}

static void *await_ack(void *argument)
{
    const host *self = argument;
    self->ops->wait(self->poller, 1U << PGM_FD_ACK, PGM_NEVER);
    return NULL;
}

static void a_signal_ends_a_wait_whichever_comes_first(void **state)
{
    host *self = *state;
    for (gulong round = 0; round < 200; round++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, await_ack, self), 0);
        if (round % 4 > 0)
            g_usleep(round);
        self->ops->signal(self->poller, PGM_FD_ACK, true);
        assert_int_equal(pthread_join(thread, NULL), 0);
        self->ops->signal(self->poller, PGM_FD_ACK, false);
    }
    const uint64_t deadline = self->ops->now(self->poller) + 5000;
    self->ops->wait(self->poller, 1U << PGM_FD_ACK, deadline);
    assert_true(self->ops->now(self->poller) >= deadline);
}

static void a_group_of_another_family_is_named(void **state)
{
    host *self = *state;
    pgm_error_t *error = NULL;
    const pgm_membership request = { .change = PGM_MEMBER_JOIN, .group = parsed("ff08::1") };
    assert_false(pgm_links_change_membership(&self->links, &request, &error));
    assert_non_null(strstr(error->message, "ff08::1"));
    pgm_clear_error(&error);
}

#define ON_A_PAIR(test) cmocka_unit_test_setup_teardown(test, open_pair, close_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_PAIR(packets_keep_their_bounds_and_order_whatever_the_runs),
        ON_A_PAIR(an_unreachable_address_holds_up_nothing),
        ON_A_PAIR(sending_stops_at_a_packet_that_is_too_big),
        ON_A_PAIR(descriptors_show_what_happened_before_they_were_asked_for),
        ON_A_PAIR(a_signal_ends_a_wait_whichever_comes_first),
        ON_A_PAIR(a_group_of_another_family_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
