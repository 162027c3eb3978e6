/* Numbered messages whose every byte follows from their number and length. */
#include "node.h"

#include <poll.h>
#include <string.h>

enum { BATCH = 64, SHIFTS = 251, LONGEST_MESSAGE = 1 << 20 };

static uint8_t noise[LONGEST_MESSAGE + SHIFTS];

static void make_noise(void)
{
    uint32_t state = 1;
    for (size_t i = 0; i < sizeof noise; i++) {
        state = state * 1664525 + 1013904223;
        noise[i] = (uint8_t)(state >> 24);
    }
}

static const uint8_t *body_of(uint64_t number, size_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_noise);
    return &noise[(number + length) % SHIFTS];
}

static int send_one(pgm_sock_t *sock, const uint8_t *bytes, size_t length)
{
    for (;;) {
        const int status = pgm_send(sock, bytes, length, NULL);
        if (status == PGM_IO_STATUS_RATE_LIMITED) {
            struct timeval remaining = { 0 };
            socklen_t size = sizeof remaining;
            pgm_getsockopt(sock, IPPROTO_PGM, PGM_RATE_REMAIN, &remaining, &size);
            g_usleep((gulong)(remaining.tv_sec * G_USEC_PER_SEC + remaining.tv_usec));
        } else if (status == PGM_IO_STATUS_WOULD_BLOCK || status == PGM_IO_STATUS_CONGESTION) {
            poll(&(struct pollfd){ .fd = pgm_fd(sock), .events = POLLIN }, 1, -1);
            pgm_service(sock);
        } else {
            return status;
        }
    }
}

void *send_messages(void *argument)
{
    node *self = argument;
    g_autofree uint8_t *bytes = g_malloc(self->longest);
    int status = PGM_IO_STATUS_NORMAL;
    for (uint64_t done = 0; done < self->to_send && status == PGM_IO_STATUS_NORMAL; done++) {
        const uint64_t number = self->tally.sent;
        const size_t length = self->shortest + number * 7919 % (self->longest - self->shortest + 1);
        memcpy(bytes, &number, sizeof number);
        memcpy(bytes + sizeof number, body_of(number, length), length - sizeof number);
        status = send_one(self->sock, bytes, length);
        pthread_mutex_lock(&self->lock);
        self->tally.sent += status == PGM_IO_STATUS_NORMAL;
        pthread_mutex_unlock(&self->lock);
    }
    pthread_mutex_lock(&self->lock);
    self->tally.is_sending = false;
    if (status == PGM_IO_STATUS_ERROR)
        g_strlcpy(self->tally.send_error, pgm_last_error(), sizeof self->tally.send_error);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static stream *stream_of(tally *seen, const pgm_tsi_t *tsi)
{
    for (size_t i = 0; i < seen->stream_count; i++)
        if (pgm_tsi_equal(&seen->streams[i].tsi, tsi))
            return &seen->streams[i];
    g_assert(seen->stream_count < MAX_STREAMS);
    seen->streams[seen->stream_count].tsi = *tsi;
    return &seen->streams[seen->stream_count++];
}

static void check_message(tally *seen, const struct pgm_message *message)
{
    uint64_t number = 0;
    if (seen->received < MAX_ARRIVALS)
        seen->arrivals[seen->received] = message->arrival_ns;
    seen->received++;
    if (message->length < sizeof number || message->length > LONGEST_MESSAGE) {
        seen->corrupt++;
        return;
    }
    memcpy(&number, message->data, sizeof number);
    seen->corrupt += memcmp((const uint8_t *)message->data + sizeof number,
                            body_of(number, message->length), message->length - sizeof number) != 0;
    stream *from = stream_of(seen, &message->tsi);
    seen->backwards += number < from->next;
    from->next = number + 1;
}

void *read_messages(void *argument)
{
    node *self = argument;
    tally *seen = &self->tally;
    for (;;) {
        struct pgm_message messages[BATCH];
        struct pgm_event event;
        size_t count = 0;
        const int status = pgm_recv_batch(self->sock, messages, BATCH, 0, &count);
        if (status == PGM_IO_STATUS_EOF)
            return NULL;
        if (status == PGM_IO_STATUS_ERROR)
            g_error("cannot receive: %s", pgm_last_error());
        const bool has_event = (status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT) &&
                               pgm_last_event(self->sock, &event);
        pthread_mutex_lock(&self->lock);
        for (size_t i = 0; i < count; i++)
            check_message(seen, &messages[i]);
        if (has_event && seen->event_count < MAX_EVENTS)
            seen->events[seen->event_count++] = event;
        pthread_mutex_unlock(&self->lock);
        if (self->read_pause_us > 0)
            g_usleep(self->read_pause_us * count);
        if (status == PGM_IO_STATUS_WOULD_BLOCK || status == PGM_IO_STATUS_TIMER_PENDING)
            poll(&(struct pollfd){ .fd = pgm_fd(self->sock), .events = POLLIN }, 1, -1);
    }
}
