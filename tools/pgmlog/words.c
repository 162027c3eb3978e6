/* Records as text and as JSON. */
#include "pgmlog.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define NS_PER_SECOND UINT64_C(1000000000)

void fail_with(const pgm_error_t *error)
{
    tool_fail("%s", error != NULL ? error->message : "out of memory");
}

struct tool_text time_text(uint64_t time_ns)
{
    struct tool_text result;
    struct tm parts;
    const time_t seconds = (time_t)(time_ns / NS_PER_SECOND);
    const size_t length =
        strftime(result.text, sizeof result.text, "%FT%T", gmtime_r(&seconds, &parts));
    (void)snprintf(result.text + length, sizeof result.text - length, ".%06uZ",
                   (unsigned)(time_ns % NS_PER_SECOND / NS_PER_US));
    return result;
}

struct tool_text stream_text(uint64_t stream)
{
    struct tool_text result;
    (void)snprintf(result.text, sizeof result.text, "%016" PRIx64, stream);
    return result;
}

static char *positions_of(const pgm_record *hole)
{
    if (hole->count == 0)
        return g_strdup_printf("before position %" PRIu64, hole->position);
    return hole->count == 1 ? g_strdup_printf("position %" PRIu64, hole->position)
                            : g_strdup_printf("positions %" PRIu64 " to %" PRIu64, hole->position,
                                              hole->position + hole->count - 1);
}

char *describe_hole(const pgm_journal_reader *reader, const pgm_record *hole)
{
    g_autofree char *positions = positions_of(hole);
    if (hole->kind == PGM_RECORD_LOST)
        return g_strdup_printf("%s: lost before the journal%s", positions,
                               hole->is_estimate ? "; how many messages is not known" : "");
    if (hole->kind == PGM_RECORD_RESERVED)
        return g_strdup_printf("%s: passed over after a power cut, which may have taken the "
                               "messages that were not yet synced",
                               positions);
    if (hole->kind == PGM_RECORD_EXPIRED)
        return g_strdup_printf("%s: older than what the journal keeps", positions);
    const pgm_journal_damage damage = pgm_journal_last_damage(reader);
    const char *cost = hole->count == 0 ? ", which held no message" : "";
    if (damage.length == 0)
        return g_strdup_printf("%s: damaged: missing after byte %" PRIu64 " of %s", positions,
                               damage.offset, damage.path);
    return g_strdup_printf("%s: damaged: bytes %" PRIu64 " to %" PRIu64 " of %s%s", positions,
                           damage.offset, damage.offset + damage.length - 1, damage.path, cost);
}

/* JSON has only text, so other bytes go under another key. */
static void add_bytes(tool_json *json, const char *key, const char *base64_key, const char *bytes,
                      size_t length)
{
    const bool is_text = g_utf8_validate(bytes, (gssize)length, NULL);
    g_autofree char *text =
        is_text ? g_strndup(bytes, length) : g_base64_encode((const guchar *)bytes, length);
    tool_json_text(json, is_text ? key : base64_key, text);
}

tool_json *record_as_json(const pgm_journal_reader *reader, const pgm_record *record)
{
    static const char *const kinds[] = {
        [PGM_RECORD_MESSAGE] = "message", [PGM_RECORD_STARTED] = "started",
        [PGM_RECORD_ENDED] = "ended",     [PGM_RECORD_ABORTED] = "aborted",
        [PGM_RECORD_LOST] = "lost",       [PGM_RECORD_RESERVED] = "reserved",
        [PGM_RECORD_EXPIRED] = "expired", [PGM_RECORD_DAMAGED] = "damaged",
    };
    tool_json *json = tool_json_new();
    tool_json_text(json, "kind", kinds[record->kind]);
    tool_json_count(json, "position", record->position);
    if (pgm_record_is_hole(record)) {
        tool_json_count(json, "count", record->count);
        tool_json_bool(json, "exact", !record->is_estimate);
    } else {
        tool_json_text(json, "time", time_text(record->time_ns).text);
    }
    if (record->kind == PGM_RECORD_DAMAGED) {
        const pgm_journal_damage damage = pgm_journal_last_damage(reader);
        tool_json_text(json, "file", damage.path);
        tool_json_count(json, "offset", damage.offset);
        tool_json_count(json, "bytes", damage.length);
    }
    if (record->kind != PGM_RECORD_MESSAGE)
        return json;
    tool_json_text(json, "source", pgm_tsi_print(&record->source));
    if (record->topic_length > 0)
        add_bytes(json, "topic", "topic_base64", record->topic, record->topic_length);
    add_bytes(json, "data", "data_base64", record->data, record->length);
    return json;
}
