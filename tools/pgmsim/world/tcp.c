/* A TCP flow's segments, which cross the same links as any packet and then come back as ACKs. */
#include "world/tcp.h"

#define FIRST_TIMEOUT SIM_SECOND
#define LEAST_TIMEOUT (200 * SIM_MS)

enum { SEGMENT_BYTES = 1500, PAYLOAD_BYTES = 1448 };

typedef struct segment {
    uint64_t number; /* of the transmission, so a lost one is simply replaced by the next */
    uint64_t sent_at;
    uint64_t due; /* at the switch, and then back at the sender */
    uint64_t acked_before;
    uint64_t last_ack_at;
    uint64_t last_acked_sent_at;
} segment;

typedef struct stage {
    GQueue segments;
    sim_alarm alarm;
} stage;

struct sim_tcp {
    sim_host *from;
    sim_host *to;
    void (*take)(tcp_control *control, const tcp_ack *ack);
    tcp_control control;
    stage to_switch;
    stage to_sender;
    sim_alarm pacer;
    sim_alarm timeout;
    double paced_until;
    bool is_stopped;

    uint64_t sent_end;
    uint64_t judged_end; /* all below are acknowledged or lost */
    uint64_t recovery_end;
    uint64_t acked;
    uint64_t round_ends; /* with a segment that left when so many were acknowledged */
    uint64_t last_ack_at;
    uint64_t last_acked_sent_at;
};

/* Moves the segment's time past the link, or frees it. */
static bool carry(sim_host *host, sim_link *link, segment *carried)
{
    if (sim_link_carry(host, link, 0, SEGMENT_BYTES, &carried->due))
        return true;
    g_free(carried);
    return false;
}

static void enter(stage *next, segment *moving)
{
    g_queue_push_tail(&next->segments, moving);
    if (next->segments.length == 1)
        sim_alarm_set(&next->alarm, moving->due);
}

static segment *take_due(stage *from)
{
    const segment *first = g_queue_peek_head(&from->segments);
    if (first && first->due <= from->alarm.world->now)
        return g_queue_pop_head(&from->segments);
    if (first)
        sim_alarm_set(&from->alarm, first->due);
    return NULL;
}

static void send_segments(void *data)
{
    sim_tcp *flow = data;
    const uint64_t now = flow->from->world->now;
    while (!flow->is_stopped &&
           (double)(flow->sent_end - flow->judged_end) + 1 <= flow->control.window) {
        if (flow->paced_until >= (double)now + 1) {
            sim_alarm_set(&flow->pacer, (uint64_t)flow->paced_until);
            return;
        }
        if (flow->control.pace > 0)
            flow->paced_until = MAX(flow->paced_until, (double)now) + 1 / flow->control.pace;
        segment *next = g_new(segment, 1);
        *next = (segment){ .number = flow->sent_end++,
                           .sent_at = now,
                           .due = now,
                           .acked_before = flow->acked,
                           .last_ack_at = flow->last_ack_at,
                           .last_acked_sent_at = flow->last_acked_sent_at };
        if (carry(flow->from, &flow->from->out[0], next))
            enter(&flow->to_switch, next);
    }
}

static void reach_switch(void *data)
{
    sim_tcp *flow = data;
    for (segment *next; (next = take_due(&flow->to_switch));) {
        if (!carry(flow->to, &flow->to->in[0], next))
            continue;
        next->due += flow->to->out[0].delay + flow->from->in[0].delay + 1;
        enter(&flow->to_sender, next);
    }
}

static void take_ack(sim_tcp *flow, const segment *acked)
{
    const uint64_t now = flow->from->world->now;
    const bool shows_congestion = acked->number > MAX(flow->judged_end, flow->recovery_end);
    const uint64_t span = MAX(now - acked->last_ack_at, acked->sent_at - acked->last_acked_sent_at);
    flow->judged_end = MAX(flow->judged_end, acked->number + 1);
    flow->acked++;
    flow->last_ack_at = now;
    flow->last_acked_sent_at = acked->sent_at;
    const tcp_ack ack = {
        .now = now,
        .round_trip = now - acked->sent_at,
        .in_flight = flow->sent_end - flow->judged_end,
        .delivery_rate = (double)(flow->acked - acked->acked_before) / (double)span,
        .starts_round = acked->acked_before >= flow->round_ends,
        .shows_congestion = shows_congestion,
    };
    if (ack.starts_round)
        flow->round_ends = flow->acked;
    if (shows_congestion)
        flow->recovery_end = flow->sent_end;
    flow->take(&flow->control, &ack);
    sim_alarm_set(&flow->timeout, now + LEAST_TIMEOUT + 2 * ack.round_trip);
}

static void reach_sender(void *data)
{
    sim_tcp *flow = data;
    for (segment *next; (next = take_due(&flow->to_sender)); g_free(next))
        take_ack(flow, next);
    send_segments(flow);
}

static void time_out(void *data)
{
    sim_tcp *flow = data;
    if (flow->is_stopped)
        return;
    flow->judged_end = flow->sent_end;
    flow->control.window = 1;
    sim_alarm_set(&flow->timeout, flow->from->world->now + FIRST_TIMEOUT);
    send_segments(flow);
}

sim_tcp *sim_add_tcp(sim_host *from, sim_host *to, enum sim_tcp_kind kind)
{
    sim_world *world = from->world;
    sim_tcp *flow = g_new(sim_tcp, 1);
    *flow = (sim_tcp){
        .from = from,
        .to = to,
        .take = kind == SIM_TCP_BBR ? tcp_bbr_take : tcp_cubic_take,
        .control = { .window = TCP_FIRST_WINDOW,
                     .shortest_trip = PGM_NEVER,
                     .random = sim_random(&world->random) },
        .last_ack_at = world->now,
        .last_acked_sent_at = world->now,
    };
    g_ptr_array_add(world->tcp_flows, flow);
    sim_alarm_init(&flow->to_switch.alarm, world, reach_switch, flow);
    sim_alarm_init(&flow->to_sender.alarm, world, reach_sender, flow);
    sim_alarm_init(&flow->pacer, world, send_segments, flow);
    sim_alarm_init(&flow->timeout, world, time_out, flow);
    sim_alarm_set(&flow->timeout, world->now + FIRST_TIMEOUT);
    send_segments(flow);
    return flow;
}

void sim_stop_tcp(sim_tcp *flow)
{
    flow->is_stopped = true;
}

uint64_t sim_tcp_bytes(const sim_tcp *flow)
{
    return flow->acked * PAYLOAD_BYTES;
}

void sim_tcp_free(void *data)
{
    sim_tcp *flow = data;
    while (flow->to_switch.segments.length > 0)
        g_free(g_queue_pop_head(&flow->to_switch.segments));
    while (flow->to_sender.segments.length > 0)
        g_free(g_queue_pop_head(&flow->to_sender.segments));
    g_free(flow);
}
