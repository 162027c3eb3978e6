/* pgmperf: throughput and latency of pgmcast, and of plain UDP beside it. */
#include "perf.h"

static struct link *open_link(const char *endpoint, int roles)
{
    static const char udp[] = "udp://";
    while (g_ascii_isspace(*endpoint))
        endpoint++;
    if (g_ascii_strncasecmp(endpoint, udp, sizeof udp - 1) == 0)
        return link_open_udp(endpoint + sizeof udp - 1, roles);
    return link_open_pgm(endpoint, roles);
}

int main(int argc, char **argv)
{
    return perf_main("pgmperf", open_link, argc, argv);
}
