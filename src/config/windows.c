#include "config/windows.h"

#include "config/options.h"

enum { USUAL_MTU = 1500 };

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
    if (!pgm_config_is_set(config, PGM_SO_MTU))
        return "PGM_MTU";
    bool has_window = pgm_config_is_set(config, PGM_SO_WINDOW);
    if (config->can_send && !has_window && libpgm_send_window(config) == 0)
        return "PGM_TXW_SQNS, or PGM_TXW_SECS with PGM_TXW_MAX_RTE,";
    if (config->can_receive && !has_window && !pgm_config_is_set(config, PGM_SO_RECEIVE_WINDOW) &&
        libpgm_receive_window(config) == 0)
        return "PGM_RXW_SQNS, or PGM_RXW_SECS with PGM_RXW_MAX_RTE,";
    for (size_t i = 0; i < G_N_ELEMENTS(timers); i++) {
        bool is_needed = timers[i].is_for_source ? config->can_send : config->can_receive;
        if (is_needed && !pgm_config_is_set(config, timers[i].number))
            return timers[i].name;
    }
    return NULL;
}

char *pgm_config_check_required(pgm_config *config)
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

char *pgm_config_size_windows(pgm_config *config)
{
    note_libpgm_window(config, PGM_TXW_SQNS, libpgm_send_window(config));
    note_libpgm_window(config, PGM_RXW_SQNS, libpgm_receive_window(config));

    pgm_window_size send = config->window;
    pgm_window_size receive = config->receive_window;
    bool has_window = pgm_config_is_set(config, PGM_SO_WINDOW);
    if (!pgm_config_is_set(config, PGM_SO_RECEIVE_WINDOW)) {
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
    config->receive_window_grows = !is_chosen &&
                                   !pgm_config_is_set(config, PGM_SO_RECEIVE_WINDOW) &&
                                   libpgm_receive_window(config) == 0;
    return NULL;
}
