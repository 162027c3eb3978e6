#include "link/ipc/outlet.h"

#include "base/log.h"
#include "link/ipc/greeting.h"
#include "link/ipc/memory.h"
#include "link/ipc/seat.h"
#include "os/clock.h"
#include "os/system.h"

#include <glib.h>
#include <stdlib.h>

/* So that no reader, and no crowd of callers, keeps the source from its work. */
enum { REQUESTS_AT_ONCE = 16, CALLERS_AT_ONCE = 1024 };

typedef struct local_reader {
    pgm_ipc_memory slip;
    struct local_reader *next; /* singly linked, so that a forked child can always walk it */
    pgm_ipc_watch connection;
    pgm_ipc_outlet *outlet;
    pgm_addr address;
} local_reader;

struct pgm_ipc_outlet {
    pgm_ipc_hub *hub;
    pgm_ring_writer writer;
    local_reader *readers;
    pgm_ipc_memory memory;
    int ring_fd;
    pgm_ipc_seat seat;
    pgm_ipc_watch listener;
    bool has_warned;
};

static pgm_ipc_slip *slip_of(const local_reader *reader)
{
    return reader->slip.bytes;
}

static void free_reader(local_reader *reader)
{
    pgm_ipc_watch_close(reader->outlet->hub, &reader->connection);
    pgm_ipc_memory_unmap(&reader->slip);
    free(reader);
}

static void remove_reader(pgm_ipc_outlet *outlet, local_reader *reader)
{
    local_reader **link = &outlet->readers;
    while (*link != reader)
        link = &(*link)->next;
    *link = reader->next;
    outlet->hub->stats->local_readers--;
    free_reader(reader);
}

/* A reader that leaves with wake-ups unread causes one ECONNRESET, ahead of its last words. */
static void read_requests(pgm_ipc_watch *watch)
{
    local_reader *reader = PGM_OWNER(watch, local_reader, connection);
    pgm_ipc_batch *batch = reader->outlet->hub->batch;
    const pgm_addr self = pgm_addr_of_process(0);
    uint8_t *room;
    for (unsigned i = 0; i < REQUESTS_AT_ONCE && (room = pgm_ipc_batch_room(batch)); i++) {
        const ssize_t length = recv(watch->fd, room, PGM_RING_MAX_PACKET, MSG_DONTWAIT);
        if (length > 0) {
            pgm_ipc_batch_add(batch, (size_t)length, &reader->address, &self);
        } else if (length < 0 && errno == EAGAIN) {
            return;
        } else if (length == 0 || errno != ECONNRESET) {
            const pgm_departure departure = { .address = reader->address,
                                              .has_died = slip_of(reader)->is_reading != 0 };
            if (!pgm_ipc_batch_add_departure(batch, departure))
                break;
            remove_reader(reader->outlet, reader);
            return;
        }
    }
    batch->has_left_some = true;
}

static pgm_ipc_greeting greeting_of(const pgm_ipc_outlet *outlet, enum pgm_ipc_answer answer)
{
    /* In this order, a delay between the two makes packets seem younger, and none is missed. */
    const uint64_t now = pgm_clock_read(CLOCK_MONOTONIC);
    return (pgm_ipc_greeting){ PGM_IPC_VERSION,
                               (uint16_t)answer,
                               (uint16_t)outlet->seat.number,
                               pgm_clock_read(CLOCK_REALTIME) - now,
                               pgm_clock_namespace(),
                               outlet->hub->group };
}

static void warn_once(pgm_ipc_outlet *outlet, const char *reason)
{
    if (!outlet->has_warned)
        pgm_log(PGM_LOG_LEVEL_WARNING, PGM_LOG_ROLE_NETWORK, "ipc://%s turned a reader away: %s",
                outlet->hub->place.name, reason);
    outlet->has_warned = true;
}

static void refuse(pgm_ipc_outlet *outlet, int connection, enum pgm_ipc_answer answer)
{
    const pgm_ipc_greeting greeting = greeting_of(outlet, answer);
    (void)pgm_ipc_greet(connection, &greeting, NULL);
    pgm_close_descriptor(&connection);
    warn_once(outlet, answer == PGM_IPC_FULL ? "it has as many as max-receivers allows"
                                             : "ipc-access does not allow its user");
}

/* A reader whose connection ends without a greeting calls again. */
static void welcome(pgm_ipc_outlet *outlet, int connection)
{
    pgm_ipc_hub *hub = outlet->hub;
    if (hub->stats->local_readers >= hub->config->max_receivers) {
        refuse(outlet, connection, PGM_IPC_FULL);
        return;
    }
    local_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        pgm_close_descriptor(&connection);
        return;
    }
    *reader = (local_reader){ .next = outlet->readers,
                              .connection.handle = read_requests,
                              .outlet = outlet,
                              .address = pgm_ipc_new_address(hub) };
    const pgm_ipc_greeting greeting = greeting_of(outlet, PGM_IPC_WELCOME);
    int fds[PGM_IPC_FD_COUNT] = { [PGM_IPC_RING_FD] = outlet->ring_fd, [PGM_IPC_SLIP_FD] = -1 };
    if (pgm_ipc_watch_open(hub, &reader->connection, connection) &&
        (fds[PGM_IPC_SLIP_FD] = pgm_ipc_memory_create(&reader->slip, sizeof(pgm_ipc_slip), true)) >=
            0 &&
        pgm_ipc_greet(connection, &greeting, fds)) {
        outlet->readers = reader;
        hub->stats->local_readers++;
        hub->batch->has_newcomer = true;
    } else {
        if (errno != EPIPE && errno != ECONNRESET)
            warn_once(outlet, g_strerror(errno));
        free_reader(reader);
    }
    pgm_close_descriptor(&fds[PGM_IPC_SLIP_FD]);
}

/* The kernel has held whoever comes through a file to the file's mode. */
void pgm_ipc_outlet_admit(pgm_ipc_outlet *outlet)
{
    const pgm_ipc_place *place = &outlet->hub->place;
    for (unsigned i = 0; i < CALLERS_AT_ONCE; i++) {
        const int connection = pgm_ipc_accept(outlet->listener.fd);
        if (connection < 0 && errno == EAGAIN)
            return;
        if (connection < 0) {
            warn_once(outlet, g_strerror(errno));
            break;
        }
        if (pgm_ipc_is_path(place) || pgm_ipc_allows(place, connection))
            welcome(outlet, connection);
        else
            refuse(outlet, connection, PGM_IPC_NOT_ALLOWED);
    }
    pgm_ipc_retry_later(outlet->hub);
}

static void answer_callers(pgm_ipc_watch *watch)
{
    pgm_ipc_outlet_admit(PGM_OWNER(watch, pgm_ipc_outlet, listener));
}

/* Anybody can open a door, so another user's reader of a path must come through the file. */
static void call_at_doors(pgm_ipc_outlet *outlet)
{
    pgm_ipc_place place = outlet->hub->place;
    if (pgm_ipc_is_path(&place))
        place.access = PGM_IPC_USER;
    int fd = -1;
    for (unsigned door = 0; door < PGM_IPC_DOORS; door++) {
        const pgm_ipc_address address = pgm_ipc_door_address(&place, door);
        if (fd < 0)
            fd = pgm_ipc_socket();
        if (!pgm_ipc_dial(fd, &address))
            continue;
        if (pgm_ipc_allows(&place, fd))
            welcome(outlet, fd);
        else
            pgm_close_descriptor(&fd);
        fd = -1;
    }
    pgm_close_descriptor(&fd);
}

static bool make_ring(pgm_ipc_outlet *outlet, pgm_error_t **error)
{
    const uint64_t size = outlet->hub->config->ipc_size;
    outlet->ring_fd = pgm_ipc_memory_create(&outlet->memory, PGM_RING_HEAD_SIZE + size, false);
    if (outlet->ring_fd < 0)
        return pgm_system_fail(error, "cannot make a ring of ipc-size=%uMiB",
                               (unsigned)(size >> 20));
    struct stat file;
    if (outlet->hub->config->loop == 0 && fstat(outlet->ring_fd, &file) == 0)
        outlet->hub->unheard_ring = file.st_ino;
    outlet->writer.ring = pgm_ring_in(outlet->memory.bytes, size);
    return true;
}

pgm_ipc_outlet *pgm_ipc_outlet_open(pgm_ipc_hub *hub, unsigned seats, pgm_error_t **error)
{
    pgm_ipc_outlet *outlet = malloc(sizeof *outlet);
    if (!outlet) {
        pgm_system_fail(error, "cannot make a socket");
        return NULL;
    }
    *outlet = (pgm_ipc_outlet){ .hub = hub, .ring_fd = -1, .listener = { -1, answer_callers } };
    const int listener =
        make_ring(outlet, error) ? pgm_ipc_take_seat(&outlet->seat, &hub->place, seats, error) : -1;
    if (listener >= 0 && (pgm_ipc_watch_listener(hub, &outlet->listener, listener) ||
                          pgm_system_fail(error, "cannot watch for readers"))) {
        call_at_doors(outlet);
        return outlet;
    }
    pgm_ipc_outlet_close(outlet);
    return NULL;
}

/* A reader that has only just called is still owed what the ring holds. */
void pgm_ipc_outlet_close(pgm_ipc_outlet *outlet)
{
    pgm_ipc_leave_seat(&outlet->seat, &outlet->hub->place);
    if (outlet->listener.fd >= 0)
        pgm_ipc_outlet_admit(outlet);
    pgm_ipc_watch_close(outlet->hub, &outlet->listener);
    while (outlet->readers)
        remove_reader(outlet, outlet->readers);
    pgm_ipc_memory_unmap(&outlet->memory);
    pgm_close_descriptor(&outlet->ring_fd);
    free(outlet);
}

void pgm_ipc_outlet_disown(pgm_ipc_outlet *outlet)
{
    for (local_reader *reader = outlet->readers; reader; reader = reader->next)
        pgm_close_descriptor(&reader->connection.fd);
    pgm_close_descriptor(&outlet->listener.fd);
    pgm_close_descriptor(&outlet->ring_fd);
}

/* A reader asks to be woken and then looks at the ring; the source fills the ring and then looks at
 * who has asked. With all four steps in one order, one of them sees the other. */
void pgm_ipc_outlet_send(pgm_ipc_outlet *outlet, const pgm_outgoing *packets, size_t count)
{
    const uint64_t now = *outlet->hub->now;
    for (size_t i = 0; i < count; i++)
        pgm_ring_put(&outlet->writer, packets[i].bytes, packets[i].length, now);
    pgm_ring_publish(&outlet->writer);
    pgm_ring_prepare(&outlet->writer);
    for (const local_reader *reader = outlet->readers; reader; reader = reader->next) {
        atomic_uint *wants_waking = &slip_of(reader)->wants_waking;
        if (atomic_load(wants_waking) && atomic_exchange(wants_waking, 0)) {
            outlet->hub->stats->send_calls++;
            (void)send(reader->connection.fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        }
    }
}
