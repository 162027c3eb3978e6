/* What the programs of sources and receivers have in common. */
#include "engine/control.h"
#include "judge/witness.h"
#include "world/sealing.h"

/* The ledger follows the packets of live streams, and would blame the library for anything else. */
static const char *why_it_cannot_be_checked(const node *self, const pgm_config *config)
{
    run *owner = self->run;
    owner->serves_replays |= self->is_source && *config->journal && config->catch_up_receivers > 0;
    owner->asks_for_replays |= !self->is_source && config->catches_up;
    if (!self->is_source && config->topics)
        return "pgmsim's messages have no topics, so leave out `topics`";
    if (owner->serves_replays && owner->asks_for_replays)
        return "pgmsim cannot check what is replayed from a journal, so leave out `journal`, or "
               "the receivers' `join` and `cursor`";
    return NULL;
}

static bool refuse(node *self, const char *cause)
{
    self->run->was_refused = !sim_failure(self->run->world);
    sim_fail(self->run->world, "%s cannot open its socket: %s", self->name, cause);
    return false;
}

bool node_open(node *self, pgm_config *config)
{
    const scenario *plan = self->run->plan;
    const enum api api = self->plan->api;
    const int role = self->is_source ? PGM_SENDER : PGM_RECEIVER;
    const bool blocks = api == API_BLOCKING || api == API_CLASSIC_BLOCKING;
    const bool is_sealed = plan->is_sealed || plan->has_intruder;
    char *options =
        g_strconcat(is_sealed ? sim_key_option() : "", is_sealed ? "&" : "", self->plan->options,
                    *self->plan->options ? "&" : "", blocks ? "nonblock=off" : "nonblock=on", NULL);
    char *endpoint =
        g_strdup_printf("%s://%s:%d?%s", plan->is_raw ? "pgm" : "epgm",
                        plan->is_ipv6 ? "[" SIM_GROUP6 "]" : SIM_GROUP, SIM_PORT, options);
    if (api < API_CLASSIC)
        self->sock = sim_open(self->host, endpoint, role);
    else if (!plan->is_raw)
        self->sock =
            sim_open_classic(self->host, options, role, plan->is_ipv6 ? AF_INET6 : AF_INET, 0);
    g_free(endpoint);
    g_free(options);
    if (!self->sock) {
        const char *cause = sim_open_error(self->run->world);
        return refuse(self, cause ? cause : "--raw does not go with classic sockets");
    }
    pgm_sock_enter(self->sock);
    *config = *pgm_sock_config(self->sock);
    pgm_sock_leave(self->sock);
    const char *obstacle = why_it_cannot_be_checked(self, config);
    if (obstacle)
        return refuse(self, obstacle);
    self->has_service_thread = config->service_thread;
    self->is_killed = false;
    witness_opened(self, config);
    return true;
}

void node_take_statistics(node *self)
{
    pgm_get_stats(self->sock, &self->stats, sizeof self->stats);
    if (!self->is_source) {
        pgm_get_source_totals(self->sock, &self->totals, sizeof self->totals);
        return;
    }
    const size_t size = sizeof(struct pgm_receiver_stats);
    const size_t count = pgm_get_receivers(self->sock, NULL, 0, size);
    g_array_set_size(self->receivers, (guint)count);
    pgm_get_receivers(self->sock, (void *)self->receivers->data, count, size);
    self->peak_window_bytes = MAX(self->peak_window_bytes, self->stats.window_bytes);
}

void node_close(node *self, bool flush)
{
    node_take_statistics(self);
    pgm_close(self->sock, flush);
    witness_closed(self);
    self->sock = NULL;
}

void node_record_event(node *self, struct pgm_event event)
{
    enum { MAX_KEPT = 1000 };
    event.time_us = sim_now(self->run->world) - SIM_START;
    if (self->run->plan->is_traced) {
        char text[256];
        g_printerr("%.6f %s: %s\n", (double)event.time_us / 1e6, self->name,
                   pgm_event_describe(&event, text, sizeof text));
    }
    if (!self->events)
        self->events = g_array_new(false, false, sizeof event);
    if (self->events->len < MAX_KEPT)
        g_array_append_val(self->events, event);
}
