/* Writes a line of flags by chance. */
#ifndef PGMSIM_DICE_H
#define PGMSIM_DICE_H

#include "scenario/scenario.h"

typedef struct dice {
    uint64_t state;
    GString *line;
    bool is_kind;
    unsigned sources;
    unsigned receivers;
    bool has_classic;
    bool is_unicast;
    bool is_redundant;
} dice;

unsigned below(dice *self, unsigned limit);
bool one_in(dice *self, unsigned count);

/* Appends `prefix` and one of the space-separated `choices`. */
void choose(dice *self, const char *prefix, const char *choices);
void maybe(dice *self, unsigned odds, const char *prefix, const char *choices);

/* For one receiver, or for all. */
void maybe_for_receivers(dice *self, unsigned odds, const char *setting, const char *choices);

/* The options for is_unicast and is_redundant. Call it after the choice of --ipv6. */
void add_addressing(dice *self);

#endif
