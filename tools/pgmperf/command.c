/* The command line. */
#include "config/values.h"
#include "perf.h"
#include "tool.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/prctl.h>

#define LONGEST_TIME_US (UINT64_C(365) * 24 * 3600 * 1000000)

enum { SEND = 1, RECV = 2, PING = 4, PONG = 8 };

static const struct mode {
    const char *name;
    unsigned bit;
    int roles;
    perf_mode *run;
} modes[] = {
    { "send", SEND, LINK_SENDS, perf_send },
    { "recv", RECV, LINK_RECEIVES, perf_receive },
    { "ping", PING, LINK_SENDS | LINK_RECEIVES, perf_ping },
    { "pong", PONG, LINK_SENDS | LINK_RECEIVES, perf_pong },
};

enum option {
    SIZE,
    COUNT,
    TIME,
    INTERVAL,
    BATCH,
    TOPICS,
    STREAMS,
    WARMUP,
    TIMEOUT,
    SAMPLES,
    OPTIONS
};

static const unsigned option_modes[OPTIONS] = {
    [SIZE] = SEND | PING,
    [COUNT] = SEND | PING,
    [TIME] = SEND | PING,
    [INTERVAL] = SEND | PING,
    [BATCH] = SEND,
    [STREAMS] = SEND | RECV,
    [WARMUP] = SEND | RECV | PING,
    [TIMEOUT] = RECV | PING,
    [SAMPLES] = RECV,
    [TOPICS] = SEND,
};

static char *given[OPTIONS];
static gboolean json;
static gboolean histograms;

#define TEXT_OPTION(index, name, letter, value, help) \
    [index] = { name, letter, 0, G_OPTION_ARG_FILENAME, (void *)&given[index], help, value }

static const GOptionEntry entries[] = {
    TEXT_OPTION(SIZE, "size", 's', "BYTES",
                "Message size, or a range such as 12-50 (1400; 64 for ping)"),
    TEXT_OPTION(COUNT, "count", 'n', "N", "Send this many messages"),
    TEXT_OPTION(TIME, "time", 't', "TIME", "Send for this long (5s unless --count is given)"),
    TEXT_OPTION(INTERVAL, "interval", 'i', "TIME", "Send one message every TIME, not flat out"),
    TEXT_OPTION(BATCH, "batch", 0, "N", "Pass at most N messages to each send call (64)"),
    TEXT_OPTION(TOPICS, "topics", 0, "N", "Give each call the next of N topics, from t0000000 on"),
    TEXT_OPTION(STREAMS, "streams", 0, "N", "Send from N sockets, or wait for N streams (1)"),
    TEXT_OPTION(WARMUP, "warmup", 0, "TIME", "Leave the first TIME out of rates and times"),
    TEXT_OPTION(TIMEOUT, "timeout", 0, "TIME", "Give up after this much silence (5s)"),
    TEXT_OPTION(SAMPLES, "samples", 0, "FILE", "Write every delivery time to FILE, as CSV"),
    { "histogram", 0, 0, G_OPTION_ARG_NONE, &histograms, "Show how the times are spread", NULL },
    { "json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the result as one JSON object", NULL },
    { 0 },
};

static G_GNUC_NORETURN void refuse(enum option option, const char *reason)
{
    tool_usage_error("--%s %s: %s", entries[option].long_name, given[option], reason);
}

static uint64_t read_count(enum option option, uint64_t fallback, uint64_t most)
{
    uint64_t value = fallback;
    const char *problem = given[option] != NULL ? pgm_parse_count(given[option], &value) : NULL;
    if (problem != NULL)
        refuse(option, problem);
    if (value == 0)
        refuse(option, "it must be at least 1");
    if (value > most)
        refuse(option, g_strdup_printf("it must be at most %" PRIu64, most));
    return value;
}

static uint64_t read_time(enum option option, uint64_t fallback_ns)
{
    uint64_t microseconds = 0;
    if (given[option] == NULL)
        return fallback_ns;
    g_autofree char *in_seconds = g_strconcat(given[option], "s", NULL);
    const char *problem = pgm_parse_time(given[option], &microseconds);
    if (problem != NULL && pgm_parse_time(in_seconds, &microseconds) != NULL)
        refuse(option, problem);
    if (microseconds > LONGEST_TIME_US)
        refuse(option, "it must be at most a year");
    if (microseconds == 0 && fallback_ns != 0)
        refuse(option, "it must be more than 0");
    return microseconds * 1000;
}

static size_t read_size(const char *text)
{
    uint64_t bytes = 0;
    const char *problem = pgm_parse_size(text, &bytes);
    if (problem != NULL)
        refuse(SIZE, problem);
    if (bytes < MESSAGE_MIN || bytes > MESSAGE_MAX)
        refuse(SIZE, "a test message has from 12 bytes to 16MiB");
    return (size_t)bytes;
}

static struct settings read_settings(const struct mode *mode)
{
    for (enum option option = 0; option < OPTIONS; option++)
        if (given[option] != NULL && (option_modes[option] & mode->bit) == 0)
            tool_usage_error("--%s has no meaning for '%s'", entries[option].long_name, mode->name);

    const char *usual_size = mode->bit == PING ? "64" : "1400";
    const char *sizes = given[SIZE] != NULL ? given[SIZE] : usual_size;
    const char *dash = strchr(sizes, '-');
    g_autofree char *smallest = g_strndup(sizes, strcspn(sizes, "-"));
    const struct settings settings = {
        .smallest = read_size(smallest),
        .largest = read_size(dash != NULL ? dash + 1 : sizes),
        .count = read_count(COUNT, UINT64_MAX, UINT64_MAX),
        .duration = read_time(TIME, given[COUNT] != NULL ? UINT64_MAX : 5 * NS_PER_SECOND),
        .interval = read_time(INTERVAL, 0),
        .warmup = read_time(WARMUP, 0),
        .timeout = read_time(TIMEOUT, 5 * NS_PER_SECOND),
        .batch = (size_t)read_count(BATCH, LINK_SEND_BATCH, LINK_SEND_BATCH),
        .topics = given[TOPICS] != NULL ? (unsigned)read_count(TOPICS, 1, PERF_MAX_TOPICS) : 0,
        .streams = (unsigned)read_count(STREAMS, 1, PERF_MAX_STREAMS),
    };
    if (settings.smallest > settings.largest)
        refuse(SIZE, "the smaller size comes first");
    if (settings.warmup >= settings.duration && (mode->roles & LINK_SENDS))
        refuse(WARMUP, "it leaves nothing to measure; give a longer --time");
    return settings;
}

static const struct mode *read_mode(int argc, char **argv)
{
    if (argc < 2)
        tool_usage_error("give a mode (send, recv, ping or pong) and an endpoint");
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        if (strcmp(argv[1], modes[i].name) != 0)
            continue;
        if (argc != 3)
            tool_usage_error("'%s' takes one endpoint, such as 'epgm://eth0;239.192.0.1:7500'",
                             argv[1]);
        return &modes[i];
    }
    tool_usage_error("there is no mode '%s': use send, recv, ping or pong", argv[1]);
}

static const char summary[] =
    "Measures throughput and delivery time, counting only messages that arrive intact.\n"
    "\n"
    "  recv   verifies what 'send' sends, and reports rate, losses and delivery times\n"
    "  send   sends test messages, and reports the cost of sending\n"
    "  pong   returns what 'ping' sends\n"
    "  ping   reports round-trip times\n"
    "\n"
    "Start recv or pong first. An endpoint udp://... measures plain UDP, for comparison.\n"
    "A sender keeps to its endpoint's rate, which is 10Mbit unless you set it.\n"
    "Flat out, delivery time includes the wait to be sent: use --interval to measure latency.";

static const char examples[] =
    "  pgmperf recv 'epgm://eth0;239.192.0.1:7500'\n"
    "  pgmperf send 'epgm://eth0;239.192.0.1:7500?rate=900Mbit' --size 1400 --time 10s\n"
    "  pgmperf send 'epgm://eth0;239.192.0.1:7500?rate=1Gbit&bundle=on' -s 12-50 -i 10us\n"
    "  pgmperf pong 'epgm://eth0;239.192.0.1:7500?rate=1Gbit&busy-poll=on'\n"
    "  pgmperf ping 'epgm://eth0;239.192.0.1:7500?rate=1Gbit&busy-poll=on' --histogram\n";

int perf_main(const char *name, link_opener *open_link, int argc, char **argv)
{
    tool_init(
        &(struct tool_info){ name, "send|recv|ping|pong ENDPOINT", summary, examples, entries },
        &argc, &argv);
    const struct mode *mode = read_mode(argc, argv);
    struct settings settings = read_settings(mode);
    tool_catch_signals();
    message_init();
    /* The kernel's usual 50 us of slack would count as delivery time. */
    (void)prctl(PR_SET_TIMERSLACK, 1UL);

    const unsigned link_count = mode->bit == SEND ? settings.streams : 1;
    g_autofree struct link **links = g_new(struct link *, link_count);
    for (unsigned i = 0; i < link_count; i++) {
        links[i] = open_link(argv[2], mode->roles);
        if (settings.topics > 0 && links[i]->use_topics == NULL)
            refuse(TOPICS, "only pgmcast has topics");
        if (settings.topics > 0)
            links[i]->use_topics(links[i], settings.topics);
    }
    if (given[SAMPLES] != NULL && (settings.samples = fopen(given[SAMPLES], "we")) == NULL)
        tool_fail("cannot write %s: %s", given[SAMPLES], g_strerror(errno));
    tool_drop_privileges();
    if (mode->bit & (RECV | PONG))
        tool_error("listening on %s", argv[2]);

    struct report report;
    report_begin(&report, mode->name, json, histograms);
    int status = mode->run(&settings, links, &report);
    if (link_count == 1 && links[0]->describe != NULL)
        links[0]->describe(links[0], &report);
    report_end(&report);
    status = tool_finish(status);
    for (unsigned i = 0; i < link_count && links[i]->close != NULL; i++)
        links[i]->close(links[i]);
    if (settings.samples != NULL && (ferror(settings.samples) || fclose(settings.samples) != 0))
        tool_fail("cannot write %s: %s", given[SAMPLES], g_strerror(errno));
    return status;
}
