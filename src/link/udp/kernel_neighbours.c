/* Unicast destinations that do not answer ARP or neighbour discovery.
 *
 * The kernel keeps 208 KiB of packets for each such host, for three seconds at a time, and charges
 * them to the socket that all destinations share. A few would fill it and stop the stream. So when
 * packets pile up the neighbour table is read, and those hosts get none until they answer. */
#include "link/udp/kernel.h"

#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <stdalign.h>
#include <sys/ioctl.h>

enum {
    PILE_BYTES = 32 << 10,
    REVIEW_INTERVAL_US = 10000,
    ANSWER_TIME_US = 20000, /* for which a host that may be alive holds up the others */
    REPLY_SIZE = 8192
};

/* False if the entry has no address. */
static bool read_address(const struct nlmsghdr *entry, pgm_addr *address)
{
    const size_t size = address->family == AF_INET ? 4 : 16;
    size_t at = NLMSG_SPACE(sizeof(struct ndmsg));
    while (at + RTA_LENGTH(size) <= entry->nlmsg_len) {
        const struct rtattr *attribute = (const void *)((const uint8_t *)entry + at);
        if (attribute->rta_type == NDA_DST) {
            memcpy(address->bytes, attribute + 1, size);
            return true;
        }
        if (attribute->rta_len < sizeof *attribute)
            break;
        at += RTA_ALIGN(attribute->rta_len);
    }
    return false;
}

static void note_entry(pgm_kernel *kernel, const struct nlmsghdr *entry)
{
    const uint16_t state = ((const struct ndmsg *)NLMSG_DATA(entry))->ndm_state;
    pgm_addr address = { .family = (uint16_t)kernel->family };
    if (!(state & (NUD_INCOMPLETE | NUD_FAILED)) || !read_address(entry, &address))
        return;
    for (size_t i = 0; i < kernel->destination_count; i++) {
        if (pgm_addr_same_host(&kernel->destinations[i].peer, &address))
            kernel->destinations[i].table_states |= state;
    }
}

/* Returns whether more of the table follows. */
static bool read_entries(pgm_kernel *kernel, int fd)
{
    alignas(struct nlmsghdr) uint8_t reply[REPLY_SIZE];
    const ssize_t length = recv(fd, reply, sizeof reply, MSG_DONTWAIT);
    for (size_t at = 0; length > 0 && at + sizeof(struct nlmsghdr) <= (size_t)length;) {
        const struct nlmsghdr *entry = (const void *)(reply + at);
        if (entry->nlmsg_type != RTM_NEWNEIGH || entry->nlmsg_len > (size_t)length - at ||
            entry->nlmsg_len < NLMSG_LENGTH(sizeof(struct ndmsg)))
            return false;
        note_entry(kernel, entry);
        at += NLMSG_ALIGN(entry->nlmsg_len);
    }
    return length > 0;
}

static void read_table(pgm_kernel *kernel)
{
    const struct {
        struct nlmsghdr header;
        struct ndmsg subject;
    } request = { .header = { sizeof request, RTM_GETNEIGH, NLM_F_REQUEST | NLM_F_DUMP, 0, 0 },
                  .subject = { .ndm_family = (uint8_t)kernel->family } };
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd >= 0 && send(fd, &request, sizeof request, 0) > 0) {
        while (read_entries(kernel, fd))
            continue;
    }
    pgm_close_descriptor(&fd);
}

/* A failed entry that a probe did not revive is left over from a route that is no longer used. */
static pgm_reach next_reach(const pgm_route *route)
{
    if (route->table_states & NUD_INCOMPLETE)
        return PGM_REACH_SOUGHT;
    const bool was_sought = route->reach == PGM_REACH_SOUGHT || route->reach == PGM_REACH_PROBE_DUE;
    return route->table_states && was_sought ? PGM_REACH_PROBE_DUE : PGM_REACH_OPEN;
}

static bool is_piling_up(const pgm_kernel *kernel)
{
    int queued = 0;
    return ioctl(kernel->paths[0].sender, SIOCOUTQ, &queued) == 0 && queued > PILE_BYTES;
}

void pgm_neighbours_review(pgm_kernel *kernel)
{
    pgm_neighbours *neighbours = &kernel->neighbours;
    const uint64_t now = pgm_kernel_now(&kernel->public);
    if (now < neighbours->review_at || !(neighbours->has_silent || is_piling_up(kernel)))
        return;
    read_table(kernel);
    neighbours->has_silent = false;
    for (size_t i = 0; i < kernel->destination_count; i++) {
        pgm_route *route = &kernel->destinations[i];
        const pgm_reach reach = next_reach(route);
        if (reach != PGM_REACH_OPEN && route->reach == PGM_REACH_OPEN)
            neighbours->awaited_until = now + ANSWER_TIME_US;
        neighbours->has_silent |= reach != PGM_REACH_OPEN;
        route->reach = reach;
        route->table_states = 0;
    }
    neighbours->are_awaited = neighbours->has_silent && now < neighbours->awaited_until;
    neighbours->review_at = now + (neighbours->are_awaited ? 0 : REVIEW_INTERVAL_US);
}
