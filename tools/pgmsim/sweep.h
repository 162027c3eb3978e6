/* Runs the scenarios of a range of seeds, and goes on past failures. */
#ifndef PGMSIM_SWEEP_H
#define PGMSIM_SWEEP_H

#include <stdbool.h>
#include <stdint.h>

/* Prints each failure, with the command that replays it, on standard error, and then a tally on
 * standard output. `line_of` gives a seed's flags, to g_free(). True if all passed.
 * `controller` is a value of the option `congestion`, and skips the scenarios that have none; with
 * NULL, every third seed gets PGMCC. */
bool sweep(char *(*line_of)(uint64_t seed), uint64_t first_seed, int count, const char *controller);

#endif
