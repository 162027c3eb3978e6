/* What a reader can tell of a journal as a whole, from a few of its blocks. */
#include "base/numbers.h"
#include "journal/reading.h"

static GArray *list_afresh(pgm_journal_reader *reader, pgm_error_t **error)
{
    return pgm_reader_refresh(reader, error) ? pgm_list_segments(&reader->folder, error) : NULL;
}

/* A segment that retention has just removed counts as empty, here and below. */
static uint64_t first_time_in(pgm_segment *segment, uint64_t first)
{
    pgm_found_block found;
    if (pgm_segment_open(segment, first) < 0 ||
        !pgm_segment_find(segment, PGM_SEGMENT_HEAD, &found))
        return 0;
    while (found.block.time_ns == 0) {
        if (!pgm_segment_find(segment, pgm_block_end(&found), &found))
            return 0;
    }
    pgm_record record = { 0 };
    return pgm_message_decode(&found.body, found.body + found.block.length, &record)
               ? record.time_ns
               : found.block.time_ns;
}

static void find_end(pgm_segment *segment, const GArray *segments, pgm_journal_summary *summary)
{
    summary->end = pgm_max(summary->synced_end, pgm_segment_at(segments, segments->len - 1));
    for (size_t place = segments->len; place-- > 0;) {
        pgm_found_block last;
        if (pgm_segment_open(segment, pgm_segment_at(segments, place)) == 0 &&
            pgm_segment_find_last(segment, &last)) {
            summary->end = pgm_max(summary->end, last.block.position + last.block.count);
            summary->last_time_ns = last.block.time_ns;
            return;
        }
    }
}

bool pgm_journal_summarize(pgm_journal_reader *reader, pgm_journal_summary *summary,
                           pgm_error_t **error)
{
    g_autoptr(GArray) segments = list_afresh(reader, error);
    if (!segments)
        return false;
    const pgm_journal_state *state = &reader->state;
    *summary = (pgm_journal_summary){ .stream = state->identity.stream,
                                      .first = pgm_max(state->synced_end, 1),
                                      .end = pgm_max(state->synced_end, 1),
                                      .synced_end = state->synced_end,
                                      .segments = segments->len,
                                      .epoch = state->epoch,
                                      .is_copy = state->identity.is_copy,
                                      .is_closed = state->is_closed,
                                      .has_lost_state = reader->has_lost_state };
    if (segments->len == 0)
        return true;
    pgm_segment segment = { .folder = &reader->folder, .salt = state->identity.salt };
    summary->first = pgm_segment_at(segments, 0);
    for (size_t place = 0; place < segments->len && summary->first_time_ns == 0; place++)
        summary->first_time_ns = first_time_in(&segment, pgm_segment_at(segments, place));
    find_end(&segment, segments, summary);
    const bool is_read = pgm_segment_check(&segment, error);
    pgm_segment_close(&segment);
    return is_read;
}

uint64_t pgm_journal_measure(pgm_journal_reader *reader)
{
    g_autoptr(GArray) segments = pgm_list_segments(&reader->folder, NULL);
    uint64_t bytes = 0;
    for (size_t place = 0; segments && place < segments->len; place++)
        bytes += pgm_segment_bytes(&reader->folder, pgm_segment_at(segments, place));
    return bytes;
}

uint64_t pgm_journal_position_back(pgm_journal_reader *reader, uint64_t bytes)
{
    g_autoptr(GArray) segments = pgm_list_segments(&reader->folder, NULL);
    uint64_t found = 0;
    for (size_t place = segments ? segments->len : 0; place-- > 0;) {
        found += pgm_segment_bytes(&reader->folder, pgm_segment_at(segments, place));
        if (found >= bytes)
            return pgm_segment_at(segments, place);
    }
    return 0;
}

/* A position that no message of that time or later comes before. Damage makes it earlier. */
static uint64_t position_before(pgm_journal_reader *reader, const GArray *segments,
                                uint64_t time_ns)
{
    pgm_segment_head head;
    size_t low = 0;
    for (size_t high = segments->len; high - low > 1;) {
        const size_t middle = low + (high - low) / 2;
        if (pgm_read_segment_head(&reader->folder, pgm_segment_at(segments, middle), &head) ==
                PGM_HEAD_GOOD &&
            head.time_before_ns < time_ns)
            low = middle;
        else
            high = middle;
    }
    uint64_t position = pgm_segment_at(segments, low);
    pgm_segment segment = { .folder = &reader->folder, .salt = reader->state.identity.salt };
    pgm_found_block found;
    if (pgm_segment_open(&segment, position) == 0 &&
        pgm_segment_look_up(&segment, UINT64_MAX, time_ns, &found))
        position = found.block.position;
    pgm_segment_close(&segment);
    return position;
}

bool pgm_journal_seek_time(pgm_journal_reader *reader, uint64_t time_ns, uint64_t *position,
                           bool *is_cut_short, pgm_error_t **error)
{
    g_autoptr(GArray) segments = list_afresh(reader, error);
    if (!segments)
        return false;
    *position = pgm_max(reader->state.synced_end, 1);
    *is_cut_short = false;
    if (segments->len > 0) {
        pgm_segment_head oldest;
        *is_cut_short = pgm_read_segment_head(&reader->folder, pgm_segment_at(segments, 0),
                                              &oldest) == PGM_HEAD_GOOD &&
                        oldest.time_before_ns >= pgm_max(time_ns, 1);
        *position = position_before(reader, segments, time_ns);
    }
    pgm_journal_seek(reader, *position);
    /* A hole may hide messages of any time up to that of the record after it, so only a record that
     * is known to be too early moves the position. */
    pgm_record record;
    int count;
    while ((count = pgm_journal_read(reader, &record, 1, error)) > 0) {
        if (record.kind == PGM_RECORD_DAMAGED || record.kind == PGM_RECORD_EXPIRED)
            continue;
        if (record.time_ns >= time_ns)
            break;
        *position = record.position + record.count;
    }
    pgm_journal_seek(reader, *position);
    return count >= 0;
}
