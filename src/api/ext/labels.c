/* Topics and positions: giving them to messages, and choosing messages by topic. */
#include "base/log.h"
#include "engine/admission.h"
#include "engine/delivery.h"

#include <inttypes.h>

#define LAST_POSITION ((uint64_t)INT64_MAX)

static int take_position(pgm_send_call *call, const struct pgm_send_info *info)
{
    pgm_source *source = call->sock->source;
    int status = pgm_send_clear_way(call);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    const uint64_t stream = source->labels.next.stream;
    const uint64_t next = pgm_source_next_position(source);
    const uint64_t position = info->position ? info->position : pgm_max(next, 1);
    if (info->stream && stream && info->stream != stream)
        return pgm_refuse("the socket already sends another stream");
    if (position < next) {
        pgm_fail("position %" PRIu64 " has been passed; the next is %" PRIu64, position, next);
        return PGM_IO_STATUS_ERROR;
    }
    if (next > 0 && position > next)
        status = pgm_send_gap(call,
                              &(pgm_declared_gap){ .messages = position - next, .is_exact = true });
    if (status == PGM_IO_STATUS_NORMAL)
        pgm_source_number_from(source, info->stream, position);
    return status;
}

static int send_with(pgm_send_call *call, const struct pgm_iovec *messages, size_t count,
                     const struct pgm_send_info *info, size_t *done)
{
    pgm_source *source = call->sock->source;
    int status = info->position || info->stream ? take_position(call, info) : PGM_IO_STATUS_NORMAL;
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    if (info->sent_ns)
        source->sent_ns = info->sent_ns;
    pgm_labels_set_topic(&source->labels, info->topic, (uint8_t)info->topic_length);
    status = pgm_send_each(call, messages, count, done);
    pgm_labels_set_topic(&source->labels, NULL, 0);
    return status;
}

static bool check_info(const struct pgm_send_info *info)
{
    if (info->topic_length > PGM_MAX_TOPIC)
        return pgm_fail("a topic of %zu bytes is over the limit of %d", info->topic_length,
                        PGM_MAX_TOPIC);
    if (!info->topic && info->topic_length > 0)
        return pgm_fail("the topic is NULL");
    return info->position <= LAST_POSITION || pgm_fail("a position is at most 2^63 - 1");
}

int pgm_send_messages(pgm_sock_t *sock, const struct pgm_iovec *messages, size_t count,
                      const struct pgm_send_info *info, size_t size, size_t *sent)
{
    struct pgm_send_info whole = { 0 };
    if (info)
        memcpy(&whole, info, pgm_min(size, sizeof whole));
    size_t done = 0;
    pgm_send_call call;
    int status = PGM_IO_STATUS_ERROR;
    if (check_info(&whole) && (messages || count == 0 || pgm_fail("the messages are NULL")))
        status = pgm_send_begin(&call, sock);
    if (status == PGM_IO_STATUS_NORMAL)
        status = pgm_send_end(&call, send_with(&call, messages, count, &whole, &done));
    if (sent)
        *sent = done;
    return status;
}

int pgm_declare_gap(pgm_sock_t *sock, uint64_t messages, bool is_exact, uint32_t causes)
{
    if (messages == 0 && is_exact)
        return pgm_refuse("a gap of exactly 0 messages is no gap");
    pgm_send_call call;
    const int status = pgm_send_begin(&call, sock);
    if (status != PGM_IO_STATUS_NORMAL)
        return status;
    return pgm_send_end(&call,
                        pgm_send_gap(&call, &(pgm_declared_gap){ messages, causes, is_exact }));
}

static bool check_prefixes(const struct pgm_iovec *prefixes, size_t count)
{
    if (!prefixes && count > 0)
        return pgm_fail("the prefixes are NULL");
    if (count > PGM_MAX_PREFIXES)
        return pgm_fail("%zu prefixes are over the limit of %d", count, PGM_MAX_PREFIXES);
    for (size_t i = 0; i < count; i++) {
        if (prefixes[i].iov_len > PGM_MAX_TOPIC)
            return pgm_fail("a prefix of %zu bytes is longer than any topic, which has at most %d",
                            prefixes[i].iov_len, PGM_MAX_TOPIC);
        if (!prefixes[i].iov_base && prefixes[i].iov_len > 0)
            return pgm_fail("a prefix is NULL");
    }
    return true;
}

bool pgm_set_topics(pgm_sock_t *sock, const struct pgm_iovec *prefixes, size_t count)
{
    if (!check_prefixes(prefixes, count))
        return false;
    pgm_prefix_set *set = pgm_prefix_set_new(prefixes, count);
    if (!set)
        return pgm_fail("no memory for the prefixes");
    const bool is_set = pgm_sock_enter_receiver(sock);
    if (is_set) {
        set = pgm_receiver_swap_topics(sock->receiver, set);
        pgm_receive_end(sock, PGM_IO_STATUS_NORMAL);
    }
    pgm_prefix_set_free(set);
    return is_set;
}
