/* Which of one stream's messages have come, in any order. Starts as all zeros.
 *
 * Remembers the latest LEDGER_GAPS gaps: a message that fills an older one counts as a duplicate.
 */
#ifndef PGMPERF_LEDGER_H
#define PGMPERF_LEDGER_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { LEDGER_GAPS = 1 << 16, LEDGER_RUN_BUCKETS = 32 };

struct ledger {
    uint64_t next; /* one past the highest message known of */
    uint64_t missing;
    bool ended;
    GArray *gaps;
    uint64_t runs[LEDGER_RUN_BUCKETS]; /* forgotten gaps: bucket i has 2^i to 2^(i+1)-1 messages */
};

enum ledger_result { LEDGER_NEW, LEDGER_LATE, LEDGER_DUPLICATE };

enum ledger_result ledger_add(struct ledger *ledger, uint32_t sequence);

/* The stream had `count` messages, modulo 2^32. */
void ledger_end(struct ledger *ledger, uint32_t count);

/* Moves every gap to `runs`, and frees the ledger's memory. */
void ledger_close(struct ledger *ledger);

#endif
