/* The four rules that `--judge` holds a run to. docs/simulator.md states them. */
#ifndef PGMSIM_JUDGE_H
#define PGMSIM_JUDGE_H

#include "scenario/run.h"

enum rule { RULE_LOSS, RULE_PACE, RULE_REPAIRS, RULE_CAUSE, RULE_COUNT };

typedef struct verdict {
    char *breaches[RULE_COUNT]; /* the first of each rule, with its figures; NULL if it held */
} verdict;

/* "rule 1 (needless loss)" and so on. */
const char *rule_name(enum rule rule);

/* Judges a run that has a witness and came to its end with no failure, and frees it: there is one
 * world at a time, and rule 2 runs the scenario again with one receiver. */
verdict judge_and_free(run *finished);

/* A line for each breach, to g_free(); NULL if there is none. */
char *verdict_text(const verdict *found);
void verdict_clear(verdict *found);

#endif
