/* A reader walks from block to block, and knows the position that the next must start at. Bytes
 * that are no block count as damage only once something shows that the journal goes on past them: a
 * later block, a later segment or the state. Until then a writer may be at work there. */
#include "base/numbers.h"
#include "journal/reading.h"

#include <errno.h>
#include <string.h>

typedef enum step { WENT_ON, GAVE_RECORD, AT_END, FAILED } step;

bool pgm_reader_refresh(pgm_journal_reader *reader, pgm_error_t **error)
{
    pgm_journal_state state;
    bool is_found;
    if (!pgm_read_state(&reader->folder, &state, &is_found, error))
        return false;
    reader->has_lost_state = !is_found;
    if (!is_found)
        return true;
    if (reader->state.identity.stream && state.identity.stream != reader->state.identity.stream) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED,
                      "the journal in %s has been replaced by that of another stream",
                      reader->folder.path);
        return false;
    }
    reader->is_in_last_segment &= state.epoch == reader->state.epoch;
    reader->state = state;
    reader->segment.salt = state.identity.salt;
    return true;
}

static bool salvage_state(pgm_journal_reader *reader, pgm_error_t **error)
{
    g_autoptr(GArray) segments = pgm_list_segments(&reader->folder, error);
    if (!segments)
        return false;
    if (segments->len == 0) {
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_NOENT, "there is no journal in %s",
                      reader->folder.path);
        return false;
    }
    if (!pgm_salvage_identity(&reader->folder, segments, &reader->state.identity, error))
        return false;
    reader->segment.salt = reader->state.identity.salt;
    return true;
}

pgm_journal_reader *pgm_journal_reader_open(pgm_disk *disk, const char *folder, pgm_error_t **error)
{
    pgm_journal_reader *reader = g_new0(pgm_journal_reader, 1);
    reader->folder = (pgm_folder){ disk, g_strdup(folder) };
    reader->segment.folder = &reader->folder;
    if (pgm_reader_refresh(reader, error) &&
        (!reader->has_lost_state || salvage_state(reader, error)))
        return reader;
    pgm_journal_reader_close(reader);
    return NULL;
}

void pgm_journal_reader_close(pgm_journal_reader *reader)
{
    if (!reader)
        return;
    pgm_segment_close(&reader->segment);
    g_free(reader->damaged_path);
    g_free(reader->folder.path);
    g_free(reader);
}

void pgm_journal_seek(pgm_journal_reader *reader, uint64_t position)
{
    reader->wanted = position;
    reader->is_placed = false;
    reader->next = NULL;
    reader->latest.time_ns = 0;
}

/* Moves past a record that is no message, and gives it unless it lies before what is wanted. */
static step pass(pgm_journal_reader *reader, pgm_record *record)
{
    const uint64_t end = record->position + record->count;
    reader->position = end;
    reader->latest.time_ns = record->time_ns = pgm_max(record->time_ns, reader->latest.time_ns);
    if (record->count ? end <= reader->wanted : end < reader->wanted)
        return WENT_ON;
    record->position = pgm_max(record->position, reader->wanted);
    record->count = end - record->position;
    return GAVE_RECORD;
}

static step pass_hole(pgm_journal_reader *reader, pgm_record_kind kind, uint64_t end,
                      pgm_record *record)
{
    const uint64_t count = pgm_max(end, reader->position) - reader->position;
    *record = (pgm_record){ .kind = kind,
                            .position = reader->position,
                            .count = count,
                            .is_estimate = count >= PGM_DEFAULT_RESERVE / 2 };
    return pass(reader, record);
}

static step pass_damage(pgm_journal_reader *reader, uint64_t offset, uint64_t end_offset,
                        uint64_t end, pgm_record *record)
{
    g_free(reader->damaged_path);
    reader->damaged_path = g_strdup(reader->segment.path);
    reader->damage = (pgm_journal_damage){ reader->damaged_path, offset, end_offset - offset };
    return pass_hole(reader, PGM_RECORD_DAMAGED, end, record);
}

static bool is_listed(const pgm_folder *folder, uint64_t first)
{
    g_autoptr(GArray) segments = pgm_list_segments(folder, NULL);
    return !segments ||
           (segments->len > 0 &&
            pgm_segment_at(segments, pgm_segment_before(segments, first + 1)) == first);
}

/* AT_END if retention has just removed it. */
static step enter_segment(pgm_journal_reader *reader, uint64_t first, pgm_error_t **error)
{
    const int result = pgm_segment_open(&reader->segment, first);
    if (result == -ENOENT && !is_listed(&reader->folder, first))
        return AT_END;
    if (result < 0) {
        g_autofree char *path = pgm_segment_path(&reader->folder, first, PGM_SEGMENT_SUFFIX);
        pgm_disk_fail(error, result, "open", path);
        return FAILED;
    }
    pgm_segment_head head;
    const bool has_head = pgm_segment_size(&reader->segment) > PGM_SEGMENT_HEAD;
    const pgm_head_verdict verdict = pgm_read_segment_head(&reader->folder, first, &head);
    if (verdict == PGM_HEAD_TOO_NEW) {
        pgm_fail_too_new(error, reader->segment.path);
        reader->is_placed = false;
        return FAILED;
    }
    /* Retention may have removed it just now. */
    reader->has_bad_head =
        has_head && verdict == PGM_HEAD_BAD && pgm_segment_exists(&reader->folder, first);
    reader->has_told_tail = false;
    reader->offset = PGM_SEGMENT_HEAD;
    reader->wanted = pgm_max(reader->wanted, reader->position);
    reader->position = first;
    return WENT_ON;
}

static step find_place(pgm_journal_reader *reader, pgm_record *record, pgm_error_t **error)
{
    g_autoptr(GArray) segments = pgm_list_segments(&reader->folder, error);
    if (!segments || !pgm_reader_refresh(reader, error))
        return FAILED;
    if (segments->len == 0 || reader->state.identity.stream == 0)
        return AT_END;
    const size_t place = pgm_segment_before(segments, reader->wanted);
    const uint64_t first = pgm_segment_at(segments, place);
    reader->position = reader->wanted;
    if (reader->wanted > 0 && reader->wanted < first) {
        const step result = pass_hole(reader, PGM_RECORD_EXPIRED, first, record);
        reader->wanted = first;
        return result;
    }
    const step entered = enter_segment(reader, first, error);
    if (entered != WENT_ON)
        return entered == AT_END ? WENT_ON : FAILED;
    reader->wanted = pgm_max(reader->wanted, first);
    reader->is_placed = true;
    reader->is_in_last_segment = place + 1 == segments->len;
    pgm_found_block found;
    if (reader->wanted > first &&
        pgm_segment_look_up(&reader->segment, reader->wanted, UINT64_MAX, &found)) {
        reader->offset = found.offset;
        reader->position = found.block.position;
        reader->has_bad_head = false;
    }
    return WENT_ON;
}

static step enter_block(pgm_journal_reader *reader, const pgm_found_block *found,
                        pgm_record *record)
{
    const pgm_block *block = &found->block;
    reader->offset = pgm_block_end(found);
    reader->has_told_tail = false;
    if (block->kind != PGM_RECORD_MESSAGE) {
        *record = (pgm_record){ .kind = block->kind,
                                .code = block->code,
                                .position = block->position,
                                .count = block->count,
                                .time_ns = block->time_ns,
                                .source = block->source,
                                .is_estimate = block->is_estimate };
        return pass(reader, record);
    }
    if (block->position + block->count <= reader->wanted) {
        reader->position = block->position + block->count;
        reader->latest.time_ns = block->time_ns;
        return WENT_ON;
    }
    reader->next = found->body;
    reader->body_end = found->body + block->length;
    reader->block_offset = found->offset;
    reader->block_end_position = block->position + block->count;
    reader->latest = (pgm_record){ .kind = PGM_RECORD_MESSAGE,
                                   .code = block->code,
                                   .index = block->index,
                                   .count = 1,
                                   .source = block->source,
                                   .topic = "" };
    return WENT_ON;
}

/* Stops at a message that cannot be decoded, and goes on into any block that is already in memory.
 */
static size_t take_messages(pgm_journal_reader *reader, pgm_record *records, size_t capacity)
{
    size_t count = 0;
    while (reader->next && count < capacity) {
        const uint8_t *at = reader->next;
        if (!pgm_message_decode(&at, reader->body_end, &reader->latest)) {
            reader->next = reader->body_end;
            break;
        }
        reader->latest.position = reader->position++;
        if (reader->latest.position >= reader->wanted)
            records[count++] = reader->latest;
        reader->next = reader->position < reader->block_end_position ? at : NULL;
        pgm_found_block found;
        if (!reader->next && count < capacity &&
            pgm_segment_peek(&reader->segment, reader->offset, &found) &&
            found.block.kind == PGM_RECORD_MESSAGE && found.block.position == reader->position)
            enter_block(reader, &found, NULL);
    }
    return count;
}

static step take_block(pgm_journal_reader *reader, pgm_record *record)
{
    pgm_segment *segment = &reader->segment;
    const uint64_t offset = reader->offset;
    pgm_found_block found;
    if (!pgm_segment_find(segment, offset, &found))
        return AT_END;
    pgm_found_block again;
    if (found.offset > offset && pgm_segment_get(segment, offset, &again))
        found = again;
    if (found.offset == offset && found.block.position == reader->position)
        return enter_block(reader, &found, record);
    const bool goes_back = found.block.position < reader->position;
    reader->offset = goes_back ? pgm_block_end(&found) : found.offset;
    return pass_damage(reader, offset, reader->offset, found.block.position, record);
}

/* Stores the first position of the segment after this one, or 0, and that of the oldest. */
static bool find_successor(pgm_journal_reader *reader, uint64_t *successor, uint64_t *oldest,
                           pgm_error_t **error)
{
    const uint64_t first = reader->segment.first;
    *successor = *oldest = 0;
    if (reader->position > first && pgm_segment_exists(&reader->folder, reader->position)) {
        *successor = reader->position;
        return true;
    }
    /* Retention removes the oldest first, so a successor cannot have come and gone. */
    if (reader->is_in_last_segment && reader->state.synced_end <= reader->position &&
        pgm_segment_size(&reader->segment) == reader->offset &&
        pgm_segment_exists(&reader->folder, first))
        return true;
    g_autoptr(GArray) segments = pgm_list_segments(&reader->folder, error);
    if (!segments)
        return false;
    for (size_t place = segments->len; place-- > 0;) {
        *oldest = pgm_segment_at(segments, place);
        *successor = *oldest > first ? *oldest : *successor;
    }
    reader->is_in_last_segment = *successor == 0;
    return true;
}

static step leave_segment(pgm_journal_reader *reader, pgm_record *record, pgm_error_t **error)
{
    uint64_t successor;
    uint64_t oldest;
    if (!pgm_reader_refresh(reader, error) || !find_successor(reader, &successor, &oldest, error))
        return FAILED;
    const uint64_t size = pgm_max(pgm_segment_size(&reader->segment), reader->offset);
    /* Whatever those say is written is in the file by now. */
    const step last_look = take_block(reader, record);
    if (last_look != AT_END)
        return last_look;
    if (!pgm_segment_check(&reader->segment, error))
        return FAILED;
    const uint64_t end = successor ? successor : reader->state.synced_end;
    const bool has_tail = size > reader->offset && !reader->has_told_tail;
    if (has_tail && (successor || end > reader->position || reader->state.is_closed)) {
        /* A writer says that it has opened before it writes. */
        const uint64_t serial = reader->state.serial;
        if (!pgm_reader_refresh(reader, error))
            return FAILED;
        if (reader->state.serial != serial && !successor && end <= reader->position)
            return WENT_ON;
        reader->has_told_tail = true;
        return pass_damage(reader, reader->offset, size, end, record);
    }
    if (end > reader->position)
        return oldest > reader->segment.first ? pass_hole(reader, PGM_RECORD_EXPIRED, end, record)
                                              : pass_damage(reader, size, size, end, record);
    reader->loose_bytes = has_tail ? size - reader->offset : 0;
    if (!successor)
        return AT_END;
    const step entered = enter_segment(reader, successor, error);
    if (entered != AT_END)
        return entered;
    pgm_journal_seek(reader, pgm_max(reader->wanted, reader->position));
    return WENT_ON;
}

static step take_step(pgm_journal_reader *reader, pgm_record *record, pgm_error_t **error)
{
    if (!reader->is_placed)
        return find_place(reader, record, error);
    if (reader->next) {
        reader->next = NULL;
        return pass_damage(reader, reader->block_offset, reader->offset, reader->block_end_position,
                           record);
    }
    if (reader->has_bad_head) {
        reader->has_bad_head = false;
        return pass_damage(reader, 0, PGM_SEGMENT_HEAD, reader->position, record);
    }
    const step taken = take_block(reader, record);
    if (taken != AT_END)
        return taken;
    return pgm_segment_check(&reader->segment, error) ? leave_segment(reader, record, error)
                                                      : FAILED;
}

int pgm_journal_read(pgm_journal_reader *reader, pgm_record *records, size_t capacity,
                     pgm_error_t **error)
{
    reader->loose_bytes = 0;
    while (capacity > 0) {
        const size_t count = take_messages(reader, records, pgm_min(capacity, INT32_MAX));
        if (count > 0)
            return (int)count;
        const step taken = take_step(reader, records, error);
        if (taken != WENT_ON)
            return taken == FAILED ? -1 : taken == GAVE_RECORD;
    }
    return 0;
}

pgm_journal_damage pgm_journal_last_damage(const pgm_journal_reader *reader)
{
    return reader->damage;
}

uint64_t pgm_journal_loose_bytes(const pgm_journal_reader *reader)
{
    return reader->loose_bytes;
}
