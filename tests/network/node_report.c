#include "node.h"

#include <inttypes.h>
#include <stdio.h>

#define PRINT_FIELD(name, kind, help) print_number(#name, stats->name);

static void print_number(const char *key, uint64_t value)
{
    printf(", \"%s\": %" PRIu64, key, value);
}

static void print_text(const char *key, const char *text)
{
    g_autofree char *escaped = g_strescape(text, NULL);
    printf("\"%s\": \"%s\"", key, escaped);
}

static void begin_item(size_t index, const char *address)
{
    printf(index > 0 ? ", {" : "{");
    print_text("address", address);
}

void print_outcome(bool succeeded, const char *why)
{
    printf("{\"ok\": %s, ", succeeded ? "true" : "false");
    print_text("error", succeeded ? "" : why);
    puts("}");
}

static void print_tally(const tally *seen)
{
    print_text("send_error", seen->send_error);
    print_number("sent", seen->sent);
    print_number("is_sending", seen->is_sending);
    print_number("received", seen->received);
    print_number("corrupt", seen->corrupt);
    print_number("backwards", seen->backwards);
    print_number("streams", seen->stream_count);
    print_number("next", seen->streams[0].next);
    printf(", \"events\": [");
    for (size_t i = 0; i < seen->event_count; i++) {
        const struct pgm_event *event = &seen->events[i];
        begin_item(i, event->address);
        print_number("type", event->type);
        print_number("causes", event->causes);
        print_number("sqn", event->sqn);
        print_number("count", event->count);
        print_number("code", event->code);
        putchar('}');
    }
    putchar(']');
}

static void print_socket(pgm_sock_t *sock)
{
    struct pgm_socket_stats stats[1] = { { 0 } };
    pgm_get_stats(sock, stats, sizeof stats);
    PGM_SOCKET_STATS(PRINT_FIELD)
}

static void print_sources(pgm_sock_t *sock)
{
    struct pgm_source_stats all[MAX_STREAMS];
    const size_t count = pgm_get_sources(sock, all, MAX_STREAMS, sizeof *all);
    printf(", \"sources\": [");
    for (size_t i = 0; i < MIN(count, MAX_STREAMS); i++) {
        const struct pgm_source_stats *stats = &all[i];
        begin_item(i, stats->address);
        PGM_SOURCE_STATS(PRINT_FIELD)
        putchar('}');
    }
    putchar(']');
}

static void print_receivers(pgm_sock_t *sock)
{
    struct pgm_receiver_stats all[MAX_STREAMS];
    const size_t count = pgm_get_receivers(sock, all, MAX_STREAMS, sizeof *all);
    printf(", \"receivers\": [");
    for (size_t i = 0; i < MIN(count, MAX_STREAMS); i++) {
        const struct pgm_receiver_stats *stats = &all[i];
        begin_item(i, stats->address);
        print_number("flags", stats->flags);
        PGM_RECEIVER_STATS(PRINT_FIELD)
        putchar('}');
    }
    putchar(']');
}

void print_report(node *self)
{
    putchar('{');
    pthread_mutex_lock(&self->lock);
    print_tally(&self->tally);
    pthread_mutex_unlock(&self->lock);
    print_socket(self->sock);
    print_sources(self->sock);
    print_receivers(self->sock);
    puts("}");
}

void print_arrivals(node *self)
{
    putchar('[');
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < MIN(self->tally.received, MAX_ARRIVALS); i++)
        printf("%s%" PRIu64, i > 0 ? ", " : "", self->tally.arrivals[i]);
    pthread_mutex_unlock(&self->lock);
    puts("]");
}
