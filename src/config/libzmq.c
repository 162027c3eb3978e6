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

static void restore(pgm_config *config, const pgm_config *before, const pgm_option *option)
{
    pgm_option_store(config, option, pgm_option_number(before, option),
                     pgm_config_origin(before, option->number));
}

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
        restore(config, before, option);
    }
}

/* These only set a stream's speed, so to do without one sends nothing anywhere else. */
static const int yielding[] = { PGM_SO_MIN_RATE, PGM_SO_FLOW, PGM_SO_CONGESTION };

static bool derive_without(pgm_config *config, const pgm_config *before, unsigned keys,
                           pgm_config_step *derive, GString *names)
{
    pgm_config trial = *config;
    g_string_truncate(names, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(yielding); i++) {
        const pgm_option *option = pgm_option_numbered(yielding[i]);
        if (keys >> i & 1) {
            restore(&trial, before, option);
            g_string_append_printf(names, "%s%s", names->len ? " and " : "", option->name);
        }
    }
    g_autofree char *problem = derive(&trial);
    if (problem == NULL)
        *config = trial;
    return problem == NULL;
}

/* A set of keys is tried after all of its subsets, so no more are left out than must be. */
char *pgm_config_derive_for_libzmq(pgm_config *config, const pgm_config *before,
                                   pgm_config_step *derive)
{
    const pgm_config asked = *config;
    g_autofree char *problem = derive(config);
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned keys = 1; problem != NULL && keys < 1U << G_N_ELEMENTS(yielding); keys++) {
        *config = asked;
        if (!derive_without(config, before, keys, derive, names))
            continue;
        if (config->habits.prints_environment_mistakes)
            pgm_log_or_print(stderr, PGM_LOG_LEVEL_WARNING,
                             "PGM_OPTIONS: %s; ignoring %s for libzmq, which would abort", problem,
                             names->str);
        return NULL;
    }
    return g_steal_pointer(&problem);
}

/* libzmq has yet to set its timers and windows, and to say whether the socket sends. */
static pgm_config in_role(const pgm_config *config, bool can_send)
{
    pgm_config trial = *config;
    trial.habits.needs_timers_and_windows = trial.habits.prints_environment_mistakes = false;
    trial.can_send = can_send;
    trial.can_receive = !can_send;
    return trial;
}

char *pgm_config_foresee_libzmq(const pgm_config *config, const pgm_config *before,
                                pgm_config_step *derive)
{
    pgm_config publisher = in_role(config, true);
    pgm_config subscriber = in_role(config, false);
    g_autofree char *of_publisher = derive(&publisher);
    g_autofree char *of_subscriber = derive(&subscriber);
    if (of_publisher != NULL && of_subscriber != NULL)
        return g_steal_pointer(&of_publisher);
    pgm_config doubtful = in_role(config, of_publisher != NULL);
    return pgm_config_derive_for_libzmq(&doubtful, before, derive);
}
