/* Many sites behind relays: the origin's load must not depend on their receivers.
 *
 * With the arguments SITES RECEIVERS MESSAGES it prints the figures of one run of that size
 * instead. */
#include "relays.h"

#include <stdio.h>

#define HOME "epgm://239.192.0.1:7500"

enum { MESSAGES = 200, MESSAGE_SIZE = 1000 };

typedef struct listener {
    pgm_sock_t *sock;
    uint32_t next;
} listener;

typedef struct load {
    uint64_t origin_in; /* packets */
    uint64_t origin_out;
    uint64_t site_naks;
    uint64_t site_repairs;
} load;

static bool read_in_order(void *data)
{
    listener *self = data;
    struct pgm_message messages[16];
    size_t count = 0;
    assert_int_not_equal(pgm_recv_batch(self->sock, messages, 16, MSG_DONTWAIT, &count),
                         PGM_IO_STATUS_RESET);
    for (size_t i = 0; i < count; i++, self->next++)
        assert_true(memcmp(messages[i].data, &self->next, sizeof self->next) == 0);
    return count > 0;
}

/* Relays subscribe to the origin, and only the last hop loses: 1% for each receiver. */
static load run_sites(unsigned sites, unsigned receivers, unsigned messages)
{
    sim_world *world = new_relay_world(1);
    sim_host *origin = sim_add_host(world);
    pgm_sock_t *source = must_open(origin, HOME "?subscribers=1024", PGM_SENDER);
    g_autofree listener *listeners = g_new0(listener, (size_t)sites * receivers);
    g_autofree simulated_relay **relays = g_new(simulated_relay *, sites);
    for (unsigned site = 0; site < sites; site++) {
        g_autofree char *group =
            g_strdup_printf("epgm://239.193.%u.%u:7502", site / 250, site % 250 + 1);
        g_autofree char *reading = g_strconcat(group, "?service=off&max-sources=1", NULL);
        sim_host *gateway = sim_add_host(world);
        relays[site] = start_relay(gateway, HOME "?from=10.1.0.1&unicast=on", group);
        for (unsigned i = 0; i < receivers; i++) {
            listener *each = &listeners[(size_t)site * receivers + i];
            sim_host *host = sim_add_host(world);
            host->in[0].loss = 0.01;
            each->sock = must_open(host, reading, PGM_RECEIVER);
            sim_add_watch(world, each->sock, SIM_FD(ANY), read_in_order, each);
        }
    }
    origin->out[0].delay = origin->in[0].delay = 20 * SIM_MS;
    sim_run_for(world, 500 * SIM_MS);
    for (uint32_t message[MESSAGE_SIZE / 4] = { 0 }; message[0] < messages; message[0]++) {
        assert_int_equal(pgm_send(source, message, sizeof message, NULL), PGM_IO_STATUS_NORMAL);
        sim_run_for(world, 5 * SIM_MS);
    }
    sim_run_for(world, 2 * SIM_SECOND);

    load result = { origin->in[0].packets, origin->out[0].packets, 0, 0 };
    for (size_t i = 0; i < (size_t)sites * receivers; i++)
        assert_exactly(listeners[i].next, messages);
    for (unsigned site = 0, sockets; site < sites; site++) {
        const struct pgm_socket_stats stats = relay_counters(relays[site], &sockets);
        result.site_naks += stats.naks_received;
        result.site_repairs += stats.repairs_sent;
    }
    assert_int_equal(end_relay_test(NULL), 0);
    return result;
}

TEST(the_origins_load_does_not_grow_with_the_receivers)
{
    const load few = run_sites(10, 1, MESSAGES);
    const load many = run_sites(10, 50, MESSAGES);
    assert_at_least(many.site_repairs, 10 * few.site_repairs);
    assert_at_most(many.origin_in, 1.1 * (double)few.origin_in);
    assert_at_most(many.origin_out, 1.1 * (double)few.origin_out);
}

int main(int argc, char **argv)
{
    if (argc == 4) {
        const load seen =
            run_sites((unsigned)strtoul(argv[1], NULL, 10), (unsigned)strtoul(argv[2], NULL, 10),
                      (unsigned)strtoul(argv[3], NULL, 10));
        printf("origin: %" G_GUINT64_FORMAT " packets in, %" G_GUINT64_FORMAT
               " out; relays: %" G_GUINT64_FORMAT " NAKs, %" G_GUINT64_FORMAT " repairs\n",
               seen.origin_in, seen.origin_out, seen.site_naks, seen.site_repairs);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        RELAY_TEST(the_origins_load_does_not_grow_with_the_receivers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
