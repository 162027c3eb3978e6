/* From what was asked for to what a socket uses: the environment, the profile, libpgm's required
 * options, and values that depend on others. A bind that failed may be tried again, so every step
 * can be repeated. Steps return NULL, or a message to g_free(). */
#include "config/catching_up.h"
#include "config/environment.h"
#include "config/journal.h"
#include "config/libzmq.h"
#include "config/local.h"
#include "config/options.h"
#include "config/paths.h"
#include "config/unicast.h"
#include "config/values.h"
#include "config/windows.h"

enum { LOSS_HEARTBEAT_US = 20 };

static bool outranks(const pgm_config *config, int first, int second)
{
    return pgm_config_origin(config, first) > pgm_config_origin(config, second);
}

const char *pgm_profile_keys(enum pgm_profile profile)
{
    static const char *const keys[] = {
        [PGM_NO_PROFILE] = "",
        [PGM_LOW_LATENCY] = "first-backoff=200us&nak-backoff=adaptive&nak-repeat=adaptive&"
                            "nak-data-wait=adaptive&heartbeat=250us,1ms,4ms,16ms,64ms,256ms&"
                            "bundle-delay=50us&batch-delay=50us&burst=16",
        [PGM_BULK] = "window=256MiB&linger=30s",
        [PGM_VIDEO] = "budget=100ms&fec=16+2&repair-age=1s&join=live",
    };
    return keys[profile];
}

static char *apply_profile(pgm_config *config)
{
    /* libpgm makes a program set its timers and windows, so the user's profile must beat those. */
    bool is_forced = pgm_config_origin(config, PGM_SO_PROFILE) == PGM_FROM_ENVIRONMENT;
    if (config->profile == PGM_BULK && !pgm_config_is_set(config, PGM_SO_CONGESTION) &&
        !pgm_config_is_set(config, PGM_SO_RATE) && !pgm_config_is_set(config, PGM_SO_TOTAL_RATE))
        config->congestion = PGM_FOLLOW_SLOWEST;
    return pgm_config_apply(config, pgm_profile_keys(config->profile), PGM_FROM_PROFILE,
                            is_forced ? PGM_FROM_LIBPGM : PGM_FROM_PROFILE);
}

static char *choose_congestion(pgm_config *config)
{
    bool is_refused =
        config->congestion == PGM_FOLLOW_NOBODY && pgm_config_is_set(config, PGM_SO_CONGESTION);
    if (config->min_rate > 0 && is_refused && config->can_send &&
        !outranks(config, PGM_SO_MIN_RATE, PGM_SO_CONGESTION)) {
        if (!outranks(config, PGM_SO_CONGESTION, PGM_SO_MIN_RATE))
            return g_strdup("min-rate is the floor of congestion control, but congestion is off");
        config->min_rate = 0;
    }
    if (config->min_rate > 0 && config->congestion < PGM_FOLLOW_TO_FLOOR)
        config->congestion = PGM_FOLLOW_TO_FLOOR;
    if (config->min_rate == 0 && config->congestion == PGM_FOLLOW_TO_FLOOR && config->can_send)
        return g_strdup("congestion=floor needs the floor, as in min-rate=10Mbit");

    if (config->congestion != PGM_FOLLOW_NOBODY && !pgm_config_is_set(config, PGM_SO_FLOW))
        config->flow = config->can_send || !config->passive;
    if (config->flow && config->passive && config->can_receive &&
        pgm_config_is_set(config, PGM_SO_FLOW))
        return g_strdup("flow=on needs a receiver that reports, and passive=on forbids that");
    return NULL;
}

static char *choose_rates(pgm_config *config)
{
    if (config->congestion != PGM_FOLLOW_NOBODY && !pgm_config_is_set(config, PGM_SO_RATE))
        config->rate = 0;
    if (!config->can_send)
        config->congestion = PGM_FOLLOW_NOBODY;
    /* The program's overall limit would undo the user's rate. */
    if (pgm_config_origin(config, PGM_SO_RATE) == PGM_FROM_ENVIRONMENT &&
        pgm_config_origin(config, PGM_SO_TOTAL_RATE) == PGM_FROM_LIBPGM)
        config->total_rate = 0;
    /* Someone who sets only the overall limit has chosen a rate. */
    if (config->total_rate > 0 && !pgm_config_is_set(config, PGM_SO_RATE))
        config->rate = 0;
    if (!pgm_config_is_set(config, PGM_SO_REPAIR_RATE))
        config->repair_rate = config->rate;

    if (config->rate > 0 && config->min_rate > config->rate)
        return g_strdup_printf("min-rate=%s is above rate=%s",
                               pgm_format_rate(config->min_rate).text,
                               pgm_format_rate(config->rate).text);
    config->fallback_rate = MAX(config->fallback_rate, config->min_rate);
    if (config->rate > 0)
        config->fallback_rate = MIN(config->fallback_rate, config->rate);
    return NULL;
}

static char *choose_fec(pgm_config *config)
{
    /* A reader of a ring is never far, and loses packets only by being slow. */
    if (config->fec_is_auto && pgm_config_is_local(config)) {
        config->fec_is_auto = false;
        config->fec_group = 0;
    }
    if (!pgm_config_is_set(config, PGM_SO_FEC_ON_DEMAND) || config->fec_group == 0 ||
        outranks(config, PGM_SO_FEC, PGM_SO_FEC_ON_DEMAND))
        config->fec_on_demand = config->fec_group > 0;
    if (config->fec_group > 0 && config->fec_proactive == 0 && !config->fec_on_demand &&
        !config->fec_is_auto)
        return g_strdup_printf("fec=%u with fec-on-demand=off would never send parity; add "
                               "proactive packets, as in fec=%u+2",
                               config->fec_group, config->fec_group);
    return NULL;
}

/* The kernel's stamp tells how long a packet waited there. A gap that stood for all of max-age
 * would take the data behind it along. */
static char *choose_ages(pgm_config *config)
{
    if (config->max_age == 0)
        return NULL;
    config->timestamps |= !pgm_config_is_set(config, PGM_SO_TIMESTAMPS);
    if (pgm_config_origin(config, PGM_SO_BUDGET) <= PGM_FROM_PROFILE &&
        (config->budget == 0 || config->budget > config->max_age / 2))
        config->budget = config->max_age / 2;
    return NULL;
}

static char *choose_waits(pgm_config *config)
{
    config->spins_when_dense = !pgm_config_is_set(config, PGM_SO_BUSY_POLL);
    /* A profile only limits a bundle's wait. */
    config->bundle_waits = pgm_config_origin(config, PGM_SO_BUNDLE_DELAY) > PGM_FROM_PROFILE;
    return NULL;
}

static char *choose_service(pgm_config *config)
{
    bool holds_data = config->can_send && (config->batch || config->bundle);
    if (!pgm_config_is_set(config, PGM_SO_SERVICE) &&
        (holds_data || config->cpu >= 0 || config->priority > 0))
        config->service_thread = true;
    /* Waking a thread for each such SPM would delay more messages than it hastens. */
    if (config->profile == PGM_LOW_LATENCY && !pgm_config_is_set(config, PGM_SO_LOSS_HEARTBEAT))
        config->loss_heartbeat = config->service_thread ? 0 : LOSS_HEARTBEAT_US;
    return NULL;
}

static char *derive(pgm_config *config)
{
    static pgm_config_step *const steps[] = {
        apply_profile,
        pgm_config_check_required,
        pgm_config_size_windows,
        pgm_config_choose_local,
        choose_congestion,
        choose_rates,
        choose_fec,
        pgm_config_choose_unicast,
        pgm_config_size_local,
        choose_ages,
        choose_waits,
        choose_service,
        pgm_config_check_paths,
        pgm_config_check_journal,
        pgm_config_choose_catching_up,
    };
    char *problem = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(steps) && problem == NULL; i++)
        problem = steps[i](config);
    return problem;
}

bool pgm_config_finish(pgm_config *config, pgm_error_t **error)
{
    pgm_config finished = *config;
    g_autofree char *problem = pgm_config_apply_environment(&finished);
    if (problem == NULL)
        problem = config->habits.serves_libzmq
                      ? pgm_config_derive_for_libzmq(&finished, config, derive)
                      : derive(&finished);
    if (problem != NULL) {
        /* libzmq takes PGM_ERROR_INVAL from a bind for a bug of its own. */
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, PGM_ERROR_FAILED, "%s", problem);
        return false;
    }
    *config = finished;
    return true;
}

bool pgm_config_check_environment(const pgm_habits *habits, pgm_config *config, pgm_error_t **error)
{
    pgm_config_init(config, habits);
    const pgm_config before = *config;
    g_autofree char *problem = pgm_config_apply_environment(config);
    if (problem == NULL && habits->serves_libzmq) {
        g_autofree char *contradiction = pgm_config_foresee_libzmq(config, &before, derive);
        problem = pgm_config_blame_environment(config, contradiction);
    }
    if (problem != NULL)
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL, "%s", problem);
    return problem == NULL;
}
