/* The opener, beside a true sealed stream. The input is bytes off the wire, true packets altered or
 * sent again, and, so that the fuzzer gets past the tag, packets that a key holder has sealed.
 * Until a key holder speaks, a socket must take only what was sent, and once. */
#include "script.h"
#include "seal/keyring.h"
#include "world/insider.h"

enum { TAPE = 32, LONGEST = 1472 };

typedef struct trial {
    script input;
    sim_world *world;
    sim_host *intruder;
    pgm_sock_t *source;
    pgm_sock_t *receiver;
    bool has_key;
    unsigned recorded;
    struct {
        sim_packet packet;
        uint8_t bytes[LONGEST];
    } tape[TAPE];
} trial;

static const char *const choices[16] = {
    "bundle=on",      "fec=4+1",      "congestion=on",   "flow=on",
    "redundant=eth1", "max-skew=1ms", "max-sources=1",   "order=arrival",
    "mtu=200",        "events=on",    "batch=off",       "service=off",
    "join=oldest",    "window=8",     "max-receivers=1", "max-memory=1MiB",
};

static bool record(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    (void)host;
    trial *test = data;
    if (stage == SIM_ARRIVED && packet->plain && packet->sender != test->intruder) {
        const unsigned at = test->recorded++ % TAPE;
        test->tape[at].packet = *packet;
        test->tape[at].packet.bytes = memcpy(test->tape[at].bytes, packet->bytes, packet->length);
    }
    return true;
}

static void scribble(script *input, uint8_t *bytes, size_t *length)
{
    for (unsigned edits = take8(input) % 4; edits > 0; edits--)
        bytes[take_number(input) % *length] ^= take8(input);
    if (take8(input) & 1)
        *length = 1 + take_number(input) % LONGEST;
}

static void seal_as_key_holder(trial *test, const sim_packet *like)
{
    script *input = &test->input;
    uint8_t plain[LONGEST] = { 0 };
    uint8_t sealed[LONGEST + PGM_SEAL_OVERHEAD];
    size_t length = like->length - PGM_SEAL_OVERHEAD;
    g_autofree uint8_t *inside = sim_insider_open(test->world, like->bytes, like->length);
    if (inside)
        memcpy(plain, inside, length);
    scribble(input, plain, &length);

    pgm_sealed header;
    pgm_mark source = { 0 };
    pgm_sealed_read(like->bytes, &header);
    pgm_keyring *ring = pgm_keyring_new(sim_insider_keys(test->world, &header.mark.salt), 0);
    for (unsigned i = 0; i < MIN(test->recorded, TAPE); i++) {
        if (test->tape[i].bytes[PGM_AT_TYPE] == PGM_SEALED_DOWNSTREAM)
            memcpy(&source.salt, test->tape[i].bytes + PGM_SEALED_AT_SALT, PGM_SALT_SIZE);
    }
    source.count = header.binding;
    header.mark.salt.bytes[0] ^= take8(input);
    header.mark.count += take_number(input);
    header.time_ms -= take_number(input);
    length = MAX(length, PGM_COMMON_HEADER_SIZE);
    if (pgm_keyring_seal(ring, &header, &source, plain, length, sealed))
        sim_inject(test->intruder, like, sealed, length + PGM_SEAL_OVERHEAD);
    pgm_keyring_free(ring);
}

static void intrude(trial *test, uint8_t action)
{
    script *input = &test->input;
    if (test->recorded == 0)
        return;
    sim_packet like = test->tape[take8(input) % MIN(test->recorded, TAPE)].packet;
    uint8_t bytes[LONGEST] = { 0 };
    like.path ^= action >> 7;
    if (action & 1 && test->has_key) {
        seal_as_key_holder(test, &like);
        return;
    }
    memcpy(bytes, like.bytes, like.length);
    if (action & 2) {
        for (size_t i = 0, count = take8(input); i < count; i++)
            bytes[i] = take8(input);
    }
    scribble(input, bytes, &like.length);
    sim_inject(test->intruder, &like, bytes, like.length);
}

static void use_sockets(trial *test)
{
    struct pgm_message message;
    size_t count = 0;
    pgm_send(test->source, "true", 4, NULL);
    pgm_service(test->source);
    while (pgm_recv_batch(test->receiver, &message, 1, MSG_DONTWAIT, &count) ==
           PGM_IO_STATUS_NORMAL)
        require(test->has_key || (message.length == 4 && memcmp(message.data, "true", 4) == 0),
                "a forged message was delivered");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const kinds[] = { "", "&passive=on", "&from=10.1.0.1", "" };
    static trial test;
    test = (trial){ .input = { bytes, size }, .world = sim_new(1) };
    const uint8_t form = take8(&test.input);
    g_autofree char *common = take_options(&test.input, sim_key_option(), choices);
    g_autofree char *sending =
        g_strconcat(common, "&nonblock=on", form % 4 == 2 ? "&unicast=on" : "", NULL);
    g_autofree char *receiving = g_strconcat(common, kinds[form % 4], NULL);
    test.has_key = form & 4;
    if (!test.has_key)
        sim_audit_sealing(test.world);
    sim_add_filter(test.world, record, &test);
    sim_host *first = sim_add_host(test.world);
    test.receiver = sim_open(sim_add_host(test.world), receiving, PGM_RECEIVER);
    test.source = sim_open(first, sending, PGM_SENDER);
    test.intruder = sim_add_host(test.world);

    for (int steps = 0; test.source && test.receiver && test.input.left > 0 && steps < 100;
         steps++) {
        const uint8_t action = take8(&test.input);
        if ((action & 0x30) == 0x30)
            take_pause(&test.input, test.world);
        else if (action & 0x20)
            use_sockets(&test);
        else
            intrude(&test, action);
        sim_run_for(test.world, 100);
    }
    /* A key holder can make a socket address a session that no socket has, which the world would
     * take for a malformed packet. */
    const char *failure = sim_failure(test.world);
    require(!failure || (test.has_key && strstr(failure, "malformed")), failure);
    sim_free(test.world);
    return 0;
}
