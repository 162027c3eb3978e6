#include "fields.h"

#include "stats/describe.h"

#include <arpa/inet.h>
#include <math.h>
#include <pgm/ext.h>
#include <string.h>

#define IS_COUNTER true
#define IS_GAUGE false
#define FIELD(type, name, kind, help) { #name, help, offsetof(struct type, name), IS_##kind },
#define SOCKET_FIELD(...) FIELD(pgm_socket_stats, __VA_ARGS__)
#define SOURCE_FIELD(...) FIELD(pgm_source_stats, __VA_ARGS__)
#define RECEIVER_FIELD(...) FIELD(pgm_receiver_stats, __VA_ARGS__)

const field socket_fields[] = { PGM_SOCKET_STATS(SOCKET_FIELD){ 0 } };
const field source_fields[] = { PGM_SOURCE_STATS(SOURCE_FIELD){ 0 } };
const field receiver_fields[] = { PGM_RECEIVER_STATS(RECEIVER_FIELD){ 0 } };

uint64_t field_value(const field *which, const void *record)
{
    uint64_t value;

    memcpy(&value, (const uint8_t *)record + which->offset, sizeof value);
    return value;
}

static uint64_t gain(uint64_t now, uint64_t earlier)
{
    return now > earlier ? now - earlier : 0;
}

void fields_subtract(const field *fields, void *record, const void *earlier)
{
    for (const field *each = fields; each->name; each++) {
        uint64_t gained = gain(field_value(each, record), field_value(each, earlier));
        if (each->is_counter)
            memcpy((uint8_t *)record + each->offset, &gained, sizeof gained);
    }
}

void source_subtract(struct pgm_source_stats *record, const struct pgm_source_stats *earlier)
{
    fields_subtract(source_fields, record, earlier);
    for (size_t i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++)
        record->repair_times[i] = gain(record->repair_times[i], earlier->repair_times[i]);
}

uint64_t source_missed(const struct pgm_source_stats *source)
{
    return gain(source->gaps, source->reordered + source->history_gaps);
}

double source_missed_percent(const struct pgm_source_stats *source)
{
    uint64_t filled = source->repairs_received + source->rebuilt_from_parity;
    double missed = (double)source_missed(source);

    return missed > 0 ? 100 * missed / (missed + (double)gain(source->data_packets, filled)) : 0;
}

bool source_is_unattended(const struct pgm_source_stats *source, int64_t now_us)
{
    return source->timer_due_us != 0 && seconds_since(source->timer_due_us, now_us) >= 2;
}

double seconds_since(uint64_t then_us, int64_t now_us)
{
    return then_us ? MAX((double)now_us - (double)then_us, 0) / G_USEC_PER_SEC : 0;
}

double source_repair_quantile(const struct pgm_source_stats *source, double share)
{
    double all = 0;
    double under = 0;

    for (int i = 0; i < PGM_REPAIR_TIME_BUCKETS; i++)
        all += (double)source->repair_times[i];
    for (int i = 0; all > 0 && i < PGM_REPAIR_TIME_BUCKETS; i++) {
        under += (double)source->repair_times[i];
        if (under >= share * all)
            return ldexp(1e-6, i);
    }
    return 0;
}

const char *source_state_name(uint64_t state)
{
    static const char *const names[] = { "active", "silent", "ended", "aborted", "gone" };
    return state < G_N_ELEMENTS(names) ? names[state] : "unknown";
}

const char *roles_name(uint64_t roles)
{
    static const char *const names[] = { "none", "send", "receive", "both" };
    return names[roles & (PGM_SENDER | PGM_RECEIVER)];
}

static void append_name(GString *list, const char *name)
{
    g_string_append_printf(list, "%s%s", list->len ? "," : "", name);
}

static char *bit_names(uint64_t bits, const char *const *names, size_t count)
{
    GString *list = g_string_new(NULL);

    for (size_t bit = 0; bit < count; bit++)
        if (bits >> bit & 1)
            append_name(list, names[bit]);
    return g_string_free(list, FALSE);
}

char *receiver_flag_names(uint32_t flags)
{
    static const char *const names[] = { "crybaby",    "acker",     "flow",        "done",
                                         "incomplete", "evicted",   "left-behind", "left",
                                         "lossy",      "small-mtu", "unicast",     "excused" };
    return bit_names(flags, names, G_N_ELEMENTS(names));
}

char *loss_cause_names(uint32_t causes)
{
    GString *list = g_string_new(NULL);

    for (const pgm_cause_words *cause = pgm_loss_causes; cause->bit; cause++)
        if (causes & cause->bit)
            append_name(list, cause->name);
    return g_string_free(list, FALSE);
}

char *clock_doubt_names(uint64_t doubts)
{
    static const char *const names[] = { "negative-times", "over-round-trip",
                                         "source-unsynchronised", "receiver-unsynchronised" };
    return bit_names(doubts, names, G_N_ELEMENTS(names));
}

struct tsi_text tsi_text(const pgm_tsi_t *tsi)
{
    struct tsi_text result;

    pgm_tsi_print_r(tsi, result.text, sizeof result.text);
    return result;
}
