#include "protocol/send/backlog.h"

#include "protocol/send/source.h"

#define MEMORY_RETRY (10 * PGM_MS)

bool pgm_backlog_make_room(pgm_backlog *backlog, size_t size)
{
    if (size <= backlog->capacity && backlog->bytes)
        return true;
    uint8_t *bytes = malloc(size + 1);
    if (!bytes)
        return false;
    if (backlog->bytes)
        memcpy(bytes, backlog->bytes, backlog->end);
    free(backlog->bytes);
    backlog->bytes = bytes;
    backlog->capacity = size;
    return true;
}

void pgm_backlog_keep(pgm_source *source, const struct pgm_iovec *pieces, size_t length)
{
    pgm_backlog *backlog = &source->backlog;
    for (size_t done = 0; done < length; done += pieces++->iov_len) {
        if (pieces->iov_len > 0)
            memcpy(backlog->bytes + backlog->end + done, pieces->iov_base, pieces->iov_len);
    }
    const pgm_facts *facts = &source->labels.next;
    if (backlog->count == 0 && (backlog->topic_length = facts->topic_length) > 0)
        memcpy(backlog->topic, facts->topic, facts->topic_length);
    backlog->end += length;
    backlog->lengths[backlog->first + backlog->count++] = length;
    backlog->retry_at = source->context->now;
    backlog->sent_ns = source->sent_ns;
}

static uint64_t retry_time(const pgm_source *source, pgm_admission refusal)
{
    if (refusal == PGM_ADMISSION_NO_MEMORY)
        return source->context->now + MEMORY_RETRY;
    return refusal == PGM_WAIT_FOR_OUTPUT ? source->context->now : source->resume_at;
}

pgm_admission pgm_backlog_admit(pgm_source *source)
{
    pgm_backlog *backlog = &source->backlog;
    for (; backlog->count > 0; backlog->count--) {
        const struct pgm_iovec message = { backlog->bytes + backlog->start,
                                           backlog->lengths[backlog->first] };
        const uint64_t present_call = source->sent_ns;
        const pgm_facts present = source->labels.next;
        source->sent_ns = backlog->sent_ns;
        pgm_labels_set_topic(&source->labels, backlog->topic, backlog->topic_length);
        const pgm_admission admission = pgm_source_offer(source, &message, message.iov_len);
        source->sent_ns = present_call;
        pgm_labels_set_topic(&source->labels, present.topic, present.topic_length);
        if (admission != PGM_ADMITTED) {
            backlog->retry_at = retry_time(source, admission);
            return admission;
        }
        backlog->topic_length = 0;
        backlog->start += backlog->lengths[backlog->first++];
    }
    backlog->start = backlog->end = backlog->first = 0;
    return PGM_ADMITTED;
}

void pgm_backlog_force(pgm_source *source)
{
    source->backlog.passes_limits = true;
    pgm_backlog_admit(source);
    source->backlog.passes_limits = false;
}

void pgm_backlog_free(pgm_backlog *backlog)
{
    free(backlog->bytes);
    *backlog = (pgm_backlog){ 0 };
}
