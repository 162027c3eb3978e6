/* pgmlog info and pgmlog verify. */
#include "journal/format.h"
#include "walk.h"

#include <inttypes.h>
#include <stdio.h>

static void print_info_as_json(const pgm_journal_summary *summary, uint64_t bytes)
{
    tool_json *json = tool_json_new();
    tool_json_count(json, "version", PGM_JOURNAL_VERSION);
    tool_json_text(json, "stream", summary->stream ? stream_text(summary->stream).text : NULL);
    tool_json_bool(json, "copy", summary->is_copy);
    tool_json_count(json, "epoch", summary->epoch);
    tool_json_bool(json, "closed", summary->is_closed);
    tool_json_count(json, "first_position", summary->first);
    tool_json_count(json, "last_position", summary->end - 1);
    tool_json_count(json, "synced_position", MAX(summary->synced_end, 1) - 1);
    tool_json_text(json, "first_time",
                   summary->first_time_ns ? time_text(summary->first_time_ns).text : NULL);
    tool_json_text(json, "last_time",
                   summary->last_time_ns ? time_text(summary->last_time_ns).text : NULL);
    tool_json_count(json, "segments", summary->segments);
    tool_json_count(json, "bytes", bytes);
    tool_json_print(json);
}

static const char *state_of(const pgm_journal_summary *summary)
{
    if (summary->has_lost_state)
        return "not known, because journal.state is damaged or missing";
    return summary->is_closed ? "closed" : "being written, or its writer has crashed";
}

static void print_info_as_text(const pgm_journal_summary *summary, uint64_t bytes)
{
    printf("Stream:     %s%s\n", summary->stream ? stream_text(summary->stream).text : "none yet",
           summary->is_copy ? " (a recorder's copy)" : "");
    printf("State:      %s\n", state_of(summary));
    printf("Epoch:      %" PRIu32 "\n", summary->epoch);
    if (summary->end > summary->first)
        printf("Positions:  %" PRIu64 " to %" PRIu64 "\n", summary->first, summary->end - 1);
    else
        printf("Positions:  none; the next is %" PRIu64 "\n", summary->end);
    if (summary->synced_end > summary->first)
        printf("Synced:     to %" PRIu64 "%s\n", summary->synced_end - 1,
               summary->is_closed ? "" : " at least");
    if (summary->first_time_ns)
        printf("Times:      %s to %s\n", time_text(summary->first_time_ns).text,
               time_text(summary->last_time_ns).text);
    printf("Size:       %s in %" PRIu64 " segment%s\n", tool_size(bytes).text, summary->segments,
           summary->segments == 1 ? "" : "s");
}

int print_info(const struct request *request)
{
    struct walk walk;
    walk_open(&walk, request);
    (request->is_json ? print_info_as_json : print_info_as_text)(&walk.summary,
                                                                 pgm_journal_measure(walk.reader));
    walk_close(&walk);
    return TOOL_OK;
}

struct audit {
    struct walk walk;
    tool_json *holes; /* NULL without --json */
    uint64_t bytes;
    uint64_t damaged_places;
    uint64_t damaged_positions;
};

static void audit_record(struct audit *audit, const pgm_record *record)
{
    audit->bytes += record->length;
    if (!pgm_record_is_hole(record))
        return;
    if (record->kind == PGM_RECORD_DAMAGED) {
        audit->damaged_places++;
        audit->damaged_positions += record->count;
    }
    if (audit->holes != NULL) {
        tool_json_embed(audit->holes, NULL, record_as_json(audit->walk.reader, record));
        return;
    }
    g_autofree char *text = describe_hole(audit->walk.reader, record);
    g_autofree char *safe = tool_printable(text, -1);
    puts(safe);
}

static void print_verdict(const struct audit *audit, uint64_t loose_bytes)
{
    if (audit->walk.summary.has_lost_state)
        puts("journal.state is damaged or missing; the next writer makes it again");
    if (loose_bytes > 0)
        printf("the last %s are no whole record: one is being written, or a crash tore it and the "
               "next writer cuts it off\n",
               tool_size(loose_bytes).text);
    printf("%" PRIu64 " message%s (%s) intact; ", audit->walk.messages,
           audit->walk.messages == 1 ? "" : "s", tool_size(audit->bytes).text);
    if (audit->damaged_places == 0)
        puts("none damaged");
    else
        printf("%" PRIu64 " lost to damage in %" PRIu64 " place%s\n", audit->damaged_positions,
               audit->damaged_places, audit->damaged_places == 1 ? "" : "s");
}

int verify_journal(const struct request *request)
{
    struct audit audit = { 0 };
    struct walk *walk = &audit.walk;
    walk_open(walk, request);
    tool_json *json = request->is_json ? tool_json_new() : NULL;
    audit.holes = json != NULL ? tool_json_array(json, "holes") : NULL;
    for (size_t count; (count = walk_next(walk)) > 0;) {
        for (size_t i = 0; i < count; i++)
            audit_record(&audit, &walk->records[i]);
    }
    const bool is_sound = audit.damaged_places == 0 && !walk->summary.has_lost_state;
    const uint64_t loose_bytes = pgm_journal_loose_bytes(walk->reader);
    if (json != NULL) {
        tool_json_bool(json, "ok", is_sound);
        tool_json_count(json, "messages", walk->messages);
        tool_json_count(json, "bytes", audit.bytes);
        tool_json_count(json, "damaged_positions", audit.damaged_positions);
        tool_json_bool(json, "state_damaged", walk->summary.has_lost_state);
        tool_json_count(json, "loose_bytes", loose_bytes);
        tool_json_print(json);
    } else {
        print_verdict(&audit, loose_bytes);
    }
    walk_close(walk);
    return is_sound ? TOOL_OK : PGMLOG_INCOMPLETE;
}
