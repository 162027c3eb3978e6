#include "config/libpgm.h"

#include "base/log.h"
#include "config/compound.h"

#define NAMED(id, how, text) .number = (id), .kind = PGM_LIBPGM_##how, .value = (text)
#define ROW(id, how, text, ...)                        \
    {                                                  \
        .name = #id, NAMED(id, how, text), __VA_ARGS__ \
    }
#define POSITIVE .min = 1, .max = INT32_MAX
#define ANY .min = INT32_MIN, .max = INT32_MAX
#define LATE .works_after_bind = true
#define NO_READ .is_write_only = true
#define NO_KEY .key = 0

const pgm_libpgm_option pgm_libpgm_options[PGM_LIBPGM_OPTION_COUNT] = {
    ROW(PGM_SEND_SOCK, STATE, "int descriptor, once connected", NO_KEY),
    ROW(PGM_RECV_SOCK, STATE, "int descriptor, once connected", NO_KEY),
    ROW(PGM_REPAIR_SOCK, STATE, "int descriptor, once connected", NO_KEY),
    ROW(PGM_PENDING_SOCK, STATE, "int descriptor, once connected", NO_KEY),
    ROW(PGM_ACK_SOCK, STATE, "int descriptor, once connected with PGMCC", NO_KEY),
    ROW(PGM_TIME_REMAIN, STATE, "struct timeval, once connected", NO_KEY),
    ROW(PGM_RATE_REMAIN, STATE, "struct timeval, once connected", NO_KEY),
    ROW(PGM_IP_ROUTER_ALERT, FLAG, "int flag", .key = PGM_SO_ROUTER_ALERT, NO_READ, LATE),
    ROW(PGM_MTU, INT, "int bytes", .min = 36, .max = 65535, .key = PGM_SO_MTU),
    ROW(PGM_MSSS, STATE, "int bytes of a message in one packet, once bound", NO_KEY),
    ROW(PGM_MSS, STATE, "int bytes of a fragment, once bound", NO_KEY),
    ROW(PGM_PDU, STATE, "int bytes of the largest message, once bound", NO_KEY),
    ROW(PGM_MULTICAST_LOOP, FLAG, "int flag", .key = PGM_SO_LOOP, NO_READ, LATE),
    ROW(PGM_MULTICAST_HOPS, INT, "int hops", .min = 1, .max = 255, .key = PGM_SO_TTL, NO_READ,
        LATE),
    ROW(PGM_TOS, INT, "int, the whole type-of-service byte", ANY, .key = PGM_SO_DSCP, NO_READ,
        LATE),
    ROW(PGM_AMBIENT_SPM, INT, "int microseconds", POSITIVE, .key = PGM_SO_SPM, LATE),
    ROW(PGM_HEARTBEAT_SPM, STRUCT,
        "int microseconds each, of which 32 are used; a read gives the length in elements",
        .key = PGM_SO_HEARTBEAT, LATE),
    ROW(PGM_TXW_BYTES, STATE, "int bytes, once bound", NO_KEY),
    ROW(PGM_TXW_SQNS, INT, "int packets", .min = 1, .max = INT32_MAX - 1, .key = PGM_SO_WINDOW),
    ROW(PGM_TXW_SECS, INT, "int seconds at PGM_TXW_MAX_RTE", POSITIVE, .key = PGM_SO_WINDOW),
    ROW(PGM_TXW_MAX_RTE, INT, "int bytes a second", POSITIVE, .key = PGM_SO_TOTAL_RATE),
    ROW(PGM_PEER_EXPIRY, INT, "int microseconds", POSITIVE, .key = PGM_SO_PEER_EXPIRY, LATE),
    ROW(PGM_SPMR_EXPIRY, INT, "int microseconds", POSITIVE, .key = PGM_SO_SPMR_BACKOFF, LATE),
    ROW(PGM_RXW_BYTES, STATE, "int bytes, once bound", NO_KEY),
    ROW(PGM_RXW_SQNS, INT, "int packets", .min = 1, .max = INT32_MAX - 1,
        .key = PGM_SO_RECEIVE_WINDOW),
    ROW(PGM_RXW_SECS, INT, "int seconds at PGM_RXW_MAX_RTE", POSITIVE,
        .key = PGM_SO_RECEIVE_WINDOW),
    ROW(PGM_RXW_MAX_RTE, INT, "int bytes a second", POSITIVE, .key = PGM_SO_RECEIVE_WINDOW),
    ROW(PGM_NAK_BO_IVL, INT, "int microseconds", POSITIVE, .key = PGM_SO_NAK_BACKOFF, LATE),
    ROW(PGM_NAK_RPT_IVL, INT, "int microseconds", POSITIVE, .key = PGM_SO_NAK_REPEAT, LATE),
    ROW(PGM_NAK_RDATA_IVL, INT, "int microseconds", POSITIVE, .key = PGM_SO_NAK_DATA_WAIT, LATE),
    ROW(PGM_NAK_DATA_RETRIES, INT, "int", .min = 1, .max = 255, .key = PGM_SO_DATA_RETRIES, LATE),
    ROW(PGM_NAK_NCF_RETRIES, INT, "int", .min = 1, .max = 255, .key = PGM_SO_NCF_RETRIES, LATE),
    ROW(PGM_USE_FEC, STRUCT, "struct pgm_fecinfo_t", .key = PGM_SO_FEC),
    ROW(PGM_USE_CR, INT, "int microseconds; no effect, as in OpenPGM", POSITIVE, LATE),
    ROW(PGM_USE_PGMCC, STRUCT, "struct pgm_pgmccinfo_t; on if ack_c is above 0",
        .key = PGM_SO_CONGESTION),
    ROW(PGM_SEND_ONLY, FLAG, "int flag", NO_KEY),
    ROW(PGM_RECV_ONLY, FLAG, "int flag", NO_KEY),
    ROW(PGM_PASSIVE, FLAG, "int flag", .key = PGM_SO_PASSIVE, LATE),
    ROW(PGM_ABORT_ON_RESET, FLAG, "int flag", .key = PGM_SO_ABORT_ON_RESET, LATE),
    ROW(PGM_NOBLOCK, FLAG, "int flag", .key = PGM_SO_NONBLOCK, LATE),
    ROW(PGM_SEND_GROUP, MEMBERSHIP, "struct group_req, between bind and connect", NO_KEY),
    ROW(PGM_JOIN_GROUP, MEMBERSHIP, "struct group_req, at any time", NO_READ),
    ROW(PGM_LEAVE_GROUP, MEMBERSHIP, "struct group_req, at any time", NO_READ),
    ROW(PGM_BLOCK_SOURCE, MEMBERSHIP, "struct group_source_req, at any time", NO_READ),
    ROW(PGM_UNBLOCK_SOURCE, MEMBERSHIP, "struct group_source_req, at any time", NO_READ),
    ROW(PGM_JOIN_SOURCE_GROUP, MEMBERSHIP, "struct group_source_req, at any time", NO_READ),
    ROW(PGM_LEAVE_SOURCE_GROUP, MEMBERSHIP, "struct group_source_req, at any time", NO_READ),
    ROW(PGM_MSFILTER, MEMBERSHIP, "struct group_filter, at any time", NO_READ),
    ROW(PGM_UDP_ENCAP_UCAST_PORT, INT, "int port, 3055 unless set", .max = 65535),
    ROW(PGM_UDP_ENCAP_MCAST_PORT, INT, "int port, 3056 unless set", .max = 65535),
    ROW(PGM_UNCONTROLLED_ODATA, INT, "int; lifts the limit", POSITIVE, .key = PGM_SO_RATE),
    ROW(PGM_UNCONTROLLED_RDATA, INT, "int; lifts the limit", POSITIVE, .key = PGM_SO_REPAIR_RATE),
    ROW(PGM_ODATA_MAX_RTE, INT, "int bytes a second", POSITIVE, .key = PGM_SO_RATE),
    ROW(PGM_RDATA_MAX_RTE, INT, "int bytes a second", POSITIVE, .key = PGM_SO_REPAIR_RATE),
};

const pgm_libpgm_option *pgm_libpgm_numbered(int number)
{
    if (number < PGM_SEND_SOCK || number > PGM_RDATA_MAX_RTE)
        return NULL;
    return &pgm_libpgm_options[number - PGM_SEND_SOCK];
}

bool pgm_check_length(const char *name, socklen_t length, size_t expected)
{
    return length == expected ||
           pgm_fail("%s takes a value of %zu bytes, not %u", name, expected, (unsigned)length);
}

static bool takes_effect(const pgm_config *config, const pgm_libpgm_option *option, bool is_bound)
{
    if (is_bound && !option->works_after_bind) {
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION,
                "%s has no effect after pgm_bind()", option->name);
        return false;
    }
    return option->key == 0 || pgm_config_origin(config, option->key) != PGM_FROM_ENVIRONMENT;
}

static bool is_window(const pgm_libpgm_option *option)
{
    return option->key == PGM_SO_WINDOW || option->key == PGM_SO_RECEIVE_WINDOW;
}

static void apply_int(pgm_config *config, const pgm_libpgm_option *option, int32_t value)
{
    switch (option->number) {
    case PGM_SEND_ONLY:
        config->can_receive = value == 0;
        return;
    case PGM_RECV_ONLY:
        config->can_send = value == 0;
        return;
    case PGM_UDP_ENCAP_UCAST_PORT:
        config->unicast_port = (uint32_t)value;
        return;
    case PGM_UDP_ENCAP_MCAST_PORT:
        config->multicast_port = (uint32_t)value;
        return;
    case PGM_TOS:
        config->tos = value & 0xff;
        pgm_config_note(config, option->key, PGM_FROM_LIBPGM);
        return;
    case PGM_UNCONTROLLED_ODATA:
    case PGM_UNCONTROLLED_RDATA:
        value = 0;
        break;
    default:
        break;
    }
    /* pgm_config_finish() sizes the windows. */
    if (option->key != 0 && !is_window(option))
        pgm_option_store(config, pgm_option_numbered(option->key), value, PGM_FROM_LIBPGM);
}

/* libzmq turns kbit/s into bytes a second in an int, which overflows above 2,147,483 kbit/s, and
 * aborts if the result is refused. A small negative number is just a mistake. */
static int32_t without_overflow(int32_t rate)
{
    enum { LEAST_THAT_OVERFLOWS = 1 << 28 };
    if (rate >= -UINT16_MAX)
        return rate;
    pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_CONFIGURATION,
            "PGM_ODATA_MAX_RTE is %d, a rate that overflowed; sending at 2147 Mbit/s. "
            "For more, set PGM_OPTIONS=rate=10Gbit or the like",
            rate);
    return LEAST_THAT_OVERFLOWS;
}

static bool set_int(pgm_config *config, const pgm_libpgm_option *option, int32_t value,
                    bool is_bound)
{
    if (option->number == PGM_ODATA_MAX_RTE)
        value = without_overflow(value);
    if (option->kind == PGM_LIBPGM_FLAG)
        value = value != 0;
    else if (value < option->min || value > option->max)
        return pgm_fail("%s is %d; give %d to %d", option->name, value, option->min, option->max);

    config->libpgm.numbers[option->number - PGM_SEND_SOCK] = value;
    if (takes_effect(config, option, is_bound))
        apply_int(config, option, value);
    return true;
}

static void set_heartbeats(pgm_config *config, const char *gaps, size_t count)
{
    config->heartbeat_count = 0;
    for (size_t i = 0; i < MIN(count, PGM_MAX_HEARTBEATS); i++) {
        int gap;
        memcpy(&gap, gaps + i * sizeof gap, sizeof gap);
        if (gap <= 0)
            break;
        config->heartbeats[config->heartbeat_count++] = (uint64_t)gap;
    }
    pgm_config_note(config, PGM_SO_HEARTBEAT, PGM_FROM_LIBPGM);
}

static bool check_fec(const struct pgm_fecinfo_t *fec)
{
    if (!pgm_fec_is_valid(fec->group_size, 0))
        return pgm_fail("PGM_USE_FEC has a group_size of %u; give a power of two from 2 to 128",
                        fec->group_size);
    if (fec->block_size < fec->group_size + fec->proactive_packets)
        return pgm_fail("PGM_USE_FEC has a block_size of %u, too small for %u packets and %u of "
                        "proactive parity",
                        fec->block_size, fec->group_size, fec->proactive_packets);
    return true;
}

static void set_fec(pgm_config *config, const struct pgm_fecinfo_t *fec)
{
    config->fec_proactive = MIN(fec->proactive_packets, fec->group_size);
    bool is_used = config->fec_proactive > 0 || fec->ondemand_parity_enabled;
    config->fec_group = is_used ? fec->group_size : 0;
    config->fec_is_auto = false;
    config->fec_on_demand = fec->ondemand_parity_enabled;
    pgm_config_note(config, PGM_SO_FEC, PGM_FROM_LIBPGM);
    pgm_config_note(config, PGM_SO_FEC_ON_DEMAND, PGM_FROM_LIBPGM);
}

static void set_pgmcc(pgm_config *config, const struct pgm_pgmccinfo_t *pgmcc)
{
    config->congestion = pgmcc->ack_c > 0 ? PGM_FOLLOW_SLOWEST : PGM_FOLLOW_NOBODY;
    config->reports_congestion = pgmcc->ack_c > 0;
    pgm_config_note(config, PGM_SO_CONGESTION, PGM_FROM_LIBPGM);
}

bool pgm_libpgm_set(pgm_config *config, const pgm_libpgm_option *option, const void *value,
                    socklen_t length, bool is_bound)
{
    switch (option->number) {
    case PGM_HEARTBEAT_SPM:
        if (length % sizeof(int) != 0)
            return pgm_fail("%s takes an array of int, not %u bytes", option->name, length);
        if (takes_effect(config, option, is_bound))
            set_heartbeats(config, value, length / sizeof(int));
        return true;
    case PGM_USE_FEC:
        if (!pgm_check_length(option->name, length, sizeof config->libpgm.fec) || !check_fec(value))
            return false;
        memcpy(&config->libpgm.fec, value, length);
        if (takes_effect(config, option, is_bound))
            set_fec(config, &config->libpgm.fec);
        return true;
    case PGM_USE_PGMCC:
        if (!pgm_check_length(option->name, length, sizeof config->libpgm.pgmcc))
            return false;
        memcpy(&config->libpgm.pgmcc, value, length);
        if (takes_effect(config, option, is_bound))
            set_pgmcc(config, &config->libpgm.pgmcc);
        return true;
    default: {
        int number;
        if (!pgm_check_length(option->name, length, sizeof number))
            return false;
        memcpy(&number, value, sizeof number);
        return set_int(config, option, number, is_bound);
    }
    }
}

/* Whether a key, a profile or an endpoint's default stands in place of the program's value. */
static bool is_replaced(const pgm_config *config, const pgm_libpgm_option *option)
{
    if (option->key == 0)
        return false;
    pgm_origin origin = pgm_config_origin(config, option->key);
    return origin != PGM_FROM_LIBPGM &&
           (origin != PGM_FROM_DEFAULT || !config->habits.needs_timers_and_windows);
}

static int64_t get_int(const pgm_config *config, const pgm_libpgm_option *option)
{
    bool replaced = is_replaced(config, option);
    switch (option->number) {
    case PGM_SEND_ONLY:
        return !config->can_receive;
    case PGM_RECV_ONLY:
        return !config->can_send;
    case PGM_UDP_ENCAP_UCAST_PORT:
        return config->unicast_port;
    case PGM_UDP_ENCAP_MCAST_PORT:
        return config->multicast_port;
    case PGM_UNCONTROLLED_ODATA:
        return config->rate == 0;
    case PGM_UNCONTROLLED_RDATA:
        return config->repair_rate == 0;
    case PGM_TXW_SQNS:
    case PGM_RXW_SQNS:
        if (!replaced)
            return pgm_config_libpgm(config, option->number);
        return option->number == PGM_TXW_SQNS ? config->txw_packets : config->rxw_packets;
    default:
        if (replaced && !is_window(option))
            return pgm_option_number(config, pgm_option_numbered(option->key));
        return pgm_config_libpgm(config, option->number);
    }
}

static bool get_heartbeats(const pgm_config *config, const pgm_libpgm_option *option, char *gaps,
                           socklen_t *length)
{
    bool is_set = pgm_config_origin(config, option->key) != PGM_FROM_DEFAULT ||
                  !config->habits.needs_timers_and_windows;
    uint32_t count = is_set ? config->heartbeat_count : 0;
    if (*length < count * sizeof(int))
        return pgm_fail("%s needs room for %u of int", option->name, count);
    for (uint32_t i = 0; i < count; i++) {
        int gap = (int)MIN(config->heartbeats[i], INT32_MAX);
        memcpy(gaps + i * sizeof gap, &gap, sizeof gap);
    }
    *length = count; /* in elements, as libpgm has it */
    return true;
}

static struct pgm_fecinfo_t get_fec(const pgm_config *config, const pgm_libpgm_option *option)
{
    if (!is_replaced(config, option))
        return config->libpgm.fec;
    return (struct pgm_fecinfo_t){ .block_size = config->fec_group > 0 ? 255 : 0,
                                   .proactive_packets = (uint8_t)config->fec_proactive,
                                   .group_size = (uint8_t)config->fec_group,
                                   .ondemand_parity_enabled = config->fec_on_demand,
                                   .var_pktlen_enabled = config->fec_group > 0 };
}

static bool copy_out(const pgm_libpgm_option *option, void *to, socklen_t length, const void *from,
                     size_t size)
{
    if (!pgm_check_length(option->name, length, size))
        return false;
    memcpy(to, from, size);
    return true;
}

bool pgm_libpgm_get(const pgm_config *config, const pgm_libpgm_option *option, void *value,
                    socklen_t *length)
{
    switch (option->number) {
    case PGM_HEARTBEAT_SPM:
        return get_heartbeats(config, option, value, length);
    case PGM_USE_FEC: {
        struct pgm_fecinfo_t fec = get_fec(config, option);
        return copy_out(option, value, *length, &fec, sizeof fec);
    }
    case PGM_USE_PGMCC:
        return copy_out(option, value, *length, &config->libpgm.pgmcc, sizeof config->libpgm.pgmcc);
    default: {
        int64_t exact = get_int(config, option);
        int number = (int)MIN(exact, INT32_MAX);
        return copy_out(option, value, *length, &number, sizeof number);
    }
    }
}
