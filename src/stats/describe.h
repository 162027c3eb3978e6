/* Words for events, shared by pgm_event_describe() and the tools. */
#ifndef PGM_STATS_DESCRIBE_H
#define PGM_STATS_DESCRIBE_H

#include <pgm/event.h>

/* One bit of enum pgm_loss_cause. Scripts rely on the names. */
typedef struct pgm_cause_words {
    uint32_t bit;
    const char *name;
    const char *explanation;
} pgm_cause_words;

/* Root causes come first. Ends with an entry whose bit is 0. */
extern const pgm_cause_words pgm_loss_causes[];

#endif
