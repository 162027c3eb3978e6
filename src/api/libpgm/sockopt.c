/* pgm_setsockopt() and pgm_getsockopt(). What the values mean is in src/config. */
#include "api/libpgm/sockopt.h"

#include "base/log.h"
#include "config/text.h"

#include <pgm/ext.h>
#include <sys/time.h>
#include <unistd.h>

static bool put_int(const char *name, void *value, socklen_t length, int64_t number)
{
    int clamped = (int)MIN(number, INT32_MAX);
    if (!pgm_check_length(name, length, sizeof clamped))
        return false;
    memcpy(value, &clamped, sizeof clamped);
    return true;
}

static bool unknown_option(int level, int number)
{
    return pgm_fail("there is no socket option %#x at level %d; PGM's level is IPPROTO_PGM",
                    (unsigned)number, level);
}

static const pgm_option *buffer_option(int level, int number)
{
    if (level != SOL_SOCKET || (number != SO_SNDBUF && number != SO_RCVBUF))
        return NULL;
    return pgm_option_numbered(number == SO_SNDBUF ? PGM_SO_SEND_BUFFER : PGM_SO_RECEIVE_BUFFER);
}

static bool set_buffer(pgm_sock_t *sock, const pgm_option *option, const void *value,
                       socklen_t length)
{
    pgm_config *config = pgm_sock_config(sock);
    int size;
    if (!pgm_check_length(option->name, length, sizeof size))
        return false;
    if (pgm_sock_stage(sock) == PGM_CONNECTED)
        return pgm_fail("socket buffers are set before pgm_connect()");
    memcpy(&size, value, sizeof size);
    /* As the kernel takes them: 0 is the least that it allows, and below 0 the most. */
    if (pgm_config_origin(config, option->number) != PGM_FROM_ENVIRONMENT)
        pgm_option_store(config, option, size < 0 ? INT32_MAX : MAX(size, 1), PGM_FROM_LIBPGM);
    return true;
}

/* The size that the kernel makes of the request, which it doubles and clamps. The socket's own
 * descriptors may not exist yet. */
static bool get_buffer(pgm_sock_t *sock, const pgm_option *option, int number, void *value,
                       socklen_t *length)
{
    int asked = (int)pgm_option_number(pgm_sock_config(sock), option);
    if (!pgm_check_length(option->name, *length, sizeof asked))
        return false;
    int probe = socket(pgm_sock_family(sock), SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_read =
        probe >= 0 &&
        (asked == 0 || setsockopt(probe, SOL_SOCKET, number, &asked, sizeof asked) == 0) &&
        getsockopt(probe, SOL_SOCKET, number, value, length) == 0;
    if (!is_read)
        (void)pgm_fail("cannot read %s: %s", option->name, g_strerror(errno));
    if (probe >= 0)
        close(probe);
    return is_read;
}

static bool set_own_number(pgm_config *config, const pgm_option *option, const void *value,
                           socklen_t length)
{
    int narrow;
    int64_t number;
    if (length == sizeof narrow) {
        memcpy(&narrow, value, sizeof narrow);
        number = narrow;
    } else if (length == sizeof number) {
        memcpy(&number, value, sizeof number);
    } else {
        return pgm_fail("%s takes an int or an int64_t, not %u bytes", option->name, length);
    }
    g_autofree char *problem = pgm_option_set_number(config, option, number, PGM_FROM_KEY);
    return problem == NULL ||
           pgm_fail("%s is %" G_GINT64_FORMAT ": %s", option->name, number, problem);
}

static bool set_own(pgm_sock_t *sock, const pgm_option *option, const void *value, socklen_t length)
{
    pgm_config *config = pgm_sock_config(sock);
    /* A program changes these from call to call, so PGM_OPTIONS gives only their first value. */
    if (pgm_sock_stage(sock) != PGM_CREATED &&
        (option->number == PGM_SO_TIMEOUT || option->number == PGM_SO_SEND_TIMEOUT))
        return set_own_number(config, option, value, length);
    if (pgm_sock_stage(sock) != PGM_CREATED && option->number != PGM_SO_NONBLOCK &&
        option->number != PGM_SO_ABORT_ON_RESET)
        return pgm_fail("%s is set before pgm_bind(), or in the endpoint", option->name);
    if (pgm_config_origin(config, option->number) == PGM_FROM_ENVIRONMENT)
        return true;
    if (pgm_option_is_number(option))
        return set_own_number(config, option, value, length);

    g_autofree char *text = g_strndup(value, strnlen(value, length));
    g_autofree char *problem = pgm_option_set_text(config, option, text, PGM_FROM_KEY);
    return problem == NULL || pgm_fail("%s is %s: %s", option->name, pgm_quote(text).text, problem);
}

static bool get_own(const pgm_config *config, const pgm_option *option, void *value,
                    socklen_t *length)
{
    if (pgm_option_is_number(option)) {
        int64_t number = pgm_option_number(config, option);
        if (*length == sizeof number) {
            memcpy(value, &number, sizeof number);
            return true;
        }
        if (number > INT32_MAX)
            return pgm_fail("%s needs an int64_t to hold its value", option->name);
        return put_int(option->name, value, *length, number);
    }
    g_autofree char *text = pgm_option_text(config, option);
    size_t size = strlen(text) + 1;
    if (size > *length)
        return pgm_fail("%s needs room for %zu bytes, not %u", option->name, size, *length);
    memcpy(value, text, size);
    *length = (socklen_t)size;
    return true;
}

static bool get_descriptor(pgm_sock_t *sock, const pgm_libpgm_option *option, void *value,
                           socklen_t length)
{
    static const pgm_descriptor descriptors[] = { PGM_FD_SEND, PGM_FD_RECEIVE, PGM_FD_REPAIR,
                                                  PGM_FD_PENDING, PGM_FD_ACK };
    if (option->number == PGM_ACK_SOCK && !pgm_sock_config(sock)->reports_congestion)
        return pgm_fail("PGM_ACK_SOCK exists only with PGM_USE_PGMCC");
    const int fd = pgm_sock_descriptor(sock, descriptors[option->number - PGM_SEND_SOCK]);
    return fd >= 0 && put_int(option->name, value, length, fd);
}

static bool get_remaining(pgm_sock_t *sock, const pgm_libpgm_option *option, void *value,
                          socklen_t length)
{
    if (!pgm_check_length(option->name, length, sizeof(struct timeval)))
        return false;
    uint64_t time =
        option->number == PGM_TIME_REMAIN ? pgm_sock_time_remain(sock) : pgm_sock_rate_remain(sock);
    struct timeval remaining = { .tv_sec = (time_t)(time / G_USEC_PER_SEC),
                                 .tv_usec = (suseconds_t)(time % G_USEC_PER_SEC) };
    memcpy(value, &remaining, sizeof remaining);
    return true;
}

static bool get_size(pgm_sock_t *sock, const pgm_libpgm_option *option, void *value,
                     socklen_t length)
{
    size_t sizes[3] = { 0 };
    if (pgm_sock_stage(sock) != PGM_CREATED)
        pgm_sock_sizes(sock, &sizes[0], &sizes[1], &sizes[2]);
    return put_int(option->name, value, length, (int64_t)sizes[option->number - PGM_MSSS]);
}

static bool get_window_bytes(pgm_sock_t *sock, const pgm_libpgm_option *option, void *value,
                             socklen_t length)
{
    const pgm_config *config = pgm_sock_config(sock);
    if (pgm_sock_stage(sock) == PGM_CREATED)
        return pgm_fail("%s is read after pgm_bind()", option->name);
    bool is_send = option->number == PGM_TXW_BYTES;
    if (!(is_send ? config->can_send : config->can_receive))
        return put_int(option->name, value, length, 0);
    uint64_t full = (uint64_t)(is_send ? config->txw_packets : config->rxw_packets) * config->mtu;
    uint64_t cap = is_send ? config->txw_bytes : config->rxw_bytes;
    return put_int(option->name, value, length, (int64_t)MIN(full, cap));
}

static bool get_state(pgm_sock_t *sock, const pgm_libpgm_option *option, void *value,
                      socklen_t length)
{
    if (option->number == PGM_TXW_BYTES || option->number == PGM_RXW_BYTES)
        return get_window_bytes(sock, option, value, length);
    if (option->number >= PGM_MSSS)
        return get_size(sock, option, value, length);
    if (pgm_sock_stage(sock) != PGM_CONNECTED)
        return pgm_fail("%s is read after pgm_connect()", option->name);
    if (option->number >= PGM_TIME_REMAIN)
        return get_remaining(sock, option, value, length);
    return get_descriptor(sock, option, value, length);
}

static bool set_option(pgm_sock_t *sock, int level, int number, const void *value, socklen_t length)
{
    if (buffer_option(level, number) != NULL)
        return set_buffer(sock, buffer_option(level, number), value, length);
    if (level == IPPROTO_PGM && pgm_option_numbered(number) != NULL)
        return set_own(sock, pgm_option_numbered(number), value, length);

    const pgm_libpgm_option *option = level == IPPROTO_PGM ? pgm_libpgm_numbered(number) : NULL;
    if (option == NULL)
        return unknown_option(level, number);
    if (option->kind == PGM_LIBPGM_STATE)
        return pgm_fail("%s can only be read", option->name);
    if (option->kind == PGM_LIBPGM_MEMBERSHIP)
        return pgm_sockopt_set_membership(sock, option, value, length);
    if (pgm_sock_stage(sock) == PGM_CONNECTED)
        return pgm_fail("%s is set before pgm_connect()", option->name);
    return pgm_libpgm_set(pgm_sock_config(sock), option, value, length,
                          pgm_sock_stage(sock) == PGM_BOUND);
}

static bool get_option(pgm_sock_t *sock, int level, int number, void *value, socklen_t *length)
{
    if (buffer_option(level, number) != NULL)
        return get_buffer(sock, buffer_option(level, number), number, value, length);
    if (level == IPPROTO_PGM && pgm_option_numbered(number) != NULL)
        return get_own(pgm_sock_config(sock), pgm_option_numbered(number), value, length);

    const pgm_libpgm_option *option = level == IPPROTO_PGM ? pgm_libpgm_numbered(number) : NULL;
    if (option == NULL)
        return unknown_option(level, number);
    if (option->is_write_only)
        return pgm_fail("%s can only be set", option->name);
    if (option->kind == PGM_LIBPGM_STATE)
        return get_state(sock, option, value, *length);
    if (option->kind == PGM_LIBPGM_MEMBERSHIP)
        return pgm_sockopt_get_send_group(sock, value, *length);
    return pgm_libpgm_get(pgm_sock_config(sock), option, value, length);
}

bool pgm_setsockopt(pgm_sock_t *sock, int level, int name, const void *value, socklen_t length)
{
    if (value == NULL)
        return pgm_fail("pgm_setsockopt() was given no value");
    if (!pgm_sock_enter(sock))
        return false;
    bool is_set = set_option(sock, level, name, value, length);
    pgm_sock_leave(sock);
    return is_set;
}

bool pgm_getsockopt(pgm_sock_t *sock, int level, int name, void *value, socklen_t *length)
{
    if (value == NULL || length == NULL)
        return pgm_fail("pgm_getsockopt() was given nowhere to put the value or its length");
    if (!pgm_sock_enter(sock))
        return false;
    bool is_read = get_option(sock, level, name, value, length);
    pgm_sock_leave(sock);
    return is_read;
}
