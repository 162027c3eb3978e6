/* Messages over plain UDP multicast: one datagram each, with no repair and no rate limit. */
#include "config/endpoint.h"
#include "link.h"
#include "tool.h"

#include <errno.h>
#include <netinet/in.h>
#include <pgm/ext.h>
#include <string.h>
#include <unistd.h>

enum { READ_BATCH = 64, DATAGRAM_MAX = 65536, USUAL_BUFFER = 4 << 20 };

struct udp_link {
    struct link link;
    int in;
    int out;
    bool spins;
    struct mmsghdr headers[READ_BATCH];
    struct iovec vectors[READ_BATCH];
    struct sockaddr_in6 senders[READ_BATCH];
    uint8_t buffers[READ_BATCH][DATAGRAM_MAX];
};

static size_t send_datagrams(struct link *link, const struct iovec *messages, size_t count)
{
    const struct udp_link *self = (struct udp_link *)link;
    struct mmsghdr headers[LINK_SEND_BATCH];
    for (size_t i = 0; i < count; i++)
        headers[i].msg_hdr = (struct msghdr){ .msg_iov = (struct iovec *)&messages[i], 1 };
    for (size_t done = 0; done < count;) {
        const int sent = sendmmsg(self->out, headers + done, (unsigned)(count - done), 0);
        if (sent > 0)
            done += (size_t)sent;
        else if (tool_stopping())
            return done;
        else if (errno == EMSGSIZE)
            tool_fail("%zu bytes do not fit in a UDP datagram", messages[done].iov_len);
        else if (errno != EINTR && errno != ENOBUFS)
            tool_fail("cannot send: %s", g_strerror(errno));
    }
    return count;
}

static uint64_t source_of(const uint8_t *address, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 1099511628211U + address[i];
    return hash;
}

static size_t receive_datagrams(struct link *link, struct arrival *arrivals)
{
    struct udp_link *self = (struct udp_link *)link;
    const int flags = self->spins ? MSG_DONTWAIT : MSG_WAITFORONE;
    const int count = recvmmsg(self->in, self->headers, READ_BATCH, flags, NULL);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        tool_fail("cannot receive: %s", g_strerror(errno));
    for (int i = 0; i < count; i++)
        arrivals[i] = (struct arrival){ self->buffers[i], self->headers[i].msg_len,
                                        source_of((const uint8_t *)&self->senders[i],
                                                  self->headers[i].msg_hdr.msg_namelen) };
    return (size_t)MAX(count, 0);
}

static void close_link(struct link *link)
{
    struct udp_link *self = (struct udp_link *)link;
    (void)close(self->in);
    (void)close(self->out);
    g_free(self);
}

static int must(int result, const char *action)
{
    if (result < 0)
        tool_fail("cannot %s: %s", action, g_strerror(errno));
    return result;
}

static void set_int(int fd, int level, int name, int value)
{
    must(setsockopt(fd, level, name, &value, sizeof value), "set a socket option");
}

static int open_socket(const struct group_req *group, int buffer_option, uint32_t buffer)
{
    const int fd =
        must(socket(group->gr_group.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a UDP socket");
    set_int(fd, SOL_SOCKET, buffer_option, buffer != 0 ? (int)buffer : USUAL_BUFFER);
    return fd;
}

static void join(int fd, const struct group_req *group)
{
    const int level = group->gr_group.ss_family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
    must(setsockopt(fd, level, MCAST_JOIN_GROUP, group, sizeof *group), "join the group");
}

static int open_output(const struct group_req *group, const pgm_config *config)
{
    const int fd = open_socket(group, SO_SNDBUF, config->send_buffer);
    if (group->gr_group.ss_family == AF_INET) {
        const struct ip_mreqn interface = { .imr_ifindex = (int)group->gr_interface };
        must(setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &interface, sizeof interface),
             "choose the interface");
        set_int(fd, IPPROTO_IP, IP_MULTICAST_TTL, config->ttl);
        set_int(fd, IPPROTO_IP, IP_MULTICAST_LOOP, config->loop != 0);
    } else {
        set_int(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, (int)group->gr_interface);
        set_int(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, config->ttl);
        set_int(fd, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, config->loop != 0);
    }
    /* Linux keeps TTL 0 on the host only if the group has a member there. */
    if (config->ttl == 0)
        join(fd, group);
    must(connect(fd, (const struct sockaddr *)&group->gr_group, sizeof group->gr_group),
         "reach the group");
    return fd;
}

static int open_input(const struct group_req *group, const pgm_config *config)
{
    const int fd = open_socket(group, SO_RCVBUF, config->receive_buffer);
    const struct timeval patience = { 0, LINK_WAIT_MS * 1000L };
    must(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "set a time-out");
    set_int(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    must(bind(fd, (const struct sockaddr *)&group->gr_group, sizeof group->gr_group),
         "bind to the group's port");
    join(fd, group);
    return fd;
}

static void refuse_other_options(const char *options)
{
    static const char *const known[] = {
        "", "ttl", "loop", "busy-poll", "send-buffer", "receive-buffer", NULL,
    };
    g_auto(GStrv) pairs = g_strsplit(options, "&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        g_autofree char *key = g_ascii_strdown(*pair, (gssize)strcspn(*pair, "="));
        if (!g_strv_contains(known, g_strstrip(key)))
            tool_usage_error(
                "plain UDP has no option '%s'; it takes ttl, loop, busy-poll, send-buffer "
                "and receive-buffer",
                key);
    }
}

static struct group_req resolve(const char *text, pgm_config *config)
{
    g_autofree char *as_pgm = g_strconcat("epgm://", text, NULL);
    pgm_endpoint endpoint;
    pgm_error_t *error = NULL;
    struct pgm_addrinfo_t *found = NULL;
    if (!pgm_endpoint_read(as_pgm, PGM_SENDER | PGM_RECEIVER, &endpoint, config, NULL))
        tool_usage_error("%s", pgm_last_error());
    if (!pgm_getaddrinfo(endpoint.network, NULL, &found, &error))
        tool_fail("%s", error != NULL ? error->message : "out of memory");
    refuse_other_options(endpoint.options);

    struct group_req group = { found->ai_send_addrs[0].gsr_interface,
                               found->ai_send_addrs[0].gsr_group };
    pgm_freeaddrinfo(found);
    struct sockaddr_in6 *six = (struct sockaddr_in6 *)&group.gr_group;
    if (group.gr_group.ss_family == AF_INET6) {
        six->sin6_port = g_htons(endpoint.port);
        six->sin6_scope_id = group.gr_interface;
    } else {
        ((struct sockaddr_in *)&group.gr_group)->sin_port = g_htons(endpoint.port);
    }
    return group;
}

struct link *link_open_udp(const char *endpoint, int roles)
{
    g_autofree pgm_config *config = g_new(pgm_config, 1);
    const struct group_req group = resolve(endpoint, config);
    struct udp_link *self = g_new0(struct udp_link, 1);
    self->link = (struct link){ send_datagrams, receive_datagrams, .close = close_link,
                                .is_unreliable = true };
    self->out = roles & LINK_SENDS ? open_output(&group, config) : -1;
    self->in = roles & LINK_RECEIVES ? open_input(&group, config) : -1;
    self->spins = config->busy_poll != 0;
    for (size_t i = 0; i < READ_BATCH; i++) {
        self->vectors[i] = (struct iovec){ self->buffers[i], DATAGRAM_MAX };
        self->headers[i].msg_hdr = (struct msghdr){ &self->senders[i], sizeof self->senders[i],
                                                    .msg_iov = &self->vectors[i], 1 };
    }
    return &self->link;
}
