/* From what was asked for to what a socket uses: the environment, the profile, libpgm's required
 * options, and values that depend on others. A bind that failed may be tried again, so every step
 * can be repeated. Steps return NULL, or a message to g_free(). */
#include "base/log.h"
#include "config/catching_up.h"
#include "config/journal.h"
#include "config/libzmq.h"
#include "config/local.h"
#include "config/options.h"
#include "config/paths.h"
#include "config/values.h"

#include <stdlib.h>

enum { DEFAULT_SUBSCRIBERS = 64, USUAL_MTU = 1500, LOSS_HEARTBEAT_US = 20 };

static bool is_set(const pgm_config *config, int number)
{
    return pgm_config_origin(config, number) != PGM_FROM_DEFAULT;
}

static bool outranks(const pgm_config *config, int first, int second)
{
    return pgm_config_origin(config, first) > pgm_config_origin(config, second);
}

/* A program with raised privileges ignores the variable, but not by sending in the clear. */
static char *check_ignored(const char *options)
{
    return pgm_config_may_name_keys(options)
               ? g_strdup("it names a key file or an unknown option, but a program that is setuid "
                          "or has file capabilities cannot trust its environment")
               : NULL;
}

static char *blame_environment(const pgm_config *config, const char *problem)
{
    if (problem == NULL)
        return NULL;
    if (config->habits.prints_environment_mistakes)
        pgm_log_or_print(stderr, PGM_LOG_LEVEL_ERROR, "PGM_OPTIONS: %s", problem);
    return g_strconcat("PGM_OPTIONS: ", problem, NULL);
}

static char *apply_environment(pgm_config *config)
{
    const char *options = getenv("PGM_OPTIONS");
    if (options == NULL || config->part != PGM_PART_OWN)
        return NULL;
    const pgm_config before = *config;
    g_autofree char *problem =
        secure_getenv("PGM_OPTIONS") == NULL
            ? check_ignored(options)
            : pgm_config_apply(config, options, PGM_FROM_ENVIRONMENT, PGM_FROM_ENVIRONMENT);
    if (problem == NULL && config->habits.serves_libzmq)
        pgm_config_spare_libzmq(config, &before);
    return blame_environment(config, problem);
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
    if (config->profile == PGM_BULK && !is_set(config, PGM_SO_CONGESTION) &&
        !is_set(config, PGM_SO_RATE) && !is_set(config, PGM_SO_TOTAL_RATE))
        config->congestion = PGM_FOLLOW_SLOWEST;
    return pgm_config_apply(config, pgm_profile_keys(config->profile), PGM_FROM_PROFILE,
                            is_forced ? PGM_FROM_LIBPGM : PGM_FROM_PROFILE);
}

static uint64_t libpgm_window(const pgm_config *config, int sqns, int secs, int rate)
{
    uint64_t packets = (uint64_t)pgm_config_libpgm(config, sqns);
    uint64_t bytes =
        (uint64_t)pgm_config_libpgm(config, secs) * (uint64_t)pgm_config_libpgm(config, rate);
    if (packets > 0 || bytes == 0)
        return packets;
    return MAX(1, bytes / (config->mtu > 0 ? config->mtu : USUAL_MTU));
}

static uint64_t libpgm_send_window(const pgm_config *config)
{
    return libpgm_window(config, PGM_TXW_SQNS, PGM_TXW_SECS, PGM_TXW_MAX_RTE);
}

static uint64_t libpgm_receive_window(const pgm_config *config)
{
    return libpgm_window(config, PGM_RXW_SQNS, PGM_RXW_SECS, PGM_RXW_MAX_RTE);
}

static const char *missing_libpgm_option(const pgm_config *config)
{
    static const struct {
        const char *name;
        int number;
        bool is_for_source;
    } timers[] = {
        { "PGM_AMBIENT_SPM", PGM_SO_SPM, true },
        { "PGM_HEARTBEAT_SPM", PGM_SO_HEARTBEAT, true },
        { "PGM_PEER_EXPIRY", PGM_SO_PEER_EXPIRY, false },
        { "PGM_SPMR_EXPIRY", PGM_SO_SPMR_BACKOFF, false },
        { "PGM_NAK_BO_IVL", PGM_SO_NAK_BACKOFF, false },
        { "PGM_NAK_RPT_IVL", PGM_SO_NAK_REPEAT, false },
        { "PGM_NAK_RDATA_IVL", PGM_SO_NAK_DATA_WAIT, false },
        { "PGM_NAK_DATA_RETRIES", PGM_SO_DATA_RETRIES, false },
        { "PGM_NAK_NCF_RETRIES", PGM_SO_NCF_RETRIES, false },
    };
    if (!is_set(config, PGM_SO_MTU))
        return "PGM_MTU";
    bool has_window = is_set(config, PGM_SO_WINDOW);
    if (config->can_send && !has_window && libpgm_send_window(config) == 0)
        return "PGM_TXW_SQNS, or PGM_TXW_SECS with PGM_TXW_MAX_RTE,";
    if (config->can_receive && !has_window && !is_set(config, PGM_SO_RECEIVE_WINDOW) &&
        libpgm_receive_window(config) == 0)
        return "PGM_RXW_SQNS, or PGM_RXW_SECS with PGM_RXW_MAX_RTE,";
    for (size_t i = 0; i < G_N_ELEMENTS(timers); i++) {
        bool is_needed = timers[i].is_for_source ? config->can_send : config->can_receive;
        if (is_needed && !is_set(config, timers[i].number))
            return timers[i].name;
    }
    return NULL;
}

static char *check_required(pgm_config *config)
{
    const char *missing =
        config->habits.needs_timers_and_windows ? missing_libpgm_option(config) : NULL;
    return missing != NULL ? g_strdup_printf("%s must be set before pgm_bind()", missing) : NULL;
}

static uint32_t packet_limit(uint64_t asked)
{
    return (uint32_t)(asked > 0 ? MIN(asked, PGM_MAX_WINDOW_PACKETS) : PGM_MAX_WINDOW_PACKETS);
}

/* libpgm reads back a window of seconds in packets, once bound. */
static void note_libpgm_window(pgm_config *config, int sqns, uint64_t packets)
{
    config->libpgm.numbers[sqns - PGM_SEND_SOCK] = (int32_t)MIN(packets, INT32_MAX);
}

static char *size_windows(pgm_config *config)
{
    note_libpgm_window(config, PGM_TXW_SQNS, libpgm_send_window(config));
    note_libpgm_window(config, PGM_RXW_SQNS, libpgm_receive_window(config));

    pgm_window_size send = config->window;
    pgm_window_size receive = config->receive_window;
    bool has_window = is_set(config, PGM_SO_WINDOW);
    if (!is_set(config, PGM_SO_RECEIVE_WINDOW)) {
        receive = (pgm_window_size){ .packets = send.packets, .bytes = send.bytes * 2 };
        if (!has_window || send.time > 0)
            receive.packets = libpgm_receive_window(config);
    }
    if (!has_window)
        send.packets = libpgm_send_window(config);

    if (has_window || send.packets > 0) {
        config->txw_packets = packet_limit(send.packets);
        config->txw_bytes =
            send.bytes > 0 ? send.bytes : MAX(config->max_memory, PGM_SEND_WINDOW_BYTES);
    }
    if (send.time > 0 && (config->txw_age == 0 || send.time < config->txw_age))
        config->txw_age = send.time;
    if (has_window || receive.packets > 0 || receive.bytes > 0) {
        config->rxw_packets = packet_limit(receive.packets);
        config->rxw_bytes = receive.bytes > 0 ? receive.bytes : config->max_memory;
    }
    config->rxw_bytes = MIN(config->rxw_bytes, config->max_memory);
    const bool is_chosen = pgm_config_origin(config, PGM_SO_WINDOW) > PGM_FROM_PROFILE;
    config->send_window_grows = !is_chosen && libpgm_send_window(config) == 0;
    config->receive_window_grows =
        !is_chosen && !is_set(config, PGM_SO_RECEIVE_WINDOW) && libpgm_receive_window(config) == 0;
    return NULL;
}

static char *choose_congestion(pgm_config *config)
{
    bool is_refused = config->congestion == PGM_FOLLOW_NOBODY && is_set(config, PGM_SO_CONGESTION);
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

    if (config->congestion != PGM_FOLLOW_NOBODY && !is_set(config, PGM_SO_FLOW))
        config->flow = config->can_send || !config->passive;
    if (config->flow && config->passive && config->can_receive && is_set(config, PGM_SO_FLOW))
        return g_strdup("flow=on needs a receiver that reports, and passive=on forbids that");
    return NULL;
}

static char *choose_rates(pgm_config *config)
{
    if (config->congestion != PGM_FOLLOW_NOBODY && !is_set(config, PGM_SO_RATE))
        config->rate = 0;
    if (!config->can_send)
        config->congestion = PGM_FOLLOW_NOBODY;
    /* The program's overall limit would undo the user's rate. */
    if (pgm_config_origin(config, PGM_SO_RATE) == PGM_FROM_ENVIRONMENT &&
        pgm_config_origin(config, PGM_SO_TOTAL_RATE) == PGM_FROM_LIBPGM)
        config->total_rate = 0;
    /* Someone who sets only the overall limit has chosen a rate. */
    if (config->total_rate > 0 && !is_set(config, PGM_SO_RATE))
        config->rate = 0;
    if (!is_set(config, PGM_SO_REPAIR_RATE))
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
    if (!is_set(config, PGM_SO_FEC_ON_DEMAND) || config->fec_group == 0 ||
        outranks(config, PGM_SO_FEC, PGM_SO_FEC_ON_DEMAND))
        config->fec_on_demand = config->fec_group > 0;
    if (config->fec_group > 0 && config->fec_proactive == 0 && !config->fec_on_demand &&
        !config->fec_is_auto)
        return g_strdup_printf("fec=%u with fec-on-demand=off would never send parity; add "
                               "proactive packets, as in fec=%u+2",
                               config->fec_group, config->fec_group);
    return NULL;
}

static char *refuse_redundant(void)
{
    return g_strdup("redundant sends multicast on two interfaces, so it cannot go with unicast, "
                    "to, from or subscribers");
}

/* The unicast receivers of a socket that multicasts. */
static char *choose_guests(pgm_config *config)
{
    if (config->from.count > 0)
        return g_strdup("from falls back to unicast, but unicast is off; to hear only the "
                        "multicast of that host, name it with source");
    if (!config->can_send) {
        config->to.count = config->max_subscribers = 0;
        return NULL;
    }
    const bool is_asked_for = config->to.count > 0 || config->max_subscribers > 0;
    if (is_asked_for && config->redundant[0] != '\0')
        return refuse_redundant();
    if (is_asked_for && config->ttl == 0)
        return g_strdup(
            "ttl=0 keeps a stream on this host, so it cannot go with to or subscribers");
    if (!is_set(config, PGM_SO_SUBSCRIBERS) && config->redundant[0] == '\0' && config->ttl > 0 &&
        !config->habits.takes_no_subscribers && !pgm_config_is_local(config))
        config->max_subscribers = DEFAULT_SUBSCRIBERS;
    return NULL;
}

/* In a process that only subscribes, these keys are right, so libzmq cannot be stopped earlier. */
static char *refuse_lonely_source(const pgm_config *config)
{
    g_autofree char *problem =
        g_strdup("with subscribers=0 a unicast source needs receivers, as in to=10.0.0.2");
    if (!config->habits.serves_libzmq)
        return g_steal_pointer(&problem);
    g_free(blame_environment(config, problem));
    return NULL;
}

static char *choose_unicast(pgm_config *config)
{
    /* A bind that is tried again finds the values that the last one chose. */
    if (!is_set(config, PGM_SO_SUBSCRIBERS))
        config->max_subscribers = 0;
    if (!is_set(config, PGM_SO_UNICAST))
        config->unicast =
            config->to.count > 0 || config->from.count > 0 || config->max_subscribers > 0;
    config->tries_multicast =
        config->from.count > 0 && !config->can_send && !is_set(config, PGM_SO_UNICAST);
    if (!config->unicast)
        return choose_guests(config);
    if (config->redundant[0] != '\0')
        return refuse_redundant();
    if (config->can_send && config->to.count == 0 && !is_set(config, PGM_SO_SUBSCRIBERS))
        config->max_subscribers = DEFAULT_SUBSCRIBERS;
    return !config->can_receive && config->to.count == 0 && config->max_subscribers == 0
               ? refuse_lonely_source(config)
               : NULL;
}

/* The kernel's stamp tells how long a packet waited there. A gap that stood for all of max-age
 * would take the data behind it along. */
static char *choose_ages(pgm_config *config)
{
    if (config->max_age == 0)
        return NULL;
    config->timestamps |= !is_set(config, PGM_SO_TIMESTAMPS);
    if (pgm_config_origin(config, PGM_SO_BUDGET) <= PGM_FROM_PROFILE &&
        (config->budget == 0 || config->budget > config->max_age / 2))
        config->budget = config->max_age / 2;
    return NULL;
}

static char *choose_waits(pgm_config *config)
{
    config->spins_when_dense = !is_set(config, PGM_SO_BUSY_POLL);
    /* A profile only limits a bundle's wait. */
    config->bundle_waits = pgm_config_origin(config, PGM_SO_BUNDLE_DELAY) > PGM_FROM_PROFILE;
    return NULL;
}

static char *choose_service(pgm_config *config)
{
    bool holds_data = config->can_send && (config->batch || config->bundle);
    if (!is_set(config, PGM_SO_SERVICE) && (holds_data || config->cpu >= 0 || config->priority > 0))
        config->service_thread = true;
    /* Waking a thread for each such SPM would delay more messages than it hastens. */
    if (config->profile == PGM_LOW_LATENCY && !is_set(config, PGM_SO_LOSS_HEARTBEAT))
        config->loss_heartbeat = config->service_thread ? 0 : LOSS_HEARTBEAT_US;
    return NULL;
}

static char *derive(pgm_config *config)
{
    static pgm_config_step *const steps[] = {
        apply_profile,
        check_required,
        size_windows,
        pgm_config_choose_local,
        choose_congestion,
        choose_rates,
        choose_fec,
        choose_unicast,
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
    g_autofree char *problem = apply_environment(&finished);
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
    g_autofree char *problem = apply_environment(config);
    if (problem == NULL && habits->serves_libzmq) {
        g_autofree char *contradiction = pgm_config_foresee_libzmq(config, &before, derive);
        problem = blame_environment(config, contradiction);
    }
    if (problem != NULL)
        pgm_set_error(error, PGM_ERROR_DOMAIN_IF, PGM_ERROR_INVAL, "%s", problem);
    return problem == NULL;
}
