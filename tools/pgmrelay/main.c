/* pgmrelay: carries streams from one endpoint to others. */
#include "api/ext/open.h"
#include "base/log.h"
#include "relay.h"
#include "tool.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/resource.h>

enum { EVENTS_AT_ONCE = 64, LINES_A_SECOND = 20 };

static gboolean quiet;

static const GOptionEntry options[] = {
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print only trouble", NULL },
    { 0 },
};

static const struct tool_info info = {
    .name = "pgmrelay",
    .arguments = "FROM TO...",
    .summary = "Carries every stream that it hears on FROM to each TO, until it is stopped.\n"
               "Streams keep their identity, topics, positions, losses and endings, and the\n"
               "relay repairs what its own receivers miss.",
    .examples = "From one site's multicast, by unicast, to another's:\n"
                "  pgmrelay 'epgm://eth0;239.192.0.1:7500' "
                "'epgm://eth1;239.192.0.1:7600?to=192.0.2.7'\n"
                "  pgmrelay 'epgm://eth1;239.192.0.1:7600?unicast=on' "
                "'epgm://eth0;239.192.0.1:7500'\n"
                "Some topics to this host's programs, and all of them sealed to another group:\n"
                "  pgmrelay 'epgm://eth0;239.192.0.1:7500' 'ipc://fx?topics=fx.' \\\n"
                "      'epgm://eth0;239.192.0.2:7502?key-file=site.key'\n",
    .options = options,
};

typedef struct process {
    relay_host host;
    int epoll;
    int64_t second; /* in which so many lines were printed, or left out */
    unsigned lines;
} process;

static pgm_sock_t *open_socket(relay_host *host, const pgm_endpoint *endpoint,
                               const pgm_config *config)
{
    pgm_sock_t *sock = pgm_open_configured(endpoint, config, NULL);
    struct epoll_event event = { .events = EPOLLIN, .data.ptr = sock };
    if (!sock || epoll_ctl(((process *)host)->epoll, EPOLL_CTL_ADD, pgm_fd(sock), &event) == 0)
        return sock;
    const int reason = errno;
    pgm_close(sock, false);
    pgm_fail("cannot watch a socket: %s", g_strerror(reason));
    return NULL;
}

static void close_socket(relay_host *host, pgm_sock_t *sock)
{
    (void)epoll_ctl(((process *)host)->epoll, EPOLL_CTL_DEL, pgm_fd(sock), NULL);
    pgm_close(sock, false);
}

static uint64_t read_clock(relay_host *host)
{
    (void)host;
    return (uint64_t)g_get_monotonic_time();
}

/* A bad link must not fill a disk with loss reports. */
static void say(relay_host *host, bool is_trouble, const char *line)
{
    process *self = (process *)host;
    const int64_t second = g_get_monotonic_time() / G_USEC_PER_SEC;
    if (quiet && !is_trouble)
        return;
    if (second != self->second)
        self->lines = 0;
    self->second = second;
    if (++self->lines <= LINES_A_SECOND)
        tool_error("%s", line);
    else if (self->lines == LINES_A_SECOND + 1)
        tool_error("the rest of this second's lines are left out; pgmtop has the counts");
}

/* Each stream takes a few descriptors for each output. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static int wait_in_ms(process *self, const relay *running)
{
    const uint64_t now = read_clock(&self->host);
    const uint64_t deadline = MAX(relay_deadline(running), now);
    return deadline == UINT64_MAX ? -1 : (int)((deadline - now + 999) / 1000);
}

static void run(process *self, relay *running)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    if (epoll_ctl(self->epoll, EPOLL_CTL_ADD, tool_stop_fd(),
                  &(struct epoll_event){ .events = EPOLLIN }) != 0)
        tool_fail("cannot wait for signals: %s", g_strerror(errno));
    while (!tool_stopping()) {
        const int count =
            epoll_wait(self->epoll, events, EVENTS_AT_ONCE, wait_in_ms(self, running));
        if (count < 0 && errno != EINTR)
            tool_fail("cannot wait for packets: %s", g_strerror(errno));
        for (int i = 0; i < count; i++)
            relay_attend(running, events[i].data.ptr);
        relay_run(running);
    }
}

int main(int argc, char **argv)
{
    tool_init(&info, &argc, &argv);
    if (argc < 3)
        tool_usage_error("give an endpoint to relay from, and at least one to relay to; one is "
                         "'epgm://eth0;239.192.0.1:7500', with the quotes");
    process self = { .host = { open_socket, close_socket, read_clock, say },
                     .epoll = epoll_create1(EPOLL_CLOEXEC) };
    if (self.epoll < 0)
        tool_fail("cannot wait for packets: %s", g_strerror(errno));
    char *problem = NULL;
    relay_plan *plan =
        plan_new(argv[1], (const char *const *)argv + 2, g_get_host_name(), &problem);
    if (!plan)
        tool_usage_error("%s", problem);
    allow_many_descriptors();
    tool_catch_signals();
    relay *running = relay_new(&self.host, plan, &problem);
    if (!running)
        tool_fail("%s", problem);
    if (plan_needs_user(plan))
        tool_keep_user();
    if (!plan_needs_capabilities(plan))
        tool_drop_privileges();
    if (!quiet)
        tool_error("waiting for a stream on %s", plan->from.name);
    run(&self, running);
    relay_free(running);
    return tool_finish(TOOL_OK);
}
