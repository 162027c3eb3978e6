/* pgmperf's send and recv on ZeroMQ's PUB and SUB, over whichever libpgm the loader finds.
 * Options: queue (messages), recovery (milliseconds of window), spin (1: the reader never sleeps).
 */
#include "peer.h"
#include "perf.h"
#include "tool.h"

#include <errno.h>
#include <zmq.h>

/* libzmq 4.3 overflows an int at rates much above this. */
enum { HIGHEST_KBIT = 2100000, SOCKET_BUFFER = 4 << 20, SETTLE_US = 50000, LINGER_US = 2000000 };

struct zmq_link {
    struct link link;
    void *socket;
    int first_flags;
    zmq_msg_t messages[LINK_RECEIVE_BATCH];
};

static bool went_through(int result, const char *call)
{
    if (result < 0 && errno != EAGAIN && errno != EINTR)
        tool_fail("%s failed: %s", call, zmq_strerror(errno));
    return result >= 0;
}

static size_t send_messages(struct link *link, const struct iovec *messages, size_t count)
{
    void *socket = ((struct zmq_link *)link)->socket;
    size_t done = 0;
    while (done < count && !tool_stopping())
        done += went_through(zmq_send(socket, messages[done].iov_base, messages[done].iov_len, 0),
                             "zmq_send");
    return done;
}

static size_t receive_messages(struct link *link, struct arrival *arrivals)
{
    struct zmq_link *self = (struct zmq_link *)link;
    size_t count = 0;
    for (int flags = self->first_flags; count < LINK_RECEIVE_BATCH; flags = ZMQ_DONTWAIT) {
        zmq_msg_t *message = &self->messages[count];
        if (!went_through(zmq_msg_recv(message, self->socket, flags), "zmq_msg_recv"))
            break;
        arrivals[count++] = (struct arrival){ zmq_msg_data(message), zmq_msg_size(message), 0 };
    }
    return count;
}

static void finish(struct link *link)
{
    (void)perf_wait(link, perf_now() + LINGER_US * UINT64_C(1000), NS_PER_SECOND);
}

static void set_int(void *socket, int name, int value)
{
    went_through(zmq_setsockopt(socket, name, &value, sizeof value), "zmq_setsockopt");
}

static struct link *open_link(const char *endpoint, int roles)
{
    if (roles == (LINK_SENDS | LINK_RECEIVES))
        tool_usage_error("this driver has only send and recv");
    g_autofree char *address = peer_address(endpoint);
    struct zmq_link *self = g_new0(struct zmq_link, 1);
    self->link = (struct link){ send_messages, receive_messages, .finish = finish };
    self->first_flags = peer_option(endpoint, "spin", 0) ? ZMQ_DONTWAIT : 0;
    self->socket = zmq_socket(zmq_ctx_new(), roles == LINK_SENDS ? ZMQ_PUB : ZMQ_SUB);
    for (size_t i = 0; i < LINK_RECEIVE_BATCH; i++)
        zmq_msg_init(&self->messages[i]);

    set_int(self->socket, ZMQ_RATE, HIGHEST_KBIT);
    set_int(self->socket, ZMQ_RECOVERY_IVL, peer_option(endpoint, "recovery", 10));
    set_int(self->socket, ZMQ_SNDBUF, SOCKET_BUFFER);
    set_int(self->socket, ZMQ_RCVBUF, SOCKET_BUFFER);
    set_int(self->socket, ZMQ_SNDHWM, peer_option(endpoint, "queue", 500));
    set_int(self->socket, ZMQ_RCVHWM, 0);
    set_int(self->socket, ZMQ_RCVTIMEO, LINK_WAIT_MS);
    if (roles == LINK_SENDS)
        set_int(self->socket, ZMQ_XPUB_NODROP, 1);
    else
        went_through(zmq_setsockopt(self->socket, ZMQ_SUBSCRIBE, "", 0), "zmq_setsockopt");
    went_through(zmq_connect(self->socket, address), "zmq_connect");
    /* Its I/O thread opens the socket, and tells nobody when. */
    g_usleep(SETTLE_US);
    return &self->link;
}

int main(int argc, char **argv)
{
    return perf_main("perf_zeromq", open_link, argc, argv);
}
