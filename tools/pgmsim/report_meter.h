/* The part of the report that --measure and --timeline ask for. */
#ifndef PGMSIM_REPORT_METER_H
#define PGMSIM_REPORT_METER_H

#include "scenario/run.h"
#include "tool_json.h"

void report_meter_text(const meter *measured);
void report_meter_json(const meter *measured, tool_json *json);

#endif
