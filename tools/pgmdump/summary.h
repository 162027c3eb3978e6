/* Prints a paragraph, or a JSON object, for each source. */
#ifndef PGMDUMP_SUMMARY_H
#define PGMDUMP_SUMMARY_H

#include "sources.h"

void summary_print(const struct sources *sources);

#endif
