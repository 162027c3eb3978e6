#include "relays.h"

#include "base/datagram.h"
#include "base/numbers.h"
#include "relay.h"

typedef struct watched {
    simulated_relay *owner;
    pgm_sock_t *sock;
} watched;

struct simulated_relay {
    relay_host host;
    sim_host *machine;
    char *from;
    char **to;
    relay *running;
    uint64_t alarm_at;
    GPtrArray *sockets; /* of `watched`, with NULL for each that is closed */
    GString *said;
};

static GPtrArray *relays;

static void set_alarm(simulated_relay *self);

static void on_alarm(void *data)
{
    simulated_relay *self = data;
    if (sim_now(self->machine->world) < self->alarm_at)
        return;
    self->alarm_at = PGM_NEVER;
    if (!self->running)
        return;
    relay_run(self->running);
    set_alarm(self);
}

static void set_alarm(simulated_relay *self)
{
    const uint64_t now = sim_now(self->machine->world);
    const uint64_t deadline = MAX(relay_deadline(self->running), now);
    if (deadline >= self->alarm_at)
        return;
    self->alarm_at = deadline;
    sim_after(self->machine->world, deadline - now, on_alarm, self);
}

static bool on_ready(void *data)
{
    const watched *socket = data;
    simulated_relay *self = socket->owner;
    const bool has_helped = relay_attend(self->running, socket->sock);
    set_alarm(self);
    return has_helped;
}

static pgm_sock_t *open_socket(relay_host *host, const pgm_endpoint *endpoint,
                               const pgm_config *config)
{
    simulated_relay *self = (simulated_relay *)host;
    pgm_sock_t *sock = sim_open_configured(self->machine, endpoint, config);
    if (!sock)
        return NULL;
    watched *socket = g_new(watched, 1);
    *socket = (watched){ self, sock };
    g_ptr_array_add(self->sockets, socket);
    (void)pgm_fd(sock);
    sim_add_watch(self->machine->world, sock, SIM_FD(ANY), on_ready, socket);
    return sock;
}

static void close_socket(relay_host *host, pgm_sock_t *sock)
{
    const GPtrArray *sockets = ((simulated_relay *)host)->sockets;
    for (guint i = 0; i < sockets->len; i++) {
        watched *socket = sockets->pdata[i];
        socket->sock = socket->sock == sock ? NULL : socket->sock;
    }
    pgm_close(sock, false);
}

static uint64_t read_clock(relay_host *host)
{
    return sim_now(((simulated_relay *)host)->machine->world);
}

static void note_line(relay_host *host, bool is_trouble, const char *line)
{
    simulated_relay *self = (simulated_relay *)host;
    g_string_append_printf(self->said, "%s\n", line);
    if (g_getenv("PGMSIM_TRACE"))
        print_error("relay on host %u%s: %s\n", self->machine->number,
                    is_trouble ? ", in trouble" : "", line);
}

void restart_relay(simulated_relay *self)
{
    g_autofree char *name = g_strdup_printf("host %u", self->machine->number);
    char *problem = NULL;
    relay_plan *plan = plan_new(self->from, (const char *const *)self->to, name, &problem);
    self->running = plan ? relay_new(&self->host, plan, &problem) : NULL;
    if (!self->running)
        fail_msg("%s", problem);
}

simulated_relay *start_relay(sim_host *host, const char *from, const char *to)
{
    simulated_relay *self = g_new(simulated_relay, 1);
    *self = (simulated_relay){ .host = { open_socket, close_socket, read_clock, note_line },
                               .machine = host,
                               .from = g_strdup(from),
                               .to = g_strsplit(to, " ", -1),
                               .alarm_at = PGM_NEVER,
                               .sockets = g_ptr_array_new_with_free_func(g_free),
                               .said = g_string_new(NULL) };
    relays = relays ? relays : g_ptr_array_new();
    g_ptr_array_add(relays, self);
    restart_relay(self);
    return self;
}

void kill_relay(simulated_relay *self)
{
    for (guint i = 0; i < self->sockets->len; i++) {
        const watched *socket = self->sockets->pdata[i];
        if (socket->sock)
            sim_crash(self->machine->world, socket->sock);
    }
    g_clear_pointer(&self->running, relay_free);
}

bool relay_said(const simulated_relay *self, const char *words)
{
    return strstr(self->said->str, words) != NULL;
}

#define ADD_FIELD(name, kind, help) sum.name += stats.name;

struct pgm_socket_stats relay_counters(const simulated_relay *self, unsigned *count)
{
    struct pgm_socket_stats sum = { 0 };
    *count = 0;
    for (guint i = 0; i < self->sockets->len; i++) {
        const watched *socket = self->sockets->pdata[i];
        struct pgm_socket_stats stats;
        if (!socket->sock || !pgm_get_stats(socket->sock, &stats, sizeof stats))
            continue;
        PGM_SOCKET_STATS(ADD_FIELD)
        ++*count;
    }
    return sum;
}

static void free_relay(void *data)
{
    simulated_relay *self = data;
    g_free(self->from);
    g_strfreev(self->to);
    g_ptr_array_unref(self->sockets);
    g_string_free(self->said, TRUE);
    g_free(self);
}

int end_relay_test(void **state)
{
    for (guint i = 0; relays && i < relays->len; i++)
        kill_relay(relays->pdata[i]);
    const int result = end_numbered_test(state);
    if (relays)
        g_ptr_array_set_free_func(relays, free_relay);
    g_clear_pointer(&relays, g_ptr_array_unref);
    return result;
}

sim_world *new_relay_world(uint64_t seed)
{
    assert_int_equal(end_relay_test(NULL), 0);
    return new_world(seed);
}
