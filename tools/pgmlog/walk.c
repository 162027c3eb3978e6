#include "walk.h"

#include <poll.h>
#include <string.h>

enum { FOLLOW_INTERVAL_MS = 5 };

void walk_open(struct walk *walk, const struct request *request)
{
    pgm_error_t *error = NULL;
    *walk = (struct walk){ .request = request };
    walk->reader = pgm_journal_reader_open(&pgm_host_disk, request->folder, &error);
    if (walk->reader == NULL || !pgm_journal_summarize(walk->reader, &walk->summary, &error))
        fail_with(error);
    /* A fast writer would otherwise keep it going for ever. */
    walk->end = request->follows ? UINT64_MAX : walk->summary.end;
    if (request->to.position > 0)
        walk->end = MIN(walk->end, request->to.position + 1);
    pgm_journal_seek(walk->reader, request->from.position);
    if (request->from.time_ns > 0 &&
        !pgm_journal_seek_time(walk->reader, request->from.time_ns, &(uint64_t){ 0 },
                               &walk->is_cut_short, &error))
        fail_with(error);
    if (walk->is_cut_short)
        tool_error("the journal no longer goes back to %s; it starts at %s",
                   time_text(request->from.time_ns).text,
                   time_text(walk->summary.first_time_ns).text);
}

void walk_close(struct walk *walk)
{
    pgm_journal_reader_close(walk->reader);
}

static bool is_past_the_end(const struct walk *walk, const pgm_record *record)
{
    /* Times are shown to the microsecond, and one that was shown takes its message in. */
    const uint64_t last_ns = walk->request->to.time_ns;
    return (last_ns > 0 && record->time_ns >= last_ns + NS_PER_US) ||
           record->position + (record->count > 0) > walk->end;
}

static bool has_topic(const pgm_record *message, const char *prefix)
{
    return prefix == NULL || (message->topic_length >= strlen(prefix) &&
                              memcmp(message->topic, prefix, strlen(prefix)) == 0);
}

static size_t keep_wanted(struct walk *walk, size_t count)
{
    const struct request *request = walk->request;
    size_t kept = 0;
    for (size_t i = 0; i < count && !walk->is_over; i++) {
        pgm_record record = walk->records[i];
        const bool is_message = record.kind == PGM_RECORD_MESSAGE;
        if ((walk->is_over = is_past_the_end(walk, &record)))
            break;
        record.count = MIN(record.count, walk->end - record.position);
        if (!is_message || has_topic(&record, request->topic)) {
            walk->records[kept++] = record;
            walk->messages += is_message;
        }
        walk->is_over = (request->count > 0 && walk->messages == request->count) ||
                        (request->follows && record.position + record.count == walk->end);
    }
    return kept;
}

size_t walk_next(struct walk *walk)
{
    size_t kept = 0;
    while (kept == 0 && !walk->is_over && !tool_stopping()) {
        pgm_error_t *error = NULL;
        const int count = pgm_journal_read(walk->reader, walk->records, WALK_BATCH, &error);
        if (count < 0)
            fail_with(error);
        if (count == 0) {
            walk->is_over = !walk->request->follows;
            break;
        }
        kept = keep_wanted(walk, (size_t)count);
    }
    return kept;
}

void walk_wait(void)
{
    (void)poll(&(struct pollfd){ tool_stop_fd(), POLLIN, 0 }, 1, FOLLOW_INTERVAL_MS);
}

bool walk_tell_of_hole(const struct walk *walk, const pgm_record *hole)
{
    g_autofree char *text = describe_hole(walk->reader, hole);
    tool_error("%s", text);
    return hole->count > 0;
}
