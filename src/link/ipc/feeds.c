#include "link/ipc/feeds.h"

#include "base/log.h"
#include "link/ipc/greeting.h"
#include "link/ipc/memory.h"
#include "os/clock.h"
#include "os/system.h"

#include <glib.h>
#include <stdlib.h>

/* Sources that have left count until their rings are read. */
enum { MOST_FEEDS = 4 * PGM_IPC_SEATS, LARGEST_SLIP = 4096 };

struct pgm_ipc_feed {
    pgm_ipc_feed *next; /* singly linked, so that a forked child can always walk it */
    pgm_ring_reader reader;
    pgm_ipc_memory ring; /* none until the greeting */
    pgm_ipc_memory slip;
    pgm_ipc_watch connection; /* closed once the source has left */
    pgm_ipc_feeds *feeds;
    pgm_addr address;
    pgm_addr group;
    unsigned seat;
    ino_t identity;        /* of the ring */
    uint64_t clock_offset; /* a time in the ring plus this is our own, modulo 2^64 */
};

static pgm_ipc_slip *slip_of(const pgm_ipc_feed *feed)
{
    return feed->slip.bytes;
}

static void remove_feed(pgm_ipc_feed *feed)
{
    pgm_ipc_feeds *feeds = feed->feeds;
    pgm_ipc_feed **link = &feeds->first;
    while (*link != feed)
        link = &(*link)->next;
    *link = feed->next;
    feeds->count--;
    if (feeds->next_to_read == feed)
        feeds->next_to_read = feed->next;
    if (slip_of(feed))
        slip_of(feed)->is_reading = false;
    pgm_ipc_watch_close(feeds->hub, &feed->connection);
    pgm_ipc_memory_unmap(&feed->ring);
    pgm_ipc_memory_unmap(&feed->slip);
    free(feed);
}

static const char *explain(int reason)
{
    switch (reason) {
    case EACCES:
        return "it does not let this user in; see its ipc-access";
    case EPERM:
        return "it is another user's, and ipc-access does not trust it";
    case EUSERS:
        return "it has as many readers as its max-receivers allows";
    case EPROTO:
        return "it is not a source of this version of pgmcast";
    default:
        return g_strerror(reason);
    }
}

void pgm_ipc_feeds_warn(pgm_ipc_feeds *feeds, int reason)
{
    if (reason != feeds->warned_reason)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK, "cannot read a source of ipc://%s: %s",
                feeds->hub->place.name, explain(reason));
    feeds->warned_reason = reason;
}

static bool has_ring(const pgm_ipc_feeds *feeds, ino_t identity)
{
    for (const pgm_ipc_feed *feed = feeds->first; feed; feed = feed->next) {
        if (feed->ring.bytes && feed->identity == identity)
            return true;
    }
    return false;
}

/* The time of day may be set at any moment, so it serves only to relate two time namespaces. */
static uint64_t clock_offset_of(const pgm_ipc_greeting *greeting)
{
    if (greeting->time_namespace == pgm_clock_namespace())
        return 0;
    /* In this order, a delay between the two makes packets seem younger, and none is missed. */
    const uint64_t time_of_day = pgm_clock_read(CLOCK_REALTIME);
    return greeting->wall_offset - (time_of_day - pgm_clock_read(CLOCK_MONOTONIC));
}

static uint64_t read_wall_offset(void)
{
    const uint64_t now = pgm_clock_read(CLOCK_MONOTONIC);
    return pgm_clock_read(CLOCK_REALTIME) - now;
}

/* Returns 0 or an errno: EALREADY if the two sides have called each other at once, or the ring
 * is not wanted. */
static int attach(pgm_ipc_feed *feed, const pgm_ipc_greeting *greeting, const int *fds)
{
    struct stat file;
    if (greeting->answer != PGM_IPC_WELCOME)
        return greeting->answer == PGM_IPC_FULL ? EUSERS : EACCES;
    if (fstat(fds[PGM_IPC_RING_FD], &file) != 0)
        return errno;
    if (has_ring(feed->feeds, file.st_ino) || file.st_ino == feed->feeds->hub->unheard_ring)
        return EALREADY;
    if (!pgm_ipc_memory_map(&feed->slip, fds[PGM_IPC_SLIP_FD], LARGEST_SLIP, true) ||
        !pgm_ipc_memory_map(&feed->ring, fds[PGM_IPC_RING_FD],
                            PGM_RING_HEAD_SIZE + (size_t)PGM_RING_LARGEST, false))
        return errno;
    const uint64_t size = feed->ring.size - pgm_min(feed->ring.size, PGM_RING_HEAD_SIZE);
    if (size < PGM_RING_SMALLEST || (size & (size - 1)) != 0 ||
        !pgm_addr_is_multicast(&greeting->group))
        return EPROTO;
    feed->identity = file.st_ino;
    feed->seat = greeting->seat;
    feed->group = greeting->group;
    feed->clock_offset = clock_offset_of(greeting);
    const uint64_t since = feed->feeds->since - feed->clock_offset;
    pgm_ring_reader_init(&feed->reader, pgm_ring_in(feed->ring.bytes, size),
                         since <= INT64_MAX ? since : 0);
    slip_of(feed)->is_reading = true;
    feed->feeds->warned_reason = 0;
    return 0;
}

static void take_greeting(pgm_ipc_feed *feed)
{
    pgm_ipc_feeds *feeds = feed->feeds;
    pgm_ipc_greeting greeting;
    int fds[PGM_IPC_FD_COUNT];
    int reason = pgm_ipc_take_greeting(feed->connection.fd, &greeting, fds);
    if (reason == 0)
        reason = attach(feed, &greeting, fds);
    pgm_close_descriptor(&fds[PGM_IPC_RING_FD]);
    pgm_close_descriptor(&fds[PGM_IPC_SLIP_FD]);
    if (reason == 0 || reason == EAGAIN)
        return;
    remove_feed(feed);
    if (reason != EALREADY && reason != ECONNRESET)
        pgm_ipc_feeds_warn(feeds, reason);
    if (reason != EALREADY && reason != EACCES && reason != EPROTO)
        pgm_ipc_retry_later(feeds->hub);
}

/* There is seldom more than one, and any that are left make the set readable again. */
static void take_wake_up(pgm_ipc_feed *feed)
{
    uint8_t byte;
    const ssize_t length = recv(feed->connection.fd, &byte, sizeof byte, MSG_DONTWAIT);
    if (length > 0 || (length < 0 && errno == EAGAIN))
        return;
    pgm_ipc_watch_close(feed->feeds->hub, &feed->connection);
    feed->seat = PGM_IPC_SEATS;
    feed->feeds->has_vacancy = true;
}

static void hear_source(pgm_ipc_watch *watch)
{
    pgm_ipc_feed *feed = PGM_OWNER(watch, pgm_ipc_feed, connection);
    if (feed->ring.bytes)
        take_wake_up(feed);
    else
        take_greeting(feed);
}

void pgm_ipc_feeds_add(pgm_ipc_feeds *feeds, int connection, unsigned seat)
{
    pgm_ipc_feed *feed = feeds->count < MOST_FEEDS ? malloc(sizeof *feed) : NULL;
    if (!feed) {
        pgm_close_descriptor(&connection);
        pgm_ipc_retry_later(feeds->hub);
        return;
    }
    *feed = (pgm_ipc_feed){ .connection = { -1, hear_source },
                            .feeds = feeds,
                            .address = pgm_ipc_new_address(feeds->hub),
                            .seat = seat };
    pgm_ipc_feed **last = &feeds->first;
    while (*last)
        last = &(*last)->next;
    *last = feed;
    feeds->count++;
    if (pgm_ipc_watch_open(feeds->hub, &feed->connection, connection)) {
        take_greeting(feed);
    } else {
        remove_feed(feed);
        pgm_ipc_retry_later(feeds->hub);
    }
}

bool pgm_ipc_feeds_have_seat(const pgm_ipc_feeds *feeds, unsigned seat)
{
    for (const pgm_ipc_feed *feed = feeds->first; feed; feed = feed->next) {
        if (feed->seat == seat)
            return true;
    }
    return false;
}

void pgm_ipc_feeds_close(pgm_ipc_feeds *feeds)
{
    while (feeds->first)
        remove_feed(feeds->first);
}

void pgm_ipc_feeds_disown(pgm_ipc_feeds *feeds)
{
    for (pgm_ipc_feed *feed = feeds->first; feed; feed = feed->next)
        pgm_close_descriptor(&feed->connection.fd);
}

static bool has_more(const pgm_ipc_feed *feed)
{
    return feed->ring.bytes && (pgm_ring_has_more(&feed->reader) || feed->connection.fd < 0);
}

static void read_feed(pgm_ipc_feed *feed)
{
    const pgm_ipc_hub *hub = feed->feeds->hub;
    pgm_ring_reader *reader = &feed->reader;
    const uint64_t wall_offset = hub->config->timestamps ? read_wall_offset() : 0;
    uint8_t *room;
    size_t length;
    while ((room = pgm_ipc_batch_room(hub->batch)) && (length = pgm_ring_read(reader, room))) {
        pgm_incoming *datagram =
            pgm_ipc_batch_add(hub->batch, length, &feed->address, &feed->group);
        datagram->sent_us = reader->time + feed->clock_offset;
        if (hub->config->timestamps)
            datagram->arrival_ns = (datagram->sent_us + wall_offset) * 1000;
    }
    if (reader->overtaken | reader->nonsense) {
        hub->stats->kernel_drops += reader->overtaken;
        hub->stats->dropped_malformed += reader->nonsense;
        reader->overtaken = reader->nonsense = 0;
    }
    if (feed->connection.fd < 0 && !pgm_ring_has_more(reader) &&
        pgm_ipc_batch_add_departure(hub->batch,
                                    (pgm_departure){ .address = feed->address, .is_source = true }))
        remove_feed(feed);
}

bool pgm_ipc_feeds_read(pgm_ipc_feeds *feeds)
{
    for (unsigned left = feeds->count; left > 0; left--) {
        if (!pgm_ipc_batch_room(feeds->hub->batch))
            return true;
        pgm_ipc_feed *feed = feeds->next_to_read ? feeds->next_to_read : feeds->first;
        feeds->next_to_read = feed->next;
        if (has_more(feed))
            read_feed(feed);
    }
    return pgm_ipc_feeds_have_more(feeds);
}

bool pgm_ipc_feeds_have_more(const pgm_ipc_feeds *feeds)
{
    for (const pgm_ipc_feed *feed = feeds->first; feed; feed = feed->next) {
        if (has_more(feed))
            return true;
    }
    return false;
}

void pgm_ipc_feeds_want_waking(pgm_ipc_feeds *feeds, bool wants)
{
    for (const pgm_ipc_feed *feed = feeds->first; feed; feed = feed->next) {
        if (feed->ring.bytes && atomic_load(&slip_of(feed)->wants_waking) != wants)
            atomic_store(&slip_of(feed)->wants_waking, wants);
    }
}

void pgm_ipc_feeds_send(pgm_ipc_feeds *feeds, const pgm_outgoing *packet)
{
    const pgm_ipc_feed *feed = feeds->first;
    while (feed && feed->address.scope != packet->to->scope)
        feed = feed->next;
    if (feed && feed->connection.fd >= 0 &&
        send(feed->connection.fd, packet->bytes, packet->length, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        feeds->hub->stats->send_calls++;
}
