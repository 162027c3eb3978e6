#include "scenario/dice.h"

unsigned below(dice *self, unsigned limit)
{
    return (unsigned)(sim_random(&self->state) % limit);
}

bool one_in(dice *self, unsigned count)
{
    return below(self, count) == 0;
}

void choose(dice *self, const char *prefix, const char *choices)
{
    char **words = g_strsplit(choices, " ", -1);
    g_string_append_printf(self->line, " %s%s", prefix, words[below(self, g_strv_length(words))]);
    g_strfreev(words);
}

void maybe(dice *self, unsigned odds, const char *prefix, const char *choices)
{
    if (one_in(self, odds))
        choose(self, prefix, choices);
}

void maybe_for_receivers(dice *self, unsigned odds, const char *setting, const char *choices)
{
    char *prefix = one_in(self, 2)
                       ? g_strdup_printf("--for r:%s", setting)
                       : g_strdup_printf("--for r%u:%s", 1 + below(self, self->receivers), setting);
    maybe(self, odds, prefix, choices);
    g_free(prefix);
}

void add_addressing(dice *self)
{
    if (self->is_redundant)
        g_string_append(self->line, " --options redundant=eth1");
    if (!self->is_unicast)
        return;
    const bool is_ipv6 = strstr(self->line->str, "--ipv6") != NULL;
    const bool subscribes = one_in(self, 2);
    const unsigned first = subscribes ? 1 : self->sources + 1;
    const unsigned count = subscribes ? self->sources : self->receivers;
    g_string_append_printf(self->line, " --options unicast=on --for %s=",
                           subscribes ? "r:options=from" : "s:options=to");
    for (unsigned number = first; number < first + count; number++)
        g_string_append_printf(self->line, is_ipv6 ? "%sfd00:1::%x" : "%s10.1.0.%u",
                               number > first ? "," : "", number);
}
