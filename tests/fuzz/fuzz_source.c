/* The source's state machine, used at random while receivers say anything. It must not crash, leak
 * or spin, and must send only valid packets within the MTU, its new data in order. */
#include "script.h"

typedef struct trial {
    script input;
    sim_world *world;
    sim_peer *peer;
    sim_host *host;
    pgm_sock_t *sock;
    bool has_data;
    uint32_t sqn; /* of the next new data */
    uint32_t timestamp;
    uint64_t cookie;
} trial;

static const char *const choices[16] = {
    "rate=1Mbit",    "repair-rate=100kbit",  "window=8",       "bundle=on", "fec=4+1",
    "fec=2",         "congestion=on",        "min-rate=1Mbit", "flow=on",   "max-receivers=2",
    "subscribers=2", "first-sqn=4294967290", "batch=off",      "mtu=200",   "repair-age=10ms",
    "service=off",
};

static bool check_packet(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    trial *test = data;
    if (stage != SIM_SENT || host != test->host)
        return true;
    require(packet->is_valid, "the source sent an invalid packet");
    if (packet->pgm.has & PGM_HAS_SUBSCRIBE)
        test->cookie = packet->pgm.subscribe.cookie;
    if (packet->pgm.has & PGM_HAS_PGMCC_DATA)
        test->timestamp = packet->pgm.pgmcc.timestamp;
    if (packet->pgm.type == PGM_ODATA && !(packet->pgm.flags & PGM_OPT_PARITY)) {
        require(!test->has_data || packet->pgm.sqn == test->sqn, "new data out of order");
        test->has_data = true;
        test->sqn = packet->pgm.sqn + 1;
    }
    return true;
}

static void send_request(trial *test, uint8_t action)
{
    static const uint8_t types[] = { PGM_NAK,  PGM_NAK,  PGM_ACK,  PGM_ACK,
                                     PGM_SPMR, PGM_SPMR, PGM_NNAK, PGM_POLR };
    script *input = &test->input;
    const uint8_t form = take8(input);
    const pgm_addr to = sim_host_address(test->host, AF_INET, 0);
    pgm_packet packet = sim_peer_packet(test->peer, types[action & 7]);
    packet.tsi = sim_tsi(test->sock);
    packet.nla = to;
    packet.sqn = take_near(input, test->sqn - 1);
    packet.ack_bitmap = form & 1 ? take_number(input) : UINT32_MAX;
    packet.receiver.id = action >> 6;
    packet.receiver.round_trip_us = form & 2 ? take_number(input) : 0;
    packet.has = packet.receiver.id ? PGM_HAS_RECEIVER : 0;
    packet.flags = packet.type == PGM_NAK ? form & PGM_OPT_PARITY : 0;
    if (packet.type == PGM_NAK && form & 4)
        take_list(input, &packet, test->sqn - 1);
    if (packet.type == PGM_ACK || form & 8) {
        packet.has |= PGM_HAS_PGMCC_FEEDBACK;
        packet.pgmcc.timestamp = take_near(input, test->timestamp);
        packet.pgmcc.loss_rate = (uint16_t)take_number(input);
        packet.pgmcc.address = sim_peer_address(test->peer);
    }
    if (form & 0x10) {
        packet.has |= PGM_HAS_PROGRESS;
        packet.progress.next_sqn = packet.sqn;
        packet.progress.window = take_number(input);
        packet.progress.flags = form & 0x20 ? take8(input) : 0;
    } else if (form & 0x20) {
        packet.has |= PGM_HAS_SUBSCRIBE;
        packet.subscribe.cookie = test->cookie;
        packet.subscribe.step = take8(input) % 6;
    }
    sim_peer_send(test->peer, &to, &packet);
}

static void use_socket(trial *test, uint8_t action)
{
    static uint8_t message[100000];
    const size_t length = take_number(&test->input) % sizeof message;
    void *buffer = NULL;
    struct pgm_message none;
    size_t count;
    if (action < 4) {
        for (int i = 0; i < 1 << action && (i == 0 || length < 2000); i++)
            pgm_send(test->sock, message, length, NULL);
    } else if (action == 4) {
        if (pgm_send_reserve(test->sock, length, &buffer) == PGM_IO_STATUS_NORMAL)
            memset(buffer, 1, length);
    } else if (action == 5) {
        pgm_send_commit(test->sock, length);
    } else if (action == 6) {
        pgm_flush(test->sock);
        pgm_recv_batch(test->sock, &none, 1, MSG_DONTWAIT, &count);
    } else if (length == 1) {
        pgm_finish(test->sock);
    } else if (length == 2) {
        pgm_abort(test->sock, 7);
    } else {
        test->host->is_down[0] = length == 3;
        test->host->no_buffer = length == 4 ? 0.3 : 0;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    trial test = { .input = { bytes, size }, .world = sim_new(1) };
    char *options = take_options(
        &test.input, "nonblock=on&events=on&rate=unlimited&evict=200ms&linger=200ms", choices);
    test.host = sim_add_host(test.world);
    test.peer = sim_add_peer(test.world, AF_INET);
    sim_add_filter(test.world, check_packet, &test);
    test.sock = sim_open(test.host, options, PGM_SENDER);
    g_free(options);

    for (int steps = 0; test.sock && test.input.left > 0 && steps < 100; steps++) {
        const uint8_t action = take8(&test.input);
        if ((action & 0x30) == 0x30)
            take_pause(&test.input, test.world);
        else if (action & 0x20)
            use_socket(&test, action & 7);
        else
            send_request(&test, action);
        sim_peer_clear(test.peer);
    }
    end_script(test.world, test.peer);
    return 0;
}
