/* Packets that no key holder made: altered ones, and floods. */
#include "heap.h"
#include "seal/keyring.h"
#include "sealed_support.h"
#include "world/insider.h"

static sim_world *world;

typedef struct flipper {
    sim_host *host;
    uint32_t types; /* a bit for each PGM type that has had its turn */
    uint64_t forgeries;
    int opened; /* of what it sent */
} flipper;

/* The first packet of each type comes only after copies with each byte flipped and of each
 * shorter length, so that no replay window can take the credit for refusing them. */
static bool flip_every_byte(const sim_packet *packet, enum sim_stage stage, sim_host *host,
                            void *data)
{
    (void)host;
    flipper *self = data;
    self->opened += stage == SIM_ARRIVED && packet->plain && packet->sender == self->host;
    if (stage != SIM_ARRIVED || !packet->plain || packet->sender == self->host)
        return true;
    const bool is_parity = packet->pgm.flags & PGM_OPT_PARITY;
    const uint32_t bit = 1U << (is_parity ? 31 : packet->plain[PGM_AT_TYPE]);
    if (self->types & bit)
        return true;
    self->types |= bit;
    for (size_t at = 0; at < packet->length; at++) {
        uint8_t bytes[1500];
        memcpy(bytes, packet->bytes, packet->length);
        for (unsigned flip = 0; flip < 8; flip++) {
            bytes[at] = packet->bytes[at] ^ (uint8_t)(1U << flip);
            sim_inject(self->host, packet, bytes, packet->length);
        }
        sim_inject(self->host, packet, packet->bytes, at + 1); /* the last is the packet itself */
    }
    self->forgeries += 9 * packet->length - 1;
    return false;
}

static uint64_t refused_by(const struct pgm_socket_stats *stats)
{
    return stats->dropped_forged + stats->dropped_wrong_key + stats->dropped_foreign +
           stats->dropped_replayed + stats->dropped_unknown_type + stats->dropped_truncated +
           stats->dropped_malformed + stats->dropped_checksum + stats->dropped_unsealed;
}

static uint32_t flip_in(const char *flags)
{
    run *played = prepare("--seal --receivers 1 --messages 300 --interval 1ms --hold 2s "
                          "--expect-all --options receive-buffer=64MiB %s",
                          flags);
    flipper self = { .host = sim_add_host(played->world) };
    sim_audit_sealing(played->world);
    sim_add_filter(played->world, flip_every_byte, &self);
    for (int sqn = 100; sqn < 103; sqn++)
        sim_drop(played->world, NULL, PGM_ODATA, sqn, 1);
    complete(played);
    assert_exactly(self.opened, __builtin_popcount(self.types));
    /* A few now seem to be for a neighbour, and no counter has those. */
    assert_between(refused_by(&played->sources->stats) + refused_by(&played->receivers->stats),
                   0.99 * (double)self.forgeries, self.forgeries);
    return self.types;
}

TEST(no_packet_of_any_type_opens_with_a_bit_flipped_or_cut_short)
{
    const uint32_t types =
        flip_in("--size 40 --options congestion=pgmcc") |
        flip_in("--size 40 --options 'fec=4+1&flow=on'") |
        flip_in("--size 40 --interval 100us --messages 2000 --options bundle=on") |
        flip_in("--size 40 --options unicast=on --for r:options=from=10.1.0.1 --for r:start=11ms");
    const unsigned wanted[] = { PGM_SPM,       PGM_ODATA,  PGM_RDATA,         PGM_NAK,
                                PGM_NCF,       PGM_SPMR,   PGM_PRIVATE_ODATA, PGM_PRIVATE_RDATA,
                                PGM_CHALLENGE, PGM_ANSWER, PGM_ACK,           31 };
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++)
        assert_has(types, 1U << wanted[i]);
}

static void flood(sim_host *host, const sim_packet *like, uint64_t *random, unsigned count)
{
    uint8_t bytes[1500];
    memcpy(bytes, like->bytes, like->length);
    for (unsigned i = 0; i < count; i++) {
        const uint64_t salt = sim_random(random);
        memcpy(bytes + PGM_SEALED_AT_SALT, &salt, sizeof salt);
        sim_inject(host, like, bytes, like->length);
    }
}

static const sim_packet *first_of(const GPtrArray *tape, uint8_t type)
{
    for (unsigned i = 0; i < tape->len; i++) {
        const sim_packet *packet = tape->pdata[i];
        if (packet->plain[PGM_AT_TYPE] == type)
            return packet;
    }
    fail_msg("no packet of type %u", type);
    return NULL;
}

TEST(a_flood_of_invented_salts_costs_no_memory_no_derivations_and_no_answers)
{
    world = new_world(1);
    const GPtrArray *tape = start_recording(world);
    pgm_sock_t *receiver = open_sealed(sim_add_host(world), "", PGM_RECEIVER);
    pgm_sock_t *source = open_sealed(sim_add_host(world), "", PGM_SENDER);
    sim_host *intruder = sim_add_host(world);
    uint64_t random = 1;
    send_text(source, "first");
    sim_run_for(world, SIM_SECOND);
    assert_exactly(drain(receiver), 1);

    heap = (heap_watch){ 0 };
    for (int round = 0; round < 100; round++) {
        flood(intruder, first_of(tape, PGM_ODATA), &random, 200);
        flood(intruder, first_of(tape, PGM_CHALLENGE), &random, 200);
        sim_run_for(world, SIM_MS);
    }
    assert_exactly(heap.calls, 0);
    assert_at_least(counters_of(receiver).dropped_wrong_key, 19990);
    assert_at_least(counters_of(source).dropped_wrong_key, 19990);
    assert_at_most(counters_of(receiver).key_derivations + counters_of(source).key_derivations, 12);
    assert_exactly(counters_of(receiver).challenges_sent, 1);
    assert_exactly(counters_of(source).challenges_answered, 1);
    send_text(source, "second");
    sim_run_for(world, SIM_MS);
    expect_text(receiver, "second");
}

/* Each has a true label, as if the intruder had recorded thousands of earlier sessions. */
static GPtrArray *make_recordings(const sim_packet *like, unsigned count)
{
    GPtrArray *made = g_ptr_array_new_with_free_func(g_free);
    pgm_sealed header;
    pgm_sealed_read(like->bytes, &header);
    const pgm_keys *keys = sim_insider_keys(world, &header.mark.salt);
    header.time_ms -= 3600000;
    for (unsigned i = 0; i < count; i++) {
        pgm_keyring *ring = pgm_keyring_new(keys, 0);
        uint8_t *sealed = g_malloc(like->length);
        memcpy(&header.mark.salt, &i, sizeof i);
        assert_true(pgm_keyring_seal(ring, &header, &(pgm_mark){ 0 }, like->plain,
                                     like->length - PGM_SEAL_OVERHEAD, sealed));
        g_ptr_array_add(made, sealed);
        pgm_keyring_free(ring);
    }
    return made;
}

TEST(a_flood_of_recorded_salts_is_rationed_and_keeps_no_newcomer_out)
{
    enum { RECORDINGS = 2000, ROUNDS = 300, A_ROUND = 50 };
    world = new_world(1);
    const GPtrArray *tape = start_recording(world);
    pgm_sock_t *receiver = open_sealed(sim_add_host(world), "", PGM_RECEIVER);
    pgm_sock_t *source = open_sealed(sim_add_host(world), "", PGM_SENDER);
    sim_host *intruder = sim_add_host(world);
    sim_run_for(world, SIM_MS);
    const sim_packet *likes[] = { first_of(tape, PGM_SPM), first_of(tape, PGM_CHALLENGE) };
    GPtrArray *recordings[] = { make_recordings(likes[0], RECORDINGS),
                                make_recordings(likes[1], RECORDINGS) };
    pgm_sock_t *new_receiver = NULL;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < 2 * A_ROUND; i++)
            sim_inject(intruder, likes[i % 2],
                       recordings[i % 2]->pdata[(round * A_ROUND + i / 2) % RECORDINGS],
                       likes[i % 2]->length);
        if (round == ROUNDS - 2) {
            new_receiver = open_sealed(sim_add_host(world), "", PGM_RECEIVER);
            send_text(open_sealed(sim_add_host(world), "", PGM_SENDER), "from a new source");
            send_text(source, "from the old one");
        }
        sim_run_for(world, SIM_MS);
    }
    assert_exactly(drain(receiver), 2);
    assert_exactly(drain(new_receiver), 2);
    assert_at_most(counters_of(receiver).key_derivations, 512 + 2 * ROUNDS + 10);
    assert_at_most(counters_of(source).key_derivations, 512 + 2 * ROUNDS + 10);
    assert_at_least(counters_of(source).dropped_seal_limit, 0.5 * ROUNDS * A_ROUND);
    assert_at_most(counters_of(receiver).challenges_sent, 64 * 8);
    g_ptr_array_unref(recordings[0]);
    g_ptr_array_unref(recordings[1]);
}

/* Their labels are true and their times current, but were made for another direction or source. */
TEST(the_headers_of_a_live_crowd_cost_no_derivations_wherever_they_are_moved)
{
    enum { CROWD = 700 };
    world = new_world(1);
    const GPtrArray *tape = start_recording(world);
    pgm_sock_t *source = open_sealed(sim_add_host(world), "", PGM_SENDER);
    for (int i = 0; i < CROWD; i++)
        open_sealed(sim_add_host(world), "", PGM_RECEIVER);
    send_text(source, "first");
    sim_run_for(world, 10 * SIM_MS);
    const unsigned recorded = tape->len;
    sim_host *hosts[] = { sim_add_host(world), sim_add_host(world), sim_add_host(world) };
    pgm_sock_t *receiver = open_sealed(hosts[0], "", PGM_RECEIVER);
    hosts[1]->out[0].is_cut = true; /* so the crowd is unknown to it */
    pgm_sock_t *other = open_sealed(hosts[1], "", PGM_SENDER);
    const pgm_addr group = sim_group(AF_INET);
    sim_run_for(world, 10 * SIM_MS);
    const uint64_t before = counters_of(receiver).key_derivations +
                            counters_of(other).key_derivations +
                            counters_of(source).key_derivations;

    for (unsigned i = 0; i < recorded; i++) {
        sim_packet like = *(const sim_packet *)tape->pdata[i];
        uint8_t bytes[1500];
        pgm_sealed header;
        pgm_sealed_read(memcpy(bytes, like.bytes, like.length), &header);
        if (!header.is_upstream)
            continue;
        header.mark.count += 100;
        pgm_sealed_write(&header, bytes);
        sim_inject(hosts[2], &like, bytes, like.length);
        header.is_upstream = false;
        header.binding = pgm_group_code(&group);
        pgm_sealed_write(&header, bytes);
        like.to = sim_host_address(hosts[0], AF_INET, 0);
        sim_inject(hosts[2], &like, bytes, like.length);
        header.is_upstream = true;
        header.tsi = sim_tsi(other);
        header.binding = 1;
        pgm_sealed_write(&header, bytes);
        like.to = sim_host_address(hosts[1], AF_INET, 0);
        sim_inject(hosts[2], &like, bytes, like.length);
    }
    sim_run_for(world, 2 * SIM_MS);
    assert_at_least(counters_of(source).dropped_forged, CROWD);
    assert_at_least(counters_of(receiver).dropped_wrong_key, CROWD - 5);
    assert_at_least(counters_of(other).dropped_wrong_key, CROWD - 5);
    assert_at_most(counters_of(receiver).key_derivations + counters_of(other).key_derivations +
                       counters_of(source).key_derivations - before,
                   5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEALED_TEST(no_packet_of_any_type_opens_with_a_bit_flipped_or_cut_short),
        SEALED_TEST(a_flood_of_invented_salts_costs_no_memory_no_derivations_and_no_answers),
        SEALED_TEST(a_flood_of_recorded_salts_is_rationed_and_keeps_no_newcomer_out),
        SEALED_TEST(the_headers_of_a_live_crowd_cost_no_derivations_wherever_they_are_moved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
