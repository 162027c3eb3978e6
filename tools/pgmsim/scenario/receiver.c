/* A receiver's program. It hands all that it reads to the ledger. */
#include "judge/witness.h"
#include "wire/checksum.h"

enum { MAX_BATCH = 64, MAX_VECTORS = 8, HELD_BYTES = 256, LARGEST_VECTOR = 16 * 65535 };

static unsigned descriptors_of(const node *self)
{
    return self->plan->api == API_CLASSIC ? SIM_FD(RECEIVE) | SIM_FD(PENDING) : SIM_FD(ANY);
}

static ledger_stream *stream_of(node *self, const pgm_tsi_t *tsi)
{
    ledger_stream *stream = run_find_stream(self->run, tsi);
    if (!stream)
        sim_fail(self->run->world, "%s hears of a source that does not exist", self->name);
    return stream;
}

static void take_message(node *self, const pgm_tsi_t *tsi, uint32_t sqn, int64_t index,
                         const struct pgm_iovec *parts, size_t count)
{
    const uint64_t now = sim_now(self->run->world);
    ledger_stream *stream = stream_of(self, tsi);
    const ledger_message *message =
        stream ? ledger_delivered(self->book, stream, sqn, index, parts, count) : NULL;
    if (!message)
        return;
    witness_delivered(self, stream, message);
    if (self->messages++ == 0)
        self->first_time = message->due;
    else if (pgm_tsi_equal(tsi, &self->held.tsi) && (int32_t)(sqn - self->held.sqn) < 0)
        self->overtakes++;
    self->bytes += message->length;
    self->last_time = now;
    self->longest_delay = MAX(self->longest_delay, now - message->due);
    self->busy_until = MAX(self->busy_until, now) + self->plan->read_time;
    self->held = (struct pgm_message){ .data = parts[0].iov_base,
                                       .length = MIN(parts[0].iov_len, HELD_BYTES),
                                       .tsi = *tsi,
                                       .sqn = sqn };
    self->held_sum = self->held.length ? pgm_checksum(self->held.data, self->held.length) : 0;
    run_count_delivery(self->run, now - message->due);
}

static void take_event(node *self)
{
    struct pgm_event event = { 0 };
    if (!pgm_last_event(self->sock, &event))
        sim_fail(self->run->world, "%s: a RESET or EVENT status with no event", self->name);
    node_record_event(self, event);
    if (event.type > PGM_EVENT_SOURCE_GONE)
        return;
    ledger_stream *stream = stream_of(self, &event.tsi);
    if (stream)
        self->messages_lost += ledger_event(self->book, stream, &event);
    if (stream && event.type == PGM_EVENT_LOSS) {
        witness_loss(self, stream, &event);
        self->loss_reports++;
        self->loss_causes |= event.causes;
    }
}

static int read_batch(node *self, size_t capacity, int flags)
{
    struct pgm_message messages[MAX_BATCH];
    size_t count = 0;
    const int status = pgm_recv_batch(self->sock, messages, capacity, flags, &count);
    if (status == PGM_IO_STATUS_NORMAL && (count == 0 || count > capacity))
        sim_fail(self->run->world, "%s: NORMAL with %zu messages", self->name, count);
    for (size_t i = 0; status == PGM_IO_STATUS_NORMAL && i < count; i++) {
        const struct pgm_iovec whole = { (void *)messages[i].data, messages[i].length };
        take_message(self, &messages[i].tsi, messages[i].sqn, messages[i].index, &whole, 1);
    }
    return status;
}

static int read_vectors(node *self, size_t capacity, int flags)
{
    struct pgm_msgv_t vectors[MAX_VECTORS] = { 0 };
    size_t bytes = 0;
    const uint64_t bytes_before = self->bytes;
    const int status = pgm_recvmsgv(self->sock, vectors, capacity, flags, &bytes, NULL);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    for (size_t i = 0; i < capacity && vectors[i].msgv_len > 0; i++) {
        struct pgm_sk_buff_t *const *buffers = vectors[i].msgv_skb;
        struct pgm_iovec parts[PGM_MAX_FRAGMENTS];
        for (size_t part = 0; part < vectors[i].msgv_len; part++)
            parts[part] = (struct pgm_iovec){ buffers[part]->data, buffers[part]->len };
        take_message(self, &buffers[0]->tsi, buffers[0]->sequence, -1, parts, vectors[i].msgv_len);
    }
    if (self->bytes - bytes_before != bytes)
        sim_fail(self->run->world, "%s: pgm_recvmsgv() miscounts its bytes", self->name);
    return status;
}

static bool fits_vectors(const scenario *plan)
{
    for (uint64_t i = 0; i < plan->sources; i++)
        if (plan->nodes[i].size.most > LARGEST_VECTOR)
            return false;
    return true;
}

static void skip_if_behind(node *self)
{
    struct pgm_lag lag;
    if (self->plan->skip_at && pgm_get_lag(self->sock, NULL, &lag, sizeof lag) &&
        lag.time_us >= self->plan->skip_at && pgm_skip_backlog(self->sock, NULL))
        witness_skip(self);
}

static int read_once(node *self, int flags)
{
    const bool uses_vectors = self->plan->api >= API_CLASSIC && fits_vectors(self->run->plan);
    const size_t most = self->plan->read_time ? 2 : uses_vectors ? MAX_VECTORS : MAX_BATCH;
    const size_t capacity = 1 + sim_random(&self->random) % most;
    if (self->held.length && pgm_checksum(self->held.data, self->held.length) != self->held_sum)
        sim_fail(self->run->world, "%s: packet %u changed before the next receive call", self->name,
                 self->held.sqn);
    self->held.length = 0;
    const int status = (uses_vectors ? read_vectors : read_batch)(self, capacity, flags);
    if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
        take_event(self);
    if (status == PGM_IO_STATUS_ERROR)
        sim_fail(self->run->world, "%s cannot receive: %s", self->name, pgm_last_error());
    if (status == PGM_IO_STATUS_NORMAL || status == PGM_IO_STATUS_RESET)
        run_stay_active(self->run, MAX(self->busy_until, sim_now(self->run->world)));
    return status;
}

static bool is_progress(int status)
{
    return status == PGM_IO_STATUS_NORMAL || status == PGM_IO_STATUS_RESET ||
           status == PGM_IO_STATUS_EVENT;
}

/* The next packet would hide a descriptor that wrongly says "nothing", so now and then ask anyway.
 */
static void audit(void *data)
{
    node *self = data;
    sim_world *world = self->run->world;
    if (!self->sock || MAX(self->busy_until, self->host->frozen_until) > sim_now(world) ||
        sim_ready(world, self->sock, descriptors_of(self)))
        return;
    const int status = read_once(self, MSG_DONTWAIT);
    if (is_progress(status))
        sim_fail(world, "%s: no descriptor was readable, yet a receive call gave status %d",
                 self->name, status);
}

static bool on_ready(void *data)
{
    node *self = data;
    skip_if_behind(self);
    const int status = read_once(self, MSG_DONTWAIT);
    if (status == PGM_IO_STATUS_EOF) {
        receiver_stop(self);
        return true;
    }
    if (self->busy_until > sim_now(self->run->world))
        sim_pause_watch(self->watch, self->busy_until);
    if (sim_random(&self->random) % (4 + self->audits) == 0) {
        const uint64_t delay = self->audits++ % 2 ? sim_random(&self->random) % (5 * SIM_MS) : 0;
        sim_after(self->run->world, delay, audit, self);
    }
    return is_progress(status);
}

static bool open_socket(node *self)
{
    pgm_config config;
    if (!node_open(self, &config))
        return false;
    self->book = ledger_book_new(self->run->world, self->name, &config);
    return true;
}

static void close_socket(node *self)
{
    node_close(self, false);
    ledger_book_free(self->book);
    self->book = NULL;
    self->watch = NULL;
    self->held.length = 0;
}

static void read_blocking(void *data)
{
    node *self = data;
    sim_world *world = self->run->world;
    while (self->sock) /* its predecessor is still closing */
        if (!sim_sleep(world, SIM_MS))
            return;
    if (!open_socket(self))
        return;
    while (read_once(self, 0) != PGM_IO_STATUS_EOF && !sim_failure(world)) {
        sim_note_progress(world, self->sock);
        while (self->busy_until > sim_now(world) && !self->is_killed &&
               sim_sleep(world, self->busy_until - sim_now(world))) {
        }
        skip_if_behind(self);
    }
    close_socket(self);
}

void receiver_start(node *self)
{
    const uint64_t only = self->run->plan->only_receiver;
    if (only && self != &self->run->receivers[only - 1])
        return;
    if (self->plan->api == API_BLOCKING || self->plan->api == API_CLASSIC_BLOCKING)
        sim_spawn(self->host, read_blocking, self);
    else if (!self->sock && open_socket(self))
        self->watch =
            sim_add_watch(self->run->world, self->sock, descriptors_of(self), on_ready, self);
}

/* A blocking reader stops by itself, once its call is interrupted. */
void receiver_stop(node *self)
{
    if (self->watch)
        close_socket(self);
}
