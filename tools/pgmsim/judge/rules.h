/* What the files of the judge share. */
#ifndef PGMSIM_RULES_H
#define PGMSIM_RULES_H

#include "judge/judge.h"
#include "judge/path.h"

/* A path that is out for this long has stayed dead. */
#define DEAD_TIME (10 * SIM_SECOND)

/* Keeps the first breach of each rule. */
void verdict_add(verdict *found, enum rule rule, const char *format, ...) G_GNUC_PRINTF(3, 4);

static inline double seconds_into_run(uint64_t time)
{
    return (double)(time - SIM_START) / 1e6;
}

/* losses.c: rule 1. */
void judge_losses(const path *way, verdict *found);
void judge_unsent(const party *source, verdict *found);
bool linger_ran_out(const party *source);
bool spent_its_retries(const path *way, uint32_t tries);
bool is_too_large(const path *way, const ledger_message *message);
bool overfills_receiver(const path *way, const ledger_message *message);

/* Those of PGM_LOSS_SKIPPED and PGM_LOSS_TOO_OLD that can account for the report. */
uint32_t causes_of_skip(const path *way, const loss_report *report);

/* True if flow control had a reason to leave the receiver behind at some time between the two. */
bool may_be_evicted(const path *way, uint64_t from, uint64_t to);

/* causes.c: rule 4. */
void judge_causes(const path *way, verdict *found);

/* The names of these PGM_LOSS_* bits, to g_free(). */
char *describe_causes(uint32_t causes);

/* pace.c: rule 2. Its figures are taken from the run, and judged once that is freed. */
typedef struct pace pace;
pace *pace_new(const run *finished, const GArray *paths);
void pace_judge_and_free(pace *self, verdict *found);
void judge_last_delivery(const path *way, verdict *found);

/* judge.c: the copies of a packet that the receiver needed and did not get. */
uint32_t copies_lost(const view *seen, uint32_t position);

#endif
