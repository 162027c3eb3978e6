/* Each allocation that the library makes for a stream fails in turn. */
#include "heap.h"
#include "script.h"

enum { MESSAGES = 24, LARGEST = 30000 };

/* What became of each message. Every one starts with its number. */
typedef struct outcome {
    pgm_sock_t *receiver;
    bool uses_vectors;
    unsigned deliveries[MESSAGES];
    bool is_covered[MESSAGES]; /* by a loss report */
    uint64_t first_sqns[MESSAGES];
    uint32_t causes;
    bool has_ended;
} outcome;

static size_t fill(uint8_t *message, unsigned number)
{
    const size_t lengths[] = { 1, 100, 3000, 100, 100, LARGEST };
    const size_t length = lengths[number % G_N_ELEMENTS(lengths)];
    for (size_t i = 0; i < length; i++)
        message[i] = (uint8_t)(number + i % 251);
    return length;
}

static void note_message(outcome *result, const uint8_t *data, size_t length)
{
    static uint8_t expected[LARGEST];
    assert_in_range(data[0], 0, MESSAGES - 1);
    assert_int_equal(length, fill(expected, data[0]));
    assert_int_equal(memcmp(data, expected, length), 0);
    result->deliveries[data[0]]++;
}

static int read_vector(outcome *result)
{
    static uint8_t copy[LARGEST];
    struct pgm_msgv_t entry;
    const int status =
        pgm_recvmsg(result->receiver, &entry, MSG_DONTWAIT | MSG_ERRQUEUE, NULL, NULL);
    if (status == PGM_IO_STATUS_RESET)
        pgm_free_skb(entry.msgv_skb[0]);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    size_t length = 0;
    for (size_t i = 0; i < entry.msgv_len; length += entry.msgv_skb[i++]->len)
        memcpy(copy + length, entry.msgv_skb[i]->data, entry.msgv_skb[i]->len);
    note_message(result, copy, length);
    return status;
}

static int read_view(outcome *result)
{
    struct pgm_message message;
    size_t count = 0;
    const int status = pgm_recv_batch(result->receiver, &message, 1, MSG_DONTWAIT, &count);
    if (status == PGM_IO_STATUS_NORMAL)
        note_message(result, message.data, message.length);
    return status;
}

static void read_what_there_is(outcome *result)
{
    for (;;) {
        const int status = result->uses_vectors ? read_vector(result) : read_view(result);
        struct pgm_event event;
        if (status == PGM_IO_STATUS_ERROR) {
            assert_non_null(strstr(pgm_last_error(), "memory"));
        } else if (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT) {
            assert_true(pgm_last_event(result->receiver, &event));
            result->has_ended |= event.type == PGM_EVENT_SOURCE_ENDED;
            for (unsigned i = 0; event.type == PGM_EVENT_LOSS && i < MESSAGES; i++)
                result->is_covered[i] |= result->first_sqns[i] - event.sqn < event.count;
            /* Later packets of the same message are reported as they come. */
            result->causes |= event.causes;
            assert_true(result->causes == 0 || result->causes & PGM_LOSS_NO_MEMORY);
            assert_int_equal(event.causes & ~(uint32_t)(PGM_LOSS_NO_MEMORY | PGM_LOSS_INCOMPLETE),
                             0);
        } else if (status != PGM_IO_STATUS_NORMAL) {
            return;
        }
    }
}

/* Finds the first packet of each message that has one to itself. */
static bool note_packet(const sim_packet *packet, enum sim_stage stage, sim_host *host, void *data)
{
    const pgm_packet *pgm = &packet->pgm;
    (void)host;
    if (stage == SIM_SENT && pgm->type == PGM_ODATA && !pgm->is_private && pgm->flags == 0 &&
        (!(pgm->has & PGM_HAS_FRAGMENT) || pgm->fragment.offset == 0))
        ((outcome *)data)->first_sqns[pgm->payload[0]] = pgm->sqn;
    return true;
}

/* Returns whether any allocation failed. */
static bool transfer(const char *options, bool uses_vectors, uint64_t from, uint64_t run_length)
{
    static uint8_t message[LARGEST];
    static outcome result;
    sim_world *world = new_world(1);
    sim_host *host = sim_add_host(world);
    g_autofree char *all = g_strconcat("events=on&stats=off&rate=1Gbit&", options, NULL);
    heap = (heap_watch){ 0 };
    result =
        (outcome){ .receiver = must_open(host, all, PGM_RECEIVER), .uses_vectors = uses_vectors };
    memset(result.first_sqns, 0xff, sizeof result.first_sqns);
    pgm_sock_t *source = must_open(sim_add_host(world), all, PGM_SENDER);
    sim_add_filter(world, note_packet, &result);
    host->in[0].loss = 0.1;
    heap.fail_from = heap.calls + from;
    heap.fail_until = heap.fail_from + run_length;

    for (unsigned number = 0; number < MESSAGES; number++) {
        const size_t length = fill(message, number);
        while (pgm_send(source, message, length, NULL) != PGM_IO_STATUS_NORMAL)
            assert_non_null(strstr(pgm_last_error(), "memory"));
        sim_run_for(world, number % 3 ? 0 : SIM_MS);
        read_what_there_is(&result);
    }
    for (int i = 0; i < 100; i++) {
        sim_run_for(world, 100 * SIM_MS);
        read_what_there_is(&result);
    }
    pgm_finish(source);
    read_what_there_is(&result);
    heap.fail_until = 0;
    for (unsigned i = 0; i < MESSAGES; i++)
        if (result.deliveries[i] + result.is_covered[i] != 1)
            fail_msg("%s, failing from %u on: message %u came %u times, and is %sreported lost",
                     options, (unsigned)from, i, result.deliveries[i],
                     result.is_covered[i] ? "" : "not ");
    assert_true(result.has_ended);
    assert_int_equal(end_simulation(NULL), 0);
    assert_at_most(MAX(heap.bytes, 0), 0);
    return heap.failures > 0;
}

TEST(failed_allocations_lose_nothing_silently)
{
    const char *const options[] = { "batch=on", "order=arrival", "fec=4+1", "bundle=on&flow=on" };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        uint64_t from = 0;
        while (transfer(options[i], i % 2, from, 1) && transfer(options[i], i % 2 == 0, from, 12))
            from++;
        assert_at_least(from, 100);
    }
}

TEST(opening_without_memory_fails_and_says_so)
{
    for (uint64_t from = 0;; from++) {
        sim_world *world = new_world(1);
        sim_host *host = sim_add_host(world);
        heap = (heap_watch){ .fail_from = from, .fail_until = from + 1 };
        const pgm_sock_t *sock = sim_open(host, "", PGM_SENDER | PGM_RECEIVER);
        heap.fail_until = 0;
        if (heap.failures == 0) {
            assert_non_null(sock);
            assert_at_least(from, 5);
            return;
        }
        assert_null(sock);
        assert_non_null(strstr(sim_open_error(world), "memory"));
        assert_at_most(MAX(heap.bytes, 0), 0);
    }
}

TEST(a_missed_start_is_reported_without_memory)
{
    script play = with_receiver("");
    say_data(&play, PGM_ODATA, 5);
    pass(&play, 12 * SIM_SECOND);
    assert_reads(&play, "5");
    pgm_packet spm = spm_packet(&play, 6);
    spm.has = PGM_HAS_SESSION;
    spm.session = (pgm_session){ .nonce = 1, .age_ms = 12000, .ambient_ms = 1000 };
    heap = (heap_watch){ .fail_until = UINT64_MAX };
    say(&play, &spm);
    heap.fail_until = 0;
    assert_reads(&play, "lost:0+5");
}

TEST(an_error_gets_through_with_no_memory_to_describe_it)
{
    for (uint64_t spared = 0; spared < 2; spared++) {
        pgm_error_t *error = NULL;
        heap = (heap_watch){ .fail_from = spared, .fail_until = UINT64_MAX };
        pgm_set_error(&error, PGM_ERROR_DOMAIN_RECV, PGM_ERROR_CONNRESET, "lost %d packets", 3);
        pgm_prefix_error(&error, "feed: ");
        heap.fail_until = 0;
        assert_int_equal(error->code, PGM_ERROR_NOMEM);
        assert_string_equal(pgm_last_error(), "lost 3 packets");
        pgm_error_free(error);
        assert_int_equal(heap.bytes, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SIM_TEST(failed_allocations_lose_nothing_silently),
        SIM_TEST(opening_without_memory_fails_and_says_so),
        SIM_TEST(a_missed_start_is_reported_without_memory),
        SIM_TEST(an_error_gets_through_with_no_memory_to_describe_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
