/* What a run showed, on standard output. */
#ifndef PGMSIM_REPORT_H
#define PGMSIM_REPORT_H

#include "scenario/run.h"

void report_text(const run *finished);

/* One line. cpu_seconds is what the run cost this process. */
void report_json(const run *finished, double cpu_seconds);

#endif
