/* Catching up, beside a real source with a journal: its server is asked anything, and a receiver,
 * whose cursor is any file, hears from a second server that says anything. Neither may crash, leak
 * or spin, and the receiver must never go back in a stream. */
#include "journal/format.h"
#include "script.h"
#include "wire/bytes.h"
#include "wire/catch_up.h"
#include "wire/facts.h"

#include <arpa/inet.h>

#define CURSOR "/cursor"

enum { SERVER_PORT = 7600, COPY_SPACING = 4096, STREAMS = 3, MOST_STEPS = 48 };

typedef struct trial {
    script input;
    sim_world *world;
    sim_peer *peer;
    sim_host *source_host;
    pgm_sock_t *source;
    pgm_sock_t *receiver;
    uint64_t streams[STREAMS]; /* the first is the source's */
    uint64_t read_ends[STREAMS];

    /* What the scripted peer has overheard */
    pgm_addr asker;
    pgm_catch_up asked[PGM_CATCH_UP_REQUEST + 1]; /* the latest of each step */
    uint64_t cookie;
    uint64_t own_ticket;
    uint32_t replay_sqn;
    uint64_t replay_position;
} trial;

static const char *const receiver_choices[16] = {
    "topics=a",           "flow=on",
    "choose=on",          "service=off",
    "catch-up-wait=10ms", "receive-window=64KiB",
    "max-message=100",    "silence=50ms",
    "peer-expiry=200ms",  "catch-up-from=10.1.0.1:7500",
    "retries=2",          "max-sources=2",
    "nak-backoff=1ms",    "evict=100ms",
    "timestamps=on",      "max-memory=4MiB",
};

static const char *const source_choices[] = {
    "", "&bundle=on", "&flow=on", "&retain=1s", "&catch-up-rate=100kbit", "&catch-up-receivers=1"
};

static uint64_t take_position(script *input, uint64_t base)
{
    static const uint64_t extremes[] = { 0, UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX };
    const uint8_t form = take8(input);
    if (form >= 0xf0)
        return extremes[form % G_N_ELEMENTS(extremes)] - take8(input) % 2;
    return (form & 1 ? 0 : base) + form / 2 % 32;
}

static bool overhear(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    trial *test = data;
    pgm_catch_up message;
    if (stage != SIM_ARRIVED || host != sim_peer_host(test->peer) ||
        !pgm_catch_up_read(packet->bytes, packet->length, &message) ||
        message.step > PGM_CATCH_UP_REQUEST)
        return true;
    if (message.step == PGM_CATCH_UP_ANSWER) {
        test->cookie = message.cookie;
        test->streams[0] = message.stream;
    } else if (message.step >= PGM_CATCH_UP_QUESTION) {
        test->asker = packet->from;
    }
    if (message.step == PGM_CATCH_UP_REQUEST &&
        message.ticket != test->asked[message.step].ticket) {
        test->replay_sqn = 0;
        test->replay_position = message.position;
    }
    test->asked[message.step] = message;
    return true;
}

/* Its checksum is left out, so that the damage reaches the parser. */
static void say(trial *test, const pgm_addr *to, const pgm_catch_up *message, bool is_damaged)
{
    uint8_t bytes[PGM_CATCH_UP_SIZE];
    size_t length = sizeof bytes;
    pgm_catch_up_write(message, htons(SIM_PORT), bytes);
    if (is_damaged) {
        const size_t at = take8(&test->input) % sizeof bytes;
        bytes[at] = take8(&test->input);
        pgm_put16(bytes + PGM_AT_CHECKSUM, 0);
        length -= take8(&test->input) % 4;
    }
    sim_peer_send_bytes(test->peer, to, bytes, length);
}

static pgm_addr server_address(const trial *test)
{
    pgm_addr address = sim_host_address(test->source_host, AF_INET, 0);
    address.port = SERVER_PORT;
    return address;
}

static void ask_server(trial *test, uint8_t form)
{
    script *input = &test->input;
    const pgm_addr to = server_address(test);
    pgm_catch_up message = { .stream = test->streams[form & 1], .cookie = test->cookie };
    message.step = take8(input) % 6;
    message.flags = take8(input);
    message.mtu = (uint16_t)(1500 - take_number(input));
    message.ticket = test->own_ticket = take8(input) % 4;
    message.position = take_position(input, 1);
    say(test, &to, &message, form & 2);
}

static void report_to_server(trial *test, uint8_t form)
{
    script *input = &test->input;
    const pgm_addr to = server_address(test);
    pgm_packet packet = sim_peer_packet(test->peer, form & 1 ? PGM_NAK : PGM_SPMR);
    packet.tsi = pgm_tsi_of_ticket(test->own_ticket);
    packet.sqn = take_near(input, 0);
    packet.has = PGM_HAS_PROGRESS | PGM_HAS_RECEIVER;
    packet.receiver.id = 1 + take8(input) % 2;
    packet.progress.next_sqn = take_near(input, 0);
    packet.progress.window = take_number(input);
    packet.progress.flags = take8(input);
    sim_peer_send(test->peer, &to, &packet);
}

static void answer_receiver(trial *test, uint8_t form)
{
    script *input = &test->input;
    if (form & 1 || test->asker.family == AF_UNSPEC) {
        say(test, NULL, &(pgm_catch_up){ .step = PGM_CATCH_UP_REFERRAL, .port = SIM_PORT },
            form & 2);
        return;
    }
    const pgm_catch_up *asked =
        &test->asked[form & 4 ? PGM_CATCH_UP_REQUEST : PGM_CATCH_UP_QUESTION];
    pgm_catch_up answer = { .step = PGM_CATCH_UP_ANSWER,
                            .ticket = asked->ticket,
                            .cookie = 1 + (form >> 3 & 1) };
    answer.stream = test->streams[take8(input) % STREAMS];
    answer.flags = take8(input);
    answer.position = take_position(input, asked->position);
    answer.end = take_position(input, answer.position + 1);
    say(test, &test->asker, &answer, form & 2);
}

static void replay_to_receiver(trial *test, uint8_t form)
{
    script *input = &test->input;
    const pgm_catch_up *request = &test->asked[PGM_CATCH_UP_REQUEST];
    pgm_packet packet = sim_peer_packet(test->peer, form & 1 ? PGM_SPM : PGM_ODATA);
    uint8_t body[PGM_MAX_FACTS];
    packet.tsi = pgm_tsi_of_ticket(form == 0x1f ? 0 : request->ticket);
    if (form & 2) {
        test->replay_position = take_position(input, test->replay_position);
        test->replay_sqn = take_near(input, test->replay_sqn);
    }
    packet.trail = form & 4 ? test->replay_sqn : 0;
    if (packet.type == PGM_SPM) {
        packet.sqn = test->replay_sqn;
        packet.lead = test->replay_sqn - 1;
        packet.has = PGM_HAS_POSITIONS | (form & 8 ? PGM_HAS_FIN : 0U);
        packet.positions = (pgm_positions){ request->stream, 0, test->replay_position, false };
    } else {
        const pgm_facts facts = {
            .has = (uint8_t)(PGM_FACT_POSITION | PGM_FACT_STREAM | (form & 8 ? PGM_FACT_GAP : 0)),
            .position = test->replay_position++,
            .stream = request->stream,
            .gap = { form & 8 ? take_position(input, 1) : 0, PGM_LOSS_TOO_LARGE, true }
        };
        pgm_facts_write(&facts, body);
        packet.sqn = test->replay_sqn++;
        packet.has = PGM_HAS_FACTS;
        packet.is_private = form & 8;
        packet.facts = body;
        packet.facts_length = (uint8_t)pgm_facts_size(&facts);
        packet.payload = (const uint8_t *)"data";
        packet.payload_length = form & 8 ? 0 : 4;
    }
    if (test->asker.family != AF_UNSPEC)
        sim_peer_send(test->peer, &test->asker, &packet);
}

static void publish(trial *test, unsigned count)
{
    static const uint8_t bytes[2000];
    for (size_t sent = 0; count > 0; count--) {
        const struct pgm_send_info info = { .topic = count % 2 ? "a" : "b", .topic_length = 1 };
        const struct pgm_iovec message = { (void *)bytes, count % 7 ? 8 : sizeof bytes };
        pgm_send_messages(test->source, &message, 1, &info, sizeof info, &sent);
    }
}

static bool receive(void *data)
{
    trial *test = data;
    struct pgm_message messages[4];
    struct pgm_message_info info;
    size_t count = 0;
    const int status = pgm_recv_batch(test->receiver, messages, 4, MSG_DONTWAIT, &count);
    for (size_t i = 0; i < count; i++) {
        pgm_get_message_info(&messages[i], &info, sizeof info);
        for (unsigned which = 0; which < STREAMS && info.position; which++) {
            if (info.stream != test->streams[which])
                continue;
            require(info.position > test->read_ends[which], "a position came twice");
            test->read_ends[which] = info.position;
        }
    }
    return status == PGM_IO_STATUS_NORMAL || status == PGM_IO_STATUS_RESET ||
           status == PGM_IO_STATUS_EVENT;
}

static void act_as_program(trial *test, uint8_t form)
{
    const struct pgm_iovec prefix = { form & 4 ? "a" : "b", form >> 3 & 1 };
    if (form % 4 == 0)
        pgm_set_topics(test->receiver, &prefix, 1);
    else if (form % 4 == 1)
        pgm_skip_backlog(test->receiver, NULL);
    else if (form % 4 == 2)
        pgm_save_cursor(test->receiver, NULL);
    else
        test->source_host->out[0].is_cut ^= true;
}

/* Each copy is sound but for what the input does to it, before or after it gets its checksum. */
static void forge_cursor(trial *test)
{
    script *input = &test->input;
    static uint8_t file[2 * COPY_SPACING + 2];
    memset(file, 0, sizeof file);
    for (uint8_t *copy = file; copy <= file + COPY_SPACING; copy += COPY_SPACING) {
        const uint8_t form = take8(input);
        if (form & 1)
            continue;
        uint8_t *at = pgm_put16(mempcpy(copy, "PGMCURSR", 8), 1) + 2;
        at = pgm_put64(at, take_position(input, 0));
        for (unsigned place = 0; place < (form & 2 ? 65U - (form >> 7) : form >> 6); place++) {
            at = pgm_put64(at, place < STREAMS ? test->streams[place] : place % 8);
            at = pgm_put64(at, place < STREAMS ? take_position(input, 1) : place);
            at = pgm_put32(at, place < STREAMS ? take8(input) : 0);
        }
        const size_t size = (size_t)(at - copy);
        pgm_put16(copy + 10, (uint16_t)size);
        for (unsigned edits = form >> 2 & 3; edits > 0; edits--) {
            const size_t offset = take8(input) % size;
            copy[offset] = take8(input);
        }
        const size_t length = MIN(pgm_get16(copy + 10), COPY_SPACING - 4);
        pgm_put32(copy + length, pgm_crc32c(copy, length) + (form & 0x10));
    }
    pgm_disk *disk = &sim_disk_of(test->world)->calls;
    const int handle = disk->open(disk, CURSOR, PGM_FILE_WRITE);
    disk->write(disk, handle, &(struct iovec){ file, sizeof file - 2 + take8(input) % 3 }, 1, 0);
    disk->truncate(disk, handle,
                   (uint64_t)MAX(disk->size(disk, handle) - take_number(input) % 9000, 0));
    disk->close(disk, handle);
}

static void open_source(trial *test)
{
    g_autofree char *options =
        g_strconcat("nonblock=on&journal=/journal&catch-up-port=7600&window=10&linger=0",
                    source_choices[take8(&test->input) % G_N_ELEMENTS(source_choices)], NULL);
    test->source_host = sim_add_host(test->world);
    test->source = sim_open(test->source_host, options, PGM_SENDER);
    require(test->source, sim_open_error(test->world));
    publish(test, 20);
    const pgm_addr to = server_address(test);
    say(test, &to, &(pgm_catch_up){ .step = PGM_CATCH_UP_QUESTION }, false);
    sim_run_for(test->world, 5 * SIM_MS);
    require(test->streams[0], "the server does not answer");
}

static void open_receiver(trial *test)
{
    static const char *const starts[] = { "events=on&join=oldest", "events=on&join=3",
                                          "join=1s ago", "events=on&cursor=" CURSOR,
                                          "join=live&cursor=" CURSOR };
    const char *start = starts[take8(&test->input) % G_N_ELEMENTS(starts)];
    g_autofree char *options = take_options(&test->input, start, receiver_choices);
    if (strstr(options, "cursor="))
        forge_cursor(test);
    sim_host *host = sim_add_host(test->world);
    test->receiver = sim_open(host, options, PGM_RECEIVER);
    if (!test->receiver && strstr(sim_open_error(test->world), "cannot use the cursor")) {
        pgm_disk *disk = &sim_disk_of(test->world)->calls;
        disk->remove(disk, CURSOR);
        test->receiver = sim_open(host, options, PGM_RECEIVER);
    }
    require(test->receiver, sim_open_error(test->world));
    sim_add_watch(test->world, test->receiver,
                  strstr(options, "service=off") ? SIM_FD(ANY) : SIM_FD(RESULT), receive, test);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static void (*const acts[])(trial *, uint8_t) = { ask_server, report_to_server, answer_receiver,
                                                      replay_to_receiver, act_as_program };
    trial test = { .input = { bytes, size }, .world = sim_new(1), .streams = { 0, 0x51, 0x52 } };
    test.peer = sim_add_peer(test.world, AF_INET);
    sim_add_filter(test.world, overhear, &test);
    open_source(&test);
    open_receiver(&test);
    for (unsigned step = 0; step < MOST_STEPS && test.input.left > 0; step++) {
        const uint8_t choice = take8(&test.input);
        if (choice % 8 < G_N_ELEMENTS(acts))
            acts[choice % 8](&test, choice / 8);
        else if (choice % 8 == G_N_ELEMENTS(acts))
            publish(&test, choice / 8);
        else
            take_pause(&test.input, test.world);
        sim_run_for(test.world, 200);
    }
    end_script(test.world, test.peer);
    return 0;
}
