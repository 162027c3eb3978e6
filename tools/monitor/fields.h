/* The fields of <pgm/stats.h> as tables, and names for its enumerations. */
#ifndef MONITOR_FIELDS_H
#define MONITOR_FIELDS_H

#include <glib.h>
#include <pgm/stats.h>

enum {
    TROUBLED_RECEIVER = PGM_RECEIVER_CRYBABY | PGM_RECEIVER_EVICTED | PGM_RECEIVER_LEFT_BEHIND |
                        PGM_RECEIVER_LOSSY | PGM_RECEIVER_SMALL_MTU
};

typedef struct field {
    const char *name;
    const char *help;
    size_t offset;
    bool is_counter;
} field;

/* Each ends with an entry that has no name. */
extern const field socket_fields[];
extern const field source_fields[];
extern const field receiver_fields[];

uint64_t field_value(const field *which, const void *record);

/* Leaves in each counter of `record` what it has gained since `earlier`. Gauges stay. */
void fields_subtract(const field *fields, void *record, const void *earlier);

/* The same, with the histogram. */
void source_subtract(struct pgm_source_stats *record, const struct pgm_source_stats *earlier);

/* Packets that the network, the kernel or a full window kept from arriving the first time. */
uint64_t source_missed(const struct pgm_source_stats *source);

/* Those as a percentage of the packets that the source sent meanwhile. */
double source_missed_percent(const struct pgm_source_stats *source);

/* Whether the library's timers for the source are overdue, because nobody calls it. */
bool source_is_unattended(const struct pgm_source_stats *source, int64_t now_us);

/* The bucket bound, in seconds, under which that share of repairs came; 0 if there were none. */
double source_repair_quantile(const struct pgm_source_stats *source, double share);

/* By the wall clock. 0 if `then_us` is 0, for never, or lies ahead. */
double seconds_since(uint64_t then_us, int64_t now_us);

const char *source_state_name(uint64_t state);
const char *roles_name(uint64_t roles);

/* The names of the bits that are set, joined by commas. Free with g_free(). */
char *receiver_flag_names(uint32_t flags);
char *loss_cause_names(uint32_t causes);
char *clock_doubt_names(uint64_t doubts);

struct tsi_text {
    char text[32];
};
struct tsi_text tsi_text(const pgm_tsi_t *tsi);

#endif
