/* Messages over pgmcast, through <pgm/ext.h> as any program would. */
#include "link.h"
#include "tool.h"
#include "tool_endpoint.h"

#include <pgm/ext.h>
#include <poll.h>
#include <string.h>

enum { LOSSES_SHOWN = 5, TOPIC_LENGTH = 8 };

struct socket_link {
    struct link link;
    struct socket_link *older;
    pgm_sock_t *sock;
    int roles;
    unsigned losses;
    char *topics; /* end to end, or NULL */
    unsigned topic_count;
    unsigned next_topic;
    uint64_t behind_since; /* in microseconds, or 0 */
    uint64_t time_behind;
};

static struct socket_link *newest;

static void interrupt_all(void *first)
{
    for (struct socket_link *self = first; self != NULL; self = self->older)
        pgm_interrupt(self->sock);
}

/* For an endpoint with nonblock=on. */
static void await_socket(const struct socket_link *self)
{
    (void)poll(&(struct pollfd){ pgm_fd(self->sock), POLLIN, 0 }, 1, LINK_WAIT_MS);
    (void)pgm_service(self->sock);
}

static bool is_refusal(int status)
{
    if (status == PGM_IO_STATUS_ERROR)
        tool_fail("cannot send: %s", pgm_last_error());
    return status != PGM_IO_STATUS_NORMAL && status != PGM_IO_STATUS_EOF;
}

static bool send_one(const struct socket_link *self, const struct iovec *message)
{
    int status;
    while (is_refusal(status = pgm_send(self->sock, message->iov_base, message->iov_len, NULL)))
        await_socket(self);
    return status == PGM_IO_STATUS_NORMAL;
}

static void use_topics(struct link *link, unsigned count)
{
    struct socket_link *self = (struct socket_link *)link;
    self->topics = g_malloc((size_t)count * TOPIC_LENGTH + 1);
    self->topic_count = count;
    for (unsigned i = 0; i < count; i++)
        g_snprintf(self->topics + (size_t)i * TOPIC_LENGTH, TOPIC_LENGTH + 1, "t%07u", i);
}

static size_t send_many(struct socket_link *self, const struct iovec *messages, size_t count)
{
    struct pgm_iovec batch[LINK_SEND_BATCH];
    struct pgm_send_info info = { 0 };
    if (self->topics != NULL) {
        info.topic = self->topics + (size_t)self->next_topic * TOPIC_LENGTH;
        info.topic_length = TOPIC_LENGTH;
        self->next_topic = self->next_topic + 1 < self->topic_count ? self->next_topic + 1 : 0;
    }
    for (size_t i = 0; i < count; i++)
        batch[i] = (struct pgm_iovec){ messages[i].iov_base, messages[i].iov_len };
    for (size_t done = 0;; await_socket(self)) {
        size_t sent = 0;
        const int status =
            pgm_send_messages(self->sock, batch + done, count - done, &info, sizeof info, &sent);
        done += sent;
        if (!is_refusal(status) || done == count)
            return done;
    }
}

static size_t send_messages(struct link *link, const struct iovec *messages, size_t count)
{
    struct socket_link *self = (struct socket_link *)link;
    return count == 1 && self->topics == NULL ? send_one(self, messages)
                                              : send_many(self, messages, count);
}

static void take_event(struct socket_link *self)
{
    struct pgm_event event;
    char text[512];
    if (!pgm_last_event(self->sock, &event))
        return;
    if (event.type == PGM_EVENT_LOSS && self->losses++ < LOSSES_SHOWN)
        tool_error("%s", pgm_event_describe(&event, text, sizeof text));
    if (event.type == PGM_EVENT_CATCHING_UP) {
        self->behind_since = event.time_us;
    } else if (event.type == PGM_EVENT_LIVE && self->behind_since) {
        self->time_behind += event.time_us - self->behind_since;
        self->behind_since = 0;
    }
    if (event.type == PGM_EVENT_SOURCE_ENDED || event.type == PGM_EVENT_SOURCE_ABORTED)
        self->link.sources_done++;
}

static size_t receive_messages(struct link *link, struct arrival *arrivals)
{
    struct socket_link *self = (struct socket_link *)link;
    struct pgm_message messages[LINK_RECEIVE_BATCH];
    size_t count = 0;
    const int status = pgm_recv_batch(self->sock, messages, LINK_RECEIVE_BATCH, 0, &count);
    if (status == PGM_IO_STATUS_ERROR || (status == PGM_IO_STATUS_EOF && !tool_stopping()))
        tool_fail("cannot receive: %s", pgm_last_error());
    if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
        take_event(self);
    if (status != PGM_IO_STATUS_NORMAL)
        return 0;
    for (size_t i = 0; i < count; i++) {
        arrivals[i] = (struct arrival){ messages[i].data, messages[i].length, 0 };
        memcpy(&arrivals[i].source, &messages[i].tsi, sizeof messages[i].tsi);
    }
    return count;
}

static void serve(struct link *link)
{
    (void)pgm_service(((struct socket_link *)link)->sock);
}

static void finish(struct link *link)
{
    (void)pgm_finish(((struct socket_link *)link)->sock);
}

/* People see the few counters that explain a poor result, and JSON has them all. */
static void add_counter(struct report *report, const char *key, uint64_t value)
{
    static const char *const labels[][2] = {
        { "repairs_sent", "Repairs sent" },     { "parity_sent", "Parity sent" },
        { "naks_received", "NAKs received" },   { "kernel_drops", "Kernel drops" },
        { "naks_sent", "NAKs sent" },           { "repairs_received", "Packets repaired" },
        { "packets_lost", "Packets given up" }, { "rebuilt_from_parity", "Packets rebuilt" },
    };
    const char *label = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(labels) && value > 0; i++)
        if (strcmp(key + strlen("pgm_"), labels[i][0]) == 0)
            label = labels[i][1];
    report_value(report, key, label, REPORT_COUNT, (double)value);
}

#define ADD_COUNTER(name, value) add_counter(report, name, value);
#define ADD_GAUGE(name, value)
#define ADD_FIELD(name, kind, help) ADD_##kind("pgm_" #name, stats.name)

static void describe_socket(pgm_sock_t *sock, struct report *report)
{
    struct pgm_socket_stats stats = { 0 };
    (void)pgm_get_stats(sock, &stats, sizeof stats);
    PGM_SOCKET_STATS(ADD_FIELD)
    if (stats.rate_limited_us > 0 && stats.rate_limit > 0)
        report_value(report, "pgm_rate_limit", "Held to a rate of", REPORT_BYTE_RATE,
                     (double)stats.rate_limit);
}

static void describe(struct link *link, struct report *report)
{
    struct socket_link *self = (struct socket_link *)link;
    struct pgm_source_stats stats = { 0 };
    describe_socket(self->sock, report);
    if (self->roles & LINK_RECEIVES) {
        (void)pgm_get_source_totals(self->sock, &stats, sizeof stats);
        PGM_SOURCE_STATS(ADD_FIELD)
    }
    if (self->time_behind > 0)
        report_value(report, "pgm_catch_up_seconds", "Caught up in", REPORT_SECONDS,
                     (double)self->time_behind / 1e6);
}

static void close_link(struct link *link)
{
    tool_on_stop(NULL, NULL);
    pgm_close(((struct socket_link *)link)->sock, false);
    g_free(((struct socket_link *)link)->topics);
    g_free(link);
}

struct link *link_open_pgm(const char *endpoint, int roles)
{
    const bool receives = (roles & LINK_RECEIVES) != 0;
    const int pgm_roles = (roles & LINK_SENDS ? PGM_SENDER : 0) | (receives ? PGM_RECEIVER : 0);
    pgm_config config;
    g_autoptr(GString) full = tool_endpoint_read(endpoint, pgm_roles, &config);
    if (receives)
        tool_endpoint_add(full, "events=on&timeout=%dms", LINK_WAIT_MS);
    struct socket_link *self = g_new(struct socket_link, 1);
    *self = (struct socket_link){
        .link = { send_messages, receive_messages, serve, finish, describe, close_link, use_topics,
                  .tracks_sources = true },
        .older = newest,
        .sock = tool_open(full->str, pgm_roles),
        .roles = roles,
    };
    newest = self;
    tool_on_stop(interrupt_all, self);
    return &self->link;
}
