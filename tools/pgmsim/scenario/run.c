#include "scenario/run.h"

#include "judge/witness.h"
#include "stats/describe.h"
#include "world/sealing.h"

#include <math.h>

/* How often to look whether the run is over. */
#define STEP (50 * SIM_MS)

/* Round trips through full queues that a receiver may wait in vain, beside the patience. */
enum { TRIES = 32 };

static uint64_t node_count(const run *self)
{
    return self->plan->sources + self->plan->receivers;
}

static guint hash_tsi(gconstpointer tsi)
{
    uint64_t state = 0;
    memcpy(&state, tsi, sizeof(pgm_tsi_t));
    return (guint)sim_random(&state);
}

static gboolean is_same_tsi(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(pgm_tsi_t)) == 0;
}

ledger_stream *run_find_stream(run *self, const pgm_tsi_t *tsi)
{
    return g_hash_table_lookup(self->stream_by_tsi, tsi);
}

void run_stay_active(run *self, uint64_t until)
{
    self->active_until = MAX(self->active_until, until);
}

static traffic *traffic_of(run *self, const pgm_packet *packet)
{
    switch (packet->type) {
    case PGM_ODATA:
        return packet->flags & PGM_OPT_PARITY ? &self->parity : &self->data;
    case PGM_RDATA:
        return packet->flags & PGM_OPT_PARITY ? &self->parity : &self->repairs;
    case PGM_NAK:
        return &self->naks;
    case PGM_NCF:
        return &self->ncfs;
    case PGM_SPM:
        return &self->spms;
    default:
        return &self->feedback;
    }
}

static void count_sent(run *self, const sim_packet *packet)
{
    traffic *kind = traffic_of(self, &packet->pgm);
    if (kind->packets++ == 0)
        kind->first_time = packet->time;
    kind->last_time = packet->time;
    kind->bytes += packet->length + (self->plan->is_ipv6 ? 40 : 20) + (self->plan->is_raw ? 0 : 8);
    if (kind == &self->naks)
        self->requests += 1U + (packet->pgm.has & PGM_HAS_NAK_LIST ? packet->pgm.list_length : 0U);
    if (kind == &self->data)
        run_stay_active(self, packet->time);
}

static bool observe(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    run *self = data;
    if (!packet->is_valid || host->number > node_count(self))
        return true;
    const node *here = &self->sources[host->number - 1];
    ledger_stream *stream = run_find_stream(self, &packet->pgm.tsi);
    self->packets_read += stage == SIM_READ;
    if (stage == SIM_SENT)
        count_sent(self, packet);
    if (!stream)
        return true;
    if (stage == SIM_SENT && here->is_source)
        ledger_sent(stream, &packet->pgm);
    if (stage == SIM_ARRIVED && !here->is_source)
        ledger_arrived(stream, &packet->pgm);
    if (stage == SIM_READ && here->book)
        ledger_heard(here->book, stream, &packet->pgm);
    if (stage == SIM_READ && here->book && packet->pgm.type == PGM_RDATA &&
        ledger_count_repair(here->book, stream))
        run_stay_active(self, sim_now(self->world));
    return true;
}

static void start_node(void *data)
{
    node *target = data;
    (target->is_source ? source_start : receiver_start)(target);
}

static void add_node(run *self, unsigned index, uint64_t random)
{
    const node_plan *plan = &self->plan->nodes[index];
    const unsigned sources = (unsigned)self->plan->sources;
    sim_host *host = sim_add_host(self->world);
    node *added = &self->sources[index];
    *added = (node){
        .run = self, .plan = plan, .is_source = index < sources, .host = host, .random = random
    };
    g_snprintf(added->name, sizeof added->name, "%c%u", added->is_source ? 's' : 'r',
               1 + (added->is_source ? index : index - sources));
    if (added->is_source)
        added->receivers = g_array_new(false, false, sizeof(struct pgm_receiver_stats));
    node_wire(added);
    host->no_buffer = plan->no_buffer;
    host->early_wake = MIN(plan->early_wake, 0.99);
    if (plan->card)
        host->card_rate = plan->card;
    if (plan->buffer)
        host->max_receive_buffer = (uint32_t)MIN(plan->buffer, UINT32_MAX);
    self->quiet_after = MAX(self->quiet_after, SIM_START + plan->start);
    sim_after(self->world, plan->start, start_node, added);
}

run *run_new(const scenario *plan)
{
    run *self = g_new0(run, 1);
    uint64_t random = ~plan->seed;
    self->plan = plan;
    self->world = sim_new(plan->seed);
    self->sources = g_new(node, node_count(self));
    self->receivers = self->sources + plan->sources;
    self->streams = g_ptr_array_new_with_free_func(ledger_stream_free);
    self->stream_by_tsi = g_hash_table_new(hash_tsi, is_same_tsi);
    self->injections = g_ptr_array_new_with_free_func(g_free);
    if (plan->is_traced)
        sim_trace(self->world);
    sim_add_filter(self->world, observe, self);
    if (plan->is_judged)
        self->witness = witness_new(self);
    for (unsigned i = 0; i < node_count(self); i++)
        add_node(self, i, sim_random(&random));
    if (plan->has_intruder) {
        sim_audit_sealing(self->world);
        sim_add_intruder(self->world, sim_random(&random));
    }
    run_schedule_faults(self);
    run_schedule_changes(self);
    self->meter = meter_new(self);
    run_stay_active(self, self->quiet_after);
    return self;
}

typedef bool ledger_test(ledger_book *book, ledger_stream *stream, uint32_t *sqn);

/* Names the first packet for which a living receiver passes the test, for g_free(); else NULL. */
static char *find_packet(run *self, ledger_test *test)
{
    for (uint64_t i = 0; i < self->plan->receivers; i++) {
        const node *receiver = &self->receivers[i];
        for (unsigned n = 0; receiver->book && !receiver->is_killed && n < self->streams->len;
             n++) {
            uint32_t sqn = 0;
            if (test(receiver->book, self->streams->pdata[n], &sqn))
                return g_strdup_printf("%s, packet %u of stream %u", receiver->name, sqn, n + 1);
        }
    }
    return NULL;
}

static bool was_not_delivered(ledger_book *book, ledger_stream *stream, uint32_t *sqn)
{
    return ledger_is_incomplete(book, stream, sqn) || ledger_went_unheard(book, stream, sqn);
}

/* What the run still waits for, to g_free(); else NULL. */
static char *find_open_work(run *self)
{
    if (sim_now(self->world) <= self->quiet_after)
        return g_strdup("a start or a fault");
    for (uint64_t i = 0; i < self->plan->sources; i++)
        if (!self->sources[i].is_done)
            return g_strdup_printf("%s, after %" G_GUINT64_FORMAT " messages",
                                   self->sources[i].name, self->sources[i].messages);
    return find_packet(self, ledger_is_owed);
}

/* Long enough for a packet to leave every queue and cross the slowest link. */
static uint64_t drain_time(const run *self)
{
    uint64_t longest = 0;
    for (uint64_t i = 0; i < node_count(self); i++) {
        const node_plan *plan = &self->sources[i].wiring;
        const uint64_t rate = MAX(plan->bandwidth, plan->bottleneck);
        const uint64_t queued = rate ? MIN(plan->queue, UINT32_MAX) * SIM_SECOND / rate : 0;
        longest = MAX(longest, plan->delay + plan->jitter + queued);
    }
    return STEP + 2 * longest;
}

const node *run_find_node(const run *self, const char *address)
{
    pgm_addr parsed;
    if (!pgm_addr_parse(address, &parsed))
        return NULL;
    const unsigned number = sim_host_number(&parsed);
    return number > 0 && number <= node_count(self) ? &self->sources[number - 1] : NULL;
}

/* Under flow control a source says who got everything, and must be right. */
static void check_confirmations(run *self, const node *source)
{
    for (unsigned i = 0; i < source->receivers->len; i++) {
        const struct pgm_receiver_stats *seen =
            &g_array_index(source->receivers, struct pgm_receiver_stats, i);
        const node *receiver = run_find_node(self, seen->address);
        if ((seen->flags & (PGM_RECEIVER_DONE | PGM_RECEIVER_INCOMPLETE)) == PGM_RECEIVER_DONE &&
            receiver && receiver->book &&
            receiver->book->opened == SIM_START + receiver->plan->start &&
            !ledger_has_all(receiver->book, source->stream))
            sim_fail(self->world, "%s believes that %s got everything", source->name,
                     receiver->name);
    }
}

const char *run_to_end(run *self)
{
    sim_world *world = self->world;
    uint64_t drain = drain_time(self);
    for (bool was_idle = false; !sim_failure(world);) {
        if (self->plan->changes->len > 0)
            drain = MAX(drain, drain_time(self));
        sim_run_for(world, was_idle ? drain : STEP);
        char *work = find_open_work(self);
        if (!work && was_idle)
            break;
        was_idle = !work;
        if (work && sim_now(world) >
                        self->active_until + drain + TRIES * (drain - STEP) + self->plan->patience)
            sim_fail(world, "%s: stalled, with no progress since %.6f s", work,
                     (double)(self->active_until - SIM_START) / 1e6);
        g_free(work);
    }
    char *missing = self->plan->expects_all ? find_packet(self, was_not_delivered) : NULL;
    if (missing)
        sim_fail(world, "%s: not delivered", missing);
    g_free(missing);
    for (uint64_t i = 0; i < node_count(self); i++)
        if (self->sources[i].sock)
            node_take_statistics(&self->sources[i]);
    for (uint64_t i = 0; i < self->plan->sources; i++)
        check_confirmations(self, &self->sources[i]);
    return sim_failure(world);
}

void run_free(run *self)
{
    meter_free(self->meter);
    self->meter = NULL;
    sim_free(self->world);
    if (self->witness)
        witness_free(self->witness);
    for (uint64_t i = 0; i < node_count(self); i++) {
        const node *each = &self->sources[i];
        if (each->book)
            ledger_book_free(each->book);
        if (each->events)
            g_array_unref(each->events);
        if (each->receivers)
            g_array_unref(each->receivers);
    }
    g_hash_table_unref(self->stream_by_tsi);
    g_ptr_array_unref(self->streams);
    g_ptr_array_unref(self->injections);
    g_free(self->sources);
    g_free(self);
}

void run_count_delivery(run *self, uint64_t delay)
{
    self->delays[(size_t)ceil(log2((double)MAX(delay, 1)) * DELAY_STEPS)]++;
}

uint64_t run_delivery_time(const run *self, double share)
{
    uint64_t total = 0;
    uint64_t longest = 0;
    for (uint64_t i = 0; i < self->plan->receivers; i++) {
        total += self->receivers[i].messages;
        longest = MAX(longest, self->receivers[i].longest_delay);
    }
    size_t bucket = 0;
    for (uint64_t seen = self->delays[0]; (double)seen < share * (double)total;)
        seen += self->delays[++bucket];
    return MIN((uint64_t)exp2((double)bucket / DELAY_STEPS), longest);
}

uint64_t run_shared_losses(const run *self)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < self->streams->len; i++)
        count += ledger_shared_losses(self->streams->pdata[i]);
    return count;
}

const char *run_cause_name(uint32_t bit)
{
    const pgm_cause_words *cause = pgm_loss_causes;
    while (cause->bit != 0 && cause->bit != bit)
        cause++;
    return cause->bit != 0 ? cause->name : "unknown";
}

double run_goodput(const node *receiver)
{
    const uint64_t time = receiver->last_time - receiver->first_time;
    return time ? (double)receiver->bytes * 1e6 / (double)time : 0;
}
