/* The part of libmnl that the library calls, for the static library. */
#include <errno.h>
#include <libmnl/libmnl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mnl_socket {
    int fd;
};

static int fail(int code)
{
    errno = code;
    return -1;
}

struct mnl_socket *mnl_socket_open2(int bus, int flags)
{
    struct mnl_socket *self = malloc(sizeof *self);
    if (self && (self->fd = socket(AF_NETLINK, SOCK_RAW | flags, bus)) < 0) {
        free(self);
        return NULL;
    }
    return self;
}

int mnl_socket_bind(struct mnl_socket *self, unsigned groups, pid_t port)
{
    const struct sockaddr_nl address = { .nl_family = AF_NETLINK,
                                         .nl_pid = (uint32_t)port,
                                         .nl_groups = groups };
    return bind(self->fd, (const struct sockaddr *)&address, sizeof address);
}

int mnl_socket_get_fd(const struct mnl_socket *self)
{
    return self->fd;
}

ssize_t mnl_socket_sendto(const struct mnl_socket *self, const void *request, size_t length)
{
    const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
    return sendto(self->fd, request, length, 0, (const struct sockaddr *)&kernel, sizeof kernel);
}

ssize_t mnl_socket_recvfrom(const struct mnl_socket *self, void *buffer, size_t size)
{
    const ssize_t length = recv(self->fd, buffer, size, MSG_TRUNC);
    return length > (ssize_t)size ? fail(ENOSPC) : length;
}

int mnl_socket_close(struct mnl_socket *self)
{
    const int fd = self->fd;
    free(self);
    return close(fd);
}

static size_t padded(size_t length)
{
    return (length + 3) & ~(size_t)3;
}

struct nlmsghdr *mnl_nlmsg_put_header(void *buffer)
{
    struct nlmsghdr *message = buffer;
    *message = (struct nlmsghdr){ .nlmsg_len = sizeof *message };
    return message;
}

void *mnl_nlmsg_put_extra_header(struct nlmsghdr *message, size_t size)
{
    char *end = (char *)message + padded(message->nlmsg_len);
    message->nlmsg_len += (uint32_t)padded(size);
    return memset(end, 0, padded(size));
}

void *mnl_nlmsg_get_payload(const struct nlmsghdr *message)
{
    return (void *)(message + 1);
}

void mnl_attr_put(struct nlmsghdr *message, uint16_t type, size_t length, const void *value)
{
    struct nlattr *attribute = mnl_nlmsg_put_extra_header(message, sizeof *attribute + length);
    *attribute = (struct nlattr){ (uint16_t)(sizeof *attribute + length), type };
    memcpy(attribute + 1, value, length);
}

uint16_t mnl_attr_get_type(const struct nlattr *attribute)
{
    return (uint16_t)(attribute->nla_type & NLA_TYPE_MASK);
}

uint16_t mnl_attr_get_payload_len(const struct nlattr *attribute)
{
    return (uint16_t)(attribute->nla_len - sizeof *attribute);
}

void *mnl_attr_get_payload(const struct nlattr *attribute)
{
    return (void *)(attribute + 1);
}

const char *mnl_attr_get_str(const struct nlattr *attribute)
{
    return mnl_attr_get_payload(attribute);
}

/* Knows only strings. */
int mnl_attr_validate(const struct nlattr *attribute, enum mnl_attr_data_type type)
{
    const size_t length = mnl_attr_get_payload_len(attribute);
    if (type != MNL_TYPE_STRING && type != MNL_TYPE_NUL_STRING)
        return fail(EINVAL);
    if (length == 0)
        return fail(ERANGE);
    return type == MNL_TYPE_NUL_STRING && mnl_attr_get_str(attribute)[length - 1] ? fail(EINVAL)
                                                                                  : 0;
}

int mnl_attr_parse(const struct nlmsghdr *message, unsigned head, mnl_attr_cb_t visit, void *data)
{
    int result = MNL_CB_OK;
    size_t at = sizeof *message + padded(head);
    while (result > MNL_CB_STOP && at + sizeof(struct nlattr) <= message->nlmsg_len) {
        const struct nlattr *attribute = (const void *)((const char *)message + at);
        if (attribute->nla_len < sizeof *attribute || attribute->nla_len > message->nlmsg_len - at)
            break;
        result = visit(attribute, data);
        at += padded(attribute->nla_len);
    }
    return result;
}

static int take_message(const struct nlmsghdr *message, mnl_cb_t visit, void *data)
{
    if (message->nlmsg_flags & NLM_F_DUMP_INTR)
        return fail(EINTR);
    if (message->nlmsg_type >= NLMSG_MIN_TYPE)
        return visit ? visit(message, data) : MNL_CB_OK;
    if (message->nlmsg_type != NLMSG_ERROR)
        return message->nlmsg_type == NLMSG_DONE ? MNL_CB_STOP : MNL_CB_OK;
    const struct nlmsgerr *answer = mnl_nlmsg_get_payload(message);
    if (message->nlmsg_len < sizeof *message + sizeof *answer)
        return fail(EBADMSG);
    return answer->error ? fail(abs(answer->error)) : MNL_CB_STOP;
}

/* A zero matches every number. */
static bool differ(uint32_t number, uint32_t wanted)
{
    return number && wanted && number != wanted;
}

int mnl_cb_run(const void *buffer, size_t length, unsigned sequence, unsigned port, mnl_cb_t visit,
               void *data)
{
    int result = MNL_CB_OK;
    size_t at = 0;
    while (result > MNL_CB_STOP && at + sizeof(struct nlmsghdr) <= length) {
        const struct nlmsghdr *message = (const void *)((const char *)buffer + at);
        if (message->nlmsg_len < sizeof *message || message->nlmsg_len > length - at)
            break;
        if (differ(message->nlmsg_pid, port))
            return fail(ESRCH);
        if (differ(message->nlmsg_seq, sequence))
            return fail(EPROTO);
        result = take_message(message, visit, data);
        at += padded(message->nlmsg_len);
    }
    return result;
}
