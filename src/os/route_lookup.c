#include "os/route_lookup.h"

#include <linux/rtnetlink.h>
#include <unistd.h>

typedef struct route_message {
    struct nlmsghdr header;
    struct rtmsg route;
    uint8_t attributes[1024];
} route_message;

static uint32_t output_interface(const route_message *reply, size_t length)
{
    size_t at = offsetof(route_message, attributes);

    if (length < at || reply->header.nlmsg_type != RTM_NEWROUTE)
        return 0;
    while (at + RTA_LENGTH(sizeof(uint32_t)) <= length) {
        const uint8_t *bytes = (const uint8_t *)reply + at;
        struct rtattr attribute;
        uint32_t value;

        memcpy(&attribute, bytes, sizeof attribute);
        memcpy(&value, bytes + sizeof attribute, sizeof value);
        if (attribute.rta_type == RTA_OIF)
            return value;
        if (attribute.rta_len < sizeof attribute)
            break;
        at += RTA_ALIGN(attribute.rta_len);
    }
    return 0;
}

uint32_t pgm_route_lookup(const pgm_addr *destination)
{
    const size_t size = destination->family == AF_INET ? 4 : 16;
    const struct rtattr attribute = { (unsigned short)RTA_LENGTH(size), RTA_DST };
    route_message message = {
        .header = { .nlmsg_len = (uint32_t)offsetof(route_message, attributes) + attribute.rta_len,
                    .nlmsg_type = RTM_GETROUTE,
                    .nlmsg_flags = NLM_F_REQUEST },
        .route = { .rtm_family = (uint8_t)destination->family, .rtm_dst_len = (uint8_t)(size * 8) },
    };
    ssize_t length = -1;

    memcpy(message.attributes, &attribute, sizeof attribute);
    memcpy(message.attributes + sizeof attribute, destination->bytes, size);

    const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return 0;
    /* The kernel answers within send(). */
    if (send(fd, &message, message.header.nlmsg_len, 0) > 0)
        length = recv(fd, &message, sizeof message, MSG_DONTWAIT);
    close(fd);
    return length > 0 ? output_interface(&message, (size_t)length) : 0;
}
