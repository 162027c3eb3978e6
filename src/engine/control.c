/* Questions about a socket, for the option calls. */
#include "base/log.h"
#include "engine/sock.h"

#include <glib.h>

#define JOURNAL_RETRY (100 * PGM_MS)
#define LONGEST_REMAINDER (60 * PGM_SECOND)

pgm_stage pgm_sock_stage(const pgm_sock_t *sock)
{
    return sock->stage;
}

int pgm_sock_family(const pgm_sock_t *sock)
{
    return sock->family;
}

struct pgm_sockaddr_t pgm_sock_name(const pgm_sock_t *sock)
{
    return (struct pgm_sockaddr_t){ sock->context.port, sock->context.tsi };
}

pgm_config *pgm_sock_config(pgm_sock_t *sock)
{
    return &sock->config;
}

void pgm_sock_set_send_group(pgm_sock_t *sock, const pgm_addr *group, uint32_t interface)
{
    sock->config.libpgm.numbers[PGM_SEND_GROUP - PGM_SEND_SOCK] = (int32_t)interface;
    sock->context.group = *group;
}

const pgm_addr *pgm_sock_send_group(const pgm_sock_t *sock)
{
    return &sock->context.group;
}

void pgm_sock_sizes(const pgm_sock_t *sock, size_t *whole, size_t *fragment, size_t *message)
{
    const pgm_source *source = sock->source;
    *whole = source ? pgm_source_whole_size(source, &source->labels.next) : sock->sizes.whole;
    *fragment =
        source ? pgm_source_fragment_size(source, &source->labels.next) : sock->sizes.fragment;
    *message = sock->sizes.message;
}

int pgm_sock_descriptor(pgm_sock_t *sock, pgm_descriptor which)
{
    const int fd = sock->poller->ops->descriptor(sock->poller, which);
    if (fd < 0)
        pgm_fail("cannot open a descriptor to poll: %s", g_strerror(errno));
    if (fd >= 0 && which == PGM_FD_RESULT) {
        sock->awaits_results = true;
        pgm_sock_settle(sock);
    } else if (fd >= 0 && !sock->is_polled && which != PGM_FD_SEND && which != PGM_FD_ACK) {
        sock->is_polled = true;
        if (sock->stage == PGM_CONNECTED)
            pgm_sock_settle(sock);
    }
    return fd;
}

/* When the time is rounded up, the descriptors still wake the program on time, and the rate limit
 * makes up for the oversleeping. */
static uint64_t remaining(pgm_sock_t *sock, uint64_t deadline)
{
    const uint64_t now = sock->poller->ops->now(sock->poller);
    const uint64_t time = pgm_min(deadline - pgm_min(deadline, now), LONGEST_REMAINDER);
    return sock->config.habits.rounds_waits_to_ms ? (time + PGM_MS - 1) / PGM_MS * PGM_MS : time;
}

uint64_t pgm_sock_time_remain(pgm_sock_t *sock)
{
    return remaining(sock, pgm_sock_deadline(sock));
}

uint64_t pgm_sock_rate_remain(pgm_sock_t *sock)
{
    if (sock->journal_failure)
        return JOURNAL_RETRY;
    if (sock->refusal == PGM_ADMITTED || sock->can_resume)
        return 0;
    const uint64_t time = remaining(
        sock, sock->refusal == PGM_WAIT_FOR_OUTPUT ? sock->retry_at : sock->source->resume_at);
    /* An ACK may come at any time. */
    return sock->refusal == PGM_WAIT_FOR_RECEIVERS ? pgm_min(time, PGM_MS) : time;
}
