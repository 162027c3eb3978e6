/* The receiver's state machine, fed by a source that says anything. Whatever comes, it must not
 * crash, leak, spin or outgrow its memory, nor account for a packet twice. It may be a relay's
 * input, and the source may pose as a relay. */
#include "engine/relay.h"
#include "script.h"

enum { SOURCES = 4, MAX_MESSAGE = 200000, MAX_MEMORY = 4 << 20 };

typedef struct source {
    uint32_t sqn;
    uint32_t spm_sqn;
    uint32_t first_sqn;
    uint32_t read_end; /* no message or loss may start below this */
    uint32_t nonce;
    bool is_relayed; /* so its packets may be numbered anew with no event */
} source;

typedef struct trial {
    script input;
    sim_world *world;
    sim_peer *peer;
    pgm_sock_t *sock;
    pgm_sock_t *output; /* if it is a relay's input */
    bool is_ordered;
    source sources[SOURCES];
} trial;

static const char *const choices[16] = {
    "order=arrival", "budget=5ms",  "join=oldest",          "passive=on",
    "flow=on",       "retries=2",   "receive-window=8",     "max-sources=2",
    "silence=50ms",  "service=off", "peer-expiry=200ms",    "nak-backoff=1ms",
    "join=live",     "evict=100ms", "receive-window=64KiB", "nak-data-wait=2ms",
};

/* Any bytes, but for flags that make sense more often than not. */
static void add_facts(script *input, pgm_packet *packet)
{
    static uint8_t body[48];
    packet->has |= PGM_HAS_FACTS;
    packet->facts = body;
    packet->facts_length = (uint8_t)(1 + take8(input) % sizeof body);
    memset(body, take8(input) & 3, sizeof body);
    body[0] = take8(input);
    body[1 + take8(input) % (sizeof body - 1)] = take8(input);
}

/* What a relay says of a message, with the tag of the latest session more often than not. */
static void add_hop(script *input, pgm_packet *packet, const source *from)
{
    static uint8_t body[PGM_MAX_FACTS];
    const uint8_t form = take8(input);
    pgm_facts facts = { .has = (uint8_t)((form & 0x3f) ^ PGM_FACT_HOP),
                        .relay_tag = (uint16_t)(from->nonce + (form >= 0xc0)),
                        .stream = 1 };
    facts.hop.sqn = take_near(input, packet->sqn);
    facts.hop.ordinal = take8(input) & 3;
    facts.position = take_number(input);
    facts.gap.messages = take_number(input);
    pgm_facts_write(&facts, body);
    packet->facts = body;
    packet->facts_length = (uint8_t)pgm_facts_size(&facts);
    packet->has |= facts.has ? PGM_HAS_FACTS : 0U;
}

/* Few tokens and ways, so that sessions often agree on them. */
static void add_route(script *input, pgm_packet *packet, source *from)
{
    const uint8_t form = take8(input);
    packet->has |= PGM_HAS_ROUTE;
    packet->route = (pgm_route){ .token = form >> 7,
                                 .request_port = form & 0x40 ? 50000 : 0,
                                 .flags = form & 7,
                                 .count = form & 0x20 ? PGM_MAX_RELAYS : 1,
                                 .steps = { { form >> 4 & 1, form >> 3 & 1 } } };
    packet->route.since = take_near(input, from->first_sqn);
    packet->route.reached = take_near(input, from->sqn);
    from->is_relayed = true;
}

static void send_data(trial *test, pgm_packet *packet, source *from, uint8_t form)
{
    static uint8_t payload[1400];
    script *input = &test->input;
    packet->sqn = form & 1 ? take_near(input, from->sqn) : from->sqn;
    packet->trail = form & 2 ? take_near(input, packet->sqn) : from->first_sqn;
    packet->payload_length = (uint16_t)(take_number(input) % 1300);
    packet->is_private = (form & 0x0c) == 0x0c;
    for (size_t i = 0; i < 6; i++)
        payload[i] = packet->is_private ? take8(input) : 0;
    packet->payload = payload;
    if ((form & 0x0c) == 4) {
        packet->has |= PGM_HAS_FRAGMENT;
        packet->fragment.first_sqn = packet->sqn - take_number(input);
        packet->fragment.total = packet->payload_length * take_number(input);
    }
    if (form & 0x10) {
        const uint8_t extras = take8(input);
        packet->flags = (uint8_t)(PGM_OPT_PARITY | (extras & PGM_OPT_VAR_PKTLEN));
        packet->has =
            (extras & 1 ? PGM_HAS_CURR_TGSIZE : 0U) | (extras & 2 ? PGM_HAS_PARITY_GRP : 0U) |
            (extras & 4 ? PGM_HAS_CODED_FRAGMENT : 0U) | (extras & 8 ? PGM_HAS_CODED_BUNDLE : 0U);
        packet->current_group_size = packet->parity_group = take_number(input);
        packet->coded_fragment[12] = packet->coded_bundle = take8(input);
    } else if (packet->type == PGM_ODATA && (int32_t)(packet->sqn - from->sqn) >= 0) {
        from->sqn = packet->sqn + 1;
    }
    if (form & 0x20) {
        packet->has |= PGM_HAS_PGMCC_DATA;
        packet->pgmcc.address =
            form & 0x40 ? sim_host_address(sim_peer_host(test->peer), AF_INET, 0) : (pgm_addr){ 0 };
        packet->pgmcc.address.bytes[3] = form & 0x40 ? take8(input) : 0;
    } else if (form & 0x40) {
        packet->has |= form & 0x80 ? PGM_HAS_FIN : PGM_HAS_SYN;
    }
    if ((form & 0xc0) == 0x80) {
        if (take8(input) & 1)
            add_hop(input, packet, from);
        else
            add_facts(input, packet);
        for (size_t i = packet->payload_length; i > 6 && i + 6 > packet->payload_length; i--)
            payload[i - 1] = take8(input);
    }
}

static void send_spm(trial *test, pgm_packet *packet, source *from, uint8_t form)
{
    script *input = &test->input;
    packet->sqn = form & 1 ? take_near(input, from->spm_sqn) : from->spm_sqn++;
    packet->lead = take_near(input, from->sqn - 1);
    packet->trail = form & 2 ? take_near(input, packet->lead) : from->first_sqn;
    if (form & 4) {
        packet->has |= PGM_HAS_SESSION;
        const uint8_t traits = take8(input);
        packet->session = (pgm_session){ .nonce = traits >> 6,
                                         .age_ms = traits & 4 ? 100000 : 0,
                                         .first_sqn = take_near(input, from->first_sqn),
                                         .ambient_ms = traits & 8 ? 0 : 1000,
                                         .crowd = traits & 16 ? 1000 : 1,
                                         .duplicates = traits & 32 ? 900 : 16,
                                         .flags = traits & 3 };
        from->nonce = packet->session.nonce;
        if (take8(input) & 1)
            add_route(input, packet, from);
    }
    if (form & 8) {
        packet->has |= PGM_HAS_PARITY_PRM;
        packet->parity_group_size = take_number(input);
        packet->parity_modes = take8(input) & 3;
    }
    packet->has |= (form & 0x10 ? PGM_HAS_JOIN : 0U) | ((form & 0x60) == 0x20 ? PGM_HAS_FIN : 0U) |
                   ((form & 0x60) == 0x60 ? PGM_HAS_RST : 0U);
    packet->join_min = form & 0x10 ? take_near(input, packet->trail) : 0;
    if (form & 0x80) {
        packet->has |= PGM_HAS_POSITIONS;
        packet->positions = (pgm_positions){ 1, take_number(input), take_number(input), false };
    }
}

static void send_packet(trial *test, uint8_t action)
{
    static const uint8_t types[] = { PGM_ODATA, PGM_ODATA, PGM_RDATA, PGM_SPM,
                                     PGM_NCF,   PGM_NAK,   PGM_SPMR,  PGM_POLL };
    source *from = &test->sources[action >> 6];
    const uint8_t form = take8(&test->input);
    pgm_packet packet = sim_peer_packet(test->peer, types[action & 7]);
    packet.tsi.gsi.identifier[0] = action >> 6;
    if (packet.type == PGM_ODATA || packet.type == PGM_RDATA) {
        send_data(test, &packet, from, form);
    } else if (packet.type == PGM_SPM) {
        send_spm(test, &packet, from, form);
    } else {
        packet.sqn = take_near(&test->input, from->sqn);
        packet.poll.round = form & 1;
        packet.poll.backoff_us = form;
        packet.flags = packet.type == PGM_NCF ? form & PGM_OPT_PARITY : 0;
        if (packet.type == PGM_NCF && form & 1)
            take_list(&test->input, &packet, from->sqn);
        if (packet.type == PGM_POLL && form & 0x80) {
            packet.poll.subtype = PGM_POLL_RESUME;
            packet.sqn = form >> 1 & 3;
            add_route(&test->input, &packet, from);
        }
    }
    sim_peer_send(test->peer, NULL, &packet);
}

/* A durable stream reports no packets that held no positions, so it may leap half a lap ahead. */
static void account_for(trial *test, const pgm_tsi_t *tsi, uint32_t sqn, uint64_t count)
{
    source *from = &test->sources[tsi->gsi.identifier[0] % SOURCES];
    require(!test->is_ordered || from->is_relayed || sqn - from->read_end < UINT32_MAX / 4 * 3,
            "a packet was accounted for twice");
    from->read_end = sqn + (uint32_t)count;
}

static void check_event(trial *test)
{
    struct pgm_event event;
    require(pgm_last_event(test->sock, &event), "a status with no event");
    source *from = &test->sources[event.tsi.gsi.identifier[0] % SOURCES];
    if (event.type != PGM_EVENT_LOSS) {
        /* A stream that is caught up with is ordered by the positions that its source claims. */
        test->is_ordered &= event.type != PGM_EVENT_CATCHING_UP && event.type != PGM_EVENT_LIVE;
        if (event.type == PGM_EVENT_SOURCE_STARTED)
            from->read_end = event.sqn;
        return;
    }
    /* What no journal holds is a range of positions, and of no packets. */
    require((event.count > 0 || event.stream || from->is_relayed) && event.causes != 0,
            "an empty loss report");
    if (event.count > 0 && !(event.causes & (PGM_LOSS_NO_SPM | PGM_LOSS_PASSIVE)))
        account_for(test, &event.tsi, event.sqn, event.count);
}

/* The simulator checks each packet that the output makes. */
static void relay_some(trial *test, unsigned calls)
{
    for (; calls > 0; calls--) {
        pgm_parcel parcels[4];
        pgm_tsi_t tsis[4];
        size_t count = 0;
        size_t sent = 0;
        const int status = pgm_relay_read(test->sock, parcels, tsis, 4, &count);
        if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
            check_event(test);
        else if (status != PGM_IO_STATUS_NORMAL)
            return;
        (void)pgm_relay_forward(test->output, parcels, count, &sent);
    }
}

static void steer_relay(trial *test)
{
    const uint8_t form = take8(&test->input);
    source *from = &test->sources[form >> 6];
    pgm_tsi_t tsi = sim_peer_packet(test->peer, PGM_SPM).tsi;
    pgm_upstream upstream;
    tsi.gsi.identifier[0] = form >> 6;
    if (!pgm_relay_describe(test->sock, &tsi, &upstream))
        return;
    if (form & 1) {
        pgm_relay_rewind(test->sock, &tsi, take_near(&test->input, upstream.next));
        from->is_relayed = true;
    }
    if (form & 2)
        pgm_relay_confirm(test->sock, &tsi, form & 4);
    if (form & 8)
        (void)pgm_follow_source(test->sock, &tsi);
    pgm_relay_hold(test->sock, &tsi, form & 16);
}

static pgm_sock_t *open_for_relay(sim_host *host, int group, const char *options, int role)
{
    g_autofree char *text =
        g_strdup_printf("epgm://239.192.0.%d:%d?nonblock=on&%s", group, SIM_PORT, options);
    pgm_endpoint endpoint;
    pgm_config config;
    if (!pgm_endpoint_read(text, role, &endpoint, &config, NULL))
        return NULL;
    config.relay = (pgm_relay_role){ .id = 1, .tsi.sport = 1 };
    return sim_open_configured(host, &endpoint, &config);
}

static void open_relay(trial *test, const char *options, bool has_small_mtu)
{
    const pgm_route route = { .count = 1 };
    test->sock = open_for_relay(sim_add_host(test->world), 1, options, PGM_RECEIVER);
    test->output = open_for_relay(sim_add_host(test->world), 2,
                                  has_small_mtu ? "bundle=on&rate=unlimited&mtu=400"
                                                : "bundle=on&rate=unlimited",
                                  PGM_SENDER);
    require(test->output && pgm_relay_begin(test->output, &route, 0, false), pgm_last_error());
}

static void read_some(trial *test, unsigned calls, bool is_classic)
{
    static uint8_t copy[MAX_MESSAGE];
    for (; calls > 0; calls--) {
        struct pgm_message messages[4];
        struct pgm_msgv_t entry;
        size_t count = 0;
        const int status = is_classic
                               ? pgm_recvmsg(test->sock, &entry, MSG_DONTWAIT, NULL, NULL)
                               : pgm_recv_batch(test->sock, messages, 4, MSG_DONTWAIT, &count);
        if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT)
            check_event(test);
        else if (status != PGM_IO_STATUS_NORMAL)
            return;
        for (size_t i = 0; i < count; i++) {
            require(messages[i].length <= MAX_MESSAGE, "a message over max-message");
            memcpy(copy, messages[i].data, messages[i].length);
            struct pgm_message_info info;
            if (pgm_get_message_info(&messages[i], &info, sizeof info) && info.topic)
                memcpy(copy, info.topic, info.topic_length);
            if (messages[i].index == 0)
                account_for(test, &messages[i].tsi, messages[i].sqn, 1);
        }
        for (unsigned i = 0; is_classic && status == PGM_IO_STATUS_NORMAL && i < entry.msgv_len;
             i++)
            memcpy(copy, entry.msgv_skb[i]->data, entry.msgv_skb[i]->len);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    trial test = { .input = { bytes, size }, .world = sim_new(1) };
    char *options = take_options(
        &test.input, "events=on&max-message=200000&max-memory=4MiB&receive-window=2MiB", choices);
    /* At the limit, a restarted source is turned away and comes back as a stranger. */
    test.is_ordered = !strstr(options, "arrival") && !strstr(options, "max-sources");
    const uint8_t role = take8(&test.input);
    if (role >= 0xc0 && !strstr(options, "arrival"))
        open_relay(&test, options, role & 1);
    else
        test.sock = sim_open(sim_add_host(test.world), options, PGM_RECEIVER);
    test.peer = sim_add_peer(test.world, AF_INET);
    g_free(options);
    test.sources[1].sqn = test.sources[1].first_sqn = UINT32_MAX - 5;

    for (int steps = 0; test.sock && test.input.left > 0 && steps < 200; steps++) {
        const uint8_t action = take8(&test.input);
        if (test.output && (action & 0x3c) == 0x3c)
            steer_relay(&test);
        else if (test.output && (action & 0x38) == 0x38)
            relay_some(&test, 1U << (action & 3) * 2);
        else if ((action & 0x38) == 0x38)
            read_some(&test, 1U << (action & 3) * 2, action & 4);
        else if ((action & 0x3f) == 0x37)
            pgm_set_topics(test.sock, (struct pgm_iovec[]){ { "\1", 1 }, { "\2\2", 2 }, { "", 0 } },
                           action >> 6);
        else if ((action & 0x38) == 0x30)
            take_pause(&test.input, test.world);
        else
            send_packet(&test, action);
        sim_peer_clear(test.peer);
    }
    sim_run_for(test.world, SIM_MS);
    struct pgm_source_stats totals;
    if (test.sock) {
        pgm_get_source_totals(test.sock, &totals, sizeof totals);
        require(totals.window_bytes <= MAX_MEMORY, "memory over max-memory");
        read_some(&test, 1000, false);
    }
    end_script(test.world, test.peer);
    return 0;
}
