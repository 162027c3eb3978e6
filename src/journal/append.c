/* The first stage: records into blocks in memory. */
#include "base/numbers.h"
#include "journal/writing.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_LEAD = 4 };

uint64_t pgm_journal_next_position(const pgm_journal_writer *writer)
{
    return writer->appender.position;
}

static void queue(pgm_appender *appender, pgm_draft *draft)
{
    draft->next = NULL;
    appender->ticket += PGM_BLOCK_HEAD + draft->block.length;
    pgm_drafts_move(&appender->closed, &(pgm_drafts){ draft, draft });
}

static void close_block(pgm_appender *appender)
{
    pgm_draft *draft = appender->open;
    if (!draft)
        return;
    draft->block.length = (uint32_t)(appender->at - draft->bytes - PGM_BLOCK_HEAD);
    draft->block.count = appender->position - draft->block.position;
    draft->block.time_ns = appender->time_ns;
    queue(appender, draft);
    appender->open = NULL;
    appender->at = appender->limit = NULL;
}

void pgm_journal_set_source(pgm_journal_writer *writer, const pgm_tsi_t *source)
{
    if (memcmp(&writer->appender.source, source, sizeof *source) == 0)
        return;
    close_block(&writer->appender);
    writer->appender.source = *source;
}

static pgm_draft *new_draft(size_t capacity)
{
    pgm_draft *draft = malloc(sizeof *draft + PGM_BLOCK_HEAD + capacity);
    if (draft)
        draft->capacity = capacity;
    return draft;
}

bool pgm_journal_make_room(pgm_journal_writer *writer, size_t length)
{
    pgm_appender *appender = &writer->appender;
    if (length > PGM_JOURNAL_MAX_MESSAGE)
        return false;
    if (appender->spares && appender->spares->capacity >= PGM_MAX_FRAMING + length)
        return true;
    pgm_draft *draft = new_draft(pgm_max(PGM_MAX_FRAMING + length, PGM_BLOCK_CAPACITY));
    if (!draft)
        return false;
    draft->next = appender->spares;
    appender->spares = draft;
    return true;
}

static bool open_block(pgm_journal_writer *writer, size_t length)
{
    pgm_appender *appender = &writer->appender;
    if (!pgm_journal_make_room(writer, length))
        return false;
    close_block(appender);
    pgm_draft *draft = appender->open = appender->spares;
    appender->spares = draft->next;
    draft->block = (pgm_block){ .kind = PGM_RECORD_MESSAGE,
                                .position = appender->position,
                                .source = appender->source };
    appender->at = draft->bytes + PGM_BLOCK_HEAD;
    appender->limit =
        appender->at + pgm_max(pgm_min(PGM_BLOCK_CAPACITY, writer->options.segment_size / 2),
                               PGM_MAX_FRAMING + length);
    appender->topic_length = 0;
    return true;
}

static size_t room_left(const pgm_appender *appender)
{
    return (uintptr_t)appender->limit - (uintptr_t)appender->at;
}

bool pgm_journal_append(pgm_journal_writer *writer, uint64_t time_ns, const char *topic,
                        size_t topic_length, const struct pgm_iovec *pieces, size_t length)
{
    pgm_appender *appender = &writer->appender;
    const bool starts_block = room_left(appender) < PGM_MAX_FRAMING + length;
    if (topic_length > PGM_JOURNAL_MAX_TOPIC || (starts_block && !open_block(writer, length)))
        return false;
    time_ns = pgm_max(time_ns, appender->time_ns);
    const uint64_t step = time_ns - (starts_block ? 0 : appender->time_ns);
    const bool has_topic = topic_length != appender->topic_length ||
                           (topic_length > 0 && memcmp(topic, appender->topic, topic_length) != 0);
    uint8_t *at =
        pgm_put_varint(appender->at, length << PGM_LENGTH_SHIFT | (step ? PGM_HAS_TIME : 0) |
                                         (has_topic ? PGM_HAS_TOPIC : 0));
    if (step)
        at = pgm_put_varint(at, step);
    if (has_topic) {
        *at++ = (uint8_t)topic_length;
        appender->topic_length = topic_length;
    }
    if (has_topic && topic_length > 0) {
        memcpy(appender->topic, topic, topic_length);
        at = mempcpy(at, topic, topic_length);
    }
    for (const uint8_t *end = at + length; at < end; pieces++) {
        if (pieces->iov_len > 0)
            at = mempcpy(at, pieces->iov_base, pieces->iov_len);
    }
    appender->at = at;
    appender->time_ns = time_ns;
    appender->position++;
    return true;
}

void pgm_journal_set_packet(pgm_journal_writer *writer, uint32_t sqn, uint16_t index)
{
    writer->appender.open->block.code = sqn;
    writer->appender.open->block.index = index;
}

size_t pgm_journal_append_each(pgm_journal_writer *writer, uint64_t time_ns, const char *topic,
                               size_t topic_length, const struct pgm_iovec *messages, size_t count)
{
    pgm_appender *appender = &writer->appender;
    for (size_t i = 0; i < count; i++) {
        const size_t length = messages[i].iov_len;
        if (i > 0 && length > 0 && room_left(appender) >= LONGEST_LEAD + length) {
            uint8_t *at = pgm_put_varint(appender->at, length << PGM_LENGTH_SHIFT);
            appender->at = mempcpy(at, messages[i].iov_base, length);
            appender->position++;
        } else if (!pgm_journal_append(writer, time_ns, topic, topic_length, &messages[i],
                                       length)) {
            return i;
        }
    }
    return count;
}

bool pgm_journal_append_note(pgm_journal_writer *writer, const pgm_record *note)
{
    pgm_appender *appender = &writer->appender;
    const uint64_t count = pgm_record_is_hole(note) ? note->count : 0;
    if (pgm_record_is_hole(note) && count == 0)
        return true;
    pgm_draft *draft = count < PGM_MAX_POSITION - appender->position ? new_draft(0) : NULL;
    if (!draft)
        return false;
    close_block(appender);
    appender->time_ns = pgm_max(note->time_ns, appender->time_ns);
    /* What a reader found missing in one journal is, in the next, simply lost. */
    draft->block =
        (pgm_block){ .kind = note->kind > PGM_RECORD_RESERVED ? PGM_RECORD_LOST : note->kind,
                     .is_estimate = note->is_estimate,
                     .code = note->code,
                     .position = appender->position,
                     .count = count,
                     .time_ns = appender->time_ns,
                     .source = appender->source };
    appender->position += count;
    queue(appender, draft);
    return true;
}

uint64_t pgm_journal_submit(pgm_journal_writer *writer)
{
    pgm_appender *appender = &writer->appender;
    pgm_ledger *ledger = &writer->ledger;
    close_block(appender);
    if (!appender->closed.first)
        return appender->ticket;
    /* The first spare stays first, since room may have been made in it. */
    pgm_draft **rest = appender->spares ? &appender->spares->next : &appender->spares;
    pthread_mutex_lock(&ledger->mutex);
    pgm_drafts_move(&ledger->submitted, &appender->closed);
    if (!*rest) {
        *rest = g_steal_pointer(&ledger->recycled);
        ledger->recycled_count = 0;
    }
    pthread_mutex_unlock(&ledger->mutex);
    return appender->ticket;
}
