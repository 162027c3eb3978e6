/* perf_crowded: pgmperf in a process that also holds 1,000 idle sockets, half of them senders. */
#include "perf.h"
#include "tool.h"

#include <pgm/ext.h>

enum { IDLE_SOCKETS = 1000, FIRST_PORT = 20000 };

static struct link *open_beside_crowd(const char *endpoint, int roles)
{
    /* Each end of the busy stream has a crowd with ports of its own, which hears nobody. */
    const int first = FIRST_PORT + (roles & LINK_SENDS ? 0 : IDLE_SOCKETS);
    for (int i = 0; i < IDLE_SOCKETS; i++) {
        g_autofree char *idle =
            g_strdup_printf("epgm://10.77.0.0/24;239.192.9.1:%d?heartbeat=2ms", first + i);
        (void)tool_open(idle, i % 2 ? PGM_SENDER : PGM_RECEIVER);
    }
    return link_open_pgm(endpoint, roles);
}

int main(int argc, char **argv)
{
    return perf_main("perf_crowded", open_beside_crowd, argc, argv);
}
