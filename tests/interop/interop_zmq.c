/* A ZeroMQ program that knows nothing of the PGM library under it. Runs until SIGTERM.
 *
 *   pub    publishes numbered messages; after --count of them, more only once SIGUSR1 came
 *   sub    checks every byte, and prints where each run starts and each gap
 *   churn  opens and closes sockets --count times, and prints what it holds before and after
 */
#include "pattern.h"

#include <errno.h>
#include <string.h>
#include <zmq.h>

enum { LARGE = 1000000, SMALL = 200, NAP_US = 10000, CHURN_SOCKETS = 4 };

struct label {
    uint32_t run;
    uint32_t number;
};

static int count = G_MAXINT;
static int run = 1;
static int per_second;
static int rate = 100000;
static int recovery = 2000;
static int report_every = 100;
static int pause_every;
static gboolean mixed;
static volatile sig_atomic_t trickling;

static const GOptionEntry options[] = {
    { "count", 0, 0, G_OPTION_ARG_INT, &count, "Messages, or rounds of churn", "N" },
    { "run", 0, 0, G_OPTION_ARG_INT, &run, "Tells publishers apart", "N" },
    { "per-second", 0, 0, G_OPTION_ARG_INT, &per_second, "Messages a second", "N" },
    { "rate", 0, 0, G_OPTION_ARG_INT, &rate, "ZMQ_RATE", "KBIT" },
    { "recovery", 0, 0, G_OPTION_ARG_INT, &recovery, "ZMQ_RECOVERY_IVL", "MS" },
    { "report-every", 0, 0, G_OPTION_ARG_INT, &report_every, "Messages to a line", "N" },
    { "pause-every", 0, 0, G_OPTION_ARG_INT, &pause_every, "Stop reading for 100 ms", "N" },
    { "mixed", 0, 0, G_OPTION_ARG_NONE, &mixed, "Multipart and 1 MB messages too", NULL },
    { 0 },
};

static uint32_t count_parts(uint32_t number)
{
    return mixed ? 1 + number % 3 : 1;
}

static size_t part_size(uint32_t number, uint32_t part)
{
    if (!mixed)
        return SMALL;
    return number % 100 == 50 && part == 0 ? LARGE
                                           : sizeof(struct label) + pattern_size(number + part) / 4;
}

static void set_int(void *sock, int option, int value)
{
    require(zmq_setsockopt(sock, option, &value, sizeof value) == 0, "option %d", option);
}

static void *open_socket(void *context, int type, const char *endpoint, int io_thread)
{
    void *sock = zmq_socket(context, type);
    /* Left to choose, libzmq 4.3.4 can put a PGM socket in two I/O threads, and abort. */
    const uint64_t affinity = UINT64_C(1) << io_thread;
    zmq_setsockopt(sock, ZMQ_AFFINITY, &affinity, sizeof affinity);
    set_int(sock, ZMQ_RATE, rate);
    set_int(sock, ZMQ_RECOVERY_IVL, recovery);
    set_int(sock, ZMQ_LINGER, 0);
    set_int(sock, ZMQ_SNDHWM, 0);
    set_int(sock, ZMQ_RCVTIMEO, 50);
    /* libzmq 4.3.4 aborts by itself when multipart messages meet the high-water mark. */
    if (mixed)
        set_int(sock, ZMQ_RCVHWM, 0);
    if (type == ZMQ_SUB)
        zmq_setsockopt(sock, ZMQ_SUBSCRIBE, "", 0);
    const int result = zmq_connect(sock, endpoint);
    require(result == 0, "zmq_connect: %s", zmq_strerror(errno));
    return sock;
}

static void publish_one(void *sock, uint32_t number)
{
    static uint8_t buffer[LARGE];
    const struct label label = { (uint32_t)run, number };
    for (uint32_t part = 0; part < count_parts(number); part++) {
        const size_t size = part_size(number, part);
        memcpy(buffer, &label, sizeof label);
        pattern_fill(buffer + sizeof label, size - sizeof label, number + part);
        while (zmq_send(sock, buffer, size, part + 1 < count_parts(number) ? ZMQ_SNDMORE : 0) < 0)
            require(errno == EINTR, "zmq_send: %s", zmq_strerror(errno));
    }
}

static void start_trickle(int number)
{
    trickling = number;
}

static void publish(void *sock)
{
    uint32_t number = 0;
    const gint64 start = g_get_monotonic_time();
    for (; number < (uint32_t)count && !stopping; number++) {
        while (per_second > 0 &&
               g_get_monotonic_time() < start + (gint64)number * G_USEC_PER_SEC / per_second)
            g_usleep(1000);
        publish_one(sock, number);
    }
    printf("sent %u\n", number);
    for (; !stopping; g_usleep(NAP_US))
        if (trickling)
            publish_one(sock, number++);
}

static bool receive_one(void *sock, struct label *label)
{
    static uint8_t buffer[LARGE];
    int more = 1;
    uint32_t part = 0;
    while (more) {
        const int size = zmq_recv(sock, buffer, sizeof buffer, 0);
        require(size >= 0 || errno == EAGAIN || errno == EINTR, "zmq_recv: error %d", errno);
        if (size < 0 && part == 0)
            return false;
        if (size < 0)
            continue;
        if (part == 0)
            memcpy(label, buffer, sizeof *label);
        require((size_t)size == part_size(label->number, part) &&
                    pattern_matches(buffer + sizeof *label, (size_t)size - sizeof *label,
                                    label->number + part),
                "part %u of message %u is wrong", part, label->number);
        size_t length = sizeof more;
        while (zmq_getsockopt(sock, ZMQ_RCVMORE, &more, &length) != 0)
            require(errno == EINTR, "ZMQ_RCVMORE");
        part++;
    }
    require(part == count_parts(label->number), "message %u has %u parts", label->number, part);
    return true;
}

static void subscribe(void *sock)
{
    struct label next = { 0, 0 };
    struct label label;
    for (int received = 0; !stopping;) {
        if (!receive_one(sock, &label))
            continue;
        if (label.run != next.run) {
            printf("run %u from %u\n", label.run, label.number);
        } else if (label.number != next.number) {
            require(label.number > next.number, "%u came after %u", label.number, next.number - 1);
            printf("gap %u to %u\n", next.number, label.number - 1);
        }
        next = (struct label){ label.run, label.number + 1 };
        if (next.number % (uint32_t)report_every == 0)
            printf("reached %u.\n", next.number);
        if (pause_every > 0 && ++received % pause_every == 0)
            g_usleep(100000);
    }
}

static unsigned count_entries(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    unsigned entries = 0;
    while (g_dir_read_name(folder) != NULL)
        entries++;
    return entries;
}

static void churn(const char *endpoint)
{
    for (int round = 0; round < count; round++) {
        void *socks[CHURN_SOCKETS];
        void *context = zmq_ctx_new();
        zmq_ctx_set(context, ZMQ_IO_THREADS, 2);
        for (int i = 0; i < CHURN_SOCKETS; i++)
            socks[i] = open_socket(context, i % 2 == 0 ? ZMQ_SUB : ZMQ_PUB, endpoint, i / 2);
        publish_one(socks[1], 0);
        g_usleep((gulong)(round % 4) * 1000);
        for (int i = 0; i < CHURN_SOCKETS; i++)
            zmq_close(socks[i]);
        zmq_ctx_term(context);
        if (round != 0 && round != count - 1)
            continue;
        /* A thread that has been joined can stay in /proc for a moment. */
        for (int tries = 0; tries < 100 && count_entries("/proc/self/task") > 1; tries++)
            g_usleep(NAP_US);
        printf("%u descriptors, %u threads\n", count_entries("/proc/self/fd"),
               count_entries("/proc/self/task"));
    }
}

int main(int argc, char **argv)
{
    g_autoptr(GOptionContext) parser = g_option_context_new("pub|sub|churn ENDPOINT");
    g_option_context_add_main_entries(parser, options, NULL);
    require(g_option_context_parse(parser, &argc, &argv, NULL) && argc == 3, "bad usage");
    start_peer();
    (void)signal(SIGUSR1, start_trickle);
    if (strcmp(argv[1], "churn") == 0) {
        churn(argv[2]);
        return 0;
    }
    const bool publishes = strcmp(argv[1], "pub") == 0;
    void *context = zmq_ctx_new();
    void *sock = open_socket(context, publishes ? ZMQ_PUB : ZMQ_SUB, argv[2], 0);
    puts("ready");
    if (publishes)
        publish(sock);
    else
        subscribe(sock);
    zmq_close(sock);
    while (zmq_ctx_term(context) != 0)
        require(errno == EINTR, "zmq_ctx_term");
    return 0;
}
