/* A source's program. It takes turns with the ways to send, and waits as real programs do. */
#include "judge/witness.h"

#include <math.h>

enum { MAX_BATCH = 32, SMALLEST_MSS = 200 };
enum call { CALL_SEND, CALL_SENDV, CALL_RESERVE, CALL_BATCH, CALL_COUNT };

#define CLASSIC_DESCRIPTORS (SIM_FD(RECEIVE) | SIM_FD(REPAIR) | SIM_FD(PENDING))

static bool is_classic(const node *self)
{
    return self->plan->api >= API_CLASSIC;
}

/* Sizes spread evenly over the orders of magnitude, and both ends do occur. */
static size_t pick_size(node *self)
{
    const range size = self->plan->size;
    const double low = log((double)size.least + 1);
    const double high = log((double)size.most + 1);
    const double fraction = (double)(sim_random(&self->random) % 1040) / 1000 - 0.02;
    const uint64_t picked = (uint64_t)MAX(exp(low + fraction * (high - low)) - 0.5, 0);
    return CLAMP(picked, size.least, size.most);
}

static uint64_t pick_interval(node *self)
{
    const range interval = self->plan->interval;
    return interval.least + sim_random(&self->random) % (interval.most - interval.least + 1);
}

/* A receive call is what drives a source that has no service thread. True after an event. */
static bool read_news(node *self)
{
    struct pgm_msgv_t vector;
    struct pgm_event event;
    size_t length = 0;
    const int status = pgm_recvmsgv(self->sock, &vector, 1, MSG_DONTWAIT, &length, NULL);
    if (status == PGM_IO_STATUS_EVENT && pgm_last_event(self->sock, &event)) {
        node_record_event(self, event);
        return true;
    }
    if (status == PGM_IO_STATUS_NORMAL || status == PGM_IO_STATUS_RESET ||
        status == PGM_IO_STATUS_ERROR)
        sim_fail(self->run->world, "%s: a receive call gives status %d: %s", self->name, status,
                 pgm_last_error());
    return false;
}

static bool poll_once(node *self, unsigned more, uint64_t deadline)
{
    sim_world *world = self->run->world;
    const unsigned descriptors = is_classic(self) ? CLASSIC_DESCRIPTORS : SIM_FD(ANY);
    if (self->is_killed ||
        !sim_poll(world, self->sock, descriptors | more | SIM_FD(STOP), deadline))
        return false;
    if (sim_ready(world, self->sock, descriptors))
        read_news(self);
    return !self->is_killed;
}

/* A sleeping program has to wake to see that it was killed. */
static uint64_t longest_nap(const node *self)
{
    const GArray *faults = self->run->plan->faults;
    const uint64_t now = sim_now(self->run->world) - SIM_START;
    uint64_t nap = PGM_NEVER;
    for (guint i = 0; i < faults->len; i++) {
        const fault *staged = &g_array_index(faults, fault, i);
        if (staged->action >= ACTION_KILL && staged->time >= now)
            nap = MIN(nap, staged->time - now + 1);
    }
    return nap;
}

static bool idle_until(node *self, uint64_t time)
{
    sim_world *world = self->run->world;
    const bool sleeps = self->plan->api == API_BLOCKING && self->has_service_thread;
    run_stay_active(self->run, time);
    while (sim_now(world) < time && !self->is_killed)
        if (!(sleeps ? sim_sleep(world, MIN(time - sim_now(world), longest_nap(self)))
                     : poll_once(self, 0, time)))
            return false;
    return !self->is_killed;
}

/* Returns false if the send is not to be tried again. */
static bool wait_out(node *self, int status)
{
    sim_world *world = self->run->world;
    const enum api api = self->plan->api;
    if (status == PGM_IO_STATUS_EOF)
        return false;
    if (status == PGM_IO_STATUS_ERROR || api == API_BLOCKING || api == API_CLASSIC_BLOCKING) {
        self->run->was_refused = status == PGM_IO_STATUS_ERROR && !sim_failure(world);
        sim_fail(world, "%s cannot send (status %d): %s", self->name, status, pgm_last_error());
        return false;
    }
    if (api == API_POLL)
        return poll_once(self, 0, PGM_NEVER);
    if (status != PGM_IO_STATUS_RATE_LIMITED)
        return poll_once(self, status == PGM_IO_STATUS_CONGESTION ? SIM_FD(ACK) : SIM_FD(SEND),
                         PGM_NEVER);
    struct timeval remain = { 0 };
    socklen_t length = sizeof remain;
    pgm_getsockopt(self->sock, IPPROTO_PGM, PGM_RATE_REMAIN, &remain, &length);
    return poll_once(
        self, 0, sim_now(world) + (uint64_t)remain.tv_sec * SIM_SECOND + (uint64_t)remain.tv_usec);
}

static int send_one(node *self, enum call call, const struct pgm_iovec *message)
{
    const size_t length = message->iov_len;
    size_t written = length;
    int status = PGM_IO_STATUS_NORMAL;
    if (call == CALL_RESERVE && length > 0 && length < SMALLEST_MSS) {
        void *room = NULL;
        status = pgm_send_reserve(self->sock, length + 1, &room);
        if (status != PGM_IO_STATUS_NORMAL)
            return status;
        memcpy(room, message->iov_base, length);
        return pgm_send_commit(self->sock, length);
    }
    if (call == CALL_SENDV && length > 2) {
        const struct pgm_iovec parts[] = {
            { message->iov_base, length / 3 },
            { (char *)message->iov_base + length / 3, length - length / 3 },
        };
        status = pgm_sendv(self->sock, parts, 2, true, &written);
    } else {
        status = pgm_send(self->sock, message->iov_base, length, &written);
    }
    if (status == PGM_IO_STATUS_NORMAL && written != length)
        sim_fail(self->run->world, "%s: a send of %zu bytes says %zu", self->name, length, written);
    return status;
}

static bool send_all(node *self, enum call call, const struct pgm_iovec *messages, size_t count)
{
    while (count > 0) {
        size_t sent = 0;
        const int status = call == CALL_BATCH ? pgm_send_batch(self->sock, messages, count, &sent)
                                              : send_one(self, call, messages);
        if (call != CALL_BATCH)
            sent = status == PGM_IO_STATUS_NORMAL;
        for (; sent > 0; sent--, count--, messages++) {
            self->messages++;
            self->bytes += messages->iov_len;
            self->last_time = sim_now(self->run->world);
        }
        if (status != PGM_IO_STATUS_NORMAL && !wait_out(self, status))
            return false;
    }
    return true;
}

static bool send_stream(node *self)
{
    const bool is_paced = self->plan->interval.most > 0;
    uint64_t due = sim_now(self->run->world) + self->plan->idle;
    const uint64_t until = self->plan->until ? SIM_START + self->plan->until : PGM_NEVER;
    for (uint64_t left = self->plan->until ? MAX_MESSAGES : self->plan->messages;
         left > 0 && MAX(due, sim_now(self->run->world)) < until;) {
        const enum call call =
            (enum call)(sim_random(&self->random) % (is_classic(self) ? CALL_RESERVE : CALL_COUNT));
        const uint64_t batch = 1 + sim_random(&self->random) % MAX_BATCH;
        const size_t count = call == CALL_BATCH && !is_paced ? MIN(batch, left) : 1;
        struct pgm_iovec messages[MAX_BATCH];
        if (!idle_until(self, due))
            return false;
        for (size_t i = 0; i < count; i++) {
            messages[i].iov_len = pick_size(self);
            messages[i].iov_base =
                (void *)ledger_offer(self->stream, messages[i].iov_len, is_paced ? due : 0);
        }
        if (!send_all(self, call, messages, count))
            return false;
        left -= count;
        due += pick_interval(self);
    }
    return true;
}

static void finish(node *self)
{
    sim_world *world = self->run->world;
    const uint64_t began = sim_now(world);
    node_take_statistics(self);
    witness_finishing(self);
    self->has_finished_well = pgm_finish(self->sock);
    self->finish_time = sim_now(world) - began;
    if (self->has_finished_well && !self->is_killed &&
        self->stream->messages_sent != self->stream->messages->len)
        sim_fail(world, "%s finished well, but only %u of its %u messages left", self->name,
                 self->stream->messages_sent, self->stream->messages->len);
}

static bool live_once(node *self)
{
    run *owner = self->run;
    pgm_config config;
    if (!node_open(self, &config))
        return false;
    self->stream = ledger_stream_new(owner->world, owner->streams->len, sim_tsi(self->sock));
    g_ptr_array_add(owner->streams, self->stream);
    g_hash_table_insert(owner->stream_by_tsi, &self->stream->tsi, self->stream);
    witness_stream(self);
    if (!self->first_time)
        self->first_time = sim_now(owner->world);
    const bool has_sent_all = send_stream(self);
    if (!self->restart_at)
        meter_stop(owner->meter);
    if (has_sent_all && idle_until(self, sim_now(owner->world) + self->plan->hold))
        finish(self);
    while (read_news(self)) {
    }
    node_close(self, !self->is_killed);
    return true;
}

static void program(void *data)
{
    node *self = data;
    sim_world *world = self->run->world;
    while (live_once(self) && self->restart_at) {
        const uint64_t pause = self->restart_at - MIN(self->restart_at, sim_now(world));
        self->restart_at = 0;
        if (!sim_sleep(world, pause))
            break;
    }
    self->is_done = true;
    if (++self->run->sources_done == self->run->plan->sources)
        run_end_tcp(self->run);
}

void source_start(node *self)
{
    self->is_done = false;
    sim_spawn(self->host, program, self);
}
