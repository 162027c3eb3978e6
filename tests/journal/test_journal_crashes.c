/* Writers that die, and power that fails, at any call of the disk, those of recovery included.
 * The argument is the number of seeds, each of which has LIVES crashes. */
#include "journals.h"

#include <inttypes.h>

enum { LIVES = 12 };

static uint64_t seeds = 150;
static uint64_t seed;

typedef struct sighting {
    uint32_t epoch;
    bool is_safe; /* no crash so far may have taken it */
    bool is_synced;
} sighting;

typedef struct history {
    GArray *seen; /* by position: what a writer called written, or a reader gave */
    uint64_t stream;
    uint64_t expired_end;
    uint64_t life_began_at;
    bool has_lost_power;
    uint64_t holes;
} history;

#define require(condition, position)                                                            \
    do {                                                                                        \
        if (!(condition))                                                                       \
            fail_msg("seed %" PRIu64 ", position %" PRIu64 ": %s", seed, position, #condition); \
    } while (0)

static sighting *sighting_at(history *past, uint64_t position)
{
    if (position >= past->seen->len)
        g_array_set_size(past->seen, (guint)position + 1);
    return &g_array_index(past->seen, sighting, position);
}

static void see(history *past, uint64_t position, uint32_t epoch)
{
    sighting *it = sighting_at(past, position);
    require(it->epoch == 0 || it->epoch == epoch, position);
    it->epoch = epoch;
    it->is_safe = true;
}

static void note_progress(history *past)
{
    const pgm_journal_progress progress = pgm_journal_get_progress(writer);
    for (uint64_t position = past->life_began_at; position < progress.written_end; position++)
        see(past, position, progress.epoch);
    for (uint64_t position = 1; position < progress.synced_end; position++)
        sighting_at(past, position)->is_synced = sighting_at(past, position)->is_safe;
}

static void audit(history *past, bool may_expire)
{
    pgm_journal_reader_close(reader);
    reader = pgm_journal_reader_open(&disk->calls, FOLDER, NULL);
    if (past->stream == 0)
        return;
    require(reader && summary().stream == past->stream, past->stream);
    pgm_journal_seek(reader, 1);
    uint64_t end = 1;
    pgm_record record;
    int count;
    while ((count = pgm_journal_read(reader, &record, 1, NULL)) > 0) {
        require(record.position == end, end);
        end += record.count;
        if (record.kind == PGM_RECORD_MESSAGE) {
            check_message(&record, *(const uint8_t *)record.data);
            see(past, record.position, *(const uint8_t *)record.data);
        } else if (pgm_record_is_hole(&record) && !(may_expire && end <= past->expired_end)) {
            require(past->has_lost_power, record.position);
            past->holes++;
            for (uint64_t at = MAX(record.position, past->expired_end); at < end; at++)
                require(!sighting_at(past, at)->is_safe, at);
        }
    }
    require(count == 0 && summary().end == end, end);
    for (; end < past->seen->len; end++)
        require(!sighting_at(past, end)->is_safe, end);
}

static void live(history *past, const pgm_journal_options *options, uint64_t *random)
{
    if (!try_writer(options, NULL)) {
        require(disk->is_frozen, UINT64_C(0));
        return;
    }
    past->stream = past->stream ? past->stream : pgm_journal_get_progress(writer).stream;
    past->life_began_at = pgm_journal_next_position(writer);
    require(past->life_began_at == 1 || sighting_at(past, past->life_began_at)->epoch == 0,
            past->life_began_at);
    while (!disk->is_frozen) {
        append_messages(sim_random(random) % 30);
        pgm_journal_submit(writer);
        now_ns += sim_random(random) % (SECOND_NS / 3);
        if (sim_chance(random, 0.7))
            pgm_journal_write(writer, now_ns, NULL);
        if (sim_chance(random, 0.5))
            pgm_journal_tend(writer, now_ns, NULL);
        note_progress(past);
        past->expired_end = MAX(past->expired_end, pgm_journal_get_progress(writer).first);
        if (sim_chance(random, 0.02) && !options->retain_bytes) {
            pgm_journal_writer_close(g_steal_pointer(&writer), NULL);
            return;
        }
    }
}

static uint64_t crash_repeatedly(void)
{
    static const uint64_t syncs[] = { 0, SECOND_NS / 5, SECOND_NS, PGM_SYNC_NEVER };
    uint64_t random = seed;
    const pgm_journal_options options = { .sync_ns = syncs[seed % G_N_ELEMENTS(syncs)],
                                          .retain_bytes = seed % 5 == 0 ? 40 << 10 : 0,
                                          .segment_size = 4 << 10,
                                          .reserve = 100 };
    const double chance_of_cut = seed % 3 == 0 ? 0 : 0.6;
    history past = { .seen = g_array_new(FALSE, TRUE, sizeof(sighting)) };
    for (unsigned life = 0; life < LIVES; life++) {
        disk->freezes_in = 1 + sim_random(&random) % (sim_chance(&random, 0.3) ? 15 : 150);
        live(&past, &options, &random);
        kill_writer();
        disk->is_frozen = false;
        disk->freezes_in = 0;
        if (sim_chance(&random, 0.5))
            audit(&past, options.retain_bytes);
        if (sim_chance(&random, chance_of_cut)) {
            sim_disk_cut_power(disk);
            past.has_lost_power = true;
            for (uint64_t position = 0; position < past.seen->len; position++)
                sighting_at(&past, position)->is_safe = sighting_at(&past, position)->is_synced;
        }
        audit(&past, options.retain_bytes);
    }
    g_array_unref(past.seen);
    return past.holes;
}

TEST(test_no_position_has_two_contents_and_nothing_safe_is_lost)
{
    uint64_t holes = 0;
    for (seed = 1; seed <= seeds; seed++) {
        new_disk(&(void *){ &seed });
        holes += crash_repeatedly();
        free_disk(NULL);
    }
    assert_at_least(holes, seeds);
}

int main(int count, char **arguments)
{
    if (count > 1)
        seeds = g_ascii_strtoull(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_position_has_two_contents_and_nothing_safe_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
