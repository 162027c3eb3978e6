/* pgmperf on Aeron's C client, with its C driver embedded and both invoked from one thread.
 *
 * The endpoint is a channel: aeron:udp?... without its own endpoint, or aeron:ipc?..., where recv
 * and pong run the driver for both sides. AERON_DIR names the driver's folder, and the driver reads
 * its other AERON_ variables as usual. PERF_AERON_CALL=claim sends with try_claim and not offer.
 */
#include "perf.h"
#include "tool.h"

#include <aeronc.h>
#include <aeronmd.h>
#include <string.h>

enum { FORTH = 1, BACK = 2, ECHO_SPINS = 1024, LARGEST_ECHO = 1024 };
/* What a frame holds at the MTU of 1,472 bytes that every channel is given. */
enum { PAYLOAD = 1472 - 32 };
#define PATIENCE_NS (5 * NS_PER_SECOND)

struct aeron_link {
    struct link link;
    aeron_driver_t *driver;
    aeron_t *client;
    aeron_exclusive_publication_t *publication;
    aeron_subscription_t *subscription;
    aeron_controlled_fragment_assembler_t *assembler;
    const char *channel;
    bool is_ipc;
    bool claims;
    struct arrival *arrivals;
    size_t arrived;
    uint8_t echo[LARGEST_ECHO];
};

static bool listens;

static int64_t must(int64_t result, const char *doing)
{
    if (result < 0)
        tool_fail("%s failed: %s", doing, aeron_errmsg());
    return result;
}

static void drive(const struct aeron_link *self)
{
    if (self->driver != NULL)
        (void)aeron_driver_main_do_work(self->driver);
}

static void serve(struct link *link)
{
    const struct aeron_link *self = (struct aeron_link *)link;
    drive(self);
    (void)aeron_main_do_work(self->client);
}

static bool offer(struct aeron_link *self, const struct iovec *message)
{
    aeron_buffer_claim_t claim;
    const bool claims = self->claims && message->iov_len <= PAYLOAD;
    const int64_t result =
        claims ? aeron_exclusive_publication_try_claim(self->publication, message->iov_len, &claim)
               : aeron_exclusive_publication_offer(self->publication, message->iov_base,
                                                   message->iov_len, NULL, NULL);
    if (result < AERON_PUBLICATION_ADMIN_ACTION)
        must(result, "sending");
    if (claims && result > 0) {
        memcpy(claim.data, message->iov_base, message->iov_len);
        (void)aeron_buffer_claim_commit(&claim);
    }
    return result > 0;
}

/* A stream drives only when its term is full, so that the driver has whole batches to send. */
static size_t send_messages(struct link *link, const struct iovec *messages, size_t count)
{
    struct aeron_link *self = (struct aeron_link *)link;
    for (size_t done = 0; done < count; done++) {
        while (!offer(self, &messages[done])) {
            if (tool_stopping())
                return done;
            serve(link);
        }
    }
    if (self->subscription != NULL && !self->is_ipc)
        drive(self);
    return count;
}

/* Data stays in its term until this thread next drives, but the assembler has room for one message,
 * and a driver in another process may clean a term at any time. */
static aeron_controlled_fragment_handler_action_t take(void *link, const uint8_t *data,
                                                       size_t length, aeron_header_t *header)
{
    struct aeron_link *self = link;
    (void)header;
    if (self->driver == NULL) {
        if (length > sizeof self->echo)
            tool_fail("a round trip through shared memory has at most %d bytes", LARGEST_ECHO);
        data = memcpy(self->echo, data, length);
    }
    self->arrivals[self->arrived++] = (struct arrival){ data, length, 0 };
    return length > PAYLOAD ? AERON_ACTION_BREAK : AERON_ACTION_CONTINUE;
}

static size_t poll_messages(struct aeron_link *self, struct arrival *arrivals, size_t most)
{
    self->arrivals = arrivals;
    self->arrived = 0;
    must(aeron_subscription_controlled_poll(self->subscription,
                                            aeron_controlled_fragment_assembler_handler,
                                            self->assembler, most),
         "polling");
    return self->arrived;
}

static size_t receive_messages(struct link *link, struct arrival *arrivals)
{
    struct aeron_link *self = (struct aeron_link *)link;
    drive(self);
    const size_t count = poll_messages(self, arrivals, LINK_RECEIVE_BATCH);
    if (count == 0)
        (void)aeron_main_do_work(self->client);
    return count;
}

/* A message through shared memory needs no driver, so a round trip seldom waits for it. */
static size_t receive_echo(struct link *link, struct arrival *arrivals)
{
    static unsigned spins;
    struct aeron_link *self = (struct aeron_link *)link;
    while (++spins % ECHO_SPINS != 0) {
        if (!self->is_ipc)
            drive(self);
        if (poll_messages(self, arrivals, 1) > 0)
            return 1;
    }
    serve(link);
    return 0;
}

/* A driver sends what it still holds, and repairs. Without one, nothing is left to do. */
static void finish(struct link *link)
{
    if (((struct aeron_link *)link)->driver != NULL)
        (void)perf_wait(link, perf_now() + PATIENCE_NS, 0);
}

static aeron_driver_t *start_driver(const char *folder)
{
    aeron_driver_context_t *context = NULL;
    aeron_driver_t *driver = NULL;
    must(aeron_driver_context_init(&context), "reading the driver's settings");
    (void)aeron_driver_context_set_dir(context, folder);
    (void)aeron_driver_context_set_dir_delete_on_start(context, true);
    (void)aeron_driver_context_set_threading_mode(context, AERON_THREADING_MODE_INVOKER);
    (void)aeron_driver_context_set_term_buffer_sparse_file(context, false);
    (void)aeron_driver_context_set_perform_storage_checks(context, false);
    must(aeron_driver_init(&driver, context), "making the driver");
    must(aeron_driver_start(driver, true), "starting the driver");
    return driver;
}

static aeron_t *start_client(const char *folder)
{
    aeron_context_t *context = NULL;
    aeron_t *client = NULL;
    must(aeron_context_init(&context), "reading the client's settings");
    (void)aeron_context_set_dir(context, folder);
    (void)aeron_context_set_use_conductor_agent_invoker(context, true);
    (void)aeron_context_set_pre_touch_mapped_memory(context, true);
    must(aeron_init(&client, context), "making the client");
    must(aeron_start(client), "starting the client");
    return client;
}

/* A group and a port for each direction, so that no socket hears the other's packets. */
static char *channel_of(const struct aeron_link *self, int stream)
{
    return self->is_ipc ? g_strdup(self->channel)
                        : g_strdup_printf("%s|endpoint=239.192.0.%d:%d", self->channel,
                                          2 * stream - 1, 7600 + stream);
}

static void subscribe(struct aeron_link *self, int stream)
{
    g_autofree char *channel = channel_of(self, stream);
    aeron_async_add_subscription_t *adding = NULL;
    must(aeron_controlled_fragment_assembler_create(&self->assembler, take, self), "assembling");
    must(aeron_async_add_subscription(&adding, self->client, channel, stream, NULL, NULL, NULL,
                                      NULL),
         "subscribing");
    while (must(aeron_async_add_subscription_poll(&self->subscription, adding), "subscribing") == 0)
        serve(&self->link);
}

static void publish(struct aeron_link *self, int stream)
{
    g_autofree char *channel = channel_of(self, stream);
    aeron_async_add_exclusive_publication_t *adding = NULL;
    must(aeron_async_add_exclusive_publication(&adding, self->client, channel, stream),
         "publishing");
    while (must(aeron_async_add_exclusive_publication_poll(&self->publication, adding),
                "publishing") == 0)
        serve(&self->link);
}

static void await_listener(struct aeron_link *self)
{
    const uint64_t deadline = perf_now() + PATIENCE_NS;
    while (!aeron_exclusive_publication_is_connected(self->publication) ||
           (self->subscription != NULL && !aeron_subscription_is_connected(self->subscription))) {
        if (perf_now() > deadline)
            tool_fail("the other side does not answer");
        serve(&self->link);
    }
}

static struct link *open_link(const char *endpoint, int roles)
{
    const char *base = g_getenv("AERON_DIR");
    if (base == NULL)
        tool_usage_error("set AERON_DIR to a folder that the driver may replace");
    /* The driver goes on making files after pgmperf would have given up root. */
    tool_drop_privileges();
    struct aeron_link *self = g_new0(struct aeron_link, 1);
    self->link = (struct link){ send_messages, roles & LINK_SENDS ? receive_echo : receive_messages,
                                serve, .finish = finish };
    self->channel = endpoint;
    self->is_ipc = g_str_has_prefix(endpoint, "aeron:ipc");
    self->claims = g_strcmp0(g_getenv("PERF_AERON_CALL"), "claim") == 0;

    g_autofree char *folder = g_strconcat(base, self->is_ipc || listens ? "" : "-sender", NULL);
    self->driver = self->is_ipc && !listens ? NULL : start_driver(folder);
    self->client = start_client(folder);
    if (roles & LINK_RECEIVES)
        subscribe(self, listens ? FORTH : BACK);
    if (roles & LINK_SENDS)
        publish(self, listens ? BACK : FORTH);
    if (!listens)
        await_listener(self);
    return &self->link;
}

int main(int argc, char **argv)
{
    listens = argc > 1 && (strcmp(argv[1], "recv") == 0 || strcmp(argv[1], "pong") == 0);
    return perf_main("perf_aeron", open_link, argc, argv);
}
