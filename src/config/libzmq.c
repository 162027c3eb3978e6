#include "config/libzmq.h"

#include "base/log.h"
#include "config/options.h"

#include <stdatomic.h>

static const struct {
    int number;
    int64_t harmless;
    const char *harm;
} harmful[] = {
    { PGM_SO_ORDER, PGM_ORDER_SEQUENCE,
      "reads packets as one stream of bytes, and would deliver garbage" },
    { PGM_SO_EVENTS, false, "aborts on a status that it does not know" },
    { PGM_SO_NONBLOCK, true, "would stall in a call that blocks" },
    { PGM_SO_ABORT_ON_RESET, false, "would never get past a loss" },
    { PGM_SO_MAX_MESSAGE, 0, "cuts messages into packets itself, and cannot have one refused" },
    { PGM_SO_CHOOSE, false, "never follows a source, so none would wait for it" },
};

void pgm_config_spare_libzmq(pgm_config *config, const pgm_config *before)
{
    static atomic_bool told[G_N_ELEMENTS(harmful)];
    for (size_t i = 0; i < G_N_ELEMENTS(harmful); i++) {
        const pgm_option *option = pgm_option_numbered(harmful[i].number);
        if (pgm_config_origin(config, option->number) != PGM_FROM_ENVIRONMENT)
            continue;
        g_autofree char *value = pgm_option_text(config, option);
        if (pgm_option_number(config, option) != harmful[i].harmless &&
            !atomic_exchange(&told[i], true))
            pgm_log_or_print(stderr, PGM_LOG_LEVEL_WARNING,
                             "PGM_OPTIONS: ignoring %s=%s for libzmq, which %s", option->name,
                             value, harmful[i].harm);
        pgm_option_store(config, option, pgm_option_number(before, option),
                         pgm_config_origin(before, option->number));
    }
}
