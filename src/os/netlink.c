#include "os/netlink.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdalign.h>

enum { REQUEST_SIZE = 128, REPLY_SIZE = 8192 };

/* The kernel answers within the send, and adds to a dump within each read, so this never waits. */
void pgm_netlink_ask(const struct nlmsghdr *request, mnl_cb_t take_reply, void *data)
{
    alignas(struct nlmsghdr) char reply[REPLY_SIZE];
    struct mnl_socket *kernel = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (!kernel)
        return;
    ssize_t length = mnl_socket_sendto(kernel, request, request->nlmsg_len);
    while (length > 0 && (length = mnl_socket_recvfrom(kernel, reply, sizeof reply)) > 0 &&
           mnl_cb_run(reply, (size_t)length, 0, 0, take_reply, data) == MNL_CB_OK)
        continue;
    mnl_socket_close(kernel);
}

typedef struct wanted_attribute {
    uint16_t type;
    size_t size;
    void *value;
} wanted_attribute;

static int copy_if_wanted(const struct nlattr *attribute, void *data)
{
    const wanted_attribute *wanted = data;
    if (mnl_attr_get_type(attribute) != wanted->type ||
        mnl_attr_get_payload_len(attribute) != wanted->size)
        return MNL_CB_OK;
    memcpy(wanted->value, mnl_attr_get_payload(attribute), wanted->size);
    return MNL_CB_STOP;
}

static bool read_attribute(const struct nlmsghdr *message, unsigned head, wanted_attribute wanted)
{
    return mnl_attr_parse(message, head, copy_if_wanted, &wanted) == MNL_CB_STOP;
}

static size_t address_size(int family)
{
    return family == AF_INET ? 4 : 16;
}

static int take_route(const struct nlmsghdr *route, void *index)
{
    read_attribute(route, sizeof(struct rtmsg),
                   (wanted_attribute){ RTA_OIF, sizeof(uint32_t), index });
    return MNL_CB_STOP;
}

uint32_t pgm_route_lookup(const pgm_addr *destination)
{
    const size_t size = address_size(destination->family);
    alignas(struct nlmsghdr) char buffer[REQUEST_SIZE];
    struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
    request->nlmsg_type = RTM_GETROUTE;
    request->nlmsg_flags = NLM_F_REQUEST;
    struct rtmsg *route = mnl_nlmsg_put_extra_header(request, sizeof *route);
    route->rtm_family = (uint8_t)destination->family;
    route->rtm_dst_len = (uint8_t)(size * 8);
    mnl_attr_put(request, RTA_DST, size, destination->bytes);

    uint32_t index = 0;
    pgm_netlink_ask(request, take_route, &index);
    return index;
}

typedef struct neighbour_walk {
    pgm_neighbour_visitor *visit;
    void *data;
} neighbour_walk;

static int take_neighbour(const struct nlmsghdr *message, void *data)
{
    const neighbour_walk *walk = data;
    const struct ndmsg *entry = mnl_nlmsg_get_payload(message);
    pgm_addr host = { .family = entry->ndm_family };
    if ((entry->ndm_state & (NUD_INCOMPLETE | NUD_FAILED)) &&
        read_attribute(message, sizeof *entry,
                       (wanted_attribute){ NDA_DST, address_size(host.family), host.bytes }))
        walk->visit(&host, entry->ndm_state & NUD_INCOMPLETE, walk->data);
    return MNL_CB_OK;
}

void pgm_list_silent_neighbours(int family, pgm_neighbour_visitor *visit, void *data)
{
    alignas(struct nlmsghdr) char buffer[REQUEST_SIZE];
    struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
    request->nlmsg_type = RTM_GETNEIGH;
    request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    struct ndmsg *subject = mnl_nlmsg_put_extra_header(request, sizeof *subject);
    subject->ndm_family = (uint8_t)family;
    pgm_netlink_ask(request, take_neighbour, &(neighbour_walk){ visit, data });
}
